"""A TensorBoard folder, in which an export replaces the earlier export to that folder and no other."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.files.output import write_files

# TensorBoard reads a run's files in order of name, and shows the last graph that it finds.
_PREFIX = "events.out.tfevents.9999999999.ngtf-viewer."
_NAME = re.compile(re.escape(_PREFIX) + r"(\d{6})(?:\.(.+))?")
_ONLY_RUN = "only"
# The files of one export are written back to back, and starting another export takes longer than this.
_SAME_EXPORT_SECONDS = 0.2


class _Log(NamedTuple):
    path: Path
    serial: int
    # The name of its run, or `_ONLY_RUN` if its own folder was the output. Older versions wrote none.
    tag: str | None

    @property
    def run(self) -> str:
        return self.path.parent.name


def write_runs(folder: Path, logs: Mapping[str, bytes]) -> None:
    """Write each log into the subfolder of its name. The run named "" lies in the folder itself."""
    earlier, below = _find(folder, ""), _find(folder, "[0-9][0-9]*_*/")
    if not earlier:
        earlier += _untagged_export([log for log in below if log.tag is None], logs)
    earlier += [log for log in below if log.tag == log.run]
    for log in below:
        if log.run in logs and log not in earlier:
            raise NgtfViewerError(
                f"{log.path.parent}: holds a separate export; move it, or choose another output"
            )
    # A new name makes a TensorBoard that is already running read the file.
    serial = max((log.serial + 1 for log in earlier), default=0) % 10**6
    write_files({folder / run / f"{_PREFIX}{serial:06}.{run or _ONLY_RUN}": log for run, log in logs.items()})
    for log in earlier:
        with suppress(OSError):
            log.path.unlink()
            log.path.parent.rmdir()


def _find(folder: Path, subfolders: str) -> list[_Log]:
    names = ((path, _NAME.fullmatch(path.name)) for path in sorted(folder.glob(f"{subfolders}{_PREFIX}*")))
    return [_Log(path, int(name[1]), name[2]) for path, name in names if name]


def _untagged_export(logs: list[_Log], new_runs: Collection[str]) -> list[_Log]:
    """Return the runs of an older version's export to their parent folder.

    Those are two or more, count up from 00 and share a serial number. Each was written right after the one
    before, or has a name that is being written again.
    """
    numbered: dict[str, list[_Log]] = {}
    for log in logs:
        numbered.setdefault(log.run.partition("_")[0], []).append(log)

    def delay(log: _Log, previous: _Log) -> float:
        return -1 if log.run in new_runs else abs(log.path.stat().st_mtime - previous.path.stat().st_mtime)

    firsts = [(len(number), log) for number in numbered if not number.strip("0") for log in numbered[number]]
    for width, first in sorted(firsts, key=lambda each: each[1].run not in new_runs):
        runs = [first]
        while rivals := [
            log for log in numbered.get(f"{len(runs):0{width}}", []) if log.serial == first.serial
        ]:
            following = min(rivals, key=lambda log: delay(log, runs[-1]))
            if delay(following, runs[-1]) > _SAME_EXPORT_SECONDS:
                break
            runs.append(following)
        if len(runs) > 1:
            return runs
    return []
