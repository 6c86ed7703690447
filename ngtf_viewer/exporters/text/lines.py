"""Text for people, as lines that both the terminal and the page can show."""

from collections.abc import Container, Mapping, Sequence
from typing import Literal, NamedTuple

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
    # The lines that an "and N more" stands for.
    rest: Sequence["Line"] = ()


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
    text = f"and {len(starts) - most:,} more {noun}; --all lists them"
    return [*lines[: starts[most]], Line("note", text, rest=lines[starts[most] :])]
