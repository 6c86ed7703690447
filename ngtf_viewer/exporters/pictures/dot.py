"""A drawing in Graphviz's language. Ids are generated, so names appear only in labels."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count

import graphviz

from ngtf_viewer.exporters.palette import CLUSTER_IN_DIFF, KERNEL_COLOURS, cluster_colours, mix
from ngtf_viewer.exporters.pictures import model, styles
from ngtf_viewer.exporters.pictures.columns import arrange
from ngtf_viewer.exporters.pictures.labels import label, shown
from ngtf_viewer.exporters.pictures.legend import caption
from ngtf_viewer.exporters.pictures.positions import Positions, needs_positions, text_size
from ngtf_viewer.model import Frame, KernelKind, Role, cluster_title
from ngtf_viewer.views.bodies import body_title
from ngtf_viewer.views.drawing import Box, Drawing, Kind, Link
from ngtf_viewer.views.kernels import describe_kind
from ngtf_viewer.views.layout.plan import Nest, Size
from ngtf_viewer.views.scene import Scene
from ngtf_viewer.words import duration, natural, shorten

_FONT_SIZE = "12"
_TITLE_FONT_SIZE = "13"
_WRAP_AT = 30
_MAX_FITTED_LINE = 40
_MAX_WRAPPED = 9
_MAX_SOURCE_NAME = 24
_ROOM_FOR_JOINTS = 36
_JOINT = {"shape": "point", "width": "0.001", "height": "0.001"}


def dot_source(drawing: Drawing, fit_screen: bool = False, wrap: bool = True) -> str:
    """Return a drawing as dot text.

    To fit a screen, text is shortened and, with `wrap`, a tall drawing is wrapped into columns. Otherwise, a
    drawing that Graphviz would be slow to lay out comes with its positions.
    """
    return _Writer(drawing, fit_screen).write(wrap)


def _text(box: Box, scene: Scene, fit_screen: bool) -> list[str]:
    if box.summary:
        return model.lines_of(box) + [""] * bool(box.share)
    numbers = styles.share_lines(box.share, scene) if box.share else []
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


def _label(box: Box, text: list[str]) -> str:
    if box.summary:
        return model.label_of(box, styles.bar(box.share) if box.share else "")
    return styles.label_with_bar(text, box.share) if box.share else label(text)


def _size(box: Box, text: list[str]) -> tuple[float, float]:
    """Estimate a box's size in points, for Helvetica.

    The font that Graphviz measures may be narrower than the viewer's.
    """
    font_size = float(styles.STYLES[box.kind].get("fontsize", _FONT_SIZE))
    return 0.52 * font_size * max(map(len, text)) + 14, 1.2 * font_size * len(text) + 8


def _full_size(box: Box, text: list[str]) -> Size:
    """Return a box's size in points with room to spare, since it must not grow once it has a position."""
    font_size = float(styles.STYLES[box.kind].get("fontsize", _FONT_SIZE))
    width, height = text_size([shown(line) for line in text], font_size)
    if box.share:
        width, height = max(width, styles.BAR_WIDTH) + 8, height + 16
    return max(54, width + 18), max(22, height + (12 if box.kind in (Kind.GROUP, Kind.CLUSTER) else 6))


@dataclass(eq=False)
class _Enclosure(Nest):
    """A cluster, or a function call, with the boxes and the calls in it."""

    # What is directly in it, by cluster or by call.
    parts: dict[str | Frame, "_Enclosure"] = field(default_factory=dict)
    lines: list[str] = field(default_factory=list)
    style: dict[str, str] = field(default_factory=dict)

    def add(self, key: str | Frame, lines: list[str], style: dict[str, str]) -> None:
        width, height = text_size([shown(line) for line in lines], float(_TITLE_FONT_SIZE))
        self.parts[key] = _Enclosure(title=(width, height + 4), lines=lines, style=style)
        self.inner.append(self.parts[key])


