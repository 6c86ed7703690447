"""The graphs are as PyTorch 2.13 writes them, without sizes. Every op is on one line."""

import pytest

from ngtf_viewer.formats.torch.fx_text import parse_graph
from ngtf_viewer.formats.torch.guards import Place
from ngtf_viewer.loaders.pytorch.lowering import Lowering
from ngtf_viewer.loaders.pytorch.ops import UsersGraph


def graph(inputs, statements, result):
    lines = ["# File: model.py:7 in forward, code: return all_of_it(x)", *statements, f"return ({result},)"]
    return parse_graph("\n        ".join([f"def forward(self, {inputs}):", *lines]))


def ops_of(inputs, users, aten, later=None):
    """Return the user's op of each node. The last statement gives the result, and `x` is no weight."""
    users, aten, later = (
        graph(inputs, each, each[-1].partition(" ")[0]) for each in (users, aten, later or aten)
    )
    ops = [node for name, node in users.nodes.items() if name not in users.inputs]
    weights = {name: Place("L['self']", (name,), "weight") for name in users.inputs if name != "x"}
    lowering = Lowering(UsersGraph({}, ops, [], weights), users.inputs, aten, {})
    return {
        name: ops[at].name
        for name, at in lowering.ops_of(later, True, lowering.replaced(later, True)).items()
    }


def test_a_product_is_not_of_the_view_that_reads_its_weight():
    users = ["turned = w.T", "product = x @ turned"]
    assert ops_of("x, w", users, ["permute = permute(w, [1, 0])", "mm = mm(x, permute)"])["mm"] == "product"


def test_a_weight_is_followed_through_the_casts_of_autocast():
    users = ["first = linear(x, v, None)", "second = linear(first, w, None)"]
    aten = [
        "cast = convert_element_type(v, torch.bfloat16)",
        "cast_1 = convert_element_type(x, torch.bfloat16)",
        "mm = mm(cast_1, cast)",
        "cast_2 = convert_element_type(w, torch.bfloat16)",
        "mm_1 = mm(mm, cast_2)",
    ]
    expected = {"cast": "first", "cast_1": "first", "mm": "first", "cast_2": "second", "mm_1": "second"}
    assert ops_of("x, v, w", users, aten) == expected


def test_products_that_are_joined_to_sums_keep_their_ops():
    users = ["first = x @ w", "total = x + first", "second = total @ w", "total_1 = total + second"]
    aten = ["mm = mm(x, w)", "add = add(x, mm)", "mm_1 = mm(add, w)", "add_1 = add(add, mm_1)"]
    later = ["addmm_default = addmm(x, x, w)", "addmm_default_1 = addmm(addmm_default, addmm_default, w)"]
    assert ops_of("x, w", users, aten, later) == {"addmm_default": "first", "addmm_default_1": "second"}


def test_products_with_frozen_weights_go_by_their_order():
    users = ["first = linear(x, v, None)", "act = relu(first)", "second = linear(act, w, None)"]
    aten = ["mm = mm(x, v)", "relu = relu(mm)", "mm_1 = mm(relu, w)"]
    later = [
        "packed = self._frozen_param2",
        "packed_1 = self._frozen_param3",
        "fn = torch__inductor_fx_passes_mkldnn_fusion_fn(x, packed, None, 'none', [], '')",
        "_mkl_linear = torch.ops.mkl._mkl_linear.default(fn, packed_1, None, None, 96)",
    ]
    found = ops_of("x, v, w", users, aten, later)
    assert (found["fn"], found["_mkl_linear"]) == ("first", "second")


def test_each_call_of_a_cell_has_one_product_for_each_weight():
    users = ["first = torch.gru_cell(x, x, v, w)", "second = torch.gru_cell(x, first, v, w)"]
    aten = ["mm = mm(x, v)", "mm_1 = mm(x, w)", "add = add(mm, mm_1)", "mm_2 = mm(x, v)", "mm_3 = mm(add, w)"]
    found = ops_of("x, v, w", users, aten)
    assert [found[each] for each in ("mm", "mm_1", "mm_2", "mm_3")] == ["first", "first", "second", "second"]


@pytest.mark.parametrize(
    ("first", "nodes"),
    [
        ("gelu(x)", "mul mul erf add mul"),
        ("gelu(x, approximate = 'tanh')", "mul mul mul add mul mul tanh add mul"),
        ("hardsigmoid(x)", "add clamp_min clamp_max div"),
        ("dropout(x, 0.1, True, False)", "rand gt mul mul"),
        ("dropout(x, 0.1, False, False)", "clone"),
        ("x.new_zeros(4)", "full"),
        ("x[x]", "index"),
        ("x.float()", "convert_element_type"),
    ],
)
def test_an_op_of_several_nodes_leaves_the_next_op_on_its_line_its_own(first, nodes):
    aten = [f"n{at} = {kind}(x)" for at, kind in enumerate([*nodes.split(), "mul"])]
    found = ops_of("x", [f"first = {first}", "second = first * x"], aten)
    assert list(found.values()) == ["first"] * (len(aten) - 1) + ["second"]


def test_a_division_that_is_rewritten_with_its_softmax_keeps_its_op():
    aten = ["div = div(x, 0.8)", "amax = amax(div)", "div_1 = div(amax, amax)"]
    later = ["div_tensor = div(x, 0.8)", "amax_default = amax(div_tensor)", "div_1 = div(amax_default, 2)"]
    found = ops_of("x", ["scaled = x / 0.8", "softmax = scaled.softmax(-1)"], aten, later)
    assert (found["div_tensor"], found["div_1"]) == ("scaled", "softmax")
