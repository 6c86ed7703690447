"""Gathers a trace's records into one account of each compilation."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from ngtf_viewer.files.source import Source
from ngtf_viewer.formats.torch import messages, wrapper_code
from ngtf_viewer.formats.torch.bytecode import assigned_before_break
from ngtf_viewer.formats.torch.fx_text import Site
from ngtf_viewer.formats.torch.guards import Seen, objects_in
from ngtf_viewer.formats.torch.records import Record, read_records

# What `capture`'s hook adds to a trace.
_FRAME_NOTE, _OPS_NOTE, _RUNS_NOTE = "ngtf_viewer_frame", "ngtf_viewer_ops", "ngtf_viewer_runs"
_POST_GRAD = ("inductor_post_grad_graph", "after_post_grad_graph")
_LOWERING = "before_post_grad_graph"
_BYTECODE = "ORIGINAL_BYTECODE"
_ATEN = ("aot_joint_graph", "aot_inference_graph")
_KINDS = {
    *("str", "dynamo_start", "describe_source", "create_symbol", "dynamo_graph_break_reason", "dynamo_error"),
    *("dynamo_output_graph", "before_pre_grad_graph", *_ATEN, *_POST_GRAD, "inductor_output_code"),
    *(_LOWERING, _BYTECODE),
    *("inductor_provenance_tracking_node_mappings", "dynamo_cpp_guards_str", "recompile_reasons"),
    *("compilation_metrics", "bwd_compilation_metrics", _FRAME_NOTE, _OPS_NOTE, _RUNS_NOTE),
}
_RESUME = re.compile(r"(?:torch_dynamo_resume_in_)+(.*?)(?:_at_\d+)+")
_LIMIT = re.compile(r"(?i)(?:recompile|cache_size)[ _]?limit")
_RANK_IN_NAME = re.compile(r"dedicated_log_torch_trace_rank_(\d{1,9})[_.]")
# The id of a graph that was compiled ahead of time, without Dynamo.
NO_ID = "-/-"
# The errors by which Dynamo says that it cannot trace something.
SOFT_ERRORS = ("Unsupported", "UserError")


class Module(NamedTuple):
    """A module as the hook saw it: the number and class of the outermost one, and the names from there."""

    root: int
    root_class: str
    path: tuple[str, ...]


@dataclass
class Lowered:
    """One graph that Inductor compiled, as text."""

    graph: str
    code: str = ""
    provenance: str = ""


@dataclass
class Part:
    """What a backend was given at once. That is all of Dynamo's graph, unless DDP has split it."""

    given: str = ""
    # In ATen's ops. For training, the forward and the backward pass together.
    aten: str = ""
    forward: Lowered | None = None
    backward: Lowered | None = None


@dataclass(eq=False)
class Compile:
    """One time that Dynamo compiled a frame."""

    id: str
    # How often the ids had started again before it.
    epoch: int
    # The calls that led to it, and last its own first line. Some versions lack the two innermost calls.
    stack: list[Site] = field(default_factory=list)
    graph: str = ""
    parts: list[Part] = field(default_factory=list)
    guards: str = ""
    # The expressions for the tensors that it read, also in attempts that it gave up.
    sources: dict[str, None] = field(default_factory=dict)
    symbols: dict[str, int] = field(default_factory=dict)
    # For the rest of a function, the variables that were assigned before it. None if unknown.
    assigned: set[str] | None = None
    breaks: list[messages.BreakMessage] = field(default_factory=list)
    failed_guards: list[str] = field(default_factory=list)
    has_ended: bool = False
    # Whether Inductor has started on a backward graph, and not yet finished it.
    is_lowering: bool = False
    seconds: float = 0
    restart_reason: str | None = None
    # The class of the error that ended it, and its text and line.
    error: tuple[str, str, Site | None] | None = None
    error_stack: tuple[Site, ...] = ()
    # Whether that error went on to the script.
    has_raised: bool = False
    # From the hook: which compiled callable was running, and the class and the module behind `self`.
    callable: int | None = None
    # Whether the compilation before it was in the same call of that callable.
    is_in_same_call: bool = False
    own_class: str | None = None
    module: Module | None = None
    op_modules: dict[str, Module] | None = None
    # From the hook: how often its graph ran, by the path of the module that it ran for.
    runs: dict[tuple[str, ...] | None, int] | None = None
    # Whether those counts are from the end of the run.
    is_counted: bool = False

    @property
    def frame(self) -> tuple[int, str]:
        """Equal for the compilations of one piece of code."""
        return self.epoch, self.id.rpartition("/")[0]

    @property
    def code(self) -> Site:
        return self.stack[-1] if self.stack else Site("", 0, "graph")

    @property
    def is_resumed(self) -> bool:
        """Whether it is the rest of a function after a break. Its first line is then that of the break."""
        return bool(_RESUME.fullmatch(self.code.function))

    @property
    def function(self) -> str:
        return plain_function(self.code.function)

    @property
    def has_reached_limit(self) -> bool:
        return bool(self.error and _LIMIT.search(f"{self.error[0]} {self.error[1][:80]}"))

    @property
    def backend_error(self) -> str | None:
        """The error of a compilation that failed for another reason than a break, and was hidden."""
        if not self.error or self.has_raised or self.error[0] in (*SOFT_ERRORS, "SkipFrame"):
            return None
        return None if self.has_reached_limit else messages.parse_break(self.error[1]).reason or self.error[0]

    @cached_property
    def objects(self) -> list[Seen]:
        return list(objects_in(self.guards))

    @cached_property
    def class_name(self) -> str | None:
        """The class of `self`, or of the module that a wrapper of PyTorch's calls."""
        roots = (
            each for each in self.objects if each.place in (("L['self']", (), None), ("L['fn']", (), None))
        )
        found = self.own_class or next((each.class_name for each in roots if each.class_name), "")
        if not found and self.module and not self.module.path and re.search("^forward$|wrap", self.function):
            return self.module.root_class
        return found.rpartition(".")[2] if found not in ("", "function", "method") else None


