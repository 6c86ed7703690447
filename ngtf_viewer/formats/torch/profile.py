"""Reads the Chrome trace of `torch.profiler`, as a tree of spans for each thread."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ngtf_viewer.files.json_file import read_json, well_formed
from ngtf_viewer.files.source import Source

_ON_HOST = ("cpu_op", "user_annotation")
_LAUNCHES = ("cuda_runtime", "cuda_driver")
_ON_DEVICE = ("kernel", "gpu_memcpy", "gpu_memset")
_MAX_US = 1e18


@dataclass(slots=True)
class Span:
    """A timed event and those nested in it. Times are in microseconds."""

    name: str
    start: float
    end: float
    # Shared by an autograd function's forward and backward.
    sequence: int | None = None
    # The time of the device's work that was launched within it.
    device_us: float = 0
    children: list["Span"] = field(default_factory=list)


class Profile(NamedTuple):
    process: int | None
    # The outermost spans of all threads, in order of time.
    spans: list[Span]
    has_device: bool


def is_profile(source: Source) -> bool:
    head = source.text_head if source.name.removesuffix(".gz").endswith(".json") else b""
    return b'"cpu_op"' in head or (b'"schemaVersion"' in head and b'"deviceProperties"' in head)


def read_profile(source: Source) -> Profile:
    content = read_json(source)
    with well_formed(source, "a trace of torch.profiler"):
        entries = content["traceEvents"] if isinstance(content, dict) else content
        events = [each for each in entries if each.get("ph") == "X"]
        launched: dict[object, float] = {}
        for each in (each for each in events if each.get("cat") in _ON_DEVICE):
            key = each["args"].get("correlation")
            launched[key] = launched.get(key, 0) + _microseconds(each["dur"])
        threads: dict[tuple[object, object], list[Span]] = {}
        for each in (each for each in events if each.get("cat") in _ON_HOST + _LAUNCHES):
            threads.setdefault((each["pid"], each["tid"]), []).append(_span(each, launched))
    process = next((pid for pid, _ in threads if isinstance(pid, int)), None)
    outermost = [span for spans in threads.values() for span in _nested(spans)]
    return Profile(process, sorted(outermost, key=lambda span: span.start), bool(launched))


def _microseconds(value: Any) -> float:
    if not abs(float(value)) < _MAX_US:
        raise ValueError("a time is out of range")
    return max(0.0, float(value))


def _span(event: dict[str, Any], launched: dict[object, float]) -> Span:
    start, arguments = _microseconds(event["ts"]), event.get("args") or {}
    span = Span(str(event["name"]), start, start + _microseconds(event["dur"]))
    if "Sequence number" in arguments:
        span.sequence = int(arguments["Sequence number"])
    if event["cat"] in _LAUNCHES:
        span.device_us = launched.get(arguments.get("correlation"), 0)
    return span


def _nested(spans: list[Span]) -> list[Span]:
    outermost: list[Span] = []
    stack: list[Span] = []
    for span in sorted(spans, key=lambda each: (each.start, -each.end)):
        while stack and stack[-1].end <= span.start:
            stack.pop()
        for outer in stack if span.device_us else ():
            outer.device_us += span.device_us
        (stack[-1].children if stack else outermost).append(span)
        stack.append(span)
    return outermost
