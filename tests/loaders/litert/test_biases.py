"""A bias that the converter leaves out of its operator's name, as it does one that is all zero."""

import ngtf_viewer
from ngtf_viewer.analysis.answers.cost_tree import why_no_costs
from ngtf_viewer.api.inputs import open_dump
from tests.loaders.litert.test_conversions import CNN, renamed


def test_an_unnamed_bias_stays_with_its_product(tmp_path):
    def fused(model):
        graph = ngtf_viewer.load(model, original=CNN / "network.pbtxt").report()["graphs"][0]
        return [each["absorbed"] for each in graph["fused"]]

    def without_bias(names):
        return [b"head/MatMul" if b"head/BiasAdd" in name else name for name in names]

    assert fused(renamed(tmp_path / "m.tflite", without_bias)) == fused(CNN / "model.tflite")


def test_times_come_from_the_benchmark_tool():
    assert "benchmark_model" in why_no_costs(open_dump(CNN / "model.tflite").findings())
