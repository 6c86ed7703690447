"""Convolutions of any window, and the GPU libraries' calls, against XLA's own count."""

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from ngtf_viewer.formats.hlo.arithmetic import flops_of
from ngtf_viewer.formats.hlo.instruction import parse_instruction
from tests.zoo.xla.costs import xlas_flops

pytestmark = pytest.mark.live

small = st.integers(1, 4)


def ours(line, *operands):
    return flops_of(parse_instruction(line), operands, lambda name: 1)


def xlas(line, left, right):
    return xlas_flops(
        f"HloModule m\nENTRY e {{\na = {left} parameter(0)\nb = {right} parameter(1)\n{line}\n}}"
    )


@given(st.integers(1, 12), small, small, small, small, st.integers(-2, 4), st.integers(-2, 4))
def test_any_window(length, size, stride, spacing, dilation, low, high):
    room = (length - 1) * spacing + 1 + low + high - ((size - 1) * dilation + 1)
    assume(room >= 0)
    window = f"size={size} stride={stride} pad={low}_{high} lhs_dilate={spacing} rhs_dilate={dilation}"
    line = (
        f"c = f32[2,{room // stride + 1},5] convolution(a, b), window={{{window}}}, dim_labels=b0f_0io->b0f"
    )
    operands = f"f32[2,{length},3]", f"f32[{size},3,5]"
    assert ours(line, *operands) == xlas(line, *operands)


def test_cudnn_s_gradients_cost_as_much_as_their_convolution():
    source, weights, result = "f32[2,9,3]", "f32[3,3,5]", "f32[2,5,5]"
    tail = "window={size=3 stride=2 pad=1_1}, dim_labels=b0f_0io->b0f"
    expected = xlas(f"c = {result} convolution(a, b), {tail}", source, weights)
    calls = {
        "Forward": (result, source, weights),
        "BackwardInput": (source, result, weights),
        "BackwardFilter": (weights, source, result),
    }
    for name, (shape, *operands) in calls.items():
        line = f'c = ({shape}, u8[0]) custom-call(a, b), {tail}, custom_call_target="__cudnn$conv{name}"'
        assert ours(line, *operands) == expected


@pytest.mark.parametrize(
    "line",
    [
        'c = f32[4] custom-call(a, b), custom_call_target="mine"',
        "c = f32[4] next-years-op(a, b)",
        "c = f32[4] dot(a, b), lhs_contracting_dims={7}",
        "c = f32[?] add(a, b)",
        "c = f32[4] convolution(a, b), window={size=0}, dim_labels=b0f_0io->b0f",
    ],
)
def test_what_cannot_be_counted_is_unknown(line):
    assert ours(line, "f32[4]", "f32[4]") is None
