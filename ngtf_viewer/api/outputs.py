"""Keeps an output from destroying a graph."""

import os
import re
from pathlib import Path

from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.files.folder import is_archive
from ngtf_viewer.files.foreign import model_kind
from ngtf_viewer.files.source import Source, from_file

# How this tool's pictures, pages and node maps start.
_OWN_OUTPUT = re.compile(
    rb"(?i:<!doctype html)|<\?xml[^>]*>\s*<!DOCTYPE svg|(strict )?digraph\b|\x89PNG|%PDF"
    rb'|\{\s*(\}|".*": "ngtf_)|\x80[\x02-\x05](\x95(?s:.{8}))?\}'
)
# A graph with one of these names may be too damaged to be told by its content.
_GRAPH_NAME = re.compile(r".*(\.(pb|pbtxt|meta|ir|onnx|ort|tflite|keras|h5|hlo)|-symbol\.json)(\.gz)?")


def refuse_replacing_a_graph(output: str | os.PathLike[str], *, by_graph_def: bool = False) -> None:
    """Refuse an output that holds a graph, a model or an archive. A GraphDef may replace its like."""
    if output == "-" or not os.path.isfile(output) or not os.path.getsize(output):
        return
    existing = from_file(Path(output))
    existing.on_damage = lambda message: None
    if _OWN_OUTPUT.match(existing.head) or (by_graph_def and _is_graph_def(existing)):
        return
    if _is_graph(existing) or is_archive(existing):
        what = "a graph" if _is_graph(existing) else "an archive"
        raise NgtfViewerError(f"{os.fspath(output)}: is {what}, which would be lost; choose another output")


def _is_graph_def(file: Source) -> bool:
    from ngtf_viewer.formats.graphdef.containers import is_run_metadata, looks_like_graph
    from ngtf_viewer.formats.graphdef.events import is_event_file
    from ngtf_viewer.formats.graphdef.json_graph import json_kind

    if is_event_file(file.head) or json_kind(file) or is_run_metadata(file):
        return False
    return looks_like_graph(file) or file.name.removesuffix(".gz").endswith((".pb", ".pbtxt", ".meta"))


def _is_graph(file: Source) -> bool:
    from ngtf_viewer.formats.graphdef.containers import looks_like_graph
    from ngtf_viewer.formats.mindspore_ir import entry_of
    from ngtf_viewer.loaders.mxnet.symbol import is_debug_text, is_symbol

    is_keras_json = file.text_head.lstrip().startswith(b"{") and b'"class_name"' in file.text_head
    # A MetaGraph starts with its version or its list of ops, which `looks_like_graph` does not know.
    is_meta_graph = re.match(rb"\x0a[\x80-\xff]{0,4}[\x00-\x7f]\x12", file.head)
    tests = (looks_like_graph, entry_of, is_symbol, is_debug_text, model_kind)
    return bool(_GRAPH_NAME.fullmatch(file.name) or is_keras_json or is_meta_graph) or any(
        test(file) for test in tests
    )
