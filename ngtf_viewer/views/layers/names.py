"""The names on the boxes of one level of the model."""

import re
from collections import Counter
from collections.abc import Container, Mapping, Sequence

from ngtf_viewer.analysis.provenance.layer_names import Path
from ngtf_viewer.views.layers.levels import Stretch, shared_stem
from ngtf_viewer.views.layers.model import Model
from ngtf_viewer.views.layers.order import Piece
from ngtf_viewer.views.repeats import varying
from ngtf_viewer.words import plural

_LINE = 26
_LAST_WORD = re.compile(r"[A-Za-z_]\w*|^")
_MOST_LINES = 3
_MOST_OPS = 2
# Among many loose ops, one with this share of the whole cost is named.
_COSTLY_OP = 0.05
# A scope that this share of a level's names start with is left out of them.
_MOST_NAMES = 2 / 3


def common_scope(pieces: Sequence[Piece]) -> Path:
    """Return the longest scope that nearly all the pieces are in, if their names still differ without it."""
    paths = [piece.path for piece in pieces if piece.path]
    outer = [each.path if each.is_loose else each.path[:-1] for each in pieces]
    counts = Counter(path[:end] for path in outer for end in range(1, len(path) + 1))
    for scope in sorted(counts, key=len, reverse=True):
        shortened = {path[len(scope) :] if path[: len(scope)] == scope else path for path in paths}
        # Only the scope of the model as a whole is left out where some boxes lie outside it.
        is_common = counts[scope] == len(paths) or (
            len(scope) == 1 and counts[scope] >= _MOST_NAMES * len(paths)
        )
        if is_common and len(shortened) == len(set(paths)):
            return scope
    return ()


class Names:
    def __init__(self, model: Model, weights: Mapping[int, float], scope: Path = ()) -> None:
        """`weights` has each unit's share of the cost. `scope` is left out of every name."""
        self._weights = weights
        self._model, self._flow, self._scope = model, model.flow, scope

    def _of_path(self, path: Path) -> str:
        is_inside = path[: len(self._scope)] == self._scope
        return self._flow.separator.join(path[len(self._scope) * is_inside :])

    def of_piece(self, piece: Piece) -> str:
        """Name a piece. Loose ops are named by their scope and their kinds, as in "block: gelu"."""
        flow, name, first = self._flow, self._of_path(piece.path), piece.units[0]
        if not piece.is_loose or piece.path in self._model.reused:
            return name or piece.path[-1]
        if first in self._model.bare and first not in flow.breaks:
            return self._of_path(tuple(flow.ops[first][0].label.split("/")))
        ops = [op.op for unit in piece.units for op in flow.ops.get(unit, [flow.heads[unit]])]
        kinds = list(dict.fromkeys(ops))
        costliest = max(piece.units, key=self._weights.__getitem__)
        if len(kinds) <= _MOST_OPS:
            words = ", ".join(kinds)
        elif self._weights[costliest] >= _COSTLY_OP:
            words = f"{flow.ops[costliest][0].op} and {len(ops) - 1:,} more"
        elif len(weights := flow.tables_read_by(piece.units)) == 1:
            words = f"{len(ops):,} ops with {_LAST_WORD.findall(weights[0])[-1]}"
        else:
            words = f"{len(ops):,} other ops"
        return f"{name}: {words}" if name else words

    def of_stretch(self, stretch: Stretch, taken: Container[str]) -> tuple[str, str]:
        """Return its title, and the name of its last layer unless the title covers that.

        `taken` are the stems that other stretches have too.
        """
        layers = [each for each in stretch.pieces if not each.is_loose] or stretch.pieces
        if len(stretch.pieces) == 1:
            return self.of_piece(layers[0]), ""
        # A layer with weights has a name that its author knows, unlike an activation's.
        weighted = [each for each in layers if self._flow.has_weights(each.units)]
        ends = weighted if len(weighted) > 1 else layers
        first, last = self.of_piece(ends[0]), self.of_piece(ends[-1])
        if len(layers) == 1:
            others = sum(len(each.units) for each in stretch.pieces if each.is_loose)
            return f"{first} and {plural(others, 'op')}", ""
        if (
            (stem := shared_stem(layers))
            and stem not in taken
            and len({each.path[:-1] for each in layers}) == 1
        ):
            return self._of_path((*layers[0].path[:-1], f"{stem}…")), ""
        return first, last

    def of_repeat(self, stretch: Stretch) -> str:
        first, second = (self.of_piece(each) for each in [e for e in stretch.pieces if not e.is_loose][:2])
        return f"{varying(first, second)} \N{MULTIPLICATION SIGN} {stretch.repeats:,}"


def without_shared_start(first: str, last: str) -> str:
    """Return the last name of a stretch, without the scopes that the first has too."""
    starts = (each.end() for each in re.finditer(r"[/.](?=\D)", last))
    return last[max((end for end in starts if first.startswith(last[:end])), default=0) :]


def in_lines(name: str) -> list[str]:
    """Break a long name after its separators. What three lines cannot hold is cut from its start."""
    lines = [""]
    for word in re.findall(rf"[^/._ ]{{1,{_LINE}}}[/._ ]*|[/._ ]+", name):
        if lines[-1] and len(lines[-1] + word.rstrip()) > _LINE:
            lines.append("")
        lines[-1] += word
    lines = [line.rstrip() for line in lines]
    return lines if len(lines) <= _MOST_LINES else [f"…{lines[-_MOST_LINES]}", *lines[1 - _MOST_LINES :]]
