"""Graphs as JSON: protobuf's own mapping, and the graph models of TensorFlow.js."""

import re
from typing import Any

from ngtf_viewer.files.json_file import json_head, read_json, well_formed
from ngtf_viewer.files.source import Source
from ngtf_viewer.formats.graphdef.schema import container_class
from ngtf_viewer.words import shorten

TFJS = "TensorFlow.js model"
# By the start of the file. Protobuf writes keys in camel case, or on request as they are declared.
_SIGNS = {
    TFJS: r'(?s).*("format": ?"graph-model"|"modelTopology": ?\{ ?"(node|library|versions)":)',
    "SavedModel": r'\{ ?"(saved_?model_?schema_?version|meta_?graphs)":',
    "MetaGraphDef": r'\{ ?"(meta_?info_?def|graph_?def|collection_?def|asset_?file_?def)":',
    "GraphDef": r'(?s)\{ ?"(node|library|versions?|debug_?info)":(?=.*"(op|attr)":)(?=.*\[ ?\{)',
}


def json_kind(source: Source) -> str | None:
    """Return the kind of message that the file holds as JSON, if it does."""
    if not source.text_head.lstrip().startswith((b"{", b"/")):
        return None
    head = re.sub(r"\s+", " ", json_head(source)).replace('" :', '":')
    if not head.startswith("{"):
        return None
    return next((kind for kind, sign in _SIGNS.items() if re.match(sign, head, re.IGNORECASE)), None)


def json_to_wire(source: Source, kind: str, skipped: list[str]) -> bytes:
    """Convert a graph in JSON to wire format.

    A TensorFlow.js model comes as a MetaGraph. `skipped` gets the first thing that the schema lacks.
    """
    from google.protobuf.json_format import Error

    content = read_json(source)
    message_class = container_class("MetaGraphDef" if kind == TFJS else kind)
    with well_formed(source, f"a {kind} in JSON"):
        if kind == TFJS:
            content = _as_meta_graph(content)
        try:
            message = _parse(content, message_class(), skip_unknown=False)
        except Error as unknown:
            try:
                message = _parse(content, message_class(), skip_unknown=True)
            except Error as error:
                raise ValueError(_cause(error)) from error
            skipped.append(_cause(unknown))
        return bytes(message.SerializeToString())


def _parse(content: Any, message: Any, skip_unknown: bool) -> Any:
    from google.protobuf.json_format import ParseDict

    try:
        return ParseDict(content, message, ignore_unknown_fields=skip_unknown)
    except SystemError as error:
        # Protobuf's C extension fails in this way on a lone surrogate.
        raise ValueError("a key or a name is not valid Unicode") from error


def _as_meta_graph(model: Any) -> dict[str, Any]:
    # Older converters keep the signature with the user's metadata.
    signature = model.get("signature") or (model.get("userDefinedMetadata") or {}).get("signature")
    has_outputs = isinstance(signature, dict) and signature.get("outputs")
    return {"graphDef": model["modelTopology"], "signatureDef": {"default": signature} if has_outputs else {}}


def _cause(error: Exception) -> str:
    """Return protobuf's message without the chain of enclosing fields and the list of known ones."""
    first_line = str(error).partition("\n")[0]
    return shorten(re.sub(r"Failed to parse \w+ field: ", "", first_line).rstrip(". "), 200)
