"""Gathers the files that a compiler can only write into the command's working directory.

A name alone never makes a file the compiler's. It must also have been written during the run, and there
must be evidence that the compiler ran. Older files stay in place, and are restored if it overwrote them.
"""

import os
import re
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from ngtf_viewer.capture.destination import free_path, move_into
from ngtf_viewer.capture.shelter import Shelter, try_lock
from ngtf_viewer.errors import Warn
from ngtf_viewer.files.log_lines import lines_with
from ngtf_viewer.files.source import from_file
from ngtf_viewer.loaders.producer import Recipe
from ngtf_viewer.loaders.run_record import LOG_NAME, WORK_FOLDER
from ngtf_viewer.words import some

PART = "gathered"
_DUMPED = re.compile(r"Dumping (?:\w+ graph|subgraph \d+) to ([^\s/]+)\.pbtxt")


def _scattered_in(directory: Path, pattern: str | None) -> dict[str, tuple[int, int]]:
    """Return the modification time and the size of each file with such a name, or in such a folder."""
    found = {}
    for name in sorted(os.listdir(directory)) if pattern else ():
        if re.fullmatch(pattern or "", name):
            for path in [directory / name, *(directory / name).rglob("*")]:
                with suppress(FileNotFoundError):
                    if path.is_file():
                        found[path.relative_to(directory).as_posix()] = _version(path)
    return found


def _version(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_mtime_ns, status.st_size


class _Directory:
    """A working directory of the command."""

    def __init__(self, path: Path, recipe: Recipe, dump: Path) -> None:
        self.path, self._recipe, self._dump = path, recipe, dump
        self.older: dict[str, tuple[int, int]] = {}
        self.shelter: Shelter | None = None
        # Whether the compiler is known to dump here.
        self.is_claimed = False
        self._lock: int | None = None

    def protect(self, before_ns: int | None = None) -> None:
        """Copy the files that are there, or only those from before a time."""
        for name, version in _scattered_in(self.path, self._recipe.scattered).items():
            if self.older.get(name) != version and (before_ns is None or version[0] < before_ns):
                self.older[name] = version
                # No compiler can overwrite a read-only file, and another capture may take its own away.
                if os.access(self.path / name, os.W_OK):
                    self.shelter = self.shelter or Shelter.new(self.path, self._dump)
                    with suppress(FileNotFoundError):
                        self.shelter.keep(name)

    def lock(self) -> bool:
        """Return False if another capture's compiler dumps here. The lock lasts until `release`."""
        if self._lock is None and os.name == "posix":
            descriptor = os.open(self.path, os.O_RDONLY)
            if not try_lock(descriptor):
                os.close(descriptor)
                return False
            self._lock = descriptor
        return True

    def release(self) -> None:
        if self.shelter:
            self.shelter.remove()
        if self._lock is not None:
            os.close(self._lock)

    def compilers_files(self, logged: Collection[str]) -> list[str]:
        """Return the files that the compiler wrote here. `logged` are the passes that the log names."""
        if not (self.is_claimed or logged):
            return []
        found = _scattered_in(self.path, self._recipe.scattered)
        written = [name for name, version in found.items() if self.older.get(name) != version]
        # Where the log names the files of a pass, one that it does not name is someone else's.
        kinds = set(map(_without_numbers, logged))
        stems = {name: name.rpartition(".")[0] for name in written}
        unlogged = [name for name, stem in stems.items() if _without_numbers(stem) not in kinds]
        # A binary file goes with the text file of its name.
        own = {*logged, *(stems[name] for name in unlogged if self._has_sign(name))}
        return [name for name, stem in stems.items() if stem in own]

    def _has_sign(self, name: str) -> bool:
        signs = self._recipe.scattered_signs
        return not signs or any(sign in from_file(self.path / name).head for sign in signs)

    def move(self, name: str, target: Path) -> None:
        folder, path = (target / name).parent, self.path / name
        if self.shelter and (self.shelter.path / name).exists() and name in self.older:
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, free_path(folder, path.name))
            self.shelter.put_back(name)
            return
        move_into(folder, path)
        if path.parent != self.path and not any(path.parent.iterdir()):
            path.parent.rmdir()


