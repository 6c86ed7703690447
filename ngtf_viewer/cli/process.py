"""The process's standard streams and signals, set up so that no failure goes unnoticed."""

import io
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TextIO


def repair_streams() -> None:
    """Make every failed write to stdout an OSError, and stand in for streams that were closed."""
    if sys.stderr is None:
        sys.stderr = _writer(os.open(os.devnull, os.O_WRONLY))
    stdout: TextIO | None = sys.stdout
    if stdout is None:
        # Writing to a read-only descriptor fails just as writing to a closed one does.
        sys.stdout = _writer(os.open(os.devnull, os.O_RDONLY))
    elif isinstance(getattr(stdout, "buffer", None), io.FileIO) and sys.stdout is sys.__stdout__:
        # Unbuffered text output ignores a write that takes only a part. A buffer writes the rest, or fails.
        sys.stdout = _writer(stdout.fileno(), stdout.encoding, stdout.errors)


def _writer(descriptor: int, encoding: str = "utf-8", errors: str | None = "replace") -> TextIO:
    return open(descriptor, "w", encoding=encoding, errors=errors, closefd=False)


def silence(stream: TextIO) -> None:
    """Discard a failed stream's output. Python flushes it again at exit, and would complain a second time."""
    with suppress(OSError, ValueError):
        descriptor = stream.fileno()
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


@contextmanager
def exiting_on_signals() -> Iterator[None]:
    """Turn a request to end into SystemExit, so that children are ended and partial files removed."""

    def leave(number: int, frame: object) -> None:
        raise SystemExit(128 + number)

    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    is_main = threading.current_thread() is threading.main_thread()
    # A signal that is ignored, as under nohup, stays so.
    taken = [number for number in numbers if is_main and signal.getsignal(number) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, leave)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
