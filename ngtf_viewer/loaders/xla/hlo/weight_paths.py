"""Finds a module's attribute name from its weights: the one that reads `model.enc.fc1.weight` is `fc1`."""

import re
from collections import Counter
from collections.abc import Iterable

from ngtf_viewer.formats.hlo.metadata import Stack
from ngtf_viewer.loaders.xla.hlo.jax_labels import module_calls

# An attribute or a key, with any indices after it.
_STEP = re.compile(r"(?:\.(\w+)|\['(\w+)'\])((?:\[\d+\])*)")


def attribute_names(reads: Iterable[tuple[str, Stack]]) -> dict[Stack, str]:
    """Return a name for each place that calls a module. `reads` pairs a weight's path with a reader's stack.

    A path counts only if it nests as the modules do, and a place gets a name only if all its paths agree.
    """
    found = []
    for path, stack in reads:
        steps = [(attribute or key, indices) for attribute, key, indices in _STEP.findall(path)][:-1]
        places = [place for _, place in module_calls(stack)][1:]
        if places and len(steps) >= len(places):
            root = len(steps) - len(places)
            found.append((tuple(steps[:root]), zip(places, steps[root:], strict=True)))
    votes: dict[Stack, set[tuple[str, str]]] = {}
    for usual_root, count in Counter(root for root, _ in found).most_common(1):
        for place, step in (each for root, pairs in found if root == usual_root for each in pairs):
            if 2 * count > len(found):
                votes.setdefault(place, set()).add(step)
    # A loop calls all of a list's modules from one place, which then has the list's name.
    return {
        place: name + indices * (len(steps) == 1)
        for place, steps in votes.items()
        for name, indices in [min(steps)]
        if all(other == name for other, _ in steps)
    }
