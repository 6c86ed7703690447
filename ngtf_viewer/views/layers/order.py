"""Divides some forward units into the boxes of one level, and puts those in the order of the data."""

import heapq
from collections.abc import Container, Hashable, Sequence
from statistics import median_low
from typing import NamedTuple

from ngtf_viewer.analysis.provenance.layer_names import Path
from ngtf_viewer.views.layers.model import Model


class Piece(NamedTuple):
    """A scope, or else `is_loose`: some ops that lie directly in an opened scope, between its layers."""

    path: Path
    units: list[int]
    is_loose: bool = False


def pieces_of(
    model: Model, units: Sequence[int], opened: Container[Path], fed: Container[int]
) -> list[Piece]:
    """Divide units into the ordered boxes of one level. `fed` are the units that depend on an input."""
    closed: dict[Path, Path | None] = {}
    keys: dict[int, Path | int] = {}
    for unit in units:
        if (path := model.paths[unit]) not in closed:
            scopes = (path[:end] for end in range(1, len(path) + 1))
            scope = next((each for each in scopes if each not in opened), None)
            closed[path] = None if scope == path and path in model.reused else scope
        keys[unit] = unit if (unit in model.bare and path in opened) else closed[path] or unit
    members: dict[Path | int, list[int]] = {}
    for unit, key in keys.items():
        members.setdefault(key, []).append(unit)
    sources = {
        key: {keys[each]: None for unit in own for each in model.sources[unit] if keys.get(each, key) != key}
        for key, own in members.items()
    }
    return _with_loose_ops_joined(model, _in_order(model, members, sources, fed), members, sources, fed)


_Key = Path | int
_Sources = dict[_Key, dict[_Key, None]]


def _in_order(
    model: Model, members: dict[_Key, list[int]], sources: _Sources, fed: Container[int]
) -> list[_Key]:
    """Sort topologically, and otherwise by where each starts to work on the data."""
    keys = sorted(
        members, key=lambda key: next((unit for unit in members[key] if unit in fed), members[key][0])
    )
    places = {key: place for place, key in enumerate(keys)}
    waiting, targets = [{places[each] for each in sources[key]} for key in keys], [list[int]() for _ in keys]
    for place, own in enumerate(waiting):
        for source in own:
            targets[source].append(place)

    def middle(place: int) -> tuple[bool, float]:
        """Sort key: scopes first, by median depth, since a layer's first ops may be shared with others."""
        return isinstance(keys[place], int), median_low(model.depths[unit] for unit in members[keys[place]])

    ready, order, earliest = [place for place, own in enumerate(waiting) if not own], dict[int, None](), 0
    while len(order) < len(keys):
        while earliest in order:
            earliest += 1
        place = heapq.heappop(ready) if ready else min(_cycle_before(earliest, waiting), key=middle)
        order[place] = None
        for target in targets[place]:
            waiting[target].remove(place)
            if not waiting[target] and target not in order:
                heapq.heappush(ready, target)
    return [keys[place] for place in order]


def _cycle_before(start: int, sources: list[set[int]]) -> list[int]:
    """Return a cycle upstream of `start`. Every vertex on the way must have a source."""
    seen: dict[int, int] = {}
    while start not in seen:
        seen[start] = len(seen)
        start = min(sources[start])
    return list(seen)[seen[start] :]


def _with_loose_ops_joined(
    model: Model, order: list[_Key], members: dict[_Key, list[int]], sources: _Sources, fed: Container[int]
) -> list[Piece]:
    """Join a scope's own ops that follow the same layer. One box for all of them would show false cycles."""
    after: dict[_Key, int] = {}
    apart = {key for key in order if isinstance(key, tuple) or key in model.bare or key in model.flow.breaks}
    for place, key in enumerate(order):
        after[key] = (
            place if key in apart else max((after.get(each, -1) for each in sources[key]), default=-1)
        )
    # What only prepares a constant for another loose op goes with that op.
    for key in reversed(order):
        for source in sources[key] if key not in apart else ():
            if after[source] < 0 and source not in apart and source not in fed:
                after[source] = after[key]
    # An op without edges goes with the last ops of its scope.
    read = {source for own in sources.values() for source in own}
    last = {
        model.paths[key]: after[key]
        for key in order
        if isinstance(key, int) and key not in apart and sources[key]
    }
    for key in order:
        if isinstance(key, int) and key not in apart and not sources[key] and key not in read:
            after[key] = last.get(model.paths[key], after[key])
    pieces: dict[Hashable, tuple[int, Piece]] = {}
    for key in order:
        path = key if isinstance(key, tuple) else model.paths[key]
        entry = after[key], Piece(path, [], isinstance(key, int))
        pieces.setdefault(key if key in apart else (after[key], path), entry)[1].units.extend(members[key])
    ranked = sorted(pieces.items(), key=lambda pair: (pair[1][0], pair[0] not in apart))
    return [piece._replace(units=sorted(piece.units)) for _, (_, piece) in ranked]
