"""What TensorFlow's log says about clustering, compiling and running, as plain data."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from ngtf_viewer.files.log_lines import classified_lines
from ngtf_viewer.files.source import Source
from ngtf_viewer.loaders.xla.files import PASSES, PassFile, pass_file
from ngtf_viewer.loaders.xla.hlo.names import xla_spelling
from ngtf_viewer.model import Compilation, Shape, TensorSpec

_KEYWORDS = (
    b"] Dumped Graph to ",
    b"mark_for_compilation_pass.cc",
    b"uncompilable node",
    b"attributes didn't match",
    b"Instantiating MultiDevice",
    b"] Compiled ",
    b"] compiled ",
    b"] Compilation ",
    b"compiling ",
    b"asynchronous compilation for",
    b"as megamorphic",
    b" XLA arg ",
)
_LINE = re.compile(r"(?:(\d+) +)?[\w./]+\.(?:cc|h):\d+\] +(.*)")
_START_OF_LOG_LINE = re.compile(rb"[IWE]\d{0,4}$|[IWE]\d{4} |\d{4}-\d\d-\d\d \S+ [IWE] ")
# `capture` ends a line so if it stands for many.
_FOLDED = re.compile(r" \[(\d{1,18}) such lines\]$")
_NAME = r"([^\s\[,;]+)"
_GROUP = r"<(\S+) [^>]*>"
_DTYPE_KINDS = {"f": "float", "bf": "bfloat", "s": "int", "u": "uint", "c": "complex"}


class Refusal(NamedTuple):
    """Why a node was not a candidate for any cluster. `op` is None where the log does not give it."""

    op: str | None
    words: str
    has_other_kernels: bool = False


@dataclass
class GraphLog:
    """One graph's way through the clustering passes."""

    function: str | None = None
    files: list[PassFile] = field(default_factory=list)
    is_being_marked: bool = False
    node_count: int | None = None
    cluster_sizes: dict[str, int] = field(default_factory=dict)
    refusals: dict[str, Refusal] = field(default_factory=dict)
    # The flag that excludes each op type.
    excluded_ops: dict[str, str] = field(default_factory=dict)
    # Why two groups of nodes were not merged, by one node of each.
    refused_merges: dict[tuple[str, str], str] = field(default_factory=dict)


@dataclass
class FunctionLog:
    """The compilations and calls of one cluster, or of one trace of a jit_compile function."""

    compilations: list[Compilation] = field(default_factory=list)
    # Both are 0 if the log does not list calls. A signature is a set of input shapes and constant values.
    calls: int = 0
    signatures: int = 0
    # Calls that ran on the host, as the compiler counts them and as its profiler does.
    uncompiled_calls: int = 0
    declined_calls: int = 0
    # XLA stops compiling a cluster whose shapes keep changing, and calls that "megamorphic".
    is_given_up: bool = False
    # The error that made XLA leave the cluster to the host.
    error: str | None = None

    @property
    def host_calls(self) -> int:
        return max(self.uncompiled_calls, self.declined_calls)


@dataclass
class XlaLog:
    source: Source
    graphs: list[GraphLog] = field(default_factory=list)
    # By TensorFlow's name in XLA's spelling, such as cluster_0 or __inference_score_15.
    functions: dict[str, FunctionLog] = field(default_factory=dict)
    # Every run logs its first compilation, though without a name.
    has_compiled: bool = False
    # The errors of clusters that fell back, where the log does not say which cluster.
    unplaced_errors: list[str] = field(default_factory=list)
    # The function that each thread is still compiling.
    compiling: dict[str, str] = field(default_factory=dict)
    is_cut: bool = False

    @property
    def files(self) -> set[PassFile]:
        return {file for graph in self.graphs for file in graph.files}


def function_name(traced: str) -> str:
    """Return the user's name for a traced function: "score" for __inference_score_15."""
    found = re.fullmatch(r"__(?:inference|forward)_(.+)_\d+", traced)
    return found[1] if found else traced


def read_log(source: Source) -> XlaLog:
    """Of several runs that were appended to one log, return the last."""
    reader = _Reader(XlaLog(source))
    for line, form in classified_lines(source, _KEYWORDS, reader.classify):
        reader.read(line, form)
    if reader.log.graphs or reader.log.functions:
        tail = b""
        for chunk in source.text_chunks():
            start = chunk.rfind(b"\n") + 1
            tail = ((b"" if start else tail) + chunk[start : start + 100])[:100]
        reader.log.is_cut = bool(_START_OF_LOG_LINE.match(tail))
    return reader.log


