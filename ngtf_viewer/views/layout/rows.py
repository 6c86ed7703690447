"""Assigns each box a row, so that edges lead down and a box lies next to what it feeds or follows."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping

from ngtf_viewer.analysis.traversal import reachable, sources_first
from ngtf_viewer.views.layering import MAX_FAN, Pair
from ngtf_viewer.views.layout.plan import Nest

_MIN_ROW_LENGTH = 16
# Frames of up to this many boxes are made as short as their edges allow.
_MAX_TIGHT_FRAME = 200


def assign_rows(edges: Iterable[Pair], around: Mapping[int, tuple[Nest, ...]]) -> list[int]:
    """Return the row of each box. Rows count from 0, and none is empty."""
    ranker = _Ranker(len(around), edges)
    tops: dict[Nest, int] = {}
    first_with_room: dict[int, int] = {}
    foot: int | None = None
    for seed in ranker.seeds():
        # A further part starts level with the top of its frame. Lone boxes in no frame go below all else.
        top = next((tops[nest] for nest in reversed(around[seed]) if nest in tops), 0)
        if len(around[seed]) == 1 and ranker.is_alone(seed):
            top = foot = max(ranker.lengths, default=0) + 1 if foot is None else foot
        first_with_room[top] = ranker.with_room(first_with_room.get(top, top), 1, ranker.lengths)
        for box in ranker.grow(seed, first_with_room[top]):
            for nest in around[box]:
                tops[nest] = min(tops.get(nest, ranker.row[box]), ranker.row[box])
    ranker.lift_feeders_of_hubs()
    ranker.tighten_frames(around)
    numbers = {row: number for number, row in enumerate(sorted(set(ranker.row.values())))}
    return [numbers[ranker.row[box]] for box in range(len(around))]


class _Ranker:
    def __init__(self, size: int, edges: Iterable[Pair]) -> None:
        pairs = list(dict.fromkeys(edges))
        onward: list[list[int]] = [[] for _ in range(size)]
        for source, target in pairs:
            onward[source].append(target)
        # Walking forward from the boxes without inputs cuts each cycle where it turns back.
        fed = {target for _, target in pairs}
        self._order = sources_first(sorted(range(size), key=fed.__contains__), onward.__getitem__)[::-1]
        self._place = {box: place for place, box in enumerate(self._order)}
        self._sources: list[list[int]] = [[] for _ in range(size)]
        self._targets: list[list[int]] = [[] for _ in range(size)]
        for source, target in pairs:
            if self._place[source] < self._place[target]:
                self._sources[target].append(source)
                self._targets[source].append(target)
        # A row of thousands becomes a block, not a ribbon.
        self._capacity = max(_MIN_ROW_LENGTH, math.isqrt(size) // 2)
        self._hanging: set[int] = set()
        self.row: dict[int, int] = {}
        self.lengths: Counter[int] = Counter()

    def seeds(self) -> Iterable[int]:
        """Yield a box on the longest path of each part that has no rows yet.

        It is a little way down that path, since the first box may be a constant that feeds every weight.
        """
        height = [0] * len(self._order)
        for box in reversed(self._order):
            height[box] = 1 + max((height[target] for target in self._targets[box]), default=0)
        for box in sorted(range(len(height)), key=lambda box: -height[box]):
            if box not in self.row:
                for _ in range(height[box] // 8):
                    box = max(self._targets[box], key=height.__getitem__)
                yield box

    def is_alone(self, box: int) -> bool:
        return not (self._sources[box] or self._targets[box])

    def with_room(self, row: int, step: int, lengths: Counter[int]) -> int:
        while lengths[row] >= self._capacity:
            row += step
        return row

    def grow(self, seed: int, row: int) -> list[int]:
        """Rank all that is joined to the seed, and return it.

        Descendants go as high as they can, then their ancestors as low as they can, and so on in turns.
        Each turn takes all that it reaches, so a later one always finds room.
        """
        self.row[seed] = row
        self.lengths[row] += 1
        ranked = [seed, *self._sweep([seed], 1)]
        latest, step = ranked, -1
        while latest := self._sweep(latest, step):
            ranked += latest
            step = -step
        return ranked

    def _sweep(self, starts: list[int], step: int) -> list[int]:
        ahead, behind = (self._targets, self._sources)[::step]
        row = self.row
        found = reachable(starts, lambda box: (each for each in ahead[box] if each not in row))
        fresh = sorted((box for box in found if box not in row), key=lambda box: step * self._place[box])
        lengths: Counter[int] = Counter()
        for box in fresh:
            nearest = step * max(step * row[each] for each in behind[box] if each in row)
            row[box] = self.with_room(nearest + step, step, lengths)
            lengths[row[box]] += 1
        self.lengths.update(lengths)
        self._hanging.update(fresh if step < 0 else ())
        return fresh

    def lift_feeders_of_hubs(self) -> None:
        """Move what only feeds a box with many inputs, such as a weight's penalty, up to its own source."""
        feeders: set[int] = set()
        for box in reversed(self._order):
            if box in self._hanging and all(
                target in feeders or len(self._sources[target]) > MAX_FAN for target in self._targets[box]
            ):
                feeders.add(box)
        lengths: Counter[int] = Counter()
        for box in self._order:
            if box in feeders and self._sources[box]:
                highest = 1 + max(self.row[source] for source in self._sources[box])
                self.row[box] = min(self.row[box], self.with_room(highest, 1, lengths))
                lengths[self.row[box]] += 1

    def tighten_frames(self, around: Mapping[int, tuple[Nest, ...]]) -> None:
        """Move the boxes of a small frame down to their users in it. What hangs above them follows."""
        sizes = Counter(nest for path in around.values() for nest in path[1:])
        moved: set[int] = set()
        for box in reversed(self._order):
            targets, nest = self._targets[box], around[box][-1]
            is_inner = 0 < sizes[nest] <= _MAX_TIGHT_FRAME and all(nest in around[each] for each in targets)
            if targets and (is_inner or (box in self._hanging and not moved.isdisjoint(targets))):
                lowest = min(self.row[target] for target in targets) - 1
                if lowest > self.row[box]:
                    self.row[box] = lowest
                    moved.add(box)