def plain_function(name: str) -> str:
    """Return the user's name for a function, or for the rest of one."""
    return found[1] if (found := _RESUME.fullmatch(name)) else name


@dataclass
class Trace:
    source: Source
    process: int | None = None
    rank: int | None = None
    compiles: list[Compile] = field(default_factory=list)


def read_trace(source: Source, leave_out: Callable[[str], None]) -> Trace:
    reader = _Reader(Trace(source))
    for record in read_records(source, _KINDS, leave_out):
        try:
            reader.read(record)
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError):
            leave_out(str(source.error(f"a record of {record.kind} is damaged; it is left out", record.line)))
    trace = reader.trace
    # The file's name is what tlparse goes by, and not every version's records have a rank.
    if named := _RANK_IN_NAME.match(source.basename):
        trace.rank = int(named[1])
    trace.compiles = [each for each in trace.compiles if each.stack or each.parts or each.error]
    for each in trace.compiles:
        each.graph = each.graph or next((part.given for part in each.parts), "")
    return trace


class _Reader:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self._files: dict[int, str] = {}
        self._by_id: dict[str, Compile] = {}
        self._epoch = 0
        # By the hook's number for a graph. Its first note comes before a reset can give its id to another.
        self._by_serial: dict[int, Compile | None] = {}
        # Whether this version ends a backward compilation with metrics. Older ones stop after its code.
        self._ends_backward = False
        # The graph that Inductor is compiling, for each compilation.
        self._lowering: dict[Compile, Lowered] = {}

    def read(self, record: Record) -> None:
        kind, body, payload = record.kind, record.body, record.payload
        self.trace.process = record.process
        self.trace.rank = self.trace.rank if record.rank is None else record.rank
        if kind == "str":
            self._files[body[1]] = str(body[0])
            return
        if kind == _RUNS_NOTE:
            note = json.loads(payload)
            counted = self._by_id.get(note["id"])
            if "serial" in note:
                counted = self._by_serial.setdefault(int(note["serial"]), counted)
            if counted:
                counted.is_counted = bool(note["final"])
                counted.runs = {None if at is None else _path(at): int(count) for at, count in note["runs"]}
            return
        own = self._compile_of(record)
        if kind == "dynamo_start":
            own.stack = [
                Site(
                    self._files.get(e["filename"], ""),
                    int(e["line"]),
                    str(e["name"]),
                    str(e.get("loc") or ""),
                )
                for e in body["stack"]
            ]
        elif kind == "describe_source":
            own.sources[str(body["source"])] = None
        elif kind == "create_symbol" and str(body["val"]).isdecimal():
            own.symbols[str(body["symbol"])] = int(body["val"])
        elif kind == _BYTECODE:
            own.assigned = assigned_before_break(payload)
        elif kind == "dynamo_graph_break_reason":
            own.breaks.append(messages.parse_break(payload))
        elif kind == "dynamo_error":
            own.error_stack = messages.stack_in(payload)
        elif kind == "recompile_reasons":
            own.failed_guards = messages.failed_guards(payload)
        elif kind == "dynamo_output_graph":
            own.graph, own.parts = payload, []
        elif kind == "dynamo_cpp_guards_str":
            own.guards = "\n".join(re.findall(r"(?:TYPE|EQUALS)_MATCH: .*", payload))
        elif kind.endswith("compilation_metrics"):
            _add_metrics(own, body, is_backward=kind.startswith("bwd") or own.has_ended)
        elif kind == _FRAME_NOTE:
            note = json.loads(payload)
            own.callable, own.own_class = int(note["callable"]), note["class"] and str(note["class"])
            own.is_in_same_call = bool(note.get("same_call"))
            own.module = note["module"] and _module(note["module"])
        elif kind == _OPS_NOTE:
            own.op_modules = {name: _module(each) for name, each in json.loads(payload).items()}
        else:
            self._add_stage(own, kind, payload)

    def _compile_of(self, record: Record) -> Compile:
        id = record.compile_id or NO_ID
        own = self._by_id.get(id)
        if own and own.stack and record.kind in ("dynamo_start", "recompile_reasons"):
            # The script has reset Dynamo.
            own, self._by_id, self._epoch = None, {}, self._epoch + 1
        if own is None:
            own = self._by_id[id] = Compile(id, self._epoch, has_ended=id == NO_ID)
            self.trace.compiles.append(own)
        return own

    def _add_stage(self, own: Compile, kind: str, text: str) -> None:
        last = own.parts[-1] if own.parts else None
        if kind == "before_pre_grad_graph":
            own.parts.append(Part(given=text))
        elif kind in _ATEN and last and not (last.aten or last.forward):
            last.aten = text
        elif kind in _ATEN:
            own.parts.append(Part(aten=text))
        elif kind == _LOWERING:
            own.is_lowering, self._ends_backward = own.has_ended and own.id != NO_ID, True
        elif kind in _POST_GRAD:
            lowered = self._lowering[own] = Lowered(text)
            own.is_lowering = own.has_ended and own.id != NO_ID
            if last and not last.forward:
                last.forward = lowered
            elif not any("tangents" in part.aten and not part.backward for part in own.parts):
                own.parts.append(Part(forward=lowered))
        elif kind == "inductor_output_code":
            # Old versions write only the code of a graph that they find in their cache.
            lowered = self._lowering.get(own) or Lowered("")
            lowered = self._lowering[own] = Lowered("") if lowered.code else lowered
            lowered.code, own.is_lowering = text, own.is_lowering and self._ends_backward
            _file_lowered(own, lowered)
        elif kind.endswith("node_mappings") and own in self._lowering:
            self._lowering[own].provenance = text


