"""The words and colours of the memory chart, which the page and the pictures share."""

from ngtf_viewer.analysis.answers.memory_curve import STATE, MemoryCurve
from ngtf_viewer.exporters.palette import FUSED_COLOUR, HUES
from ngtf_viewer.words import byte_size, plural, shorten

_BAND_HUES = [*HUES, FUSED_COLOUR]
# A step counts as fuller than the compiler's peak if it has this many times as much.
_CLEARLY_MORE = 1.01
_NAME_WIDTH = 40


def band_colours(curve: MemoryCurve) -> dict[str, str]:
    """Return a hue for each of the largest bands. The others are grey."""
    largest = sorted(curve.bands, key=lambda each: -max(each.sizes))
    return dict(zip((each.name for each in largest), _BAND_HUES, strict=False))


def memory_title(curve: MemoryCurve) -> str:
    return f"{byte_size(curve.allocated_bytes)} allocated at its peak"


def memory_marks(curve: MemoryCurve) -> list[tuple[int, str, str]]:
    """Return the place, name and size of the step that the report lists, and of the peak if it differs."""
    totals = curve.totals
    most = max(range(len(totals)), key=totals.__getitem__)
    is_apart = totals[most] > totals[curve.peak] * _CLEARLY_MORE
    marks = {curve.peak: "Listed in the report", most: "Peak"} if is_apart else {curve.peak: "Peak"}
    return [(at, name, byte_size(totals[at])) for at, name in marks.items()]


def memory_keys(curve: MemoryCurve) -> list[tuple[str, str | None]]:
    """Return the legend's text and hue for each coloured band, and for the others together."""
    colours, sizes, peak = band_colours(curve), dict(curve.bands), memory_marks(curve)[-1][0]
    keys: list[tuple[str, str | None, list[int]]] = [
        (shorten(name, _NAME_WIDTH), hue, sizes[name]) for name, hue in colours.items()
    ]
    if others := [own for name, own in curve.bands if name not in colours]:
        keys.append((plural(len(others), "other layer"), None, list(map(sum, zip(*others, strict=True)))))
    return [
        (f"{name}: up to {byte_size(max(own))}, {byte_size(own[peak])} at the peak", hue)
        for name, hue, own in keys
    ]


def memory_notes(curve: MemoryCurve) -> list[str]:
    notes = ["Steps are the compiler's schedule, not time. A loop's body is there once."]
    if len(memory_marks(curve)) > 1:
        notes.append("The report has the compiler's own list of values, which it takes at another step.")
    if any(each.name == STATE for each in curve.bands):
        notes.append(f"{STATE} is inputs that are updated but have no gradient, such as an optimiser's.")
    return notes
