"""The table of times per operator that `benchmark_model` prints, as text or as CSV.

It comes from `tflite/profiling/profile_summarizer.cc`, or for a CompiledModel from
`litert/runtime/profiler_summarizer.cc`.
"""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from ngtf_viewer.loaders.litert.log_forms import XNNPACK, backend_named

_NUMBER = r"(?:\d{1,12}(?:\.\d+)?(?:e[+-]\d\d)?|-?nan)"
# Old releases have a column for the start, before that for the first run.
_ROW = re.compile(
    rf"(?P<type>\S.{{0,200}}?),? (?:{_NUMBER},? )?(?P<first>{_NUMBER}),? (?P<mean>{_NUMBER}),? "
    rf"(?P<share>{_NUMBER})%,? {_NUMBER}%,? -?{_NUMBER},? (?P<calls>\d{{1,9}}),? (?P<name>.+)"
)
_NODE = re.compile(r"\[(?P<outputs>.*)\](?::(?P<index>\d{1,9}))?")
_TITLE = re.compile(r"={5} ([A-Z][\w ]+) ={5}")
_SUBGRAPH = re.compile(r"Primary graph.* profile:|Subgraph \(index: (\d{1,9}).* profile:")
_RUNS = re.compile(r"Timings \(microseconds\): count=(\d{1,9}) first=")
_DELEGATE = re.compile(r"(?i)delegate(V\d)?$|^LITERT_")
# XNNPACK names its kernels with their layout, as in "Convolution (NHWC, F32) IGEMM".
_XNNPACK_KERNEL = re.compile(r"\((?:N[A-Z]*|X\d+)[,)]")


class Row(NamedTuple):
    op: str
    # The node's position, where a delegate's nodes come after the model's. Old releases do not give it.
    position: int | None
    # The names of the tensors that it writes, if given.
    outputs: tuple[str, ...]
    # Whether it is a kernel inside a delegate. Its position is then its place within a partition.
    is_inner: bool
    # Of one call.
    first_us: float
    mean_us: float
    calls: int

    @property
    def backend(self) -> str | None:
        if self.is_inner:
            return XNNPACK
        return backend_named(self.op) if _DELEGATE.search(self.op) else None

    @property
    def time_us(self) -> float:
        return self.mean_us * self.calls


@dataclass
class Table:
    """The rows of one subgraph, in the order in which they ran."""

    rows: list[Row] = field(default_factory=list)
    runs: int | None = None
    # Set where the table has the first run in it.
    first_run_us: float | None = None
    # A CompiledModel's table counts all runs, the first too, and has all subgraphs in it.
    is_cumulative: bool = False
    percent: float = 0
    has_ended: bool = False

    @property
    def is_whole(self) -> bool:
        """Whether the table ended and its shares sum to 100%, within rounding. Logcat cuts long messages."""
        return self.has_ended and not self.percent < 99.9 - len(self.rows) / 2000

    def finish(self) -> None:
        """Leave one row for each piece of work, with its calls in one steady run."""
        # XNNPACK times its kernels in place of its node. Any other delegate times them as well as its node.
        nodes = {row.backend for row in self.rows if not row.is_inner} - {None}
        if nodes:
            counted = (r for r in self.rows if not r.is_inner or _XNNPACK_KERNEL.search(r.op))
            self.rows = [row for row in counted if not (row.is_inner and XNNPACK in nodes)]
        if self.is_cumulative and self.rows:
            runs = max(1, min(row.calls for row in self.rows))
            self.runs = runs - 1
            self.first_run_us = sum(row.first_us for row in self.rows) if self.runs else None
            self.rows = [_steady(row, runs) if self.runs else row for row in self.rows]


def _steady(row: Row, runs: int) -> Row:
    mean = max(0.0, (row.mean_us * row.calls - row.first_us) / max(1, row.calls - 1))
    return row._replace(mean_us=mean, calls=round(row.calls / runs))


class TableReader:
    """Keeps each subgraph's "Run Order" of the regular runs. The rest repeat it, or time the start."""

    def __init__(self) -> None:
        self.tables: dict[int, Table] = {}
        # None in the sections on initialisation and on the insides of delegates.
        self._subgraph: int | None = 0
        self._is_start = False
        self._open: Table | None = None
        self._last: Table | None = None

    @property
    def is_reading(self) -> bool:
        return self._last is not None

    def read(self, message: str) -> bool:
        """Return whether the line belongs to a table. Its spaces are single, and it has no prefix."""
        if self._open and (found := "%" in message and _ROW.match(message)):
            self._add(self._open, found)
        elif title := _TITLE.search(message):
            self._close()
            if title[1] == "Run Order" and self._subgraph is not None and not self._is_start:
                self._open = self._last = Table()
        elif "Profiling Info for " in message:
            self._is_start, self._subgraph = "Initialization" in message, 0
        elif "Delegate internal:" in message:
            self._subgraph = self._last = None
        elif found := _SUBGRAPH.search(message):
            self._subgraph = int(found[1] or 0)
        elif "Timings (microseconds)" in message:
            self._close()
            if self._last and (found := _RUNS.search(message)):
                self._last.runs = int(found[1])
            self._last = None
        else:
            return False
        return True

    def _close(self) -> None:
        if self._open:
            self._open.has_ended = True
        self._open = None

    def _add(self, table: Table, found: re.Match[str]) -> None:
        first, mean, share = (float(found[name]) for name in ("first", "mean", "share"))
        table.percent += share
        name, op = found["name"], found["type"]
        node, is_inner = _NODE.fullmatch(name), name.startswith(("Delegate/", "[Delegate]:"))
        # Other rows are the interpreter's own steps, such as AllocateTensors.
        if not (node or is_inner) or "nan" in (found["first"] + found["mean"]):
            return
        table.is_cumulative = name.startswith(("[Builtin]:", "[Delegate]:"))
        index = int(node["index"]) if node and node["index"] else None
        # The CSV has tabs in place of commas.
        outputs = tuple(re.split(r",? ", node["outputs"])) if node and not table.is_cumulative else ()
        op = op.removeprefix("Delegate/") if is_inner else op.partition("/")[0]
        table.rows.append(Row(op, index, outputs, is_inner, first * 1000, mean * 1000, int(found["calls"])))
        self.tables[self._subgraph or 0] = table
