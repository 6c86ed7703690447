"""The section on quantisation, for models that ONNX Runtime's own tools quantised, against its profile."""

import json
import re
import shutil

import numpy as np
import pytest

from tests.support import SAMPLES, answer, run

onnx = pytest.importorskip("onnx")
ort = pytest.importorskip("onnxruntime")
quantization = pytest.importorskip("onnxruntime.quantization")

FEED = {"x": np.linspace(-1, 1, 4 * 32, dtype=np.float32).reshape(4, 32)}


def write_float(path):
    """Three products with weights, an Erf after the first, and a product of two activations."""
    make, random = onnx.helper.make_node, np.random.default_rng(0)
    nodes = [
        make("MatMul", ["x", "w0"], ["a"], "first"),
        make("Erf", ["a"], ["b"], "erf"),
        make("MatMul", ["b", "w1"], ["c"], "second"),
        make("MatMul", ["c", "w2"], ["d"], "third"),
        make("Transpose", ["d"], ["e"], "turn"),
        make("MatMul", ["e", "x"], ["y"], "scores"),
    ]
    weights = [onnx.numpy_helper.from_array(random.random((32, 32), np.float32), f"w{n}") for n in range(3)]
    x, y = (onnx.helper.make_tensor_value_info(n, 1, [rows, 32]) for n, rows in (("x", 4), ("y", 32)))
    graph = onnx.helper.make_graph(nodes, "g", [x], [y], weights)
    opsets = [onnx.helper.make_opsetid("", 21)]
    onnx.save(onnx.helper.make_model(graph, opset_imports=opsets, ir_version=10), path)
    return path


class Calibration(quantization.CalibrationDataReader):
    def __init__(self):
        self._left = [FEED]

    def get_next(self):
        return self._left.pop() if self._left else None


def quantised(tmp_path, kind, **options):
    """Return the path of a model of this kind, in which `third` was left out."""
    source, path = write_float(tmp_path / "float.onnx"), tmp_path / "dump/model.onnx"
    path.parent.mkdir()
    if kind == "dynamic":
        quantization.quantize_dynamic(source, path, nodes_to_exclude=["third"])
    elif kind == "float16":
        from onnxruntime.transformers.float16 import convert_float_to_float16

        onnx.save(convert_float_to_float16(onnx.load(source), node_block_list=["third"]), path)
    else:
        options = {"activation_type": quantization.QuantType.QUInt8, "nodes_to_exclude": ["third"]} | options
        form = quantization.QuantFormat[kind]
        quantization.quantize_static(source, path, Calibration(), quant_format=form, **options)
    return path


def run_session(path, level=ort.GraphOptimizationLevel.ORT_ENABLE_ALL):
    """Leave the session's files beside the model, and return the products that the profile has in float32."""
    options = ort.SessionOptions()
    options.log_severity_level, options.graph_optimization_level = 3, level
    options.optimized_model_filepath = str(path.parent / "optimized.onnx")
    options.enable_profiling, options.profile_file_prefix = True, str(path.parent / "profile")
    session = ort.InferenceSession(path, options)
    dtype = np.float16 if "16" in session.get_inputs()[0].type else np.float32
    session.run(None, {"x": FEED["x"].astype(dtype)})
    with open(session.end_profiling()) as file:
        kernels = [each["args"] for each in json.load(file) if each["name"].endswith("_kernel_time")]
    products = (each for each in kernels if each["op_name"] in ("MatMul", "FusedMatMul", "Gemm"))
    return [each for each in products if "float" in each["input_type_shape"][0]]


def section(path):
    remarks = answer("report", path)["graphs"][0].get("remarks", [])
    return {each["text"]: each["nodes"] for each in remarks if each["topic"] == "Quantisation"}


def nodes_said(lines, pattern):
    return [name for text, names in lines.items() if re.search(pattern, text) for name in names]


def test_a_float_model_has_no_section():
    assert not section(SAMPLES / "onnxruntime/cpu")


