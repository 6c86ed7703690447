"""An acyclic graph whose edges can be contracted, as long as that makes no cycle."""

from collections.abc import Iterable, Iterator, Sequence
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

    def find(self, vertex: int) -> int:
        parent = self._parent
        while parent[vertex] != vertex:
            parent[vertex] = parent[parent[vertex]]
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
            level[vertex] = max(bound, nearest - 1) * sign
        yield True

    def _merge(self, source: int, target: int, level: int) -> int:
        after, before = self.after, self._before
        after[source].discard(target)
        before[target].discard(source)
        kept, gone = sorted((source, target), key=lambda each: -len(after[each]) - len(before[each]))
        for onward, back in ((after, before), (before, after)):
            for neighbour in onward[gone]:
                back[neighbour].discard(gone)
                back[neighbour].add(kept)
            onward[kept] |= onward[gone]
            onward[gone] = set()
        self._parent[gone], self._level[kept] = kept, level
        return kept
