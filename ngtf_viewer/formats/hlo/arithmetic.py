"""The arithmetic of one instruction, counted as XLA's cost analysis counts it.

A multiplication and an addition are two operations. Transcendental functions, such as tanh, count as none.
"""

import re
from collections.abc import Callable, Sequence
from math import gcd, prod

from ngtf_viewer.formats.hlo.instruction import NAME, Instruction, arrays_in

Dims = tuple[int, ...]

_ELEMENTWISE = """
    abs add and bitcast-convert ceil clamp compare complex convert count-leading-zeros divide floor imag
    is-finite maximum minimum multiply negate not or popcnt real reduce-precision remainder round-nearest-afz
    round-nearest-even select shift-left shift-right-arithmetic shift-right-logical sign stochastic-convert
    subtract xor"""
_TRANSCENDENTAL = """
    acos acosh asin asinh atan2 atanh cbrt cosh cosine erf exponential exponential-minus-one log log-plus-one
    logistic power rsqrt sine sinh sqrt tan tanh rng rng-bit-generator rng-get-and-update-state"""
_MOVING = """
    parameter broadcast bitcast constant copy transpose reshape tuple get-tuple-element iota pad reverse
    concatenate slice dynamic-slice dynamic-update-slice gather dynamic-reshape get-dimension-size
    set-dimension-size add-dependency after-all domain opt-barrier infeed outfeed partition-id replica-id send
    recv all-gather all-to-all ragged-all-to-all reduce-scatter collective-broadcast collective-permute"""
ELEMENTWISE = frozenset(_ELEMENTWISE.split())
NO_ARITHMETIC = frozenset((_TRANSCENDENTAL + _MOVING).split())
_NUMBER = re.compile(r"-?\d{1,18}")
_CONTRACTED = re.compile(r'lhs_contracting_dim(?:s=\{|ensions\\?":\s*\[)([^\]}]*)')
_WINDOW = re.compile(r", window=\{([^}]*)\}")
_LABELS = re.compile(r", dim_labels=([\w?]+)_([\w?]+)->([\w?]+)")
_APPLIED = re.compile(rf", (to_apply|select|scatter)=%?({NAME})")
_TARGET = re.compile(r'custom_call_target="([^"]*)"')
_FFT_LENGTH = re.compile(r"fft_length=\{([^}]*)\}")
_FREE_CALLS = ("AllocateBuffer", "PadToStatic", "SliceToDynamic", "__nop")
# A convolution's positions are counted per element of its window, so a huge one is left unknown.
_MAX_WINDOW = 1 << 20


def dims_of(shape: str) -> Dims:
    """Return the sizes of a shape's first array. Raise ValueError if one is unknown."""
    dims = next((dims for _, dims in arrays_in(shape)), ())
    if -1 in dims:
        raise ValueError("a size is unknown")
    return dims


def is_product(instruction: Instruction) -> bool:
    if instruction.opcode == "custom-call":
        return _target(instruction).startswith(("__cublas$", "__cudnn$conv"))
    return instruction.opcode in ("dot", "convolution")


def flops_of(instruction: Instruction, operands: Sequence[str], flops_in: Callable[[str], int]) -> int | None:
    """Return None if it is unknown. `flops_in` counts a computation that is applied to elements."""
    try:
        return _flops(instruction, operands, flops_in)
    except (ValueError, LookupError, ZeroDivisionError):
        return None  # The shapes and attributes do not fit the opcode.


