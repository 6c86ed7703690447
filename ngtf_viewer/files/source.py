"""One input, wherever it lives, as a stream of bytes or of clean UTF-8 text."""

import codecs
import io
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, zip_longest
from pathlib import Path
from typing import IO

from ngtf_viewer import limits, progress
from ngtf_viewer.errors import NgtfViewerError

CHUNK = 1 << 20
HEAD = 1 << 16
GZIP_MAGIC = b"\x1f\x8b\x08"
# On Windows, ONNX Runtime writes wide characters into a stream that the program writes plain ones to.
_WIDE_LOG = ":onnxruntime:".encode("utf-16-le")


@dataclass
class Source:
    """`label` names the input in messages; `name` is its path within its folder."""

    label: str
    name: str
    size: int
    open: Callable[[], IO[bytes]]
    path: Path | None = None
    # If set, damaged gzip data is reported here, and the content ends there as that of a cut file does.
    on_damage: Callable[[str], None] | None = None
    # Cache of `log_lines`: the distinct forms of line in each block, by the block's number and size.
    line_forms: dict[tuple[int, int], bytes | None] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    @property
    def basename(self) -> str:
        return self.name.rpartition("/")[2]

    def error(self, cause: str, line: int | None = None) -> NgtfViewerError:
        place = self.label if line is None else f"{self.label}, line {line}"
        return NgtfViewerError(f"{place}: {cause}")

    def chunks(self, size: int = CHUNK) -> Iterator[bytes]:
        """The content, gunzipped if need be."""
        progress.announce(f"Reading {self.label}")
        try:
            with self.open() as stored:
                first = stored.read(max(size, len(GZIP_MAGIC)))
                if first.startswith(GZIP_MAGIC):
                    stored.seek(0)
                    yield from self._gunzip(stored, size)
                elif first:
                    yield first
                    done = len(first)
                    while chunk := stored.read(size):
                        done += len(chunk)
                        progress.announce(f"Reading {self.label}: {done / max(done, self.size):.0%}")
                        yield chunk
        except (EOFError, zlib.error) as error:
            cause = "truncated" if isinstance(error, EOFError) else f"damaged ({error})"
            damage = self.error(f"the compressed data is {cause}")
            if not self.on_damage:
                raise damage from error
            self.on_damage(str(damage))
        except OSError as error:
            raise self.error(f"cannot be read: {error.strerror or error}") from error

    def _gunzip(self, stored: IO[bytes], size: int) -> Iterator[bytes]:
        import gzip

        unpacked = gzip.GzipFile(fileobj=stored, mode="rb")
        room = limits.max_unpacked(self.size)
        held = bytearray()
        try:
            # Unlike `read`, `read1` does not lose what it has unpacked when it meets damage.
            while piece := unpacked.read1(size - len(held)):
                room -= len(piece)
                if room < 0:
                    raise too_big_unpacked(self)
                held += piece
                if len(held) == size:
                    yield bytes(held)
                    held.clear()
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            if held and self.on_damage:
                yield bytes(held)
            raise (zlib.error(error) if isinstance(error, OSError) else error) from None
        if held:
            yield bytes(held)

    @cached_property
    def head(self) -> bytes:
        with closing(self.chunks(HEAD)) as chunks:  # type: ignore[type-var]
            # A short start is the whole content, and reading on reports the damage that ended it, if any.
            head = next(chunks, b"")
            return head if len(head) == HEAD else head + b"".join(chunks)

    @cached_property
    def text_head(self) -> bytes:
        """The start of `text_chunks`."""
        return _unix_lines(b"".join(_as_utf8(iter([self.head]))))

    def text_chunks(self, size: int = CHUNK) -> Iterator[bytes]:
        """The content as UTF-8 with LF line ends and no byte-order mark."""
        held = b""
        for chunk in _as_utf8(self.chunks(size)):
            chunk = held + chunk
            # A line end may be split over two chunks.
            held = b"\r" if chunk.endswith(b"\r") else b""
            yield _unix_lines(chunk[:-1] if held else chunk)
        if held:
            yield b"\n"

    def has_same_content(self, other: "Source") -> bool:
        """Compare two files' bytes. An unreadable file counts as different, and raises nothing here."""
        pairs = zip_longest(self.chunks(), other.chunks())
        try:
            return self.size == other.size and all(ours == theirs for ours, theirs in pairs)
        except NgtfViewerError:
            return False

    def read(self) -> bytes:
        return self._join(self.chunks())

    def text(self) -> str:
        data = self._join(self.text_chunks())
        try:
            return data.decode()
        except UnicodeDecodeError as error:
            raise self.not_utf8(data[error.start], data.count(b"\n", 0, error.start) + 1) from error

    def not_utf8(self, byte: int, line: int) -> NgtfViewerError:
        return self.error(f"byte 0x{byte:02x} is not UTF-8; save the file as UTF-8", line)

    def _join(self, chunks: Iterator[bytes]) -> bytes:
        whole = io.BytesIO()
        for chunk in chunks:
            whole.write(chunk)
            if max(self.size, whole.tell()) > limits.MAX_FILE_IN_MEMORY:
                raise self.error("larger than 2 GB, the limit for this kind of file")
        return whole.getvalue()


def too_big_unpacked(source: Source, room: int | None = None) -> NgtfViewerError:
    megabytes = (room or limits.max_unpacked(source.size)) // limits.MB
    return source.error(f"unpacks to over {megabytes:,} MB, the limit for its size; unpack it yourself first")


def _unix_lines(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def _as_utf8(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Convert text to UTF-8 by its byte-order mark. PowerShell's `>` writes UTF-16."""
    text = _decoded(chunks)
    first = next(text, b"")
    if _WIDE_LOG in first:
        return (chunk.replace(b"\0", b"") for chunk in chain([first], text))
    return chain([first], text)


def _decoded(chunks: Iterator[bytes]) -> Iterator[bytes]:
    first = next(chunks, b"")
    if first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return (text.encode() for text in codecs.iterdecode(chain([first], chunks), "utf-16", "replace"))
    return chain([first.removeprefix(codecs.BOM_UTF8)], chunks)


def from_bytes(label: str, data: bytes) -> Source:
    return Source(label, label, len(data), lambda: io.BytesIO(data))


def from_file(path: Path, name: str | None = None) -> Source:
    return Source(str(path), name or path.name, path.stat().st_size, lambda: path.open("rb"), path)


def open_source(location: str | os.PathLike[str]) -> Source:
    """A file by its path; `-` is standard input."""
    path = Path(location)
    try:
        if os.fspath(location) == "-":
            if sys.stdin is None:
                raise NgtfViewerError("stdin: cannot be read: it is closed")
            return from_bytes("stdin", sys.stdin.buffer.read())
        # A pipe can be read only once, and formats are told by reading twice.
        return from_file(path) if path.is_file() else from_bytes(str(path), path.read_bytes())
    except FileNotFoundError as error:
        raise NgtfViewerError(f"{path}: no such file or folder") from error
    except IsADirectoryError as error:
        raise NgtfViewerError(f"{path}: is a folder, but a file is needed here") from error
    except OSError as error:
        raise NgtfViewerError(f"{path}: cannot be read: {error.strerror}") from error
