"""Starts the command as a shell would, and waits for it."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from ngtf_viewer.capture.signals import Forwarder
from ngtf_viewer.capture.streams import Streams
from ngtf_viewer.errors import NgtfViewerError

_POLL_SECONDS = 0.02
# A long run is looked at less often, as each look costs CPU time.
_LONG_RUN_SECONDS, _SLOW_POLL_SECONDS = 1, 0.1
_PR_SET_PDEATHSIG = 1


def find_program(name: str) -> str:
    path = shutil.which(name)
    if path is None:
        raise NgtfViewerError(f"{name}: no such program, or it is not executable")
    return os.path.abspath(path)


def run_command(
    command: Sequence[str],
    environment: Mapping[str, str],
    streams: Streams,
    signals: Forwarder,
    on_poll: Callable[[int], bool],
) -> int:
    """Return the exit status, or minus the signal that ended it.

    `on_poll` gets the process id often, and returns whether it needs the next call soon.
    """
    child = _start(command, environment, streams)
    signals.start(child.pid, streams.copy_window_size)
    streams.start()
    slow_from = time.monotonic() + _LONG_RUN_SECONDS
    while (status := child.poll()) is None:
        signals.forward()
        is_urgent = on_poll(child.pid) or time.monotonic() < slow_from
        time.sleep(_POLL_SECONDS if is_urgent else _SLOW_POLL_SECONDS)
    streams.finish()
    return status


def _start(command: Sequence[str], environment: Mapping[str, str], streams: Streams) -> subprocess.Popen[Any]:
    """The command keeps our process group, terminal, input and other descriptors."""
    program = find_program(command[0])
    start = partial(
        subprocess.Popen,
        env=environment,
        stdout=streams.child_ends.get(1),
        stderr=streams.child_ends.get(2),
        close_fds=False,
        preexec_fn=_dying_with_parent(),
    )
    try:
        return start(command, executable=program)
    except OSError as error:
        if error.errno == errno.ENOEXEC and os.name == "posix":  # A shell script without a #! line.
            return start(["/bin/sh", program, *command[1:]])
        raise NgtfViewerError(f"{command[0]}: cannot be run: {error.strerror}") from error


def _dying_with_parent() -> Callable[[], object] | None:
    """Return a call that has Linux kill the child with us, since SIGKILL cannot be forwarded."""
    if sys.platform != "linux":
        return None
    try:
        import ctypes
    except ImportError:
        return None
    prctl = ctypes.CDLL(None).prctl
    return lambda: prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
