"""A drawing in Graphviz's language. Ids are generated, so names appear only in labels."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from itertools import count

import graphviz

from ngtf_viewer.analysis.drawing import Box, Drawing, Kind
from ngtf_viewer.analysis.inline import Frame
from ngtf_viewer.exporters.palette import CHANGE_COLOURS, Colour, cluster_colours, mix
from ngtf_viewer.model import cluster_title
from ngtf_viewer.words import duration, natural, printable, shorten

_FONT = "Helvetica"
_MAX_LINE = 240
_HOST_FILL = "#eeeeee"
_FAINT = {"style": "rounded,dashed", "color": "#999999", "fontcolor": "#555555"}
_STYLES = {
    Kind.OP: {},
    Kind.MINOR: {"fontsize": "10", "fontcolor": "#333333"},
    Kind.TERMINAL: {"style": "filled"},
    Kind.GONE: {**_FAINT, "fontsize": "10"},
    Kind.GROUP: {"shape": "tab", "style": "filled", "margin": "0.16,0.09"},
    Kind.CLUSTER: {"penwidth": "2", "margin": "0.2,0.1"},
    Kind.STUB: {**_FAINT, "style": "dotted"},
}


def _label(lines: Iterable[str]) -> str:
    """The only place where text enters the file. Graphviz expands backslashes and entities in it."""
    safe = (shorten(printable(line), _MAX_LINE).replace("\\", "\\\\").replace("&", "&amp;") for line in lines)
    return str(graphviz.nohtml("\\n".join(safe)))


@dataclass
class _Enclosure:
    """A cluster, or a function call, with the boxes and the calls in it."""

    boxes: list[int] = field(default_factory=list)
    calls: dict[Frame, "_Enclosure"] = field(default_factory=dict)

    def of(self, frame: Frame | None) -> "_Enclosure":
        return self.of(frame.parent).calls.setdefault(frame, _Enclosure()) if frame else self


def dot_source(drawing: Drawing, loose_links: Container[int] = (), font: str = _FONT) -> str:
    """The links at the positions in `loose_links` do not push their targets down."""
    return _Writer(drawing, font).write(loose_links)


class _Writer:
    def __init__(self, drawing: Drawing, font: str) -> None:
        self._drawing, self._font = drawing, font
        self._colours = cluster_colours(drawing.scene.graph)
        self._ids = count()

    def write(self, loose_links: Container[int]) -> str:
        drawing, font = self._drawing, {"fontname": self._font}
        caption = _label(filter(None, [drawing.scene.title, drawing.caption]))
        page = {"label": caption, "labelloc": "t", "ranksep": "0.3", "nodesep": "0.3", "pad": "0.2"}
        node = {"shape": "box", "style": "rounded,filled", "fillcolor": _HOST_FILL, "color": "#777777"}
        dot = graphviz.Digraph(
            # Ranking across all clusters at once avoids dot's "trouble in init_rank".
            graph_attr={**font, **page, "newrank": "true"},
            node_attr={**font, **node, "fontsize": "12", "height": "0.3"},
            edge_attr={
                **font,
                "fontsize": "10",
                "color": "#555555",
                "fontcolor": "#555555",
                "arrowsize": "0.7",
            },
        )
        enclosures: dict[str | None, _Enclosure] = {None: _Enclosure()}
        for place, box in enumerate(drawing.boxes):
            cluster = None if box.kind in (Kind.CLUSTER, Kind.STUB) else box.cluster
            enclosures.setdefault(cluster, _Enclosure()).of(box.frame).boxes.append(place)
        for cluster in sorted(filter(None, enclosures), key=natural):
            colour, time = self._colours[cluster], drawing.scene.cluster_times_us.get(cluster)
            title = cluster_title(cluster) + ("" if time is None else f" · {duration(time)}")
            style = {"style": "rounded,filled", "fillcolor": colour.fill, "color": colour.border}
            self._enclose(dot, enclosures[cluster], title, style)
        self._fill(dot, enclosures[None])
        for place, link in enumerate(drawing.links):
            style = {"style": "dashed"} if link.control else {}
            style |= {"constraint": "false"} if place in loose_links else {}
            dot.edge(
                f"n{link.source}",
                f"n{link.target}",
                _label([f" {link.label}"]) if link.label else None,
                **style,
            )
        self._add_legend(dot)
        return str(dot.source)

    def _enclose(self, dot: graphviz.Digraph, inside: _Enclosure, title: str, style: dict[str, str]) -> None:
        attrs = {"label": _label([title]), "labeljust": "l", "fontsize": "13", **style}
        inner = graphviz.Digraph(f"cluster_{next(self._ids)}", graph_attr=attrs)
        self._fill(inner, inside)
        dot.subgraph(inner)

    def _fill(self, dot: graphviz.Digraph, enclosure: _Enclosure) -> None:
        for place in enclosure.boxes:
            box = self._drawing.boxes[place]
            colour = self._colours.get(box.cluster or "")
            dot.node(f"n{place}", _label([box.title, *box.lines]), **_box_style(box, colour))
        for frame, inner in enclosure.calls.items():
            self._enclose(dot, inner, f"function {frame.function}", {"style": "rounded", "color": "#999999"})

    def _add_legend(self, dot: graphviz.Digraph) -> None:
        """One node with a table, so that it takes no part in the layout. Its text is all our own."""
        boxes, has_host = self._drawing.boxes, self._drawing.scene.has_host
        kinds, changes = {box.kind for box in boxes}, {box.change for box in boxes}
        fills = [
            self._colours[box.cluster].fill for box in boxes if box.cluster and box.kind is not Kind.STUB
        ]
        swatch = 'BGCOLOR="{}" BORDER="1"'.format
        rows = [(swatch(fills[0]), "coloured: in a cluster")] if fills else []
        rows += [(swatch(_HOST_FILL), "grey: on the host" if has_host else "node")]
        rows += [(swatch(_change_fill(change)), change) for change in CHANGE_COLOURS if change in changes]
        rows += [('BORDER="3"', "thick border: fused")] * any(box.fused for box in boxes)
        rows += [('BORDER="1" STYLE="DASHED"', "dashed: does not run")] * (Kind.GONE in kinds)
        rows += [('BORDER="1" STYLE="DOTTED"', "dotted: not in this picture")] * (Kind.STUB in kinds)
        cells = [f'<TD WIDTH="22" {look}></TD><TD ALIGN="LEFT">{text}</TD>' for look, text in rows]
        if any(link.control for link in self._drawing.links):
            cells.append('<TD>- -</TD><TD ALIGN="LEFT">control edge</TD>')
        table = "".join(f"<TR>{row}</TR>" for row in ['<TD COLSPAN="2">Legend</TD>', *cells])
        label = f'<<TABLE BORDER="0" CELLSPACING="3" COLOR="#777777">{table}</TABLE>>'
        dot.node("legend", label, style="rounded", color="#cccccc", fontsize="10")


def _change_fill(change: str) -> str:
    return mix(CHANGE_COLOURS[change], "#ffffff", 0.5)


def _box_style(box: Box, colour: Colour | None) -> dict[str, str]:
    style = dict(_STYLES[box.kind])
    if colour and box.kind is not Kind.STUB:
        fill = colour.fill if box.kind is Kind.CLUSTER else mix(colour.fill, "#ffffff", 0.6)
        style |= {"fillcolor": fill, "color": colour.border}
    if box.change:
        style |= {"fillcolor": _change_fill(box.change), "style": "rounded,filled"}
    return style | ({"penwidth": "3"} if box.fused else {})
