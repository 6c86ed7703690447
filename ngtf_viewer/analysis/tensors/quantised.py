"""The real values of quantised tensors, and whether two runs are quantised alike."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.model import Graph, Role
from ngtf_viewer.model.tensors import Array, Recorded

# Below this, the noise has a tenth of the signal's amplitude.
MIN_SNR_DB = 20.0
NARROW_TYPES = frozenset(
    [f"{sign}int{bits}" for sign in ("", "u") for bits in (2, 4, 8, 16)]
    + ["float16", "bfloat16", "float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "float4e2m1"]
)
FLOAT16_MAX, FLOAT16_LEAST = 65504, 2**-24
_LEAST_WEIGHTS = 64


def real_values(tensor: Recorded) -> Array:
    stored = tensor.load()
    if tensor.quantisation is None or stored.dtype.kind not in "iu":
        return stored
    scale, zero_point, axis = tensor.quantisation
    shape = [1] * stored.ndim
    if len(scale) > 1:
        if not -stored.ndim <= axis < stored.ndim or stored.shape[axis] != len(scale):
            raise NgtfViewerError(
                f"{tensor.name}: its {len(scale)} scales do not fit axis {axis} of shape {list(stored.shape)}"
            )
        shape[axis] = -1
    return np.asarray((stored - np.reshape(zero_point, shape)) * np.reshape(scale, shape), np.float32)


def value_range(tensor: Recorded) -> tuple[float, float, float] | None:
    """Return the least and greatest value that a narrow tensor can hold, and its step, or 0 for a float."""
    dtype, quantisation = tensor.load().dtype, tensor.quantisation
    if dtype == np.float16:
        return -FLOAT16_MAX, FLOAT16_MAX, 0
    if dtype.kind not in "iu" or not quantisation or len(quantisation.scale) > 1:
        return None
    scale, zero_point = quantisation.scale[0], quantisation.zero_point[0]
    return (np.iinfo(dtype).min - zero_point) * scale, (np.iinfo(dtype).max - zero_point) * scale, scale


def rounded_like(values: Array, tensor: Recorded) -> Array:
    """Return values as a tensor would hold them. Bytes without a scale cover the values' own range."""
    limits = value_range(tensor)
    if not limits and not tensor.quantisation and tensor.load().dtype.name in ("int8", "uint8"):
        low, high = values.min(initial=0), values.max(initial=0)
        limits = low, high, (high - low) / 255
    if not limits:
        return values
    low, high, step = limits
    return np.asarray((np.round(values / step) * step).clip(low, high) if step else values.astype(np.float16))


def are_quantised_differently(runs: Sequence[Sequence[Recorded]], partners: Mapping[str, str] | None) -> bool:
    """Return whether the runs must differ by rounding: a float and an int8 model, or two calibrations."""
    first, last = ({each.name: each.quantisation for each in run} for run in (runs[0], runs[-1]))
    pairs = {name: name for name in first if name in last} if partners is None else partners
    return any(first.values()) != any(last.values()) or any(first[a] != last[b] for a, b in pairs.items())


def narrow_types(graph: Graph) -> set[str]:
    """Return the types below 32 bits of a model's weights, and any such float type that its ops give."""
    found = set()
    for node in graph:
        dims = node.shapes[0].dims or () if node.shapes else ()
        size = math.prod(each for each in dims if isinstance(each, int))
        is_weights = node.role is Role.CONSTANT and (len(dims) > 1 or size >= _LEAST_WEIGHTS)
        found |= {name for name in map(str, node.dtypes) if is_weights or "float" in name}
    return found & NARROW_TYPES
