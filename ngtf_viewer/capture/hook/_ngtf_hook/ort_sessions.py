"""Patches ONNX Runtime's InferenceSession, so that each session is recorded in a folder of its own."""

import functools
import sys
import weakref
from typing import Any, Callable

from . import dump, ort_options
from .ort_recording import Recording

_RUN_METHODS = ("run", "run_async", "run_with_ort_values", "run_with_iobinding", "run_with_ortvaluevector")
_recordings: "weakref.WeakKeyDictionary[Any, Recording]" = weakref.WeakKeyDictionary()


def after_import(ort: Any) -> None:
    core = sys.modules["onnxruntime.capi._pybind_state"]
    ort_options.watch(core)
    _patch(ort, "set_default_logger_severity", _set_default_severity)
    _patch(ort.InferenceSession, "_create_inference_session", functools.partial(_create, core))
    _patch(ort.InferenceSession, "_reset_session", _reset)
    _patch(ort.InferenceSession, "end_profiling", _end_profiling)
    for name in _RUN_METHODS:
        if hasattr(ort.InferenceSession, name):
            _patch(ort.InferenceSession, name, _run)


def _patch(owner: Any, name: str, replacement: Callable[..., Any]) -> None:
    """Have `replacement` called instead, with the original before the arguments."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def patched(*args: Any, **kwargs: Any) -> Any:
        return replacement(original, *args, **kwargs)

    setattr(owner, name, patched)


def _recording_of(session: Any) -> "Recording | None":
    try:
        return _recordings.get(session)
    except TypeError:  # A subclass may be unhashable.
        return None


def _set_default_severity(original: Any, severity: int) -> None:
    original(severity)
    Recording.default_severity = severity


def _create(core: Any, original: Any, session: Any, *args: Any, **kwargs: Any) -> Any:
    recording = None
    with dump.recording("an ONNX Runtime session"):
        recording = Recording(core, session, *args, **kwargs)
    if recording is None:
        return original(session, *args, **kwargs)
    with recording.creating(session):
        result = original(session, *args, **kwargs)
    with dump.recording(recording.name):
        _recordings[session] = recording
        recording.start(session)
    return result


def _reset(original: Any, session: Any, *args: Any, **kwargs: Any) -> Any:
    recording = _recording_of(session)
    if recording:
        del _recordings[session]
        recording.finish()
    return original(session, *args, **kwargs)


def _end_profiling(original: Any, session: Any) -> Any:
    recording = _recording_of(session)
    if recording and recording.profile_is_ours:
        return ""  # What the runtime returns when profiling is off.
    path = original(session)
    if recording:
        recording.keep_profile(path)
    return path


def _run(original: Any, session: Any, *args: Any, **kwargs: Any) -> Any:
    results = original(session, *args, **kwargs)
    recording = _recording_of(session)
    if recording:
        with dump.recording(f"the runs of {recording.name}"):
            recording.count_run()
        tensors, recording.tensors = recording.tensors, None
        if tensors:
            with dump.recording(f"the tensors of {recording.name}"):
                tensors.record(session, original.__name__, args, kwargs, results)
    return results
