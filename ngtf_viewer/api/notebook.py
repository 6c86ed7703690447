"""What a notebook shows of a dump: the report as text, then the page in a frame."""

import html

from ngtf_viewer.api import questions
from ngtf_viewer.api.inputs import LoadedDump
from ngtf_viewer.api.page import page
from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.export_options import ExportOptions
from ngtf_viewer.exporters.text.lines import INDENTS
from ngtf_viewer.limits import MB
from ngtf_viewer.words import printable

# The page is saved in the notebook, and Jupyter's server drops larger messages.
_MAX_PAGE_BYTES = 8 * MB
# Without this, a link within the frame would lead to the notebook's own address.
_OWN_BASE = '<head><base href="about:srcdoc">'
# The page has an origin of its own, so it cannot reach the notebook. Its help closes with a form.
_SANDBOX = "allow-scripts allow-downloads allow-forms"
_FRAME_STYLE = "width: 100%; height: 720px; box-sizing: border-box; border: 1px solid #8888"


def notebook_html(loaded: LoadedDump) -> str:
    """Return the report and the page as HTML.

    A part that cannot be made is replaced by its error, since a notebook would show a traceback.
    """
    try:
        lines = _report_lines(loaded)
    except NgtfViewerError as error:
        return _as_text([f"error: {error}"])
    try:
        frame = _frame(loaded)
    except NgtfViewerError as error:
        frame = _as_text([f"The page is left out: {error}"])
    return _as_text([*lines, *(f"warning: {each}" for each in dict.fromkeys(loaded.dump.warnings))]) + frame


def _report_lines(loaded: LoadedDump) -> list[str]:
    found: list[str] = []
    for line in questions.report(loaded, None).lines(brief=True):
        found += [""] if line.style == "heading" and found else []
        found.append(INDENTS.get(line.style, "") + line.text)
    return found


def _frame(loaded: LoadedDump) -> str:
    content = page(loaded, ExportOptions())
    if len(content) > _MAX_PAGE_BYTES:
        raise NgtfViewerError(f'it has {len(content) // MB} MB; write it with dump.export("page.html")')
    document = html.escape(content.decode().replace("<head>", _OWN_BASE, 1))
    attributes = f'title="ngtf-viewer" sandbox="{_SANDBOX}" style="{_FRAME_STYLE}"'
    return f'<iframe {attributes} srcdoc="{document}"></iframe>'


def _as_text(lines: list[str]) -> str:
    text = html.escape("\n".join(map(printable, lines)))
    return f'<pre style="white-space: pre-wrap">{text}</pre>'
