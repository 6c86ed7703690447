"""An acyclic graph whose edges can be contracted, as long as that makes no cycle."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import cycle


class Contraction:
    """Vertices are numbered in topological order. `find` gives the one that stands for a merged set."""

    def __init__(self, size: int, edges: Iterable[tuple[int, int]]) -> None:
        self._parent = list(range(size))
        # A vertex's level is never below its inputs', so a search can stay between the levels of its ends.
        self._level = list(range(size))
        self.after: list[set[int]] = [set() for _ in range(size)]
        self._before: list[set[int]] = [set() for _ in range(size)]
        for source, target in edges:
            self.after[source].add(target)
            self._before[target].add(source)
        # During a trial, the calls that take back each change.
        self._undo: list[Callable[[], object]] | None = None

    @contextmanager
    def trial(self) -> Iterator[None]:
        """Undo, on leaving the block, all contractions made in it. That costs only as much as they did."""
        self._undo = []
        yield
        for undo in reversed(self._undo):
            undo()
        self._undo = None

    def _set(self, values: list[int], vertex: int, value: int) -> None:
        if self._undo is not None:
            self._undo.append(partial(values.__setitem__, vertex, values[vertex]))
        values[vertex] = value

    def _toggle(self, members: set[int], changed: set[int]) -> None:
        """Remove those of `changed` that are members, and add the others."""
        members ^= changed
        if self._undo is not None:
            self._undo.append(partial(members.symmetric_difference_update, changed))

    def find(self, vertex: int) -> int:
        parent = self._parent
        while parent[vertex] != vertex:
            self._set(parent, vertex, parent[parent[vertex]])
            vertex = parent[vertex]
        return vertex

    def contract(self, source: int, target: int) -> int | None:
        """Merge two sets that an edge joins, unless a longer path does too. Returns the merged set."""
        level = self._level
        if len(self._before[target]) == 1:
            return self._merge(source, target, level[source])
        if len(self.after[source]) == 1:
            return self._merge(source, target, level[target])
        # Searching from both ends in turn costs only what the cheaper end does: one is often huge.
        backward = self._search(target, source, self._before, -1)
        forward = self._search(source, target, self.after, 1)
        for search in cycle([backward, forward]):
            outcome = next(search)
            if outcome is not None:
                break
        return (
            self._merge(source, target, level[source if search is backward else target]) if outcome else None
        )

    def _search(self, start: int, goal: int, onward: Sequence[set[int]], sign: int) -> Iterator[bool | None]:
        """Search for another path to the goal. Yield None per vertex, then True if there is none.

        In that case the vertices that were seen get levels beyond the goal's, which keeps the order valid.
        """
        level, bound = self._level, self._level[goal] * sign
        seen, finished = {start, goal}, []
        stack = [(start, iter(onward[start]))]
        while stack:
            for vertex in stack[-1][1]:
                yield None
                if vertex not in seen and level[vertex] * sign <= bound:
                    if goal in onward[vertex]:
                        yield False
                    seen.add(vertex)
                    stack.append((vertex, iter(onward[vertex])))
                    break
            else:
                finished.append(stack.pop()[0])
        for vertex in finished[:-1]:
            nearest = min((level[each] * sign for each in onward[vertex]), default=len(level) * 2)
            self._set(level, vertex, max(bound, nearest - 1) * sign)
        yield True

    def _merge(self, source: int, target: int, level: int) -> int:
        after, before = self.after, self._before
        self._toggle(after[source], {target})
        self._toggle(before[target], {source})
        kept, gone = sorted((source, target), key=lambda each: -len(after[each]) - len(before[each]))
        for onward, back in ((after, before), (before, after)):
            for neighbour in onward[gone]:
                self._toggle(back[neighbour], {gone} if kept in back[neighbour] else {gone, kept})
            self._toggle(onward[kept], onward[gone] - onward[kept])
        self._set(self._parent, gone, kept)
        self._set(self._level, kept, level)
        return kept
