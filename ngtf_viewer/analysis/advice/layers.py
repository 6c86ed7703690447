"""Advice on the one layer that costs the most: is it slow, or only big?"""

from collections.abc import Iterator, Mapping

from ngtf_viewer.analysis.advice.finding import (
    Advice,
    Place,
    Stake,
    main_op,
    place_of,
    time_of,
    weight_of,
)
from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.analysis.provenance.layer_names import NO_LAYER
from ngtf_viewer.analysis.provenance.layers import Layer
from ngtf_viewer.analysis.provenance.shares import divide
from ngtf_viewer.model import Kernel, KernelKind
from ngtf_viewer.words import duration, flop_count, plural

_LEAST_SHARE = 0.35
# A layer is oversized if it costs this many times as much as any other, and so does each of its products.
_OVERSIZED = 3
# It is slow if it takes this many times as long as its work would at the other layers' rates.
_SLOW = 5
_LEAST_SLOW_US = 100
# With fewer profiled runs, one hiccup makes any layer the slowest, so arithmetic decides.
_LEAST_RUNS = 3
# Without arithmetic, a time from so few runs counts only from this length.
# A busy machine draws one kernel out by several milliseconds.
_LEAST_SINGLE_US = 20_000
# Below this time, starting a kernel costs more than its work.
_TINY_KERNEL_US = 5


def layer_advice(findings: Findings) -> list[Advice]:
    """Return advice on the costliest layer, if it is slow or oversized.

    Profiled times are tried first, and then with estimates for the time that the profile misses.
    """
    found = list(_costliest(findings, findings.layers))
    if not found and any(each.missed_us for each in findings.kernels):
        shown = {each.name: (each.time_us or 0) / (findings.time_us or 1) for each in findings.layers}
        found += _costliest(findings, _with_missed_time(findings), shown)
    return found


def _costliest(
    findings: Findings, layers: list[Layer], shown: Mapping[str, float] | None = None
) -> Iterator[Advice]:
    """Yield advice on the costliest of `layers`, by time or else by arithmetic.

    If the layers' times are estimates, `shown` has their shares in the profile.
    """
    is_noisy = any(0 < each.profiled_runs < _LEAST_RUNS for each in findings.compiled.clusters.values())
    is_timed = bool(findings.time_us) and not is_noisy and not findings.has_launch_times
    costs = {each.name: (each.time_us if is_timed else each.work.flops) or 0 for each in layers}
    named = [each for each in layers if each.ops and costs[each.name]]
    if len(named) < 2 or not (is_timed or findings.work.flops):
        return
    layer = max(named, key=lambda each: costs[each.name])
    others = [each for each in named if each is not layer]
    stake = Stake(costs[layer.name] / sum(costs.values()), "time" if is_timed else "arithmetic")
    if stake.share < _LEAST_SHARE:
        return
    own = {e: [op for op in e.working_origins if findings.layer_of[op] == layer.name] for e in layer.kernels}
    kernel = max(filter(own.get, own), key=weight_of, default=None)
    if not kernel or kernel.kind is KernelKind.COLLECTIVE:
        return
    if shown and is_timed:
        stake = Stake(shown[layer.name], "time", stake.share)
    place = place_of(findings, main_op(kernel, own[kernel]))
    if is_timed and (slowness := _slowness(layer, others)) >= _SLOW:
        yield _slow(findings, layer, kernel, slowness, stake, place)
    elif (
        layer.name != NO_LAYER
        and _is_oversized(layer, others)
        and (layer.work.flops or _has_sure_lead(findings, layer))
    ):
        flops, total = layer.work.flops, findings.work.flops
        size = f"with {flop_count(flops)}" if flops else "by its time"
        size += f" of {flop_count(total)}" if flops and total else ""
        remedy = "make it narrower or give it a smaller input; no other layer has as much to gain"
        yield Advice(
            "large_layer", f"{place} is far larger than the other layers, {size}", remedy, stake, place
        )


def _with_missed_time(findings: Findings) -> list[Layer]:
    whole = (each._replace(time_us=time_of(each), missed_us=0) for each in findings.kernels)
    shares = divide((each, [findings.layer_of[op] for op in each.working_origins]) for each in whole)
    return [e._replace(share=shares.get(e.name if e.ops else None, e.share)) for e in findings.layers]


def _is_oversized(layer: Layer, others: list[Layer]) -> bool:
    """Whether a layer far outweighs the others, in total and per product.

    A stack of ordinary blocks does not, however many it holds.
    """
    own, *rest = ((each.work.flops if layer.work.flops else each.time_us) or 0 for each in (layer, *others))
    return own >= _OVERSIZED * max(rest) and _size([layer]) >= _OVERSIZED * _size(others) > 0


def _has_sure_lead(findings: Findings, layer: Layer) -> bool:
    """Return whether times alone show a layer's size: none is unknown, and a cold start cannot explain it."""
    timing = findings.compiled.timing
    profiled = (each.profiled_runs for each in findings.compiled.clusters.values())
    runs = timing.steady_runs if timing else max(profiled, default=0)
    is_long = runs >= _LEAST_RUNS or (layer.time_us or 0) >= _LEAST_SINGLE_US
    return is_long and all(each.is_timed for each in findings.layers)


def _size(layers: list[Layer]) -> float:
    """Return the mean arithmetic of the layers' products, or without costs the mean time of their kernels."""
    kernels = list({each.name: each for layer in layers for each in layer.kernels}.values())
    if costs := [each.cost for each in kernels if each.cost]:
        calls = sum(each.calls or 0 for each in costs if each.product_type)
        return sum(each.work.flops or 0 for each in layers) / calls if calls else 0
    return sum(each.time_us or 0 for each in layers) / max(1, len(kernels))


def _slowness(layer: Layer, others: list[Layer]) -> float:
    """Return a layer's time over the time expected at the other layers' rates, or 0 if unknown.

    The expected time is that of its arithmetic or of its bytes, whichever is longer.
    """
    known = [each for each in others if None not in each.work]
    time, own = sum(each.time_us or 0 for each in known), layer.time_us or 0
    if None in layer.work or own < _LEAST_SLOW_US:
        return 0
    totals = (sum(each.work[field] or 0 for each in known) for field in range(2))
    pairs = zip(layer.work, totals, strict=True)
    expected = max((time * (mine or 0) / theirs for mine, theirs in pairs if theirs), default=0)
    return own / expected if expected else 0


def _slow(
    findings: Findings, layer: Layer, kernel: Kernel, slowness: float, stake: Stake, place: Place
) -> Advice:
    text = f"{place} is slow for its size: {slowness:,.0f} times as long as the other layers would take"
    calls = sum(each.cost.calls or 0 for each in layer.kernels if each.cost)
    if (layer.time_us or 0) < _TINY_KERNEL_US * calls:
        remedy = f"it starts {plural(calls, 'tiny kernel')} a run; unroll its loop, or do more in each trip"
    else:
        op = findings.label_of(place.op) if place.op else kernel.name
        remedy = f"write {op} another way, since its kernel alone takes {duration(kernel.time_us or 0)}"
    return Advice("slow_layer", text, remedy, stake, place)
