"""What became of each op, in models that the real runtime rewrites in ways that hide it."""

import json

import numpy as np
import pytest

import ngtf_viewer
from tests.loaders.onnxruntime.test_models import onnx, onnxruntime, parser, run_session
from tests.support import SAMPLES, run

HEADER = '<ir_version: 8, opset_import: ["" : 18, "local" : 1, "com.microsoft" : 1]>'
SQUARE = np.eye(4, dtype="f")


def model_of(text, **weights):
    """Parse a model. A node is named after its output, with a slash for each underscore."""
    model = parser.parse_model(HEADER + text)
    nodes = [node for graph in (model.graph, *model.functions) for node in graph.node]
    for node in nodes:
        node.name = "/" * ("_" not in node.output[0]) + node.output[0].replace("_", "/")
        nodes += [inner for each in node.attribute for inner in each.g.node]
    random = np.random.default_rng(0)
    for name, shape in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(random.random(shape, "f"), name))
    return model


def graph_of(*paths, **options):
    return ngtf_viewer.load(*paths, **options).report()["graphs"][0]


def fusions(graph):
    return sorted(each["absorbed"] for each in graph["fused"])


def fate_of(dump, name):
    (story,) = (each for each in dump.why(name)["nodes"] if each["name"] == name)
    return story["fate"], story["targets"]


def test_a_residual_sum_is_in_one_kernel(tmp_path):
    blocks = "".join(
        f"b{n}_conv1 = Conv({x}, u{n}) b{n}_relu1 = Relu(b{n}_conv1) b{n}_conv2 = Conv(b{n}_relu1, v{n}) "
        f"b{n}_add = Add(b{n}_conv2, {x}) b{n}_relu = Relu(b{n}_add) "
        for n, x in ((1, "stem_relu"), (2, "b1_relu"))
    )
    model = model_of(
        "g (float[1, 16, 8, 8] x) => (float[1, 16, 8, 8] b2_relu) "
        f"{{ stem_conv = Conv(x, w) stem_relu = Relu(stem_conv) {blocks} }}",
        **dict.fromkeys(["w", "u1", "v1", "u2", "v2"], (16, 16, 1, 1)),
    )
    run_session(model, tmp_path, x=np.ones((1, 16, 8, 8), "f"))
    assert "Add" not in [node.op_type for node in onnx.load(tmp_path / "optimized.onnx").graph.node]
    assert fusions(graph_of(tmp_path)) == [
        ["b1/conv1", "b1/relu1"],
        ["b1/conv2", "b1/add", "b1/relu"],
        ["b2/conv1", "b2/relu1"],
        ["b2/conv2", "b2/add", "b2/relu"],
        ["stem/conv", "stem/relu"],
    ]


@pytest.mark.parametrize("has_optimised", [True, False])
def test_inlined_functions_keep_their_calls(tmp_path, has_optimised):
    model = model_of(
        "g (float[4, 4] x) => (float[4, 4] net_two) "
        "{ net_one = local.Block(x) net_two = local.Block(net_one) }"
        '<domain: "local", opset_import: ["" : 18]> '
        "Block (a) => (f_act) { f_mm = MatMul(a, a) f_act = Sin(f_mm) }"
    )
    events = run_session(model, tmp_path, x=SQUARE)
    if not has_optimised:
        (tmp_path / "optimized.onnx").unlink()
    graph = graph_of(tmp_path)
    assert not graph["fused"]
    # Each op needs the one before, so the profile has them in this order.
    times = [each["dur"] for each in events if each["name"].endswith("_kernel_time")]
    ops = [f"net/{call}/f/{op}" for call in ("one", "two") for op in ("mm", "act")]
    assert {each["origins"][0]: each["time_us"] for each in graph["kernels"]} == dict(
        zip(ops, times, strict=True)
    )


def test_an_expanded_op_has_the_time_of_its_parts(tmp_path):
    model = model_of(
        "g (float[4, 4] x) => (float[4, 4] b_mish) { a_swish = HardSwish(x) b_mish = Mish(a_swish) }"
    )
    times = [each["dur"] for each in run_session(model, tmp_path, x=SQUARE) if each["cat"] == "Node"]
    graph = graph_of(tmp_path)
    assert sum(graph["ops"].values()) == len(times) == 5
    assert {each["name"]: each["time_us"] for each in graph["layers"]} == {
        "a": sum(times[:2]),
        "b": sum(times[2:]),
    }


