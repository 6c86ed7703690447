"""The members of a zip or tar archive. No member's name is ever used as a path."""

import io
import lzma
import re
import tarfile
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

from ngtf_viewer import limits, progress
from ngtf_viewer.files.source import CHUNK, HEAD, Source, too_big_unpacked

# The weights of Keras and PyTorch models. They can be gigabytes, and only their start is ever looked at.
_WEIGHTS = re.compile(r".*\.(h5|weights\.npz|safetensors|gguf)|[^/]+/data/(\d+|weights/.*)")


class _Spool:
    """One nameless temporary file for all members: a compressed tar has no random access."""

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile()  # noqa: SIM115 (closed with its last member)
        weakref.finalize(self, self.file.close)


class _Slice(io.RawIOBase):
    def __init__(self, spool: _Spool, start: int, size: int) -> None:
        self._spool, self._start, self._size, self._position = spool, start, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        self._spool.file.seek(self._start + self._position)
        data = self._spool.file.read(max(0, min(len(buffer), self._size - self._position)))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def _open_slice(spool: _Spool, start: int, size: int) -> IO[bytes]:
    return io.BufferedReader(_Slice(spool, start, size))


@contextmanager
def _readable(source: Source) -> Iterator[None]:
    try:
        yield
    except (tarfile.TarError, zipfile.BadZipFile, lzma.LZMAError, zlib.error, EOFError, ValueError) as error:
        raise source.error("the archive is truncated or damaged") from error
    except (RuntimeError, OSError) as error:  # A password, an unknown method, or no room.
        raise source.error(f"the archive cannot be read: {error}") from error


def archive_members(source: Source) -> Iterator[Source]:
    progress.announce(f"Unpacking {source.label}")
    room = limits.max_unpacked(source.size)
    with _readable(source), source.open() as stored:
        spool, start = _Spool(), 0
        for name, size, member in (_zip if source.head.startswith(b"PK") else _tar)(stored):
            if start + size > room:
                raise too_big_unpacked(source)
            written = sum(map(spool.file.write, iter(partial(member.read, CHUNK), b"")))
            name = "/".join(part for part in name.replace("\\", "/").split("/") if part.strip("."))
            yield Source(f"{source.label}/{name}", name, written, partial(_open_slice, spool, start, written))
            start += written


def _zip(stored: IO[bytes]) -> Iterator[tuple[str, int, IO[bytes]]]:
    with zipfile.ZipFile(stored) as archive:
        for entry in archive.infolist():
            if not entry.is_dir():
                with archive.open(entry) as member:
                    if _WEIGHTS.fullmatch(entry.filename):
                        yield entry.filename, min(entry.file_size, HEAD), io.BytesIO(member.read(HEAD))
                    else:
                        yield entry.filename, entry.file_size, member


def _tar(stored: IO[bytes]) -> Iterator[tuple[str, int, IO[bytes]]]:
    with tarfile.open(fileobj=stored, mode="r:*") as archive:
        for entry in archive:
            if entry.isfile() and (member := archive.extractfile(entry)):
                yield entry.name, entry.size, member
