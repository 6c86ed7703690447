"""Divides the noise in a step's result between the step's own rounding and each of its inputs.

Noise is a sum of squared errors. Tensors of tokens or of features keep one figure per row, since a single
token with huge values would otherwise hide the noise in all others.
"""

import math
from typing import NamedTuple

import numpy as np

from ngtf_viewer.analysis.tensors.figures import without_masks
from ngtf_viewer.analysis.tensors.quantised import rounded_like
from ngtf_viewer.analysis.tensors.steps import Step
from ngtf_viewer.model.tensors import Array

_TINY = 1e-300
# The standard deviation of normal values, over their median magnitude.
_SPREAD = 1.48
# Noise that grows by more than this factor is the step's own. Ops other than products can amplify a lot.
_PRODUCT_JUMP, _OTHER_JUMP = 4, 100
# How many times the median magnitude makes an outlier. The largest of a million normal values is 7 times it.
OUTLIER = 25


class Pair(NamedTuple):
    """A float tensor, and the quantised run's error in it."""

    values: Array
    error: Array
    # The huge value of a mask, if both runs have one. `values` has zeros there.
    mask: float = 0.0

    @classmethod
    def of(cls, exact: Array, narrow: Array) -> "Pair":
        """Build a pair from the two runs' values.

        A lost value, an id that differs and a tensor of another shape count as all noise.
        """
        if exact.dtype.kind != "f" and exact.shape == narrow.shape:
            return cls(np.ones(exact.shape), np.asarray(exact != narrow, np.float64))
        values = np.nan_to_num(exact.astype(np.float64), posinf=0, neginf=0)
        if exact.shape != narrow.shape:
            return cls(values, values)
        kept, other = without_masks(values, np.where(np.isfinite(exact), narrow.astype(np.float64), 0))
        error = np.where(np.isfinite(other), other - kept, np.abs(kept).max(initial=1))
        return cls(kept, error, 0.0 if kept is values else float((values - kept).min()))


class Split(NamedTuple):
    """Shares of a result's noise, for each row or for the whole. They add up to 1."""

    # By what the step rounds (result, input, weights, state) or saturates. The rest of its own is under "".
    own: dict[str, Array]
    inherited: dict[str, Array]


def row_noise(error: Array) -> Array:
    squares = np.square(error)
    return np.ravel(squares.sum(-1) if error.ndim in (2, 3) else squares.sum())


def split(step: Step, result: Pair, inputs: dict[str, Pair]) -> Split:
    """Divide a result's noise between the step and its inputs.

    Saturation was measured, so it takes its share first. Estimates divide the rest.
    """
    noise = np.square(result.error).sum()
    lost = (step.weights.saturation or 0) * np.square(result.values + result.error).sum()
    share = min(lost / (noise + _TINY), 1)
    rest = Pair(result.values, result.error * math.sqrt(max(1 - share, 1e-6))) if share else result
    found = _of_recurrence(step, rest, inputs) or _of_rounding(step, rest, inputs)
    own, inherited = ({name: each * (1 - share) for name, each in part.items()} for part in found)
    return Split(own | {"saturation": np.array([share])}, inherited)


def _of_recurrence(step: Step, result: Pair, inputs: dict[str, Pair]) -> Split | None:
    """Divide the noise as it enters a recurrent op's gates. What they do to it is the same for every part."""
    state, weights = step.state_weights, step.weights
    if not (state.step and state.typical and weights.step and weights.typical and inputs):
        return None
    typical, state_typical = weights.typical * _SPREAD, state.typical * _SPREAD

    def per_row(array: Array) -> float:
        return float(np.square(array).sum(-1).mean()) if array.ndim and array.size else 0.0

    # The others are its first state, which counts for one of the sequence's steps.
    first = next(iter(inputs))
    sequence = inputs[first].values
    if sequence.ndim < 2 or not sequence.size:
        return None
    passed = {
        name: per_row(each.error) * (typical**2 if name == first else state_typical**2 / len(sequence))
        for name, each in inputs.items()
        if each.error.any()
    }
    own = {
        "weights": per_row(sequence) * min(weights.step**2 / 12, typical**2),
        "state": per_row(result.values) * min(state.step**2 / 12, state_typical**2),
        "input": sequence.shape[-1] * (np.ptp(sequence) / 255 * typical) ** 2 / 12,
    }
    total = sum(own.values()) + sum(passed.values()) + _TINY
    return Split(*({name: np.array([each / total]) for name, each in part.items()} for part in (own, passed)))


