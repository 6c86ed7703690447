"""The time and memory charts as pictures, each with a title and a legend."""

from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

from ngtf_viewer.analysis.answers.cost_tree import MEASURES, CostTree, Part, PartKind
from ngtf_viewer.analysis.answers.memory_curve import MemoryCurve
from ngtf_viewer.exporters import chart_looks
from ngtf_viewer.exporters.palette import HUES, KERNEL_COLOURS, mix
from ngtf_viewer.exporters.pictures.sheet import MUTED, TEXT, Sheet, fitted, text_width
from ngtf_viewer.views.kernels import KIND_NAMES
from ngtf_viewer.words import byte_size, duration, flop_count

_MARGIN, _TOP, _LINE = 16, 44, 17
_WIDTH, _HEIGHT = 720, 440
_COLUMN, _MOST_COLUMNS = 200, 6
# In points: smaller parts are drawn together, and parts get a label from the second size.
_LEAST, _LABELLED = 4, 11
_GREYS = "#c4c9d1", "#dde0e5"
_AXIS = 64
_WORDS: list[Callable[[float], str]] = [duration, flop_count, lambda size: byte_size(round(size))]
_TITLES = ["Time", "Arithmetic", "Bytes read and written"]


class _Cell(NamedTuple):
    part: Part | None
    name: str
    cost: float
    depth: int
    top: float


def time_chart(name: str, tree: CostTree, measure: str) -> str:
    """Return an icicle chart, with the outermost scopes on the left."""
    at, sheet = MEASURES.index(measure), Sheet()
    total, words = tree.root.costs[at], _WORDS[at]
    scale = _height_for(tree.root, at) / total
    cells = list(_cells(tree.root, at, scale, 0, _TOP))
    columns = max(each.depth for each in cells) + 1
    inner = max(_WIDTH, columns * _COLUMN)
    keys: dict[str, str] = {}
    for part, text, cost, depth, top in cells:
        left, height = _MARGIN + depth * inner / columns, cost * scale
        width = (inner / columns if part and part.parts else _MARGIN + inner - left) - 2
        key, fill = _look(part, cost / total)
        keys.setdefault(key, _look(part, 0.3)[1])
        sheet.box(left, top, width, max(height - 1, height / 2), fill)
        figures = f"{words(cost)}, {cost / total:.0%}"
        if height >= 3 * _LABELLED:
            sheet.text(left + 5, top + 10, fitted(text, width - 10))
            sheet.text(left + 5, top + 24, figures, 11)
        elif height >= _LABELLED:
            room, middle = width - 14 - text_width(figures, 10), top + (height - 1) / 2
            sheet.text(left + 5, middle, fitted(text, room, 10), 10)
            sheet.text(left + width - 4, middle, figures, 10, to_left=True)
    title = f"{_TITLES[at]} by layer and kernel: {words(total)} a run"
    return _finished(sheet, name, title, inner, _TOP + total * scale, keys.items(), tree.notes[measure])


def _height_for(root: Part, at: int) -> float:
    """Return a height at which the layers with most of the cost have labels, within limits."""
    parts, total = [root], root.costs[at]
    for part in parts:
        parts += part.parts.values() if part.kind is PartKind.SCOPE else ()
    costs = sorted((each.costs[at] for each in parts if each.kind is not PartKind.SCOPE), reverse=True)
    least = next(cost for cost, so_far in zip(costs, accumulate(costs), strict=True) if so_far > 0.9 * total)
    return min(2 * _HEIGHT, max(_HEIGHT, (_LABELLED + 1) * total / least))


def _cells(parent: Part, at: int, scale: float, depth: int, top: float) -> Iterator[_Cell]:
    parts = sorted((each for each in parent.parts.values() if each.costs[at]), key=lambda e: -e.costs[at])
    for position, part in enumerate(parts):
        if part.costs[at] * scale < _LEAST and (rest := parts[position:])[1:]:
            yield _Cell(None, f"{len(rest):,} smaller", sum(each.costs[at] for each in rest), depth, top)
            return
        yield _Cell(part, part.name, part.costs[at], depth, top)
        if depth + 1 < _MOST_COLUMNS:
            yield from _cells(part, at, scale, depth + 1, top)
        top += part.costs[at] * scale


