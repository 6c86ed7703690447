"""In words, the breaks and recompiles that came or went between two runs."""

from collections.abc import Iterator

from ngtf_viewer.analysis.placement.verdict import Verdict
from ngtf_viewer.analysis.provenance.traced_diff import CompileCount, TracedDiff
from ngtf_viewer.exporters.text.lines import Row, Section, item
from ngtf_viewer.model import Break
from ngtf_viewer.words import plural, some

_MOST_ITEMS = 10


def traced_summary(diff: TracedDiff, before: Verdict, after: Verdict) -> Iterator[str]:
    old, new = len(before.standings), len(after.standings)
    graphs = plural(old, "compiled graph") + (" in both runs" if old == new else f" became {new:,}")
    breaks = [f"{plural(len(own), 'break')} {word}" for word, own in _breaks(diff).items() if own]
    yield f"{graphs}; {' and '.join(breaks) or 'no break came or went'}."
    if not (before.coverage and after.coverage):
        yield "Eager ops are not in the dumps, so only what was compiled is compared."


def traced_sections(diff: TracedDiff) -> list[Section]:
    counts = [f"{name}: {_count(old)} → {_count(new)}" for name, (old, new) in diff.compile_counts.items()]
    return [
        *(
            Section(f"Breaks that {word}", own, _MOST_ITEMS, "breaks", _break_row)
            for word, own in _breaks(diff).items()
        ),
        Section("Compilations", counts, _MOST_ITEMS, "functions", item),
    ]


def _breaks(diff: TracedDiff) -> dict[str, list[Break]]:
    return {"came": diff.added_breaks, "went": diff.removed_breaks}


def _break_row(own: Break) -> Row:
    where = own.source + f" in {some(own.layers)}" * bool(own.layers)
    extent = "all" if own.is_wholly_eager else "the rest"
    eager = f"; it leaves {extent} of {own.eager_function} eager" * bool(own.eager_function)
    return item(where, f": {own.reason}{eager}", node=own.node)


def _count(own: CompileCount) -> str:
    return f"{own.times:,}" + " (the recompile limit)" * own.gave_up
