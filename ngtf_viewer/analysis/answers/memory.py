"""What is alive at a cluster's peak, by use, layer and source line."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ngtf_viewer.analysis.provenance.chain import Chain
from ngtf_viewer.analysis.provenance.layer_names import NO_LAYER
from ngtf_viewer.model import Kernel, LiveValue, Memory, MemoryUse


class LiveGroup(NamedTuple):
    use: MemoryUse
    layer: str | None
    source: str | None
    values: list[LiveValue]
    # One of the user's ops that the values belong to.
    op: str | None

    @property
    def size_bytes(self) -> int:
        return sum(each.size_bytes for each in self.values)


def live_at_peak(chain: Chain, memory: Memory | None) -> list[LiveGroup]:
    """Group the values that are alive at the peak by use, layer and source line, the largest first."""
    if not memory or not memory.live:
        return []
    cluster = next(id for id, facts in chain.compiled.clusters.items() if facts.memory is memory)
    kernels = {each.name: each for each in chain.kernels if each.cluster == cluster}
    sources = {op.node.name: op.source for op in chain.ops}
    groups: dict[tuple[MemoryUse, str | None, str | None], LiveGroup] = {}
    for value in memory.live:
        op = op_of_value(value, kernels, chain.layer_of)
        key = value.use, op and chain.layer_of[op], op and sources[op]
        groups.setdefault(key, LiveGroup(*key, [], op)).values.append(value)
    return sorted(groups.values(), key=lambda each: -each.size_bytes)


def op_of_value(value: LiveValue, kernels: Mapping[str, Kernel], layer_of: Mapping[str, str]) -> str | None:
    """Return the user's op that a value belongs to. `kernels` are its cluster's."""
    kernel = kernels.get(value.kernel or "")
    ops = [op for op in (value.op, *reversed(kernel.origins if kernel else ())) if op and op in layer_of]
    return None if value.use is MemoryUse.STATE else _innermost(ops, layer_of)


def _innermost(ops: list[str], layer_of: Mapping[str, str]) -> str | None:
    """Return the first of the ops that is in an innermost layer.

    The op that stores a loop's values is outside the layers, or around the one that computed them.
    """
    layers = {layer_of[op] for op in ops} - {NO_LAYER}
    inner = {layer for layer in layers if not any(each.startswith(f"{layer}/") for each in layers)}
    return next((op for op in ops if layer_of[op] in inner), next(iter(ops), None))


def bytes_by_use(groups: Iterable[LiveGroup]) -> Counter[MemoryUse]:
    sizes = Counter[MemoryUse]()
    for each in groups:
        sizes[each.use] += each.size_bytes
    return sizes
