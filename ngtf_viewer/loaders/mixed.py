"""Tells which producers have dumped into a folder, without importing any of them."""

import re

from ngtf_viewer.files.folder import Folder

_BRIDGES = ("ngraph", "openvino")
_EITHER_BRIDGE = "ngraph or openvino"
# Only names that a compiler gives. A user's own model, or Grappler's files, may lie beside any dump.
_OWN_NAMES = {
    "xla": r"((before_)?mark_for_compilation(_\d+)?\.pb(txt)?|module_\d{4,}\..+_optimizations\.txt"
    r"|xla_compile_function_.+\.pbtxt)",
    "ngraph": r"ngraph_cluster_\d+\.pbtxt",
    "openvino": r"ovtf_cluster_\d+\.pbtxt",
    _EITHER_BRIDGE: r"(precapture|unmarked|marked|(de)?clustered|encapsulated)(_\d{4,})+\.pbtxt",
    "mindspore": r"(ir/)?(rank_\d+/)?(verbose_ir_files/)?[^/]+_\d{4,}\.ir",
    "onnxruntime": r"onnxruntime_\d+/session\.json",
    "mxnet": r"[^/]+-symbol\.json",
    "litert": r"litert_\d+/model\.tflite|ops_details\.json",
}
# These runtimes leave their files' names to the user, so those are told by how they start.
_OWN_CONTENT = {
    "onnxruntime": (b'"model_loading_', b"TraceSessionOptions] Session Options", b"] Node placements"),
    "litert": (b"not supported by GPU delegate", b"with delegate (TfLiteGpu"),
}
_TEXT_FILE = re.compile(r"(?!.*module_\d).*\.(txt|log|json)(\.gz)?")
# What these producers load is the user's own model, which may lie beside any dump.
MODEL_PRODUCERS = ("tensorflow", "keras", "tensorrt")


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
    """Return a gap if the folder mixes producers. `loaded` is the one whose files were read."""
    files = producers_in(folder)
    for file in (each for each in folder.top_level() if _TEXT_FILE.fullmatch(each.name)):
        for producer, signs in _OWN_CONTENT.items():
            if producer != loaded and any(sign in file.text_head for sign in signs):
                files.setdefault(producer, file.name)
                files.setdefault(loaded, "its files")
    if loaded not in MODEL_PRODUCERS and not (loaded in _BRIDGES and _EITHER_BRIDGE in files):
        files.setdefault(loaded, "its log" if loaded in _BRIDGES else "its files")
    found = [f"{producer} ({name})" for producer, name in files.items()]
    if len(found) < 2:
        return None
    return f"it mixes the dumps of {' and '.join(found)}; give each a folder of its own"
