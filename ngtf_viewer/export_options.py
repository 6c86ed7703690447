"""What an export can be asked for. Apart from the exporters, so that --help needs none of them."""

import os
from typing import NamedTuple

PICTURES = ("dot", "svg", "png", "pdf")
FORMATS = (*PICTURES, "html", "tensorboard")
# Coarsest first.
DETAILS = ("clusters", "overview", "blocks", "layers", "nodes")
LAYOUT_SECONDS = 20.0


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


def format_of(output: str | os.PathLike[str]) -> str:
    extension = os.path.splitext(output)[1][1:].lower()
    return {"gv": "dot", "htm": "html"}.get(extension, extension if extension in FORMATS else "tensorboard")
