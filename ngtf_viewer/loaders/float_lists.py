"""How each runtime's quantiser is told to leave nodes in float."""

import re
from collections.abc import Mapping, Sequence

from ngtf_viewer.files.source import Source
from ngtf_viewer.formats.onnx.model import read_model
from ngtf_viewer.model import Graph, Node, Role
from ngtf_viewer.model.tensors import FloatList


def float_list(
    nodes: Sequence[Node],
    model: Source | None,
    quantised: Graph,
    types: set[str],
    partners: Mapping[str, str],
) -> FloatList:
    """Return the nodes to leave in float, as their runtime's quantiser takes them.

    `model` is the float model's ONNX file, or None for LiteRT. `types` are the quantised model's, and
    `partners` gives its name for the float model's tensors.
    """
    ops = [node for node in nodes if node.role not in (Role.INPUT, Role.CONSTANT) and node.output_names]
    if model:
        return _onnx_list(ops, model, quantised, types)
    # The list takes each operator's result, which a conversion for quantising may name in its own way.
    tensors = (partners.get(node.output_names[0], node.output_names[0]) for node in ops)
    # `capture` adds an index to a name that is taken.
    names = [re.sub(r"#\d+$", "", name) for name in tensors]
    if any("scale" in node.attrs for node in quantised if node.role is Role.COMPUTE):
        return FloatList("denylisted_nodes", "tf.lite.experimental.QuantizationDebugOptions", names)
    return FloatList(
        "", "", names, "LiteRT's converter has no deny list for a model whose activations are floats"
    )


def _onnx_list(ops: Sequence[Node], model: Source, quantised: Graph, types: set[str]) -> FloatList:
    stated = {tensor: node.name for node in read_model(model).graph.nodes for tensor in node.outputs}
    names, nameless = [], False
    for node in ops:
        name = stated.get(node.output_names[0], "")
        # Except in the QDQ format, the quantiser first splits a Gemm, and the list takes the new name.
        is_split = node.op == "Gemm" and f"{name}_MatMul_quant" in quantised.nodes
        names += [f"{name}_MatMul" if is_split else name] if name else []
        nameless |= not name
    caveat = "The list takes names, so first name the model's nameless nodes" if nameless else ""
    if types == {"float16"}:
        return FloatList("node_block_list", "convert_float_to_float16", names, caveat)
    return FloatList("nodes_to_exclude", "the quantiser", names, caveat)