class _Writer:
    def __init__(self, drawing: Drawing, fit_screen: bool) -> None:
        self._drawing = drawing
        self._texts = [_text(box, drawing.scene, fit_screen) for box in drawing.boxes]
        self._sizes = list(map(_size, drawing.boxes, self._texts)) if fit_screen else []
        # Where clusters tell no nodes apart, colour shows the kind of kernel.
        is_whole = drawing.scene.is_module or drawing.scene.is_one_function
        self._by_kernel = is_whole and not drawing.is_model
        self._colours = {} if is_whole or drawing.measure else cluster_colours(drawing.scene.graph)
        if drawing.scene.changes:
            self._colours = dict.fromkeys(self._colours, CLUSTER_IN_DIFF)
        self._ids = count()
        # The clusters that have a frame in an earlier column.
        self._begun: set[str] = set()
        self._positions: Positions | None = None

    def write(self, wrap: bool) -> str:
        drawing, font = self._drawing, {"fontname": "Helvetica"}
        page = {
            "label": caption(drawing, self._colours),
            "labelloc": "t",
            "ranksep": "0.25",
            "nodesep": "0.2",
            "pad": "0.3",
        }
        page |= model.PAGE if drawing.is_model and self._sizes else {}
        node = {"shape": "box", "style": "rounded,filled", "fillcolor": styles.HOST_FILL, "color": "#777777"}
        edge = {"color": "#555555", "fontcolor": "#555555", "arrowsize": "0.7"}
        dot = graphviz.Digraph(
            # Ranking across all clusters at once avoids dot's "trouble in init_rank".
            graph_attr={**font, **page, "newrank": "true"},
            node_attr={**font, **node, "fontsize": _FONT_SIZE, "height": "0.3", "margin": "0.08,0.04"},
            edge_attr={**font, **edge, "fontsize": "10"},
        )
        column_of, stacked = arrange(drawing, self._sizes, wrap) if self._sizes else ([], drawing.hints)
        if any(column_of):
            dot.graph_attr["label"] = caption(drawing, self._colours, _ROOM_FOR_JOINTS)
            self._add_columns(dot, column_of)
        else:
            self._add_whole(dot)
        for upper, lower in stacked:
            dot.edge(f"n{upper}", f"n{lower}", style="invis")
        return str(dot.source)

    def _add_whole(self, dot: graphviz.Digraph) -> None:
        drawing = self._drawing
        root = self._enclosures(range(len(drawing.boxes)))
        if not self._sizes and needs_positions(drawing, root):
            sizes = list(map(_full_size, drawing.boxes, self._texts))
            self._positions = Positions(root, sizes, drawing.links)
            dot.graph_attr.update(self._positions.of_graph())
        self._fill(dot, root)
        for number, link in enumerate(drawing.links):
            fixed = self._positions.of_link(number) if self._positions else {}
            if fixed and link.label and "lp" not in fixed:
                fixed["tooltip"], link = label([link.label]), link._replace(label="")
            _add_link(dot, f"n{link.source}", f"n{link.target}", link, **fixed)

    def _add_columns(self, dot: graphviz.Digraph, column_of: list[int]) -> None:
        """Add the boxes in columns, with the links between them.

        A link between columns leaves at the foot of one and enters at the head of the next. `graphviz_child`
        joins each `foot` to its `head` after the layout, labelled with the head's comment.
        """
        look = {"style": "invis", "label": "", "margin": "10"}
        parts = [graphviz.Digraph(f"cluster_column{n}", graph_attr=look) for n in range(max(column_of) + 1)]
        for column, part in enumerate(parts):
            self._fill(
                part, self._enclosures(place for place, each in enumerate(column_of) if each == column)
            )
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
                    box = self._drawing.boxes[link.source]
                    source = shorten(box.summary.title[0] if box.summary else box.title, _MAX_SOURCE_NAME)
                    parts[column + 1].node(f"head{joint}", comment=label([f"from {source}"]))
                    _add_link(parts[column], start, f"foot{joint}", link._replace(label=""), arrowhead="none")
                start = f"head{joint}"
            _add_link(
                parts[max(column_of[link.source], column_of[link.target])], start, f"n{link.target}", link
            )
        for part in [*parts, feet, heads]:
            dot.subgraph(part)

    def _enclosures(self, places: Iterable[int]) -> _Enclosure:
        root, boxes = _Enclosure(), self._drawing.boxes
        clusters = {
            place: None
            if self._by_kernel or self._drawing.is_model or boxes[place].kind in (Kind.CLUSTER, Kind.STUB)
            else boxes[place].cluster
            for place in places
        }
        for name in sorted(set(filter(None, clusters.values())), key=natural):
            root.add(name, *self._cluster_look(name))
        for place, cluster in clusters.items():
            self._call_in(root.parts[cluster] if cluster else root, boxes[place].frame).boxes.append(place)
        return root

    def _call_in(self, outer: _Enclosure, frame: Frame | None) -> _Enclosure:
        if frame is None:
            return outer
        parent = self._call_in(outer, frame.parent)
        if frame not in parent.parts:
            title, style = self._frame_look(frame)
            parent.add(frame, [title], style)
        return parent.parts[frame]

    def _cluster_look(self, cluster: str) -> tuple[list[str], dict[str, str]]:
        scene = self._drawing.scene
        colour, time = self._colours[cluster], scene.cluster_times_us.get(cluster)
        title = cluster_title(cluster) + ("" if time is None else f" · {duration(time)}")
        style = {"style": "rounded,filled", "fillcolor": colour.fill, "color": colour.border}
        style |= styles.TROUBLED if cluster in scene.cluster_troubles else {}
        notes = [line for note in scene.cluster_notes(cluster) for line in textwrap.wrap(note, _WRAP_AT)]
        # A narrow title leaves room for the edges that enter the frame.
        if cluster in self._begun:
            title, notes = cluster_title(cluster), ["continued"]
        self._begun.add(cluster)
        return [title, *notes], style

    def _enclose(self, dot: graphviz.Digraph, inside: _Enclosure) -> None:
        attrs = {"label": label(inside.lines), "labeljust": "l", "fontsize": _TITLE_FONT_SIZE, **inside.style}
        attrs |= self._positions.of_frame(inside) if self._positions else {}
        inner = graphviz.Digraph(f"cluster_{next(self._ids)}", graph_attr=attrs)
        self._fill(inner, inside)
        dot.subgraph(inner)

    def _fill(self, dot: graphviz.Digraph, enclosure: _Enclosure) -> None:
        for key, inner in enclosure.parts.items():
            if isinstance(key, str):
                self._enclose(dot, inner)
        for place in enclosure.boxes:
            box = self._drawing.boxes[place]
            style = styles.box_style(box, self._colours.get(box.cluster or ""), self._drawing.scene.has_host)
            style |= (
                {"fillcolor": styles.kernel_fill(box.kernel_kind)}
                if self._by_kernel and box.kernel_kind and not box.has_failure
                else {}
            )
            style |= {"width": f"{self._sizes[place][0] / 72:.2f}"} if self._sizes else {}
            style |= self._positions.of_box(place) if self._positions else {}
            style |= {"tooltip": label([box.full_name])} if box.full_name else {}
            style |= model.style_of(box, self._drawing) if box.summary else {}
            dot.node(f"n{place}", _label(box, self._texts[place]), **style)
        for key, inner in enclosure.parts.items():
            if isinstance(key, Frame):
                self._enclose(dot, inner)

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
