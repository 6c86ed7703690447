"""Carries the command's output to where ours goes, and into the log."""

import math
import os
import select
import stat
import sys
import threading
import time
from contextlib import suppress

from ngtf_viewer.capture import signals
from ngtf_viewer.capture.call_lines import CallLines
from ngtf_viewer.capture.log import Log
from ngtf_viewer.capture.quiet import DebugFilter, DebugLines

_STDOUT, _STDERR = 1, 2
_CHUNK = 1 << 16
_MAX_PIPE_SIZE = 1 << 20
# An unfinished line, such as a prompt, is shown after this long without more output.
_IDLE_SECONDS = 0.01
# After that only the deadline needs watching, and a terminal's modes.
_SILENT_SECONDS = 0.1
# While only calls are logged, output gathers for this long between reads, as waking for each line is costly.
# The command must not fill the channel meanwhile, and only Linux can enlarge a pipe.
_PAUSE_SECONDS, _LARGE_PIPE_PAUSE_SECONDS = 0.001, 0.02
# How long the log waits for processes that outlive the command.
_LINGER_SECONDS = 0.5


class Streams:
    """The command's stdout and stderr.

    The command gets a terminal where we have one, and one channel if our two streams share a file.
    """

    def __init__(self, log: Log, debug_lines: DebugLines, may_hand_over_file: bool) -> None:
        self._log = log
        self._relays: list[_Relay] = []
        # By descriptor, what the command gets in its place. It inherits the others.
        self.child_ends: dict[int, int] = {}
        # Where its output starts in the file, if it writes straight to one.
        self._file_start: int | None = None
        open_streams = list(filter(_is_open, (_STDOUT, _STDERR)))
        calls = CallLines() if debug_lines.hides_calls else None
        if len(open_streams) == 2 and os.path.sameopenfile(_STDOUT, _STDERR):
            self._relay(open_streams, DebugFilter(debug_lines), calls)
            return
        if _STDERR in open_streams:
            self._relay([_STDERR], DebugFilter(debug_lines), calls)
        if _STDOUT in open_streams:
            self._file_start = _position_in_file(_STDOUT) if may_hand_over_file else None
            if self._file_start is None:
                self._relay([_STDOUT], DebugFilter(debug_lines) if debug_lines.hides_all else None, None)

    def _relay(self, streams: list[int], debug_filter: DebugFilter | None, calls: CallLines | None) -> None:
        self._relays.append(_Relay(streams[0], self._log, debug_filter, calls))
        self.child_ends |= dict.fromkeys(streams, self._relays[-1].child_end)

    @property
    def error(self) -> str | None:
        """Why some of the command's output was lost, unless its reader only stopped reading."""
        return next(filter(None, (relay.error for relay in self._relays)), None)

    def start(self) -> None:
        for relay in self._relays:
            os.close(relay.child_end)
            relay.start()

    def copy_window_size(self) -> bool:
        """Return whether the size of a terminal changed."""
        terminals = filter(None, (relay.terminal for relay in self._relays))
        return sum(terminal.copy_size() for terminal in terminals) > 0

    def finish(self) -> None:
        """Pass on what the command has written. A background job's later output is only shown."""
        for relay in self._relays:
            relay.deadline = time.monotonic() + _LINGER_SECONDS
        for relay in self._relays:
            relay.join(_LINGER_SECONDS if sys.platform == "win32" else None)
        if self._file_start is not None:
            self._log_file(self._file_start)
        for relay in self._relays:
            relay.go_on_in_background()

    def _log_file(self, start: int) -> None:
        with suppress(OSError), open(f"/proc/self/fd/{_STDOUT}", "rb") as file:
            file.seek(start)
            for _ in range(start, os.fstat(_STDOUT).st_size, _CHUNK):
                self._log.add(_STDOUT, file.read(_CHUNK))


def _is_open(stream: int) -> bool:
    """Return whether a standard stream is open.

    A non-inheritable descriptor is a file of ours that reused a closed stream's number.
    """
    with suppress(OSError):
        return os.get_inheritable(stream)
    return False


