"""Lays out dot from stdin. It runs as a script, since only killing its process interrupts Graphviz."""

import ctypes
import math
import signal
import sys
from collections.abc import Iterator
from itertools import pairwise

import pygraphviz

_DPI = 96
_MAX_SIDE_PIXELS = 32_000  # Cairo's limit is 32,767.
_MAX_PIXELS = 200e6
_LANE_HEIGHT = 13
_MAX_CHECKS = 5_000_000
_PR_SET_PDEATHSIG = 1


def _join_columns(graph: pygraphviz.AGraph) -> None:
    """Draw a line from each foot of a column, up through the gap beside it, to its head in the next."""
    feet = [node for node in graph if node.startswith("foot")]
    # The foot nearest to the gap takes the innermost lane, so that the lines do not cross there.
    feet.sort(key=lambda foot: -float(foot.attr["pos"].split(",")[0]))
    for foot in feet:
        head, column = graph.get_node(foot.replace("foot", "head")), int(foot[4:].partition("_")[0])
        (x0, y0), (x1, y1) = (map(float, end.attr["pos"].split(",")) for end in (foot, head))
        boxes = (
            graph.get_subgraph(f"cluster_column{n}").graph_attr["bb"].split(",") for n in (column, column + 1)
        )
        sides = sorted(float(side) for box in boxes for side in box[::2])
        # Lines that share a gap lie side by side.
        sharing = [each for each in feet if each.startswith(f"foot{column}_")]
        lane, middle = sharing.index(foot), (len(sharing) - 1) / 2
        gap = (sides[1] + sides[2]) / 2 + 6 * (lane - middle)
        below, above = y0 - 6 - 6 * lane, y1 + 4 + _LANE_HEIGHT * (len(sharing) - 1 - lane)
        corners = [(x0, y0), (x0, below), (gap, below), (gap, above), (x1, above), (x1, y1)]
        spline = " ".join(f"{x},{y}" for x, y in [corner for corner in corners for _ in range(3)][1:-1])
        name = head.attr["comment"]
        look = {"arrowhead": "none", "style": "dashed" if foot.endswith("_1") else "", "fontsize": "9"}
        graph.add_edge(
            foot, head, pos=spline, label=name, lp=f"{gap + 4 + 2.6 * len(name)},{above + 6}", **look
        )


def _frames(graph: pygraphviz.AGraph) -> Iterator[pygraphviz.AGraph]:
    for inner in graph.subgraphs():
        if (inner.name or "").removeprefix("cluster_").isdigit():
            yield inner
        yield from _frames(inner)


def _pieces(edge: pygraphviz.Edge) -> Iterator[tuple[complex, complex]]:
    """Return an edge's curve as short straight pieces, up to the tip of its arrow."""
    words = (edge.attr["pos"] or "").replace(";", " ").split()
    points = [complex(*map(float, word.split(","))) for word in words if word[0] not in "es"]
    curve = [
        a * (1 - t) ** 3 + 3 * b * t * (1 - t) ** 2 + 3 * c * t**2 * (1 - t) + d * t**3
        for a, b, c, d in zip(points[::3], points[1::3], points[2::3], points[3::3], strict=False)
        for t in (step / 8 for step in range(9))
    ]
    return pairwise(curve + [complex(*map(float, word[2:].split(","))) for word in words if word[0] == "e"])


def _clear_titles(graph: pygraphviz.AGraph) -> None:
    """Graphviz routes edges through frames' titles. Slide each title to a free place, or put it on top."""
    frames = [frame for frame in _frames(graph) if frame.graph_attr.get("lp")]
    if not frames:
        return
    pieces = [piece for edge in graph.edges() if edge.attr["style"] != "invis" for piece in _pieces(edge)]
    for frame in frames if len(frames) * len(pieces) <= _MAX_CHECKS else ():
        attrs = frame.graph_attr
        left, _, right, _ = map(float, attrs["bb"].split(","))
        x, y = map(float, attrs["lp"].split(","))
        half_width, half_height = float(attrs["lwidth"]) * 36 + 2, float(attrs["lheight"]) * 36
        spans = sorted(filter(None, (_span(*piece, y - half_height, y + half_height) for piece in pieces)))
        free = x
        for start, end in spans:
            if start < free + half_width and end > free - half_width:
                free = end + half_width + 2
        if free == x or free + half_width <= right:
            attrs["lp"] = f"{free},{y}"
            continue
        look = {key: attrs.get(key) or "" for key in ("label", "fontsize", "fontcolor")}
        look |= {"shape": "plain", "style": "filled", "fillcolor": attrs.get("fillcolor") or "white"}
        graph.add_node(f"title_{frame.name}", pos=f"{max(x, left + half_width)},{y}", **look)
        attrs["label"], graph.graph_attr["outputorder"] = "", "edgesfirst"


def _span(start: complex, end: complex, low: float, high: float) -> tuple[float, float] | None:
    """Return the least and the greatest x of a straight piece between two heights."""
    if max(start.imag, end.imag) < low or min(start.imag, end.imag) > high:
        return None
    ends = [start.real, end.real]
    if start.imag != end.imag:
        slope = (end.real - start.real) / (end.imag - start.imag)
        ends = [start.real + slope * (min(high, max(low, each.imag)) - start.imag) for each in (start, end)]
    return min(ends), max(ends)


def _end_with_parent(seconds: float) -> None:
    """Have the system end this process if its parent is killed: at once on Linux, else after the timeout."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
    if sys.platform != "win32":
        signal.alarm(math.ceil(seconds) + 5)


def main(format: str) -> None:
    graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode())
    graph.layout("dot")
    _clear_titles(graph)
    _join_columns(graph)
    share = 1.0
    if format == "png":
        width, height = (float(side) / 72 * _DPI + 2 * _DPI for side in graph.graph_attr["bb"].split(",")[2:])
        share = min(1, _MAX_SIDE_PIXELS / max(width, height), math.sqrt(_MAX_PIXELS / (width * height)))
        graph.graph_attr["dpi"] = _DPI * share
    sys.stdout.buffer.write(f"{share}\n".encode() + graph.draw(format=format))


if __name__ == "__main__":
    _end_with_parent(float(sys.argv[2]))
    main(sys.argv[1])
