"""Advice on peak memory: inputs to donate, activations to compute again, and large constants."""

import re
from collections import Counter
from collections.abc import Iterator

from ngtf_viewer.analysis.advice.finding import Advice, Stake, place_of, time_stake
from ngtf_viewer.analysis.answers.kernels import KernelSummary
from ngtf_viewer.analysis.answers.memory import LiveGroup
from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.model import Memory, MemoryUse
from ngtf_viewer.words import byte_size, plural, some

# A wrapper around the user's function gives its arguments these names.
_WRAPPERS_NAME = re.compile(r"\w*args|dynamic_\w*donate|input \d+")
_LEAST_BYTES = 100_000
_LEAST_CONSTANT_BYTES = 10_000_000
# Every training step keeps activations, so they are a finding only where they lead.
_LEAST_ACTIVATION_SHARE = 0.5


def memory_advice(findings: Findings, summary: KernelSummary) -> Iterator[Advice]:
    remedy_for, memory = findings.graph.vocabulary.remedy_for, summary.memory
    if memory is None or not memory.peak_bytes:
        return
    size = memory.donatable_bytes
    if size >= _LEAST_BYTES and (remedy := remedy_for("donation")):
        text = f"{byte_size(size)} of inputs are returned updated but not donated: {donatable_names(memory)}"
        stake = Stake(memory.donation_gain / memory.peak_bytes, "peak memory")
        if memory.donation_gain < 0.9 * size:
            text = f"up to {byte_size(memory.donation_gain)} could go, as {text}"
        if copies := [each for each in summary.kernels if each.name in memory.undonated_copies]:
            text += f"; that takes {len(copies):,} whole {'copies' if copies[1:] else 'copy'} a run"
            stake = max(stake, time_stake(findings, copies) or stake)
        yield Advice("donation", text, remedy, stake)
    if remedy := remedy_for("activations"):
        yield from _activations(findings, summary, remedy)
    if remedy := remedy_for("recomputed"):
        yield from _recomputed(findings, summary, remedy)
    if remedy := remedy_for("constants"):
        yield from _constants(findings, summary, remedy)


def donatable_names(memory: Memory) -> str:
    """List the arguments that hold the inputs, as `params` holds `params['w']`, or else count them."""
    arguments = dict.fromkeys(re.split(r"(?<=.)[\[.]", each.holder)[0] for each in memory.donatable)
    if any(map(_WRAPPERS_NAME.fullmatch, arguments)):
        return f"{plural(len(memory.donatable), 'array')}, up to {memory.donatable[0].shape}"
    return some(arguments)


def _activations(findings: Findings, summary: KernelSummary, remedy: str) -> Iterator[Advice]:
    """Yield advice to recompute activations, if those kept for the backward pass are much of the peak.

    Layers that already recompute are left out: they keep only their inputs.
    """
    repeating = (each for each in summary.kernels if each.cost and each.cost.repeated_flops)
    repeated = {findings.layer_of[op] for each in repeating for op in each.origins}
    kept = [each for each in summary.live if each.use is MemoryUse.ACTIVATIONS and each.layer not in repeated]
    size, (layer, most) = sum(each.size_bytes for each in kept), _largest_layer(kept)
    # In a stack of layers, one layer's activations are needed at a time all the same.
    gain = size - most if 2 * most < size else size
    if gain < max(_LEAST_BYTES, _LEAST_ACTIVATION_SHARE * summary.peak_bytes):
        return
    place = place_of(findings, next(each.op for each in kept if each.layer == layer))
    text = f"{byte_size(size)} of activations wait for the backward pass"
    text += place.after(" in " if most == size else ", led by ")
    if gain < size:
        text = f"up to {byte_size(gain)} could go, as {text}"
    yield Advice("activations", text, remedy, Stake(gain / summary.peak_bytes, "peak memory"), place)


def _recomputed(findings: Findings, summary: KernelSummary, remedy: str) -> Iterator[Advice]:
    """Yield advice if several layers' recomputed values are alive at once, so that remat saves little.

    Recomputing saves memory only if the layers take turns, as the trips of a loop do.
    """
    looping = {each.name for each in summary.kernels if each.cost and each.cost.calls != 1}
    groups = [each for each in summary.live if each.use is MemoryUse.RECOMPUTED]
    groups = [each for each in groups if looping.isdisjoint(value.kernel for value in each.values)]
    size, (_, most) = sum(each.size_bytes for each in groups), _largest_layer(groups)
    if 2 * most < size and size >= max(_LEAST_BYTES, _LEAST_ACTIVATION_SHARE * summary.peak_bytes):
        layers = plural(len({each.layer for each in groups}), "layer")
        text = f"remat saves little, since the {byte_size(size)} that {layers} recompute are alive at once"
        stake = Stake((size - most) / summary.peak_bytes, "peak memory")
        yield Advice("recomputed", text, remedy, stake, place_of(findings, groups[0].op))


def _constants(findings: Findings, summary: KernelSummary, remedy: str) -> Iterator[Advice]:
    groups = [each for each in summary.live if each.use is MemoryUse.CONSTANTS]
    size = sum(each.size_bytes for each in groups)
    if size >= max(_LEAST_CONSTANT_BYTES, summary.peak_bytes / 2):
        place = place_of(findings, groups[0].op)
        text = (
            f"{byte_size(size)} of arrays are compiled in as constants{place.after(', led by one read in ')}"
        )
        yield Advice("constants", text, remedy, Stake(size / summary.peak_bytes, "peak memory"), place)


def _largest_layer(groups: list[LiveGroup]) -> tuple[str | None, int]:
    sizes = Counter[str | None]()
    for each in groups:
        sizes[each.layer] += each.size_bytes
    return next(iter(sizes.most_common(1)), (None, 0))
