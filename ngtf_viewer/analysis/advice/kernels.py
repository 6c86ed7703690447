"""Advice on avoidable kernel costs: collectives, copies, and products in a needlessly wide type."""

from collections import Counter
from collections.abc import Iterator

from ngtf_viewer.analysis.advice.finding import (
    Advice,
    Stake,
    costliest_place,
    place_of,
    stake_of,
    time_stake,
    weight_of,
)
from ngtf_viewer.analysis.answers.kernels import KernelSummary
from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.model import Kernel, KernelKind, Widening
from ngtf_viewer.words import byte_size, plural, tally

# Some collectives and copies are the price of any program, so they need more at stake than other findings.
_LEAST_OVERHEAD = 0.2
_LEAST_EXCHANGED = 0.5


def kernel_advice(findings: Findings, summary: KernelSummary) -> Iterator[Advice]:
    yield from _collectives(findings, summary)
    undonated = summary.memory.undonated_copies if summary.memory else ()
    yield from _copies(findings, [e for e in summary.of_kind(KernelKind.COPY) if e.name not in undonated])
    # The user's own upcast comes first. Advice on the backend's would contradict it.
    own = {key: kernels for key, kernels in summary.widened.items() if key.cause}
    yield from (_widened(findings, *each) for each in (own or summary.widened).items())


def _collectives(findings: Findings, summary: KernelSummary) -> Iterator[Advice]:
    kernels = summary.of_kind(KernelKind.COLLECTIVE)
    size = sum(each.cost.result_bytes or 0 for each in kernels if each.cost)
    stake, least = stake_of(findings, kernels, "bytes moved"), _LEAST_OVERHEAD
    if not findings.time_us and summary.peak_bytes:
        # A byte between devices costs far more than one in memory, so the bytes moved would understate it.
        stake, least = Stake(size / summary.peak_bytes, "peak memory is exchanged each run"), _LEAST_EXCHANGED
    if not stake or stake.likely_share < least:
        return
    # A compiler may combine the collectives of many layers, which then belong to none.
    place = costliest_place(findings, (each for each in kernels if len(findings.layers_of(each)) <= 2))
    op = max([each for each in kernels if place.op in each.origins] or kernels, key=weight_of).op
    listed = tally(Counter(each.op for each in kernels))
    text = f"the sharding needs {plural(len(kernels), 'collective')} of {byte_size(size)} ({listed})"
    remedy = findings.graph.vocabulary.remedy_for(op) or "split the arrays so that each op has what it needs"
    yield Advice("collectives", text + place.after(", led by "), remedy, stake, place)


def _copies(findings: Findings, kernels: list[Kernel]) -> Iterator[Advice]:
    """Yield advice if plain copies take a large share of the time.

    Fused copies are left out, since their cost is unknown, and so are those that keep the layout, since no
    order of axes avoids them.
    """
    plain = [e for e in kernels if len(e.origins) <= 1 and not (e.cost and e.cost.only_duplicates)]
    stake = time_stake(findings, plain)
    if stake and stake.likely_share >= _LEAST_OVERHEAD:
        place = costliest_place(findings, plain)
        text = f"{plural(len(plain), 'kernel')} only move data or change its layout"
        remedy = "keep one order of axes, and one device, from op to op"
        yield Advice("copies", text + place.after(", led by "), remedy, stake, place)


def _widened(findings: Findings, widening: Widening, kernels: list[Kernel]) -> Advice:
    asked, ran, cause = widening
    lead = f"{plural(len(kernels), 'product')} ran in {ran}"
    if cause is None:
        # The products would cost the same in the wide type, so only the conversions are at stake.
        converting = [each for each in findings.kernels if each.cost and each.cost.only_converts]
        place = costliest_place(findings, kernels)
        text = f"{lead}, not {asked}{place.after(', as in ' if kernels[1:] else ', in ')}"
        remedy = (
            f"this backend upcasts {asked} to multiply it, so use {ran} here, which saves the conversions"
        )
        return Advice("upcast", text, remedy, stake_of(findings, converting, "bytes moved"), place)
    place = place_of(findings, cause)
    if place.layer is None:
        place = place._replace(layer=costliest_place(findings, [max(kernels, key=weight_of)]).layer)
    text = f"{lead}, after an upcast from {asked}{place.after(' in ')}"
    usual = f"unless that is meant, keep every operand there in {asked}, or cast the result back"
    remedy = findings.graph.vocabulary.remedy_for(f"upcast from {asked}") or usual
    widenings = ((each, each.cost and each.cost.widening) for each in findings.kernels)
    wide = [each for each, own in widenings if own and own.cause and (own.asked, own.ran) == (asked, ran)]
    return Advice("upcast", text, remedy, stake_of(findings, wide, "arithmetic"), place)
