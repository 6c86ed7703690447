"""A child process whose output is both shown and logged, and which gets our signals."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from types import FrameType
from typing import IO

from ngtf_viewer.capture.quiet import DebugFilter, Hidden
from ngtf_viewer.errors import NgtfViewerError

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
_MAX_HELD = 1 << 20
_LINGER_SECONDS = 2
_LOOK_SECONDS = 0.02
_PR_SET_PDEATHSIG = 1


def run_logged(
    command: Sequence[str],
    environment: Mapping[str, str],
    log: IO[bytes],
    hidden: Hidden,
    look: Callable[[int], None],
) -> int:
    """Return the exit status, as a shell would give it. `look` is called often with the child's id."""
    # On a terminal the child must share our process group to read the keyboard, and Ctrl-C then reaches
    # it by itself. Elsewhere it gets its own, so that no signal arrives twice.
    shares_terminal = os.name == "nt" or os.isatty(0)
    try:
        child = subprocess.Popen(
            command,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=not shares_terminal,
            preexec_fn=_dying_with_parent(),
        )
    except OSError as error:
        raise NgtfViewerError(f"{command[0]}: cannot be run: {error.strerror}") from error

    def pass_on(number: int, frame: FrameType | None) -> None:
        with suppress(ProcessLookupError):
            if not shares_terminal:
                os.killpg(child.pid, number)
            elif number != signal.SIGINT:
                child.send_signal(number)

    handlers = {number: signal.signal(number, pass_on) for number in _SIGNALS}
    tees = [
        _Tee(child.stdout, sys.stdout.buffer, log, hidden),
        _Tee(child.stderr, sys.stderr.buffer, log, hidden),
    ]
    try:
        for tee in tees:
            tee.start()
        while (status := child.poll()) is None:
            look(child.pid)
            time.sleep(_LOOK_SECONDS)
        for tee in tees:
            tee.finish()
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if failure := tees[0].failure or tees[1].failure:
        raise failure
    return 128 - status if status < 0 else status


def _dying_with_parent() -> Callable[[], object] | None:
    """Return a call that has Linux kill the child if we are killed. It would overwrite restored files."""
    if sys.platform != "linux":
        return None
    try:
        import ctypes
    except ImportError:
        return None
    prctl = ctypes.CDLL(None).prctl
    return lambda: prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))


class _Tee(threading.Thread):
    """Logs whole lines only, so that the two streams never cut into each other."""

    def __init__(self, pipe: IO[bytes] | None, shown: IO[bytes], log: IO[bytes], hidden: Hidden) -> None:
        super().__init__(daemon=True)
        assert pipe
        self._pipe, self._shown, self._log = pipe, shown, log
        self._filter = DebugFilter(hidden)
        self._held = b""
        self._waiting = False
        self.failure: OSError | None = None

    def run(self) -> None:
        while data := self._read():
            self._show(data)
            self._held += data
            self._record(self._held.rfind(b"\n") + 1 if len(self._held) < _MAX_HELD else len(self._held))
        self._show(b"")

    def _show(self, data: bytes) -> None:
        with suppress(OSError):  # The run goes on if nobody reads our output any more.
            self._shown.write(self._filter.shown(data))
            self._shown.flush()

    def _read(self) -> bytes:
        self._waiting = True
        data = os.read(self._pipe.fileno(), 1 << 16)
        self._waiting = False
        return data

    def _record(self, size: int) -> None:
        lines, self._held = self._held[:size], self._held[size:]
        try:
            if not self._log.closed:
                self._log.write(lines)
                self._log.flush()
        except OSError as error:
            self.failure = error

    def finish(self) -> None:
        """A process that the command left running may keep the pipe open, and is not waited for."""
        self.join(_LINGER_SECONDS)
        while self.is_alive() and not self._waiting:
            self.join(_LINGER_SECONDS)
        if self._held:
            self._held += b"\n"
            self._record(len(self._held))