def _position_in_file(stream: int) -> int | None:
    """Return None unless the stream is a plain file that we can read back. Some writers need to seek."""
    if sys.platform != "linux" or not os.access(f"/proc/self/fd/{stream}", os.R_OK):
        return None
    status = os.fstat(stream)
    return status.st_size if stat.S_ISREG(status.st_mode) else None


class _Relay(threading.Thread):
    def __init__(
        self, stream: int, log: Log, debug_filter: DebugFilter | None, calls: CallLines | None
    ) -> None:
        super().__init__(daemon=True)
        self._stream, self._filter, self._calls = stream, debug_filter, calls
        self._log: Log | None = log
        self.terminal, self._pause = None, _PAUSE_SECONDS
        if sys.platform != "win32" and os.isatty(stream):
            from ngtf_viewer.capture.terminal import Terminal

            self.terminal = Terminal(stream)
            self._source, self.child_end = self.terminal.our_end, self.terminal.child_end
        else:
            self._source, self.child_end = os.pipe()
            if calls and sys.platform == "linux":
                import fcntl

                with suppress(OSError):
                    fcntl.fcntl(self._source, fcntl.F_SETPIPE_SZ, _MAX_PIPE_SIZE)
                    self._pause = _LARGE_PIPE_PAUSE_SECONDS
        self._is_open = True
        self.deadline = math.inf
        self.error: str | None = None

    def run(self) -> None:
        """Relay output until it ends. After the deadline, only drain it: a background job may never stop."""
        allowance, size = _MAX_PIPE_SIZE, 0
        while self._is_open and allowance > 0:
            is_late = time.monotonic() > self.deadline
            patience = _IDLE_SECONDS if size or self.terminal else _SILENT_SECONDS
            size = self._copy(0 if is_late else patience)
            if is_late:
                allowance = allowance - size if size else 0
            elif self._is_open and self._calls and self._calls.is_steady and not self._is_ready(0):
                time.sleep(self._pause)
        calls, self._calls = self._calls, None
        self._pass_on(calls.finish() if calls else b"", is_idle=True)

    def _is_ready(self, timeout: float | None) -> bool:
        return sys.platform == "win32" or bool(select.select([self._source], [], [], timeout)[0])

    def _copy(self, timeout: float | None) -> int:
        """Copy what arrives within `timeout`, and return its size."""
        data = b""
        if is_ready := self._is_ready(timeout):
            with suppress(OSError):  # A terminal's end of file is an error.
                data = os.read(self._source, _CHUNK)
        if self.terminal:
            self.terminal.copy_modes()
        is_idle = not data or sys.platform == "win32"
        kept = self._calls.fold(data) if self._calls else data
        if self._calls and data and is_idle:
            kept += self._calls.fold(b"")
        self._pass_on(kept, is_idle)
        if is_ready and not data:
            self._close()
        return len(data)

    def _pass_on(self, data: bytes, is_idle: bool) -> None:
        if self._log and data:
            self._log.add(self._stream, data)
        shown = self._filter.shown(data) if self._filter else data
        if self._filter and is_idle:
            shown += self._filter.rest()
        if self._is_open:
            self._show(shown)

    def _show(self, data: bytes) -> None:
        while data:
            try:
                data = data[os.write(self._stream, data) :]
            except BlockingIOError:
                select.select([], [self._stream], [])
            except OSError as error:
                # The command's next write then fails too, so `| head` stops it.
                self.error = None if isinstance(error, BrokenPipeError) or self.terminal else error.strerror
                self._close()
                return

    def _close(self) -> None:
        if self._is_open:
            self._is_open, self.terminal = False, None
            os.close(self._source)

    def go_on_in_background(self) -> None:
        """Leave a process that copies for as long as anything writes, since a writer dies without one."""
        if sys.platform == "win32" or not self._is_open:
            return
        if os.fork():
            self._close()
            return
        try:
            signals.ignore_all()
            os.chdir("/")
            for descriptor in set(map(int, os.listdir("/dev/fd"))) - {self._source, self._stream}:
                with suppress(OSError):
                    os.close(descriptor)
            self._log, size = None, 0
            while self._is_open:
                size = self._copy(_IDLE_SECONDS if size else None)
        finally:
            os._exit(0)
