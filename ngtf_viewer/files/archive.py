"""The members of a zip or tar archive. No member's name is ever used as a path."""

import io
import lzma
import posixpath
import re
import stat
import sys
import tarfile
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import IO, Any, NamedTuple

from ngtf_viewer import limits, progress
from ngtf_viewer.files.source import CHUNK, HEAD, Source, too_big_unpacked

# The weights of Keras and PyTorch models. They can be gigabytes, and only their start is ever looked at.
_WEIGHTS = re.compile(r".*\.(h5|weights\.npz|safetensors|gguf)|[^/]+/data/(\d+|weights/.*)")
_ZSTD_START = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")
_MAX_LINK_CHAIN = 8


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


class _Link(NamedTuple):
    """A member that stands for another, which is named from the archive's root."""

    target: str


_Member = tuple[str, int, IO[bytes] | _Link]


def archive_members(source: Source, room: int) -> Iterator[Source]:
    """Yield the files, which may take `room` bytes together. A link counts if its file is in the archive."""
    progress.announce(f"Unpacking {source.label}")
    files: dict[str, Source] = {}
    links: dict[str, str] = {}
    with _readable(source), source.open() as stored:
        spool, start = _Spool(), 0
        for name, size, member in (_zip if source.head.startswith(b"PK") else _tar)(stored):
            name = plain_name(name)
            if isinstance(member, _Link):
                links[name] = plain_name(member.target)
                if len(links) > limits.MAX_FOLDER_FILES:
                    raise source.error(f"holds more than the limit of {limits.MAX_FOLDER_FILES:,} files")
                continue
            if start + size > room:
                raise too_big_unpacked(source, room)
            written = sum(map(spool.file.write, iter(partial(member.read, CHUNK), b"")))
            files[name] = Source(
                f"{source.label}/{name}", name, written, partial(_open_slice, spool, start, written)
            )
            yield files[name]
            start += written
    for name, target in links.items():
        for _ in range(_MAX_LINK_CHAIN):
            target = target if target in files else links.get(target, target)
        if target in files and name not in files:
            start += files[target].size
            if start > room:
                raise too_big_unpacked(source, room)
            yield replace(files[target], label=f"{source.label}/{name}", name=name)


def plain_name(name: str) -> str:
    return "/".join(part for part in name.replace("\\", "/").split("/") if part.strip("."))


def _symbolic_link(name: str, target: str) -> _Link:
    path = posixpath.normpath(posixpath.join(posixpath.dirname(name), target))
    return _Link("" if path.startswith(("/", "../")) else path)


def _zip(stored: IO[bytes]) -> Iterator[_Member]:
    with zipfile.ZipFile(stored) as archive:
        for entry in archive.infolist():
            if not entry.is_dir():
                with archive.open(entry) as member:
                    if stat.S_ISLNK(entry.external_attr >> 16):
                        target = member.read(HEAD).decode(errors="replace")
                        yield entry.filename, 0, _symbolic_link(entry.filename, target)
                    elif _WEIGHTS.fullmatch(entry.filename):
                        yield entry.filename, min(entry.file_size, HEAD), io.BytesIO(member.read(HEAD))
                    else:
                        yield entry.filename, entry.file_size, member


def _tar(stored: IO[bytes]) -> Iterator[_Member]:
    is_zstd = _ZSTD_START.match(stored.read(4))
    stored.seek(0)
    with (
        _without_zstd(stored) if is_zstd else nullcontext(stored) as stream,
        tarfile.open(fileobj=stream, mode="r:" if is_zstd else "r:*") as archive,
    ):
        for entry in archive:
            if entry.islnk():
                yield entry.name, 0, _Link(entry.linkname)
            elif entry.issym():
                yield entry.name, 0, _symbolic_link(entry.name, entry.linkname)
            elif entry.isfile() and (member := archive.extractfile(entry)):
                yield entry.name, entry.size, member
        # A whole archive ends with an empty block. `tarfile` takes a cut between members for the end.
        if archive.fileobj and archive.fileobj.tell() < archive.offset + tarfile.BLOCKSIZE:
            raise EOFError


@contextmanager
def _without_zstd(stored: IO[bytes]) -> Iterator[Any]:
    zstd = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
    try:
        with zstd.ZstdFile(stored) as stream:
            yield stream
    except zstd.ZstdError as error:
        raise ValueError(error) from error
