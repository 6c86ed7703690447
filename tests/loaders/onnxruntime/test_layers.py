"""Layers of ops that a quantiser or an optimiser has renamed, and the times of their boxes."""

import re

import numpy as np
import pytest

import ngtf_viewer
from ngtf_viewer.words import duration
from tests.loaders.onnxruntime.test_models import onnx, run_session
from tests.loaders.onnxruntime.test_provenance import fate_of, graph_of, model_of
from tests.support import run


def exported(text, modules, **weights):
    """Name the nodes as PyTorch's default exporter does, and note the modules of those in `modules`."""
    model = model_of(text, **weights)
    for node in model.graph.node:
        node.name = f"node_{node.output[0]}"
        if (module := modules.get(node.output[0])) is not None:
            scopes = ["", *filter(None, [module]), node.output[0]]
            node.metadata_props.add(key="pkg.torch.onnx.name_scopes", value=str(scopes))
    return model


def scope_of(dump, name):
    (story,) = (each for each in dump.why(name)["nodes"] if each["name"] == name)
    return story["label"].rpartition("/")[0]


def test_a_quantisers_nodes_are_in_the_layers_of_their_values(tmp_path):
    from onnxruntime import quantization

    class Samples(quantization.CalibrationDataReader):
        feeds = iter([{"x": np.ones((1, 4, 4, 4), "f")}])

        def get_next(self):
            return next(self.feeds, None)

    text = "g (float[1, 4, 4, 4] x) => (float[1, 4, 4, 4] y) { a = Conv(x, u) y = Conv(a, v) }"
    model = exported(text, {"a": "stem", "y": "head"}, u=(4, 4, 1, 1), v=(4, 4, 1, 1))
    quantization.quantize_static(model, tmp_path / "model.onnx", Samples())
    # Each has its convolution, its weight's conversion and its result's two. The first has the input's too.
    layers = graph_of(tmp_path / "model.onnx")["layers"]
    assert [(each["name"], each["ops"]) for each in layers] == [("stem", 6), ("head", 4)]


def test_without_notes_an_op_is_only_in_a_module_that_surrounds_it(tmp_path):
    text = """g (float[2, 4] x) => (float[2, 4] y) {
        a = Mul(x, w0) inside = Tanh(a) b = Mul(inside, w1) between = Sin(b) y = Mul(between, w2) }"""
    model = exported(text, {}, w0=(4,), w1=(4,), w2=(4,))
    names = {"w0": "blocks.0.norm1.weight", "w1": "blocks.0.norm2.weight", "w2": "blocks.1.norm1.weight"}
    for weight in model.graph.initializer:
        weight.name = names[weight.name]
    for node in model.graph.node:
        node.input[:] = [names.get(each, each) for each in node.input]
    onnx.save(model, tmp_path / "model.onnx")
    dump = ngtf_viewer.load(tmp_path / "model.onnx")
    assert [scope_of(dump, f"node_{name}") for name in ("a", "inside", "between")] == [
        "blocks.0/norm1",
        "blocks.0",
        "",
    ]


def test_an_op_that_is_noted_to_be_the_models_own_is_in_no_layer(tmp_path):
    text = "g (float[2, 4] x) => (float[2, 4] y) { a = Tanh(x) b = Sin(a) y = Tanh(b) }"
    onnx.save(exported(text, {"a": "act", "b": "", "y": "act"}), tmp_path / "model.onnx")
    assert scope_of(ngtf_viewer.load(tmp_path / "model.onnx"), "node_b") == ""


@pytest.mark.parametrize("path", ["/net/layer1/layer1.0/conv/Conv", "net/layer1.0/conv/node_conv2d"])
@pytest.mark.parametrize("query", ["net.layer1", "net.layer1.0", "net.layer1.0.conv"])
def test_a_module_is_found_by_its_dotted_name(tmp_path, path, query):
    model = model_of("g (float[2, 4] x) => (float[2, 4] y) { a = Tanh(x) y = Sin(a) }")
    model.graph.node[0].name, model.graph.node[1].name = path, path.replace("layer1", "layer10")
    onnx.save(model, tmp_path / "model.onnx")
    assert [each["name"] for each in ngtf_viewer.load(tmp_path / "model.onnx").why(query)["nodes"]] == [path]