@pytest.mark.parametrize("kind", ["QDQ", "QOperator"])
def test_static_quantisation_shows_the_float_product_and_the_islands(tmp_path, kind):
    path = quantised(tmp_path, kind)
    alone, in_float = section(path), run_session(path)
    for lines in (alone, section(path.parent)):
        assert nodes_said(lines, "1 of 4 convolutions and products stayed float") == ["third"]
        assert "third" in nodes_said(lines, "float island")
        assert len(nodes_said(lines, "products .*float")) == len(in_float)
    assert "erf" in nodes_said(section(path.parent), "float island")
    assert any("only if the runtime fuses it" in text for text in alone) == (kind == "QDQ")


@pytest.mark.parametrize("has_optimised", [True, False])
def test_a_qdq_group_that_was_not_fused_ran_in_float(tmp_path, has_optimised):
    path = quantised(tmp_path, "QDQ")
    assert not nodes_said(section(path), "left them in float")
    assert len(run_session(path, ort.GraphOptimizationLevel.ORT_DISABLE_ALL)) == 4
    if not has_optimised:
        (path.parent / "optimized.onnx").unlink()
    assert sorted(nodes_said(section(path.parent), "left them in float")) == ["first", "scores", "second"]


def test_a_model_that_the_runtime_saved_is_not_taken_to_have_run(tmp_path):
    path = quantised(tmp_path, "QDQ")
    run_session(path, ort.GraphOptimizationLevel.ORT_DISABLE_ALL)
    lines = section(shutil.copy(path.parent / "optimized.onnx", tmp_path / "prepared.onnx"))
    assert "marked for uint8" in next(iter(lines))
    assert not nodes_said(lines, "left them in float")


def test_dynamic_quantisation_goes_back_to_float_after_each_product(tmp_path):
    path = quantised(tmp_path, "dynamic")
    alone = section(path)
    assert len(run_session(path)) == 2
    for lines in (alone, section(path.parent)):
        assert nodes_said(lines, "products stayed float") == ["third"]
        assert nodes_said(lines, "have no weights") == ["scores"]
        assert len(nodes_said(lines, "2 of 4 .* go back to float")) == 2
        assert not nodes_said(lines, "island")


@pytest.mark.parametrize("op", ["MatMulNBits", "DequantizeLinear"])
def test_quantised_weights_leave_the_arithmetic_in_float(tmp_path, op):
    model = onnx.load(write_float(tmp_path / "model.onnx"))
    stored = {"packed": np.zeros((32, 1, 16), np.uint8), "w8": np.ones((32, 32), np.int8)}
    stored["scales"] = np.ones(32, np.float32)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(v, name) for name, v in stored.items())
    if op == "MatMulNBits":
        sizes = {"K": 32, "N": 32, "bits": 4, "block_size": 32}
        made = onnx.helper.make_node(op, ["x", "packed", "scales"], ["a"], domain="com.microsoft", **sizes)
        model.graph.node[0].CopyFrom(made)
    else:
        model.graph.node[0].input[1] = "wide"
        model.graph.node.insert(0, onnx.helper.make_node(op, ["w8", "scales"], ["wide"]))
    onnx.save(model, tmp_path / "model.onnx")
    lines = section(tmp_path / "model.onnx")
    assert re.fullmatch("5 ops in float32, 1 op in float32 with (4-bit|int8) weights", next(iter(lines)))
    assert nodes_said(lines, "products stayed float") == ["second", "third"]


def test_float16_shows_its_casts_and_what_the_runtime_widened(tmp_path):
    path = quantised(tmp_path, "float16")
    alone, in_float = section(path), run_session(path)
    assert next(iter(alone)) == "5 ops in float16, 1 op in float32, 2 Cast"
    assert nodes_said(alone, "stayed float32") == nodes_said(alone, "float32 island") == ["third"]
    assert len(nodes_said(section(path.parent), "(ran in|stayed) float32")) == len(in_float)


@pytest.mark.parametrize("kind", ["dynamic", "QDQ"])
def test_a_baseline_notices_products_that_are_float_again(tmp_path, kind):
    path, baseline = quantised(tmp_path, kind), tmp_path / "base.json"
    baseline.write_text(json.dumps(answer("report", path)))
    run("report", path, "--baseline", baseline)
    failed = run("report", tmp_path / "float.onnx", "--baseline", baseline, status=1)
    count = 2 if kind == "dynamic" else 3
    assert f"quantised convolutions and products fell from {count} to 0" in failed.stdout + failed.stderr
