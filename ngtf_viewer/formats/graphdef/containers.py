"""Tells from content which message a file holds, and finds the graphs in it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

from google.protobuf.message import DecodeError

from ngtf_viewer.errors import Warn
from ngtf_viewer.files.foreign import foreign_kind, looks_like_text, not_a
from ngtf_viewer.files.source import Source
from ngtf_viewer.formats.graphdef import binary, events, run_metadata, schema
from ngtf_viewer.formats.graphdef.json_graph import TFJS, json_kind, json_to_wire
from ngtf_viewer.formats.graphdef.text import text_to_wire
from ngtf_viewer.formats.graphdef.text_lines import varint
from ngtf_viewer.words import some

if TYPE_CHECKING:
    from ngtf_viewer.formats.graphdef.node_rows import NodeRows

_TOP_FIELDS = {
    "GraphDef": "node library versions version debug_info",
    "SavedModel": "saved_model_schema_version meta_graphs",
    "MetaGraphDef": "meta_info_def graph_def saver_def collection_def signature_def asset_file_def",
    "FunctionDef": "signature node_def ret control_ret arg_attr",
    "RunMetadata": "step_stats cost_graph partition_graphs function_graphs session_metadata",
}
_KIND_BY_FIELD = {field.encode(): kind for kind, fields in _TOP_FIELDS.items() for field in fields.split()}
_FIRST_FIELD = re.compile(rb"(?:\s|#.*\n)*(\w+)(?:\s|#.*\n)*[:{<\[]")
_UNINDENTED_FIELD = re.compile(rb"^(\w+) ?[{<]", re.MULTILINE)


class Container(NamedTuple):
    """A file's outermost message in wire format. `lost` is what its text had and `wire` has not."""

    kind: str
    wire: bytes
    is_text: bool
    lost: dict[str, int]


class StoredGraph(NamedTuple):
    """A graph as one GraphDef in wire format, or one per device, and the MetaGraph around it, if any."""

    parts: tuple[bytes, ...]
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


def is_run_metadata(source: Source) -> bool:
    return text_kind(source) == "RunMetadata" or bool(binary.RUN_START.match(source.head))


def looks_like_graph(source: Source) -> bool:
    """A quick guess from the file's start, for telling graphs from the rest of a folder."""
    head = source.head
    if text_kind(source):
        return bool(_FIRST_FIELD.match(source.text_head))
    if json_kind(source) or is_run_metadata(source):
        return True
    if looks_like_text(source):
        return False
    return bool(
        binary.NODE_START.match(head) or binary.SAVED_MODEL_START.match(head) or events.is_event_file(head)
    )


def read_container(source: Source, weights: bool, rows: "NodeRows | None" = None) -> Container:
    if kind := text_kind(source):
        lost: dict[str, int] = {}
        with decoding(source):
            wire = text_to_wire(source, schema.container_class(kind), weights, lost, rows)
        if not wire and not (rows and rows.rows):
            raise not_a(source, binary.WANTED)
        return Container(kind, wire, True, lost)
    if (
        source.head[:1] not in (b"\x08", b"\x0a", b"\x12", b"\x18", b"\x1a", b"\x22")
        or not source.head.strip()
    ):
        raise not_a(source, binary.WANTED)
    wire = source.read()
    if kind := binary.message_kind(wire):
        return Container(kind, wire, False, {})
    if is_run_metadata(source) and binary.decodes_as_run(wire):
        return Container("RunMetadata", wire, False, {})
    if not looks_like_text(source) and not foreign_kind(source) and wire[:1] in b"\x08\x0a\x1a":
        raise source.error(binary.describe_damage(wire))
    raise not_a(source, binary.WANTED)


def _in_meta_graph(wire: bytes) -> StoredGraph:
    return StoredGraph((schema.ShallowMetaGraph.FromString(wire).graph_def,), wire)


def _in_saved_model(wire: bytes) -> list[StoredGraph]:
    return list(map(_in_meta_graph, schema.ShallowSavedModel.FromString(wire).meta_graphs))


@contextmanager
def decoding(source: Source) -> Iterator[None]:
    try:
        yield
    except (DecodeError, UnicodeDecodeError) as error:
        raise source.error(f"the protobuf data is damaged or nested too deeply ({error})") from error


def describe_lost(lost: dict[str, int]) -> str:
    return some(f"{what} (line {line})" for what, line in lost.items())


def read_graphs(
    source: Source, warn: Warn, weights: bool = False, rows: "NodeRows | None" = None
) -> tuple[str, list[StoredGraph]]:
    """The kind of file, and each GraphDef in it. A bare function comes as a library of one.

    `rows` is for a GraphDef in text format, whose nodes it then gets.
    """
    if events.is_event_file(source.head):
        return "events", [StoredGraph((wire,)) for wire in events.read_event_graphs(source, warn)]
    skipped: list[str] = []
    if kind := json_kind(source):
        wire = json_to_wire(source, kind, skipped)
    else:
        kind, wire, _, lost = read_container(source, weights, rows)
        if lost:
            skipped.append(describe_lost(lost))
    for what in skipped:
        warn(f"{source.label}: skipped what this TensorFlow schema does not know: {what}")
    with decoding(source):
        if kind == "SavedModel":
            graphs = _in_saved_model(wire)
        elif kind == "RunMetadata":
            graphs = list(map(StoredGraph, run_metadata.partitions_of_graphs(wire)))
        elif kind in ("MetaGraphDef", TFJS):
            graphs = [_in_meta_graph(wire)]
        elif kind == "FunctionDef":
            library = b"\x0a" + varint(len(wire)) + wire
            graphs = [StoredGraph((b"\x12" + varint(len(library)) + library,))]
        else:
            graphs = [StoredGraph((wire,))]
    if not any(part for each in graphs for part in each.parts) and not (rows and rows.rows):
        raise source.error(run_metadata.NO_GRAPH if kind == "RunMetadata" else f"this {kind} holds no graph")
    return kind, graphs


def read_graph_def(source: Source, warn: Warn) -> Any:
    """The file's first graph as a full GraphDef, weights included."""
    kind, graphs = read_graphs(source, warn, weights=True)
    if kind == TFJS:
        warn(
            f"{source.label}: the constants are empty, since TensorFlow.js keeps their values in other files"
        )
    with decoding(source):
        return schema.callers_graph_class().FromString(b"".join(graphs[0].parts))