def test_a_transpose_that_a_change_of_layout_does_is_not_optimised_away(tmp_path):
    text = """g (float[1, 16, 8, 8] x) => (float[1, 8, 8, 16] y) {
        head_conv = Conv(x, w) head_permute = Transpose<perm = [0, 2, 3, 1]>(head_conv)
        y = Sin(head_permute) }"""
    run_session(model_of(text, w=(16, 16, 1, 1)), tmp_path, x=np.ones((1, 16, 8, 8), "f"))
    nodes = onnx.load(tmp_path / "optimized.onnx").graph.node
    reordering = [n for n in nodes if any(a.name == "channels_last" and a.i for a in n.attribute)]
    (doer,) = reordering or [node for node in nodes if node.op_type == "Transpose"]
    assert fate_of(ngtf_viewer.load(tmp_path), "head/permute")[1] == [doer.name]


def test_a_transpose_that_moved_into_a_product_is_fused(tmp_path):
    text = """g (float[1, 2, 4, 4] p, float[4, 2, 8] v) => (float[1, 2, 4, 8] y) <int64[4] s = {1, 2, 4, 8}> {
        a_t = Transpose<perm = [1, 0, 2]>(v) a_view = Reshape(a_t, s) y = MatMul(p, a_view) }"""
    run_session(model_of(text), tmp_path, p=np.ones((1, 2, 4, 4), "f"), v=np.ones((4, 2, 8), "f"))
    nodes = {node.op_type: node.name for node in onnx.load(tmp_path / "optimized.onnx").graph.node}
    assert "Transpose" not in nodes
    assert fate_of(ngtf_viewer.load(tmp_path), "a/t") == ("fused", [nodes["FusedMatMul"]])


def test_a_fusions_box_and_why_have_the_time_of_its_reshapes_too(tmp_path):
    text = (
        "g (float[2, 64, 64] x) => (float[2, 64, 64] fc_add) { fc_mm = MatMul(x, w) fc_add = Add(fc_mm, b) }"
    )
    events = run_session(model_of(text, w=(64, 64), b=(64,)), tmp_path, x=np.ones((2, 64, 64), "f"))
    times = [each["dur"] for each in events if each["name"].endswith("_kernel_time")]
    assert len(times) == 3
    picture = run("export", tmp_path, "-f", "dot", "-o", "-", "--detail", "layers").stdout
    (box,) = (line for line in picture.splitlines() if "fused as Gemm" in line)
    assert re.search(r"[\d.]+ [µm]s", box)[0] == duration(sum(times))
    assert [each["time_us"] for each in ngtf_viewer.load(tmp_path).why("fc")["layers"]] == [sum(times)]


@pytest.mark.parametrize(
    ("weight", "layer"),
    [("stem.conv.weight", "stem/conv"), ("stem.conv.weight_quantized", "stem/conv"), ("val_7", "stem")],
)
def test_a_convolution_that_took_in_its_batch_norm_is_in_its_own_module(tmp_path, weight, layer):
    model = exported(
        "g (float[1, 4, 4, 4] x) => (float[1, 4, 4, 4] y) { y = Conv(x, w) }", {}, w=(4, 4, 1, 1)
    )
    (node,) = model.graph.node
    node.input[1] = model.graph.initializer[0].name = weight
    scopes = ["", "stem", "stem.norm", "_native_batch_norm_legit_no_training"]
    node.metadata_props.add(key="pkg.torch.onnx.name_scopes", value=str(scopes))
    onnx.save(model, tmp_path / "model.onnx")
    assert scope_of(ngtf_viewer.load(tmp_path / "model.onnx"), "node_y") == layer
