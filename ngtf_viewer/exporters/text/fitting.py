"""Shortens an answer until it fits a screen."""

from collections.abc import Sequence
from dataclasses import replace

from ngtf_viewer.exporters.text.lines import Block, Section, row, terminal_lines


def fitted(blocks: Sequence[Block], most_lines: int) -> list[Block]:
    """Cut long lists to three rows, then drop optional sections from the last, then cut lists further."""
    kept, left_out = list(blocks), list[str]()

    def whole() -> list[Block]:
        return [*kept, *([row("heading", f"--all adds {', '.join(left_out)}")] if left_out else [])]

    while _height(whole()) > most_lines:
        sections = [(n, each) for n, each in enumerate(kept) if isinstance(each, Section) and each.rows]
        lists = [pair for pair in sections if pair[1].most is not None and pair[1].most > 1]
        longest = max(reversed(lists), key=lambda pair: _shown(pair[1]), default=None)
        optional = [pair for pair in sections if pair[1].optional_as]
        if longest and (_shown(longest[1]) > 3 or not optional):
            kept[longest[0]] = replace(longest[1], most=max(1, _shown(longest[1]) - 1))
        elif optional:
            left_out.insert(0, optional[-1][1].optional_as)
            del kept[optional[-1][0]]
        else:
            break
    return whole()


def _shown(section: Section) -> int:
    return min(section.most or 0, len(section.rows))


def _height(blocks: Sequence[Block]) -> int:
    """Count the terminal lines of a brief answer, with the empty line before each heading."""
    return sum(1 + (line.style == "heading") for line in terminal_lines(blocks, brief=True))
