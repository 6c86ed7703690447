"""Figures about one tensor, and about the distance between two."""

from typing import NamedTuple

import numpy as np

from ngtf_viewer.model.tensors import Array

# Attention masks use -10,000 or less.
_MASK_VALUE = 5000


class Statistics(NamedTuple):
    """The range and the mean are those of the finite values."""

    shape: list[int]
    dtype: str
    min: float | None = None
    max: float | None = None
    mean: float | None = None
    nan: int = 0
    inf: int = 0
    all_zero: bool = False


class Errors(NamedTuple):
    absolute: float
    # The largest error as a share of the reference's largest magnitude.
    relative: float
    mismatched: int
    # Where quantisation is involved: signal to noise, and the largest error in steps of the scale.
    snr_db: float | None = None
    steps: float | None = None


def is_numeric(array: Array) -> bool:
    return array.dtype.kind in "biufc"


def statistics(array: Array) -> Statistics:
    bare = Statistics(list(array.shape), array.dtype.name)
    if not is_numeric(array) or not array.size:
        return bare
    values = (np.abs(array) if array.dtype.kind == "c" else array).astype(np.float64).ravel()
    finite = values[np.isfinite(values)]
    nan = int(np.isnan(values).sum())
    if finite.size:
        # Dividing first keeps a sum of huge values finite.
        bare = bare._replace(
            min=float(finite.min()), max=float(finite.max()), mean=float((finite / finite.size).sum())
        )
    return bare._replace(nan=nan, inf=values.size - finite.size - nan, all_zero=not values.any())


def typical_magnitude(array: Array) -> float:
    """Return the median magnitude of an array of floats, without the huge values that masks have."""
    sizes = np.abs(array[np.abs(array) < _MASK_VALUE]) if array.dtype.kind == "f" else np.zeros(0)
    return float(np.median(sizes)) if sizes.size else 0.0


def without_masks(reference: Array, other: Array) -> tuple[Array, Array]:
    """Set to zero what both runs mask out: one huge negative value, which a narrow type cuts short."""
    lowest = reference.min(initial=0, where=np.isfinite(reference))
    if lowest > -_MASK_VALUE:
        return reference, other
    is_masked = (reference <= lowest * 0.99) & (other < -_MASK_VALUE)
    is_gap_clear = not ((reference < -_MASK_VALUE) & (reference > lowest * 0.99)).any()
    return (
        (np.where(is_masked, 0, reference), np.where(is_masked, 0, other))
        if is_gap_clear
        else (reference, other)
    )


def signal_to_noise(reference: Array, other: Array) -> float:
    """Return the ratio in dB: infinite for equal values, and minus infinity for a new NaN or Inf."""
    ours, theirs = without_masks(reference.astype(np.float64).ravel(), other.astype(np.float64).ravel())
    with np.errstate(all="ignore"):
        differing = (ours != theirs) & ~(np.isnan(ours) & np.isnan(theirs))
        noise = np.square((ours - theirs)[differing]).sum()
        ratio = 10 * np.log10(np.square(ours[np.isfinite(ours)]).sum() / noise) if noise else np.inf
    return -np.inf if np.isnan(ratio) else float(ratio)


def errors(reference: Array, other: Array, rtol: float, atol: float) -> Errors:
    """Return the largest absolute and relative error, and the number of mismatched values.

    The arrays have one shape. Only floats get a tolerance, and NaN equals NaN.
    """
    if not (is_numeric(reference) and is_numeric(other)):
        comparable = reference.dtype.kind == other.dtype.kind != "V" or reference.dtype == other.dtype
        mismatched = int(np.sum(reference != other)) if comparable else reference.size
        return Errors(np.inf if mismatched else 0.0, np.inf if mismatched else 0.0, mismatched)
    wide = np.result_type(reference, other, np.float64)
    ours, theirs = reference.astype(wide).ravel(), other.astype(wide).ravel()
    is_exact = reference.dtype.kind in "biu" and other.dtype.kind in "biu"
    with np.errstate(all="ignore"):
        close = (reference == other) if is_exact else np.isclose(theirs, ours, rtol, atol, equal_nan=True)
        same = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
        gaps = np.nan_to_num(np.abs(ours - theirs)[~same], nan=np.inf, posinf=np.inf)
    absolute, scale = float(gaps.max(initial=0)), float(np.abs(ours[np.isfinite(ours)]).max(initial=0))
    relative = absolute / scale if scale else np.inf if absolute else 0.0
    return Errors(absolute, relative, int(reference.size - np.count_nonzero(close)))
