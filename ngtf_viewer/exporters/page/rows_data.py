"""Sections and rows as the page holds them. What a short answer leaves out is there for a button to open."""

from collections.abc import Callable, Container, Iterable, Iterator
from typing import Any

from ngtf_viewer.exporters.page.columns import Json
from ngtf_viewer.exporters.text.lines import Block, Row, row
from ngtf_viewer.words import Listed, Text

Store = Callable[[Any], int]
# The page holds this many of the rows or names that one "and N more" stands for.
MOST_HIDDEN = 1000


def rows_data(blocks: Iterable[Block], store: Store, names: Container[str] | None = None) -> list[Json]:
    """Return the lines that web/types.js describes. Only nodes in `names` become links."""

    def line(each: Row, rest: int | None = None) -> Json:
        return {
            "style": each.style,
            "parts": _parts(each.caption if each.cells else each.text),
            "graph": each.graph,
            "node": each.node if names is None or each.node in names else None,
            "cluster": each.cluster,
            "cells": each.cells,
            "rest": rest,
        }

    def lines(blocks: Iterable[Block]) -> Iterator[Json]:
        for block in blocks:
            if isinstance(block, Row):
                yield line(block)
                yield from lines(block.below)
            elif block.rows:
                end = block.short_length
                yield from [line(row("heading", block.title))] if block.title else []
                yield from lines(map(block.row_of, block.rows[:end]))
                if hidden := list(map(block.row_of, block.rows[end : end + MOST_HIDDEN])):
                    if left_out := len(block.rows) - end - len(hidden):
                        text = f"The page leaves out the last {left_out:,}."
                        hidden.append(row("note", text, " On the command line, --all lists them."))
                    yield line(row("note", block.more), store(list(lines(hidden))))

    return list(lines(blocks))


def _parts(text: Text) -> list[str | tuple[str, str]]:
    """Split a text into strings. A shortened list ends in a pair: its "and N more", and the hidden items."""
    parts: list[str | tuple[str, str]] = []
    for part in text:
        if isinstance(part, Listed) and len(part.items) > part.most:
            shown = part.separator.join(map(part.words_of, part.items[: part.most]))
            parts += [shown, (str(part).removeprefix(shown), part.words(MOST_HIDDEN).removeprefix(shown))]
        elif words := str(part):
            parts.append(words)
    return parts
