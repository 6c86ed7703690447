"""Answers for people, as sections of whole rows. The terminal and the page each shorten them."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from ngtf_viewer.words import Listed, Text, shorten

Style = Literal["good", "bad", "verdict", "heading", "item", "detail", "note"]
NAME_WIDTH = 48
INDENTS = {"item": "  ", "note": "  ", "detail": "      "}


@dataclass
class Row:
    """One row of an answer. Its first part links to `graph`, and in that to `node` or `cluster`."""

    style: Style
    text: Text
    graph: str | None = None
    node: str | None = None
    cluster: str | None = None
    # The same facts for a table on the page: each column's title and text, and a line below them.
    cells: tuple[tuple[str, str], ...] = ()
    caption: Text = ()
    below: Sequence["Row | Section"] = ()


@dataclass
class Section:
    """Rows, of which a short answer has the first `most`. An empty section is left out with its title."""

    title: str
    rows: Sequence[Any]
    most: int | None = None
    # What the rows are, as in "and 9 more kernels".
    noun: str = ""
    # Makes a row of each entry, since a long list needs only those that are shown.
    row_of: Callable[[Any], Row] = lambda entry: entry
    # What a short answer calls it, if it may be left out for want of room.
    optional_as: str = ""

    @property
    def short_length(self) -> int:
        """The number of rows in a short answer. It exceeds `most` if only one row would be left out."""
        return len(self.rows) if self.most is None or len(self.rows) <= self.most + 1 else self.most

    @property
    def more(self) -> str:
        return f"and {len(self.rows) - self.short_length:,} more {self.noun}"


Block = Row | Section


def row(style: Style, *text: str | Listed, **place: Any) -> Row:
    return Row(style, text, **place)


def item(*text: str | Listed, **place: Any) -> Row:
    return Row("item", text, **place)


def short_name(name: str) -> str:
    return shorten(name, NAME_WIDTH)


def short_names(names: Sequence[str], most: int = 3) -> Listed:
    """List as many names as fit the width of one, or at least one."""
    while most > 1 and sum(map(len, names[:most])) > NAME_WIDTH + 12:
        most -= 1
    return Listed(names, most, short_name)


def table(columns: Mapping[str, Sequence[str]], left: Container[str]) -> list[str]:
    """Return the titles and then each row, with the columns in `left` aligned left and the others right."""
    padded = []
    for title, cells in columns.items():
        width = max(map(len, [title, *cells]))
        padded.append([cell.ljust(width) if title in left else cell.rjust(width) for cell in (title, *cells)])
    return ["  ".join(each).rstrip() for each in zip(*padded, strict=True)]


class Line(NamedTuple):
    style: Style
    text: str


def terminal_lines(blocks: Iterable[Block], brief: bool) -> Iterator[Line]:
    for block in blocks:
        if isinstance(block, Row):
            parts = (each if brief or isinstance(each, str) else each.words(None) for each in block.text)
            yield Line(block.style, "".join(map(str, parts)))
            yield from terminal_lines(block.below, brief)
        elif block.rows:
            shown = block.rows[: block.short_length if brief else None]
            yield from [Line("heading", block.title)] if block.title else []
            yield from terminal_lines(map(block.row_of, shown), brief)
            if len(shown) < len(block.rows):
                yield Line("note", f"{block.more}; --all lists them")
