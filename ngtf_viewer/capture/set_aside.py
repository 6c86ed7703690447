"""Keeps older files in the working directory from being overwritten by a run, even if `capture` is killed."""

import json
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from ngtf_viewer.capture.gather import move_into, scattered_in
from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.files.json_file import read_json, well_formed
from ngtf_viewer.files.source import from_file

_PREFIX = "set-aside-during-capture-"
# Says what the next capture must do if this one is killed. It is locked for as long as this one lives.
_NOTE = ".note.json"


@contextmanager
def older_files_set_aside(here: Path, pattern: str | None, folder: Path) -> Iterator[None]:
    """Afterwards, move what the run wrote here to `folder`, and put the older files back."""
    if pattern is None or here.samefile(folder):
        yield
        return
    older = [path.name for path in scattered_in(here, pattern)]
    if not older and not os.access(here, os.W_OK):
        yield
        return
    shelter = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=here))
    with (shelter / _NOTE).open("w", encoding="utf-8") as note:
        _lock(note)
        json.dump({"dump": str(folder.resolve()), "pattern": pattern, "older": older}, note)
        note.flush()
        try:
            for name in older:
                (here / name).rename(shelter / name)
            yield
        finally:
            _gather(shelter, pattern, older, folder)
            _put_back(shelter)
    _remove(shelter)


def recover(here: Path, needs_folder: bool, warn: Callable[[str], None]) -> None:
    """Finish the work of any capture that was killed here."""
    for shelter in sorted(filter(Path.is_dir, here.glob(f"{_PREFIX}*"))):
        with (shelter / _NOTE).open("a", encoding="utf-8") as note:
            if not _lock(note):
                if needs_folder:
                    raise NgtfViewerError(f"{here}: another capture is running in this folder; wait for it")
                continue
            gathered = _gather_as_noted(shelter)
            _put_back(shelter)
        _remove(shelter)
        warn(f"an earlier capture was killed; any files that it set aside are back{gathered}")


def _gather_as_noted(shelter: Path) -> str:
    """Return the words that say where the killed run's files went."""
    source = from_file(shelter / _NOTE)
    if not source.size:
        return ""
    note = read_json(source)
    with well_formed(source, "a note of `capture`"):
        folder = Path(note["dump"])
        moved = _gather(shelter, note["pattern"], note["older"], folder)
    return f", and the dump files that lay here are in {folder}" if moved else ""


def _gather(shelter: Path, pattern: str, older: list[str], folder: Path) -> bool:
    # An older file that is not in the shelter has yet to be set aside, or is back already.
    written = [
        path
        for path in scattered_in(shelter.parent, pattern)
        if path.name not in older or os.path.lexists(shelter / path.name)
    ]
    for path in written:
        folder.mkdir(parents=True, exist_ok=True)
        move_into(folder, path)
    return bool(written)


def _put_back(shelter: Path) -> None:
    here = shelter.parent
    for path in sorted(shelter.iterdir()):
        if path.name != _NOTE:
            if os.path.lexists(here / path.name):
                move_into(here, here / path.name)  # The newer file gives up the name, and takes a number.
            path.rename(here / path.name)


def _remove(shelter: Path) -> None:
    (shelter / _NOTE).unlink()
    shelter.rmdir()


def _lock(note: IO[str]) -> bool:
    """Return False if a living process holds the lock. Where there are no locks, none does."""
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(note, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return not isinstance(error, BlockingIOError)
    return True
