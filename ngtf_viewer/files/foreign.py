"""Names for files that are mistaken for graphs."""

import re

from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.files.source import Source

_CHECKPOINT = "part of a checkpoint, which holds weights but no graph; use the .meta file or a SavedModel"
_TEXT_SIGNS = {
    rb"version https://git-lfs": "a Git LFS pointer; fetch the real file with `git lfs pull`",
    rb"(?is)(<\?xml[^>]*>\s*)?<(!doctype html|html|head|body)": "an HTML page; did a download fail?",
    rb"<\?xml": "an XML file",
    rb"model_checkpoint_path:": _CHECKPOINT,
    rb"(strict )?digraph\b": "a Graphviz dot file; use the .pbtxt beside it",
    rb"ir_version: ?\d": "an ONNX model, which this tool does not read",
}
_BINARY_SIGNS = {
    rb"....TFL3": "a TensorFlow Lite model, which this tool does not read",
    # ir_version, then printable producer fields, then the graph (field 7) or an opset (field 8).
    rb"\x08[\x01-\x1f]([\x12\x1a\x22\x32][\x00-\x7f][ -~]*?|\x28.)*[\x3a\x42]": (
        "an ONNX model, which this tool does not read"
    ),
    rb"\x89HDF": "an HDF5 (Keras) file; export a SavedModel or a GraphDef from it",
    rb"\x93NUMPY": "a NumPy array; `ngtf-viewer compare` reads a folder of those",
    rb"\x80[\x02-\x05]": "a Python pickle; if it is a node map, pass it with --cluster",
    rb"\x89PNG|\xff\xd8\xff|%PDF": "a picture or a PDF",
}
_TABLE_FOOTER = bytes.fromhex("57fb808b247547db")


def foreign_kind(source: Source) -> str | None:
    text = source.text_head.lstrip()
    if not text:
        return "empty"
    for pattern, kind in _TEXT_SIGNS.items():
        if re.match(pattern, text):
            return kind
    if _ends_like_a_table(source) or re.search(r"\.data-\d+-of-\d+$", source.name):
        return _CHECKPOINT
    for pattern, kind in _BINARY_SIGNS.items():
        if re.match(pattern, source.head[:128], re.DOTALL):
            return kind
    return None


def _ends_like_a_table(source: Source) -> bool:
    with source.open() as stored:
        stored.seek(max(0, source.size - len(_TABLE_FOOTER)))
        return stored.read() == _TABLE_FOOTER


def not_a(source: Source, wanted: str) -> NgtfViewerError:
    """The error for a file that is not what was wanted, saying what it is if that can be told."""
    kind = foreign_kind(source)
    if kind:
        return source.error(f"the file is {kind}")
    return source.error(f"not {wanted}", line=1 if looks_like_text(source) else None)


def looks_like_text(source: Source) -> bool:
    return not re.search(rb"[\x00-\x08\x0e-\x1a]", source.text_head[:4096])
