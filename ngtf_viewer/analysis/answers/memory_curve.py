"""The bytes that are alive at each step of a cluster's run, by layer."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from ngtf_viewer.analysis.answers.memory import op_of_value
from ngtf_viewer.analysis.provenance.chain import Chain
from ngtf_viewer.analysis.provenance.layer_names import NO_LAYER
from ngtf_viewer.model import Kernel, Life, Lifetimes, MemoryUse

STATE = "(state)"
# A longer run is shown by the fullest step of each of this many stretches.
_MOST_SAMPLES = 400


class Band(NamedTuple):
    # A layer, or STATE.
    name: str
    sizes: list[int]


class MemoryCurve(NamedTuple):
    cluster: str
    # What the compiler set aside for the whole run.
    allocated_bytes: int
    lifetimes: Lifetimes
    # The steps that the bands have a size for, and the position of the peak among them.
    steps: list[int]
    peak: int
    # From the bottom up, in the model's order.
    bands: list[Band]

    @property
    def totals(self) -> list[int]:
        return [sum(sizes) for sizes in zip(*(each.sizes for each in self.bands), strict=True)]


def memory_curves(chain: Chain) -> Iterator[MemoryCurve]:
    """Yield a curve for each cluster that has one. The first is the largest, which the report tells of."""
    memories = {id: facts.memory for id, facts in chain.compiled.clusters.items() if facts.memory}
    kernels: dict[str | None, dict[str, Kernel]] = {}
    for kernel in chain.kernels if memories else ():
        kernels.setdefault(kernel.cluster, {})[kernel.name] = kernel
    for cluster, memory in sorted(memories.items(), key=lambda pair: -pair[1].peak_bytes):
        if lifetimes := memory.read_lifetimes and memory.read_lifetimes():
            layers: dict[str, list[Life]] = {}
            for life in lifetimes.lives:
                op = op_of_value(life.value, kernels.get(cluster, {}), chain.layer_of)
                name = chain.layer_of[op] if op else STATE if life.value.use is MemoryUse.STATE else NO_LAYER
                layers.setdefault(name, []).append(life)
            steps = _sampled_steps(lifetimes)
            order = sorted(layers, key=lambda name: chain.layer_places.get(name, -1))
            bands = [Band(name, _sizes_at(steps, layers[name])) for name in order]
            yield MemoryCurve(
                cluster, memory.peak_bytes, lifetimes, steps, steps.index(lifetimes.peak), bands
            )


def why_no_memory(chain: Chain) -> str:
    """Return a clause that says what the dump lacks, and how to get it."""
    switch = chain.dump.switches.get("memory")
    advice = f"rerun with {switch}" if switch else "that takes a compiler that dumps its buffers' live ranges"
    return f"does not show when each buffer is in memory; {advice}"


def _sampled_steps(lifetimes: Lifetimes) -> list[int]:
    count = len(lifetimes.order)
    totals = _sizes_at(list(range(count)), lifetimes.lives)
    length = -(-count // _MOST_SAMPLES)
    stretches = (range(start, min(count, start + length)) for start in range(0, count, length))
    return sorted({lifetimes.peak, *(max(each, key=totals.__getitem__) for each in stretches)})


def _sizes_at(steps: list[int], lives: list[Life]) -> list[int]:
    changes = [0] * (len(steps) + 1)
    for value, first, last in lives:
        changes[bisect_left(steps, first)] += value.size_bytes
        changes[bisect_right(steps, last)] -= value.size_bytes
    return list(accumulate(changes[:-1]))
