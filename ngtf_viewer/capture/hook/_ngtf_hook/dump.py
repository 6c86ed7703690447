"""What recorders share: the dump folder, notes on what was not recorded, and patching that cannot fail."""

import atexit
import functools
import itertools
import json
import os
import sys
from contextlib import contextmanager, suppress
from typing import Any, Callable, Iterator

SETTINGS_VARIABLE = "NGTF_CAPTURE"
TORCH_TRACE = "TORCH_TRACE"
LOG_LEVEL = "TF_CPP_MIN_LOG_LEVEL"
# The endings of a request to dump into a working directory, before and after `capture` has allowed it.
ASKED, GRANTED = ".asked", ".granted"
# The most that `--tensors` records of one session or interpreter.
MAX_TENSOR_BYTES = 512 * 10**6
# What `capture` passed on, in `hook_setup.Hook.variables`. `process` makes "log" and "switches" this
# process's own.
settings: "dict[str, Any]" = {}


def read_settings() -> bool:
    """Return whether this process runs under `capture`."""
    with suppress(KeyError, TypeError, ValueError):
        settings.update(json.loads(os.environ[SETTINGS_VARIABLE]))
    return "folder" in settings


def has_capture_ended() -> bool:
    """A background job may outlive `capture`, and must leave its finished dump alone."""
    return os.path.exists(settings["record"]) and not os.path.exists(settings["shared_log"])


def in_notes(name: str) -> str:
    """Return a path in the folder of notes. That is made again if the script has cleared the dump folder."""
    _make_again(settings["notes"])
    return os.path.join(settings["notes"], name)


def _make_again(folder: str) -> None:
    if has_capture_ended():
        raise OSError("`capture` has ended")
    os.makedirs(folder, exist_ok=True)


def mark_start() -> None:
    """Make the folder of notes, which also shows `capture` that the hook ran."""
    with suppress(OSError):
        os.mkdir(settings["notes"])


def wants(recording: str) -> bool:
    """Return whether `capture` was given this flag, such as "profile"."""
    return recording in settings["recordings"]


def new_folder(prefix: str) -> str:
    """Make PREFIX_0 in the dump, or the next number that no thread or process has taken. Return its path."""
    _make_again(settings["folder"])
    for number in itertools.count():
        path = os.path.join(settings["folder"], f"{prefix}_{number}")
        with suppress(FileExistsError):
            os.mkdir(path)
            break
    return path


def write_json(path: str, content: Any) -> None:
    """Replace a file of ours in one step, as the process may end at any time."""
    partial = os.path.join(os.path.dirname(path), f".{os.getpid()}.partial")
    with open(partial, "w") as file:
        json.dump(content, file)
    os.replace(partial, path)


def log(text: str) -> None:
    """Add a line to the dump's log, without printing it."""
    if not has_capture_ended():
        with suppress(OSError), open(settings["log"], "ab", buffering=0) as file:
            file.write(f"ngtf-viewer: {text}\n".encode("utf-8", "replace"))


def note(text: str) -> Callable[[], None]:
    """Leave a warning for the report. Return a call that takes it back."""
    path = ""
    with suppress(OSError):
        for number in itertools.count():
            path = in_notes(f"{os.getpid()}_{number:06}.txt")
            with suppress(FileExistsError), open(path, "xb") as file:
                file.write(text.encode("utf-8", "replace"))
                break

    def take_back() -> None:
        with suppress(OSError):
            os.remove(path)

    return take_back


@contextmanager
def recording(what: str) -> Iterator[None]:
    """Turn any error in the block into a note, so that the script goes on."""
    try:
        yield
    except Exception as error:
        note(f"`capture` could not record {what}: {type(error).__name__}: {error}")


def call_at_exit(action: Callable[[], object]) -> None:
    """`action` may be called twice."""
    atexit.register(action)
    # A process of `multiprocessing` ends without the usual exit handlers.
    if "multiprocessing.util" in sys.modules:
        sys.modules["multiprocessing.util"].Finalize(None, action, exitpriority=0)


def call_before(owner: Any, name: str, action: Callable[[], object], what: str) -> None:
    """Have a module's function, or a class's method, call `action` first. `what` is as for `recording`."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def patched(*args: Any, **kwargs: Any) -> Any:
        with recording(what):
            action()
        return original(*args, **kwargs)

    setattr(owner, name, patched)
