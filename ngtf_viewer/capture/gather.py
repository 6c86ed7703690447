"""Moves the files that a producer can only write into its working directory to the dump folder."""

import os
import re
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path

from ngtf_viewer.files.log_lines import lines_with
from ngtf_viewer.files.source import from_file
from ngtf_viewer.words import some

_DUMPED = re.compile(r"Dumping \w+ graph to (\S+\.pbtxt)")


def scattered_in(directory: Path, pattern: str | None) -> list[Path]:
    return sorted(path for path in directory.iterdir() if re.fullmatch(pattern, path.name)) if pattern else []


def move_into(folder: Path, path: Path) -> None:
    """Move a file or folder without replacing anything. If its name is taken, a number is appended."""
    target = folder / path.name
    numbers = count(1)
    while os.path.lexists(target):
        target = folder / f"{path.name}.{next(numbers)}"
    shutil.move(path, target)


class WorkingDirectories:
    """The folders that a process and its descendants were seen in. Only Linux shows them."""

    def __init__(self) -> None:
        self.seen: dict[Path, None] = {}

    def look(self, pid: int) -> None:
        with suppress(OSError):
            self.seen[Path(f"/proc/{pid}/cwd").readlink()] = None
            for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
                self.look(int(child))


def gather_new(
    directories: Iterable[Path], pattern: str | None, since_ns: int, folder: Path, warn: Callable[[str], None]
) -> None:
    """Gather from folders that the command changed to. Older files there are not the run's, and stay."""
    for directory in directories:
        try:
            if directory.is_dir() and not directory.samefile(folder):
                for path in scattered_in(directory, pattern):
                    if all(each.stat().st_mtime_ns >= since_ns for each in [path, *path.rglob("*")]):
                        move_into(folder, path)
        except OSError as error:
            warn(f"{directory}: what the command dumped there cannot be gathered: {error.strerror}")


def warn_of_strays(log: Path, warn: Callable[[str], None]) -> None:
    """Name the files that the log says were dumped, but that were not found."""
    found = filter(None, map(_DUMPED.search, lines_with(from_file(log), [b" graph to "])))
    if strays := {each[1]: None for each in found if not os.path.exists(log.parent / each[1])}:
        warn(
            f"{some(strays)} could not be gathered, probably because the command changed folder; "
            f"move the files to {log.parent}, or run `capture` in the folder that it changes to"
        )
