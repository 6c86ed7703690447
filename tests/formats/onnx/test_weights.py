import io

import numpy as np
import pytest

from ngtf_viewer.formats.onnx.weights import without_weights

onnx = pytest.importorskip("onnx")


def test_only_large_tensors_lose_their_data():
    large, small = (onnx.numpy_helper.from_array(np.ones(size, "f"), f"w{size}") for size in (9999, 2))
    constant = onnx.helper.make_node("Constant", [], ["c"], value=large)
    model = onnx.helper.make_model(onnx.helper.make_graph([constant], "g", [], [], [large, small]))
    found = onnx.ModelProto.FromString(without_weights(io.BytesIO(model.SerializeToString())))
    model.graph.initializer[0].ClearField("raw_data")
    model.graph.node[0].attribute[0].t.ClearField("raw_data")
    assert found == model
