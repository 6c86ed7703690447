"""Says why a step adds noise, where its tensors or its weights show that."""

from typing import NamedTuple

import numpy as np

from ngtf_viewer.analysis.tensors.noise import OUTLIER, Pair, only_moves, typical_weight
from ngtf_viewer.analysis.tensors.quantised import FLOAT16_LEAST, FLOAT16_MAX, value_range
from ngtf_viewer.analysis.tensors.steps import Step
from ngtf_viewer.model.tensors import Array

# A range this many times too wide wastes two bits.
_TOO_WIDE = 4
# The share of a step's noise that a cause must account for.
_LEAST_SHARE = 0.25


class Cause(NamedTuple):
    """One cause of noise. `kind` is its name in the JSON."""

    kind: str
    text: str


_SATURATION = Cause("saturation", "saturation: its sums overflow on this CPU")


def causes(step: Step, result: Pair, inputs: list[Pair], shares: dict[str, float]) -> list[Cause]:
    """Return the causes of the noise that a step adds, the largest first.

    `shares` divides that noise by what is rounded, such as "weights" or "result".
    """
    source = max(inputs, key=lambda each: each.values.size, default=None)
    found = []
    for part, share in sorted(shares.items(), key=lambda each: -each[1]):
        if share < _LEAST_SHARE:
            break
        if part == "result":
            found.append(_of_result(step, result) or _of_conversion(step, result, source))
        elif part == "input" and source:
            found.append(_outliers("input", source.values))
        elif part == "saturation":
            found.append(_SATURATION)
        elif part == "state":
            found.append(_of_weights(step._replace(weights=step.state_weights), result, None))
        elif part == "weights" or _are_ruined(step):
            found.append(_of_weights(step, result, source))
    return list(dict.fromkeys(filter(None, found)))


def _are_ruined(step: Step) -> bool:
    """Whether the weights cannot survive rounding, and so account for noise that nothing else explains."""
    largest, typical, unit, *_ = step.weights
    return bool(
        largest and typical and unit and (unit > typical or (unit == FLOAT16_LEAST and largest > FLOAT16_MAX))
    )


def _of_result(step: Step, result: Pair) -> Cause | None:
    values, limits = result.values, value_range(step.stored)
    if not limits:
        return None
    low, high, unit = limits
    largest, beyond = np.abs(values).max(), values - values.clip(low, high)
    if not unit:
        text = f"overflow: its values reach {largest:.3g}, and float16 ends at {high:.0f}"
        return Cause("overflow", text) if beyond.any() else None
    span = f"its values run from {values.min():.3g} to {values.max():.3g}"
    covered = f"{low:.3g} to {high:.3g}"
    if result.mask and low < result.mask / 2:
        others = f"the others run from {values.min():.3g} to {values.max():.3g}"
        return Cause("mask", f"a mask stretches its scale: some values are {result.mask:.3g}, {others}")
    if np.square(beyond).mean() > unit**2 / 12:
        return Cause("clipping", f"clipping: {span}, but its scale covers only {covered}")
    if high - low > _TOO_WIDE * (max(values.max(), 0) - min(values.min(), 0)):
        return Cause("coarse_scale", f"too coarse a scale: it covers {covered}, but {span}")
    return _outliers("output", values)


def _of_conversion(step: Step, result: Pair, source: Pair | None) -> Cause | None:
    """Explain the blame on an op that computes nothing, such as a reshape that the input is rounded for."""
    if (
        source
        and not (source.error.any() or step.products)
        and only_moves(source, result, in_both_runs=False)
    ):
        return Cause("conversion", "its input is first rounded here; the op itself only moves values")
    return None


def _outliers(side: str, values: Array) -> Cause | None:
    sizes = np.abs(values[values != 0])
    if not sizes.size or sizes.max() < OUTLIER * np.median(sizes):
        return None
    figures = f"the largest value is {sizes.max():.3g}, a typical one {np.median(sizes):.2g}"
    return Cause(f"outlier_{side}", f"outliers in its {side}: {figures}")


def _of_weights(step: Step, result: Pair, source: Pair | None) -> Cause | None:
    largest, typical, unit, scales, _ = step.weights
    if not unit:
        return None
    if largest and typical and unit == FLOAT16_LEAST:
        if largest > FLOAT16_MAX:
            return Cause(
                "overflow", f"overflow: its weights reach {largest:.3g}, and float16 ends at {FLOAT16_MAX}"
            )
        text = f"underflow: a typical weight is {typical:.2g}, and float16 starts at {unit:.1g}"
        return Cause("underflow", text) if unit * 10 > typical else None
    if largest and typical:
        # A single scale for 8 bits could not be this fine.
        has_several = (scales or 1) > 1 or largest > 256 * unit
        # With several scales, an outlier harms only its own channel or block.
        if largest > OUTLIER * typical and (not has_several or unit * 2 > typical):
            despite = ", despite a scale per channel or block" if has_several else ""
            text = f"an outlier weight{despite}: the largest is {largest:.3g}, a typical one {typical:.2g}"
            return Cause("outlier_weight", text)
        text = f"too coarse a scale for its weights: a step is {unit:.2g}, a typical weight {typical:.2g}"
        return Cause("coarse_scale", text) if unit * 2 > typical else None
    if step.products and source and unit * 2 > (typical := typical_weight(step, result, source)):
        figures = f"a step of its scale is {unit:.2g}, a typical weight about {typical:.1g}"
        return Cause("outlier_weight", f"an outlier weight (inferred): {figures}")
    return None
