"""Streams the records of a `TORCH_TRACE` file: a log prefix and JSON on one line, then any payload."""

import json
import re
from collections.abc import Callable, Container, Iterator
from typing import Any, NamedTuple

from ngtf_viewer import limits
from ngtf_viewer.files.source import Source

_START = re.compile(rb"\n(?=(?:\[rank\d+\]:)?V\d{4} \d)")
_HEADER = re.compile(
    rb"(?:\[rank\d+\]:)?V\d{4} [\d:.]+ +(\d{1,20}) \S+\] "
    rb'(?=\{"(?:artifact": \{"name": "(?:torch_dynamo_resume_in_\w+_(?=ORIGINAL_BYTECODE))?)?([^"]+)")'
)


class Record(NamedTuple):
    # The first key of its JSON, or an artifact's name without that of its function.
    kind: str
    body: Any
    # As PyTorch prints it, such as "0/1". None outside any compilation.
    compile_id: str | None
    rank: int | None
    process: int
    payload: str
    line: int


def read_records(source: Source, kinds: Container[str], on_damage: Callable[[str], None]) -> Iterator[Record]:
    """Yield the records of these kinds. The others, which are most of a trace, are not parsed."""
    line = 1
    for text, is_last in _pieces(source):
        header = _HEADER.match(text)
        if is_last and not text.endswith(b"\n") and not _is_whole_line(text):
            on_damage(str(source.error("the trace is cut short", line + text.count(b"\n"))))
        elif header and (kind := header[2].decode(errors="replace")) in kinds:
            try:
                yield _record(kind, int(header[1]), text[header.end() :].decode(errors="replace"), line)
            except (ValueError, RecursionError, TypeError, OverflowError):
                on_damage(str(source.error(f"a record of {kind} is damaged; it is left out", line)))
        line += text.count(b"\n") + 1


def _pieces(source: Source) -> Iterator[tuple[bytes, bool]]:
    """Yield each record's text, and whether it is the last."""
    held: list[bytes] = []
    unfinished = b""
    for chunk in source.text_chunks():
        # A record's start is seen only if its whole line is there.
        text = unfinished + chunk
        end = max(0, text.rfind(b"\n"))
        *whole, rest = _START.split(text[:end])
        for each in whole:
            yield b"".join([*held, each]), False
            held = []
        held.append(rest)
        unfinished = text[end:]
        if sum(map(len, held)) + len(unfinished) > limits.MAX_TEXT_BLOCK:
            raise source.error("has a record of over 1 GB, the limit")
    *whole, rest = _START.split(b"".join([*held, unfinished]))
    yield from ((each, False) for each in whole)
    yield rest, True


def _is_whole_line(text: bytes) -> bool:
    """Whether a line's JSON looks complete. A line end is no test, since an editor may drop the last."""
    return text.rstrip().endswith((b"}", b"]"))


def _record(kind: str, process: int, text: str, line: int) -> Record:
    head, _, payload = text.partition("\n")
    fields = json.loads(head)
    compile_id = None
    if fields.get("frame_id") is not None:
        compile_id = f"{int(fields['frame_id'])}/{int(fields.get('frame_compile_id', 0))}"
    if fields.get("compiled_autograd_id") is not None:
        compile_id = "/".join(filter(None, [f"!{int(fields['compiled_autograd_id'])}", compile_id]))
    rank = None if fields.get("rank") is None else int(fields["rank"])
    payload = "\n".join([each.removeprefix("\t").rstrip(" ") for each in payload.split("\n")])
    return Record(kind, fields.get(kind), compile_id, rank, process, payload, line)
