"""A drawing in Graphviz's language. Ids are generated, so names appear only in labels."""

import html
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count

import graphviz

from ngtf_viewer.exporters.palette import (
    CHANGE_COLOURS,
    DIFFERS_COLOUR,
    KERNEL_COLOURS,
    Colour,
    cluster_colours,
    mix,
)
from ngtf_viewer.exporters.pictures.columns import arrange
from ngtf_viewer.model import Frame, KernelKind, cluster_title
from ngtf_viewer.views.drawing import Box, Drawing, Kind, Link
from ngtf_viewer.views.kernels import KIND_NAMES, describe_kind
from ngtf_viewer.views.times import time_caption
from ngtf_viewer.words import duration, natural, printable, shorten

_FONT_SIZE = "12"
_WRAP_AT = 30
_MAX_FITTED_LINE = 40
_MAX_LINE = 240
_HOST_FILL = "#eeeeee"
_FAINT = {"style": "rounded,dashed", "color": "#999999", "fontcolor": "#555555"}
_STYLES = {
    Kind.OP: {},
    Kind.MINOR: {"fontsize": "11", "fontcolor": "#333333"},
    Kind.TERMINAL: {"style": "filled"},
    Kind.GONE: {**_FAINT, "fontsize": "11"},
    Kind.GROUP: {"shape": "tab", "style": "filled", "margin": "0.1,0.06"},
    Kind.CLUSTER: {"penwidth": "2", "margin": "0.12,0.07"},
    Kind.STUB: {**_FAINT, "style": "dotted", "fontsize": "11"},
}
_JOINT = {"shape": "point", "width": "0.001", "height": "0.001"}


def _label(lines: Iterable[str], as_html: bool = False) -> str:
    """The only place where text enters the file. Graphviz expands backslashes and entities in it."""
    safe = [shorten(printable(line), _MAX_LINE).replace("\\", "\\\\") for line in lines]
    if as_html:
        return "<BR/>".join(map(html.escape, safe))
    return str(graphviz.nohtml("\\n".join(safe).replace("&", "&amp;")))


def dot_source(drawing: Drawing, fit_screen: bool = False) -> str:
    """To fit a screen, text is shortened and a tall drawing is wrapped into columns."""
    return _Writer(drawing, fit_screen).write()


def _text(box: Box, fit_screen: bool) -> list[str]:
    if not fit_screen:
        return [box.title, *box.lines]
    lines = [box.title]
    for line in box.lines:
        # Most nodes are named after their op.
        if not box.title.endswith(f"/{line}"):
            lines += textwrap.wrap(line, _WRAP_AT, break_long_words=False) if box.fused else [line]
    return [shorten(line, _MAX_FITTED_LINE) for line in lines]


def _size(box: Box, text: list[str]) -> tuple[float, float]:
    """In points, for Helvetica. The font that Graphviz measures may be narrower than the viewer's."""
    font_size = float(_STYLES[box.kind].get("fontsize", _FONT_SIZE))
    return 0.52 * font_size * max(map(len, text)) + 14, 1.2 * font_size * len(text) + 8


@dataclass
class _Enclosure:
    """A cluster, or a function call, with the boxes and the calls in it."""

    boxes: list[int] = field(default_factory=list)
    calls: dict[Frame, "_Enclosure"] = field(default_factory=dict)

    def of(self, frame: Frame | None) -> "_Enclosure":
        return self.of(frame.parent).calls.setdefault(frame, _Enclosure()) if frame else self


