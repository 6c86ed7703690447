"""Chooses the one layer, or stage of training, that the picture marks as the costliest."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ngtf_viewer.analysis.provenance.layer_names import NO_LAYER, Path
from ngtf_viewer.views.layers.costs import Costs, Measure, percent
from ngtf_viewer.views.layers.model import Model
from ngtf_viewer.views.layers.order import Piece
from ngtf_viewer.views.layers.stages import Stage
from ngtf_viewer.words import shorten

# Layers whose costs differ by less than this are equally costly.
_TIE = 0.001
_NAME_WIDTH = 16


class Costliest(NamedTuple):
    units: set[int]
    # What its box says, and what the panel says of a box around it.
    words: str
    description: str

    def mark_on(self, units: Sequence[int]) -> str:
        """Return what a box says that is, or holds, the costliest layer. For any other, return ""."""
        if len(units) < len(self.units) or not self.units.issubset(units):
            return ""
        return self.words if len(units) == len(self.units) else f"has the {self.words}"


def find_costliest(
    model: Model, costs: Costs, weights: Mapping[int, float], top: Sequence[Piece]
) -> Costliest | None:
    """Return the costliest layer or stage, or None if there is only one or it cannot be told.

    A layer that the `top` level divides counts by its pieces. `weights` has each unit's share.
    """
    flow, layers = model.flow, dict[tuple[int, Path] | Stage, list[int]]()
    loose = {place for place, piece in enumerate(top) if piece.is_loose}
    for place, piece in enumerate(top):
        for unit in piece.units:
            layers.setdefault((place, flow.paths[unit]), []).append(unit)
    for unit, stage in model.stages.items():
        layers.setdefault(stage, []).append(unit)
    shares = {key: sum(map(weights.__getitem__, units)) for key, units in layers.items()}
    most = max(shares, key=shares.__getitem__)
    # A layer that is drawn as the scopes inside it may cost more, and its costliest scope then has the mark.
    pieces: dict[Path, list[tuple[int, Path]]] = {}
    for key in layers:
        if not isinstance(key, Stage):
            pieces.setdefault(key[1], []).append(key)
    divided = (keys for path, keys in pieces.items() if any(len(top[at].path) > len(path) for at, _ in keys))
    whole = max(divided, key=lambda keys: sum(map(shares.__getitem__, keys)), default=[])
    if is_inside := most not in whole and sum(map(shares.__getitem__, whole)) > shares[most]:
        most = max(whole, key=shares.__getitem__)
    # Of a cluster that is timed only as a whole, any layer may be the costliest.
    unknown = max(costs.wholes.values(), default=0) / (costs.totals[Measure.TIME] or 1)
    if len(layers) < 2 or shares[most] <= unknown:
        return None
    is_tied = sum(share > (1 - _TIE) * shares[most] for share in shares.values()) > 1
    noun = "part" if isinstance(most, Stage) or most[0] in loose else "layer"
    # A box of several layers may cost more.
    is_outdone = any(
        sum(map(weights.__getitem__, piece.units)) > shares[most] and layers[most][0] not in piece.units
        for piece in top
    )
    words = f"costliest {'known ' * costs.is_partly_known}{'single ' * is_outdone}{noun}{' (tied)' * is_tied}"
    name = most.value if isinstance(most, Stage) else flow.separator.join(most[1]) or NO_LAYER
    words = f"costliest part of {shorten(name, _NAME_WIDTH)}" if is_inside else words
    return Costliest(set(layers[most]), words, f"{name}, with {percent(shares[most])}")
