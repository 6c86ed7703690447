"""Picks the lines that matter out of a log of any size.

A long log repeats a few forms of line, where a line's form is the line with every digit set to 0. So keywords
are searched for in each block's distinct forms, which are kept to spare later searches the reading.
"""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, compress
from typing import NamedTuple, TypeVar

from ngtf_viewer.files.source import HEAD, Source

# A pattern must treat all digits alike. It is as quick as plain bytes if it starts with a rare letter.
Keyword = bytes | re.Pattern[bytes]

_COLOUR = re.compile(rb"\x1b\[[0-9;?]*[A-Za-z]")
_STRAY = bytes([*range(9), 11, 12, *range(14, 32), 127])
# A console or an editor shows the zero bytes of ONNX Runtime's wide characters as spaces.
_SPACED = b": o n n x r u n t i m e :"
# As in a log that was copied from a web page.
_NO_BREAK_SPACE = "\xa0".encode()
_MAX_LINE = 1 << 20
_ZEROS = bytes.maketrans(b"123456789", b"000000000")
# A block's forms are kept if they take about this share of it at most, and until this many bytes are kept.
_MAX_FORMS_SHARE = 1 / 4
_MAX_KEPT = 1 << 25
_MAX_CACHED = 4096
_T = TypeVar("_T")


class _Block(NamedTuple):
    # Whole lines, without colour codes.
    text: bytes
    # The keywords that it may hold.
    keywords: Sequence[Keyword]
    # Its distinct forms, if it repeats itself, and the form of each line, if that is at hand.
    distinct: bytes | None = None
    forms: list[bytes] | None = None


def is_mostly_text(source: Source) -> bool:
    return len(source.text_head.translate(None, _STRAY)) > 0.9 * len(source.text_head)


def lines_with(source: Source, keywords: Sequence[Keyword]) -> Iterator[str]:
    """Each line that holds a keyword, in order, without colour codes or stray bytes."""
    for block in _searched(source, keywords):
        yield from _cleaned(_matches(block)[0])


def classified_lines(
    source: Source, keywords: Sequence[Keyword], classify: Callable[[str], _T]
) -> Iterator[tuple[str, _T]]:
    """As `lines_with`, but pair each line with what `classify` returns for its form, which is cached."""
    kind_of = lru_cache(_MAX_CACHED)(lambda form: classify(_clean(form)))
    found = map(_matches, _searched(source, keywords))
    return chain.from_iterable(
        zip(_cleaned(lines), map(kind_of, forms), strict=True) for lines, forms in found
    )


def lines_around(source: Source, keywords: Sequence[bytes], wants_more: Callable[[], bool]) -> Iterator[str]:
    """Yield every line near a keyword, and those after it for as long as `wants_more` says.

    A last line that was cut short is left out, unless it holds a keyword.
    """
    for text, likely, _, _ in _searched(source, keywords, wants_more):
        if (text.endswith(b"\n") and wants_more()) or any(_find(each, text) >= 0 for each in likely):
            yield from map(_clean, text.splitlines())


def _searched(
    source: Source, keywords: Sequence[Keyword], wants_more: Callable[[], bool] = bool
) -> Iterator[_Block]:
    """Yield the blocks that may hold a keyword, and any other while `wants_more` says so."""
    zeroed = [(each, each.translate(_ZEROS) if isinstance(each, bytes) else each) for each in keywords]

    @lru_cache(_MAX_CACHED)
    def keywords_in(distinct: bytes | None) -> list[Keyword]:
        return [each for each, form in zeroed if distinct is None or _find(form, distinct) >= 0]

    known = source.line_forms
    last = max((number for (number, _), distinct in known.items() if keywords_in(distinct)), default=-1)
    if known and last < 0 and not wants_more():
        return
    found: dict[tuple[int, int], bytes | None] = {}
    kept: dict[bytes, bytes] = {}
    room = _MAX_KEPT
    for number, raw in enumerate(_blocks(source)):
        # The size is part of the key, since the log of a running job grows.
        key, text, forms = (number, len(raw)), None, None
        if key in known:
            distinct = known[key]
        else:
            forms = _forms(text := _plain(raw))
            distinct = b"".join(sorted(set(forms)))
            if distinct not in kept and len(distinct) <= min(room, _MAX_FORMS_SHARE * len(raw) + HEAD):
                kept[distinct], room = distinct, room - len(distinct)
            distinct = kept.get(distinct)
        found[key] = distinct
        if keywords_in(distinct) or wants_more():
            yield _Block(text or _plain(raw), keywords_in(distinct), distinct, forms)
        if known and number >= last and not wants_more():
            return
    source.line_forms = found


def _blocks(source: Source) -> Iterator[bytes]:
    """Yield the text in blocks of whole lines, and then any unfinished line."""
    held = b""
    for chunk in source.text_chunks():
        if end := chunk.rfind(b"\n") + 1:
            yield held + memoryview(chunk)[:end]
        held = (chunk[end:] if end else held + chunk)[-_MAX_LINE:]
    yield held


def _forms(text: bytes) -> list[bytes]:
    return io.BytesIO(text.translate(_ZEROS)).readlines()


def _plain(text: bytes) -> bytes:
    text = text if text.isascii() else text.replace(_NO_BREAK_SPACE, b" ")
    if _SPACED in text:
        text = b"\n".join(map(_unspaced, text.split(b"\n")))
    return _COLOUR.sub(b"", text) if b"\x1b" in text else text


def _unspaced(line: bytes) -> bytes:
    start = line.find(_SPACED)
    return line if start < 0 else line[start % 2 :: 2]


def _clean(line: bytes) -> str:
    return line.translate(None, _STRAY).decode(errors="ignore").rstrip()


def _cleaned(lines: list[bytes]) -> Iterator[str]:
    """As `_clean` for each line, but quicker."""
    text = b"".join(lines).translate(None, _STRAY).decode(errors="ignore")
    return map(str.rstrip, text.split("\n")[: len(lines)])


def _find(keyword: Keyword, text: bytes, start: int = 0) -> int:
    if isinstance(keyword, bytes):
        return text.find(keyword, start)
    found = keyword.search(text, start)
    return found.start() if found else -1


def _matches(block: _Block) -> tuple[list[bytes], list[bytes]]:
    """Return the lines that hold a keyword, and their forms."""
    text = block.text
    has_digits = any(isinstance(each, bytes) and b"0" in each.translate(_ZEROS) for each in block.keywords)
    if block.distinct is None or has_digits:
        lines = _search(text, block.keywords)
        return lines, _forms(b"".join(lines))
    forms = block.forms or _forms(text)
    are_wanted = list(map(set(_search(block.distinct, block.keywords)).__contains__, forms))
    return list(compress(io.BytesIO(text), are_wanted)), list(compress(forms, are_wanted))


def _search(text: bytes, keywords: Sequence[Keyword]) -> list[bytes]:
    # A search per keyword is several times faster than one regular expression for all.
    spans = set()
    for keyword in keywords:
        end = 0
        while end < len(text) and (found := _find(keyword, text, end)) >= 0:
            end = text.find(b"\n", found) + 1 or len(text)
            spans.add((text.rfind(b"\n", 0, found) + 1, end))
    return [text[start:end] for start, end in sorted(spans)]
