"""Joins the page's template, style, scripts and data into one file."""

import base64
import html
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ngtf_viewer.analysis.traversal import sources_first
from ngtf_viewer.words import printable

_WEB = Path(__file__).with_name("web")
_STYLES = ("page.css", "report.css", "sides.css", "charts.css")
# The only forms of import and export that the scripts may use.
_IMPORT = re.compile(r'^import (\{[^}]*\}) from "\./(\w+)\.js";$', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:async )?(?:function|class|const) (\w+))", re.MULTILINE)


def _asset(name: str) -> str:
    return (_WEB / name).read_text(encoding="utf-8")


def _script() -> str:
    """Bundle the JavaScript modules in dependency order, each as a function that returns its exports."""
    parts = []
    for module in sources_first(
        ["main"], lambda name: (each[1] for each in _IMPORT.findall(_asset(f"{name}.js")))
    ):
        source = _IMPORT.sub(r"const \1 = \2Module;", _asset(f"{module}.js"))
        exports = ", ".join(name for _, name in _EXPORT.findall(source))
        body = _EXPORT.sub(r"\1", source)
        parts.append(f"const {module}Module = (() => {{\n{body}return {{ {exports} }};\n}})();\n")
    return "".join(parts)


def _data(id: str, text: str) -> str:
    return f'<script type="text/plain" id="{id}">{text}</script>'


def _first_chunks(manifest: dict[str, Any]) -> list[int]:
    graph = next(each for each in manifest["graphs"] if each["id"] == manifest["mainGraph"])
    view = graph["views"][graph["mainView"]]
    return sorted({view["structure"], view["changes"], graph["report"], graph["layers"]})


def page_html(manifest: dict[str, Any], chunks: Iterable[bytes]) -> bytes:
    """Return the whole page. Apart from the escaped title, a dump's data is base64 or JSON without "<"."""
    first = _first_chunks(manifest)
    data = {
        index: _data(f"chunk{index}", base64.b64encode(chunk).decode()) for index, chunk in enumerate(chunks)
    }
    contents = _data("manifest", json.dumps(manifest | {"firstChunks": first}).replace("<", "\\u003c"))
    slots = {
        "title": html.escape(printable(manifest["title"])),
        "style": f"<style>{''.join(map(_asset, _STYLES))}</style>",
        "first_data": "\n".join([contents, *map(data.pop, first)]),
        "other_data": "\n".join(data.values()),
        "script": f'<script type="module" async>{_script()}</script>',
    }
    return re.sub(r"\{\{(\w+)\}\}", lambda slot: slots[slot[1]], _asset("page.html")).encode()