def _file_lowered(own: Compile, lowered: Lowered) -> None:
    """Put a graph with the part that it is of. A backward one comes later, and only its code tells which."""
    if any(part.forward is lowered for part in own.parts):
        return
    number, direction = wrapper_code.aot_id(lowered.code) or ("", "")
    if direction == "backward":
        waiting = [part for part in own.parts if part.forward and not part.backward]
        same = [
            e for e in waiting if e.forward and wrapper_code.aot_id(e.forward.code) == (number, "forward")
        ]
        for part in (same or waiting)[-1:]:
            part.backward = lowered
    elif own.parts and not own.parts[-1].forward:
        own.parts[-1].forward = lowered
    else:
        own.parts.append(Part(forward=lowered))


def _add_metrics(own: Compile, metrics: dict[str, Any], is_backward: bool) -> None:
    if metrics.get("is_runtime"):
        return
    seconds = metrics.get("inductor_compile_time_s" if is_backward else "entire_frame_compile_time_s") or 0
    own.seconds += float(seconds) if 0 <= float(seconds) < 1e9 else 0
    own.has_ended, own.is_lowering = True, False
    own.restart_reason = own.restart_reason or next(map(str, metrics.get("restart_reasons") or ()), None)
    if kind := metrics.get("fail_type"):
        path, line = metrics.get("fail_user_frame_filename"), metrics.get("fail_user_frame_lineno")
        kind = str(kind).removesuffix("'>").rpartition(".")[2]
        own.error = (
            kind,
            str(metrics.get("fail_reason") or ""),
            Site(str(path), int(line)) if path and line else None,
        )
        # Dynamo logs each break that it gets over, though not before its metrics had a version.
        is_soft = kind in SOFT_ERRORS and "log_format_version" not in metrics
        is_hidden = metrics.get("config_suppress_errors") or kind == "SkipFrame" or own.has_reached_limit
        own.has_raised = not (is_soft or is_hidden or own.breaks)


def _path(dotted: str) -> tuple[str, ...]:
    return tuple(dotted.split(".")) if dotted else ()


def _module(note: list[Any]) -> Module:
    return Module(int(note[0]), str(note[1]), _path(note[2]))