class _Writer:
    def __init__(self, drawing: Drawing, fit_screen: bool) -> None:
        self._drawing = drawing
        self._texts = [_text(box, fit_screen) for box in drawing.boxes]
        self._sizes = list(map(_size, drawing.boxes, self._texts)) if fit_screen else []
        # Where clusters tell no nodes apart, colour shows the kind of kernel.
        self._by_kernel = drawing.scene.is_module or drawing.scene.is_one_function
        self._colours = {} if self._by_kernel else cluster_colours(drawing.scene.graph)
        self._ids = count()

    def write(self) -> str:
        drawing, font = self._drawing, {"fontname": "Helvetica"}
        page = {"label": self._caption(), "labelloc": "t", "ranksep": "0.25", "nodesep": "0.2", "pad": "0.3"}
        node = {"shape": "box", "style": "rounded,filled", "fillcolor": _HOST_FILL, "color": "#777777"}
        edge = {"color": "#555555", "fontcolor": "#555555", "arrowsize": "0.7"}
        dot = graphviz.Digraph(
            # Ranking across all clusters at once avoids dot's "trouble in init_rank".
            graph_attr={**font, **page, "newrank": "true"},
            node_attr={**font, **node, "fontsize": _FONT_SIZE, "height": "0.3", "margin": "0.08,0.04"},
            edge_attr={**font, **edge, "fontsize": "10"},
        )
        column_of, stacked = arrange(drawing, self._sizes) if self._sizes else ([], [])
        if any(column_of):
            self._add_columns(dot, column_of)
        else:
            self._add_boxes(dot, range(len(drawing.boxes)))
            for link in drawing.links:
                _add_link(dot, f"n{link.source}", f"n{link.target}", link)
        for upper, lower in stacked:
            dot.edge(f"n{upper}", f"n{lower}", style="invis")
        return str(dot.source)

    def _add_columns(self, dot: graphviz.Digraph, column_of: list[int]) -> None:
        """A link between columns leaves at the foot of one and enters at the head of the next.

        `graphviz_child` joins each `foot` to its `head` after the layout.
        """
        look = {"style": "invis", "label": "", "margin": "10"}
        parts = [graphviz.Digraph(f"cluster_column{n}", graph_attr=look) for n in range(max(column_of) + 1)]
        for column, part in enumerate(parts):
            self._add_boxes(part, (place for place, each in enumerate(column_of) if each == column))
        feet, heads = (
            graphviz.Digraph(graph_attr={"rank": "sink"}),
            graphviz.Digraph(graph_attr={"rank": "source"}),
        )
        joints: set[str] = set()
        for link in self._drawing.links:
            start = f"n{link.source}"
            for column in range(column_of[link.source], column_of[link.target]):
                joint = f"{column}_{link.source}_{link.control:d}"
                if joint not in joints:
                    joints.add(joint)
                    for name, part, rank in (
                        ("foot", parts[column], feet),
                        ("head", parts[column + 1], heads),
                    ):
                        part.node(name + joint, "", **_JOINT)
                        rank.node(name + joint)
                    _add_link(parts[column], start, f"foot{joint}", link._replace(label=""), arrowhead="none")
                start = f"head{joint}"
            _add_link(
                parts[max(column_of[link.source], column_of[link.target])], start, f"n{link.target}", link
            )
        for part in [*parts, feet, heads]:
            dot.subgraph(part)

    def _add_boxes(self, dot: graphviz.Digraph, places: Iterable[int]) -> None:
        enclosures: dict[str | None, _Enclosure] = {None: _Enclosure()}
        for place in places:
            box = self._drawing.boxes[place]
            cluster = None if self._by_kernel or box.kind in (Kind.CLUSTER, Kind.STUB) else box.cluster
            enclosures.setdefault(cluster, _Enclosure()).of(box.frame).boxes.append(place)
        for cluster in sorted(filter(None, enclosures), key=natural):
            colour, time = self._colours[cluster], self._drawing.scene.cluster_times_us.get(cluster)
            title = cluster_title(cluster) + ("" if time is None else f" · {duration(time)}")
            style = {"style": "rounded,filled", "fillcolor": colour.fill, "color": colour.border}
            self._enclose(dot, enclosures[cluster], title, style)
        self._fill(dot, enclosures[None])

    def _enclose(self, dot: graphviz.Digraph, inside: _Enclosure, title: str, style: dict[str, str]) -> None:
        attrs = {"label": _label([title]), "labeljust": "l", "fontsize": "13", **style}
        inner = graphviz.Digraph(f"cluster_{next(self._ids)}", graph_attr=attrs)
        self._fill(inner, inside)
        dot.subgraph(inner)

    def _fill(self, dot: graphviz.Digraph, enclosure: _Enclosure) -> None:
        for place in enclosure.boxes:
            box = self._drawing.boxes[place]
            style = _box_style(box, self._colours.get(box.cluster or ""))
            style |= (
                {"fillcolor": _kernel_fill(box.kernel_kind)} if self._by_kernel and box.kernel_kind else {}
            )
            style |= {"width": f"{self._sizes[place][0] / 72:.2f}"} if self._sizes else {}
            style |= {"tooltip": _label([box.full_name])} if box.full_name else {}
            dot.node(f"n{place}", _label(self._texts[place]), **style)
        for frame, inner in enclosure.calls.items():
            self._enclose(dot, inner, *self._frame_look(frame))

    def _frame_look(self, frame: Frame) -> tuple[str, dict[str, str]]:
        scene, plain = self._drawing.scene, {"style": "rounded", "color": "#999999"}
        if frame.call not in scene.bodies:
            return (
                f"{frame.call}: {frame.function}" if scene.is_module else f"function {frame.function}",
                plain,
            )
        for kernel in scene.kernels.get(frame.call, ()):
            colour = KERNEL_COLOURS[kernel.kind or KernelKind.GENERATED]
            style = {"style": "rounded,filled", "color": colour, "fillcolor": mix(colour, "#ffffff", 0.9)}
            return f"{kernel.name} · {describe_kind(kernel)}", style
        return frame.call.rpartition("/")[2], plain

    def _caption(self) -> str:
        """The title over the legend, as the graph's label, which takes no part in the layout."""
        drawing, boxes = self._drawing, self._drawing.boxes
        kinds, changes = {box.kind for box in boxes}, {box.change for box in boxes}
        fills = [self._colours[str(box.cluster)].fill for box in boxes if box.cluster in self._colours]
        swatch = '<TD WIDTH="20" BORDER="{}" BGCOLOR="{}"{}></TD>'.format
        keys = [(swatch(1, fills[0], ""), "any colour: in a cluster")] if fills else []
        shown = {box.kernel_kind for box in boxes if self._by_kernel}
        keys += [
            (swatch(1, _kernel_fill(kind), ""), name) for kind, name in KIND_NAMES.items() if kind in shown
        ]
        plain = "on the host" if drawing.scene.has_host and not self._by_kernel else "node"
        keys += [(swatch(1, _HOST_FILL, ""), "a group, or in no kernel" if any(shown) else plain)]
        keys += [
            (swatch(1, _change_fill(change), ""), change) for change in CHANGE_COLOURS if change in changes
        ]
        keys += [(swatch(3, "white", ""), "fused")] * (
            any(box.fused for box in boxes) and "fused" not in changes
        )
        keys += [(swatch(1, "white", ""), "in several places")] * any(box.is_mixed for box in boxes)
        keys += [(swatch(1, "white", ' STYLE="DASHED"'), "does not run")] * (Kind.GONE in kinds)
        keys += [(swatch(1, "white", ' STYLE="DOTTED"'), "not in this picture")] * (Kind.STUB in kinds)
        keys += [("<TD>- -</TD>", "control edge")] * any(link.control for link in drawing.links)
        keys += [("<TD>»</TD>", "edges set aside")] * drawing.has_markers
        legend = "".join(f'{key}<TD><FONT POINT-SIZE="10">{text}  </FONT></TD>' for key, text in keys)
        title = _label(
            filter(None, [drawing.scene.title, time_caption(drawing.scene), drawing.caption]), as_html=True
        )
        rows = [
            f'<TD COLSPAN="{2 * len(keys) + 1}" CELLPADDING="6">{title}</TD>',
            f'<TD><FONT POINT-SIZE="10">Legend: </FONT></TD>{legend}',
            "<TD></TD>",
        ]
        return f'<<TABLE BORDER="0" COLOR="#777777"><TR>{"</TR><TR>".join(rows)}</TR></TABLE>>'


def _add_link(dot: graphviz.Digraph, start: str, end: str, link: Link, **style: str) -> None:
    dashes = {"style": "dashed"} if link.control else {}
    dot.edge(start, end, _label([f" {link.label}"]) if link.label else None, **dashes, **style)


def _change_fill(change: str) -> str:
    return mix(CHANGE_COLOURS[change], "#ffffff", 0.5)


def _kernel_fill(kind: KernelKind) -> str:
    return mix(KERNEL_COLOURS[kind], "#ffffff", 0.6)


def _box_style(box: Box, colour: Colour | None) -> dict[str, str]:
    style = dict(_STYLES[box.kind])
    if colour:
        fill = colour.fill if box.kind is Kind.CLUSTER else mix(colour.fill, "#ffffff", 0.6)
        style |= {"fillcolor": fill, "color": colour.border}
    if box.is_mixed:
        style |= {"fillcolor": "white"}
    if box.change:
        style |= {"fillcolor": _change_fill(box.change), "style": "rounded,filled"}
    if box.differs:
        style |= {"color": DIFFERS_COLOUR, "penwidth": "2.5"}
    return style | ({"penwidth": "3"} if box.fused else {})