def _without_numbers(name: str) -> str:
    return re.sub(r"\d+", "", name)


def _logged_passes(log: Path) -> set[str]:
    lines = lines_with(from_file(log), [b"Dumping "]) if log.is_file() else ()
    return {found[1] for found in map(_DUMPED.search, lines) if found}


class WorkingDirectories:
    """The folders that the command works in. Only Linux shows those that it changes to."""

    def __init__(self, recipe: Recipe, dump: Path, warn: Warn) -> None:
        self._recipe, self._dump, self._warn = recipe, dump, warn
        self._started_ns = (dump / WORK_FOLDER).stat().st_mtime_ns
        self._seen = {Path.cwd(): _Directory(Path.cwd(), recipe, dump)}
        self._seen[Path.cwd()].protect()
        self._names: set[str] = set()

    def look(self, pid: int) -> None:
        """Note the working directories of a process and its descendants."""
        with suppress(OSError):
            # This runs many times a second, so it makes no `Path` unless the folder is new.
            name = os.readlink(f"/proc/{pid}/cwd")
            if name not in self._names and (path := Path(name)) not in self._seen:
                self._seen[path] = _Directory(path, self._recipe, self._dump)
                self._seen[path].protect(self._started_ns)
            self._names.add(name)
            with open(f"/proc/{pid}/task/{pid}/children", "rb", buffering=0) as file:
                children = file.read().split()
            for child in children:
                self.look(int(child))

    def claim(self, path: Path) -> bool:
        """Prepare for a compiler that is about to dump here. Return False if it must not."""
        directory = self._seen.setdefault(path, _Directory(path, self._recipe, self._dump))
        if not directory.is_claimed and directory.lock():
            directory.protect()
            directory.is_claimed = True
        return directory.is_claimed

    def gather(self, log: Path) -> None:
        """Move the compiler's files into the work folder."""
        target = self._dump / WORK_FOLDER / PART
        logged = _logged_passes(log) if self._recipe.scattered else set()
        for path, directory in self._seen.items():
            try:
                names = directory.compilers_files(logged) if os.access(path, os.R_OK) else []
                for name in names if names and directory.lock() else ():
                    directory.move(name, target)
                directory.release()
            except OSError as error:
                self._warn(f"{path}: what the command dumped there cannot be gathered: {error.strerror}")
        if strays := [f"{name}.pbtxt" for name in sorted(logged) if not (target / f"{name}.pbtxt").exists()]:
            self._warn(
                f"{some(strays)} could not be gathered, probably because the command changed folder; "
                f"move the files to {self._dump}, or run `capture` in the folder that it changes to"
            )


def recover(recipe: Recipe, warn: Warn) -> None:
    """Restore the older files after any capture that was killed here. What replaced them goes to its dump."""
    for shelter in Shelter.abandoned_in(Path.cwd()):
        dump = shelter.dump_folder()
        directory = _Directory(Path.cwd(), recipe, dump)
        if not directory.lock():
            return
        directory.shelter = shelter
        directory.older = {name: _version(shelter.path / name) for name in shelter.names()}
        for name in directory.older:
            if not Path(name).exists():
                shelter.put_back(name)
        replaced = [name for name, version in directory.older.items() if _version(Path(name)) != version]
        logged = _logged_passes(dump / WORK_FOLDER / LOG_NAME)
        names = dict.fromkeys(replaced + (directory.compilers_files(logged) if logged else []))
        for name in names:
            directory.move(name, dump)
        directory.release()
        if names:
            warn(f"an earlier capture did not finish; its files are now in {dump}, and older ones are back")
