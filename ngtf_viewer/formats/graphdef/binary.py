"""Tells which message a binary file holds, or where it is damaged. Protobuf data does not name its type."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from google.protobuf.message import DecodeError

from ngtf_viewer.formats.graphdef import run_metadata, schema

WANTED = "a graph in any format that ngtf-viewer reads"
# The tag and length of a node, then those of its name.
NODE_START = re.compile(rb"\x0a[\x80-\xff]{0,4}[\x00-\x7f]\x0a[\x80-\xff]?[\x01-\x7f][ -~]")
SAVED_MODEL_START = re.compile(rb"\x08\x01\x12[\x80-\xff]{0,4}[\x00-\x7f][\x0a\x12]")
# The times of a device, a partition's first node, or that of a function's partition or whole graph.
RUN_START = re.compile(
    rb"(?:\x0a@\x0a@\x0a@/(?:job|device|host):|(?:\x1a|\x22@[\x0a\x12\x1a])@\x0a@\x0a@[ -~])".replace(
        b"@", rb"[\x80-\xff]{0,4}[\x00-\x7f]"
    )
)


def _has_nodes(nodes: Any) -> bool:
    # Most of these messages decode as one another without an error, but not with sensible ops.
    first = next((node for node in nodes if node.op), None)
    return first is not None and first.op.isprintable() and bool(first.name)


def decodes_as_run(wire: bytes) -> bool:
    with suppress(DecodeError):
        run_metadata.partitions_of_graphs(wire)
        return True
    return False


def _has_partitions(wire: bytes) -> bool:
    parts = (part for graph in run_metadata.partitions_of_graphs(wire) for part in graph)
    return any(_has_nodes(schema.ShallowGraph.FromString(part).node) for part in parts)


def _is_graph(wire: bytes) -> bool:
    graph = schema.ShallowGraph.FromString(wire)
    functions = graph.library.function
    if graph.node or functions:
        return _has_nodes(graph.node) if graph.node else functions[0].signature.name.isidentifier()
    return bool(re.fullmatch(rb"(\x12\x00)?\x22.\x08.{1,16}", wire, re.DOTALL))  # Only versions.


def _is_meta_graph(wire: bytes) -> bool:
    return _is_graph(schema.ShallowMetaGraph.FromString(wire).graph_def)


def message_kind(wire: bytes) -> str | None:
    tests: dict[str, Callable[[], bool]] = {
        "GraphDef": lambda: _is_graph(wire),
        # Before MetaGraphDef, since a run's cost graph decodes as that one's graph.
        "RunMetadata": lambda: _has_partitions(wire),
        "MetaGraphDef": lambda: _is_meta_graph(wire),
        "SavedModel": lambda: any(map(_is_meta_graph, schema.ShallowSavedModel.FromString(wire).meta_graphs)),
        "FunctionDef": lambda: _has_nodes(schema.ShallowFunction.FromString(wire).node_def),
    }
    for kind, test in tests.items():
        with suppress(DecodeError, UnicodeDecodeError):
            if test():
                return kind
    return None


def describe_damage(wire: bytes) -> str:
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
    return f"damaged{place}, or not {WANTED}"
