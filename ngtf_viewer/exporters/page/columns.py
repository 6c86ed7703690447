"""Lists in the compact forms that the page reads."""

from collections.abc import Hashable, Iterable
from itertools import pairwise
from typing import Any

Json = dict[str, Any]
# web/store.js reads each as its distance from the first.
_DIGITS = [chr(code) for code in range(ord("#"), ord("~") + 1)]


def column(values: Iterable[Hashable]) -> Json:
    """Dictionary-encode a column: each distinct value once, and its index for every row."""
    listed = list(values)
    values = list(dict.fromkeys(listed))
    if len(values) < 2:
        return {"values": values, "rows": []}
    if len(values) <= len(_DIGITS):
        # A text is several times quicker to write and to read than a list of numbers.
        digits = dict(zip(values, _DIGITS, strict=False))
        return {"values": values, "rows": "".join(map(digits.__getitem__, listed))}
    numbers = dict(zip(values, range(len(values)), strict=True))
    return {"values": values, "rows": list(map(numbers.__getitem__, listed))}


def steps(numbers: list[int]) -> list[int]:
    """Delta-encode numbers, since the differences repeat and so compress well."""
    return [now - before for before, now in pairwise([0, *numbers])]
