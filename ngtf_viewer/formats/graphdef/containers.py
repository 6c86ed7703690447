"""Tells from content which message a file holds, and finds the graphs in it."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from ngtf_viewer.errors import Warn
from ngtf_viewer.files.foreign import foreign_kind, looks_like_text, not_a
from ngtf_viewer.files.source import Source
from ngtf_viewer.formats.graphdef import events, schema
from ngtf_viewer.formats.graphdef.text import text_to_wire
from ngtf_viewer.formats.graphdef.text_lines import varint
from ngtf_viewer.words import some

_WANTED = "a graph in any format that ngtf-viewer reads"
_TOP_FIELDS = {
    "GraphDef": "node library versions version debug_info",
    "SavedModel": "saved_model_schema_version meta_graphs",
    "MetaGraphDef": "meta_info_def graph_def saver_def collection_def signature_def asset_file_def",
    "FunctionDef": "signature node_def ret control_ret arg_attr",
}
_KIND_BY_FIELD = {field.encode(): kind for kind, fields in _TOP_FIELDS.items() for field in fields.split()}
_FIRST_FIELD = re.compile(rb"(?:\s|#.*\n)*(\w+)(?:\s|#.*\n)*[:{<\[]")
_UNINDENTED_FIELD = re.compile(rb"^(\w+) ?[{<]", re.MULTILINE)
# The tag and length of a node, then those of its name.
_BINARY_NODE = re.compile(rb"\x0a[\x80-\xff]{0,4}[\x00-\x7f]\x0a[\x80-\xff]?[\x01-\x7f][ -~]")
_BINARY_SAVED_MODEL = re.compile(rb"\x08\x01\x12[\x80-\xff]{0,4}[\x00-\x7f][\x0a\x12]")


class Container(NamedTuple):
    """A file's outermost message in wire format. `lost` is what its text had and `wire` has not."""

    kind: str
    wire: bytes
    is_text: bool
    lost: dict[str, int]


class StoredGraph(NamedTuple):
    """A GraphDef in wire format, and the MetaGraph that describes it, if there is one."""

    wire: bytes
    meta_graph: bytes = b""


def text_kind(source: Source) -> str | None:
    """The kind of message that the file's text starts like."""
    head = source.text_head
    first = _FIRST_FIELD.match(head)
    if first and first[1] in _KIND_BY_FIELD:
        return _KIND_BY_FIELD[first[1]]
    if first and looks_like_text(source):
        # A newer TensorFlow's field may come first.
        known = (_KIND_BY_FIELD.get(field) for field in _UNINDENTED_FIELD.findall(head))
        return next(filter(None, known), None)
    only_comments = head.strip() and not re.sub(rb"\s|#.*", b"", head)
    return "GraphDef" if only_comments else None


def looks_like_graph(source: Source) -> bool:
    """A quick guess from the file's start, for telling graphs from the rest of a folder."""
    head = source.head
    if text_kind(source):
        return bool(_FIRST_FIELD.match(source.text_head))
    if looks_like_text(source):
        return False
    return bool(_BINARY_NODE.match(head) or _BINARY_SAVED_MODEL.match(head) or events.is_event_file(head))


def read_container(source: Source, weights: bool) -> Container:
    if kind := text_kind(source):
        lost: dict[str, int] = {}
        with decoding(source):
            wire = text_to_wire(source, schema.container_class(kind), weights, lost)
        if not wire:
            raise not_a(source, _WANTED)
        return Container(kind, wire, True, lost)
    if source.head[:1] not in (b"\x08", b"\x0a", b"\x12", b"\x18", b"\x22") or not source.head.strip():
        raise not_a(source, _WANTED)
    wire = source.read()
    if kind := _binary_kind(wire):
        return Container(kind, wire, False, {})
    if not looks_like_text(source) and not foreign_kind(source) and wire[:1] in b"\x08\x0a":
        raise source.error(_binary_damage(wire))
    raise not_a(source, _WANTED)


