"""Compares what the ranks of one job compiled. Ranks that differ can wait for each other for ever."""

from collections.abc import Iterator, Mapping
from itertools import zip_longest

from ngtf_viewer.loaders.pytorch.process import Process
from ngtf_viewer.loaders.pytorch.trace import Compile
from ngtf_viewer.model import KernelKind
from ngtf_viewer.words import plural, some


def differences(ranks: Mapping[str, Process]) -> Iterator[str]:
    """Say for each group of ranks that are alike how it first departs from the first rank."""
    (name, first), *others = ranks.items()
    groups: dict[str, list[str]] = {}
    for other_name, other in others:
        pairs = zip_longest(first.trace.compiles, other.trace.compiles)
        if text := next(filter(None, (_difference(first, a, other, b) for a, b in pairs)), None):
            groups.setdefault(text, []).append(other_name)
    for text, names in groups.items():
        yield f"{some(names)} compiled something else than {name}: {text}"


def _difference(first: Process, ours: Compile | None, second: Process, theirs: Compile | None) -> str | None:
    if ours is None or theirs is None:
        counts = [len(each.trace.compiles) for each in (second, first)]
        lone = next(filter(None, (ours, theirs)))
        return f"{plural(counts[0], 'compilation')}, not {counts[1]:,}, from {_title(lone)} on"
    if _title(ours) != _title(theirs):
        return f"{_title(theirs)} in place of {_title(ours)}"
    own, other = first.users[ours].ops, second.users[theirs].ops
    for a, b in zip_longest(own, other):
        if not (a and b and a.op == b.op):
            words = [f"{e.op}{f' at {e.site}' if e.site else ''}" if e else "no further op" for e in (b, a)]
            return f"in {_title(ours)}, {words[0]} in place of {words[1]}"
    collectives = [
        [each.call.name for each in process.kernels[compile].calls if each.kind is KernelKind.COLLECTIVE]
        for process, compile in ((first, ours), (second, theirs))
    ]
    if collectives[0] != collectives[1]:
        return f"in {_title(ours)}, other collectives or another order of them"
    resized = (
        a for a, b in zip(own, other, strict=True) if a.value and b.value and a.value[:2] != b.value[:2]
    )
    return next((f"in {_title(ours)}, other shapes or types from {each.op} on" for each in resized), None)


def _title(compile: Compile) -> str:
    return f"{compile.id} ({compile.function}, {compile.code})"
