"""How each kind of box looks."""

from ngtf_viewer.exporters.palette import (
    CHANGE_COLOURS,
    DIFFERS_COLOUR,
    FUSED_COLOUR,
    KERNEL_COLOURS,
    TROUBLE_COLOUR,
    Colour,
    mix,
)
from ngtf_viewer.exporters.pictures.labels import html_lines
from ngtf_viewer.model import KernelKind
from ngtf_viewer.views.drawing import Box, Kind, Share
from ngtf_viewer.views.scene import Scene

HOST_FILL = "#eeeeee"
FUSED_FILL = mix(FUSED_COLOUR, "#ffffff", 0.8)
FAILED_FILL = mix(TROUBLE_COLOUR, "#ffffff", 0.75)
TROUBLED = {"color": TROUBLE_COLOUR, "fontcolor": TROUBLE_COLOUR, "penwidth": "3"}
# The colour of each part of a `Share`.
SHARE_COLOURS = "#1b5e46", "#b0b0b0", TROUBLE_COLOUR
BAR_WIDTH = 120
_TABLE = '<TABLE BORDER="0" CELLSPACING="0" {}>{}</TABLE>'.format
_FAINT = {"style": "rounded,dashed", "color": "#999999", "fontcolor": "#555555"}
STYLES = {
    Kind.OP: {},
    Kind.MINOR: {"fontsize": "11", "fontcolor": "#333333"},
    Kind.TERMINAL: {"style": "filled"},
    Kind.GONE: {**_FAINT, "fontsize": "11"},
    Kind.GROUP: {"shape": "tab", "style": "filled", "margin": "0.1,0.06"},
    Kind.CLUSTER: {"penwidth": "2", "margin": "0.12,0.07"},
    Kind.STUB: {**_FAINT, "style": "dotted", "fontsize": "11"},
}


def change_fill(change: str) -> str:
    return mix(CHANGE_COLOURS[change], "#ffffff", 0.5)


def kernel_fill(kind: KernelKind) -> str:
    return mix(KERNEL_COLOURS[kind], "#ffffff", 0.6)


def box_style(box: Box, colour: Colour | None, has_host: bool) -> dict[str, str]:
    style = dict(STYLES[box.kind])
    if colour:
        fill = colour.fill if box.kind is Kind.CLUSTER or box.summary else mix(colour.fill, "#ffffff", 0.6)
        style |= {"fillcolor": fill, "color": colour.border}
    if box.fused or box.is_absorbed:
        style |= {"color": FUSED_COLOUR, "penwidth": "3" if box.fused else "1"}
        # Where there is a host, the fill tells where a node runs.
        style |= {} if has_host else {"fillcolor": FUSED_FILL}
    if box.is_mixed:
        style |= {"fillcolor": "white"}
    if box.change:
        style |= {"fillcolor": change_fill(box.change), "style": "rounded,filled"}
    if box.differs:
        style |= {"color": DIFFERS_COLOUR, "penwidth": "2.5"}
    if box.is_troubled:
        style |= TROUBLED
    if box.has_failure:
        style |= TROUBLED | {"fillcolor": FAILED_FILL}
    return style


def share_words(scene: Scene) -> tuple[str, str, str]:
    return "in clusters", scene.outside, "fell back or failed"


def share_lines(share: Share, scene: Scene) -> list[str]:
    """Give the numbers of a bar that has more than one part."""
    parts = [f"{count:,} {words}" for count, words in zip(share, share_words(scene), strict=True) if count]
    return [f"ops: {parts[0]}", *parts[1:]] if len(parts) > 1 else []


def bar(share: Share) -> str:
    parts = zip(share, SHARE_COLOURS, strict=True)
    widths = {colour: max(3, BAR_WIDTH * count // sum(share)) for count, colour in parts if count}
    size = 'WIDTH="{}" HEIGHT="8" FIXEDSIZE="TRUE"'.format
    cells = "".join(f'<TD {size(width)} BGCOLOR="{colour}"></TD>' for colour, width in widths.items())
    return _TABLE(f'CELLPADDING="0" {size(sum(widths.values()))}', f"<TR>{cells}</TR>")


def label_with_bar(lines: list[str], share: Share) -> str:
    rows = f"<TR><TD>{html_lines(lines)}</TD></TR><TR><TD>{bar(share)}</TD></TR>"
    return "<" + _TABLE('CELLPADDING="1"', rows) + ">"
