"""Writes PyTorch's trace into the dump, beside any that the user asked for, and notes each frame's module."""

import json
import logging
import os
import sys
from types import FrameType
from typing import Any, Iterator

from . import dump, torch_modules

_WHAT = "PyTorch's trace"
_handlers: "list[logging.Handler]" = []
# A number for each compiled callable, by its ids.
_numbers: "dict[tuple[int, int], int]" = {}
# What to do before a frame is compiled.
before_compiling: "list[Any]" = []


def after_import(eval_frame: Any) -> None:
    # Waiting for `torch.compile` keeps `torch.export` out of the dump.
    if dump.TORCH_TRACE in dump.settings["switches"]:
        dump.call_before(eval_frame.OptimizeContext, "__init__", _start, _WHAT)


def is_on() -> bool:
    return bool(_handlers) and not dump.has_capture_ended()


def write_note(kind: str, content: Any, is_of_compilation: bool = True) -> None:
    """Add a record of ours. Other readers of the trace show it as one more artifact."""
    sys.modules["torch._logging"].trace_structured(
        "artifact",
        lambda: {"name": f"ngtf_viewer_{kind}", "encoding": "json"},
        payload_fn=lambda: json.dumps(content),
        suppress_context=not is_of_compilation,
    )


def _start() -> None:
    if _handlers or dump.has_capture_ended():
        return
    internal = sys.modules["torch._logging._internal"]

    class Handler(internal.LazyTraceHandler):  # type: ignore[name-defined,misc]
        started_in: "int | None" = None

        def emit(self, record: Any) -> None:
            if dump.has_capture_ended():
                return
            with dump.recording(_WHAT):
                if self.started_in != os.getpid():
                    self.started_in = os.getpid()
                    _repeat_file_names()
                super().emit(record)
                _on_record(record.metadata)

    _handlers.append(Handler(dump.settings["switches"][dump.TORCH_TRACE]))
    _handlers[0].setFormatter(internal.TorchLogsFormatter(trace=True))
    # PyTorch's own handler removes itself if it has no folder, and the next one would then miss a record.
    internal.trace_log.handlers.insert(0, _handlers[0])


def _repeat_file_names() -> None:
    """Log PyTorch's table of file names again.

    PyTorch logs each name once, which may have been before a fork or before we listened.
    """
    logs = sys.modules["torch._logging"]
    for name, number in list(logs.structured.INTERN_TABLE.items()):
        logs.trace_structured("str", lambda pair=(name, number): pair, suppress_context=True)


def _on_record(fields: "dict[str, Any]") -> None:
    if "dynamo_start" in fields:
        for action in before_compiling:
            action()
        write_note("frame", _describe_frame())
    elif fields.get("artifact", {}).get("name") == "inductor_post_grad_graph":
        # Inductor states no kernel's nodes without this id, which a backward graph lacks.
        debug: Any = sys.modules.get("torch._inductor.debug")
        if getattr(debug, "_pre_grad_graph_id", 0) is None:
            debug._pre_grad_graph_id = -1


def _callers() -> Iterator[FrameType]:
    frame: "FrameType | None" = sys._getframe()
    while frame:
        yield frame
        frame = frame.f_back


def _describe_frame() -> "dict[str, Any]":
    """Return the callable, class and module of the frame that Dynamo is compiling.

    Only PyTorch's own frames are inspected, since reading a frame's locals keeps them alive.
    """
    own = compiled = entry = None
    for frame in _callers():
        name, file = frame.f_code.co_name, os.path.basename(frame.f_code.co_filename)
        if (name, file) == ("_compile", "convert_frame.py") and own is None:
            variables = frame.f_locals["locals"]
            own = variables.get("fn" if frame.f_locals["code"].co_name == "inner" else "self")
        elif name in ("compile_wrapper", "_fn") and file == "eval_frame.py":
            compiled, entry = frame.f_locals.get("fn"), frame
    module = next(filter(torch_modules.is_module, (own, torch_modules.running_module())), None)
    key = (id(getattr(compiled, "__self__", None)), id(getattr(compiled, "__func__", compiled)))
    return {
        "callable": _numbers.setdefault(key, len(_numbers)),
        "same_call": _was_seen(entry),
        "class": None if own is None or callable(own) and own is not module else type(own).__name__,
        "module": None if module is None else torch_modules.place_of(id(module)),
    }


def _was_seen(frame: Any) -> bool:
    """Return whether a frame was seen before, and mark it.

    The mark is a flag that only debuggers read, since a reference would keep the frame's tensors alive.
    """
    if frame is None:
        return False
    was_seen, frame.f_trace_lines = not frame.f_trace_lines, False
    return was_seen
