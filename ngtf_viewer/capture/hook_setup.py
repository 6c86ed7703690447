"""Our side of the start-up hook: the variables that start it in the command, and what it tells us."""

import json
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from ngtf_viewer.capture import xla_files
from ngtf_viewer.capture.environment import bridge_switches, with_folder
from ngtf_viewer.capture.hook._ngtf_hook import dump
from ngtf_viewer.capture.processes import Processes
from ngtf_viewer.loaders.producer import Recipe
from ngtf_viewer.loaders.run_record import LOG_NAME, RECORD_NAME

_HOOK = Path(__file__).with_name("hook")
_PART = "recorded"


class Hook:
    def __init__(self, work: Path) -> None:
        self._work = work.resolve()
        # Loaders skip a hidden folder.
        self._notes = self._work / ".notes"
        self.processes = Processes(self._work / xla_files.PART, self._notes, self._work / _PART)

    def variables(self, recipe: Recipe, recordings: Sequence[str]) -> dict[str, str]:
        settings = {
            "folder": str(self._work / _PART),
            "notes": str(self._notes),
            "log": str(self._work / LOG_NAME),
            "shared_log": str(self._work / LOG_NAME),
            "xla_folder": str(self._work / xla_files.PART),
            "record": str(self._work.with_name(RECORD_NAME)),
            "recordings": list(recordings),
            "switches": with_folder(recipe.environment, recipe, self._work),
            "lists": dict(recipe.lists),
            "own_log_level": os.environ.get(dump.LOG_LEVEL),
            "bridge_switches": [name for name in bridge_switches(recipe) if name not in os.environ],
        }
        return {
            "PYTHONPATH": os.pathsep.join(filter(None, [str(_HOOK), os.environ.get("PYTHONPATH")])),
            dump.SETTINGS_VARIABLE: json.dumps(settings),
        }

    @property
    def has_run(self) -> bool:
        return self._notes.is_dir()

    def least_severity(self) -> int:
        """Return the TF_CPP_MIN_LOG_LEVEL that the command would have had alone, or the lowest of several."""
        levels = (path.suffix[1:] for path in self._notes.glob(f"{dump.LOG_LEVEL}.*"))
        return min((int(each) for each in levels if each.isdecimal()), default=0)

    def answer_claims(self, claim: Callable[[Path], bool]) -> None:
        """Tell each process that is about to import a bridge whether it may dump into its directory."""
        with suppress(OSError):
            for request in [self._notes / e for e in os.listdir(self._notes) if e.endswith(dump.ASKED)]:
                is_granted = False
                with suppress(OSError):
                    is_granted = claim(Path(os.fsdecode(request.read_bytes())))
                request.rename(request.with_suffix(dump.GRANTED if is_granted else ".refused"))

    def notes(self, recordings: Sequence[str]) -> list[str]:
        """Return what the hook could not record."""
        if recordings and not self.has_run and not (self._work / _PART).is_dir():
            return [
                f"`--{recordings[0]}` recorded nothing, as the start-up hook did not run; it needs Python "
                "3.6 or later, started without -E, -I or -S and with the PYTHONPATH that `capture` sets"
            ]
        notes = (path.read_text("utf-8", "replace") for path in sorted(self._notes.glob("*.txt")))
        return list(dict.fromkeys(filter(None, notes)))
