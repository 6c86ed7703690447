"""Dot to SVG, PNG or PDF, through the Graphviz inside pygraphviz, or else the system's."""

import html
import os
import re
import subprocess
import sys
import tempfile
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from ngtf_viewer.errors import NgtfViewerError, Warn
from ngtf_viewer.exporters.pictures import system_dot

# Without any font, Graphviz draws empty squares and reports success. So one comes with this package.
_FONT_PACKAGE = "font_source_sans_pro"
_FONT_CONFIG = """<fontconfig>
<include ignore_missing="yes">{system}</include>
<dir>{fallback}</dir>
<cachedir prefix="xdg">fontconfig</cachedir>
</fontconfig>"""


class LayoutFailed(NgtfViewerError):
    """Graphviz could not lay out a drawing. A coarser one may still succeed."""


def has_pygraphviz() -> bool:
    """Whether pygraphviz is installed. Wrapping into columns needs it, to join them after the layout."""
    return find_spec("pygraphviz") is not None


def render(dot: str, format: str, seconds: float, warn: Warn) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        environment = {**os.environ, **_font_settings(Path(scratch))}
        run = partial(_run, dot=dot, format=format, seconds=seconds, environment=environment)
        if has_pygraphviz():
            # By path, since -m would import from the working directory, which may be a dump.
            child = str(Path(__file__).with_name("graphviz_child.py"))
            first_line, _, picture = run([sys.executable, child, format, str(seconds)]).partition(b"\n")
            share = float(first_line)
        else:
            share, picture = system_dot.draw(format, run)
    if share < 1:
        warn(f"too large for a PNG, so it is at {share:.0%} of its size; SVG has no such limit")
    # A fixed date of the same length makes a PDF the same every time, and moves none of its offsets.
    return (
        re.sub(rb"(?<=/CreationDate \(D:)\d{14}", b"19700101000000", picture) if format == "pdf" else picture
    )


def _run(command: list[str], dot: str, format: str, seconds: float, environment: dict[str, str]) -> bytes:
    try:
        child = subprocess.run(
            command, input=dot.encode(), capture_output=True, timeout=seconds, env=environment
        )
    except subprocess.TimeoutExpired:
        raise LayoutFailed(f"Graphviz took over {seconds:g} s") from None
    if not child.returncode:
        return child.stdout
    complaint = child.stderr.decode(errors="replace").strip()
    if f'Format: "{format}" not recognized' in complaint:
        raise NgtfViewerError(
            f"{command[0]} cannot write {format.upper()}; install Graphviz's Cairo plugin, or write .svg"
        )
    last_words = complaint.rpartition("\n")[2]
    raise LayoutFailed(f"Graphviz failed ({last_words or f'status {child.returncode}'})")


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
