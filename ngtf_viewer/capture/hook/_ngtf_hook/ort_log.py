"""Diverts ONNX Runtime's log, which it writes only to the standard error stream, to a file."""

import os
import re
import threading
from contextlib import ExitStack, contextmanager, suppress
from typing import Iterator

from . import dump

# Ends the log id of a session that only we made verbose. `capture` keeps its later lines off the terminal.
MARK = "(ngtf)"
SEVERITIES = b"VIWEF"
_HEADER = re.compile(rb"\[([VIWEF]):onnxruntime:")
_STDERR = 2
# Held while the stream is diverted or options are copied, which only one thread may do at a time.
lock = threading.RLock()


def _renew_lock() -> None:
    """The thread that holds the lock does not exist in a forked child."""
    global lock
    lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


@contextmanager
def diverted(path: str, least_shown: int = len(SEVERITIES)) -> Iterator[None]:
    """Write the stream to `path`. Then pass on the lines that are severe enough, or not the runtime's."""
    with lock, ExitStack() as stack:
        with dump.recording("ONNX Runtime's log"):
            stderr = os.dup(_STDERR)
            stack.callback(os.close, stderr)
            with open(path, "wb") as file:
                os.dup2(file.fileno(), _STDERR)
            stack.callback(_pass_on, path, least_shown)
            stack.callback(os.dup2, stderr, _STDERR)
        yield


def _pass_on(path: str, least_shown: int) -> None:
    with suppress(OSError), open(path, "rb") as log, open(_STDERR, "wb", closefd=False) as stderr:
        is_shown = True
        for line in log:
            header = _HEADER.search(line)
            if header:
                is_shown = SEVERITIES.index(header.group(1)) >= least_shown
            elif line.strip() and not line[:1].isspace():  # Other lines continue a message.
                is_shown = True
            if is_shown:
                stderr.write(line.replace(MARK.encode(), b""))
