"""Real values of quantised tensors, and their partners in a model that is quantised otherwise."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.model.tensors import Array, Recorded

# Below this, the noise has a tenth of the signal's amplitude.
MIN_SNR_DB = 20.0


def real_values(tensor: Recorded) -> Array:
    stored = tensor.load()
    if tensor.quantisation is None or stored.dtype.kind not in "iu":
        return stored
    scale, zero_point, axis = tensor.quantisation
    shape = [1] * stored.ndim
    if len(scale) > 1:
        if not -stored.ndim <= axis < stored.ndim or stored.shape[axis] != len(scale):
            raise NgtfViewerError(
                f"{tensor.name}: its {len(scale)} scales do not fit axis {axis} of shape {list(stored.shape)}"
            )
        shape[axis] = -1
    return np.asarray((stored - np.reshape(zero_point, shape)) * np.reshape(scale, shape), np.float32)


def are_quantised_differently(runs: Sequence[Sequence[Recorded]]) -> bool:
    """Return whether the runs must differ by rounding: a float and an int8 model, or two calibrations."""
    first, last = ({each.name: each.quantisation for each in run} for run in (runs[0], runs[-1]))
    return any(first.values()) != any(last.values()) or any(
        first[name] != last[name] for name in first.keys() & last.keys()
    )


def renamed_like(run: Sequence[Recorded], model: Sequence[Recorded]) -> list[Recorded]:
    """Give each tensor of `run` without a namesake in `model` the name of its one clear partner there."""
    shared = {each.name for each in run} & {each.name for each in model}
    ours, theirs = ([each for each in side if each.name not in shared] for side in (run, model))
    shapes = {each.name: each.load().shape for each in (*ours, *theirs)}
    scores = {
        (one.name, other.name): len(one.name_parts & other.name_parts)
        / len(one.name_parts | other.name_parts)
        for one in ours
        for other in theirs
        if one.name_parts & other.name_parts and shapes[one.name] == shapes[other.name]
    }
    best: dict[str, float] = {}
    for pair, score in scores.items():
        best.update({name: max(score, best.get(name, 0.5)) for name in pair})
    pairs = [pair for pair, score in scores.items() if score == best[pair[0]] == best[pair[1]]]
    uses = Counter(name for pair in pairs for name in pair)
    by_name = {each.name: each for each in theirs}
    partners = {one: by_name[other] for one, other in pairs if uses[one] == uses[other] == 1}
    return [
        partners[each.name]._replace(load=each.load, quantisation=each.quantisation)
        if each.name in partners
        else each
        for each in run
    ]
