"""Records `torch.profiler` over a few steady calls of each graph. It stops while anything compiles."""

import os
import sys
import threading
from contextlib import contextmanager
from typing import Any, Callable, Iterator

from . import dump, torch_trace

_WHAT = "a profile of PyTorch"
_CALLS_EACH = 10
_MOST_PROFILES = 16


class _Profiler:
    def __init__(self) -> None:
        self._running: Any = None
        # The process and the thread that started it, and the graph and the count at which to stop.
        self._owner, self._end = (0, 0), ("", 0)
        self._started = 0
        self._is_ours = self._has_yielded = False
        # The graphs that have been profiled enough, and those in the running profile.
        self._done: "set[str]" = set()
        self._seen: "set[str]" = set()
        self._take_back_note: Callable[[], None] = lambda: None

    def before_call(self, graph: str, count: int) -> bool:
        """Return whether a profile is running. `count` is that of the graph's calls for one module."""
        if graph == self._end[0] and count >= self._end[1]:
            self._done |= self._seen
            self.stop()
        may_start = not self._has_yielded and self._started < _MOST_PROFILES
        if not self._running and may_start and count > 1 and graph not in self._done:
            self._start(graph, count)
        self._seen.add(graph)
        return self._running is not None

    def _start(self, graph: str, count: int) -> None:
        profiler = sys.modules["torch"].profiler
        activities = [profiler.ProfilerActivity.CPU]
        activities += [profiler.ProfilerActivity.CUDA] * sys.modules["torch"].cuda.is_initialized()
        self._started, self._seen = self._started + 1, set()
        self._owner, self._end = (os.getpid(), threading.get_ident()), (graph, count + _CALLS_EACH)
        running, self._is_ours = profiler.profile(activities=activities), True
        try:
            running.start()
        finally:
            self._is_ours = False
        self._running = running
        self._take_back_note = dump.note("a profile of PyTorch is lost, as its process ended abruptly")
        dump.call_at_exit(self.stop)

    def stop(self) -> None:
        if self._running is None or self._owner != (os.getpid(), threading.get_ident()):
            return
        running, self._running, self._end = self._running, None, ("", 0)
        with dump.recording(_WHAT):
            running.stop()
            running.export_chrome_trace(os.path.join(dump.new_folder("profile"), "profile.pt.trace.json"))
        self._take_back_note()

    def yield_to_script(self) -> None:
        """Stop for good, since only one profiler can run at a time."""
        if not (self._is_ours or self._has_yielded):
            self._has_yielded = True
            dump.note(
                "the script uses PyTorch's profiler itself, so `--profile` recorded only what ran before "
                "that; for more times, copy the script's trace.json file into the dump"
            )
            self.stop()

    def note_if_unused(self) -> None:
        if self._seen and not (self._started or self._has_yielded):
            dump.note("`--profile` recorded nothing of PyTorch, as no graph ran a second time")


_profiler = _Profiler()


def before_import(torch: Any) -> None:
    # Without this, a C++ kernel leaves no event.
    os.environ.setdefault("TORCHINDUCTOR_CPP_ENABLE_KERNEL_PROFILE", "1")
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")


def after_import(torch: Any) -> None:
    dump.call_before(torch.autograd.profiler.profile, "_prepare_trace", _profiler.yield_to_script, _WHAT)
    torch_trace.before_compiling.append(_profiler.stop)
    dump.call_at_exit(_profiler.note_if_unused)


@contextmanager
def around_call(graph: str, count: int) -> Iterator[None]:
    """Mark the call as Dynamo does, whose own mark is missing if the profile starts within it."""
    is_running = False
    with dump.recording(_WHAT):
        is_running = _profiler.before_call(graph, count)
    if is_running:
        with sys.modules["torch"].profiler.record_function(f"Torch-Compiled Region: {graph}"):
            yield
    else:
        yield
