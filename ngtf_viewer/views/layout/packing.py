"""Places boxes, frames and long edges from left to right, the innermost frames first."""

import heapq
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median_low
from typing import NamedTuple

from ngtf_viewer.views.layering import MAX_FAN, MAX_SPAN, Pair
from ngtf_viewer.views.layout.grid import Grid, Patch
from ngtf_viewer.views.layout.plan import Nest

CELL = 7
# The cells between boxes, which long edges may use.
_GUTTER = 2
# An edge over more rows than this hardly draws its ends together.
_MAX_PULLING_SPAN = 6
# A lane of up to this many rows bends around boxes, if going straight is a detour of over so many cells.
_MAX_BENDING_ROWS, _MAX_DETOUR = 24, 50

Item = int | Nest


class Run(NamedTuple):
    """A straight piece of a lane."""

    top: int
    bottom: int
    cell: int


@dataclass
class Packed:
    """The layout of one nest. Cells count from the middle of the nest."""

    patch: Patch
    # The middle of each box and nest directly in it.
    cells: dict[Item, int]
    # The middle of each box in it, at any depth.
    boxes: dict[int, int] = field(default_factory=dict)
    # For each edge that passes rows, the lane that it takes, by the edge's number.
    lanes: dict[int, list[Run]] = field(default_factory=dict)


def pack(
    root: Nest,
    widths: Sequence[float],
    rows: Sequence[int],
    edges: Sequence[Pair],
    around: Mapping[int, tuple[Nest, ...]],
) -> dict[Nest, Packed]:
    """Lay out each nest, the innermost first.

    An edge is routed in the innermost nest that has both its ends.
    """
    wires: dict[Nest, list[_Wire]] = {}
    for number, (source, target) in enumerate(edges):
        start: list[Item] = [*around[source], source]
        end: list[Item] = [*around[target], target]
        depth = 1
        while depth < len(around[source]) and start[depth] is end[depth]:
            depth += 1
        wire = _Wire(number, source, target, start[depth], end[depth])
        wires.setdefault(around[source][depth - 1], []).append(wire)
    nests = [root]
    for nest in nests:
        nests += nest.inner
    packed: dict[Nest, Packed] = {}
    for nest in reversed(nests):
        patches: dict[Item, Patch] = {
            box: Patch(rows[box], rows[box], _reach(widths[box])) for box in nest.boxes
        }
        patches.update((inner, packed[inner].patch) for inner in nest.inner)
        packed[nest] = _Packer(patches, wires.get(nest, []), rows, packed).pack(nest.title[0])
    return packed


def _reach(width: float) -> int:
    return math.ceil(width / 2 / CELL)


class _Wire(NamedTuple):
    """An edge, with the items of its nest that are or hold its ends."""

    number: int
    source: int
    target: int
    start: Item
    end: Item


