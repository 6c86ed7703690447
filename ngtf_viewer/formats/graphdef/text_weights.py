"""Replaces large tensors in a stream of text by their fingerprints, so that no weight is ever held."""

import codecs
import re
import struct
import warnings
import zlib
from collections.abc import Iterator

LARGE = 1024
_FIELD = b'tensor_content: "'
# Only at the start of a line is the field sure to lie outside any string or comment.
_LONG_FIELD = re.compile(re.escape(_FIELD) + rb"[^\n]{%d}" % LARGE)
_LOOKAHEAD = len(_FIELD) + LARGE + 256
# A quote after exactly one backslash is escaped; longer runs are counted by hand.
_QUOTE = re.compile(rb'"(?<![^\\]\\")')


def fingerprint(content: bytes) -> bytes:
    """What stands for a tensor's content, whichever way it was read. Small ones stand for themselves."""
    return content if len(content) <= LARGE else _pack(zlib.crc32(content), len(content))


def _pack(checksum: int, size: int) -> bytes:
    return b"skipped" + struct.pack("<IQ", checksum, size)


def skip_weights(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """The same text, line for line, with each long `tensor_content` string replaced."""
    buffer, starts_line = b"", True
    for chunk in chunks:
        buffer += chunk
        done = position = 0
        while found := _LONG_FIELD.search(buffer, position):
            line_start = buffer.rfind(b"\n", done, found.start()) + 1
            position = found.start() + len(_FIELD)
            if (line_start or starts_line) and not buffer[line_start : found.start()].strip(b" \t"):
                yield buffer[done:position]
                content, buffer, position = _read_string(buffer, position, chunks)
                yield b"".join(b"\\%03o" % byte for byte in content)
                done, starts_line = position, False
        # Hold back the last line, or its end, in case the field starts there.
        keep = max(done, len(buffer) - _LOOKAHEAD)
        if keep:
            yield buffer[done:keep]
            indent = buffer[max(0, keep - 256) : keep].rstrip(b" \t")
            buffer, starts_line = buffer[keep:], indent.endswith(b"\n")
    yield buffer


def _read_string(buffer: bytes, start: int, chunks: Iterator[bytes]) -> tuple[bytes, bytes, int]:
    """The fingerprint of the string at `start`, with the buffer and the position at which it ends."""
    checksum = size = 0
    small = b""
    while True:
        end = _string_end(buffer, start)
        more = next(chunks, None) if end is None else None
        stop = _escape_boundary(buffer, start) if end is None else end
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", DeprecationWarning)
                data = codecs.escape_decode(buffer[start:stop])[0]
        except ValueError:
            # Ending the line here leaves the string open, which the parser reports.
            return b"", b"\n" + buffer[stop:], 0
        assert isinstance(data, bytes)
        checksum, size = zlib.crc32(data, checksum), size + len(data)
        small = small + data if size <= LARGE else b""
        if more is None:
            return (small if size <= LARGE else _pack(checksum, size)), buffer, stop
        buffer, start = buffer[stop:] + more, 0


def _backslashes_before(buffer: bytes, position: int, start: int) -> int:
    first = position
    while first > start and buffer[first - 1] == 0x5C:
        first -= 1
    return position - first


def _string_end(buffer: bytes, start: int) -> int | None:
    """The position of the closing quote, or of the line's end if that comes first."""
    line_end = buffer.find(b"\n", start)
    for quote in _QUOTE.finditer(buffer, start, len(buffer) if line_end < 0 else line_end):
        if _backslashes_before(buffer, quote.start(), start) % 2 == 0:
            return quote.start()
    return None if line_end < 0 else line_end


def _escape_boundary(buffer: bytes, start: int) -> int:
    """A position near the end that is not inside an escape."""
    last = buffer.rfind(b"\\", max(start, len(buffer) - 4))
    return len(buffer) if last < 0 else last - _backslashes_before(buffer, last, start) % 2
