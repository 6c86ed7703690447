"""What an export can be asked for. Apart from the exporters, so that --help needs none of them."""

import os
import re
from typing import NamedTuple

PICTURES = ("dot", "svg", "png", "pdf")
FORMATS = (*PICTURES, "html", "tensorboard")
CHARTS = ("time", "arithmetic", "bytes", "memory")
# The model's layers, and then the outline of the graph, coarsest first.
DETAILS = ("model", "clusters", "overview", "blocks", "layers", "nodes")
LAYOUT_SECONDS = 20.0
# Extensions that mean a file. Any other may be part of a folder's name, as in run.v2.
_OTHER_FILES = re.compile(
    "jpe?g|jpe|jfif|jp2|jxl|gif|bmp|tiff?|webp|avif|hei[cf]|ico|tga|p[pgbn]m|apng|svgz|e?ps|[ew]mf|xdot|xhtml"
    "|graphml|gml|gexf|drawio|mmd|tex|md|txt|[ct]sv|json|xml|ya?ml|docx?|pptx?|xlsx?"
    "|pb|pbtxt|meta|ir|onnx|tflite|keras|h5|pkl|np[yz]|zip|tar|t?gz|xz|bz2|zst"
)


class ExportOptions(NamedTuple):
    graph: str | None = None
    pass_name: str | None = None
    detail: str | None = None
    focus: str | None = None
    radius: int = 2
    only_cluster: str | None = None
    between: tuple[str, str] | None = None
    keep_scopes: bool = False
    timeout: float = LAYOUT_SECONDS
    # Two runs' tensors, for the page.
    runs: tuple[str, str] | None = None
    chart: str | None = None
    # The folder of the user's code, for the page.
    source: str | os.PathLike[str] | None = None


def format_of(output: str | os.PathLike[str]) -> str:
    """Return the format that an output's name asks for, which may be one that cannot be written."""
    _, dot, extension = os.path.basename(output).lower().rpartition(".")
    extension = {"gv": "dot", "htm": "html"}.get(extension, extension) if dot else ""
    is_other_file = _OTHER_FILES.fullmatch(extension) and not os.path.isdir(output)
    return extension if extension in FORMATS or is_other_file else "tensorboard"
