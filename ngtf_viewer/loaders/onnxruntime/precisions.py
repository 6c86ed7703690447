"""The type that each op of an ONNX graph computes in. Files state the types of only some tensors."""

import re

from ngtf_viewer.loaders.common_ops import is_product_op
from ngtf_viewer.loaders.onnxruntime.dataflow import constant_nodes, in_order
from ngtf_viewer.loaders.onnxruntime.ops import CARRIERS, QUANTISERS
from ngtf_viewer.loaders.onnxruntime.vocabulary import COPIES
from ngtf_viewer.loaders.quantisation import Precision
from ngtf_viewer.model import Edge, Graph, Node, Role, Tensor

# Ops that take and give quantised values.
STATIC = re.compile(r"QLinear|QGemm|QOrdered")
# Ops that multiply integers, and whose results go back to float.
DYNAMIC = re.compile(r"Integer|^DynamicQuantize(?!Linear)|^QAttention")
WEIGHTS_ONLY = re.compile(r"NBits|Bnb4|FpQ4|BlockQuantized|^QMoE|^QEmbed")
_SMALL = re.compile(r"u?int(2|4|8|16)$|float[48]")
_COPIES = {"Identity", *COPIES}
# TensorProto.DataType.
_TYPES = {1: "float32", 2: "uint8", 3: "int8", 4: "uint16", 5: "int16", 6: "int32", 7: "int64", 9: "bool"}
_TYPES |= {10: "float16", 11: "float64", 16: "bfloat16", 17: "float8e4m3fn", 21: "uint4", 22: "int4"}
_GIVES = {
    **dict.fromkeys(["Shape", "Size", "ArgMax", "ArgMin", "NonZero", "NonMaxSuppression"], "int64"),
    **dict.fromkeys(["Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "IsNaN", "IsInf"], "bool"),
    **dict.fromkeys(["MatMulInteger", "ConvInteger", "MatMulInteger16"], "int32"),
}
# The input that has the result's type, where that is not the first.
_TYPED_LIKE = {"Where": 1, "CastLike": 1, "DequantizeLinear": 1, "QLinearWhere": 1, "OneHot": 2}
_TYPED_LIKE |= {"QLinearConcat": 1, "EmbedLayerNormalization": 2, "GatherBlockQuantized": 2}
_TYPED_LIKE |= {"MatMulIntegerToFloat": 2, "QAttention": 2}


def is_integer_op(op: str) -> bool:
    return bool(STATIC.match(op) or DYNAMIC.search(op))


class Precisions:
    """Infers each op's precision.

    With `has_run`, a float op between quantisers computes in float. Otherwise it is only marked.
    """

    def __init__(self, graph: Graph, has_run: bool) -> None:
        self.nodes = in_order(graph)
        self._graph = Graph({node.name: node for node in self.nodes})
        self._consumers, self._constants = self._graph.consumers(), constant_nodes(self._graph)
        self._types: dict[str, str] = {}
        # For each dequantised value, its type before that.
        self._stored: dict[str, str] = {}
        self.of: dict[str, Precision] = {}
        # The float ops whose operands are all dequantised, and which a runtime may thus run in integers.
        self.marked: dict[str, str] = {}
        self.conversions: list[Node] = []
        # The stored type of each constant that is converted to float.
        self.widened: list[str] = []
        for node in self.nodes:
            self._types[node.name] = self._result_type(node)
            passes_on = node.op in (CARRIERS - QUANTISERS if node.name in self._constants else _COPIES)
            if node.op == "DequantizeLinear" and node.inputs:
                self._stored[node.name] = self._type(node.inputs[0]) or "integer"
            elif passes_on and node.inputs and node.inputs[0].source in self._stored:
                self._stored[node.name] = self._stored[node.inputs[0].source]
            if node.role is Role.COMPUTE and node.inputs and node.op not in COPIES:
                self._add(node, has_run)

    def has_weights(self, node: Node) -> bool:
        """Whether an operand is a constant. A third input is a bias, or an attention's mask."""
        return any(edge.source in self._constants for edge in node.inputs[:2])

    def _type(self, edge: Edge) -> str:
        """Return a tensor's type, or "" if it is unknown."""
        node = self._graph.nodes[edge.source]
        if 0 < edge.port < len(node.dtypes) and node.dtypes[edge.port].name != "unknown":
            return node.dtypes[edge.port].name
        later = {("DynamicQuantizeLinear", 1): "float32", ("TopK", 1): "int64", ("MaxPool", 1): "int64"}
        return later.get((node.op, edge.port), self._types[node.name])

    def _result_type(self, node: Node) -> str:
        inputs, value = [self._type(edge) for edge in node.inputs], node.attrs.get("value")
        if isinstance(code := node.attrs.get("to") or node.attrs.get("output_dtype") or None, int):
            return _TYPES.get(code, node.dtypes[0].name if node.dtypes else "")
        if node.dtypes and node.dtypes[0].name != "unknown":
            return node.dtypes[0].name
        if isinstance(value, Tensor):
            return value.dtype.name
        if node.op in ("QuantizeLinear", "DynamicQuantizeLinear"):
            return inputs[2] if len(inputs) > 2 else "uint8"
        # Without a scale and a zero point for its result, it gives floats.
        if node.op == "ConstantOfShape" or (node.op == "QGemm" and len(inputs) < 8):
            return "float32"
        if node.op in ("If", "Loop", "Scan"):
            return ""
        if node.op.endswith("EmbedLayerNormalization"):
            return next((each for each in inputs if "float" in each), "")
        own = inputs[_TYPED_LIKE.get(node.op, 0) :]
        if node.op not in _GIVES and own and not own[0] and is_product_op(node.op):
            return next(filter(None, own), "")
        return _GIVES.get(node.op) or next(iter(own), "")

    def _add(self, node: Node, has_run: bool) -> None:
        first, result = self._type(node.inputs[0]), self._types[node.name]
        is_cast = node.op in ("Cast", "CastLike")
        if is_cast or node.op in (*QUANTISERS, "DynamicQuantizeLinear"):
            source = self._graph.nodes[node.inputs[0].source]
            is_real = "float" in first or DYNAMIC.search(source.op)
            if is_cast and not (is_real and "float" in result and first != result):
                return
            if node.name not in self._constants:
                self.conversions.append(node)
            elif _SMALL.match(first) or (first.endswith("float16") and result == "float32"):
                self.widened.append(first)
        elif node.name not in self._constants and (precision := self._precision(node, first, result)):
            if precision.is_float and (asked := self._asked_type(node)):
                self.marked[node.name] = asked
                precision = Precision(precision.values) if has_run else Precision(asked, is_marked=True)
            self.of[node.name] = precision

    def _precision(self, node: Node, first: str, result: str) -> Precision | None:
        """Return the type that an op computes in, or None if it handles only indices and the like."""
        small = next(filter(_SMALL.match, map(self._type, node.inputs)), "uint8")
        if is_integer_op(node.op):
            return Precision("uint8" if node.op.startswith("Dynamic") else small)
        if WEIGHTS_ONLY.search(node.op):
            bits = node.attrs.get("bits") or node.attrs.get("expert_weight_bits")
            return Precision(result or "float", f"{bits or (8 if 'Embed' in node.op else 4)}-bit")
        if _SMALL.match(result):
            return Precision(result)
        real = next((each for each in (result, first) if "float" in each), None)
        if node.op in ("Shape", "Size") or not (real or is_product_op(node.op)):
            return None
        constants = (edge.source for edge in node.inputs[:2] if edge.source in self._constants)
        return Precision(
            real or result or "float", next(filter(None, map(self._stored.get, constants)), None)
        )

    def _asked_type(self, node: Node) -> str | None:
        """Return the type that the quantisers around a float op ask for, if it is wholly between them."""
        is_product = is_product_op(node.op)
        operands = [edge for edge in node.inputs if "float" in (self._type(edge) or "float")]
        varying = [edge.source for edge in operands if edge.source not in self._constants]
        needed = [edge.source for edge in operands[:2]] if is_product else varying
        if not is_product and not self._is_quantised_next(node):
            return None
        if node.op in ("Relu", "Clip") and needed and needed[0] in self.marked:
            return self.marked[needed[0]]
        # A lookup's only float operand is its table.
        needed = needed or [edge.source for edge in operands[:1]]
        if needed and all(name in self._stored for name in needed):
            return self._stored[next(name for name in (*varying, *needed) if name in self._stored)]
        return None

    def _is_quantised_next(self, node: Node) -> bool:
        readers = self._consumers[node.name]
        if len(readers) == 1 and readers[0].op in ("Relu", "Clip"):
            readers = self._consumers[readers[0].name]
        return any(each.op == "QuantizeLinear" for each in readers)
