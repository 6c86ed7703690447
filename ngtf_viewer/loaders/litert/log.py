"""What LiteRT logs of its delegates and of a benchmark, from a terminal, logcat or Xcode."""

import re
from collections.abc import Iterable

from ngtf_viewer.files.log_lines import is_mostly_text, lines_around
from ngtf_viewer.files.source import Source
from ngtf_viewer.loaders.failure_lines import PREFIX, XCODE
from ngtf_viewer.loaders.litert import log_forms as forms
from ngtf_viewer.loaders.litert.log_forms import GPU, NPU, ON_CPU, UNNAMED, XNNPACK, Form, Kind
from ngtf_viewer.loaders.litert.run_log import Delegation, RunLog
from ngtf_viewer.loaders.litert.times import TableReader
from ngtf_viewer.loaders.log_files import possible_logs
from ngtf_viewer.model import NotLoaded

_LONGEST_LINE = 100_000
# What comes before a message in logcat's formats, Android Studio's and Xcode's.
_LOGCAT = re.compile(
    r"(?:[\d-]{5,10} [\d:.]+ (?:[+-]\d{4} )?)?(?:\d+ \d+ [VDIWEF] (?P<a>[^:]*?) ?:"
    r"|(?:\d+-\d+/\S+ )?[VDIWEF]/(?P<b>[^:(]*?) ?(?:\( ?\d+\))?:|\d+-\d+ (?P<c>\S+) \S+ [VDIWEF])(?: |$)"
)
_OTHER_PREFIX = re.compile(rf"(?:{XCODE.pattern})?(?:(?:VERBOSE|INFO|WARN|WARNING|ERROR): )?")
_OWN_TAG = re.compile(r"(?i)tflite|litert|AndroidRuntime|System\.err")
_MENTION = re.compile(r"elegate|TensorFlow|NNAPI|edgetpu")
_COMPILED_MODEL = re.compile(r"\[(?:litert_)?compiled_model\.cc|\(LITERT_")


def read_logs(files: Iterable[Source]) -> list[RunLog]:
    files = list(files)
    tables = [file for file in files if re.search(r"\.csv(\.gz)?$", file.name) and is_mostly_text(file)]
    reader = _Reader()
    for file in [*possible_logs(files), *tables]:
        for line in lines_around(file, forms.KEYWORDS, reader.wants_more):
            if reader.wants_more() or forms.HINT.search(line):
                reader.read(" ".join(line[:_LONGEST_LINE].split()))
    reader.end()
    for table in (table for log in reader.logs for table in log.tables.values()):
        table.finish()
    return list(filter(None, reader.logs))