class _Packer:
    def __init__(
        self,
        patches: dict[Item, Patch],
        wires: list[_Wire],
        rows: Sequence[int],
        packed: Mapping[Nest, Packed],
    ) -> None:
        self._patches, self._wires, self._rows, self._packed = patches, wires, rows, packed
        self._grid = Grid()
        self._cells: dict[Item, int] = {}
        self._fan_out = Counter(wire.source for wire in wires)
        self._fan_in = Counter(wire.target for wire in wires)

    def pack(self, title_width: float) -> Packed:
        self._place_strands(self._strands())
        lanes = self._place_lanes()
        grid, patches = self._grid, self._patches.values()
        middle = (grid.left + grid.right) // 2
        reach = max(grid.right - middle, _reach(title_width)) + 1
        patch = Patch(min(each.top for each in patches), max(each.bottom for each in patches), reach)
        result = Packed(patch, {item: cell - middle for item, cell in self._cells.items()})
        for item, cell in result.cells.items():
            inside = {item: 0} if isinstance(item, int) else self._packed[item].boxes
            result.boxes.update((box, cell + offset) for box, offset in inside.items())
        for numbers, runs in lanes:
            moved = [run._replace(cell=run.cell - middle) for run in runs]
            result.lanes.update(dict.fromkeys(numbers, moved))
        return result

    def _strands(self) -> list[list[Item]]:
        """Split the items into paths that are drawn straight down, the longest first."""
        patches = self._patches
        above: dict[Item, list[Item]] = {item: [] for item in patches}
        for wire in self._wires:
            distance = patches[wire.end].top - patches[wire.start].bottom
            if 0 < distance <= (2 if isinstance(wire.end, int) else _MAX_PULLING_SPAN):
                above[wire.end].append(wire.start)
        downward = sorted(patches, key=lambda item: patches[item].top)
        length: dict[Item, int] = {}
        for item in downward:
            own = patches[item].bottom - patches[item].top + 1
            length[item] = own + max((length[each] for each in above[item]), default=0)
        # Of paths of one length, the one that leads on furthest goes first: a weight's read, not its saver.
        onward = dict.fromkeys(patches, 0)
        for item in reversed(downward):
            for each in above[item]:
                onward[each] = max(onward[each], onward[item] + patches[item].bottom - patches[item].top + 1)
        strands, free = [], set(patches)
        for last in sorted(patches, key=lambda item: (-length[item], -onward[item])):
            strand, choices = [], [last]
            while choices := [each for each in choices if each in free]:
                strand.append(max(choices, key=length.__getitem__))
                free.remove(strand[-1])
                choices = above[strand[-1]]
            strands += [strand] if strand else []
        return sorted(strands, key=lambda strand: -self._height(strand))

    def _height(self, strand: list[Item]) -> int:
        return self._patches[strand[0]].bottom - self._patches[strand[-1]].top

    def _place_strands(self, strands: list[list[Item]]) -> None:
        """Put each strand as near to its placed neighbours as there is room.

        Short ones go first, so that longer ones pass around them and few edges cross.
        """
        strand_of = {item: number for number, strand in enumerate(strands) for item in strand}
        touching: list[list[tuple[bool, Item, int]]] = [[] for _ in strands]
        for wire in self._wires:
            is_far = abs(self._rows[wire.target] - self._rows[wire.source]) > _MAX_PULLING_SPAN
            is_weak = is_far or max(self._fan_out[wire.source], self._fan_in[wire.target]) > MAX_FAN
            touching[strand_of[wire.start]].append((is_weak, wire.end, wire.target))
            touching[strand_of[wire.end]].append((is_weak, wire.start, wire.source))
        for first in range(len(strands)):
            queue = [(False, 0, first)]
            while queue:
                *_, number = heapq.heappop(queue)
                if strands[number][0] not in self._cells:
                    self._place(strands[number], touching[number])
                    for is_weak, item, _ in touching[number]:
                        if item not in self._cells:
                            other = strand_of[item]
                            heapq.heappush(queue, (is_weak, self._height(strands[other]), other))

    def _place(self, strand: list[Item], touching: list[tuple[bool, Item, int]]) -> None:
        known = [
            (is_weak, self._cell_of(item, box)) for is_weak, item, box in touching if item in self._cells
        ]
        pulls = [cell for is_weak, cell in known if not is_weak] or [cell for _, cell in known] or [0]
        patches, wanted = [self._patches[item] for item in strand], median_low(pulls)
        side = sum(self._cells[item] for is_weak, item, _ in touching if item in self._cells and not is_weak)
        # The longest strand is at cell 0. What hangs on one side of it stays on that side.
        free = self._grid.free_around(patches, wanted, _GUTTER)
        cell = min(free, key=lambda cell: (cell * side < 0, abs(cell - wanted), -abs(cell)))
        for item, patch in zip(strand, patches, strict=True):
            self._cells[item] = cell
            self._grid.take(patch, cell)

    def _cell_of(self, item: Item, box: int) -> int:
        """Return the cell of a box that is the item, or is in it."""
        return self._cells[item] + (0 if isinstance(item, int) else self._packed[item].boxes[box])

    def _place_lanes(self) -> list[tuple[list[int], list[Run]]]:
        """Route the edges that pass rows. Those from one box share a lane, as do the many into one.

        Short edges have a lane of their own, since a long lane lies far out.
        """
        bundles: dict[tuple[int, bool, bool, bool], list[_Wire]] = {}
        for wire in self._wires:
            span = self._rows[wire.target] - self._rows[wire.source]
            if span != 1:
                gathers = self._fan_in[wire.target] > max(MAX_FAN, self._fan_out[wire.source])
                key = wire.target if gathers else wire.source, gathers, span > 0, abs(span) > MAX_SPAN
                bundles.setdefault(key, []).append(wire)
        wanted = []
        for wires in bundles.values():
            passed = [rows_passed(self._rows[wire.source], self._rows[wire.target]) for wire in wires]
            patch = Patch(min(rows.start for rows in passed), max(rows.stop for rows in passed) - 1, 0)
            start = median_low(self._cell_of(wire.start, wire.source) for wire in wires)
            end = median_low(self._cell_of(wire.end, wire.target) for wire in wires)
            wanted.append((patch, start, end, [wire.number for wire in wires]))
        wanted.sort(key=lambda lane: lane[0].bottom - lane[0].top)
        return [(numbers, self._lane(patch, start, end)) for patch, start, end, numbers in wanted]

    def _lane(self, patch: Patch, start: int, end: int) -> list[Run]:
        middle = (start + end) // 2
        cell = min(self._grid.free_around([patch], middle), key=lambda cell: abs(cell - middle))
        is_detour = abs(cell - middle) > abs(start - end) // 2 + _MAX_DETOUR
        if is_detour and 0 < patch.bottom - patch.top < _MAX_BENDING_ROWS:
            half = (patch.top + patch.bottom) // 2
            upper = self._lane(patch._replace(bottom=half), start, middle)
            return upper + self._lane(patch._replace(top=half + 1), upper[-1].cell, end)
        self._grid.take(patch, cell)
        return [Run(patch.top, patch.bottom, cell)]


def rows_passed(source: int, target: int) -> range:
    """Return the rows that an edge between these two runs through. One that leads back passes its ends."""
    return range(source + 1, target) if source < target else range(target, source + 1)
