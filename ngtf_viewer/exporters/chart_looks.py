"""The words and colours of the memory chart, which the page and the pictures share."""

from ngtf_viewer.analysis.answers.memory_curve import STATE, MemoryCurve
from ngtf_viewer.exporters.palette import FUSED_COLOUR, HUES
from ngtf_viewer.words import byte_size, plural, shorten

_BAND_HUES = [*HUES, FUSED_COLOUR]
_NAME_WIDTH = 40


def band_colours(curve: MemoryCurve) -> dict[str, str]:
    """Return a hue for each of the largest bands. The others are grey."""
    largest = sorted(curve.bands, key=lambda each: -max(each.sizes))
    return dict(zip((each.name for each in largest), _BAND_HUES, strict=False))


def memory_title(curve: MemoryCurve) -> str:
    return f"{byte_size(curve.allocated_bytes)} allocated at its peak"


def peak_words(curve: MemoryCurve) -> str:
    return f"Peak: {byte_size(curve.totals[curve.peak])} in use"


def memory_keys(curve: MemoryCurve) -> list[tuple[str, str | None]]:
    """Return the legend's text and hue for each coloured band, and for the others together."""
    colours, sizes, peak = band_colours(curve), dict(curve.bands), curve.peak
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
    if any(each.name == STATE for each in curve.bands):
        notes.append(f"{STATE} is inputs that are updated but have no gradient, such as an optimiser's.")
    return notes