class _Reader:
    def __init__(self) -> None:
        self.logs: list[RunLog] = []
        self._starts, self._is_benchmark = 0, False
        self._begin()

    def _begin(self) -> None:
        self._tables = TableReader()
        self._log = RunLog(tables=self._tables.tables)
        self.logs.append(self._log)
        self._list: Delegation | None = None
        # The delegates that were made and have had no turn yet, and the first error of each since its last.
        self._waiting: list[str] = []
        self._causes: dict[str, dict[str, str]] = {}
        # The turn that a failure would be about, and the failure that further lines may repeat.
        self._current: Delegation | None = None
        self._failed: NotLoaded | None = None
        # Where the turns start that the benchmark has not yet given an account of.
        self._accounted = 0

    def end(self) -> None:
        """Quote the errors that no failure followed. The NPU's plugins are tried whether asked for or not."""
        for backend, told in self._causes.items():
            if backend != NPU and "cause" in told:
                self._log.notes[f"{backend} logged an error: {told['cause']}"] = None

    def wants_more(self) -> bool:
        return self._list is not None or self._tables.is_reading

    def read(self, line: str) -> None:
        line = line[prefix.end() :] if (prefix := PREFIX.match(line)) else line
        logcat = _LOGCAT.match(line)
        message = line[logcat.end() :] if logcat else line
        message = message[prefix.end() :] if (prefix := _OTHER_PREFIX.match(message)) else message
        is_own = not logcat or _OWN_TAG.search(logcat["a"] or logcat["b"] or logcat["c"] or "")
        # An app may log the runtime's exception under a tag of its own.
        if not (is_own or _MENTION.search(message)):
            return
        if is_own and self._tables.read(message):
            return
        self._log.is_compiled_model |= bool(_COMPILED_MODEL.search(message))
        listed = forms.LISTED_OP.search(message) if self._list and is_own else None
        if found := None if listed and not listed.start() else forms.match(message):
            form, groups = found
            # In an app, errors may go to a buffer, so that the lack of a list shows nothing.
            if not (form.kind is Kind.KERNEL and logcat):
                self._take(form, groups)
            if form.kind is Kind.LIST and self._list and "apply delegate" in message:
                self._fail(GPU, {})
        elif listed and self._list:
            _refuse(self._list, listed["custom"] or listed["op"], listed["words"] or "")

    def _take(self, form: Form, found: dict[str, str]) -> None:
        backend = form.backend or forms.backend_named(found.get("backend") or found.get("library", ""))
        found = found | ({"cause": form.meaning} if form.meaning else {})
        kind, log = form.kind, self._log
        if kind in (Kind.LIST, Kind.COUNTS, Kind.REPLACED, Kind.REFUSAL):
            self._add(self._turn(backend, kind, found), kind, found)
        elif kind is Kind.APPLIED:
            self._add(self._applied(backend), kind, found)
        elif kind is Kind.KERNEL and all(each.backend != GPU for each in log.delegations):
            # It lists its refusals before it builds anything.
            self._add(self._turn(GPU, kind, found), kind, {"all": "yes"})
        elif kind is Kind.BENCHMARK:
            if self._is_benchmark:
                self.end()
                self._begin()
            self._is_benchmark = True
        elif kind is Kind.START:
            self._starts, self._current, self._failed = self._starts + 1, None, None
        elif kind is Kind.CREATED:
            self._waiting.append(backend)
            self._current, self._failed = None, None
        elif kind is Kind.CAUSE and not (self._causes.get(backend) or {}).get("cause"):
            self._causes[backend] = found
        elif kind is Kind.NOTE:
            cause = self._causes.pop(backend, {}).get("cause")
            log.notes[found["cause"] + (f": {cause}" if cause else "")] = None
        elif kind is Kind.NOT_LOADED:
            self._current = None if self._current and self._current.backend != backend else self._current
            self._fail(backend, found)
        elif kind is Kind.NOT_APPLIED:
            self._not_applied(backend, found)
        elif kind is Kind.SIGNATURE:
            log.signature = found["name"]
        elif kind is Kind.TIMING:
            self._time(found)

    def _turn(self, backend: str, kind: Kind, found: dict[str, str]) -> Delegation:
        """Return the turn that a line tells more of, or else a new one."""
        last = self._current
        if last and last.backend == backend and not last.failure and kind is not Kind.LIST:
            # The Edge TPU's compiler has a line for each of its two counts.
            is_new_kind = (
                kind not in last.told_by or kind is Kind.REFUSAL or ("rest" in found and not last.total)
            )
            is_same_size = last.total is None or found.get("total", str(last.total)) == str(last.total)
            if is_new_kind and is_same_size and Kind.REPLACED not in last.told_by:
                return last
        self._log.delegations.append(Delegation(backend, self._starts))
        return self._log.delegations[-1]

    def _applied(self, backend: str) -> Delegation:
        """The benchmark speaks of the main subgraph, and knows a vendor's delegate only as external."""
        turns = self._log.delegations
        recent = (each for each in turns[self._accounted :] if not each.subgraph)
        is_known = backend != "EXTERNAL" and "STABLE" not in backend
        own = next((e for e in recent if e.backend == backend or not (is_known or e.backend in ON_CPU)), None)
        if not own:
            turns.append(own := Delegation(backend, self._starts))
        self._accounted = len(turns)
        return own

    def _add(self, turn: Delegation, kind: Kind, found: dict[str, str]) -> None:
        numbers = {name: int(text) for name, text in found.items() if re.fullmatch(r"\d{1,9}", text)}
        turn.told_by.add(kind)
        self._list = turn if kind is Kind.LIST else None
        self._current, self._failed = turn, None
        self._waiting = [each for each in self._waiting if each not in (turn.backend, "EXTERNAL")]
        self._log.not_loaded.pop(turn.backend, None)
        if turn.backend == NPU:
            self._causes.pop(NPU, None)
        if kind is Kind.REFUSAL:
            _refuse(turn, numbers["node"] if "node" in numbers else found["op"], found.get("words", ""))
        for name in ("taken", "total", "subgraph", "parts"):
            if getattr(turn, name) is None or name == "parts":
                setattr(turn, name, numbers.get(name, getattr(turn, name)))
        if "rest" in numbers or "none" in found:
            turn.taken = turn.taken or 0
            turn.total = turn.taken + numbers["rest"] if "rest" in numbers else turn.total
        # The interpreter's partitions are the delegate's and the host's in turn.
        if (subsets := numbers.get("subsets")) and (subsets == 1 or subsets % 2 == 0):
            turn.parts, turn.total = (1, turn.taken) if subsets == 1 else (subsets // 2, turn.total)
        turn.takes_first |= "first" in found
        turn.is_all |= "all" in found or (bool(turn.taken) and turn.taken == turn.total)

    def _not_applied(self, backend: str, found: dict[str, str]) -> None:
        if "early" in found:
            # This check comes before the delegate's turn.
            self._current = None
        if self._failed and self._failed.backend != forms.FLEX and backend in (UNNAMED, self._failed.backend):
            backend = self._failed.backend
        elif backend in (UNNAMED, "EXTERNAL"):
            waiting = sorted(self._waiting, key=lambda each: each not in ON_CPU)
            blamed = [each for each in self._causes if each != NPU]
            known = [*waiting, *([self._current.backend] if self._current else []), *blamed]
            backend = known[-1] if known else backend
        if self._current and self._current.backend != backend:
            self._current = None
        self._fail(backend, found)

    def _fail(self, backend: str, found: dict[str, str]) -> None:
        """Record a failure, or what a further line adds to it."""
        told, before = found | self._causes.pop(backend, {}), self._failed
        library = told.get("library")
        cause = told.get("cause") or (library and f"{library} could not be loaded")
        failure = NotLoaded(backend, library, cause and cause.rstrip(". "))
        self._failed = before if before and before.backend == backend and before.cause else failure
        # The NPU's compiler and its delegate each log a turn, on graphs of different sizes.
        for turn in (each for each in self._log.delegations if each.backend == backend == NPU):
            turn.failure = self._failed
        if self._current:
            self._current.failure = self._failed
        elif backend == XNNPACK and not self._is_benchmark:
            # It is applied by default, so nobody asked for it.
            self._log.notes["XNNPACK was not applied" + (f": {cause}" if cause else "")] = None
        else:
            self._log.not_loaded[backend] = self._failed

    def _time(self, found: dict[str, str]) -> None:
        log, times = self._log, {}
        for name, text in found.items():
            times[name.partition("_")[0]] = float(text) * (1000 if name.endswith("_ms") else 1)
        # The warm-up's line comes before that of the regular runs.
        if log.first_run_us is None or "mean" in times:
            log.first_run_us = times.get("first", log.first_run_us)
        log.mean_run_us = times.get("mean", log.mean_run_us)
        log.runs = int(times["runs"]) if "runs" in times else log.runs


def _refuse(turn: Delegation, what: str | int, words: str) -> None:
    if (words := words.strip().rstrip(".")) not in (said := turn.refusals.setdefault(what, [])):
        said.append(words)
