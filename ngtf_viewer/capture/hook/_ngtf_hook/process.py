"""Gives each process its own folder for XLA's files, since every process numbers those from 0."""

import json
import os
import re
import sys
import time
from contextlib import suppress
from types import ModuleType
from typing import Any

from . import dump

# In the notes: what is known about each process, and the name of the one that writes to the shared log.
NOTE_ENDING, LOG_OWNER = ".process", "log_owner"
OWN_LOG = "compiler.log"
_VARIABLES = ("XLA_FLAGS", "TF_DUMP_GRAPH_PREFIX")
# Where launchers put a process's rank.
_RANK_VARIABLES = ("JAX_PROCESS_ID", "RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID")
_own: "dict[str, Any]" = {}


def before_import(module: ModuleType) -> None:
    if _VARIABLES[0] in dump.settings["switches"] and not _own:
        _claim()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=redirect)


def after_import(module: ModuleType) -> None:
    before_import(module)  # A .pth file may have imported the module before the hook started.


def forget_parent() -> None:
    """Undo the parent's redirection, so that a process starts with the variables that `capture` set."""
    for name in _VARIABLES:
        if name in os.environ:
            os.environ[name] = _with_subfolder(os.environ[name], "")


def redirect() -> None:
    """Point the dump switches at this process's folder. A forked child gets a new one."""
    with dump.recording("which process compiled what"):
        if _own and _own["pid"] != os.getpid():
            _claim()
        elif _own:
            _set_variables()


def note_rank() -> None:
    """Record the number that `jax.distributed` gave this process."""
    state = getattr(sys.modules.get("jax._src.distributed"), "global_state", None)
    if state is not None and getattr(state, "client", None) is not None:
        _note(rank=state.process_id)


def note_profile(folder: str) -> None:
    _note(profiles=[*_own.get("profiles", []), os.path.basename(folder)])


def _claim() -> None:
    if dump.has_capture_ended():
        return
    number = os.getpid()
    # A process id comes up again in a container, after `exec`, or in a long run.
    while not _create(dump.in_notes(f"process_{number}{NOTE_ENDING}"), "{}"):
        number += 1
    name = f"process_{number}"
    folder = os.path.join(dump.settings["xla_folder"], name)
    os.makedirs(folder, exist_ok=True)
    is_first = _create(dump.in_notes(LOG_OWNER), name)
    dump.settings["log"] = dump.settings["shared_log"] if is_first else os.path.join(folder, OWN_LOG)
    _own.clear()
    _own.update(name=name, pid=os.getpid())
    script = os.path.basename(next(iter(getattr(sys, "argv", ())), ""))
    _note(start=time.time(), script=script if script.endswith(".py") else None, rank=_launchers_rank())
    _set_variables()


def _create(path: str, text: str) -> bool:
    """Return whether the file is new. Only one of several processes can create it."""
    with suppress(FileExistsError), open(path, "x") as file:
        file.write(text)
        return True
    return False


def _note(**facts: Any) -> None:
    if _own.get("pid") == os.getpid() and not dump.has_capture_ended():
        _own.update(facts)
        dump.write_json(dump.in_notes(_own["name"] + NOTE_ENDING), _own)


def _launchers_rank() -> "int | None":
    ranks = [os.environ.get(name, "") for name in _RANK_VARIABLES]
    with suppress(KeyError, TypeError, ValueError):
        ranks.insert(0, str(json.loads(os.environ["TF_CONFIG"])["task"]["index"]))
    return next((int(each) for each in ranks if each.isdecimal()), None)


def _set_variables() -> None:
    switches, subfolder = dump.settings["switches"], os.sep + _own["name"]
    for name in _VARIABLES:
        switches[name] = _with_subfolder(switches[name], subfolder)
        if name in os.environ:
            os.environ[name] = _with_subfolder(os.environ[name], subfolder)
        elif name in dump.settings["lists"]:
            os.putenv(name, switches[name])  # It is hidden from the script, but native code reads it.


def _with_subfolder(value: str, subfolder: str) -> str:
    """Point our dump path in `value` at `subfolder`. Only its end is matched: its start may be quoted."""
    work, part = os.path.split(dump.settings["xla_folder"])
    ours = rf"({re.escape(os.path.basename(work))}[/\\]+{re.escape(part)})(?:[/\\]process_\d+)?\b"
    return re.sub(ours, lambda found: found.group(1) + subfolder, value)
