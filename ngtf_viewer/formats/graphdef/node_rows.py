"""Top-level nodes as rows of a name, a kind and inputs, read straight from their text where that is plain.

A dump's passes repeat each other's kinds and inputs, so each distinct text is read once for all of them.
"""

from sys import intern
from typing import Any

from ngtf_viewer.formats.graphdef.schema import ShallowGraph
from ngtf_viewer.formats.graphdef.text_lines import NotCanonical
from ngtf_viewer.formats.graphdef.text_nodes import HEADER, shared_encoder
from ngtf_viewer.model import CONTROL, Edge

# The op, the device, and each attribute in wire format.
KindKey = tuple[Any, ...]
Row = tuple[str, KindKey, tuple[Edge, ...]]
_MAX_CACHED_TEXT = 4096


def parse_input(text: str) -> Edge:
    if text.startswith("^"):
        return Edge(intern(text[1:]), CONTROL)
    source, colon, port = text.rpartition(":")
    return Edge(intern(source), int(port)) if colon and is_port(port) else Edge(intern(text))


def is_port(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) < 10


class _Edges(dict[str, Edge]):
    def __missing__(self, text: str) -> Edge:
        edge = self[text] = parse_input(text)
        return edge


class NodeRows:
    """Collects one graph's rows. `known` may be shared by all the graphs of a dump."""

    def __init__(self, known: dict[Any, Any]) -> None:
        self.rows: list[Row] = []
        self._known, self._edges = known, _Edges()

    def add_block(self, block: bytes) -> bool:
        """Add a `node {` block, given without its last line. Return False if it has another layout."""
        header, known = HEADER.match(block), self._known
        if not header:
            return False
        name, op, inputs = header.groups()
        text = op, block[header.end() :]
        kind = known.get(text)
        if kind is None:
            try:
                kind = (op.decode(), *shared_encoder().device_and_attrs(text[1]))
            except NotCanonical:
                return False
            if len(text[1]) < _MAX_CACHED_TEXT:
                known[text] = kind
        edges = known.get(inputs)
        if edges is None:
            edges = known[inputs] = tuple(map(self._edges.__getitem__, inputs.decode().split('"')[1::2]))
        self.rows.append((name.decode(), kind, edges))
        return True

    def add_wire(self, wire: bytes) -> None:
        """Add the nodes of a GraphDef in wire format."""
        self.add_protos(ShallowGraph.FromString(wire).node)

    def add_protos(self, protos: Any) -> None:
        edge = self._edges.__getitem__
        self.rows += [(each.name, kind_key(each), tuple(map(edge, each.input))) for each in protos]


def kind_key(proto: Any) -> KindKey:
    return proto.op, proto.device, *proto.attr
