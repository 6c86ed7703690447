"""The scopes of nodes that the runtime adds."""

import numpy as np

from ngtf_viewer.api.inputs import open_dump
from tests.loaders.onnxruntime.test_layers import exported
from tests.loaders.onnxruntime.test_models import run_session


def test_the_reshapes_around_a_product_are_in_its_layer(tmp_path):
    text = """g (float[2, 3, 4] x) => (float[2, 3, 4] y) {
        n = Tanh(x) a = MatMul(n, u) b = Add(a, c) t = Sin(b) d = MatMul(t, v) e = Add(d, c) y = Cos(e) }"""
    modules = {"n": "norm", "a": "up", "b": "up", "t": "act", "d": "down", "e": "down", "y": "out"}
    run_session(exported(text, modules, u=(4, 4), v=(4, 4), c=(4,)), tmp_path, x=np.ones((2, 3, 4), "f"))
    reshapes = [node for node in open_dump(tmp_path).findings().graph if node.op == "Reshape"]
    assert sorted(node.scope for node in reshapes) == [("down",), ("down",), ("up",), ("up",)]
