"""Picks the lines that matter out of a log of any size."""

import re
from collections.abc import Callable, Iterator, Sequence

from ngtf_viewer.files.source import Source

# A pattern is as quick as plain bytes if it starts with a rare letter.
Keyword = bytes | re.Pattern[bytes]

_COLOUR = re.compile(rb"\x1b\[[0-9;?]*[A-Za-z]")
_STRAY = bytes([*range(9), 11, 12, *range(14, 32), 127])
# A console or an editor shows the zero bytes of ONNX Runtime's wide characters as spaces.
_SPACED = b": o n n x r u n t i m e :"
# As in a log that was copied from a web page.
_NO_BREAK_SPACE = "\xa0".encode()
_MAX_LINE = 1 << 20


def is_mostly_text(source: Source) -> bool:
    return len(source.text_head.translate(None, _STRAY)) > 0.9 * len(source.text_head)


def lines_with(source: Source, keywords: Sequence[Keyword]) -> Iterator[str]:
    """Each line that holds a keyword, in order, without colour codes or stray bytes."""
    for block in _blocks(source):
        yield from _matches(block, keywords)


def lines_around(source: Source, keywords: Sequence[bytes], wants_more: Callable[[], bool]) -> Iterator[str]:
    """Yield every line near a keyword, and those after it for as long as `wants_more` says.

    A last line that was cut short is left out, unless it holds a keyword.
    """
    for block in _blocks(source):
        if any(keyword in block for keyword in keywords) or (block.endswith(b"\n") and wants_more()):
            yield from map(_clean, block.splitlines())


def _blocks(source: Source) -> Iterator[bytes]:
    """Yield the text in blocks of whole lines without colour codes, and then any unfinished line."""
    held = b""
    for chunk in source.text_chunks():
        complete, newline, rest = chunk.rpartition(b"\n")
        if newline:
            yield _plain(b"".join((held, complete, newline)))
        held = (rest if newline else held + rest)[-_MAX_LINE:]
    yield _plain(held)


def _plain(text: bytes) -> bytes:
    text = text.replace(_NO_BREAK_SPACE, b" ")
    if _SPACED in text:
        text = b"\n".join(map(_unspaced, text.split(b"\n")))
    return _COLOUR.sub(b"", text) if b"\x1b" in text else text


def _unspaced(line: bytes) -> bytes:
    start = line.find(_SPACED)
    return line if start < 0 else line[start % 2 :: 2]


def _clean(line: bytes) -> str:
    return line.translate(None, _STRAY).decode(errors="ignore").rstrip()


def _find(keyword: Keyword, text: bytes, start: int) -> int:
    if isinstance(keyword, bytes):
        return text.find(keyword, start)
    found = keyword.search(text, start)
    return found.start() if found else -1


def _matches(text: bytes, keywords: Sequence[Keyword]) -> Iterator[str]:
    # A search per keyword is several times faster than one regular expression for all.
    spans = set()
    for keyword in keywords:
        end = 0
        while (found := _find(keyword, text, end)) >= 0:
            end = text.find(b"\n", found)
            end = len(text) if end < 0 else end
            spans.add((text.rfind(b"\n", 0, found) + 1, end))
    for start, end in sorted(spans):
        yield _clean(text[start:end])
