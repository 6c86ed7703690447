"""The first picture: the author's layers in forward order, with a box for each stage of training."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ngtf_viewer.analysis.traversal import reachable
from ngtf_viewer.api.choice import choose
from ngtf_viewer.api.inputs import open_dump
from ngtf_viewer.views.layering import ranks
from ngtf_viewer.views.layers.costliest import find_costliest
from ngtf_viewer.views.layers.costs import Costs, Measure
from ngtf_viewer.views.layers.drawing import draw_layers
from ngtf_viewer.views.layers.flow import Flow
from ngtf_viewer.views.layers.levels import Levels
from ngtf_viewer.views.layers.model import find_model
from ngtf_viewer.views.layers.names import in_lines, without_shared_start
from ngtf_viewer.views.layers.order import Piece
from ngtf_viewer.views.layers.outline import layer_outline
from ngtf_viewer.views.outline_items import Group, units_in
from ngtf_viewer.words import duration, flop_count
from tests.support import HLO, NGRAPH, PYTORCH, SAMPLES, answer, error_of, graph_def_of, run
from tests.torch_support import sample


def layers_of(dump):
    choice = choose(open_dump(graph_def_of(dump) if isinstance(dump, str) else dump))
    return layer_outline(choice.scene(), choice.findings, [])


def drawn(dump):
    """Return the boxes by title, and the edges."""
    drawing = draw_layers(layers_of(dump))
    titles = [box.title for box in drawing.boxes]
    return dict(zip(titles, drawing.boxes, strict=True)), {
        (titles[a], titles[b]) for a, b, *_ in drawing.links
    }


def chain(names, op="Relu"):
    return "; ".join(
        ["x Placeholder", *(f"{b} {op} {a}" for a, b in zip(["x", *names], names, strict=False))]
    )


def test_a_keras_step_is_its_layers_and_three_stages():
    boxes, edges = drawn(HLO / "keras_fit.tar.xz")
    # As the model's script calls them.
    layers = ["norm", "expand", "project", "residual", "pool", "head"]
    loss, optimiser = "loss (compile_loss)", "optimiser (sgd_1)"
    assert list(boxes) == ["inputs", *layers, loss, "metrics", optimiser]
    path = ["inputs", *layers, loss, optimiser]
    others = {("inputs", "residual"), ("inputs", loss), (loss, "metrics")}
    assert edges == set(zip(path, path[1:], strict=False)) | others


@pytest.mark.parametrize(
    ("dump", "key", "words"),
    [
        ("jax_step", "time_us", duration),
        ("keras_fit", "flops", flop_count),
        ("tf_profiled", "time_us", duration),
    ],
)
def test_a_box_has_the_figure_of_the_report(dump, key, words):
    boxes = drawn(HLO / f"{dump}.tar.xz")[0]
    layers = answer("report", HLO / f"{dump}.tar.xz")["graphs"][0]["layers"]
    costs = {name: each[key] for each in layers if (name := each["name"].rpartition("/")[2]) in boxes}
    assert len(costs) >= 3
    assert {name: boxes[name].lines[0].partition(" · ")[0] for name in costs} == {
        name: words(cost) for name, cost in costs.items()
    }
    assert [name for name, box in boxes.items() if box.summary.mark] == [max(costs, key=costs.get)]


def test_the_mark_in_a_divided_layer_may_be_on_its_own_ops():
    own = ["net/resize", *(f"net/op{n}" for n in range(12))]
    dump = chain([*own, *(f"net/{scope}/op{n}" for scope in "abc" for n in range(2))])
    choice = choose(open_dump(graph_def_of(dump)))
    costs = Costs(flow := Flow(choice.scene(), choice.findings))
    model, shares = find_model(flow, costs), {"net/resize": 0.4, "net/c/op0": 0.3, "net/a/op0": 0.3}
    weights = {unit: shares.get(flow.heads[unit].name, 0) for unit in model.paths}
    top = [
        piece
        for each in Levels(model, weights, set()).inside(Piece((), list(weights)))
        for piece in each.pieces
    ]
    assert [piece.path for piece in top] == [("net",), ("net", "a"), ("net", "b"), ("net", "c")]
    assert {flow.heads[unit].name for unit in find_costliest(model, costs, weights, top).units} == set(own)


def test_a_layer_in_a_cluster_timed_as_a_whole_has_no_time_of_its_own():
    boxes = drawn(SAMPLES / "onnxruntime/openvino")[0]
    assert boxes["stem"].lines[0].startswith("all of cluster 0: ")
    assert boxes["stem"].summary.share > boxes["hidden"].summary.share > boxes["spread"].summary.share
    assert not any(box.summary.mark for box in boxes.values())


def test_a_break_has_a_box_between_its_neighbours():
    assert {("gate.score", "gate: graph break"), ("gate: graph break", "gate: mul")} <= drawn(
        PYTORCH / "train.tar.xz"
    )[1]


def test_a_function_that_starts_with_a_break_has_its_input():
    boxes, edges = drawn(sample("break_in_loop"))
    assert next(iter(boxes.values())).lines[0].startswith("input")
    assert {source for source, _ in edges} >= set(list(boxes)[:-1])


def test_a_models_own_ops_make_no_cycle():
    boxes, edges = drawn(
        "x Placeholder; net/a/m MatMul x x; net/add AddV2 x net/a/m; net/b/m MatMul net/add net/add; "
        "net/add_1 AddV2 net/add net/b/m; net/c/m MatMul net/add_1 net/add_1; "
        + "; ".join(f"net/{layer}/r{n} Relu net/{layer}/m" for layer in "abc" for n in range(3))
    )
    assert [title for title in boxes if title != "AddV2"] == ["x", "a", "b", "c"]
    assert ("a", "AddV2") in edges and ("AddV2", "c") in edges
    assert not any("»" in line for box in boxes.values() for line in box.lines)


def test_a_layer_that_is_called_again_names_its_later_source():
    boxes, edges = drawn(
        "x Placeholder; w VariableV2; a/m MatMul x w; b/m Relu a/m; c/m Relu b/m; a/n MatMul c/m w"
    )
    assert edges == {("x", "a"), ("a", "b"), ("b", "c")}
    assert "» from c" in boxes["a"].lines


def test_the_loss_is_below_all_layers_though_the_first_is_called_last():
    rows = "w VariableV2; a/n MatMul d/m w; mse/op Relu a/n; a/m MatMul x w"
    rest = "b/m Relu a/m; c/m Relu b/m; d/m Relu c/m"
    drawing = draw_layers(layers_of(f"x Placeholder; {rest}; {rows}"))
    edges = [(link.source, link.target) for link in drawing.links]
    assert [box.title for box in drawing.boxes] == ["x", "a", "b", "c", "d", "loss (mse)"]
    assert list(ranks(len(drawing.boxes), edges + drawing.hints)) == [0, 1, 2, 3, 4, 5]
    assert (4, 5) in edges


_TRAINED = (
    "x Placeholder; a/w VariableV2; a/m MatMul x a/w; b/m Relu a/m; c/m Relu b/m; d/m Relu c/m; "
    "gradients/d/m_grad/op ReluGrad d/m d/m; gradients/c/m_grad/op ReluGrad gradients/d/m_grad/op c/m; "
    "gradients/a/m_grad/op MatMul x gradients/c/m_grad/op; "
    "Adam/apply ApplyGradientDescent a/w a/w gradients/a/m_grad/op"
)


def test_without_a_loss_the_optimiser_follows_the_end_of_the_model():
    assert [source for source, target in drawn(_TRAINED)[1] if target.startswith("optimiser")] == ["d"]


def test_an_activation_that_is_used_twice_is_drawn_twice():
    drawing = draw_layers(layers_of(chain(["a/op", "act/first", "b/op", "act/second", "c/op"])))
    assert [box.title for box in drawing.boxes] == ["x", "a", "act", "b", "act", "c"]


def test_many_numbered_blocks_are_one_box():
    names = ["embed/op", *(f"block_{n}/op" for n in range(48)), "head/op"]
    assert list(drawn(chain(names))[0]) == ["x", "embed", "block_# \N{MULTIPLICATION SIGN} 48", "head"]


def test_blocks_in_the_names_of_a_flat_model_are_its_boxes():
    blocks = [f"conv{stage}_block{block}_" for stage in (2, 3, 4) for block in (1, 2)]
    names = [
        f"{block}{layer}/op" for block in blocks for layer in ("1_conv", "1_bn", "2_conv", "2_bn", "add")
    ]
    assert list(drawn(chain(names))[0]) == ["x", *(f"{block}…" for block in blocks)]


def test_a_large_layer_opens_into_its_own_layers():
    inner = ["norm", "attention", "mlp"]
    names = [f"{block}/{scope}/op{n}" for block in "abcde" for scope in inner for n in range(5)]
    layers = layers_of(chain(names))
    block = layers.outline.root.children[1]
    assert block.title == "a" and [layers.parts[each].title for each in block.children] == [
        [e] for e in inner
    ]


def test_a_model_without_scopes_is_drawn_by_its_ops():
    assert list(drawn(chain(["Relu", "Relu_1", "Relu_2"]))[0]) == ["x", "Relu", "Relu_1", "Relu_2"]


def test_a_layer_named_like_a_loss_is_none_if_the_model_goes_on():
    assert list(drawn(chain(["a/op", "loss_scale/op"]) + "; b/op MatMul loss_scale/op x")[0]) == [
        "x",
        "a",
        "loss_scale",
        "b",
    ]


def test_a_tally_of_the_loss_is_the_metrics_even_without_training():
    rows = "total VariableV2; Add AddV2 total mse/op; count VariableV2; RealDiv RealDiv Add count"
    assert list(drawn(f"{chain(['a/op', 'b/op', 'mse/op'])}; {rows}")[0]) == [
        "x",
        "a",
        "b",
        "loss (mse)",
        "metrics",
    ]


def test_a_penalty_is_in_the_loss_and_an_ops_own_scope_is_no_layer():
    boxes, edges = drawn(
        "x Placeholder; w VariableV2; n VariableV2; a/m MatMul x w; b/m MatMul a/m w; mse/op Relu b/m; "
        "Square Square w; packed/stack Pack mse/op Square; "
        "in_top_k/k InTopKV2 b/m x; Add AddV2 n in_top_k/k; "
        "gradient_tape/packed/u Unpack packed/stack; gradient_tape/b/m/m MatMul gradient_tape/packed/u a/m; "
        "adam/step ApplyAdam w gradient_tape/b/m/m"
    )
    assert [title.split()[0] for title in boxes] == ["x", "a", "b", "loss", "metrics", "optimiser"]
    assert ("loss", "optimiser") in {(source.split()[0], target.split()[0]) for source, target in edges}


def test_a_traced_function_without_times_is_coloured_by_arithmetic():
    assert layers_of(sample("captured")).costs.measure == "arithmetic"


def test_findings_are_pinned_under_their_numbers():
    advice = answer("report", NGRAPH / "cnn")["advice"]
    source = run("export", NGRAPH / "cnn", "--detail", "model", "-f", "dot", "-o", "-").stdout
    assert len(advice) == 3
    for number, each in enumerate(advice, 1):
        (line,) = (line for line in source.splitlines() if f"<B>{each['layer']}</B>" in line)
        assert f"<B>{number}. " in line


def test_the_model_takes_no_part():
    assert "whole model" in error_of(
        "export", NGRAPH / "cnn", "--detail", "model", "--pass", "marked", "-o", "x.svg"
    )


def test_a_long_name_keeps_its_middle():
    name = "encoder.layers.11.self_attention.output_projection"
    assert "".join(in_lines(name)) == name and len(in_lines(name)) > 1


def test_a_stretchs_end_keeps_its_number_with_its_list():
    assert without_shared_start("net.dense.0", "net.dense.2") == "dense.2"


@st.composite
def scoped_graphs(draw):
    scopes = st.lists(st.sampled_from(["a", "b", "loss", "block_1", "block_2", "block_3"]), max_size=3)
    names, rows = ["x", "y"], ["x Placeholder", "y Placeholder"]
    for number in range(draw(st.integers(1, 60))):
        own = draw(st.sampled_from([[], [f"l{number}"]]))
        name = "/".join(
            [*draw(st.sampled_from([[], [], ["gradients"]])), *draw(scopes), *own, f"n{number}_grad", "op"][
                : -draw(st.integers(0, 1)) or None
            ]
        )
        op, count = draw(
            st.sampled_from([("Relu", 1), ("MatMul", 2), ("Identity", 1), ("Const", 0), ("VariableV2", 0)])
        )
        rows.append(" ".join([name, op, *(draw(st.sampled_from(names[-6:])) for _ in range(count))]))
        names.append(name)
    return "; ".join(rows)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(scoped_graphs())
def test_any_graph_gives_few_boxes_and_true_edges(sketch):
    if not (layers := layers_of(sketch)):
        return
    units, queue = layers.outline.units.members, [layers.outline.root]
    for group in queue:
        assert sorted(unit for child in group.children for unit in units_in(child)) == sorted(group.units)
        assert group not in layers.scopes or len(group.children) <= 25
        queue += [child for child in group.children if isinstance(child, Group)]
    nodes, top = layers.outline.scene.graph.nodes, layers.outline.root.children
    held = [{node.name for unit in units_in(item) for node in units[unit]} for item in top]

    def ancestors(names):
        return reachable(names, lambda name: (e.source for e in nodes[name].inputs)).keys()

    for source, target, *_ in draw_layers(layers).links:
        assert source < target
        # Of an edge into the loss, only the gradient may be left, which runs the other way.
        gradients = {name for name in held[source] if name.startswith("gradients/")}
        is_loss = layers.parts[top[target]].name == "loss"
        assert held[source] & ancestors(held[target]) or (is_loss and held[target] & ancestors(gradients))


def test_a_gradient_op_in_a_forward_loop_makes_no_optimiser_of_the_metrics():
    boxes, edges = drawn(
        "x Placeholder; n VariableV2; a/w VariableV2; a/m MatMul x a/w; gradients/a/m_grad/shape Relu a/m; "
        "a/r AddV2 a/m gradients/a/m_grad/shape; b/m Relu a/r; c/m Relu b/m; d/m Relu c/m; mse/op Relu d/m; "
        "Abs Abs d/m; Add AddV2 n Abs; zeros ZerosLike b/m; gradients/d/m_grad/op Relu mse/op; "
        "gradients/c/m_grad/op Relu gradients/d/m_grad/op; "
        "gradients/b/m_grad/op AddV2 gradients/c/m_grad/op zeros; "
        "Adam/apply ApplyGradientDescent a/w a/w gradients/b/m_grad/op"
    )
    assert ("d", "metrics") in edges and ("b", "loss (mse)") not in edges


def test_the_unread_arguments_of_a_custom_gradient_make_no_edges():
    sketch = """x Placeholder
        first/MatMul MatMul x
        swish/mul Mul first/MatMul
        swish/IdentityN IdentityN swish/mul first/MatMul
        last/MatMul MatMul swish/IdentityN"""
    assert drawn(sketch)[1] == {("x", "first"), ("first", "swish"), ("swish", "last")}


def test_a_box_in_two_clusters_that_are_timed_as_wholes_has_the_time_of_both():
    choice = choose(open_dump(SAMPLES / "onnxruntime/openvino"))
    costs = Costs(flow := Flow(choice.scene(), choice.findings))
    figure = costs.figures(costs.shares_of(flow.ops))[Measure.TIME]
    assert len(costs.wholes) > 1 and figure.text.startswith(f"all of {len(costs.wholes)} clusters: ")
    assert figure.share == pytest.approx(sum(costs.wholes.values()) / costs.totals[Measure.TIME])
