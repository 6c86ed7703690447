"""Rewrites a graph file so that nothing but the intended change is lost, or refuses."""

import gzip
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from google.protobuf import text_format

from ngtf_viewer.errors import Warn
from ngtf_viewer.files.source import GZIP_MAGIC, Source
from ngtf_viewer.formats.graphdef import rewrite
from ngtf_viewer.formats.graphdef.containers import decoding, describe_lost, read_container
from ngtf_viewer.formats.graphdef.events import is_event_file
from ngtf_viewer.formats.graphdef.json_graph import json_kind
from ngtf_viewer.formats.graphdef.schema import container_class

_LEADING_COMMENTS = re.compile(rb"(?:[ \t]*(?:#.*)?\n)*")
_COMMENT = re.compile(rb"""^[^"'#\n]*(?:(?:"[^"\\\n]*"|'[^'\\\n]*')[^"'#\n]*)*#""", re.MULTILINE)
_IS_TEXT = {".pbtxt": True, ".pb": False}


def rewritten(
    source: Source, output: Path, warn: Warn, *, names: bool, colocations: bool, weights: bool
) -> tuple[bytes, Counter[str]]:
    """The new file's content, and a count of each kind of change.

    It keeps the input's format, unless the output's name changes the extension to .pb or .pbtxt.
    """
    if is_event_file(source.head):
        raise source.error("an event file cannot be rewritten; use `ngtf-viewer export` to make a new one")
    if json_kind(source):
        raise source.error("a graph in JSON cannot be rewritten; use the .pb or .pbtxt that it was made from")
    container = read_container(source, weights=True)
    if container.kind == "RunMetadata":
        raise source.error("a RunMetadata cannot be rewritten, since its times and costs also name the nodes")
    if container.lost:
        raise source.error(f"not rewritten, since that would lose unknown {describe_lost(container.lost)}")
    with decoding(source):
        message = container_class(container.kind).FromString(container.wire)

    changes: Counter[str] = Counter()
    for holder in message.meta_graphs if container.kind == "SavedModel" else [message]:
        graph = getattr(holder, "graph_def", holder)
        if colocations:
            changes["_class attribute"] += rewrite.strip_class(graph)
        if weights:
            changes["weight tensor"] += rewrite.strip_weights(graph)
        if names and container.kind != "FunctionDef":
            changes["stale _class reference"] += rewrite.drop_stale_colocations(graph)
            given = rewrite.sanitize(graph)
            changes["name"] += len(given)
            if given and holder is not graph:
                _rename_outside_graph(holder, given, source)

    suffix = _suffix(output.name)
    as_text = container.is_text if suffix == _suffix(source.name) else _IS_TEXT.get(suffix, container.is_text)
    if as_text == container.is_text and not changes.total():
        data = source.read()
    elif as_text:
        data = _comments(source, warn) if container.is_text else b""
        data += _as_text(message, source)
    else:
        data = message.SerializeToString(deterministic=True)
    return (gzip.compress(data, mtime=0) if _is_gzipped(source, output) else data), +changes


def _suffix(name: str) -> str:
    return Path(name.removesuffix(".gz")).suffix


def _is_gzipped(source: Source, output: Path) -> bool:
    if output.name != source.basename:
        return output.suffix == ".gz"
    with source.open() as stored:
        return stored.read(len(GZIP_MAGIC)) == GZIP_MAGIC


def _comments(source: Source, warn: Warn) -> bytes:
    """The comments above the first field. Later ones have no place in a message."""
    text = b"".join(source.text_chunks())
    leading = _LEADING_COMMENTS.match(text)
    assert leading
    if text.find(b"#", leading.end()) >= 0 and _COMMENT.search(text, leading.end()):
        warn(f"{source.label}: comments below the first field are not in the rewritten file")
    return leading[0] if b"#" in leading[0] else b""


def _as_text(message: Any, source: Source) -> bytes:
    size = message.ByteSize()
    message.DiscardUnknownFields()
    if message.ByteSize() != size:
        raise source.error("not rewritten: it has unknown fields, which text cannot hold; write a .pb file")
    return text_format.MessageToString(message).encode()


def _rename_outside_graph(meta_graph: Any, given: Mapping[str, str], source: Source) -> None:
    """Keep signatures, savers and collections pointing at their nodes."""

    def update(message: Any, *fields: str) -> None:
        for field in fields:
            if text := getattr(message, field):
                setattr(message, field, rewrite.rename_reference(text, given))

    infos = [asset.tensor_info for asset in meta_graph.asset_file_def]
    for signature in meta_graph.signature_def.values():
        infos += [*signature.inputs.values(), *signature.outputs.values()]
    while infos:
        info = infos.pop()
        update(info, "name")
        update(info.coo_sparse, "values_tensor_name", "indices_tensor_name", "dense_shape_tensor_name")
        infos += info.composite_tensor.components
    update(meta_graph.saver_def, "filename_tensor_name", "save_tensor_name", "restore_op_name")
    for key, collection in meta_graph.collection_def.items():
        for index, text in enumerate(collection.node_list.value):
            collection.node_list.value[index] = rewrite.rename_reference(text, given)
        opaque = b"\n".join(
            [*collection.bytes_list.value, *(each.value for each in collection.any_list.value)]
        )
        for word in re.findall(rb"(?<![\w./])_[\w./>-]*", opaque):
            if word.decode() in given:
                raise source.error(
                    f"not rewritten: collection {key!r} refers to {word.decode()}, and is opaque"
                )
