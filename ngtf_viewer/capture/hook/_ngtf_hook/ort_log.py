"""Diverts ONNX Runtime's log to a file. The runtime can only write it to C++'s `std::clog`."""

import functools
import os
import re
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Iterator

from . import dump

# Ends the log id of a session that is ours, or that only we made verbose.
# `capture` keeps its later lines off the terminal.
MARK = "(ngtf)"
SEVERITIES = b"VIWEF"
_HEADER = re.compile(rb"\[([VIWEF]):onnxruntime:([^,]*)")
_STDERR = 2
# Held while the stream is diverted or options are copied, which only one thread may do at a time.
lock = threading.RLock()


def _renew_lock() -> None:
    """Replace the lock in a forked child, where the thread that held it does not exist."""
    global lock
    lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


@functools.lru_cache(maxsize=None)
def _clog() -> "tuple[Any, int] | None":
    """Return the stream, and the descriptor that it writes to once it is switched."""
    with suppress(ImportError, OSError, ValueError, AttributeError):
        from .cpp_streams import CppStream

        descriptor = os.open(os.devnull, os.O_WRONLY)
        return CppStream("clog", descriptor), descriptor
    return None


def can_divert() -> bool:
    """Return whether the log can be diverted without taking other threads' output.

    Without GCC's C++ library all of stderr is diverted, which is safe only with a single thread.
    """
    return bool(_clog()) or len(sys._current_frames()) == 1


@contextmanager
def diverted(path: str, least_shown: int = len(SEVERITIES)) -> Iterator[None]:
    """Write the log to `path`. Then pass on the lines that are severe enough, or another session's."""
    with lock, ExitStack() as stack:
        with dump.recording("ONNX Runtime's log"):
            if can_divert():
                stream, descriptor = _clog() or (None, _STDERR)
                before = os.dup(descriptor)
                stack.callback(os.close, before)
                with open(path, "wb") as file:
                    os.dup2(file.fileno(), descriptor, inheritable=not stream)
                stack.callback(_pass_on, path, least_shown)
                stack.callback(os.dup2, before, descriptor, inheritable=not stream)
                if stream:
                    stream.switch()
                    stack.callback(stream.switch)
        yield


def _pass_on(path: str, least_shown: int) -> None:
    with suppress(OSError), open(path, "rb") as log, open(_STDERR, "wb", closefd=False) as stderr:
        is_shown = True
        for line in log:
            header = _HEADER.search(line)
            if header:
                # Another session, running in another thread, logs under its own id.
                is_others = not header.group(2).endswith((MARK.encode(), b"Default"))
                is_shown = is_others or SEVERITIES.index(header.group(1)) >= least_shown
            elif line.strip() and not line[:1].isspace():  # Other lines continue a message.
                is_shown = True
            if is_shown:
                stderr.write(line.replace(MARK.encode(), b""))
