"""Models of every build, optimised and profiled by the real runtime."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

from ngtf_viewer.api.inputs import open_dump
from ngtf_viewer.model import Role
from tests.support import SAMPLES, answer, error_of, run

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")
parser = pytest.importorskip("onnx.parser")

MODEL = SAMPLES / "onnxruntime/cpu/model.onnx"
PACKAGED = sorted(Path(onnx.__file__).parent.glob("backend/test/data/simple/*/model.onnx"))
NESTED = """
<ir_version: 8, opset_import: ["" : 17, "local" : 1]>
nested (float[2, 2] x, bool flag) => (float[2, 2] y)
<float[2, 2] w = {1, 2, 3, 4}, float[2] b = {1, 2}, int64 trips = {3}> {
    first = local.Dense(x, w, b)
    second = local.Dense(first, w, b)
    chosen = If(flag) <
        then_branch = yes () => (float[2, 2] t) { t = Sin(second) },
        else_branch = no () => (float[2, 2] t) { t = Cos(first) }>
    y = Loop(trips, flag, chosen) <
        body = step (int64 i, bool go, float[2, 2] v) => (bool again, float[2, 2] next) {
            again = Identity(go)
            next = Mul(v, x)
        }>
}
<domain: "local", opset_import: ["" : 17]>
Dense (a, w, b) => (r) { m = MatMul(a, w) s = Add(m, b) r = Relu(s) }
"""


def run_session(model, folder, **feeds):
    onnx.save(model, folder / "model.onnx")
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(folder / "optimized.onnx"), 3
    options.enable_profiling, options.profile_file_prefix = True, str(folder / "profile")
    session = onnxruntime.InferenceSession(folder / "model.onnx", options, ["CPUExecutionProvider"])
    session.run(None, feeds)
    return json.loads(Path(session.end_profiling()).read_text())


def fused_ops(findings):
    return [[findings.original.nodes[name].op for name in each.absorbed] for each in findings.fusions]


def test_functions_and_subgraphs_are_opened_and_traced(tmp_path):
    events = run_session(parser.parse_model(NESTED), tmp_path, x=np.eye(2, dtype="f"), flag=np.array(True))
    alone = answer("report", tmp_path / "model.onnx")["graphs"][0]
    assert alone["ops"] == {"MatMul": 2, "Add": 2, "Relu": 2, "Sin": 1, "Cos": 1, "Mul": 1}
    findings = open_dump(tmp_path).findings()
    assert fused_ops(findings) == [["MatMul", "Add", "Relu"]] * 2
    (product,) = (node for node in findings.original if node.op == "Mul")
    assert product.inputs[1].source == "x"
    times = {node.op: node.time_us for node in findings.graph if node.time_us is not None}
    assert times.keys() >= {"Sin", "Mul", "Loop", "If"} and "Cos" not in times
    assert all(node.name in findings.origins for node in findings.graph if node.role is Role.COMPUTE)
    outermost = [each for each in events if each["args"].get("op_name") in ("FusedGemm", "If", "Loop")]
    total = sum(each.time_us or 0 for each in findings.kernels)
    assert total == pytest.approx(sum(each["dur"] for each in outermost))


def test_quantised_convolutions_in_a_new_layout_keep_their_own_members(tmp_path):
    layers = "".join(
        f"d{n} = DequantizeLinear(q{n}, s, z) w{n} = DequantizeLinear(w, s, z) "
        f"c{n} = Conv(d{n}, w{n}) q{n + 1} = QuantizeLinear(c{n}, s, z) "
        for n in range(3)
    )
    model = parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 17]> g (uint8[1, 2, 4, 4] q0) => (uint8[1, 2, 4, 4] q3) '
        "<uint8[2, 2, 1, 1] w = {1, 2, 3, 4}, float s = {0.5}, uint8 z = {0}> {" + layers + "}"
    )
    for node in model.graph.node:
        node.name = f"{node.output[0]}_node"
    run_session(model, tmp_path, q0=np.ones((1, 2, 4, 4), "uint8"))
    findings = open_dump(tmp_path).findings()
    assert fused_ops(findings) == [["DequantizeLinear", "DequantizeLinear", "Conv", "QuantizeLinear"]] * 3
    assert all(node.name in findings.origins for node in findings.graph if node.role is Role.COMPUTE)


def test_a_nameless_model_is_traced_and_timed(tmp_path):
    model = onnx.load(MODEL)
    for node in model.graph.node:
        node.name = ""
    run_session(model, tmp_path, images=np.ones((1, 3, 4, 4), "f"))
    findings = open_dump(tmp_path).findings()
    assert ["MatMul", "Add", "Relu"] in fused_ops(findings)
    ops = [node for node in findings.graph if node.role is Role.COMPUTE]
    assert all(node.time_us is not None and node.name in findings.origins for node in ops)


@pytest.mark.parametrize("name", ["", "same"])
def test_layers_come_from_weights_where_names_say_nothing(tmp_path, name):
    model = onnx.load(MODEL)
    numbers = {node.output[0]: str(number) for number, node in enumerate(model.graph.node[:-1])}
    for node in model.graph.node:
        node.name = name and node.op_type
        node.input[:], node.output[:] = (
            [numbers.get(x, x) for x in each] for each in (node.input, node.output)
        )
    onnx.save(model, tmp_path / "m.onnx")
    layers = answer("report", tmp_path / "m.onnx")["graphs"][0]["layers"]
    assert [each["name"] for each in layers] == ["stem", "block/conv", "hidden", "head"]
    assert sum(each["ops"] for each in layers) == 14


def test_external_data_is_not_needed(tmp_path):
    onnx.save(
        onnx.load(MODEL), tmp_path / "m.onnx", save_as_external_data=True, location="w", size_threshold=0
    )
    (tmp_path / "w").unlink(missing_ok=True)
    assert answer("report", tmp_path / "m.onnx")["graphs"][0]["ops"]["Conv"] == 2


@pytest.mark.parametrize("path", PACKAGED, ids=lambda path: path.parent.name)
def test_the_packages_own_models_open_and_draw(tmp_path, path):
    run("export", path, "-o", tmp_path / "g.svg")
    assert all(node.op_type in (tmp_path / "g.svg").read_text() for node in onnx.load(path).graph.node[-1:])


def test_a_cut_model_and_a_missing_extra_are_explained(tmp_path, monkeypatch):
    (tmp_path / "m.onnx").write_bytes(MODEL.read_bytes()[:-200])
    assert "m.onnx: not a valid ONNX model: it is truncated" in error_of("report", tmp_path / "m.onnx")
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert "pip install 'ngtf-viewer[onnx]'" in error_of("report", MODEL.parent)


@pytest.mark.parametrize(("alpha", "is_changed"), [("1.0", False), ("2.0", True)])
def test_a_default_that_is_written_out_is_no_change(tmp_path, alpha, is_changed):
    """ONNX's specification gives Gemm an alpha of 1."""
    text = """<ir_version: 9, opset_import: ["": 20]> g (float[2,2] x) => (float[2,2] y) { y = Gemm(x, x) }"""
    onnx.save(parser.parse_model(text), tmp_path / "a.onnx")
    onnx.save(parser.parse_model(text.replace("Gemm", f"Gemm<alpha={alpha}>")), tmp_path / "b.onnx")
    assert ("alpha absent" in run("diff", tmp_path / "a.onnx", tmp_path / "b.onnx").stdout) == is_changed
