"""Output that is either complete or absent."""

import errno
import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from ngtf_viewer import progress
from ngtf_viewer.errors import NgtfViewerError


def check_name(output: str | os.PathLike[str]) -> None:
    if not os.fspath(output):
        raise NgtfViewerError("the output's name is empty")


def names_a_folder(output: str | os.PathLike[str]) -> bool:
    """Whether the output is a folder, or is spelled like one, as in new/."""
    return os.path.basename(output) in ("", ".", "..") or os.path.isdir(output)


def write_file(path: str | os.PathLike[str], data: bytes) -> None:
    """`-` is standard output."""
    check_name(path)
    if path == "-":
        _write_stdout(data)
    elif names_a_folder(path):
        raise NgtfViewerError(f"{os.fspath(path)}: names a folder, but a file is needed here")
    else:
        write_files({Path(path): data})


def _write_stdout(data: bytes) -> None:
    if sys.stdout is None:
        raise NgtfViewerError("standard output: cannot be written: it is closed")
    sys.stdout.flush()
    rest = memoryview(data)
    # With PYTHONUNBUFFERED, a write may take only a part, and the error comes with the next.
    while rest:
        written = sys.stdout.buffer.write(rest)
        if not written:
            raise BlockingIOError(errno.EAGAIN, os.strerror(errno.EAGAIN))
        rest = rest[written:]
    sys.stdout.buffer.flush()


def write_files(files: Mapping[Path, bytes]) -> None:
    """Write every file beside its place, then rename them all. A failure leaves nothing new."""
    staged: dict[Path, Path] = {}
    made_folders: list[Path] = []
    try:
        for path, data in files.items():
            progress.announce(f"Writing {path}")
            with writing(path):
                if path.exists() and not path.is_file():
                    # Renaming over a device or a pipe would replace it.
                    path.write_bytes(data)
                    continue
                target = path.resolve()
                for folder in reversed([parent for parent in target.parents if not parent.exists()]):
                    folder.mkdir()
                    made_folders.append(folder)
                staged[target] = target.with_name(f".{os.urandom(8).hex()}.partial")
                staged[target].write_bytes(data)
                if target.exists():
                    shutil.copymode(target, staged[target])
        for target, temporary in staged.items():
            with writing(target):
                temporary.replace(target)
    except BaseException:
        for temporary in staged.values():
            with suppress(OSError):
                temporary.unlink()
        for folder in reversed(made_folders):
            with suppress(OSError):
                folder.rmdir()
        raise


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise NgtfViewerError(f"{path}: cannot be written: {error.strerror}") from error


def refuse_overwriting(output: str | os.PathLike[str], inputs: Iterable[Path]) -> None:
    if (
        output != "-"
        and os.path.isfile(output)
        and any(path.exists() and path.samefile(output) for path in inputs)
    ):
        raise NgtfViewerError(f"{os.fspath(output)}: is one of the inputs; choose another output")
