"""Names for files that are mistaken for graphs, each with what to do."""

import re
from collections.abc import Mapping, Sequence

from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.files.source import Source

_UNREAD = "which this tool does not read"
_WEIGHTS = "which holds weights but no graph"
_USE_SOURCE = "if it was converted from TensorFlow, open that SavedModel or GraphDef"

_CHECKPOINT = f"part of a checkpoint, {_WEIGHTS}; use the .meta file or a SavedModel"
_CORE_ML = f"a Core ML model, {_UNREAD}; {_USE_SOURCE}"
_SAVE_AGAIN = 'model.save("m.keras") or model.export("saved")'
_HDF5 = f"an HDF5 file, {_UNREAD}; if it is a Keras model, load it in Keras and run {_SAVE_AGAIN}"
_KERAS_WEIGHTS = f"a Keras weights file (HDF5), {_WEIGHTS}; run {_SAVE_AGAIN}"
_MLIR = f"MLIR (such as StableHLO), {_UNREAD}; open the SavedModel or GraphDef that it was made from"
_ONNX = "an ONNX model; `ngtf-viewer report` reads one that is saved as a binary .onnx file"
_PYTORCH = f"a PyTorch file, {_UNREAD}; view it with Netron, or print torch.export.export(model, inputs)"
_TENSORRT = (
    f"a TensorRT engine, {_UNREAD}; use trtexec --dumpLayerInfo, or open TF-TRT's converted SavedModel"
)

# Signatures that no graph can start with.
_MAGIC_NUMBERS = {
    rb"\x89HDF": _HDF5,
    rb'....\x00{4}\{"': f"a safetensors file, {_WEIGHTS}; export the model that uses them as a SavedModel",
    rb"GGUF": f"a GGUF model, {_WEIGHTS}; list its tensors with gguf-dump",
    rb"[fp]trt": _TENSORRT,
    rb"ML\xefR": _MLIR,
    rb"\x80[\x02-\x05](\x95.{8})?\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20": _PYTORCH,
    rb"PK\x03\x04.{26}[ -~]*/data\.pkl": _PYTORCH,
}
_BINARY_MODELS = {
    rb"....TFL3": "a LiteRT (TensorFlow Lite) model; `ngtf-viewer report` reads it",
    rb"....ET\d\d": f"an ExecuTorch program, {_UNREAD}; view it with Netron",
    # The version, then the description with its first input's name.
    rb"\x08[\x02-\x1f]\x12[\x80-\xff]*[\x00-\x7f]\x0a[\x80-\xff]*[\x00-\x7f]\x0a.[ -~]+[\x12\x1a]": _CORE_ML,
    # ir_version, then printable producer fields, then the graph (field 7) or an opset (field 8).
    rb"\x08[\x01-\x1f]([\x12\x1a\x22\x32][\x00-\x7f][ -~]*?|\x28.)*[\x3a\x42]": _ONNX,
    rb"\x80[\x02-\x05].*torch[.\n\x94]": _PYTORCH,
    rb"\x12\x01\x00{6}": f"an MXNet parameter file, {_WEIGHTS}; use the -symbol.json beside it",
}
_TEXT_MODELS = {
    rb"model_checkpoint_path:": _CHECKPOINT,
    rb"ir_version: ?\d": _ONNX,
    rb"HloModule\s": "an HLO module; `ngtf-viewer report` reads it",
    rb"(<\?xml[^>]*>\s*)?<net\s": f"an OpenVINO IR model, {_UNREAD}; {_USE_SOURCE}",
    rb'(//.*\n\s*)*(module (@|\{|attributes)|func\.func |"builtin\.module"|#\w+ = (loc|affine_map)\b)': _MLIR,
}
# For formats that have no signature, or that may have a header before it.
_MODEL_NAMES = {
    r".*\.weights\.h5": _KERAS_WEIGHTS,
    r".*\.data-\d+-of-\d+": _CHECKPOINT,
    r"_CHECKPOINT_METADATA|manifest\.ocdbt": f"part of an Orbax checkpoint, {_WEIGHTS}; export a SavedModel",
    r".*\.mlmodel|coremldata\.bin": _CORE_ML,
    r".*\.(engine|plan|trt)": _TENSORRT,
    r".*\.mlir(bc)?": _MLIR,
}
_OTHER_TEXT = {
    rb"version https://git-lfs": "a Git LFS pointer; fetch the real file with `git lfs pull`",
    rb"(?is)(<\?xml[^>]*>\s*)?<(!doctype html|html|head|body)": "an HTML page; did a download fail?",
    rb"(strict )?digraph\b": "a Graphviz dot file; use the .pbtxt beside it",
}
_OTHER_BINARY = {
    rb"\s*<\?xml": "an XML file",
    rb"\x93NUMPY": "a NumPy array; `ngtf-viewer compare` reads a folder of those",
    rb"\x80[\x02-\x05]": "a Python pickle; if it is a node map, pass it with --cluster",
    rb"\x89PNG|\xff\xd8\xff|%PDF": "a picture or a PDF",
}
# Files by which an archive or a folder is, as a whole, one model.
_PACKAGE_MEMBERS = {
    r"data\.pkl|archive_format|serialized_exported_program\.json": _PYTORCH,
    r"Data/com\.apple\.CoreML/.*|coremldata\.bin": _CORE_ML,
}
# Text in which each letter has NUL bytes beside it. It is only named in an error, never decoded.
_WIDE_TEXT = re.compile(rb"\x00{0,3}(?:[\t-\r\x1b -~]\x00{1,3}){8}")
_TABLE_FOOTER = bytes.fromhex("57fb808b247547db")
_MOST_FILES_TO_TRY = 200


