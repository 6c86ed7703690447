"""Undoes the renaming of nodes and tensors when the runtime inlines a function or a constant `If`."""

import re
from collections.abc import Callable, Iterable

from ngtf_viewer.loaders.onnxruntime.graph import TensorGraph

BRANCH_PREFIX = re.compile(r"_if_((?:then|else)_branch)(?:_token_\d+)?_")


def restorer(own: TensorGraph, names: Iterable[str]) -> Callable[[str], str]:
    """Return a function from the runtime's names to ours. `names` are all that the runtime gave.

    Each call of a function gets a prefix with a higher number than the last, outer calls first. A function
    with fewer prefixes than calls keeps the runtime's names.
    """
    calls: dict[str, list[str]] = {}
    for call in sorted(own.calls, key=lambda each: each.depth):
        calls.setdefault(call.function, []).append(call.name)
    if not calls:
        return lambda name: name
    functions = "|".join(map(re.escape, sorted(calls, key=len, reverse=True)))
    prefix = re.compile(rf"_inlfunc_({functions})(?:_token_(\d{{1,9}}))?_")
    numbers: dict[str, dict[str, int]] = {}
    for found in filter(None, map(prefix.search, names)):
        numbers.setdefault(found[1], {})[found[0]] = int(found[2] or -1)
    scopes = {
        text: f"{call}/"
        for function, prefixes in numbers.items()
        if len(prefixes) == len(calls[function])
        for text, call in zip(sorted(prefixes, key=prefixes.__getitem__), calls[function], strict=True)
    }
    return lambda name: prefix.sub(lambda found: scopes.get(found[0], found[0]), name)
