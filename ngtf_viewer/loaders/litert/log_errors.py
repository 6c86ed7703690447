"""Follows a log's errors: which delegate each is about, its cause, and whether the run outlived it."""

from ngtf_viewer.loaders.litert.log_forms import FLEX, GPU, NPU, ON_CPU, UNNAMED, XNNPACK, backend_of_node
from ngtf_viewer.loaders.litert.run_log import Delegation, RunLog, Stop
from ngtf_viewer.model import NotLoaded

_CALLERS = ("WHILE", "IF", "CALL_ONCE", "STABLEHLO_COMPOSITE")
_NO_OPENGL = "OpenGL-based API disabled"


class Errors:
    def __init__(self, log: RunLog) -> None:
        self._log, self.is_benchmark = log, False
        # The delegates that were made and have had no turn yet, and the first error of each since its last.
        self.waiting: list[str] = []
        self.causes: dict[str, dict[str, str]] = {}
        # The turn that a failure would be about, and the failure that further lines may repeat.
        self.current: Delegation | None = None
        self.failed: NotLoaded | None = None
        # The last error, in words that may be in no form.
        self.said: str | None = None
        self._opencl: str | None = None

    @property
    def blames_delegate(self) -> bool:
        stop = self._log.stop
        return bool(self.failed or self.causes or (stop and backend_of_node(stop.op)))

    def fall_back(self, note: str) -> None:
        """OpenCL's error explains no later failure, unless there is no OpenGL to fall back to."""
        self._opencl, self.said = self.causes.pop(GPU, {}).get("cause") or self.said, None
        self._log.notes[note + (f": {self._opencl}" if self._opencl else "")] = None

    def not_applied(self, backend: str, found: dict[str, str]) -> None:
        if "early" in found:
            # This check comes before the delegate's turn.
            self.current = None
        if self.failed and self.failed.backend != FLEX and backend in (UNNAMED, self.failed.backend):
            backend = self.failed.backend
        elif backend in (UNNAMED, "EXTERNAL"):
            waiting = sorted(self.waiting, key=lambda each: each not in ON_CPU)
            blamed = [each for each in self.causes if each != NPU]
            known = [*waiting, *([self.current.backend] if self.current else []), *blamed]
            backend = known[-1] if known else backend
        if (stop := self._log.stop) and stop.is_final:
            found = {"cause": stop.message} | found if not backend_of_node(stop.op) else found
            self._log.stop = None
        self.fail(backend, found)

    def fail(self, backend: str, found: dict[str, str], in_run: bool = False) -> None:
        """Record a delegate's failure, or what a further line adds to it."""
        told, before = found | self.causes.pop(backend, {}), self.failed
        library = told.get("library")
        cause = told.get("cause") or (library and f"{library} could not be loaded")
        cause = f"{self._opencl}; {cause}" if cause == _NO_OPENGL and self._opencl else cause
        failure = NotLoaded(backend, library, cause and cause.rstrip(". "), in_run)
        self.failed = before if before and before.backend == backend and before.cause else failure
        self.said = self.failed.cause
        # The NPU's compiler and its delegate each log a turn, on graphs of different sizes.
        for turn in (each for each in self._log.delegations if each.backend == backend == NPU):
            turn.failure = self.failed
        self.current = self.current if self.current and self.current.backend == backend else None
        if self.current:
            self.current.failure = self.failed
        elif backend == XNNPACK and not self.is_benchmark:
            # It is applied by default, so nobody asked for it.
            self._log.notes["XNNPACK was not applied" + (f": {self.said}" if self.said else "")] = None
        else:
            self._log.not_loaded[backend] = self.failed

    def stopped(self, step: str, number: int | None = None, op: str = "") -> None:
        """Record that a node failed, or the interpreter. The first error is the cause of the rest."""
        what = "The interpreter" if number is None else f"Node {number}" + (f" ({op})" if op else "")
        if (stop := self._log.stop) and stop.is_final:
            if op in _CALLERS and stop.op != op:
                self._log.stop = Stop(f"In the body of node {number} ({op}): {stop.message}", number, op)
            return
        backend = backend_of_node(op) or next((each for each in self.causes if each != NPU and not op), "")
        own = self.failed.cause if self.failed and self.failed.backend == backend else None
        cause = (self.causes.get(backend, {}).get("cause") or own or self.said or "").rstrip(". ")
        if backend:
            self.causes[backend] = {"cause": cause} if cause else {}
        message = f"{what} failed to {step}" + (f": {cause}" if cause else "")
        self._log.stop = Stop(message, number, op, step != "prepare")

    def thrown(self, step: str) -> None:
        """Java's exception has ended, perhaps cut short."""
        if step != "apply":
            self.stopped(step)
            return
        self.not_applied(UNNAMED, {"cause": self.said} if self.said else {})
        cause = f": {self.said}" if self.said else ""
        self._log.stop = Stop(f"The delegate could not be applied{cause}", is_final=False)

    def go_on(self) -> None:
        """The program has set up another interpreter, or runs this one again without its delegates."""
        if (stop := self._log.stop) and stop.is_final:
            backend = backend_of_node(stop.op)
            if backend and backend not in ON_CPU:
                own = (each for each in reversed(self._log.delegations) if each.backend == backend)
                self.current = next(own, None)
                self.fail(backend, {}, stop.in_run)
            else:
                self.causes.pop(backend or "", None)
                self._log.notes[f"the program went on after an error: {stop.message}"] = None
        self._log.stop = self.said = None

    def end(self) -> None:
        """Quote the errors that no failure followed. The NPU's plugins are tried whether asked for or not."""
        log = self._log
        for backend, told in self.causes.items():
            if backend != NPU and "cause" in told and not (log.stop and told["cause"] in log.stop.message):
                log.notes[f"{backend} logged an error: {told['cause']}"] = None
        for backend in self.waiting if not log else ():
            if backend not in ON_CPU:
                log.notes[f"the {backend} delegate was created"] = None
