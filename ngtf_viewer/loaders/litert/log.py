"""What LiteRT logs of its delegates and of a benchmark, from a terminal, logcat or Xcode."""

import re
from collections.abc import Iterable

from ngtf_viewer.files.log_lines import is_mostly_text, lines_around
from ngtf_viewer.files.source import Source
from ngtf_viewer.loaders.litert import log_forms as forms
from ngtf_viewer.loaders.litert.log_errors import Errors
from ngtf_viewer.loaders.litert.log_forms import GPU, NPU, ON_CPU, Form, Kind
from ngtf_viewer.loaders.litert.messages import Line, parse_line
from ngtf_viewer.loaders.litert.run_log import Delegation, RunLog
from ngtf_viewer.loaders.litert.times import TableReader
from ngtf_viewer.loaders.log_files import possible_logs

_OWN_TAG = re.compile(r"(?i)tflite|litert|AndroidRuntime|System\.err")
_MENTION = re.compile(r"elegate|TensorFlow|NNAPI|edgetpu|given Interpreter|tensor allocations|Node number")
_COMPILED_MODEL = re.compile(r"\[(?:litert_)?compiled_model\.cc|\(LITERT_")
# These go to the console even in an app, whose errors go to a buffer that only an exception shows.
_NEVER_THROWN = (Kind.START, Kind.BENCHMARK, Kind.CREATED, Kind.REPLACED, Kind.KERNELS, Kind.THROWN)
_WORK = (Kind.START, Kind.BENCHMARK, Kind.CREATED, Kind.REPLACED, Kind.LIST, Kind.COUNTS, Kind.RETRY)


def read_logs(files: Iterable[Source]) -> list[RunLog]:
    files = list(files)
    tables = [file for file in files if re.search(r"\.csv(\.gz)?$", file.name) and is_mostly_text(file)]
    reader = _Reader()
    for file in [*possible_logs(files), *tables]:
        for line in lines_around(file, forms.KEYWORDS, reader.wants_more):
            if reader.wants_more() or forms.HINT.search(line):
                reader.read(parse_line(line))
    reader.end()
    for table in (table for log in reader.logs for table in log.tables.values()):
        table.finish()
    return list(filter(None, reader.logs))


