"""Pictures from the `dot` program on PATH, for systems that pygraphviz has no wheel for."""

import math
import shutil
from collections.abc import Callable

from ngtf_viewer.errors import NgtfViewerError

_DPI = 96
_MAX_SIDE_PIXELS = 32_000  # Cairo's limit is 32,767.
_MAX_PIXELS = 200e6
_MARGIN_INCHES = 2


def draw(format: str, run: Callable[[list[str]], bytes]) -> tuple[float, bytes]:
    """Render with `dot`, and return the scale that was applied and the picture.

    `run` gives a command the graph as its input, and returns its output.
    """
    program = shutil.which("dot")
    if program is None:
        raise NgtfViewerError(
            f"drawing {format.upper()} needs Graphviz, and neither pygraphviz nor a `dot` on PATH was found; "
            "install your system's graphviz package, or write .html or .dot, which need neither"
        )
    if format != "png":
        return 1.0, run([program, f"-T{format}"])
    # The plain format starts with "graph SCALE WIDTH HEIGHT", in inches.
    sides = run([program, "-Tplain"]).split(maxsplit=4)[2:4]
    width, height = ((float(side) + _MARGIN_INCHES) * _DPI for side in sides)
    share = min(1, _MAX_SIDE_PIXELS / max(width, height), math.sqrt(_MAX_PIXELS / (width * height)))
    return share, run([program, "-Tpng", f"-Gdpi={_DPI * share}"])
