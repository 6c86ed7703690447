"""Completes the pairs between a float model's tensors and those of its quantised version."""

from collections.abc import Mapping

import numpy as np

from ngtf_viewer.analysis.tensors.quantised import value_range
from ngtf_viewer.analysis.tensors.steps import Run
from ngtf_viewer.model.tensors import Recorded


def settled(exact: Run, narrow: Run, found: Mapping[str, str], made_up: Mapping[str, str]) -> dict[str, str]:
    """Return the pairs in `found`, corrected for dropped clips, and without bytes of unknown scale.

    `made_up` gives the quantised tensor for each name that stands for an op's result before rounding.
    """
    pairs = {a: b for a, b in found.items() if b not in made_up}
    taken = set(pairs.values())
    for a, b in found.items():
        stored = made_up.get(b) or narrow.converted(b, ())
        if stored != b and not narrow.is_taken(stored, taken):
            after = _dropped_clip(exact, a, narrow.tensors[stored])
            if after and after not in found:
                pairs[after] = stored
            elif b in made_up:
                pairs[a] = stored
    # Bytes whose scale was not recorded cannot be compared with floats.
    return {a: b for a, b in pairs.items() if _is_float(exact.tensors[a]) == _is_float(narrow.tensors[b])}


def _dropped_clip(exact: Run, tensor: str, stored: Recorded) -> str | None:
    """Return the result of a tensor's only reader, if that just clips it and the stored range does so too."""
    readers, limits = exact.readers_of(tensor), value_range(stored)
    after = readers[0].output_names[0] if len(readers) == 1 and readers[0].output_names else ""
    if not limits or after not in exact.tensors:
        return None
    values, clipped = exact.tensors[tensor].load(), exact.tensors[after].load()
    if values.shape != clipped.shape or not values.size or np.array_equal(values, clipped):
        return None
    low, _, step = limits
    is_clip = np.array_equal(values.clip(clipped.min(), clipped.max()), clipped)
    return after if is_clip and low >= min(clipped.min(), 0) - step else None


def _is_float(tensor: Recorded) -> bool:
    return bool(tensor.quantisation) or tensor.load().dtype.kind == "f"
