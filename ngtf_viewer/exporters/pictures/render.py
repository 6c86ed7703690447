"""Dot to SVG, PNG or PDF, through the Graphviz inside pygraphviz."""

import html
import os
import re
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from ngtf_viewer.errors import NgtfViewerError, Warn

# Without any font, Graphviz draws empty squares and reports success. So one comes with this package.
_FONT_PACKAGE = "font_source_sans_pro"
_FONT_CONFIG = """<fontconfig>
<include ignore_missing="yes">{system}</include>
<dir>{fallback}</dir>
<cachedir prefix="xdg">fontconfig</cachedir>
</fontconfig>"""


class LayoutFailed(NgtfViewerError):
    """A coarser drawing may still succeed."""


def render(dot: str, format: str, seconds: float, warn: Warn) -> bytes:
    # By path, since -m would import from the working directory, which may be a dump.
    command = [sys.executable, str(Path(__file__).with_name("graphviz_child.py")), format, str(seconds)]
    with tempfile.TemporaryDirectory() as scratch:
        environment = {**os.environ, **_font_settings(Path(scratch))}
        try:
            child = subprocess.run(
                command, input=dot.encode(), capture_output=True, timeout=seconds, env=environment
            )
        except subprocess.TimeoutExpired:
            raise LayoutFailed(f"Graphviz took over {seconds:g} s") from None
    if child.returncode:
        last_words = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise LayoutFailed(f"Graphviz failed ({last_words or f'status {child.returncode}'})")
    share, _, picture = child.stdout.partition(b"\n")
    if float(share) < 1:
        warn(f"too large for a PNG, so it is at {float(share):.0%} of its size; SVG has no such limit")
    # A fixed date of the same length makes a PDF the same every time, and moves none of its offsets.
    return (
        re.sub(rb"(?<=/CreationDate \(D:)\d{14}", b"19700101000000", picture) if format == "pdf" else picture
    )


def _font_settings(scratch: Path) -> dict[str, str]:
    fonts = find_spec(_FONT_PACKAGE)
    if sys.platform != "linux" or not fonts or not fonts.origin:
        return {}
    system = os.environ.get("FONTCONFIG_FILE", "/etc/fonts/fonts.conf")
    config = _FONT_CONFIG.format(
        system=html.escape(system), fallback=html.escape(str(Path(fonts.origin).parent))
    )
    (scratch / "fonts.conf").write_text(config, encoding="utf-8")
    return {"FONTCONFIG_FILE": str(scratch / "fonts.conf")}
