"""A drawing with given positions, as a dot file that Graphviz only has to paint."""

import textwrap
from collections.abc import Iterable
from string import ascii_uppercase

import graphviz

from ngtf_viewer.exporters.pictures.labels import label, shown
from ngtf_viewer.words import shorten

Point = tuple[float, float]
TEXT, MUTED = "#1a1e24", "#565e6a"
# Widths as shares of the font's size, in DejaVu Sans: the widest font that stands in for Helvetica.
_USUAL, _NARROWEST = 0.64, 0.34
_WIDTHS = {
    **dict.fromkeys(" ',./:;ijl|", _NARROWEST),
    **dict.fromkeys("!()-[]frt", 0.42),
    **dict.fromkeys("_csz", 0.55),
    **dict.fromkeys(ascii_uppercase + "&", 0.79),
    **dict.fromkeys("#%+<=>@MW^mw~", 1.0),
}


def text_width(text: str, size: float = 12) -> float:
    return size * sum(_WIDTHS.get(each, _USUAL if each.isascii() else 1) for each in shown(text))


def fitted(text: str, width: float, size: float = 12) -> str:
    """Cut the middle of a text until it fits."""
    text = shown(text)
    cuts = (shorten(text, count) for count in range(min(len(text), int(width / size / _NARROWEST)), 2, -1))
    return next((each for each in cuts if text_width(each, size) <= width), shorten(text, 2))


class Sheet:
    """A canvas of shapes and text. Positions are in points, from the top left."""

    def __init__(self) -> None:
        self._shapes: list[str] = []
        self._texts: list[tuple[str, dict[str, str]]] = []

    def area(self, points: Iterable[Point], fill: str) -> None:
        self._shapes.append(f"c 9 -#ffffff00 C 7 -{fill} P {_points(points)}")

    def box(self, x: float, y: float, width: float, height: float, fill: str) -> None:
        self.area([(x, y), (x + width, y), (x + width, y + height), (x, y + height)], fill)

    def line(self, start: Point, end: Point, colour: str, style: str = "solid") -> None:
        self._shapes.append(f"S {len(style)} -{style} c 7 -{colour} L {_points([start, end])} S 5 -solid")

    def text(
        self, x: float, y: float, text: str, size: float = 12, colour: str = TEXT, *, to_left: bool = False
    ) -> None:
        """Write from x, or `to_left` up to it, with the middle of the line at y."""
        width = 2 * text_width(text, size) + size
        attrs = {
            "pos": f"{x + width / 2 * (-1 if to_left else 1):.1f},{-y:.1f}",
            "width": f"{width / 72:.3f}",
        }
        justified = graphviz.nohtml(label([text]) + ("\\r" if to_left else "\\l"))
        self._texts.append((justified, attrs | {"fontsize": str(size), "fontcolor": colour}))

    def source(self, title: str, width: float, height: float) -> str:
        view = f"{width},{height:.0f},1,{width / 2},{-height / 2:.0f}"
        page = {"layout": "nop2", "notranslate": "true", "viewport": view, "pad": "0", "bgcolor": "white"}
        node = {"shape": "none", "fixedsize": "true", "height": "0.3", "margin": "0", "fontname": "Helvetica"}
        # Graphviz cannot read a line of over 16,384 characters, but joins those that end in a backslash.
        shapes = " \\\n".join(textwrap.wrap(" ".join(self._shapes), 1000, break_on_hyphens=False))
        page |= {"_background": shapes, "tooltip": label([title])}
        dot = graphviz.Digraph("chart", graph_attr=page, node_attr=node)
        for number, (text, attrs) in enumerate(self._texts):
            dot.node(str(number), text, **attrs)
        return str(dot.source)


def _points(points: Iterable[Point]) -> str:
    words = [f"{x:.1f} {-y:.1f}" for x, y in points]
    return f"{len(words)} {' '.join(words)}"