def _of_rounding(step: Step, result: Pair, inputs: dict[str, Pair]) -> Split:
    noisy = {name: each for name, each in inputs.items() if each.error.any()}
    has_rows = len(step.weight_shape) < 3 and all(
        each.values.shape[:-1] == result.values.shape[:-1] for each in noisy.values()
    )

    def power(array: Array) -> Array:
        has_own = has_rows and array.shape[:-1] == result.values.shape[:-1]
        return row_noise(array) if has_own else np.square(array).sum()[None] / len(noise)

    noise = row_noise(result.error) if has_rows else np.square(result.error).sum()[None]
    signal = power(result.values)
    if terms := _terms(result, inputs):
        passed = {name: power(terms[name]) for name in noisy}
    else:
        # Most ops keep the ratio of noise to signal.
        passed = {
            name: np.minimum(power(each.error) / (power(each.values) + _TINY), 1e6) * (signal + noise)
            for name, each in noisy.items()
        }
    expected = sum(passed.values(), np.zeros_like(noise))
    own = {"": np.where(expected > 0, 0, noise + _TINY)}
    if step.weights.step and not step.products and not noisy and _reads_only_ids(inputs):
        # It looks its values up in a table.
        own = {"weights": own[""]}
    elif step.rounds:
        explained = explained_by_ratio = expected.sum()
        rounding = _result_rounding(step, result, inputs)
        own["result"] = power(rounding)
        if own["result"].sum() > noise.sum() / 2 and _beside_outliers(result).any():
            # Outliers swell the signal, but not the inputs' noise. That is at most what rounding leaves over.
            scale = np.minimum(power(result.error - rounding) / (expected + _TINY), 1)
            passed, expected = {name: each * scale for name, each in passed.items()}, expected * scale
        if step.products and step.weight_shape and len(floats := _floats(inputs)) == 1:
            terms_each, count = _terms_per_value(step, floats[0]), result.values.size / floats[0].values.size
            typical = typical_weight(step, result, floats[0]) * _SPREAD
            if step.weights.step:
                per_weight = min(np.square(step.weights.step) / 12, np.square(typical))
                own["weights"] = power(floats[0].values) * count * terms_each * per_weight
            own["input"] = power(_input_rounding(step, floats[0])) * count * terms_each * np.square(typical)
            # A product may cancel most of its input's signal, but not of its noise.
            explained = max(explained, np.square(floats[0].error * typical).sum() * count * terms_each)
            ordinary = power(_beside_outliers(floats[0])) * count * terms_each * np.square(typical)
            if len(passed) == 1 and ordinary.sum() > _PRODUCT_JUMP * explained_by_ratio:
                # Outliers made the input's ratio look good. Their weights may be exact, its noise is certain.
                expected = np.maximum(expected, np.minimum(ordinary, noise))
                passed = dict.fromkeys(passed, expected)
                if "weights" in own:
                    own["weights"] = np.minimum(own["weights"], np.maximum(noise - 2 * expected, 0))
        known = sum(own.values(), np.zeros_like(noise))
        jump = _PRODUCT_JUMP if step.products else _OTHER_JUMP if step.weight_shape else math.inf
        if noise.sum() / jump > explained:
            own[""] += np.maximum(noise - expected - known, 0)
    total = sum(own.values(), np.zeros_like(noise))
    rest = np.where(expected > 0, np.maximum(noise - total, np.minimum(expected, noise)), 0) + _TINY
    whole = total + rest * (expected > 0)
    return Split(
        {name: each / whole for name, each in own.items()},
        {name: each / (expected + _TINY) * rest / whole for name, each in passed.items()},
    )


