"""When each of a module's values is in memory."""

from collections.abc import Callable, Iterator, Mapping

from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.files.source import Source
from ngtf_viewer.formats.hlo.buffers import Allocation, Live, read_ranges, read_schedule
from ngtf_viewer.model import Life, Lifetimes, LiveValue

_Key = tuple[str, int | None]


def read_lifetimes(
    source: Source,
    allocations: list[Allocation],
    at_peak: tuple[LiveValue, ...],
    describe: Callable[[Live], LiveValue],
    warn: Callable[[str], None],
) -> Lifetimes | None:
    """At the peak, the values are exactly those that XLA lists, so that the curve meets the report there."""
    try:
        order, peak = read_schedule(source)
        ranges = read_ranges(source)
        alive = {Live(*key, 0).name for key in ranges}
        if missing := next((each.name for each in at_peak if each.name not in alive), None):
            raise source.error(f"it has no live range for {missing}")
    except NgtfViewerError as error:
        warn(f"{error}; memory over the run is left out")
        return None
    listed, lives = {each.name: each for each in at_peak}, []
    for live, first, last in _spans(allocations, ranges):
        value = listed.get(live.name) or describe(live)
        sized = value if value.size_bytes == live.size else value._replace(size_bytes=live.size)
        spans = (first, min(last, peak - 1)), (max(first, peak + 1), last)
        lives += [Life(sized, *span) for span in spans if span[0] <= span[1]]
    return Lifetimes(order, peak, lives + [Life(each, peak, peak) for each in at_peak])


def _spans(
    allocations: list[Allocation], ranges: Mapping[_Key, tuple[int, int]]
) -> Iterator[tuple[Live, int, int]]:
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
                yield live, max(first, free_from), last
                free_from = max(free_from, last + 1)
