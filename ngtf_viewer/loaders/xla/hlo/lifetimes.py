"""When each of a module's values is in memory, and the step at which they take the most."""

from collections.abc import Callable, Iterator, Mapping
from itertools import accumulate
from typing import NamedTuple

from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.files.source import Source
from ngtf_viewer.formats.hlo.buffers import Allocation, Live, read_schedule
from ngtf_viewer.model import Life, Lifetimes, LiveValue

Ranges = Mapping[tuple[str, int | None], tuple[int, int]]
# XLA's own list stands unless another step has this many times as much.
_CLEARLY_MORE = 1.01


class Span(NamedTuple):
    live: Live
    first: int
    last: int


def spans_of(allocations: list[Allocation], ranges: Ranges) -> Iterator[Span]:
    """Yield each value with its first and last step. One that overwrites another starts after that."""
    for allocation in allocations:
        at_offset: dict[int, list[tuple[int, int, Live]]] = {}
        for name, size, offset, _, element in allocation.values:
            if size and (span := ranges.get((name, element))):
                at_offset.setdefault(offset, []).append((*span, Live(name, element, size)))
        for values in at_offset.values():
            values.sort(key=lambda each: each[:2])
            free_from = 0
            for first, last, live in values:
                if max(first, free_from) <= last:
                    yield Span(live, max(first, free_from), last)
                free_from = max(free_from, last + 1)


def fuller_step(spans: list[Span], listed: list[Live]) -> int | None:
    """Return the step of peak memory, if it holds clearly more than the values that XLA lists for its peak.

    XLA can pick the wrong step, since it counts a tuple only as its pointers.
    """
    changes = {0: 0}
    for live, first, last in spans:
        changes[first] = changes.get(first, 0) + live.size
        changes[last + 1] = changes.get(last + 1, 0) - live.size
    steps = sorted(changes)
    totals = list(accumulate(map(changes.__getitem__, steps)))
    is_fuller = max(totals) > _CLEARLY_MORE * sum(each.size for each in listed)
    return steps[totals.index(max(totals))] if is_fuller else None


def read_lifetimes(
    source: Source,
    ranges: Ranges,
    spans: list[Span],
    fullest: int | None,
    at_peak: tuple[LiveValue, ...],
    describe: Callable[[Live], LiveValue],
    warn: Callable[[str], None],
) -> Lifetimes | None:
    """Return each value's lifetime. The peak step has exactly `at_peak`, so that chart and report agree."""
    try:
        order, peak = read_schedule(source)
        peak = peak if fullest is None else fullest
        alive = {Live(*key, 0).name for key in ranges}
        if missing := next((each.name for each in at_peak if each.name not in alive), None):
            raise source.error(f"it has no live range for {missing}")
        if peak >= len(order):
            raise source.error("a live range goes past its sequence of instructions")
    except NgtfViewerError as error:
        warn(f"{error}; memory over the run is left out")
        return None
    listed, lives = {each.name: each for each in at_peak}, []
    for live, first, last in spans:
        value = listed.get(live.name) or describe(live)
        sized = value if value.size_bytes == live.size else value._replace(size_bytes=live.size)
        around = (first, min(last, peak - 1)), (max(first, peak + 1), last)
        lives += [Life(sized, *span) for span in around if span[0] <= span[1]]
    return Lifetimes(order, peak, lives + [Life(each, peak, peak) for each in at_peak])
