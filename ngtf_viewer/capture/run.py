"""Runs a command with producers' dump switches, and gathers what it writes."""

import os
import shutil
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from ngtf_viewer.capture import child, destination, environment, scattered, xla_files
from ngtf_viewer.capture.hook_setup import Hook
from ngtf_viewer.capture.log import Log
from ngtf_viewer.capture.quiet import DebugLines
from ngtf_viewer.capture.signals import Forwarder
from ngtf_viewer.capture.streams import Streams
from ngtf_viewer.capture.tensor_check import missing_tensors
from ngtf_viewer.errors import NgtfViewerError, Warn
from ngtf_viewer.files.output import write_file, writing
from ngtf_viewer.loaders.mixed import producers_in
from ngtf_viewer.loaders.run_record import LOG_NAME, RECORD_NAME, WORK_FOLDER, record_bytes
from ngtf_viewer.model import RunRecord

# The producers that often run beside another, and then get a subfolder of their own.
_GUESTS = {"pytorch": "torch.compile", xla_files.PART: "XLA"}


class Request(NamedTuple):
    command: tuple[str, ...]
    producer: str
    disable: bool
    quiet: bool
    has_hook: bool
    # What the hook is to record besides, by the name of its flag, such as "profile".
    recordings: tuple[str, ...]


class Result(NamedTuple):
    folder: Path
    log: Path
    record: RunRecord
    # The command's exit status, or minus the signal that ended it.
    status: int
    # Why some of the command's output could not be passed on.
    output_error: str | None


def capture(request: Request, folder: Path | None, warn: Warn) -> Result:
    """Run the command in the working directory. Once it has started, our own troubles are only warnings."""
    if request.recordings and not request.has_hook:
        raise NgtfViewerError(f"--{request.recordings[0]} needs the start-up hook, so leave out --no-hook")
    recipe = environment.recipe_of(request.producer)
    child.find_program(request.command[0])
    with writing(Path.cwd()):
        scattered.recover(environment.recipe_of(environment.AUTO), warn)
    with writing(folder or Path.cwd()):
        folder = destination.prepare(folder)
    work = folder / WORK_FOLDER
    hook, switches = Hook(work), environment.switches_for(recipe, work, request.disable)
    variables = {**os.environ, **switches}
    variables |= hook.variables(recipe, request.recordings) if request.has_hook else {}
    record = RunRecord(request.command, environment.own_switches(request.producer) | switches, None)

    def on_poll(pid: int) -> bool:
        directories.look(pid)
        hook.processes.look()
        hook.answer_claims(directories.claim)
        # Only frequent looks find a directory that no hook claims, or tell whose a short-lived thread is.
        return not hook.has_run or bool(recipe.scattered and recipe.enable) or hook.processes.are_several

    with Forwarder() as signals:
        with writing(folder):
            environment.make_folders(recipe, work)
            write_file(folder / RECORD_NAME, record_bytes(record, {}))
            log = Log(work / LOG_NAME)
            directories = scattered.WorkingDirectories(recipe, folder, warn)
        try:
            # A bridge claims its directory through the hook. Here our own switches are the evidence.
            if recipe.scattered and recipe.enable and not directories.claim(Path.cwd()):
                raise NgtfViewerError(f"{Path.cwd()}: another capture's compiler dumps here; wait for it")
            debug_lines = DebugLines(switches, request.quiet, hook.least_severity)
            # Without the hook, a bridge prints on stdout, and the log needs those lines in their place.
            streams = Streams(log, debug_lines, may_hand_over_file=request.has_hook and not request.quiet)
            status = child.run_command(request.command, variables, streams, signals, on_poll)
        except NgtfViewerError:  # The command never started, so the folder can be used again.
            shutil.rmtree(work)
            (folder / RECORD_NAME).unlink()
            raise
        finally:
            log.close()
            directories.gather(log.path)
        gaps = (f"its log could not be written: {log.error}",) if log.error else ()
        record = record._replace(exit_status=128 - status if status < 0 else status, gaps=gaps)
        try:
            with writing(folder):
                warnings = hook.notes(request.recordings)
                warnings += xla_files.tidy(hook.processes, log.path, switches)
                log.path = destination.move_into(folder, log.path)
                names = _move_out_of_work_folder(folder, log.path, request.producer, warnings)
                warnings += (
                    missing_tensors(folder, names, warnings) if "tensors" in request.recordings else []
                )
                record = record._replace(warnings=tuple(warnings))
                write_file(folder / RECORD_NAME, record_bytes(record, _sizes(folder, names)))
        except NgtfViewerError as error:
            warn(f"the dump is unfinished: {error}")
    return Result(folder, log.path, record, status, streams.error)


def _move_out_of_work_folder(folder: Path, log: Path, producer: str, warnings: list[str]) -> set[str]:
    """Move every producer's files up into the dump folder, replacing nothing. Return their names there."""
    work, moved = folder / WORK_FOLDER, [log]
    for part in sorted(path for path in work.glob("[!.]*") if path.name not in _GUESTS and path.is_dir()):
        moved += [destination.move_into(folder, path) for path in sorted(part.iterdir())]
    for name, title in _GUESTS.items():
        paths = sorted((work / name).iterdir()) if (work / name).is_dir() else []
        if paths and producer != name and producers_in(destination.listing(folder)).keys() - {name}:
            shutil.copy(log, work / name / LOG_NAME)
            moved.append(destination.move_into(folder, work / name))
            warnings.append(f"{title} ran too; for its part, report on the subfolder {moved[-1].name}")
        else:
            moved += [destination.move_into(folder, path) for path in paths]
    shutil.rmtree(work, ignore_errors=True)
    return {path.name for path in moved}


def _sizes(folder: Path, names: Collection[str]) -> dict[str, int]:
    """Return the size of each file of ours. The script's own files in the folder are no part of the dump."""
    files = destination.listing(folder).files
    return {file.name: file.size for file in files if file.name.partition("/")[0] in names}
