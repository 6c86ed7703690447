"""Runs a command with a producer's dump switches, and gathers what it writes."""

import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from ngtf_viewer.capture import destination, gather, set_aside
from ngtf_viewer.capture.child import run_logged
from ngtf_viewer.capture.environment import environment_with, own_switches, switches_for, write_settings
from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.files.output import write_file, writing
from ngtf_viewer.loaders.producer import Recipe
from ngtf_viewer.loaders.registry import producers
from ngtf_viewer.loaders.run_record import RECORD_NAME, record_bytes
from ngtf_viewer.model import RunRecord


def capture(
    command: Sequence[str],
    producer: str,
    folder: Path | None,
    disable: bool,
    quiet: bool,
    warn: Callable[[str], None],
) -> tuple[Path, int]:
    """Return the dump folder and the command's exit status. The command runs in the working directory."""
    recipe, advice = _recipe_and_advice(producer)
    resolved, here = [_program(command[0]), *command[1:]], Path.cwd()
    with writing(here):
        set_aside.recover(here, bool(recipe.scattered), warn)
    folder = folder or destination.new_folder()
    record = RunRecord(tuple(command), own_switches(advice) | switches_for(recipe, folder, disable), None)
    record_path, log_path = folder / RECORD_NAME, folder / destination.LOG_NAME
    with writing(folder):
        destination.refuse_old_dump(folder)
        folder.mkdir(parents=True, exist_ok=True)
        not_dumped = {RECORD_NAME, *(file.name for file in destination.listing(folder).files)}
        write_settings(recipe, folder)
        write_file(record_path, record_bytes(record, {}))
        started, directories = record_path.stat().st_mtime_ns, gather.WorkingDirectories()
        with set_aside.older_files_set_aside(here, recipe.scattered, folder), log_path.open("xb") as log:
            status = run_logged(resolved, environment_with(record.switches), log, quiet, directories.look)
        gather.gather_new(
            [each for each in directories.seen if each != here], recipe.scattered, started, folder, warn
        )
        gather.warn_of_strays(log_path, warn)
        sizes = {
            file.name: file.size for file in destination.listing(folder).files if file.name not in not_dumped
        }
        write_file(record_path, record_bytes(record._replace(exit_status=status), sizes))
    return folder, status


def _recipe_and_advice(producer: str) -> tuple[Recipe, Mapping[str, str]]:
    recipes = {each.name: (each.recipe, each.switches) for each in producers() if each.recipe}
    if producer not in recipes:
        raise NgtfViewerError(f"cannot capture a dump of {producer!r}; choose from {', '.join(recipes)}")
    return recipes[producer]


def _program(name: str) -> str:
    """Return the program's full path. Links are kept, since a virtual environment's Python is one."""
    path = shutil.which(name)
    if path is None:
        raise NgtfViewerError(f"{name}: no such program, or it is not executable")
    return os.fspath(Path(path).absolute())
