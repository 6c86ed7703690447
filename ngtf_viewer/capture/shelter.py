"""Copies of the older files that a compiler might overwrite. They outlast a killed `capture`."""

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ngtf_viewer.files.json_file import read_json, well_formed
from ngtf_viewer.files.source import from_file

_PREFIX = "set-aside-during-capture-"
# Names the dump folder, for the next capture if this one is killed. It is locked while this one lives.
_NOTE = ".note.json"
_PARTIAL = ".partial"


class Shelter:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._note = (path / _NOTE).open("a", encoding="utf-8")
        self.is_locked = try_lock(self._note.fileno())

    @classmethod
    def new(cls, directory: Path, dump: Path) -> "Shelter":
        # It gets its name once it is locked, or another capture could take it for abandoned.
        shelter = cls(Path(tempfile.mkdtemp(prefix=f".{_PREFIX}", dir=directory)))
        json.dump({"dump": str(dump.resolve())}, shelter._note)
        shelter._note.flush()
        if sys.platform != "win32":
            shelter.path = shelter.path.rename(directory / shelter.path.name.removeprefix("."))
        return shelter

    @classmethod
    def abandoned_in(cls, directory: Path) -> Iterator["Shelter"]:
        for note in sorted(directory.glob(f"{_PREFIX}*/{_NOTE}")):
            try:
                shelter = cls(note.parent)
            except (FileNotFoundError, PermissionError):
                continue  # Its capture has just ended, or is another user's.
            if shelter.is_locked and note.exists() and note.stat().st_size:
                yield shelter
            shelter._note.close()

    def dump_folder(self) -> Path:
        source = from_file(self.path / _NOTE)
        with well_formed(source, "a note of `capture`"):
            return Path(read_json(source)["dump"])

    def names(self) -> list[str]:
        names = (path.relative_to(self.path).as_posix() for path in self.path.rglob("*") if path.is_file())
        return sorted(set(names) - {_NOTE, _PARTIAL})

    def keep(self, name: str) -> None:
        shutil.copy2(self.path.parent / name, self.path / _PARTIAL)
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / _PARTIAL).replace(self.path / name)

    def put_back(self, name: str) -> None:
        """Write the older content into the file, which keeps any links to it."""
        (self.path.parent / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(self.path / name, self.path.parent / name)

    def remove(self) -> None:
        if sys.platform == "win32":
            self._note.close()
        os.remove(self.path / _NOTE)
        shutil.rmtree(self.path)
        self._note.close()


def try_lock(descriptor: int) -> bool:
    """Return False if another process holds the lock. On a system without locks, none does."""
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return not isinstance(error, BlockingIOError)
    return True
