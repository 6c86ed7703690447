"""Positions for a dot file that Graphviz would take too long to lay out.

The file names Graphviz's `nop2` engine, which draws everything where the file puts it.
"""

from collections import Counter
from collections.abc import Sequence

from ngtf_viewer.views import layering
from ngtf_viewer.views.drawing import Drawing, Link
from ngtf_viewer.views.layout.geometry import ARROW, LABEL_HEIGHT, PADDING, Point, lay_out
from ngtf_viewer.views.layout.plan import Nest, Size, nests_around

# Graphviz's time grows with at least the square of its nodes, of which it adds one for each rank
# that an edge passes or a frame leaves empty. This many take it a few seconds at worst.
_MAX_LAYOUT_NODES = 1500
# Graphviz would draw a longer rank as a ribbon.
_MAX_RANK_LENGTH = 100
# A file with more boxes is of no use as a picture, so it is not worth the time.
_MAX_BOXES = 30_000
_LABEL_FONT_SIZE = 10
# Edges that pass more rows are paler, so that they do not hide the flow.
_PALE = "#8f98a6"
_NARROW, _WIDE = frozenset(" !'(),./:;I[]fijlrt|"), frozenset("%@MWmw×")

Attributes = dict[str, str]


def needs_positions(drawing: Drawing, root: Nest) -> bool:
    size, edges = len(drawing.boxes), [(link.source, link.target) for link in drawing.links]
    if not size or size + len(edges) > _MAX_LAYOUT_NODES:
        return 0 < size <= _MAX_BOXES
    ranks = layering.ranks(size, edges)
    cost = size + sum(max(1, abs(ranks[target] - ranks[source])) for source, target in edges)
    framed: dict[Nest, set[int]] = {}
    for box, nests in nests_around(root).items():
        for nest in nests[1:]:
            framed.setdefault(nest, set()).add(ranks[box])
    cost += sum(max(own) - min(own) + 1 - len(own) for own in framed.values())
    return cost > _MAX_LAYOUT_NODES or max(Counter(ranks).values()) > _MAX_RANK_LENGTH


def text_size(lines: Sequence[str], font_size: float) -> Size:
    """Return an upper estimate in points, since the font that stands in for Helvetica may be wider."""
    return font_size * max(sum(map(_width, line)) for line in lines), 1.25 * font_size * len(lines)


def _width(letter: str) -> float:
    if letter in _WIDE or letter > "\u2000":
        return 1.0
    return 0.36 if letter in _NARROW else 0.72 if letter.isupper() else 0.62


class Positions:
    """The attributes that fix each part of a drawing. Graphviz's y grows upward."""

    def __init__(self, root: Nest, sizes: Sequence[Size], links: Sequence[Link]) -> None:
        self._sizes, self._links = sizes, links
        # For each box, the first of its data edges with each label, which may be empty.
        self._labels: dict[int, dict[str, int]] = {}
        for number, link in enumerate(links):
            if not link.control:
                self._labels.setdefault(link.source, {}).setdefault(link.label, number)
        edges = [(link.source, link.target) for link in links]
        self._layout = lay_out(root, sizes, edges, any(link.label for link in links))
        _, _, self._width, self._height = self._layout.frames[root]

    def _point(self, point: Point) -> str:
        return f"{point[0]:.0f},{self._height - point[1]:.0f}"

    def of_graph(self) -> Attributes:
        return {
            "layout": "nop2",
            "outputorder": "edgesfirst",
            "bb": f"0,0,{self._width:.0f},{self._height:.0f}",
        }

    def of_box(self, box: int) -> Attributes:
        width, height = (f"{side / 72:.2f}" for side in self._sizes[box])
        return {"pos": self._point(self._layout.centres[box]), "width": width, "height": height}

    def of_frame(self, nest: Nest) -> Attributes:
        left, top, right, bottom = self._layout.frames[nest]
        title = left + PADDING + nest.title[0] / 2, top + nest.title[1] / 2 + 1
        return {"bb": f"{self._point((left, bottom))},{self._point((right, top))}", "lp": self._point(title)}

    def of_link(self, number: int) -> Attributes:
        """A label is written once for all the edges that carry it from a box, since they start together."""
        link, curve = self._links[number], self._layout.curves[number]
        tip = curve[-1][0], curve[-1][1] + ARROW
        attributes = {"pos": f"e,{self._point(tip)} {' '.join(map(self._point, curve))}"}
        if self._layout.spans[number] > layering.MAX_SPAN:
            attributes["color"] = _PALE
        labels = self._labels.get(link.source, {})
        if link.label and (len(labels) > 1 or labels.get(link.label) == number):
            # Different labels go where their edges end, to keep them apart.
            x, y = curve[0] if len(labels) == 1 else (tip[0], tip[1] - ARROW - LABEL_HEIGHT)
            width, _ = text_size([link.label], _LABEL_FONT_SIZE)
            attributes["lp"] = self._point((x + width / 2 + 3, y + LABEL_HEIGHT / 2 + 1))
        return attributes
