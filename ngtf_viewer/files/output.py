"""Output that is either complete or absent."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from ngtf_viewer import progress
from ngtf_viewer.errors import NgtfViewerError


def write_file(path: str | os.PathLike[str], data: bytes) -> None:
    """`-` is standard output."""
    if path == "-":
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    else:
        write_files({Path(path): data})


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
    if os.path.isfile(output) and any(path.exists() and path.samefile(output) for path in inputs):
        raise NgtfViewerError(f"{os.fspath(output)}: is one of the inputs; choose another output")
