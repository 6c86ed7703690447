"""Runs a command in a process of its own, and reads its CPU time and peak memory."""

import signal
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
# A process starts with its parent's peak memory, so a tiny one stands in between.
_LAUNCHER = """
import os, signal, sys
child = os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ)
signal.signal(signal.SIGALRM, lambda *_: os.kill(child, signal.SIGKILL))
signal.alarm(int(sys.argv[1]))
_, status, usage = os.wait4(child, 0)
seconds = usage.ru_utime + usage.ru_stime
print(f"\\n{os.waitstatus_to_exitcode(status)}", seconds, usage.ru_maxrss, file=sys.stderr)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    gave_up: bool = False

    def __str__(self) -> str:
        if self.gave_up:
            return f"stopped after {self.seconds:.0f} s"
        seconds = f"{self.seconds * 1000:.0f} ms" if self.seconds < 0.3 else f"{self.seconds:.2f} s"
        return f"{seconds}, {self.megabytes:,.0f} MB"


class Row(NamedTuple):
    """`is_met` is None where a figure has no target."""

    work: str
    measured: str
    target: str = ""
    is_met: bool | None = None

    def __str__(self) -> str:
        verdict = {True: "met", False: "**missed**", None: ""}[self.is_met]
        return f"| {self.work} | {self.measured} | {self.target} | {verdict} |"


def _once(command: list[str], patience: int) -> Cost:
    child = subprocess.run(
        [sys.executable, "-S", "-c", _LAUNCHER, str(patience), *command], capture_output=True, cwd=ROOT
    )
    *errors, last = child.stderr.decode().splitlines()
    status, seconds, kilobytes = map(float, last.split())
    if status not in (0, -signal.SIGKILL):
        raise RuntimeError(f"{command}: {errors[-20:]}")
    # A job may time its own work, to leave out its imports.
    if child.stdout.startswith(b"seconds "):
        seconds = float(child.stdout.split()[1])
    return Cost(seconds, kilobytes / 1024, gave_up=bool(status))


def cost(*command: object, runs: int = 1, patience: int = 900) -> Cost:
    """The best of several runs, since a busy machine only ever adds."""
    return min(_once(list(map(str, command)), patience) for _ in range(runs))


def tool(*arguments: object, runs: int = 1) -> Cost:
    return cost(sys.executable, Path(sys.executable).with_name("ngtf-viewer"), *arguments, runs=runs)


def job(name: str, *arguments: object, runs: int = 1, patience: int = 900) -> Cost:
    return cost(sys.executable, "-m", "benchmarks.jobs", name, *arguments, runs=runs, patience=patience)
