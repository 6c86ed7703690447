"""A picture's title, over a key to what the picture holds."""

from collections.abc import Mapping

from ngtf_viewer.exporters.palette import CHANGE_COLOURS, FUSED_COLOUR, TROUBLE_COLOUR, Colour, heat_fill
from ngtf_viewer.exporters.pictures import model, styles
from ngtf_viewer.exporters.pictures.labels import html_lines
from ngtf_viewer.views.drawing import Box, Drawing, Kind
from ngtf_viewer.views.kernels import KIND_NAMES
from ngtf_viewer.views.times import time_caption

_KEYS_PER_ROW = 5
_RAMP_STEPS = 7

# A table cell, and what it means.
Key = tuple[str, str]


def caption(drawing: Drawing, colours: Mapping[str, Colour], room_below: int = 4) -> str:
    """Return the graph's label, which takes no part in the layout."""
    keys = _fill_keys(drawing, colours) + _mark_keys(drawing)
    cells = [f'{key}<TD ALIGN="LEFT"><FONT POINT-SIZE="10">{text}  </FONT></TD>' for key, text in keys]
    title = html_lines([drawing.scene.title])
    notes = html_lines(filter(None, [time_caption(drawing.scene), drawing.caption]))
    lines = ["".join(cells[start : start + _KEYS_PER_ROW]) for start in range(0, len(cells), _KEYS_PER_ROW)]
    lead = '<TD ALIGN="RIGHT"><FONT POINT-SIZE="10">Legend: </FONT></TD>'
    legend = _table([("<TD></TD>" if n else lead) + line for n, line in enumerate(lines)]) if lines else ""
    findings = [f"<TD>{table}</TD>" for table in [model.findings_table(drawing)] if table]
    subtitle = [f'<TD><FONT POINT-SIZE="11">{notes}</FONT></TD>'] * bool(notes)
    rows = [
        f'<TD CELLPADDING="2">{title}</TD>',
        *subtitle,
        f"<TD>{legend}</TD>",
        *findings,
        f'<TD HEIGHT="{room_below}"></TD>',
    ]
    return f"<{_table(rows)}>"


def _table(rows: list[str]) -> str:
    return f'<TABLE BORDER="0" CELLSPACING="1" COLOR="#777777"><TR>{"</TR><TR>".join(rows)}</TR></TABLE>'


def _swatch(fill: str, border: int = 1, more: str = "") -> str:
    return f'<TD WIDTH="20" HEIGHT="16" FIXEDSIZE="TRUE" BORDER="{border}" BGCOLOR="{fill}"{more}></TD>'


def _is_on_host(box: Box) -> bool:
    return not (box.cluster or box.is_mixed or box.change or box.kind in (Kind.GONE, Kind.STUB))


def _fill_keys(drawing: Drawing, colours: Mapping[str, Colour]) -> list[Key]:
    scene, boxes = drawing.scene, drawing.boxes
    if drawing.measure:
        return _heat_keys(drawing)
    fills = [colours[str(box.cluster)].fill for box in boxes if box.cluster in colours]
    keys = [(_swatch(fills[0]), "any colour: " * (not scene.changes) + "in a cluster")] if fills else []
    if scene.is_module or scene.is_one_function:
        shown = {box.kernel_kind for box in boxes if not drawing.is_model}
        keys += [
            (_swatch(styles.kernel_fill(kind)), name) for kind, name in KIND_NAMES.items() if kind in shown
        ]
        keys += [(_swatch(styles.HOST_FILL), "a group, or in no kernel")] * any(shown)
    elif scene.has_host and any(map(_is_on_host, boxes)):
        keys.append((_swatch(styles.HOST_FILL), scene.outside))
    changes = {box.change for box in boxes}
    keys += [(_swatch(styles.change_fill(each)), each) for each in CHANGE_COLOURS if each in changes]
    if any(box.fused for box in boxes) and "fused" not in changes:
        fill = "white" if scene.has_host else styles.FUSED_FILL
        keys.append((_swatch(fill, 3, f' COLOR="{FUSED_COLOUR}"'), "fused"))
    return keys


def _heat_keys(drawing: Drawing) -> list[Key]:
    most = model.most_heat(drawing)
    ramp = "".join(
        f'<TD WIDTH="14" BGCOLOR="{heat_fill(most * step / _RAMP_STEPS, most)}"></TD>'
        for step in range(_RAMP_STEPS + 1)
    )
    ramp = (
        f'<TD><TABLE BORDER="1" CELLBORDER="0" CELLSPACING="0" COLOR="#777777"><TR>{ramp}</TR></TABLE></TD>'
    )
    working = (box for box in drawing.boxes if box.kind not in (Kind.TERMINAL, Kind.GONE))
    is_unknown = any(box.summary and box.summary.share is None for box in working)
    unknown = [(_swatch(styles.HOST_FILL), f"{drawing.measure} unknown")] * is_unknown
    return [(ramp, f"0 to {most:.0%} of the {drawing.measure}"), *unknown]


def _mark_keys(drawing: Drawing) -> list[Key]:
    boxes, red = drawing.boxes, f' COLOR="{TROUBLE_COLOUR}"'
    kinds, shares = {box.kind for box in boxes}, [box.share for box in boxes if box.share]
    parts = zip(styles.share_words(drawing.scene), styles.SHARE_COLOURS, strict=True)
    keys = [
        (f'<TD WIDTH="20" HEIGHT="8" FIXEDSIZE="TRUE" BGCOLOR="{colour}"></TD>', f"share {words}")
        for part, (words, colour) in enumerate(parts)
        if any(share[part] for share in shares)
    ]
    is_troubled = any(box.cluster in drawing.scene.cluster_troubles for box in boxes)
    keys += [(_swatch("white", 3, red), "fell back or failed")] * is_troubled
    keys += [(_swatch(styles.FAILED_FILL, 3, red), "where the run failed")] * any(
        b.has_failure for b in boxes
    )
    keys += [(_swatch("white", 1, ' STYLE="DASHED"'), "does not run")] * (Kind.GONE in kinds)
    keys += [(_swatch("white", 1, ' STYLE="DOTTED"'), "not in this picture")] * (Kind.STUB in kinds)
    keys += [("<TD>- -</TD>", "control edge")] * any(link.control for link in drawing.links)
    return keys + [("<TD>»</TD>", "edges set aside")] * drawing.has_markers