def test_a_model_that_the_runtime_prepared_is_still_the_users(tmp_path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(tmp_path / "prepared.onnx")
    onnxruntime.InferenceSession(SAMPLES / "onnxruntime/cpu/model.onnx", options)
    run_session(onnx.load(tmp_path / "prepared.onnx"), tmp_path, images=np.ones((1, 3, 4, 4), "f"))
    (tmp_path / "model.onnx").unlink()
    graph = graph_of(tmp_path)
    assert graph["name"] == "prepared.onnx" and ["/stem/Conv", "/stem/Relu"] in fusions(graph)


@pytest.mark.parametrize("condition", [0, 1])
def test_the_dead_branch_of_a_constant_if_is_dropped(tmp_path, condition):
    model = model_of(
        f"g (float[4, 4] x) => (float[4, 4] y) <bool flag = {{{condition}}}> {{ y = If(flag) <"
        "then_branch = a () => (float[4, 4] yes_neg) { yes_sin = Sin(x) yes_neg = Neg(yes_sin) },"
        "else_branch = b () => (float[4, 4] no_abs) { no_cos = Cos(x) no_abs = Abs(no_cos) }> }"
    )
    run_session(model, tmp_path, x=SQUARE)
    dump, branches = ngtf_viewer.load(tmp_path), [["no/cos", "no/abs"], ["yes/sin", "yes/neg"]]
    assert [fate_of(dump, name) for name in branches[not condition]] == [("removed", [])] * 2
    running = [node.name for node in onnx.load(tmp_path / "optimized.onnx").graph.node]
    assert [fate_of(dump, name)[1][0] for name in branches[condition]] == running


def test_a_loop_is_an_op_of_the_users(tmp_path):
    model = model_of(
        "g (float[4, 4] x) => (float[4, 4] decoder_loop) <int64 n = {3}, bool t = {1}> {"
        "decoder_loop = Loop(n, t, x) <body = b (int64 i, bool go, float[4, 4] v) => "
        "(bool cell_go, float[4, 4] cell_sin) { cell_go = Identity(go) cell_sin = Sin(v) }> }"
    )
    run_session(model, tmp_path, x=SQUARE)
    (loop,) = (each for each in graph_of(tmp_path)["kernels"] if each["op"] == "Loop")
    assert loop["origins"] == ["decoder/loop"]


NORM = "g (float[1, 4, 4] x) => (float[1, 4, 4] out_sin) {{ {} out_sin = Sin({}) }}"
PLAIN = (
    "in_cos = Cos(x) in_bias = Add(in_cos, b) in_sum = Add(in_bias, x) "
    "in_norm = LayerNormalization(in_sum, s, t)"
)
FUSED = "in_cos = Cos(x) {} = com.microsoft.SkipLayerNormalization(in_cos, {}, s, t, b)"


def save_norm(path, nodes, result):
    path.parent.mkdir(exist_ok=True)
    onnx.save(model_of(NORM.format(nodes, result), b=4, s=4, t=4), path)
    return path


# The offline optimiser keeps the name of most results, but not all.
@pytest.mark.parametrize("result", ["in_norm", "renamed"])
@pytest.mark.parametrize("is_run", [False, True])
def test_a_model_optimised_beforehand_is_traced_to_its_original(tmp_path, result, is_run):
    plain = save_norm(tmp_path / "plain.onnx", PLAIN, "in_norm")
    fused = save_norm(tmp_path / "dump/model.onnx", FUSED.format(result, "x"), result)
    if is_run:
        run_session(onnx.load(fused), fused.parent, x=SQUARE[None])
    assert fusions(graph_of(fused.parent, original=plain)) == [["in/bias", "in/sum", "in/norm"]]


def test_members_that_need_other_inputs_than_the_node_takes_are_unknown(tmp_path):
    plain = save_norm(tmp_path / "plain.onnx", PLAIN, "in_norm")
    other = save_norm(tmp_path / "other.onnx", FUSED.format("in_norm", "in_cos"), "in_norm")
    assert fate_of(ngtf_viewer.load(other, original=plain), "in/sum") == ("unknown", [])


def test_a_baseline_notices_the_loss_of_a_fusion_made_beforehand(tmp_path):
    plain = save_norm(tmp_path / "a/model.onnx", PLAIN.replace("Add(in_bias", "Sub(in_bias"), "in_norm")
    fused = save_norm(tmp_path / "b/model.onnx", FUSED.format("in_norm", "x"), "in_norm")
    smaller = save_norm(tmp_path / "c/model.onnx", "in_cos = Cos(x)", "in_cos")
    for model in (plain, fused, smaller):
        run_session(onnx.load(model), model.parent, x=SQUARE[None])
    (tmp_path / "base.json").write_text(json.dumps(ngtf_viewer.load(fused.parent).report()))
    failed = run("report", plain.parent, "--baseline", tmp_path / "base.json", status=1)
    assert "1 fusion lost (1 SkipLayerNormalization)" in failed.stdout + failed.stderr
    run("report", smaller.parent, "--baseline", tmp_path / "base.json")


def test_what_if_counts_the_nodes_that_the_runtime_added(tmp_path):
    """The partitions are OpenVINO's. With `Greater` for `IsNaN`, it made one of all 8 nodes."""
    model = model_of(
        "g (float[2, 4, 4] x) => (float[2, 4, 4] z_tanh) <float zero = {0}> {"
        "fc_mm = MatMul(x, w) fc_add = Add(fc_mm, b) fc_act = Relu(fc_add) z_sm = Softmax(fc_act) "
        "z_check = IsNaN(z_sm) z_where = Where(z_check, zero, z_sm) z_tanh = Tanh(z_where) }",
        w=(4, 4),
        b=4,
    )
    onnx.save(model, tmp_path / "model.onnx")
    first = [["gemm_input_reshape", "Reshape"], ["fc/mm/MatMulAddFusion", "Gemm"]]
    first += [["gemm_output_reshape", "Reshape"], ["fc/act", "Relu"], ["z/sm", "Softmax"]]
    places = [("OpenVINO", first), ("OpenVINO", [["z/where", "Where"], ["z/tanh", "Tanh"]])]
    places.append(("CPU", [["z/check", "IsNaN"]]))
    assignment = [{"provider": f"{name}ExecutionProvider", "nodes": nodes} for name, nodes in places]
    (tmp_path / "assignment.json").write_text(json.dumps({"assignment": assignment}))
    assert graph_of(tmp_path)["what_if"] == [{"op": "IsNaN", "clusters": 1, "clustered_nodes": 8}]
    # Our rules would not give these partitions, so they predict nothing about them.
    assignment.insert(0, {**assignment[0], "nodes": [first.pop(1)]})
    (tmp_path / "assignment.json").write_text(json.dumps({"assignment": assignment}))
    assert graph_of(tmp_path)["what_if"] == []


def test_a_model_with_a_cycle_does_not_hang_the_tracing(tmp_path):
    text = "g (float[4] x) => (float[4] y) {{ {0}_a = Cast<to = 1>({0}_b) "
    text += "{0}_b = Identity({0}_a) y = Add({0}_a, x) }}"
    for name in ("old", "new"):
        onnx.save(model_of(text.format(name)), tmp_path / f"{name}.onnx")
    dump = ngtf_viewer.load(tmp_path / "new.onnx", original=tmp_path / "old.onnx")
    assert "/y" in fate_of(dump, "/y")[1]


def test_a_quantiser_that_is_moved_before_a_reshape_is_still_the_users(tmp_path):
    model = model_of(
        "g (float[4, 4] x) => (float[1, 4, 4] out) "
        "<int64[1] axes = {0}, float scale = {0.1}, uint8 zero = {9}> "
        "{ wide = Unsqueeze(x, axes) q = QuantizeLinear(wide, scale, zero) "
        "dq = DequantizeLinear(q, scale, zero) out = Sin(dq) }"
    )
    run_session(model, tmp_path, x=SQUARE)
    first, second, *_ = onnx.load(tmp_path / "optimized.onnx").graph.node
    assert (first.op_type, second.op_type) == ("QuantizeLinear", "Unsqueeze")
    dump = ngtf_viewer.load(tmp_path)
    assert (fate_of(dump, "/q")[1], fate_of(dump, "/wide")[1]) == ([first.name], [second.name])


def test_an_expanded_op_is_not_fused_into_the_next(tmp_path):
    model = model_of(
        "g (float[1, 1, 4, 4] x) => (float[1, 1, 2, 2] out) <float scale = {0.1}, uint8 zero = {9}> "
        "{ act = Mish(x) pool = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (act) "
        "q = QuantizeLinear(pool, scale, zero) dq = DequantizeLinear(q, scale, zero) out = Sin(dq) }"
    )
    run_session(model, tmp_path, x=SQUARE[None, None])
    ran = [node.op_type for node in onnx.load(tmp_path / "optimized.onnx").graph.node]
    assert ran[:4] == ["Softplus", "Tanh", "Mul", "QuantizeLinear"]
    dump = ngtf_viewer.load(tmp_path)
    assert [each.partition("_")[0] for each in sorted(fate_of(dump, "/act")[1])] == sorted(ran[:3])
    assert "/act" not in sum(fusions(graph_of(tmp_path)), [])


def test_a_quantised_split_takes_in_the_quantiser_of_each_output(tmp_path):
    halves = "".join(
        f"{x}_q = QuantizeLinear({x}, s, z) {x}_dq = DequantizeLinear({x}_q, s, z) {x}_act = Sigmoid({x}_dq) "
        f"{x}_out = QuantizeLinear({x}_act, s, z) "
        for x in "ab"
    )
    model = model_of(
        "g (float[4, 4] x) => (uint8[2, 4] a_out, uint8[2, 4] b_out) <float s = {0.1}, uint8 z = {9}> "
        "{ q = QuantizeLinear(x, s, z) dq = DequantizeLinear(q, s, z) "
        f"a, b = Split <num_outputs = 2> (dq) {halves} }}"
    )
    run_session(model, tmp_path, x=SQUARE)
    after = onnx.load(tmp_path / "optimized.onnx")
    assert [node.op_type for node in after.graph.node] == ["QuantizeLinear", "Split", *["QLinearSigmoid"] * 2]
    # The runtime gives these tensors new names if it also moves a transpose.
    for node in after.graph.node:
        for names in node.input, node.output:
            names[:] = [name.replace("_q", "_new") for name in names]
    onnx.save(after, tmp_path / "optimized.onnx")
    assert [each for each in fusions(graph_of(tmp_path)) if each[-1].endswith("out")] == [
        [f"{x}/dq", f"{x}/act", f"{x}/out"] for x in "ab"
    ]


def test_a_quantised_kernel_that_reuses_a_transpose_takes_in_its_dequantiser(tmp_path):
    model = model_of(
        "g (float[1, 2, 4] x) => (uint8[1, 1, 4] out, uint8[1, 4, 2] turned, float[1, 2, 4] sine) "
        "<float s = {0.1}, uint8 z = {9}, uint8[1, 2, 1] w = {1, 2}> "
        "{ q = QuantizeLinear(x, s, z) dq = DequantizeLinear(q, s, z) sine = Sin(dq) "
        "turn = Transpose <perm = [0, 2, 1]> (dq) turned = QuantizeLinear(turn, s, z) "
        "weights = DequantizeLinear(w, s, z) conv = Conv(dq, weights) out = QuantizeLinear(conv, s, z) }"
    )
    run_session(model, tmp_path, x=np.ones((1, 2, 4), "f"))
    (kernel,) = (each for each in onnx.load(tmp_path / "optimized.onnx").graph.node if "Conv" in each.op_type)
    assert (kernel.op_type, kernel.input[0]) == ("QLinearConv", "turned")
    assert "/dq" in next(each for each in fusions(graph_of(tmp_path)) if "/conv" in each)


def test_a_product_that_depends_only_on_a_shape_is_fused_like_any_other(tmp_path):
    model = model_of(
        "g (float[N, 4] x) => (float[N, 4] out) <float half = {0.5}> "
        "{ size = Shape(x) tiled = Expand(q, size) "
        "mm = MatMul(tiled, w) scaled = Mul(mm, half) out = Add(scaled, x) }",
        q=(1, 4),
        w=(4, 4),
    )
    run_session(model, tmp_path, x=SQUARE)
    assert "FusedMatMul" in [node.op_type for node in onnx.load(tmp_path / "optimized.onnx").graph.node]
    assert fusions(graph_of(tmp_path)) == [["/mm", "/scaled"]]


def test_a_split_gemm_is_also_in_the_fusion_that_adds_its_bias(tmp_path):
    whole = "g (float[4, 4] x) => (float[4, 4] act_out) {{ {} }}"
    plain = "fc_gemm = Gemm(x, w, b) act_out = com.microsoft.FastGelu(fc_gemm)"
    split = "new_product = MatMul(x, w) act_out = com.microsoft.FastGelu(new_product, b)"
    for name, nodes in (("plain", plain), ("split", split)):
        onnx.save(model_of(whole.format(nodes), w=(4, 4), b=4), tmp_path / f"{name}.onnx")
    dump = ngtf_viewer.load(tmp_path / "split.onnx", original=tmp_path / "plain.onnx")
    assert sorted(fate_of(dump, "fc/gemm")[1]) == ["act/out", "new/product"]