def _look(part: Part | None, share: float) -> tuple[str, str]:
    """Return a part's entry in the legend, and its colour."""
    if part is None:
        return "smaller parts together", _GREYS[1]
    if part.kernel:
        kind = part.kernel.kind
        return KIND_NAMES[kind] if kind else "kernel", _pale(KERNEL_COLOURS[kind] if kind else HUES[0], 0.4)
    if part.kind in (PartKind.UNATTRIBUTED, PartKind.CLUSTER):
        return "not attributed to a layer", _GREYS[0]
    return "layer or scope, darker if costlier", _pale(HUES[6], 0.14 + 0.46 * share)


def _pale(hue: str, strength: float) -> str:
    return mix(hue, "#ffffff", 1 - strength)


def memory_chart(name: str, curve: MemoryCurve) -> str:
    """Return the live bytes at each step, stacked by layer."""
    sheet, colours, totals = Sheet(), chart_looks.band_colours(curve), curve.totals
    left, right, bottom = _MARGIN + _AXIS, _MARGIN + _WIDTH, _TOP + _HEIGHT - 3 * _LINE
    most, length = max(curve.allocated_bytes, *totals, 1), len(curve.lifetimes.order)
    xs = [left + (right - left) * step / length for step in (0, *curve.steps[1:], length)]

    def y_of(size: float) -> float:
        return bottom - (bottom - _TOP - 3 * _LINE) * size / most

    def outline(sizes: list[int]) -> list[tuple[float, float]]:
        corners = [(x, y_of(size)) for pair, size in zip(pairwise(xs), sizes, strict=True) for x in pair]
        # Level stretches need only their ends.
        around = zip([None, *corners], corners, [*corners[1:], None], strict=False)
        return [
            own for before, own, after in around if not (before and after and before[1] == after[1] == own[1])
        ]

    for size in _ticks(most):
        sheet.line((left, y_of(size)), (right, y_of(size)), _GREYS[1])
        sheet.text(left - 6, y_of(size), byte_size(size) if size else "0", 11, MUTED, to_left=True)
    for step in _ticks(length - 1):
        sheet.text(left + (right - left) * step / length, bottom + 10, f"{step:,}", 11, MUTED)
    sheet.text(right, bottom + 26, "step of the schedule", 11, MUTED, to_left=True)
    # Each band is painted over the taller ones, which leaves no seams.
    stacked = totals
    for number, (band, sizes) in reversed(list(enumerate(curve.bands))):
        fill = _pale(colours[band], 0.8) if band in colours else _GREYS[number % 2]
        sheet.area([(left, bottom), *outline(stacked), (right, bottom)], fill)
        stacked = [total - size for total, size in zip(stacked, sizes, strict=True)]
    ceiling = y_of(curve.allocated_bytes)
    sheet.line((left, ceiling), (right, ceiling), MUTED, "dashed")
    x, y = (xs[curve.peak] + xs[curve.peak + 1]) / 2, _TOP + _LINE
    sheet.line((x, y - 6), (x, y_of(totals[curve.peak])), TEXT)
    is_left = x > (left + right) / 2
    sheet.text(x + (-5 if is_left else 5), y, chart_looks.peak_words(curve), to_left=is_left)
    keys = [(text, _pale(hue, 0.8) if hue else _GREYS[0]) for text, hue in chart_looks.memory_keys(curve)]
    notes = ["The dashed line is what is allocated.", *chart_looks.memory_notes(curve)]
    title = f"Memory in use by layer: {chart_looks.memory_title(curve)}"
    return _finished(sheet, name, title, _WIDTH, bottom + 30, keys, notes)


def _ticks(most: int) -> range:
    """Return up to six round numbers from 0."""
    gaps = (digit * 10**power for power in range(len(str(most))) for digit in (1, 2, 5))
    return range(0, most + 1, next(gap for gap in gaps if gap * 6 > most))


def _finished(
    sheet: Sheet,
    name: str,
    title: str,
    width: float,
    bottom: float,
    keys: Iterable[tuple[str, str]],
    notes: list[str],
) -> str:
    """Add the title above the chart, and the legend and the notes below it."""
    sheet.text(_MARGIN, 15, title, 14)
    sheet.text(_MARGIN, 32, fitted(name, width, 11), 11, MUTED)
    x, y = 0.0, bottom + _LINE
    for text, fill in keys:
        length = text_width(text, 11) + 30
        if x and x + length > width:
            x, y = 0, y + _LINE
        sheet.box(_MARGIN + x, y - 6, 12, 12, fill)
        sheet.text(_MARGIN + x + 16, y, text, 11)
        x += length
    for note in notes:
        y += _LINE
        sheet.text(_MARGIN, y + 2, fitted(note, width, 10), 10, MUTED)
    return sheet.source(f"{name}: {title}", width + 2 * _MARGIN, y + _MARGIN)
