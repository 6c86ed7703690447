"""Runs a command with producers' dump switches, and gathers what it writes."""

import os
import shutil
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

from ngtf_viewer.capture import destination, environment, gather, hook_setup, quiet, set_aside, xla_files
from ngtf_viewer.capture.child import run_logged
from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.files.output import write_file, writing
from ngtf_viewer.loaders.run_record import RECORD_NAME, record_bytes
from ngtf_viewer.model import RunRecord


class Request(NamedTuple):
    command: tuple[str, ...]
    producer: str
    disable: bool
    quiet: bool
    has_hook: bool
    # What the hook is to record besides, by the name of its flag, such as "profile".
    recordings: tuple[str, ...]


def capture(request: Request, folder: Path | None, warn: Callable[[str], None]) -> tuple[Path, RunRecord]:
    """Run the command in the working directory. Return the dump folder and the record of the run."""
    if request.recordings and not request.has_hook:
        raise NgtfViewerError(f"--{request.recordings[0]} needs the start-up hook, so leave out --no-hook")
    recipe = environment.recipe_of(request.producer)
    command, here = [_program(request.command[0]), *request.command[1:]], Path.cwd()
    with writing(here):
        set_aside.recover(here, bool(recipe.scattered), warn)
    folder = folder or destination.new_folder()
    switches = environment.switches_for(recipe, folder, request.disable)
    record = RunRecord(request.command, environment.own_switches(request.producer) | switches, None)
    hook = hook_setup.variables(recipe, folder, request.recordings) if request.has_hook else {}
    variables = environment.environment_with(switches | hook)
    hidden = quiet.ALL_DEBUG_LINES if request.quiet else quiet.xla_lines(switches)
    record_path, log_path = folder / RECORD_NAME, folder / destination.LOG_NAME
    with writing(folder):
        destination.refuse_old_dump(folder)
        folder.mkdir(parents=True, exist_ok=True)
        older = {RECORD_NAME, *(file.name for file in destination.listing(folder).files)}
        environment.write_settings(recipe, folder)
        write_file(record_path, record_bytes(record, {}))
        started, directories = record_path.stat().st_mtime_ns, gather.WorkingDirectories()
        with set_aside.older_files_set_aside(here, recipe.scattered, folder), log_path.open("xb") as log:
            status = run_logged(command, variables, log, hidden, directories.look)
        gather.gather_new(
            [each for each in directories.seen if each != here], recipe.scattered, started, folder, warn
        )
        gather.warn_of_strays(log_path, warn)
        warnings = hook_setup.take_notes(folder, request.recordings)
        warnings += xla_files.tidy(folder, older, switches, request.producer == "xla")
        record = record._replace(exit_status=status, warnings=tuple(warnings))
        write_file(record_path, record_bytes(record, _sizes(folder, older)))
    return folder, record


def _sizes(folder: Path, older: Collection[str]) -> dict[str, int]:
    return {file.name: file.size for file in destination.listing(folder).files if file.name not in older}


def _program(name: str) -> str:
    """Return the program's full path. Links are kept, since a virtual environment's Python is one."""
    path = shutil.which(name)
    if path is None:
        raise NgtfViewerError(f"{name}: no such program, or it is not executable")
    return os.fspath(Path(path).absolute())
