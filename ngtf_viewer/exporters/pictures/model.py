"""How the boxes of the model look: their heat, the mark of the costliest, and the pins of the findings."""

import textwrap

from ngtf_viewer.exporters.palette import PIN_COLOUR, heat_fill
from ngtf_viewer.exporters.pictures.labels import html_lines
from ngtf_viewer.exporters.pictures.styles import HOST_FILL
from ngtf_viewer.views.drawing import Box, Drawing, Kind

# It is scaled down if it would not fit 1280 by 800 pixels.
PAGE = {"size": "13.3,8.3", "pad": "0.15", "ranksep": "0.2"}
MARKED = {"color": "#222222", "penwidth": "3"}
_FINDING_WIDTH = 125
_MOST_FINDING_LINES = 2
_TABLE = '<TABLE BORDER="0" CELLSPACING="0" CELLPADDING="1">{}</TABLE>'.format


def most_heat(drawing: Drawing) -> float:
    return max(box.summary.share or 0 for box in drawing.boxes if box.summary)


def lines_of(box: Box) -> list[str]:
    """Return all of a box's text, to size it by."""
    assert box.summary
    title, _, mark, pins, _ = box.summary
    return [
        *(f"{line}  " for line in title),
        *box.lines,
        *[mark] * bool(mark),
        *(f"{n}    {text}" for n, text in pins),
    ]


def _small(text: str, colour: str = "black") -> str:
    return f'<FONT COLOR="{colour}" POINT-SIZE="11">{text}</FONT>'


def label_of(box: Box, bar: str) -> str:
    assert box.summary
    title, _, mark, pins, _ = box.summary
    cells = [html_lines(title) if box.kind in (Kind.MINOR, Kind.GONE) else f"<B>{html_lines(title)}</B>"]
    cells += [_small(html_lines(box.lines))] * bool(box.lines)
    cells += [_small(f"<B>{mark}</B>")] * bool(mark) + [bar] * bool(bar)
    rows = [f"<TD>{cell}</TD>" for cell in cells]
    for number, text in pins:
        words = _small(f"<B>{html_lines([f'{number}. {text}'])}</B>", "white")
        rows.append(f'<TD BGCOLOR="{PIN_COLOUR}" STYLE="ROUNDED" CELLPADDING="2">{words}</TD>')
    return f"<{_TABLE(''.join(f'<TR>{row}</TR>' for row in rows))}>"


def style_of(box: Box, drawing: Drawing) -> dict[str, str]:
    assert box.summary
    style = {"margin": "0.08,0.02"}
    if drawing.measure and not box.has_failure:
        share = box.summary.share
        style["fillcolor"] = HOST_FILL if share is None else heat_fill(share, most_heat(drawing))
    return style | (MARKED if box.summary.mark and not (box.is_troubled or box.has_failure) else {})


def finding_lines(drawing: Drawing) -> list[list[str]]:
    return [
        textwrap.wrap(each, _FINDING_WIDTH, max_lines=_MOST_FINDING_LINES, placeholder=" …")
        for each in drawing.findings
    ]


def findings_table(drawing: Drawing) -> str:
    """Return what to change first, under the numbers of the pins."""
    rows = [
        f'<TR><TD ALIGN="RIGHT" VALIGN="TOP">{_small(f"<B>{number}.</B>", PIN_COLOUR)}</TD>'
        f'<TD ALIGN="LEFT" BALIGN="LEFT">{_small(html_lines(lines), PIN_COLOUR)}</TD></TR>'
        for number, lines in enumerate(finding_lines(drawing), 1)
    ]
    return _TABLE("".join(rows)) if rows else ""
