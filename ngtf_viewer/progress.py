"""What the library is doing right now and how far it is, for whoever wants to show it."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")
_current = "Working"
# The place in each loop that is under way, outermost first.
_places: dict[object, str] = {}


def announce(activity: str) -> None:
    global _current
    _current = activity


def counted(items: Sequence[Item], noun: str) -> Iterator[Item]:
    """Yield the items, and meanwhile add "pass 3 of 7" or the like to every activity."""
    loop = object()
    try:
        for number, item in enumerate(items, 1):
            if len(items) > 1:
                _places[loop] = f"{noun} {number:,} of {len(items):,}"
            yield item
    finally:
        _places.pop(loop, None)


def current() -> str:
    places = ", ".join(list(_places.values()))
    return f"{_current} ({places})" if places else _current
