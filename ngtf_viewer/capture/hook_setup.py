"""Our side of the start-up hook: the variables that start it in the command, and the notes that it leaves."""

import json
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from ngtf_viewer.capture.environment import with_folder
from ngtf_viewer.capture.hook._ngtf_hook import dump
from ngtf_viewer.loaders.producer import Recipe

_HOOK = Path(__file__).with_name("hook")


def variables(recipe: Recipe, folder: Path, recordings: Sequence[str]) -> dict[str, str]:
    settings = {
        "folder": str(folder.resolve()),
        "recordings": list(recordings),
        "switches": with_folder(recipe.environment, recipe, folder),
        "lists": dict(recipe.lists),
    }
    return {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(_HOOK), os.environ.get("PYTHONPATH")])),
        dump.SETTINGS_VARIABLE: json.dumps(settings),
    }


def take_notes(folder: Path, recordings: Sequence[str]) -> list[str]:
    """Return what the hook could not record, and remove its files, as the record of the run keeps that."""
    place = folder / dump.NOTES_FOLDER
    if recordings and not place.is_dir():
        return [
            f"`--{recordings[0]}` recorded nothing, as the start-up hook did not run; it needs Python 3.6 or "
            "later, started without -E, -I or -S and with the PYTHONPATH that `capture` sets"
        ]
    notes = [path.read_text("utf-8", "replace") for path in sorted(place.glob("*.txt"))]
    shutil.rmtree(place, ignore_errors=True)
    return list(dict.fromkeys(filter(None, notes)))
