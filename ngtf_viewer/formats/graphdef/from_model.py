"""Model nodes as a serialised GraphDef, for TensorBoard."""

from collections.abc import Iterable

from ngtf_viewer.formats.graphdef.attributes import to_proto
from ngtf_viewer.formats.graphdef.schema import AttrEntry, ShallowGraph
from ngtf_viewer.model import AttrValue, Node


def wire_from_nodes(nodes: Iterable[Node]) -> bytes:
    graph = ShallowGraph()
    encoded: dict[tuple[str, type, AttrValue], bytes] = {}

    def attr_wire(key: str, value: AttrValue) -> bytes:
        # The type keeps 1, 1.0 and True apart.
        cache_key = key, type(value[0] if isinstance(value, tuple) and value else value), value
        if cache_key not in encoded:
            encoded[cache_key] = AttrEntry(key=key, value=to_proto(value)).SerializeToString()
        return encoded[cache_key]

    for node in nodes:
        attrs = [attr_wire(key, value) for key, value in node.attrs.items()]
        inputs = list(map(str, node.inputs))
        graph.node.add(name=node.name, op=node.op, device=node.device, input=inputs, attr=attrs)
    return bytes(graph.SerializeToString())
