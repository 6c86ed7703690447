"""Turns rows and cells into points. Here y grows downward.

Edges run straight down through rows and move sideways only between them, so none crosses a box.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ngtf_viewer.views.layering import Pair
from ngtf_viewer.views.layout.packing import CELL, Packed, Run, pack, rows_passed
from ngtf_viewer.views.layout.plan import Nest, Size, nests_around
from ngtf_viewer.views.layout.rows import assign_rows

ARROW = 7
LABEL_HEIGHT = 13
PADDING = 6
_MIN_BEND, _MAX_BEND = 12, 70
# A gap grows by this much per point of its widest sideways move, so that edges in it stay apart.
_SLOPE = 0.025
_ENTRY_SPACING = 14

Point = tuple[float, float]


class Rectangle(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float


@dataclass
class Layout:
    centres: list[Point]
    # The root's is the whole picture.
    frames: dict[Nest, Rectangle]
    # The control points of each edge's cubic curves, up to the base of its arrow, which points down.
    curves: list[list[Point]]
    # The number of rows that each edge passes.
    spans: list[int]


def lay_out(root: Nest, sizes: Sequence[Size], edges: Sequence[Pair], has_labels: bool) -> Layout:
    around = nests_around(root)
    rows = assign_rows(edges, around)
    packed = pack(root, [width for width, _ in sizes], rows, edges, around)
    middles = {root: packed[root].patch.reach}
    lanes: dict[int, list[Run]] = {}
    for nest in reversed(packed):
        middles.update((inner, middles[nest] + packed[nest].cells[inner]) for inner in nest.inner)
        for number, runs in packed[nest].lanes.items():
            passed = rows_passed(*(rows[end] for end in edges[number]))
            lanes[number] = [
                Run(max(top, passed[0]), min(bottom, passed[-1]), cell + middles[nest])
                for top, bottom, cell in runs
                if top <= passed[-1] and bottom >= passed[0]
            ]
    xs: list[float] = [CELL * (middles[root] + packed[root].boxes[box]) for box in range(len(sizes))]
    turns = [_turns(xs, rows, edge, lanes.get(number, [])) for number, edge in enumerate(edges)]
    _spread_entries(turns, edges, xs, sizes)
    levels = _Levels(packed, root, rows, sizes, turns, has_labels)
    centres = [(x, levels.middles[row]) for x, row in zip(xs, rows, strict=True)]
    curves = [
        levels.curve(
            path, centres[source][1] + sizes[source][1] / 2, centres[target][1] - sizes[target][1] / 2
        )
        for path, (source, target) in zip(turns, edges, strict=True)
    ]
    frames = {}
    for nest, middle in middles.items():
        (top, bottom), reach = levels.extent(nest), packed[nest].patch.reach
        frames[nest] = Rectangle(CELL * (middle - reach), top, CELL * (middle + reach), bottom)
    spans = [len(rows_passed(rows[source], rows[target])) for source, target in edges]
    return Layout(centres, frames, curves, spans)


class _Turn(NamedTuple):
    """A sideways move in the gap above a row."""

    row: int
    start: float
    end: float
    arrives_downward: bool
    leaves_downward: bool


def _turns(xs: Sequence[float], rows: Sequence[int], edge: Pair, runs: list[Run]) -> list[_Turn]:
    source, target = edge
    is_forward = rows[source] < rows[target]
    turns, x, row, is_down = [], xs[source], rows[source] + 1, True
    for run in runs if is_forward else reversed(runs):
        turns.append(_Turn(row, x, CELL * run.cell, is_down, is_forward))
        x, row, is_down = CELL * run.cell, run.bottom + 1 if is_forward else run.top, is_forward
    return [*turns, _Turn(row, x, xs[target], is_down, True)]


def _spread_entries(
    turns: list[list[_Turn]], edges: Sequence[Pair], xs: Sequence[float], sizes: Sequence[Size]
) -> None:
    """Give each edge into a box an arrow of its own, in the order in which they arrive."""
    entering: dict[int, list[list[_Turn]]] = {}
    for path, (_, target) in zip(turns, edges, strict=True):
        entering.setdefault(target, []).append(path)
    for box, paths in entering.items():
        paths.sort(key=lambda path: path[-1].start)
        room = sizes[box][0] / 2 - PADDING
        spacing = min(_ENTRY_SPACING, 2 * room / len(paths))
        # The edge from straight above stays straight if the others fit beside it.
        middle = next((n for n, path in enumerate(paths) if path[-1].start == xs[box]), (len(paths) - 1) / 2)
        if spacing * max(middle, len(paths) - 1 - middle) > room:
            middle = (len(paths) - 1) / 2
        for place, path in enumerate(paths):
            path[-1] = path[-1]._replace(end=xs[box] + spacing * (place - middle))


class _Levels:
    """The y of everything. From the top, a gap holds labels, frames' ends, turns, titles and arrows."""

    def __init__(
        self,
        packed: dict[Nest, Packed],
        root: Nest,
        rows: Sequence[int],
        sizes: Sequence[Size],
        turns: list[list[_Turn]],
        has_labels: bool,
    ) -> None:
        self._packed, self._root, count = packed, root, max(rows) + 2
        heights, widest, heads, feet = ([0.0] * count for _ in range(4))
        for row, (_, height) in zip(rows, sizes, strict=True):
            heights[row] = max(heights[row], height)
        for turn in (turn for path in turns for turn in path):
            widest[turn.row] = max(widest[turn.row], abs(turn.end - turn.start))
        # How far each frame reaches above its first row and below its last.
        self._margins: dict[Nest, tuple[float, float]] = {}
        for nest, (top, bottom, _) in (
            (nest, each.patch) for nest, each in packed.items() if nest is not root
        ):
            head = max((self._margins[n][0] for n in nest.inner if packed[n].patch.top == top), default=ARROW)
            foot = max(
                (self._margins[n][1] for n in nest.inner if packed[n].patch.bottom == bottom), default=0
            )
            self._margins[nest] = head + nest.title[1], foot + PADDING
            heads[top] = max(heads[top], self._margins[nest][0])
            feet[bottom] = max(feet[bottom], self._margins[nest][1])
        self._gaps: list[tuple[float, float]] = []
        self._rows: list[tuple[float, float]] = []
        y = 0.0
        for row in range(count):
            self._gaps.append((y, y + min(_MAX_BEND, _MIN_BEND + _SLOPE * widest[row])))
            y = self._gaps[-1][1] + max(heads[row], ARROW + 1)
            self._rows.append((y, y + heights[row] + LABEL_HEIGHT * has_labels))
            y = self._rows[-1][1] + feet[row]
        self.middles = [top + height / 2 for (top, _), height in zip(self._rows, heights, strict=True)]

    def extent(self, nest: Nest) -> tuple[float, float]:
        if nest is self._root:
            return 0, self._gaps[-1][1]
        (top, bottom, _), (head, foot) = self._packed[nest].patch, self._margins[nest]
        return self._rows[top][0] - head, self._rows[bottom][1] + foot

    def curve(self, path: list[_Turn], start: float, end: float) -> list[Point]:
        points = [(path[0].start, start)]
        for turn in path:
            if turn.start != turn.end or turn.arrives_downward != turn.leaves_downward:
                top, bottom = self._gaps[turn.row]
                before, after = (
                    top if turn.arrives_downward else bottom,
                    bottom if turn.leaves_downward else top,
                )
                # A turn that reverses swings out to the far side of the gap.
                swing = top + bottom - before if before == after else (top + bottom) / 2
                points += _line(points[-1], (turn.start, before))
                points += [(turn.start, swing), (turn.end, swing), (turn.end, after)]
        return points + _line(points[-1], (path[-1].end, end - ARROW))


def _line(start: Point, end: Point) -> list[Point]:
    return [] if start == end else [start, end, end]
