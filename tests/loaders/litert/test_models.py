"""A LiteRT model alone, and with the graph that it was converted from."""

import gzip
import os
import sys
from pathlib import Path

import pytest

import ngtf_viewer
from tests.support import SAMPLES, answer, error_of, run, truth

pytest.importorskip("ai_edge_litert")

LITERT = SAMPLES / "litert"
CORPUS = Path(os.environ["NGTF_LITERT_CORPUS"]) if "NGTF_LITERT_CORPUS" in os.environ else None


def graph(*arguments):
    return answer("report", *arguments)["graphs"][0]


def test_a_model_alone_claims_nothing_about_acceleration():
    model = LITERT / "cnn/model.tflite"
    found = graph(model)
    assert (found["coverage"], found["clusters"], found["what_if"]) == (None, [], [])
    assert sorted(op for op, n in found["ops"].items() for _ in range(n)) == sorted(
        truth(model.parent)["ops"]
    )
    assert found["signatures"][0]["inputs"] == [{"name": "images", "dtype": "float32", "shape": [1, 8, 8, 3]}]
    assert [each["name"] for each in found["layers"]][:5] == ["conv1", "pool1", "norm1", "conv2", "running"]
    assert "does not show what is accelerated" in run("report", model).stdout
    run("report", model, "--min-coverage", 1, status=1)


def test_float_islands_and_fused_activations_are_remarked_on():
    remarks = {each["text"]: each["nodes"] for each in graph(LITERT / "cnn_int8/model.tflite")["remarks"]}
    assert remarks == {
        "7 ops in int8, 2 ops in float32, 3 QUANTIZE, 3 DEQUANTIZE": [],
        "float island in an integer model: 1 LOCAL_RESPONSE_NORMALIZATION": ["norm1"],
        "float island in an integer model: 1 CUMSUM": ["running/Cumsum"],
        "1 CONV_2D with RELU": ["conv1/Conv2D"],
        "1 CONV_2D with RELU6": ["conv2/Conv2D"],
        "1 FULLY_CONNECTED with RELU": ["hidden/MatMul"],
    }


@pytest.mark.parametrize("name", ["cnn", "cnn_int8"])
def test_operators_are_traced_to_the_original(name):
    arguments = LITERT / name / "model.tflite", "--original", LITERT / "cnn/network.pbtxt"
    found = graph(*arguments)
    assert [each["absorbed"] for each in found["fused"]] == [
        ["conv1/Conv2D", "conv1/BiasAdd", "conv1/Relu"],
        ["conv2/Conv2D", "conv2/BiasAdd", "conv2/Relu6"],
        ["hidden/MatMul", "hidden/BiasAdd", "hidden/Relu"],
        ["head/MatMul", "head/BiasAdd"],
    ]
    (last,) = answer("why", *arguments, "probabilities")["nodes"]
    assert last["target"].startswith("SOFTMAX")


def test_signatures_loops_branches_and_flex_ops():
    folder = LITERT / "control_flow"
    assert graph(folder, "--signature", "invert")["ops"] == {"FlexMatrixInverse": 1, "ADD": 1}
    loop = graph(folder, "--signature", "loop")
    assert {"TANH", "SIN", "EXP", "ABS", "SOFTMAX"} <= loop["ops"].keys()
    assert {"pre", "repeat", "choose"} <= {each["name"] for each in loop["layers"]}
    for pattern in ("*/Softmax", "*repeat/Less"):
        assert any(each["target"] for each in answer("why", folder, pattern, "--signature", "loop")["nodes"])
    assert any("needs the Flex delegate" in each["text"] for each in loop["remarks"])


def test_a_compressed_model_is_read(tmp_path):
    (tmp_path / "m.gz").write_bytes(gzip.compress((LITERT / "cnn/model.tflite").read_bytes()))
    assert graph(tmp_path / "m.gz")["ops"] == graph(LITERT / "cnn/model.tflite")["ops"]


@pytest.mark.parametrize("size", [8, 100, 3000, 6300])
def test_a_cut_model_is_refused(tmp_path, size):
    (tmp_path / "m.tflite").write_bytes((LITERT / "cnn/model.tflite").read_bytes()[:size])
    assert "m.tflite: the LiteRT (TensorFlow Lite) model is truncated" in error_of("report", tmp_path)


def test_without_the_extra_the_error_gives_the_install_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "ai_edge_litert", None)
    assert "pip install 'ngtf-viewer[litert]'" in error_of("report", LITERT / "cnn")


@pytest.mark.skipif(not CORPUS, reason="NGTF_LITERT_CORPUS names no folder of models with a truth.json")
def test_the_corpus_has_the_schemas_counts_and_is_drawn(tmp_path):
    for name, expected in truth(CORPUS).items():
        (found,) = ngtf_viewer.load(CORPUS / name).report()["graphs"]
        assert sum(found["ops"].values()) == sum(expected["operators_per_subgraph"]), name
        for suffix in ("svg", "html"):
            run("export", CORPUS / name, "-o", tmp_path / f"{name}.{suffix}")
