"""Pairs between ONNX models that the runtime and its quantiser rewrote. Their values tell what is right."""

import numpy as np
import onnx
import onnx.parser
import pytest

import ngtf_viewer
from tests.support import run

onnxruntime = pytest.importorskip("onnxruntime")
X = np.random.default_rng(0).standard_normal((1, 16, 8, 8), np.float32)


def save(path, body, **shapes):
    """Nodes are numbered in order, as an exporter's are. So are the weights, which `shapes` lists."""
    header = '<ir_version: 8, opset_import: ["" : 17]> g (float[1, 16, 8, 8] x) => (float[?, ?, ?, ?] y)'
    model, random = onnx.parser.parse_model(f"{header} {{ {body} }}"), np.random.default_rng(1)
    for number, node in enumerate(model.graph.node):
        node.name = f"node_{node.op_type}_{number}"
    for name, shape in shapes.items():
        weights = random.standard_normal(shape, np.float32) / 4
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    onnx.save(model, path)
    return path


def optimised(path, level):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, f"ORT_ENABLE_{level}")
    options.optimized_model_filepath, options.log_severity_level = str(path.with_stem(level)), 3
    onnxruntime.InferenceSession(path, options)
    return path.with_stem(level)


def recorded(path):
    """Return a dump with the model and the value of each of its tensors of floats."""
    session = path.with_suffix("") / "onnxruntime_0"
    session.mkdir(parents=True)
    model = onnx.load(path)
    onnx.save(model, session / "model.onnx")
    names = [name for node in model.graph.node for name in node.output]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names if name != "y")
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    values = onnxruntime.InferenceSession(model.SerializeToString(), options).run(names, {"x": X})
    kept = {name: value for name, value in zip(names, values, strict=True) if value.dtype.itemsize > 1}
    np.savez(session / "tensors.npz", x=X, **kept)
    return session.parent


def convolutions(path, activation="b = Relu(a)"):
    body = f"a = Conv(x, w_1) {activation} c = Conv(b, w_2) d = Relu(c) e = Conv(d, w_3) y = Add(e, b)"
    return save(path, body, **dict.fromkeys(["w_1", "w_2", "w_3"], (16, 16, 1, 1)))


def with_short_biases(path):
    """Quantised, a bias of 16 values is a short list of integers, as a shape is."""
    body = "a = Conv(x, w_1, b_1) b = Relu(a) c = Conv(b, w_2, b_2) d = Relu(c) y = Conv(d, w_3, b_3)"
    weights = dict.fromkeys(["w_1", "w_2", "w_3"], (16, 16, 1, 1))
    return save(path, body, **weights, **dict.fromkeys(["b_1", "b_2", "b_3"], (16,)))


@pytest.mark.parametrize("make", [convolutions, with_short_biases])
def test_a_dropped_relu_is_paired_with_the_quantised_value(tmp_path, make):
    from onnxruntime import quantization

    class Reader(quantization.CalibrationDataReader):
        batches = iter([{"x": X}])

        def get_next(self):
            return next(self.batches, None)

    model, quantised = make(tmp_path / "float.onnx"), tmp_path / "int8.onnx"
    kind = quantization.QuantType.QUInt8
    quantization.quantize_static(model, quantised, Reader(), activation_type=kind, reduce_range=True)
    assert "Relu" not in {node.op_type for node in onnx.load(quantised).graph.node}
    found = ngtf_viewer.compare(recorded(model), recorded(quantised))
    assert (found["first_divergence"], found["only_in_a"]) == (None, [])


def test_dynamic_quantisation_is_judged_by_signal_to_noise(tmp_path):
    from onnxruntime import quantization

    model = save(tmp_path / "float.onnx", "a = MatMul(x, w) y = Tanh(a)", w=(8, 32))
    quantization.quantize_dynamic(model, tmp_path / "int8.onnx", weight_type=quantization.QuantType.QUInt8)
    found = ngtf_viewer.compare(recorded(model), recorded(tmp_path / "int8.onnx"))
    assert (found["first_divergence"], found["only_in_a"]) == (None, [])


