"""The file in which `capture` records a run: its command, switches, exit status and files."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.files.folder import Folder
from ngtf_viewer.files.json_file import read_json, well_formed
from ngtf_viewer.files.source import Source, from_file
from ngtf_viewer.loaders.failure_log import failure_in
from ngtf_viewer.model import DumpContents, Failure, RunRecord
from ngtf_viewer.privacy import public_command, public_message, without_home
from ngtf_viewer.words import natural, some

RECORD_NAME = "ngtf_capture.json"
LOG_NAME = "log.txt"
# Holds the log and a folder for each producer while the command runs.
WORK_FOLDER = "ngtf_capture_in_progress"
_IN_WORK_FOLDER = re.compile(rf"(^|/){WORK_FOLDER}/(?:[^/]+/)?")
_FORMAT = 1
# A shell gives 128 plus the number of the signal. These numbers are the same on Linux and macOS.
_SIGNALS = {1: "HUP", 2: "INT", 3: "QUIT", 4: "ILL", 6: "ABRT", 8: "FPE", 9: "KILL", 11: "SEGV", 15: "TERM"}


def record_bytes(record: RunRecord, sizes: Mapping[str, int]) -> bytes:
    content = {
        "format": _FORMAT,
        "command": public_command(record.command),
        "switches": {name: without_home(value) for name, value in record.switches.items()},
        "exit_status": record.exit_status,
        "warnings": list(map(public_message, record.warnings)),
        "gaps": record.gaps,
        "files": dict(sizes),
    }
    return json.dumps(content, indent=1).encode() + b"\n"


def is_record(file: Source) -> bool:
    return file.name.removesuffix(".gz") == RECORD_NAME


def with_unfinished_capture(folder: Folder) -> Folder:
    """Show the files of a killed or running capture where it would have moved them."""
    if not any(file.name.endswith(f"{WORK_FOLDER}/{LOG_NAME}") for file in folder.files):
        return folder
    files = {file.name: file for file in folder.files if WORK_FOLDER not in file.name}
    for file in (each for each in folder.files if WORK_FOLDER in each.name):
        name = _IN_WORK_FOLDER.sub(r"\1", file.name)
        files[name] = replace(file, name=name)
    return replace(folder, files=[files[name] for name in sorted(files, key=natural)])


def apply_record(source: Source, folder: Folder, dump: DumpContents) -> None:
    """Let the record decide how the run ended, and note the files that have changed since."""
    try:
        dump.record, sizes = read_record(source)
    except NgtfViewerError as error:
        dump.leave_out(f"{error}; it is left out")
        return
    for warning in dump.record.warnings:
        dump.warn(warning)
    status = dump.record.exit_status
    if status is None:
        dump.gaps.append("`capture` did not see the command end, so it was killed or is still running")
    elif status == 0:
        dump.failure = None
    else:
        dump.failure = dump.failure or failure_in(folder.top_level()) or Failure(_status_words(status))
    dump.gaps += [*dump.record.gaps, *_changes(sizes, folder)]


def apply_outer_record(folder: Folder, dump: DumpContents) -> None:
    """If the folder is part of a capture, such as its `xla`, take the run's ending from that one's record."""
    place = next((file.path.resolve().parent for file in folder.top_level() if file.path), None)
    if place is None or not os.access(place.with_name(RECORD_NAME) if place.name else "", os.R_OK):
        return
    with suppress(NgtfViewerError):
        record, sizes = read_record(from_file(place.with_name(RECORD_NAME)))
        if record.exit_status is not None and any(name.startswith(f"{place.name}/") for name in sizes):
            status = record.exit_status
            dump.failure = (dump.failure or Failure(_status_words(status))) if status else None


def read_record(source: Source) -> tuple[RunRecord, dict[str, int]]:
    content = read_json(source)
    with well_formed(source, "the record of a run"):
        if content["format"] != _FORMAT:
            raise source.error(f"has format {content['format']!r}, which needs a newer ngtf-viewer")
        command, switches, status, sizes = (
            content[key] for key in ("command", "switches", "exit_status", "files")
        )
        if not isinstance(command, list) or any(
            type(each) is not str for each in [*command, *switches.values()]
        ):
            raise ValueError("the command and the switches must be text")
        if any(type(each) is not int for each in [0 if status is None else status, *sizes.values()]):
            raise ValueError("the exit status and the sizes must be whole numbers")
        warnings, gaps = content.get("warnings", []), content.get("gaps", [])
        if type(warnings + gaps) is not list or any(type(each) is not str for each in warnings + gaps):
            raise ValueError("the warnings and the gaps must be lists of texts")
    return RunRecord(public_command(command), switches, status, tuple(warnings), tuple(gaps)), sizes


def _status_words(status: int) -> str:
    if name := _SIGNALS.get(status - 128):
        return f"the command was ended by SIG{name} (exit status {status})"
    return f"the command exited with status {status}"


def _changes(sizes: Mapping[str, int], folder: Folder) -> Iterator[str]:
    files = {file.name: file for file in folder.files}
    missing, changed = [], []
    for name, size in sizes.items():
        file = files.get(name) or files.get(f"{name}.gz")
        # A .dot file only draws the graph that lies beside it.
        if name.endswith(".dot"):
            continue
        if file is None:
            missing.append(name)
        elif not _has_size(file, size):
            changed.append(name)
    if missing:
        yield f"it lacks {some(missing)}, which the run wrote"
    if changed:
        yield f"{some(changed)} {'has' if len(changed) == 1 else 'have'} been cut or changed since the run"


def _has_size(file: Source, size: int) -> bool:
    """Whether a file has this size as stored, once decompressed, or with its line ends normalised."""
    try:
        return file.size == size or any(
            sum(map(len, read())) == size for read in (file.chunks, file.text_chunks)
        )
    except NgtfViewerError:
        return False