def _has_nodes(nodes: Any) -> bool:
    # Most of these messages decode as one another without an error, but not with sensible ops.
    return bool(nodes) and nodes[0].op.isprintable() and bool(nodes[0].op and nodes[0].name)


def _is_graph(wire: bytes) -> bool:
    graph = schema.ShallowGraph.FromString(wire)
    functions = graph.library.function
    if graph.node or functions:
        return _has_nodes(graph.node) if graph.node else functions[0].signature.name.isidentifier()
    return bool(re.fullmatch(rb"(\x12\x00)?\x22.\x08.{1,16}", wire, re.DOTALL))  # Only versions.


def _in_meta_graph(wire: bytes) -> StoredGraph:
    return StoredGraph(schema.ShallowMetaGraph.FromString(wire).graph_def, wire)


def _in_saved_model(wire: bytes) -> list[StoredGraph]:
    return list(map(_in_meta_graph, schema.ShallowSavedModel.FromString(wire).meta_graphs))


def _binary_kind(wire: bytes) -> str | None:
    tests: dict[str, Callable[[], bool]] = {
        "GraphDef": lambda: _is_graph(wire),
        "MetaGraphDef": lambda: _is_graph(_in_meta_graph(wire).wire),
        "SavedModel": lambda: any(_is_graph(each.wire) for each in _in_saved_model(wire)),
        "FunctionDef": lambda: _has_nodes(schema.ShallowFunction.FromString(wire).node_def),
    }
    for kind, test in tests.items():
        with suppress(DecodeError, UnicodeDecodeError):
            if test():
                return kind
    return None


def _binary_damage(wire: bytes) -> str:
    field = re.compile(rb"([\x08-\x7f])([\x80-\xff]{0,9}[\x00-\x7f])")
    position = 0
    while (match := field.match(wire, position)) and match[1][0] & 7 in (0, 2):
        value = sum((byte & 127) << 7 * index for index, byte in enumerate(match[2]))
        end = match.end() + (value if match[1][0] & 7 else 0)
        if end > len(wire):
            missing = end - len(wire)
            return f"the file is truncated: the field at byte {position:,} lacks {missing:,} bytes"
        position = end
    place = f" at byte {position:,}" if position < len(wire) else ""
    return f"damaged{place}, or not {_WANTED}"


@contextmanager
def decoding(source: Source) -> Iterator[None]:
    try:
        yield
    except (DecodeError, UnicodeDecodeError) as error:
        raise source.error(f"the protobuf data is damaged or nested too deeply ({error})") from error


def describe_lost(lost: dict[str, int]) -> str:
    return some(f"{what} (line {line})" for what, line in lost.items())


def read_graphs(source: Source, warn: Warn, weights: bool = False) -> tuple[str, list[StoredGraph]]:
    """The kind of file, and each GraphDef in it. A bare function comes as a library of one."""
    if events.is_event_file(source.head):
        return "events", list(map(StoredGraph, events.read_event_graphs(source, warn)))
    kind, wire, _, lost = read_container(source, weights)
    if lost:
        warn(f"{source.label}: skipped what this TensorFlow schema does not know: {describe_lost(lost)}")
    with decoding(source):
        if kind == "SavedModel":
            graphs = _in_saved_model(wire)
        elif kind == "MetaGraphDef":
            graphs = [_in_meta_graph(wire)]
        elif kind == "FunctionDef":
            library = b"\x0a" + varint(len(wire)) + wire
            graphs = [StoredGraph(b"\x12" + varint(len(library)) + library)]
        else:
            graphs = [StoredGraph(wire)]
    if not any(each.wire for each in graphs):
        raise source.error(f"this {kind} holds no graph")
    return kind, graphs


def read_graph_def(source: Source, warn: Warn) -> Any:
    """The file's first graph as a full GraphDef, weights included."""
    wire = read_graphs(source, warn, weights=True)[1][0].wire
    with decoding(source):
        return schema.callers_graph_class().FromString(wire)
