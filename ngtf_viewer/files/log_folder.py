"""A TensorBoard folder, in which an export replaces the earlier export to that folder and no other."""

import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.files.output import write_files

# TensorBoard reads a run's files in order of name, which starts with the second in which a file was made.
_PREFIX = "events.out.tfevents."
_STAMP = re.compile(re.escape(_PREFIX) + r"(\d{10})\.")
_NAME = re.compile(_STAMP.pattern + r"ngtf-viewer\.(\d{6})\.(.+)")
# TensorBoard looks for new files every few seconds, so by then it has left an emptied one.
_EMPTY_FILE_SECONDS = 120
_ONLY_RUN = "only"
_RECORD_HEADER_SIZE = 12
_FIRST_EVENT = b"\x1a\x0dbrain.Event:2"
_SERIALS = 10**6
# The tag of a log's times, as a field of its message.
_TIMES_TAG = b"\x0a\x07timings"
# Makes a run's event file, given the step of its events and whether it replaces one with times.
MakeLog = Callable[[int, bool], bytes]


class _Log(NamedTuple):
    path: Path
    serial: int
    # The name of its run, or `_ONLY_RUN` if its own folder was the output.
    tag: str

    @property
    def run(self) -> str:
        return self.path.parent.name


def write_runs(folder: Path, logs: Mapping[str, MakeLog]) -> None:
    """Write each log into the subfolder of its name. The run named "" lies in the folder itself."""
    earlier, below = _find(folder, ""), _find(folder, "[0-9][0-9]*_*/")
    earlier += [log for log in below if log.tag == log.run]
    for log in below:
        if log.run in logs and log not in earlier:
            raise NgtfViewerError(
                f"{log.path.parent}: holds a separate export; move it, or choose another output"
            )
    serial = max((log.serial + 1 for log in earlier), default=0) % _SERIALS
    kept = {log.path for log in earlier if _is_current(log, folder, logs)}
    unchanged = {path.parent for path in kept}
    timed = {log.path.parent for log in earlier if log.path not in kept and _has_times(log.path)}
    files = {
        _new_path(folder / run, serial, run or _ONLY_RUN): make(
            _step(folder / run, serial), folder / run in timed
        )
        for run, make in logs.items()
        if folder / run not in unchanged
    }
    remaining = {folder / run for run in logs}
    for log in earlier:
        if log.path not in kept and log.path.parent in remaining and _may_be_watched(log.path):
            kept.add(log.path)
            files |= {log.path: b""} if log.path.stat().st_size else {}
    write_files(files)
    for log in earlier:
        if log.path not in kept:
            with suppress(OSError):
                log.path.unlink()
                log.path.parent.rmdir()


def _has_times(path: Path) -> bool:
    with suppress(OSError):
        return _TIMES_TAG in path.read_bytes()
    return False


def _may_be_watched(path: Path) -> bool:
    """Return whether a running TensorBoard may still be reading this file.

    TensorBoard stalls on a deleted file, so a replaced one is emptied, and a later export deletes it.
    """
    if not path.is_file():
        return False
    status = path.stat()
    return status.st_size > 0 or time.time() - status.st_mtime < _EMPTY_FILE_SECONDS


def _stamped_files(folder: Path) -> list[tuple[str, int]]:
    """Return the name and the second of each event file, in order."""
    stamps = (_STAMP.match(path.name) for path in folder.glob(f"{_PREFIX}*"))
    return sorted((each.string, int(each[1])) for each in stamps if each)


def _step(folder: Path, serial: int) -> int:
    """Return a step above those of the graphs in a folder. TensorBoard shows the graph with the highest.

    Other writers give a graph step 0. Until one has written here, steps stay below that to leave it room.
    """
    is_shared = any(not _NAME.fullmatch(name) for name, _ in _stamped_files(folder))
    return serial + 1 if is_shared else serial - _SERIALS


def _is_current(log: _Log, folder: Path, logs: Mapping[str, MakeLog]) -> bool:
    """Return whether a file is the last of its run, and already holds what would be written."""
    run = log.path.parent
    make = logs.get("" if run == folder else log.run)
    if make and [name for name, _ in _stamped_files(run)[-1:]] == [log.path.name]:
        with suppress(OSError):
            return log.path.read_bytes() == make(_step(run, log.serial), _has_times(log.path))
    return False


def _new_path(folder: Path, serial: int, tag: str) -> Path:
    """Name a file so that it comes just after those in the folder, and so before any that is made later."""
    ours = {log.path.name for log in _find(folder, "")}
    seconds = (stamp if name in ours else stamp + 1 for name, stamp in _stamped_files(folder))
    return folder / f"{_PREFIX}{max(seconds, default=0):010}.ngtf-viewer.{serial:06}.{tag}"


def _find(folder: Path, subfolders: str) -> list[_Log]:
    names = ((path, _NAME.fullmatch(path.name)) for path in sorted(folder.glob(f"{subfolders}{_PREFIX}*")))
    return [_Log(path, int(name[2]), name[3]) for path, name in names if name and _is_ours(path)]


def _is_ours(path: Path) -> bool:
    """Return whether an event file is empty or starts with our first event.

    Its name is no proof. Other writers put the time before the version.
    """
    with suppress(OSError), path.open("rb") as file:
        start = file.read(_RECORD_HEADER_SIZE + len(_FIRST_EVENT))
        return not start or start[_RECORD_HEADER_SIZE:] == _FIRST_EVENT
    return False
