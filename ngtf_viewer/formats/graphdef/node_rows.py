"""Top-level nodes as rows of a name, a kind and inputs, read straight from their text where that is plain.

A dump's passes repeat each other's kinds and inputs, so each distinct text is read once for all of them.
"""

import re
from sys import intern
from typing import Any, NamedTuple

from ngtf_viewer.formats.graphdef.schema import ShallowGraph
from ngtf_viewer.formats.graphdef.text_lines import NotCanonical
from ngtf_viewer.formats.graphdef.text_nodes import HEADER, shared_encoder
from ngtf_viewer.model import CONTROL, Edge

# The op, the device, and each attribute in wire format.
KindKey = tuple[Any, ...]
Row = tuple[str, KindKey, tuple[Edge, ...]]
_MAX_CACHED_TEXT = 4096
_COLOCATION = re.compile(
    rb'\n  attr \{\n    key: "_class"\n    value \{\n      list \{'
    rb'\n        s: "loc:@([\w/.-]{1,200})"\n      \}\n    \}\n  \}'
)


class Colocated(NamedTuple):
    """A kind that is like `plain`, but has this one entry in its `_class` attribute."""

    plain: KindKey
    location: str


def parse_input(text: str) -> Edge:
    if text.startswith("^"):
        return Edge(intern(text[1:]), CONTROL)
    if ":" not in text:
        return Edge(intern(text), 0)
    source, _, port = text.rpartition(":")
    return Edge(intern(source), int(port)) if is_port(port) else Edge(intern(text))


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
        self._known, self._edges = known, known.setdefault(_Edges, _Edges())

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
                kind = self._new_kind(*text)
            except NotCanonical:
                return False
        edges = known.get(inputs)
        if edges is None:
            edges = known[inputs] = tuple(map(self._edges.__getitem__, inputs.decode().split('"')[1::2]))
        self.rows.append((name.decode(), kind, edges))
        return True

    def _new_kind(self, op: bytes, tail: bytes) -> KindKey:
        kind: KindKey
        # Most kinds differ from another only in the variable that they are colocated with.
        if (found := _COLOCATION.search(tail)) and tail.count(b"_class") == 1:
            plain = op, tail[: found.start(1)] + tail[found.end(1) :]
            kind = Colocated(self._known.get(plain) or self._new_kind(*plain), f"loc:@{found[1].decode()}")
        else:
            kind = (op.decode(), *shared_encoder().device_and_attrs(tail))
        if len(tail) < _MAX_CACHED_TEXT:
            self._known[op, tail] = kind
        return kind

    def add_wire(self, wire: bytes) -> None:
        """Add the nodes of a GraphDef in wire format."""
        self.add_protos(ShallowGraph.FromString(wire).node)

    def add_protos(self, protos: Any) -> None:
        edge = self._edges.__getitem__
        self.rows += [(each.name, kind_key(each), tuple(map(edge, each.input))) for each in protos]


def kind_key(proto: Any) -> KindKey:
    return proto.op, proto.device, *proto.attr
