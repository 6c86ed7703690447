"""Text for people, as lines that both the terminal and the page can show."""

from bisect import bisect_left
from collections.abc import Callable, Container, Mapping, Sequence
from typing import Literal, NamedTuple, TypeVar

Item = TypeVar("Item")
# The page holds this many of the lines or names that one "and N more" stands for.
MOST_HIDDEN = 1000
Style = Literal["good", "bad", "verdict", "heading", "item", "detail", "note"]


class Line(NamedTuple):
    """`graph`, with `node` or `cluster`, is the place in the picture that the line is about."""

    style: Style
    text: str
    graph: str | None = None
    node: str | None = None
    cluster: str | None = None
    # The same facts as a row of a table, for the page: each column's title and text, and a line below them.
    cells: tuple[tuple[str, str], ...] = ()
    caption: str = ""
    # The first lines that an "and N more" stands for, and the number of items after those.
    rest: Sequence["Line"] = ()
    left_out: int = 0


def table(columns: Mapping[str, Sequence[str]], left: Container[str]) -> list[str]:
    """Return the titles and then each row, with the columns in `left` aligned left and the others right."""
    padded = []
    for title, cells in columns.items():
        width = max(map(len, [title, *cells]))
        padded.append([cell.ljust(width) if title in left else cell.rjust(width) for cell in (title, *cells)])
    return ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]


def first_lines(lines: list[Line], most: int | None, noun: str) -> list[Line]:
    """Keep the first `most` items with their details, and count the rest."""
    starts = [at for at, line in enumerate(lines) if line.style == "item"]
    if most is None or len(starts) <= most + 1:
        return lines
    end = starts[most] + MOST_HIDDEN
    left_out = len(starts) - bisect_left(starts, end)
    return [*lines[: starts[most]], _more(len(starts) - most, noun, lines[starts[most] : end], left_out)]


def first_items(
    names: Sequence[Item], line_of: Callable[[Item], Line], most: int | None, noun: str
) -> list[Line]:
    """Like `first_lines`, for one line per item. It makes no more lines than can be shown."""
    if most is None or len(names) <= most + 1:
        return list(map(line_of, names))
    lines = list(map(line_of, names[: most + MOST_HIDDEN]))
    return [*lines[:most], _more(len(names) - most, noun, lines[most:], len(names) - len(lines))]


def _more(count: int, noun: str, rest: list[Line], left_out: int) -> Line:
    return Line("note", f"and {count:,} more {noun}; --all lists them", rest=rest, left_out=left_out)
