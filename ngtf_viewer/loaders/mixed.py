"""Tells from file names alone which producers have dumped into a folder, so that none need be imported."""

import re

from ngtf_viewer.files.folder import Folder

_BRIDGES = ("ngraph", "openvino")
_EITHER_BRIDGE = "ngraph or openvino"
# Only names that a compiler gives. A user's own model, or Grappler's files, may lie beside any dump.
_OWN_NAMES = {
    "xla": r"((before_)?mark_for_compilation(_\d+)?\.pb(txt)?|module_\d{4,}\..+_optimizations\.txt)",
    "ngraph": r"ngraph_cluster_\d+\.pbtxt",
    "openvino": r"ovtf_cluster_\d+\.pbtxt",
    _EITHER_BRIDGE: r"(precapture|unmarked|marked|(de)?clustered|encapsulated)(_\d{4,})+\.pbtxt",
    "mindspore": r"(ir/)?(rank_\d+/)?(verbose_ir_files/)?[^/]+_\d{4,}\.ir",
    "onnxruntime": r"onnxruntime_\d+/session\.json",
    "mxnet": r"[^/]+-symbol\.json",
    "litert": r"litert_\d+/model\.tflite",
}


def producers_in(folder: Folder) -> dict[str, str]:
    """Return each producer that has dumped here, with the name of one of its files."""
    names = [file.name.removesuffix(".gz") for file in folder.files]
    found = {
        producer: name
        for producer, pattern in _OWN_NAMES.items()
        if (name := next(filter(re.compile(pattern).fullmatch, names), None))
    }
    if found.keys() & _BRIDGES:
        found.pop(_EITHER_BRIDGE, None)
    return found


def mixture_in(folder: Folder, loaded: str) -> str | None:
    """Return the gap that it is for several producers' dumps to share the folder."""
    files = producers_in(folder)
    if loaded in _BRIDGES and not files.keys() & {*_BRIDGES, _EITHER_BRIDGE}:
        files[loaded] = "its log"
    found = [f"{producer} ({name})" for producer, name in files.items()]
    if len(found) < 2:
        return None
    return f"it mixes the dumps of {' and '.join(found)}; give each a folder of its own"
