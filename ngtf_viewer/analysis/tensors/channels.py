"""Finds channels that one coarse scale wipes out, such as scores that share an output with boxes in pixels.

The signal to noise of the whole tensor cannot show that, since its large values make up all the signal.
"""

from typing import NamedTuple

import numpy as np

from ngtf_viewer.analysis.tensors.figures import signal_to_noise
from ngtf_viewer.model.tensors import Array

# A score of this size counts, and a step of this size ruins it. A softmax's unlikely classes are far smaller.
_NOTABLE = 0.25
# A channel really varies if it spans this much, over this many values.
_LEAST_SPAN, _LEAST_VALUES = 0.1, 8
# A smaller share of the channels is only a few faint features.
_LEAST_SHARE = 0.1
_MOST_STEPS, _MOST_COLOURS = 2, 4
_RUINED_DB = 15


class Wiped(NamedTuple):
    """Of the `total` channels along `axis`, `lost` hold values from `low` to `high` in the float run."""

    axis: int
    lost: int
    total: int
    low: float
    high: float
    step: float
    snr_db: float


def wiped_channels(exact: Array, narrow: Array) -> Wiped | None:
    if exact.shape != narrow.shape or exact.dtype.kind != "f" or not np.isfinite(exact).all():
        return None
    # Counts and ids have coarse steps in the float run too.
    if (step := _step(narrow)) < _NOTABLE or _step(exact) >= _NOTABLE:
        return None
    for axis in _channel_axes(exact.shape):
        total = exact.shape[axis]
        ours, theirs = (np.moveaxis(each, axis, 0).reshape(total, -1) for each in (exact, narrow))
        peaks, spans = np.abs(ours).max(1), np.ptp(ours, axis=1)
        small = (peaks < _MOST_STEPS * step) & (spans > 0)
        varying = small & (peaks >= _NOTABLE) & (spans >= _LEAST_SPAN)
        if ours.shape[1] >= _LEAST_VALUES and small.mean() >= _LEAST_SHARE and varying.any():
            lost, snr_db = ours[small], signal_to_noise(ours[varying], theirs[varying])
            if snr_db < _RUINED_DB:
                return Wiped(axis, len(lost), total, float(lost.min()), float(lost.max()), step, snr_db)
    return None


def _step(values: Array) -> float:
    """Return the least gap between values, which shows their scale even after they were converted back."""
    gaps = np.diff(np.unique(values[np.isfinite(values)]).astype(np.float64))
    return float(gaps.min()) if gaps.size else 0.0


def _channel_axes(shape: tuple[int, ...]) -> list[int]:
    """Return the axes that may hold channels: the second and the last.

    In an image only the colour axis counts, so that dark rows are not taken for channels.
    """
    ends = sorted({1, len(shape) - 1}) if len(shape) > 1 else []
    colours = [axis for axis in ends if len(shape) == 4 and shape[axis] <= _MOST_COLOURS and shape[2] > 1]
    return colours or ends
