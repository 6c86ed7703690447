"""A few figures about each op's weights, from which `compare` estimates what rounding them costs."""

import os
import sys
from typing import Any

from . import onnx_wire
from .litert_model import Subgraph

_MOST_SAMPLED = 100000
# ONNX's codes of the float types that NumPy has.
_ONNX_FLOATS = {1: "<f4", 10: "<f2", 11: "<f8"}
# Ends the key of the weights that a recurrent op applies to its own state.
_STATE = "#state"
# Which inputs of an op are quantised weights and their scales.
_SCALED_AT = {"DequantizeLinear": (0, 1), "GatherBlockQuantized": (0, 2), "MatMulNBits": (1, 2)}
_SCALED_AT.update(dict.fromkeys(("QLinearConv", "QLinearMatMul", "QGemm"), (3, 4)))


def _of_floats(values: Any) -> "dict[str, float]":
    """Return the largest and the median magnitude of weights. The median ignores pruned zeros."""
    numpy = sys.modules["numpy"]
    sample = numpy.abs(values[:: values.size // _MOST_SAMPLED | 1].astype("f8"))
    largest = max(float(values.max()), -float(values.min()))
    if not sample.any() or not numpy.isfinite(largest):
        return {}
    return {"largest": largest, "typical": float(numpy.median(sample[sample > 0]))}


def _of_scales(scales: Any) -> "dict[str, float]":
    """Return the count and the root mean square of quantisation scales. Noise grows with the square."""
    numpy = sys.modules["numpy"]
    step = float(numpy.sqrt(numpy.square(numpy.asarray(scales, "f8")).mean()))
    return {"step": step, "scales": float(numpy.size(scales))} if numpy.isfinite(step) else {}


def of_litert(graph: Subgraph, names: "dict[int, str]") -> "dict[str, dict[str, float]]":
    """Key the figures by the output of the op that reads the weights. `names` has the recorded tensors."""
    found = {}
    for inputs, outputs in graph.operators:
        for tensor in inputs if outputs and outputs[0] in names else ():
            if tensor >= 0 and tensor not in names and len(graph.shape(tensor)) > 1:
                quantisation, data = graph.quantisation(tensor), graph.float_data(tensor)
                if data:
                    found[names[outputs[0]]] = _of_floats(sys.modules["numpy"].frombuffer(data, "<f4"))
                elif quantisation:
                    found[names[outputs[0]]] = _of_scales(quantisation["scale"])
    return found


def of_onnx(model: bytes, nodes: "list[onnx_wire.Node]", folder: str) -> "dict[str, dict[str, float]]":
    """Key the figures by the output of the op that reads the weights. `folder` holds any external data."""
    constants = onnx_wire.initializers(model)
    found = {}
    for node in nodes:
        scaled = [node.inputs[at] for at in _SCALED_AT.get(node.op, ()) if at < len(node.inputs)]
        # A recurrent op has weights for its input and for its state, and then biases.
        is_recurrent = node.op.endswith(("LSTM", "GRU", "RNN"))
        for at, name in enumerate(scaled[:1] or node.inputs[: 3 if is_recurrent else None]):
            if name in constants and node.outputs and _rank(constants[name]) > 1:
                # Dynamic quantisation applies the scale later, and names it after the weights.
                scale = scaled[-1] if scaled else name.rpartition("_quantized")[0] + "_scale"
                values = _onnx_floats(constants[name], folder)
                scales = _onnx_floats(constants.get(scale, b""), folder)
                key = next(filter(None, node.outputs), "") + (_STATE if is_recurrent and at == 2 else "")
                if values is not None:
                    found[key] = _of_floats(values)
                elif scales is not None:
                    found[key] = _of_scales(scales)
    return found


def _rank(tensor: Any) -> int:
    """Count a TensorProto's dimensions. In a packed field, each varint ends in a byte below 128."""
    sizes = onnx_wire.values(tensor, 1)
    return sum(1 if isinstance(each, int) else sum(byte < 128 for byte in each) for each in sizes)


def _onnx_floats(tensor: Any, folder: str) -> Any:
    """Return a tensor's values, or None unless they are floats."""
    numpy = sys.modules["numpy"]
    dtype = _ONNX_FLOATS.get(next(iter(onnx_wire.values(tensor, 2)), 0))
    if not dtype:
        return None
    data = b"".join(each for number in (4, 9, 10) for each in onnx_wire.values(tensor, number))
    entries = onnx_wire.values(tensor, 13)
    place = {"".join(onnx_wire.texts(each, 1)): "".join(onnx_wire.texts(each, 2)) for each in entries}
    if folder and "location" in place:
        with open(os.path.join(folder, place["location"]), "rb") as file:
            file.seek(int(place.get("offset", 0)))
            data = file.read(int(place.get("length", -1)))
    return numpy.frombuffer(data, dtype) if data else None