class _Reader:
    def __init__(self) -> None:
        self.logs: list[RunLog] = []
        self._starts, self._is_in_error = 0, False
        # While within Java's exception: the step that failed, its tag, and the number of turns before it.
        self._thrown: tuple[str, str | None, int] | None = None
        self._begin()

    def _begin(self) -> None:
        self._tables = TableReader()
        self._log = RunLog(tables=self._tables.tables)
        self._errors = Errors(self._log)
        self.logs.append(self._log)
        self._list: Delegation | None = None
        # Where the turns start that the benchmark has not yet given an account of.
        self._accounted = 0

    def end(self) -> None:
        self._end_exception()
        self._errors.end()

    def wants_more(self) -> bool:
        return bool(self._list or self._thrown) or self._tables.is_reading

    def read(self, line: Line) -> None:
        is_thrown = bool(self._thrown and line.tag in (None, self._thrown[1]))
        is_own = line.tag is None or is_thrown or bool(_OWN_TAG.search(line.tag))
        # An app may log the runtime's exception under a tag of its own.
        if not (is_own or _MENTION.search(line.text)) or (is_own and self._tables.read(line.text)):
            return
        if not is_thrown or line.text.startswith("at "):
            self._end_exception()
        self._log.is_compiled_model |= bool(_COMPILED_MODEL.search(line.text))
        for message in (messages := line.messages):
            listed = forms.LISTED_OP.search(message) if self._list and is_own else None
            if found := None if listed and not listed.start() else forms.match(message):
                self._take(*found, line.tag)
                self._is_in_error = False
            elif listed and self._list:
                _refuse(self._list, listed["custom"] or listed["op"], listed["words"] or "")
            elif self._thrown:
                # An error may have several lines, and nothing tells where the next starts.
                if not (self._list or self._is_in_error):
                    self._errors.said, self._is_in_error = message, True
            elif ((line.is_error and is_own) or messages[1:]) and not message.endswith((":", "]", ">")):
                self._errors.said = message

    def _end_exception(self) -> None:
        if not self._thrown:
            return
        (step, _, count), turns = self._thrown, self._log.delegations
        self._thrown = self._list = None
        # It tells again of a turn that the console, or the same exception, has shown already.
        for late in turns[count:]:
            if early := next((each for each in reversed(turns[:count]) if each.may_be(late)), None):
                early.take_in(late)
                turns[count:] = [each for each in turns[count:] if each is not late]
                self._errors.current = early
        self._errors.thrown(step)

    def _take(self, form: Form, found: dict[str, str], tag: str | None) -> None:
        backend = form.backend or forms.backend_named(found.get("backend") or found.get("library", ""))
        found = found | ({"cause": form.meaning} if form.meaning else {})
        kind, log, errors = form.kind, self._log, self._errors
        if kind in _NEVER_THROWN:
            self._end_exception()
        # XNNPACK is made once, before any operator can fail. After an operator's error, its line is only
        # late, as when a script prints the error on stdout and the two streams are joined.
        is_late = kind is Kind.CREATED and backend == forms.XNNPACK and not errors.blames_delegate
        if kind in _WORK and not self._thrown and not is_late:
            errors.go_on()
        if kind in (Kind.LIST, Kind.COUNTS, Kind.REPLACED, Kind.REFUSAL):
            self._add(self._turn(backend, kind, found), kind, found)
            errors.said = found.get("words")
        elif kind is Kind.APPLIED:
            self._add(self._applied(backend), kind, found)
        elif kind is Kind.KERNEL and tag is None and all(each.backend != GPU for each in log.delegations):
            # It lists its refusals before it builds anything. In an app, the list may go to the buffer.
            self._add(self._turn(GPU, kind, found), kind, {"all": "yes"})
        elif kind is Kind.KERNELS and int(found["parts"]) and not errors.failed:
            if GPU in errors.waiting or all(each.backend != GPU for each in log.delegations):
                self._add(self._turn(GPU, kind, found), kind, found)
        elif kind is Kind.BENCHMARK:
            if errors.is_benchmark:
                self.end()
                self._begin()
            self._errors.is_benchmark = True
        elif kind is Kind.START:
            self._starts, errors.current, errors.failed = self._starts + 1, None, None
        elif kind is Kind.CREATED:
            errors.waiting.append(backend)
            errors.current, errors.failed = None, None
        elif kind is Kind.CAUSE and not errors.causes.get(backend, {}).get("cause"):
            errors.causes[backend] = found
        elif kind is Kind.FALLBACK:
            errors.fall_back(found["cause"])
        elif kind is Kind.NOT_LOADED:
            errors.fail(backend, found)
        elif kind is Kind.NOT_APPLIED:
            errors.not_applied(backend, found)
        elif kind is Kind.FAILED:
            errors.stopped(found["step"], int(found["node"]), found.get("op", ""))
        elif kind is Kind.THROWN:
            self._thrown, errors.said = (found["cause"], tag, len(log.delegations)), None
        elif kind is Kind.SIGNATURE:
            log.signature = found["name"]
        elif kind is Kind.TIMING:
            self._time(found)

    def _turn(self, backend: str, kind: Kind, found: dict[str, str]) -> Delegation:
        """Return the turn that a line tells more of, or else a new one."""
        last = self._errors.current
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
        errors = self._errors
        errors.current, errors.failed = turn, None
        errors.waiting = [each for each in errors.waiting if each not in (turn.backend, "EXTERNAL")]
        self._log.not_loaded.pop(turn.backend, None)
        if turn.backend == NPU:
            errors.causes.pop(NPU, None)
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
