"""Prepares for the nGraph and OpenVINO bridges, which dump into the working directory and print on stdout."""

import os
import time
from contextlib import suppress
from types import ModuleType

from . import dump

_STDERR = 2
_POLL_SECONDS = 0.01
_MAX_WAIT_SECONDS = 120


def before_import(module: ModuleType) -> None:
    if dump.settings["bridge_switches"] and not _claim_working_directory():
        for name in dump.settings["bridge_switches"]:
            os.environ.pop(name, None)
        dump.note(
            f"{module.__name__} dumped nothing, as another capture's bridge was dumping into the same "
            "working directory; run each in a folder of its own"
        )


def after_import(module: ModuleType) -> None:
    """Send the summaries that only we switched on to stderr, since stdout may be the script's data."""
    if any(
        name.endswith("LOG_PLACEMENT") and name in os.environ for name in dump.settings["bridge_switches"]
    ):
        with suppress(ImportError, OSError, ValueError, AttributeError):
            from .cpp_streams import CppStream

            CppStream("cout", _STDERR).switch()


def _claim_working_directory() -> bool:
    """Wait until `capture` has locked the directory and copied its older files."""
    if dump.has_capture_ended():
        return False
    request, deadline = dump.in_notes(os.urandom(8).hex()), time.monotonic() + _MAX_WAIT_SECONDS
    with open(request, "wb") as file:
        file.write(os.getcwdb())
    os.rename(request, request + dump.ASKED)
    while os.path.exists(request + dump.ASKED) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    return os.path.exists(request + dump.GRANTED)
