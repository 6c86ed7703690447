"""Chooses which scopes to open and which stretches to join, so that each level of the model fits a screen."""

import re
from collections.abc import Container, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from ngtf_viewer.analysis.provenance.layer_names import Path
from ngtf_viewer.analysis.traversal import reachable
from ngtf_viewer.views import layering
from ngtf_viewer.views.layers.model import Model
from ngtf_viewer.views.layers.order import Piece, pieces_of
from ngtf_viewer.views.layers.scopes import scopes_around

# The boxes of a level, with those of the inputs, the stages and what is not needed.
_MOST_BOXES = 25
_MOST_PIECES = 21
# A scope is opened only if that leaves no more than this many.
_ROOM_TO_OPEN = 16
# A level that must be cut is cut into about this many. Their boxes are taller than a layer's.
_STRETCHES = 13
_LEAST_REPEATS = 3
# A piece with this share of a level's cost keeps a box of its own.
_MAJOR_SHARE = 0.1
_MOST_MAJOR = 4
_NUMBER = re.compile(r"[_.]?\d+")
_NUMBERED_PREFIX = re.compile(r"(?:[A-Za-z][A-Za-z_]*\d+[a-z]?_)+")


class Stretch(NamedTuple):
    """Pieces in a row that are drawn as one box. `repeats` counts them if they are numbered siblings."""

    pieces: list[Piece]
    repeats: int = 0


