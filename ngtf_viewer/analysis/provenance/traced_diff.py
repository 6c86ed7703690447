"""What two runs of a traced function differ in besides their ops: breaks, and compile counts."""

from typing import NamedTuple

from ngtf_viewer.model import Break, DumpContents


class CompileCount(NamedTuple):
    times: int = 1
    gave_up: bool = False


class TracedDiff(NamedTuple):
    added_breaks: list[Break]
    removed_breaks: list[Break]
    # By function, where the two differ.
    compile_counts: dict[str, tuple[CompileCount, CompileCount]]

    @property
    def has_changes(self) -> bool:
        return any(self)


def diff_compile_counts(
    before: DumpContents, after: DumpContents
) -> dict[str, tuple[CompileCount, CompileCount]]:
    """A function that only one run compiled is left out."""
    old, new = _counts(before), _counts(after)
    return {name: (old[name], new[name]) for name in old if name in new and old[name] != new[name]}


def _counts(dump: DumpContents) -> dict[str, CompileCount]:
    counts = {graph.name: CompileCount() for graph in dump.graphs if graph.name}
    for name, own in (pair for graph in dump.graphs for pair in graph.compilations.items()):
        counts[name] = max(counts.get(name, CompileCount()), CompileCount(len(own), own[-1].is_last_allowed))
    return counts
