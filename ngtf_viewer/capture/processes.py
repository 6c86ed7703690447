"""Arranges the folders that the hook gave to each process: one moves up, and several are numbered."""

import json
import os
import re
import shutil
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from ngtf_viewer.capture.destination import move_into
from ngtf_viewer.capture.hook._ngtf_hook.process import LOG_OWNER, NOTE_ENDING, OWN_LOG
from ngtf_viewer.loaders.xla.files import PROCESS_FILE, PROCESS_FOLDER

_NATIVE_LINE = re.compile(rb"(?:(\d+) +)?[\w./]+\.(?:cc|h):\d+\] ")
_DUMPED_TO = re.compile(rb"\] Dumped \w+ to .*[/\\](process_\d+)[/\\]")
_LONGEST_PREFIX = 4000
_FROM_HOOK = b"ngtf-viewer: "
# The only part of a message that is read and has a line of its own.
_CONTINUATION = b"attributes didn't match"


class _Process(NamedTuple):
    folder: Path
    start: float = 0
    script: str | None = None
    rank: int | None = None
    profiles: Sequence[str] = ()


class Processes:
    def __init__(self, xla: Path, notes: Path, recorded: Path) -> None:
        self._xla, self._notes, self._recorded = xla, notes, recorded
        # By folder name, the id of each process, or None once it has ended.
        self._pids: dict[str, int | None] = {}
        self._folder_of_thread: dict[bytes, str] = {}
        self.warnings: list[str] = []

    @property
    def are_several(self) -> bool:
        return len(self._pids) > 1

    def look(self) -> None:
        """Note each process's threads, on Linux. A thread's id is all that a native log line has."""
        with suppress(OSError):
            notes = (each for each in os.listdir(self._notes) if each.endswith(NOTE_ENDING))
            for name in {each.removesuffix(NOTE_ENDING) for each in notes} - self._pids.keys():
                if pid := self._read_note(name).get("pid"):
                    self._pids[name] = pid
        for name, pid in self._pids.items():
            try:
                threads = os.listdir(b"/proc/%d/task" % pid) if pid else []
            except OSError:
                self._pids[name], threads = None, []
            self._folder_of_thread |= dict.fromkeys(threads, name)

    def folders(self) -> list[Path]:
        """Return every folder that XLA may have dumped into. A process without the hook uses the first."""
        return [self._xla, *sorted(self._xla.glob("process_*"))] if self._xla.is_dir() else []

    def arrange(self, log: Path) -> int:
        """Return the number of processes that dumped."""
        found = [self._process(folder) for folder in self.folders()[1:]]
        for each in found:
            if not any(path.name != OWN_LOG for path in each.folder.iterdir()):
                shutil.rmtree(each.folder)
        dumped = [each for each in found if each.folder.is_dir()]
        loose = [path for path in self._xla.glob("*") if not PROCESS_FOLDER.fullmatch(path.name)]
        if loose and dumped:
            dumped.append(_Process(self._xla / "without_hook"))
            for path in loose:
                move_into(dumped[-1].folder, path)
        if len(dumped) == 1:
            for path in sorted(dumped[0].folder.iterdir()):
                move_into(self._xla, path)
            dumped[0].folder.rmdir()
        elif dumped:
            self._split_log(log, {each.folder.name: each.folder for each in dumped})
            self._number(dumped)
        return len(dumped) or int(bool(loose))

    def _read_note(self, name: str) -> dict[str, Any]:
        with suppress(OSError, ValueError):
            return dict(json.loads((self._notes / (name + NOTE_ENDING)).read_bytes()))
        return {}

    def _process(self, folder: Path) -> _Process:
        note = self._read_note(folder.name)
        return _Process(folder, **{key: note[key] for key in _Process._fields if key in note})

    def _number(self, processes: list[_Process]) -> None:
        """A process keeps its rank as its number. Those without one follow, in order of their start."""
        numbered: dict[int, _Process] = {}
        for each in sorted(processes, key=lambda each: (each.rank is None, each.start)):
            if each.rank is not None:
                numbered.setdefault(each.rank, each)
        others = sorted((each for each in processes if each not in numbered.values()), key=lambda e: e.start)
        numbered |= dict(enumerate(others, max(numbered, default=-1) + 1))
        # A new name may be another process's old one.
        aside = {n: each.folder.rename(self._xla / f"numbered_{n}") for n, each in numbered.items()}
        for number, each in numbered.items():
            folder = aside[number].rename(self._xla / f"process_{number}")
            (folder / PROCESS_FILE).write_text(json.dumps({"script": each.script}) + "\n")
            for profile in filter(Path.is_dir, (self._recorded / name for name in each.profiles)):
                move_into(folder, profile)

    def _split_log(self, log: Path, folders: Mapping[str, Path]) -> None:
        """Copy each process's lines into its folder, which makes that a dump of its own."""
        dumping = _folders_by_dumping_thread(log)
        threads = self._folder_of_thread | {thread: min(names) for thread, names in dumping.items()}
        # A forked process goes on logging with the id of the thread that forked it.
        mixed = {name for names in dumping.values() if len(names) > 1 for name in names}
        if mixed:
            self.warnings.append(
                "forked processes log alike, so TensorFlow's compile times and calls are left out; "
                'for those, start the processes with "spawn"'
            )
        owner = ""
        with suppress(OSError):
            owner = (self._notes / LOG_OWNER).read_text()
        for name, lines in groupby(_lines_by_folder(log, threads, mixed, owner), key=lambda pair: pair[0]):
            if name in folders:
                with (folders[name] / OWN_LOG).open("ab") as own:
                    own.writelines(line for _, line in lines)


def _folders_by_dumping_thread(log: Path) -> dict[bytes, set[str]]:
    found: dict[bytes, set[str]] = {}
    with log.open("rb") as lines:
        for line in lines:
            if (dumped := _DUMPED_TO.search(line)) and (native := _NATIVE_LINE.search(line)) and native[1]:
                found.setdefault(native[1], set()).add(dumped[1].decode())
    return found


def _lines_by_folder(
    log: Path, threads: Mapping[bytes, str], mixed: Container[str], owner: str
) -> Iterator[tuple[str, bytes]]:
    """Yield each of the compiler's log lines with the folder of the process that wrote it.

    The hook's lines go to `owner`. A line of an unknown thread goes where the line before it went.
    """
    current = ""
    with log.open("rb") as lines:
        for line in lines:
            if line.startswith(_FROM_HOOK):
                yield owner, line
                continue
            if native := _NATIVE_LINE.search(line, 0, _LONGEST_PREFIX):
                dumped = _DUMPED_TO.search(line)
                current = dumped[1].decode() if dumped else threads.get(native[1], current)
            if (native or _CONTINUATION in line) and current not in mixed:
                yield current, line