class Levels:
    def __init__(self, model: Model, cost_of: Mapping[int, float], noted: Container[int]) -> None:
        """The units in `noted` are kept in sight where there is room."""
        self._model, self._cost_of, self._noted = model, cost_of, noted
        self._room = min(_MOST_PIECES, _MOST_BOXES - 2 - len(set(model.stages.values())))
        self._fed = reachable(model.flow.inputs, model.flow.targets.__getitem__)
        self._containers = scopes_around(model.paths.values())
        self._containers.update(model.paths[unit] for unit in model.bare)

    def is_divisible(self, piece: Piece) -> bool:
        return not piece.is_loose and piece.path in self._containers and len(piece.units) > 1

    def inside(self, piece: Piece) -> list[Stretch]:
        """Return the boxes of a scope. Its scopes are opened, the costliest first, as long as all fit."""
        opened, tried = {piece.path[:end] for end in range(len(piece.path) + 1)}, set[Path]()
        pieces = pieces_of(self._model, piece.units, opened, self._fed)
        while families := self._families(pieces, tried):
            # A scope that is most of the model says nothing while it is closed.
            needed = [
                each for each in families if len(each) == 1 and 3 * len(each[0].units) > 2 * len(piece.units)
            ]
            if not needed and len(pieces) >= _ROOM_TO_OPEN:
                break
            family = max(needed or families, key=self._cost)
            paths = {each.path for each in family}
            tried |= paths
            wider = pieces_of(self._model, piece.units, opened | paths, self._fed)
            fits = len(wider if len(family) > 1 else self._repeats(wider)) <= _ROOM_TO_OPEN
            # A scope with a single layer in it, such as a loop around a cell, says no more when it is open.
            gain = self._count_named(wider) - self._count_named(pieces)
            fits &= gain > 0 or bool(self._families([e for e in wider if e.path[:-1] in paths], tried))
            if needed or (fits and self._returns(wider) <= self._returns(pieces)):
                pieces, opened = wider, opened | paths
        return self.narrowed(pieces, with_repeats=True)

    def _families(self, pieces: list[Piece], tried: set[Path]) -> list[list[Piece]]:
        """Group the pieces that can still be opened by their names without numbers.

        Numbered siblings open together, so that block_1 is not open beside a closed block_2.
        """
        families: dict[Path, list[Piece]] = {}
        for piece in pieces:
            is_bare = piece.units[0] in self._model.bare
            if (
                self.is_divisible(piece)
                and piece.path not in tried
                and (is_bare or piece.path not in self._model.layers)
            ):
                families.setdefault(_pattern(piece), []).append(piece)
        return list(families.values())

    def _count_named(self, pieces: list[Piece]) -> int:
        return sum(not each.is_loose or each.units[0] in self._model.flow.breaks for each in pieces)

    def _edges(self, pieces: list[Piece]) -> set[layering.Pair]:
        places, sources = (
            {unit: at for at, piece in enumerate(pieces) for unit in piece.units},
            self._model.sources,
        )
        return {(places[each], at) for unit, at in places.items() for each in sources[unit] if each in places}

    def _returns(self, pieces: list[Piece]) -> int:
        """Count the edges that would run back, as they do inside a scope that is called twice."""
        return sum(source > target for source, target in self._edges(pieces))

    def _cost(self, pieces: Sequence[Piece]) -> float:
        return sum(self._cost_of[unit] for piece in pieces for unit in piece.units)

    def _major(self, pieces: list[Piece]) -> set[int]:
        """Return the places of the pieces that are noted or costly."""
        costs = [self._cost([piece]) for piece in pieces]
        least = _MAJOR_SHARE * sum(costs)
        noted = [at for at, piece in enumerate(pieces) if any(unit in self._noted for unit in piece.units)]
        costly = sorted((at for at, cost in enumerate(costs) if cost > least), key=lambda at: -costs[at])
        return set([*dict.fromkeys([*costly[:1], *noted, *costly])][:_MOST_MAJOR])

    def _repeats(self, pieces: list[Piece]) -> list[Stretch]:
        """Join the numbered siblings that follow each other, with the loose ops between them."""
        major, found, start = self._major(pieces), list[Stretch](), 0
        patterns = [None if piece.is_loose else _pattern(piece) for piece in pieces]
        while start < len(pieces):
            alike, end = list[int](), start
            while patterns[start] and end < len(pieces) and end not in major:
                is_alike = patterns[end] == patterns[start] and _is_same_size(pieces[start], pieces[end])
                if patterns[end] and not is_alike:
                    break
                alike += [end] * bool(patterns[end])
                end += 1
            end = alike[-1] + 1 if len(alike) >= _LEAST_REPEATS else start + 1
            found.append(Stretch(pieces[start:end], len(alike) * (end > start + 1)))
            start = end
        return found

    def narrowed(self, pieces: list[Piece], with_repeats: bool = False) -> list[Stretch]:
        if len(pieces) <= self._room:
            return [Stretch([piece]) for piece in pieces]
        if with_repeats and 1 < len(joined := self._repeats(pieces)) <= self._room:
            return joined
        major = self._major(pieces)
        # The cheapest loose ops join the layer before them, if that makes room for all the layers.
        loose = [at for at in range(1, len(pieces)) if pieces[at].is_loose and not pieces[at - 1].is_loose]
        loose = sorted(
            (at for at in loose if not major & {at - 1, at}), key=lambda at: self._cost([pieces[at]])
        )
        if len(pieces) - len(loose) <= self._room:
            cuts = sorted(set(range(len(pieces) + 1)).difference(loose[: len(pieces) - self._room]))
            return [Stretch(pieces[start:end]) for start, end in pairwise(cuts)]
        forced = sorted({0, len(pieces), *major, *(at + 1 for at in major)})
        # A model without scopes may have its blocks in its names, as in conv2_block1_bn.
        stems = [shared_stem([piece]) for piece in pieces]
        blocks = sorted({*forced, *(at for at in range(1, len(pieces)) if stems[at] != stems[at - 1])})
        if _LEAST_REPEATS < len(blocks) - 1 <= self._room and stems.count("") < len(stems) / 4:
            return [Stretch(pieces[start:end]) for start, end in pairwise(blocks)]
        spare, widths, cuts = _STRETCHES - (len(forced) - 1), self._widths(pieces), [0]
        for start, end in pairwise(forced):
            parts = min(end - start, 1 + round(spare * (end - start) / len(pieces)))
            cuts += [start + cut for cut in layering.narrow_cuts(widths[start:end], parts)[1:]]
        return [Stretch(pieces[start:end]) for start, end in pairwise(cuts)]

    def _widths(self, pieces: list[Piece]) -> list[float]:
        """Return how bad a cut before each piece is, by the values that cross it and by its name."""
        crossing = layering.crossings(range(len(pieces)), self._edges(pieces))
        stems = [shared_stem([piece]) for piece in pieces]
        is_split = [False, *(bool(stem) and stem == before for before, stem in pairwise(stems))]
        # A stretch starts best with weights, and not with the activation of the layer before.
        is_light = [not self._model.flow.has_weights(piece.units) for piece in pieces]
        return [
            n + 0.6 * split + 0.3 * light
            for n, split, light in zip(crossing, is_split, is_light, strict=True)
        ]


def _is_same_size(first: Piece, second: Piece) -> bool:
    """A stack's first block often has a few more ops, which the others then share."""
    return abs(len(first.units) - len(second.units)) <= 0.3 * len(first.units)


def _pattern(piece: Piece) -> Path:
    return tuple(_NUMBER.sub("", name) for name in piece.path)


def shared_stem(pieces: Sequence[Piece]) -> str:
    """Return the numbered start that the pieces' names all have, such as "block_3_", or else ""."""
    stems = {
        piece.path and (found := _NUMBERED_PREFIX.match(piece.path[-1])) and found[0] for piece in pieces
    }
    return str(stems.pop() or "") if len(stems) == 1 else ""