def typical_weight(step: Step, result: Pair, source: Pair) -> float:
    """Return the weights' median magnitude. If it was not recorded, infer it from the product's gain."""
    if step.weights.typical:
        return step.weights.typical
    length = math.sqrt(_terms_per_value(step, source) * np.square(source.values).mean())
    return float(np.median(np.abs(result.values))) / length if length else 0.0


def _beside_outliers(source: Pair) -> Array:
    """Return the error in a tensor's ordinary values, if outliers hold most of its signal. Else zeros."""
    sizes = np.abs(source.values)
    is_ordinary = sizes <= OUTLIER * (np.median(sizes[sizes > 0]) if sizes.any() else 0)
    is_dwarfed = np.square(sizes[is_ordinary]).sum() * 2 < np.square(sizes).sum()
    return np.asarray(source.error * is_ordinary * is_dwarfed)


def _reads_only_ids(inputs: dict[str, Pair]) -> bool:
    """Whether all inputs are integers, which a `Pair` holds as ones."""
    return all((each.values == 1).all() for each in inputs.values())


def _floats(inputs: dict[str, Pair]) -> list[Pair]:
    """Return the inputs with several dimensions, which leaves out the shapes that a step may read too."""
    return [each for each in inputs.values() if each.values.ndim > 1 and each.values.size]


def _terms_per_value(step: Step, source: Pair) -> float:
    """Return how many products are summed for one value. A filter has its output channels first or last."""
    shape = step.weight_shape
    return source.values.shape[-1] if len(shape) < 3 else math.prod(shape[1:] if shape[0] > 1 else shape[:-1])


def _terms(result: Pair, inputs: dict[str, Pair]) -> dict[str, Array] | None:
    """Return each input's error as it stands in the result, if that is their sum or their concatenation.

    There a small branch adds little noise, however noisy it is itself.
    """
    if len(inputs) < 2:
        return None
    values = result.values
    if sum(each.values.size for each in inputs.values()) == values.size and math.isclose(
        sum(np.square(each.values).sum() for each in inputs.values()), np.square(values).sum(), rel_tol=1e-4
    ):
        return {name: each.error for name, each in inputs.items()}
    try:
        first, *others = (np.broadcast_to(each.values, values.shape) for each in inputs.values())
    except ValueError:
        return None
    # A fused activation sets some values to zero.
    alive = values != 0
    for total in (first + sum(others), first - sum(others)):
        if np.isclose(total[alive], values[alive], 1e-3, 0).sum() * 2 > alive.sum():
            return {name: each.error * alive for name, each in inputs.items()}
    return None


def _result_rounding(step: Step, result: Pair, inputs: dict[str, Pair]) -> Array:
    """Return the error that storing the float result as the quantised run does would give."""
    if not step.products and any(only_moves(each, result) for each in inputs.values()):
        return np.zeros_like(result.values)
    return Pair.of(result.values, rounded_like(result.values, step.stored)).error


def only_moves(source: Pair, result: Pair, in_both_runs: bool = True) -> bool:
    """Whether the result's values occur in the input. If so in both runs, they were not rounded again."""
    # Zeros may be padding, unless they stand for a mask.
    kept = (result.values != 0) | bool(result.mask)
    return _comes_from(result.values[kept], source.values) and (
        not in_both_runs or _comes_from((result.values + result.error)[kept], source.values + source.error)
    )


def _comes_from(result: Array, source: Array) -> bool:
    """Whether a sample of the result's values all occur in the source."""
    return bool(np.isin(np.float32(np.ravel(result)[:: result.size // 256 + 1]), np.float32(source)).all())


def _input_rounding(step: Step, source: Pair) -> Array:
    """Return the error from quantising the input within the step, by a stored scale or by its own range."""
    for each in step.inner:
        stored = each.load()
        if stored.shape == source.values.shape and stored.dtype.itemsize < 4 and each is not step.stored:
            seen = source.values + source.error
            return Pair.of(seen, rounded_like(seen, each)).error
    return np.zeros_like(source.values)
