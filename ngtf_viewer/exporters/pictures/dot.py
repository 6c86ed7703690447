"""A drawing in Graphviz's language. Ids are generated, so names appear only in labels."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count

import graphviz

from ngtf_viewer.exporters.palette import KERNEL_COLOURS, cluster_colours, mix
from ngtf_viewer.exporters.pictures import styles
from ngtf_viewer.exporters.pictures.columns import arrange
from ngtf_viewer.exporters.pictures.labels import label
from ngtf_viewer.exporters.pictures.legend import caption
from ngtf_viewer.model import Frame, KernelKind, Role, cluster_title
from ngtf_viewer.views.bodies import body_title
from ngtf_viewer.views.drawing import Box, Drawing, Kind, Link
from ngtf_viewer.views.kernels import describe_kind
from ngtf_viewer.words import duration, natural, shorten

_FONT_SIZE = "12"
_WRAP_AT = 30
_MAX_FITTED_LINE = 40
_MAX_WRAPPED = 9
_MAX_SOURCE_NAME = 24
_ROOM_FOR_JOINTS = 36
_JOINT = {"shape": "point", "width": "0.001", "height": "0.001"}


def dot_source(drawing: Drawing, fit_screen: bool = False, wrap: bool = True) -> str:
    """To fit a screen, text is shortened and, with `wrap`, a tall drawing is wrapped into columns."""
    return _Writer(drawing, fit_screen).write(wrap)


def _text(box: Box, fit_screen: bool) -> list[str]:
    numbers = styles.share_lines(box.share) if box.share else []
    if not fit_screen:
        return [box.title, *box.lines, *numbers]
    lines = [box.title]
    for line in box.lines:
        # Most nodes are named after their op.
        if not box.title.endswith(f"/{line}"):
            is_wrapped = box.fused or (len(line) > _MAX_FITTED_LINE and " " in line)
            lines += (
                textwrap.wrap(line, _WRAP_AT, break_long_words=False, break_on_hyphens=False)[:_MAX_WRAPPED]
                if is_wrapped
                else [line]
            )
    return [shorten(line, _MAX_FITTED_LINE) for line in lines + numbers]


def _size(box: Box, text: list[str]) -> tuple[float, float]:
    """In points, for Helvetica. The font that Graphviz measures may be narrower than the viewer's."""
    font_size = float(styles.STYLES[box.kind].get("fontsize", _FONT_SIZE))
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
        # The clusters that have a frame in an earlier column.
        self._begun: set[str] = set()

    def write(self, wrap: bool) -> str:
        drawing, font = self._drawing, {"fontname": "Helvetica"}
        page = {
            "label": caption(drawing, self._colours),
            "labelloc": "t",
            "ranksep": "0.25",
            "nodesep": "0.2",
            "pad": "0.3",
        }
        node = {"shape": "box", "style": "rounded,filled", "fillcolor": styles.HOST_FILL, "color": "#777777"}
        edge = {"color": "#555555", "fontcolor": "#555555", "arrowsize": "0.7"}
        dot = graphviz.Digraph(
            # Ranking across all clusters at once avoids dot's "trouble in init_rank".
            graph_attr={**font, **page, "newrank": "true"},
            node_attr={**font, **node, "fontsize": _FONT_SIZE, "height": "0.3", "margin": "0.08,0.04"},
            edge_attr={**font, **edge, "fontsize": "10"},
        )
        column_of, stacked = arrange(drawing, self._sizes, wrap) if self._sizes else ([], [])
        if any(column_of):
            dot.graph_attr["label"] = caption(drawing, self._colours, _ROOM_FOR_JOINTS)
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

        `graphviz_child` joins each `foot` to its `head` after the layout, labelled with the head's comment.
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
                    source = shorten(self._drawing.boxes[link.source].title, _MAX_SOURCE_NAME)
                    parts[column + 1].node(f"head{joint}", comment=label([f"from {source}"]))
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
            scene = self._drawing.scene
            style |= styles.TROUBLED if cluster in scene.cluster_troubles else {}
            notes = [line for note in scene.cluster_notes(cluster) for line in textwrap.wrap(note, _WRAP_AT)]
            # A narrow title leaves room for the edges that enter the frame.
            if cluster in self._begun:
                title, notes = cluster_title(cluster), ["continued"]
            self._begun.add(cluster)
            self._enclose(dot, enclosures[cluster], [title, *notes], style)
        self._fill(dot, enclosures[None])

    def _enclose(
        self, dot: graphviz.Digraph, inside: _Enclosure, title: list[str], style: dict[str, str]
    ) -> None:
        attrs = {"label": label(title), "labeljust": "l", "fontsize": "13", **style}
        inner = graphviz.Digraph(f"cluster_{next(self._ids)}", graph_attr=attrs)
        self._fill(inner, inside)
        dot.subgraph(inner)

    def _fill(self, dot: graphviz.Digraph, enclosure: _Enclosure) -> None:
        for place in enclosure.boxes:
            box = self._drawing.boxes[place]
            style = styles.box_style(box, self._colours.get(box.cluster or ""), self._drawing.scene.has_host)
            style |= (
                {"fillcolor": styles.kernel_fill(box.kernel_kind)}
                if self._by_kernel and box.kernel_kind and not box.has_failure
                else {}
            )
            style |= {"width": f"{self._sizes[place][0] / 72:.2f}"} if self._sizes else {}
            style |= {"tooltip": label([box.full_name])} if box.full_name else {}
            text = self._texts[place]
            dot.node(
                f"n{place}", styles.label_with_bar(text, box.share) if box.share else label(text), **style
            )
        for frame, inner in enclosure.calls.items():
            title, style = self._frame_look(frame)
            self._enclose(dot, inner, [title], style)

    def _frame_look(self, frame: Frame) -> tuple[str, dict[str, str]]:
        scene, plain = self._drawing.scene, {"style": "rounded", "color": "#999999"}
        call = scene.graph.nodes.get(frame.call)
        if call and call.role is Role.CONTROL_FLOW and not scene.is_module:
            return body_title(scene, frame), plain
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


def _add_link(dot: graphviz.Digraph, start: str, end: str, link: Link, **style: str) -> None:
    dashes = {"style": "dashed"} if link.control else {}
    dot.edge(start, end, label([f" {link.label}"]) if link.label else None, **dashes, **style)