class _Form(NamedTuple):
    """Where the parts are in the lines that differ only in digits, and what to do with such a line."""

    thread: slice | None = None
    groups: Sequence[slice | None] = ()
    handle: Callable[..., object] | None = None
    # The number of lines that it stands for, if `capture` has folded them.
    times: slice | None = None


class _Reader:
    """Parses log lines into an `XlaLog`.

    Threads interleave, so the current graph and function are per thread.
    """

    def __init__(self, log: XlaLog) -> None:
        self.log = log
        self._thread = ""
        self._spelled = cache(xla_spelling)
        self._graphs: dict[str, GraphLog] = {}
        self._instantiating: dict[str, str] = {}
        self._called: dict[str, str] = {}
        self._inputs: dict[str, dict[str, TensorSpec]] = {}
        self._dumped: set[PassFile] = set()
        self._refused = ""
        # How many lines the current one stands for.
        self._times = 1
        handlers: dict[str, Callable[..., object]] = {
            rf"Compilation cache entry hit: \d+ signature: {_NAME}.* request count (\d+)$": self._call,
            r"Compilation of XLA executable time": lambda: self.log.compiling.pop(self._thread, None),
            r"Dumped Graph to (?:.*[/\\])?(.+)": self._dump,
            r'Instantiating MultiDevice function "([^"]+)"': self._instantiate,
            r"Starting fuel": self._start_marking,
            r"No compilable candidates": self._skip_marking,
            r"Found uncompilable node (\S+) \(op (\w+)\):? ?(.*)": self._refuse,
            r"(?:Not clustering|Rejecting|Isolating) (\S+): (.*?)\.?$": self._reject,
            r"Rejecting TF operation (\w+) as it is not listed in (--\w+)": self._exclude,
            r"XLA clustering will exclude .*: (.*)": self._exclude,
            rf"Could not contract {_GROUP} -> {_GROUP} because (.*?)\.?$": self._refuse_merge,
            r"\*\*\* Clustering info for graph of size (\d{1,9})": self._count_nodes,
            r"(cluster_\w+) (\d{1,9}) / \d+ \(": self._count_members,
            rf"Instantly compiling for signature: {_NAME}": self._start_compiling,
            r"XLA arg (\d+) shape: (\w+)\[([\d,<=]*)\]\S*(?: name: (\S*))?": self._argument,
            r"[Cc]ompiled (\S+) \d+ times, compile time: (\d{1,18}) us": self._compile,
            r"Compiled cluster using XLA": self._compile_unnamed,
            rf"(?:Not compiling|\w+ asynchronous compilation) for signature: {_NAME}": self._run_on_host,
            r"Not (?:asynchronously )?compiling cluster (\S+) because (it is megamorphic)?": self._decline,
            r"Marking (\S+) as megamorphic": self._give_up,
            r"Compilation failed: ?(.*?)(?:\. +Falling back to TF.*)?$": self._fall_back,
        }
        self._handlers = [(re.compile(pattern), handle) for pattern, handle in handlers.items()]

    def classify(self, form: str) -> _Form:
        folded = _FOLDED.search(form)
        if not (parts := _LINE.search(form, 0, min(4000, folded.start() if folded else len(form)))):
            return _Form()
        thread = slice(*parts.span(1))
        for pattern, handle in self._handlers:
            if found := pattern.match(form, *parts.span(2)):
                spans = map(found.span, range(1, pattern.groups + 1))
                groups = [slice(start, end) if start >= 0 else None for start, end in spans]
                return _Form(thread, groups, handle, slice(*folded.span(1)) if folded else None)
        return _Form(thread)

    def read(self, line: str, form: _Form) -> None:
        thread, groups, handle, times = form
        if thread:
            self._thread = line[thread]
        if handle:
            self._times = int(line[times]) if times else 1
            handle(*[each and line[each] for each in groups])
        # This continues the message of a refusal, on a line of its own.
        if "attributes didn't match" in line and (refusal := self._graph.refusals.get(self._refused)):
            self._graph.refusals[self._refused] = refusal._replace(has_other_kernels=True)

    @property
    def _graph(self) -> GraphLog:
        return self._graphs.get(self._thread) or GraphLog()

    def _function(self, name: str) -> FunctionLog:
        spelled = self._spelled(name)
        return self.log.functions.get(spelled) or self.log.functions.setdefault(spelled, FunctionLog())

    def _start_graph(self) -> None:
        self._graphs[self._thread] = GraphLog(self._instantiating.pop(self._thread, None))
        self.log.graphs.append(self._graph)

    def _instantiate(self, name: str) -> None:
        self._instantiating[self._thread] = name

    def _start_marking(self) -> None:
        self._start_graph()
        self._graph.is_being_marked = True

    def _skip_marking(self) -> None:
        self._graph.is_being_marked = False

    def _dump(self, name: str) -> None:
        if not (file := pass_file(name)):
            return
        earlier = self._graph.files
        if self._thread not in self._graphs or (
            earlier and PASSES.index(file.name) <= PASSES.index(earlier[-1].name)
        ):
            self._start_graph()
        if file in self._dumped:  # A run never writes a file twice, so this is a new run.
            self.log, self._dumped = XlaLog(self.log.source, [self._graph]), set()
            self._graphs = {self._thread: self._graph}
        self._dumped.add(file)
        self._graph.files.append(file)
        self._graph.is_being_marked = False

    def _open_graph(self) -> GraphLog:
        """Return the graph that is being marked. Refusals come before its first file."""
        if self._thread not in self._graphs or self._graph.files:
            self._start_graph()
        return self._graph

    def _refuse(self, node: str, op: str, words: str) -> None:
        self._refused = node
        self._open_graph().refusals[node] = Refusal(op, words)

    def _reject(self, node: str, words: str) -> None:
        self._open_graph().refusals[node] = Refusal(None, words)

    def _exclude(self, ops: str, flag: str = "--tf_xla_cluster_exclude_ops") -> None:
        self._open_graph().excluded_ops.update(dict.fromkeys(ops.split(), flag))

    def _refuse_merge(self, source: str, target: str, words: str) -> None:
        self._graph.refused_merges[source, target] = words

    def _count_nodes(self, size: str) -> None:
        self._graph.node_count = int(size) - 2  # The source and the sink are not dumped.

    def _count_members(self, cluster: str, size: str) -> None:
        self._graph.cluster_sizes[cluster] = int(size)

    def _call(self, name: str, request_count: str) -> None:
        self._called[self._thread] = name
        function = self._function(name)
        function.calls += self._times
        function.signatures += request_count == "1"

    def _start_compiling(self, name: str) -> None:
        self.log.compiling[self._thread] = name
        self._inputs.pop(self._thread, None)

    def _argument(self, position: str, dtype: str, dims: str, name: str | None) -> None:
        if sized := re.fullmatch(r"(bf|[fsuc])(\d+)", dtype):
            dtype = _DTYPE_KINDS[sized[1]] + sized[2]
        shape = Shape(tuple(map(int, re.findall(r"\d{1,18}", dims))))
        # The loops and branches of a function are compiled first, so its own arguments come last.
        if position == "0":
            self._inputs[self._thread] = {}
        spec = TensorSpec(name or "", "bool" if dtype == "pred" else dtype, shape)
        self._inputs.setdefault(self._thread, {})[position] = spec

    def _compile(self, name: str, microseconds: str) -> None:
        inputs = tuple(self._inputs.pop(self._thread, {}).values())
        self._function(name).compilations.append(Compilation(int(microseconds) / 1000, inputs))
        self.log.compiling.pop(self._thread, None)

    def _compile_unnamed(self) -> None:
        self.log.has_compiled = True

    def _run_on_host(self, name: str) -> None:
        self._function(name).uncompiled_calls += self._times

    def _decline(self, name: str, is_megamorphic: str | None) -> None:
        self._function(name).declined_calls += self._times
        if is_megamorphic:
            self._give_up(name)

    def _give_up(self, name: str) -> None:
        self._function(name).is_given_up = True

    def _fall_back(self, error: str) -> None:
        named = re.search(r"\bcluster_\d+", error)
        if name := self._called.get(self._thread) or (named and named[0]):
            self._function(name).error = error
        else:
            self.log.unplaced_errors.append(error)