def _flops(instruction: Instruction, operands: Sequence[str], flops_in: Callable[[str], int]) -> int | None:
    opcode, tail = instruction.opcode, instruction.tail
    if opcode in NO_ARITHMETIC or (opcode == "custom-call" and _target(instruction) in _FREE_CALLS):
        return 0
    result = dims_of(instruction.shape)
    if opcode in ELEMENTWISE:
        return prod(result)
    if is_product(instruction):
        return _product(instruction, *map(dims_of, operands[:2]), result)
    first = dims_of(operands[0])
    applied = {key: flops_in(name) for key, name in _APPLIED.findall(tail)}
    match opcode:
        case "reduce":
            return max(0, prod(first) - prod(result)) * applied["to_apply"]
        case "reduce-window":
            return (prod(_window(tail, "size")) - 1) * prod(result) * applied["to_apply"]
        case "select-and-scatter":
            each = (prod(_window(tail, "size")) - 1) * applied["select"] + applied["scatter"]
            return prod(dims_of(operands[1])) * each
        case "scatter":
            return prod(dims_of(operands[-1])) * applied["to_apply"]
        case "map":
            return prod(result) * applied["to_apply"]
        case "sort":
            return prod(first) * (prod(first) - 1).bit_length()
        case "all-reduce":
            return sum(prod(dims_of(each)) for each in operands)
        case "fft":
            lengths = _numbers(_FFT_LENGTH.findall(tail)[0])
            return 8 * prod(first) * prod(each.bit_length() - 1 for each in lengths)
        case "triangular-solve":
            return 2 * first[-1] * prod(dims_of(operands[1]))
        case "cholesky":
            return first[-1] * prod(first) // 3
    return None


def _target(instruction: Instruction) -> str:
    found = _TARGET.search(instruction.tail)
    return found[1] if found else ""


def _numbers(text: str) -> list[int]:
    return list(map(int, _NUMBER.findall(text)))


def _window(tail: str, field: str) -> list[int]:
    found = _WINDOW.search(tail)
    fields = dict(each.split("=") for each in found[1].split()) if found else {}
    return _numbers(fields.get(field, ""))


def _product(instruction: Instruction, *arrays: Dims) -> int | None:
    left, right, result = arrays
    target = _target(instruction) if instruction.opcode == "custom-call" else ""
    # cuDNN's gradients have the window and the labels of the forward convolution.
    if target.endswith("convBackwardInput"):
        return _convolution(instruction.tail, result, right, left)
    if target.endswith("convBackwardFilter"):
        return _convolution(instruction.tail, left, result, right)
    if instruction.opcode == "convolution" or "$conv" in target:
        return _convolution(instruction.tail, left, right, result)
    contracted = _CONTRACTED.search(instruction.tail)
    if target and not contracted:
        return None
    return 2 * prod(result) * prod(left[axis] for axis in _numbers(contracted[1] if contracted else ""))


def _convolution(tail: str, source: Dims, weights: Dims, result: Dims) -> int | None:
    """Count a convolution's FLOPs, leaving out padding and the holes of a dilated input."""
    source_labels, _, result_labels = _LABELS.findall(tail)[0]
    sizes = _window(tail, "size")
    if sum(sizes) > _MAX_WINDOW:
        return None
    strides, spacings, dilations = (
        _window(tail, field) or [1] * len(sizes) for field in ("stride", "lhs_dilate", "rhs_dilate")
    )
    pads = _window(tail, "pad")[::2] or [0] * len(sizes)
    count: int = 2 * prod(weights) // prod(sizes) * result[result_labels.index("b")]
    for axis, size in enumerate(sizes):
        inputs, outputs = source[source_labels.index(str(axis))], result[result_labels.index(str(axis))]
        starts = (tap * dilations[axis] - pads[axis] for tap in range(size))
        count *= sum(_hits(start, strides[axis], outputs, spacings[axis], inputs) for start in starts)
    return count


def _hits(start: int, stride: int, steps: int, spacing: int, inputs: int) -> int:
    """Count the steps that land on an input. Inputs lie at 0, `spacing` and so on."""
    common = gcd(stride, spacing)
    if start % common:
        return 0
    period = spacing // common
    phase = -start // common * pow(stride // common, -1, period) % period
    first, last = max(0, -(start // stride)), min(steps - 1, ((inputs - 1) * spacing - start) // stride)
    return max(0, (last - phase) // period - (first - 1 - phase) // period)
