"""The only place where text enters a dot file. Graphviz expands backslashes and entities in it."""

import html
from collections.abc import Iterable
from typing import cast

import graphviz

from ngtf_viewer.words import printable, shorten

_MAX_LINE = 240


def shown(line: str) -> str:
    """Return a line as the picture shows it."""
    return shorten(printable(line), _MAX_LINE)


def _safe(lines: Iterable[str]) -> list[str]:
    return [shown(line).replace("\\", "\\\\") for line in lines]


def label(lines: Iterable[str]) -> str:
    """Return lines as an escaped label, which Graphviz will not take for HTML."""
    return cast(str, graphviz.nohtml("\\n".join(_safe(lines)).replace("&", "&amp;")))


def html_lines(lines: Iterable[str]) -> str:
    return "<BR/>".join(map(html.escape, _safe(lines)))
