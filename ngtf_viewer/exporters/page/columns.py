"""Lists in the compact forms that the page reads."""

from collections.abc import Hashable, Iterable
from itertools import pairwise
from typing import Any

Json = dict[str, Any]


def column(values: Iterable[Hashable]) -> Json:
    """Each distinct value once, and its number for every row."""
    listed = list(values)
    numbers = {value: number for number, value in enumerate(dict.fromkeys(listed))}
    return {
        "values": list(numbers),
        "rows": list(map(numbers.__getitem__, listed)) if len(numbers) > 1 else [],
    }


def steps(numbers: list[int]) -> list[int]:
    """Differences between near numbers repeat, and so compress well."""
    return [now - before for before, now in pairwise([0, *numbers])]
