"""The places at which functions are cut, the costliest first, and those that a baseline lacks."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.model import Break, CompiledGraph
from ngtf_viewer.words import plural, some


class FoundBreak(NamedTuple):
    place: Break
    # The first graph that has it.
    compiled: CompiledGraph

    @property
    def graphs_saved(self) -> int:
        return len(self.compiled.clusters) - self.place.graphs_without

    @property
    def where(self) -> str:
        layer, caller = some(self.place.layers), self.place.called_from
        return self.place.source + f" in {layer}" * bool(layer) + f", called from {caller}" * bool(caller)

    @property
    def eager_words(self) -> str | None:
        """Say which function the break leaves eager, as a clause."""
        if not (function := self.place.eager_function):
            return None
        extent = "all" if self.place.is_wholly_eager else "the rest"
        return f"it {'is in a loop, and so ' * self.place.is_in_loop}leaves {extent} of {function} eager"

    @property
    def prediction(self) -> str | None:
        """Say how many graphs there would be without the break, or return None if nothing would be gained."""
        now, then = len(self.compiled.clusters), self.place.graphs_without
        text = f"without it, {self.compiled.name} should be {plural(then, 'graph')}"
        if self.place.eager_function:
            return f"{text}{' with that code compiled' * (then >= now)}, unless it hides other breaks"
        return f"{text}, not {now:,}" if then < now else None


def find_breaks(graphs: Sequence[Findings]) -> list[FoundBreak]:
    """Return the breaks of all versions and processes, without duplicates, the costliest first."""
    found: dict[tuple[str, str], FoundBreak] = {}
    for findings in sorted(graphs, key=lambda each: each.compiled.is_part):
        for each in findings.compiled.breaks:
            found.setdefault((each.source, each.code), FoundBreak(each, findings.compiled))
    return sorted(
        found.values(),
        key=lambda e: (not e.place.is_wholly_eager, not e.place.eager_function, -e.graphs_saved),
    )


def new_breaks(old: Sequence[Break], now: Sequence[FoundBreak]) -> list[FoundBreak]:
    """Return the breaks that the baseline lacks. One that has only moved or been reworded is not new."""
    keys: list[Callable[[Break], object]] = [
        lambda each: (each.source, each.code),
        lambda each: (each.source.rpartition(":")[0], each.code or each.reason),
        lambda each: (each.source, each.reason),
    ]
    unpaired, left = list(old), list(now)
    for key in keys:
        for each in list(left):
            if partner := next((old for old in unpaired if key(old) == key(each.place)), None):
                unpaired.remove(partner)
                left = [other for other in left if other is not each]
    return left