def test_a_fusion_is_paired_with_its_last_member(tmp_path):
    body = "a = MatMul(x, v) s = Sigmoid(a) m = Mul(a, s) u = MatMul(x, w) y = Mul(m, u)"
    model = save(tmp_path / "model.onnx", body, v=(8, 32), w=(8, 32))
    found = ngtf_viewer.compare(recorded(model), recorded(optimised(model, "EXTENDED")))
    assert (found["first_divergence"], found["only_in_a"]) == (None, ["s"])


def test_a_blocked_layout_is_left_unpaired(tmp_path):
    model = convolutions(tmp_path / "model.onnx")
    found = ngtf_viewer.compare(recorded(model), recorded(optimised(model, "ALL")))
    assert found["first_divergence"] is None
    assert "y" not in found["only_in_a"]


def test_a_part_of_a_shape_is_not_paired_with_the_whole(tmp_path):
    rest = "f = Cast<to = 1>(n) y = Mul(x, f)"
    part = save(tmp_path / "part.onnx", f"n = Shape<start = 1, end = 2>(x) {rest}")
    whole = save(
        tmp_path / "whole.onnx",
        f"s = Shape(x) i = Constant<value = int64[1] {{1}}>() n = Gather(s, i) {rest}",
    )
    found = ngtf_viewer.compare(recorded(part), recorded(whole))
    assert found["first_divergence"] is None
    assert "s" in found["only_in_b"]


def test_an_edit_that_shifts_the_numbers_is_the_only_change(tmp_path):
    before = convolutions(tmp_path / "a.onnx")
    after = convolutions(tmp_path / "b.onnx", "t = Tanh(a) n = Neg(t) b = Relu(n)")
    found = ngtf_viewer.load(before).diff(after)
    assert (found["added"], found["removed"], found["renamed"]) == (["node_Tanh_1", "node_Neg_2"], [], [])
    assert found["changed"] == ["node_Relu_3"]


def test_renumbered_nodes_and_weights_are_no_change(tmp_path):
    body = "a = MatMul(x, {0}) b = MatMul(a, {1}) y = Relu(b)"
    before = save(tmp_path / "a.onnx", body.format("val_1", "val_2"), val_1=(8, 32), val_2=(32, 8))
    after = save(tmp_path / "b.onnx", body.format("val_2", "val_3"), val_2=(8, 32), val_3=(32, 8))
    assert run("diff", before, after).stdout.startswith("No change")


def test_a_model_against_its_optimised_file_keeps_the_fusions(tmp_path):
    model = save(tmp_path / "model.onnx", "a = MatMul(x, v) s = Sigmoid(a) y = Mul(a, s)", v=(8, 32))
    (fusion,) = ngtf_viewer.load(model).diff(optimised(model, "EXTENDED"))["fused"]
    assert (fusion["op"], fusion["absorbed"]) == ("QuickGelu", ["node_Sigmoid_1", "node_Mul_2"])


def test_a_tensor_of_rounding_noise_has_no_signal_to_noise(tmp_path):
    for name, quantisation, noise in (
        ("a", "{}", 1e-9),
        ("b", '{"x": {"scale": [1], "zero_point": [0]}}', -1e-9),
    ):
        session = tmp_path / name / "litert_0"
        session.mkdir(parents=True)
        (session / "quantisation.json").write_text(quantisation)
        np.savez(session / "tensors.npz", x=X * (1.01 if name == "b" else 1), mean=np.full(4, noise))
    told = run("compare", tmp_path / "a", tmp_path / "b").stdout
    assert "the lowest signal to noise is 40.0 dB" in told
    assert "within the tolerance: mean" in told


def test_an_empty_constant_under_another_number_is_no_change(tmp_path):
    paths = [
        save(tmp_path / f"{n}.onnx", f"y = Concat<axis = 0>(x, empty_{n})", **{f"empty_{n}": (0, 16, 8, 8)})
        for n in (1, 2)
    ]
    assert run("diff", *paths).stdout.startswith("No change")
