"""Gives the command each signal that `capture` gets, exactly once.

The command shares our process group, so Ctrl-C or a scheduler's signal to the whole job reaches it directly.
Only a signal to `capture` alone is forwarded. A witness process in the same group tells the two apart.
"""

import os
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

_ENDING = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGTSTP")
_OTHERS = ("SIGUSR1", "SIGUSR2", "SIGALRM", "SIGXCPU", "SIGURG", "SIGPWR", "SIGCONT", "SIGWINCH")
_NUMBERS = [getattr(signal, name) for name in (*_ENDING, *_OTHERS) if hasattr(signal, name)]
if sys.platform == "linux":
    _NUMBERS += range(signal.SIGRTMIN, signal.SIGRTMAX + 1)

# It runs with the signals blocked, and answers whether one is pending. It waits first, since schedulers
# signal a job's processes one by one.
_WITNESS = """
import os, signal, time
while asked := os.read(0, 1):
    time.sleep(0.05)
    if is_pending := asked[0] in signal.sigpending():
        signal.sigwait(asked)
    os.write(1, bytes([is_pending]))
"""


class Forwarder:
    """While this is entered, signals are queued for `forward` and do not end `capture`."""

    def __init__(self) -> None:
        self._queue: deque[int] = deque()
        self._handlers: dict[int, Any] = {}
        self._witness: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> "Forwarder":
        self._handlers = {number: signal.getsignal(number) for number in _NUMBERS}
        # The command must inherit an ignored signal as ignored, as under nohup.
        for number, handler in self._handlers.items():
            if handler != signal.SIG_IGN:
                self._catch(number)
        return self

    def __exit__(self, *error: object) -> None:
        """Restore the handlers of the ending signals only, so that a late SIGUSR1 cannot end the report."""
        for number, handler in self._handlers.items():
            if getattr(number, "name", None) in _ENDING:
                signal.signal(number, handler)
        if self._witness:
            self._witness.kill()
            self._witness.communicate()

    def _catch(self, number: int) -> None:
        signal.signal(number, lambda caught, frame: self._queue.append(caught))

    def start(self, pid: int, on_resize: Callable[[], bool]) -> None:
        """`on_resize` returns whether it changed the size of the command's terminal."""
        self._pid, self._on_resize = pid, on_resize
        for number in _NUMBERS:
            self._catch(number)
        if sys.platform != "win32":
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, _NUMBERS)
            self._witness = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _WITNESS],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                bufsize=0,
            )
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def forward(self) -> None:
        # On Windows the console gives Ctrl-C to the command itself.
        while self._queue and sys.platform != "win32":
            number = self._queue.popleft()
            # The command may have asked for the new size before its terminal had it.
            is_resized = number in (signal.SIGWINCH, signal.SIGCONT) and self._on_resize()
            with suppress(ProcessLookupError, PermissionError):
                if not self._reached_group(number) or os.getpgid(self._pid) != os.getpgrp():
                    os.kill(self._pid, number)
                elif is_resized:
                    os.kill(self._pid, signal.SIGWINCH)
            if number == signal.SIGTSTP:
                signal.signal(number, self._handlers[number])
                signal.raise_signal(number)
                self._catch(number)

    def _reached_group(self, number: int) -> bool:
        assert self._witness and self._witness.stdin and self._witness.stdout
        with suppress(OSError):
            self._witness.stdin.write(bytes([number]))
            return self._witness.stdout.read(1) == b"\1"
        return False


def ignore_all() -> None:
    for number in _NUMBERS:
        signal.signal(number, signal.SIG_IGN)


def end_by_signal(number: int) -> None:
    """End as the command did, so that a calling shell or program sees the signal. No core is dumped."""
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if number != signal.SIGKILL:
            signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
