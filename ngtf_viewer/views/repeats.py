"""Joins blocks that follow each other and have the same structure and placement into one group."""

import re
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from itertools import chain

from ngtf_viewer.model import Node
from ngtf_viewer.views.folding import Units
from ngtf_viewer.views.kernels import leading_kind
from ngtf_viewer.views.outline_items import Group, Item, new_group, units_in
from ngtf_viewer.views.scene import Scene

_MIN_COUNT = 3
# A few clusters say more apart, each in its own colour.
_MIN_COUNT_OF_CLUSTERS = 6
_MIN_BLOCK_UNITS = 4
# The most boxes that one block may consist of, where it has no scope of its own.
_MAX_PERIOD = 40
_NUMBER = re.compile(r"[_.]?\d+")


class Repeats:
    def __init__(
        self, scene: Scene, units: Units, targets: Sequence[list[int]], title_of: Callable[[Item], str]
    ) -> None:
        self._scene, self._units, self._targets, self._title = scene, units, targets, title_of

    def joined(self, items: list[Item]) -> list[Item]:
        """Return the items with each run of repeated blocks as one group.

        Only neighbours in the order of the graph are joined, so an odd block splits a repeat in two.
        """
        if (
            len(items) < _MIN_COUNT
            or sum(len(units_in(each)) for each in items) < _MIN_COUNT * _MIN_BLOCK_UNITS
        ):
            return items
        has_clusters = any(isinstance(each, Group) and each.kind == "cluster" for each in items)
        least = _MIN_COUNT_OF_CLUSTERS if has_clusters else _MIN_COUNT
        patterns = [_NUMBER.sub("", self._title(item)) for item in items]
        keys = _numbered(
            [(each, self._structure([item])) for each, item in zip(patterns, items, strict=True)]
        )
        joined: list[Item] = []
        single: list[int] = []
        repeated: dict[str, set[int]] = {}
        start = 0
        while start < len(items):
            period, count = _longest_run(keys, start)
            run = range(start, start + period * count)
            blocks = [items[at : at + period] for at in run[::period]]
            if count >= least and sum(len(units_in(each)) for each in blocks[0]) >= _MIN_BLOCK_UNITS:
                blocks = self._wired_alike(blocks)
                run = run[: period * len(blocks)]
                if len(blocks) >= least:
                    joined.append(self._repeat(blocks))
                    if period == 1:
                        repeated.setdefault(patterns[start], set()).add(keys[start])
                    start = run.stop
                    continue
            joined += items[start : run.stop]
            single += run
            start = run.stop
        for at in single:
            item = items[at]
            if isinstance(item, Group) and patterns[at] in repeated:
                item.differs = keys[at] not in repeated[patterns[at]]
        return joined

    @cached_property
    def _kinds(self) -> list[int]:
        """A number for each unit, which is the same for units that do the same work in the same way."""
        return _numbered(list(map(self._kind, self._units.members)))

    def _kind(self, members: list[Node]) -> Hashable:
        scene, head = self._scene, members[0]
        return (
            tuple(scene.users_ops(head)) if head.name in scene.fusions else (head.op,),
            head.fused_ops,
            head.cluster is None,
            scene.cluster_troubles.get(head.cluster or ""),
            head.name == scene.failed_node,
            head.name in scene.gone,
            scene.reasons.get(head.name),
            scene.devices.get(head.name),
            leading_kind(scene.kernels[head.name]) if head.name in scene.kernels else None,
            frozenset(scene.changes.get(node.name) for node in members) if scene.changes else None,
        )

    def _structure(self, block: Sequence[Item]) -> Hashable:
        """Describe a block by its units and the edges among them, and whether each leaves its cluster."""
        kinds, members = self._kinds, self._units.members
        if len(block) == 1 and isinstance(block[0], int):
            return kinds[block[0]]
        inside = set(chain.from_iterable(map(units_in, block)))
        edges = [
            (kinds[unit], kinds[target], members[unit][0].cluster == members[target][0].cluster)
            for unit in inside
            for target in self._targets[unit]
            if target in inside
        ]
        return tuple(sorted(map(kinds.__getitem__, inside))), tuple(sorted(edges))

    def _wired_alike(self, blocks: list[list[Item]]) -> list[list[Item]]:
        """Keep the blocks up to the first whose boxes are joined in another way."""
        if len(blocks[0]) == 1:
            return blocks
        first = self._structure(blocks[0])
        return blocks[: next((n for n, each in enumerate(blocks) if self._structure(each) != first), None)]

    def _repeat(self, blocks: list[list[Item]]) -> Group:
        parts = [
            block[0]
            if len(block) == 1
            else new_group("segment", self._title(block[0]), block, self._title(block[-1]))
            for block in blocks
        ]
        first, last = self._title(blocks[0][0]), self._title(blocks[-1][-1])
        largest = max(range(len(blocks[0])), key=lambda at: len(units_in(blocks[0][at])))
        name = varying(*(self._title(block[largest]) for block in blocks[1:3])) + " …" * (len(blocks[0]) > 1)
        group = new_group("repeat", f"{name} \N{MULTIPLICATION SIGN} {len(blocks):,}", parts)
        group.span = first, last
        return group


def varying(name: str, other: str) -> str:
    """Put # for each number in which two names differ."""
    numbers = iter(re.findall(r"\d+", other))
    return re.sub(r"\d+", lambda found: found[0] if found[0] == next(numbers, None) else "#", name)


def _numbered(values: Sequence[Hashable]) -> list[int]:
    numbers: dict[Hashable, int] = {}
    return [numbers.setdefault(value, len(numbers)) for value in values]


def _longest_run(keys: list[int], start: int) -> tuple[int, int]:
    """Return the length and the count of the block whose copies cover the most from `start` on."""
    best = 1, 1
    for period in range(1, min(_MAX_PERIOD, (len(keys) - start) // _MIN_COUNT) + 1):
        is_multiple = best[1] > 1 and period % best[0] == 0 and period < best[0] * best[1]
        if keys[start + period] != keys[start] or is_multiple:
            continue
        block, count = keys[start : start + period], 1
        while keys[start + count * period : start + (count + 1) * period] == block:
            count += 1
        if count >= _MIN_COUNT and period * count > best[0] * best[1]:
            best = period, count
    return best
