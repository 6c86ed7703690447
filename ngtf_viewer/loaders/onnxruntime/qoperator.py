"""Rewrites quantised ops as float ops followed by a conversion, so that they pair with a float model's."""

from dataclasses import replace

from ngtf_viewer.model import Edge, Graph, Node, Tensor

# The positions of an op's operands among their scales and zero points, if it has more than the first.
_OPERANDS = {
    **dict.fromkeys(["Conv", "ConvTranspose", "MatMul", "Gemm", "Add", "Mul"], (0, 3)),
    "Where": (0, 1, 4),
}
_OWN_ATTRS = ("domain", "channels_last", "opset")


def as_float_ops(graph: Graph) -> tuple[Graph, dict[str, str]]:
    """Return the rewritten graph, and for each made-up tensor before a conversion the real one after it."""
    taken = {name for node in graph for name in node.output_names}
    quantised = (node for node in graph if node.op.startswith(("QLinear", "QGemm")))
    biases = {e.source for node in quantised for at, e in enumerate(node.inputs) if _is_bias(graph, e, at)}
    nodes: list[Node] = []
    real: dict[str, str] = {}
    for node in graph:
        op = "Gemm" if node.op == "QGemm" else node.op.removeprefix("QLinear")
        value = node.attrs.get("value")
        if node.name in biases and isinstance(value, Tensor):
            # Short lists of integers count as settings, such as axes, which both models must share.
            nodes.append(replace(node, attrs={"value": replace(value, values=())}))
            continue
        if op == node.op or len(node.output_names) != 1:
            nodes.append(node)
            continue
        positions = range(2, len(node.inputs), 3) if op == "Concat" else _OPERANDS.get(op, (0,))
        inputs = [edge for at, edge in enumerate(node.inputs) if at in positions or edge.source in biases]
        # The quantiser names a result after the float one, which helps to pair the two.
        tensor = node.output_names[0].removesuffix("_quantized")
        tensor += "\0" * (tensor in taken)
        real[tensor] = node.output_names[0]
        attrs = {key: value for key, value in node.attrs.items() if key not in _OWN_ATTRS}
        label = node.label.removesuffix("_quant")
        own = Node(f"{node.name}\0", op, tuple(inputs), attrs=attrs, short_name=label, output_names=(tensor,))
        nodes += [own, replace(node, op="QuantizeLinear", inputs=(Edge(own.name),), attrs={})]
    return (graph.with_nodes(nodes) if real else graph), real


def _is_bias(graph: Graph, edge: Edge, position: int) -> bool:
    source = graph.nodes.get(edge.source)
    return position > 5 and source is not None and [*map(str, source.dtypes)] == ["int32"]