def _by_start(signs: Mapping[bytes, str], start: bytes, flags: int = re.DOTALL) -> str | None:
    return next((kind for pattern, kind in signs.items() if re.match(pattern, start, flags)), None)


def _by_name(names: Mapping[str, str], name: str) -> str | None:
    return next((kind for pattern, kind in names.items() if re.fullmatch(pattern, name)), None)


def model_kind(source: Source) -> str | None:
    return (
        _by_name(_MODEL_NAMES, source.basename)
        or _by_start(_TEXT_MODELS, source.text_head.lstrip(), flags=0)
        or (_CHECKPOINT if _ends_like_a_table(source) else None)
        or _by_start(_MAGIC_NUMBERS | _BINARY_MODELS, source.head[:128])
    )


def foreign_kind(source: Source) -> str | None:
    """Say what a file is, if it is of a kind that holds no graph that can be read."""
    text = source.text_head.lstrip()
    if not text:
        return "empty"
    return _by_start(_OTHER_TEXT, text) or model_kind(source) or _by_start(_OTHER_BINARY, source.head[:128])


def encoding_error(source: Source) -> NgtfViewerError | None:
    if _WIDE_TEXT.match(source.text_head):
        return source.error("is UTF-32, or UTF-16 without a byte-order mark; save the file as UTF-8")
    return None


def refuse_by_signature(source: Source) -> None:
    """Refuse a file that is certainly no graph, before gigabytes of its weights are read."""
    if _by_start(_MAGIC_NUMBERS, source.head[:128]):
        raise not_a(source, "a graph")
    if error := encoding_error(source):
        raise error


def foreign_content(files: Sequence[Source]) -> str | None:
    """Say what a folder or an archive is or holds, if that is a model in a format that is not read."""
    for file in files:
        if kind := _by_name(_PACKAGE_MEMBERS, file.name):
            return f"is {kind}"
    for file in [file for file in files if "/" not in file.name][:_MOST_FILES_TO_TRY]:
        if file.name.endswith(".keras"):
            return f"holds {file.name}, a Keras model; name that file"
        if kind := model_kind(file):
            return f"holds {file.name}, {kind}"
    return None


def _ends_like_a_table(source: Source) -> bool:
    with source.open() as stored:
        stored.seek(max(0, source.size - len(_TABLE_FOOTER)))
        return stored.read() == _TABLE_FOOTER


def not_a(source: Source, wanted: str) -> NgtfViewerError:
    """Return the error for a file that is not what was wanted, saying what it is if that can be told."""
    kind = foreign_kind(source)
    if kind:
        return source.error(f"the file is {kind}")
    return encoding_error(source) or source.error(
        f"not {wanted}", line=1 if looks_like_text(source) else None
    )


def looks_like_text(source: Source) -> bool:
    return not re.search(rb"[\x00-\x08\x0e-\x1a]", source.text_head[:4096])
