"""Reads the runtime's profile of a session: each node's time in a steady run."""

from bisect import bisect_right
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ngtf_viewer.files.json_file import read_json, well_formed
from ngtf_viewer.files.source import Source
from ngtf_viewer.loaders.onnxruntime.account import Placed
from ngtf_viewer.loaders.stalls import find_stalls
from ngtf_viewer.model import Timing

# These queue a kernel and return, so a node's own event is only its launch. TensorRT waits for its engine.
_ASYNCHRONOUS = {f"{name}ExecutionProvider" for name in ("CUDA", "ROCM", "MIGraphX", "Dml", "WebGpu", "Js")}
# The fields of an event that tell how much work a call was.
_SIZES = ("input_type_shape", "output_type_shape", "activation_size", "output_size")


class Profile(NamedTuple):
    nodes: list[Placed]
    timing: Timing | None = None
    # The time that is left out of the means, by node.
    stalls: Mapping[str, float] = {}


@dataclass
class _Span:
    """One run of the model, or of a node. Times are in microseconds."""

    thread: object
    start: float
    end: float


@dataclass
class _Call(_Span):
    node: Placed
    position: int | None
    sizes: str
    # The time of the nodes of its subgraphs, and of its kernels on the device.
    inner_us: float = 0
    device_us: float | None = None


def read_profile(source: Source) -> Profile:
    """Return the nodes that ran, with their means over the runs after the first, or the only run's times."""
    events = read_json(source)
    with well_formed(source, "an ONNX Runtime profile"):
        runs = [_Span(*_span_of(each)) for each in events if each["name"] == "model_run"]
        calls = _calls(events)
    runs.sort(key=lambda run: run.start)
    _nest(calls)
    on_device = {call.node.provider for call in calls if call.device_us is not None}
    steady_runs, run_of = max(0, len(runs) - 1), _run_finder(runs)
    times, first_run_us = dict.fromkeys((call.node for call in calls), 0.0), 0.0
    steady: list[tuple[Placed, str, float]] = []
    for call in calls:
        # A node with no kernel on a timed device, such as a copy that waits for others, adds no time.
        own = call.device_us if call.node.provider in on_device else call.end - call.start - call.inner_us
        if not steady_runs:
            times[call.node] += max(0, own or 0)
        elif (run := run_of(call)) is runs[0]:
            first_run_us += max(0, own or 0)
        elif run:
            times[call.node] += max(0, own or 0) / steady_runs
            # A loop's own time varies with its trips.
            if not call.inner_us:
                steady.append((call.node, call.sizes, max(0, own or 0)))
    stalls = find_stalls(steady, sum(times.values()) * steady_runs)
    for node, excess in stalls.items():
        times[node] = max(0, times[node] - excess / steady_runs)
    positions = {call.node: call.position for call in calls if call.position is not None}
    launch_only = ({node.provider for node in times} & _ASYNCHRONOUS) - on_device
    return Profile(
        [node._replace(time_us=time, position=positions.get(node)) for node, time in times.items()],
        Timing(steady_runs, first_run_us if steady_runs else None, tuple(sorted(launch_only))),
        {node.name: excess for node, excess in stalls.items()},
    )


def _span_of(event: dict[str, Any]) -> tuple[object, float, float]:
    start, duration = float(event["ts"]), float(event["dur"])
    if not 0 <= duration < float("inf"):
        raise ValueError(f"{event['name']} has an impossible duration")
    return str(event.get("tid")), start, start + duration


def _calls(events: list[dict[str, Any]]) -> list[_Call]:
    """Return the nodes' calls in order of time. A device's events come after the node that launched them."""
    calls = []
    # The latest call by event name, and by op type, which is all that early versions give as the parent.
    latest: dict[str, _Call] = {}
    for event in events:
        if event["name"].endswith("_kernel_time") and event["cat"] == "Node":
            name, args = event["name"].removesuffix("_kernel_time"), event["args"]
            index = str(args.get("node_index"))
            node = Placed(name, str(args["op_name"]), str(args["provider"]))
            position, sizes = int(index) if index.isdecimal() else None, str(list(map(args.get, _SIZES)))
            calls.append(_Call(*_span_of(event), node, position, sizes))
            latest[event["name"]] = latest[node.op] = calls[-1]
        elif event.get("cat") == "Kernel":
            args = event.get("args") or {}
            if parent := latest.get(args.get("parent_name") or args.get("op_name") or ""):
                _, start, end = _span_of(event)
                parent.device_us = (parent.device_us or 0) + end - start
    return sorted(calls, key=lambda call: (call.start, -call.end))


def _nest(calls: list[_Call]) -> None:
    """Find the calls made during another, such as a loop's or a beam search's, so that none counts twice."""
    stacks: dict[object, list[_Call]] = {}
    for call in calls:
        stack = stacks.setdefault(call.thread, [])
        while stack and (stack[-1].end <= call.start or stack[-1].end < call.end):
            stack.pop()
        if stack:
            stack[-1].inner_us += call.end - call.start
            # A subgraph numbers its nodes from 0 again, so a nameless one needs the node around it too.
            if call.node.name == f"{call.node.op}_{call.position}":
                call.node = call.node._replace(name=f"{stack[-1].node.name}/{call.node.name}")
            call.position = None
        stack.append(call)


def _run_finder(runs: list[_Span]) -> Callable[[_Call], _Span | None]:
    """Return a function that gives a call's run, or None if that failed or was cut off."""
    by_thread: dict[object, list[_Span]] = {}
    for run in runs:
        by_thread.setdefault(run.thread, []).append(run)

    def run_of(call: _Call) -> _Span | None:
        # Runs on several threads overlap. A worker thread of the parallel executor has no run of its own.
        own = by_thread.get(call.thread, runs)
        run = own[max(0, bisect_right(own, call.start, key=lambda each: each.start) - 1)]
        return run if run.start <= call.start <= run.end else None

    return run_of
