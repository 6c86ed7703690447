"""Lays out dot from stdin. It runs as a script, since only killing its process interrupts Graphviz."""

import ctypes
import math
import signal
import sys

import pygraphviz

_DPI = 96
_MAX_SIDE_PIXELS = 32_000  # Cairo's limit is 32,767.
_MAX_PIXELS = 200e6
_PR_SET_PDEATHSIG = 1


def _join_columns(graph: pygraphviz.AGraph) -> None:
    """Draw a line from each foot of a column, up through the gap beside it, to its head in the next."""
    feet = [node for node in graph if node.startswith("foot")]
    for foot in feet:
        head, column = graph.get_node(foot.replace("foot", "head")), int(foot[4:].partition("_")[0])
        (x0, y0), (x1, y1) = (map(float, end.attr["pos"].split(",")) for end in (foot, head))
        boxes = (
            graph.get_subgraph(f"cluster_column{n}").graph_attr["bb"].split(",") for n in (column, column + 1)
        )
        sides = sorted(float(side) for box in boxes for side in box[::2])
        # Lines that share a gap lie side by side.
        lane = 4 * sum(each.startswith(f"foot{column}_") for each in feet[: feet.index(foot)])
        gap, below, above = (sides[1] + sides[2]) / 2 - 4 + lane, y0 - 8 - lane, y1 + 8 + lane
        corners = [(x0, y0), (x0, below), (gap, below), (gap, above), (x1, above), (x1, y1)]
        spline = " ".join(f"{x},{y}" for x, y in [corner for corner in corners for _ in range(3)][1:-1])
        graph.add_edge(
            foot, head, pos=spline, arrowhead="none", style="dashed" if foot.endswith("_1") else ""
        )


def _end_with_parent(seconds: float) -> None:
    """Have the system end this process if its parent is killed: at once on Linux, else after the timeout."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
    if sys.platform != "win32":
        signal.alarm(math.ceil(seconds) + 5)


def main(format: str) -> None:
    graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode())
    graph.layout("dot")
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
