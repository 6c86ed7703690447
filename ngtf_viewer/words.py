"""Small helpers for messages and names."""

import re
from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

# Control characters, lone surrogates, non-characters, and marks that reorder or break a line.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Spell out the characters that could steer a terminal or break an XML file."""
    if text.isprintable():
        return text
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def some(items: Iterable[str], most: int = 3, label_of: Callable[[str], str] = str) -> str:
    """List the first few items, by their labels, and count the rest."""
    return str(Listed(list(items), most, label_of))


@dataclass(frozen=True)
class Listed:
    """A list in a sentence, kept whole so that each output can shorten it. As a string, it is shortened."""

    items: Sequence[Any]
    most: int = 3
    words_of: Callable[[Any], str] = str
    # The words that stand for this many items that are left out.
    more: Callable[[int], str] = " and {:,} more".format
    separator: str = ", "

    def words(self, most: int | None) -> str:
        rest = 0 if most is None else len(self.items) - most
        return self.separator.join(map(self.words_of, self.items[:most])) + self.more(rest) * (rest > 0)

    def __str__(self) -> str:
        return self.words(self.most)


# A sentence, in parts.
Text = tuple[str | Listed, ...]


def plain(text: Text) -> str:
    return "".join(map(str, text))


def shorten(text: str, width: int) -> str:
    """Shorten a text by cutting its middle, since both ends of a scoped name matter."""
    if len(text) <= width:
        return text
    head = (width - 1) // 3
    return text[:head] + "…" + text[len(text) - (width - 1 - head) :]


def first_sentence(text: str) -> str:
    """Return it without its full stop. An abbreviation such as "e.g." does not end one."""
    return re.split(r"(?<!e\.g)(?<!i\.e)\. (?=[A-Z])", text)[0].rstrip(".")


def natural(text: str) -> list[tuple[int, str]]:
    """A sort key that puts 9 before 10."""
    parts = re.split(r"([0-9]+)", text)
    return [(len(part.lstrip("0")), part.lstrip("0")) if i % 2 else (0, part) for i, part in enumerate(parts)]


class UniqueNames:
    """Hands out names that are neither reserved nor handed out before, in constant time each."""

    def __init__(self, reserved: Container[str] = ()) -> None:
        self._reserved = reserved
        self._given: set[str] = set()
        self._last_suffix: dict[str, int] = {}

    def claim(self, wanted: str) -> str:
        name = wanted
        while name in self._given or name in self._reserved:
            suffix = self._last_suffix[wanted] = self._last_suffix.get(wanted, 0) + 1
            name = f"{wanted}_{suffix}"
        self._given.add(name)
        return name


def duration(microseconds: float) -> str:
    if microseconds < 1000:
        return f"{microseconds:.0f} µs"
    return f"{microseconds / 1e3:.1f} ms" if microseconds < 1e6 else f"{microseconds / 1e6:,.2f} s"


def tallied(counts: Counter[str], most: int = 3) -> Listed:
    """List the commonest items with their numbers, as in "3 Conv2D, 1 Relu"."""
    return Listed(counts.most_common(), most, lambda pair: f"{pair[1]:,} {pair[0]}", lambda _: ", …")


def tally(counts: Counter[str], most: int = 3) -> str:
    return str(tallied(counts, most))


def byte_size(count: int) -> str:
    for unit, size in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= size:
            return f"{count / size:,.1f} {unit}"
    return plural(count, "byte")


def flop_count(count: float) -> str:
    for unit, size in (("P", 1e15), ("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if count >= size:
            return f"{count / size:,.1f} {unit}FLOP"
    return f"{count:.0f} FLOP"


def change(before: float, after: float) -> str:
    """Say how a figure changed, as in "+4.0%" or "12.5 times as much"."""
    if not before:
        return "new"
    rise = after / before - 1
    return f"{rise + 1:,.1f} times as much" if rise >= 1 else f"{rise:+.{1 if abs(rise) > 1e-3 else 4}%}"
