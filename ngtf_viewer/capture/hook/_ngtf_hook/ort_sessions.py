"""Patches ONNX Runtime's InferenceSession, so that each distinct session is recorded in a folder."""

import functools
import hashlib
import os
import sys
import threading
import weakref
from contextlib import ExitStack, suppress
from typing import Any, Callable

from . import dump, ort_options
from .ort_recording import Failure, Recording

_RUN_METHODS = ("run", "run_async", "run_with_ort_values", "run_with_iobinding", "run_with_ortvaluevector")
_recordings: "weakref.WeakKeyDictionary[Any, Recording]" = weakref.WeakKeyDictionary()
_by_fingerprint: "dict[tuple[Any, ...], Recording]" = {}
_failures: "weakref.WeakKeyDictionary[Any, Failure]" = weakref.WeakKeyDictionary()
_locks: "dict[tuple[int, Any], Any]" = {}
# Only a small file can be rewritten without a new modification time, so no more is hashed.
_MAX_HASHED_FILE = 1 << 20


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
    fingerprint = failure = None
    # A subclass may be unhashable.
    with dump.recording("an ONNX Runtime session"), suppress(TypeError):
        failure = _failures.pop(session, None)
        if failure:
            failure.discard()
    # A model that cannot be read has none, and is recorded for the runtime's error.
    with dump.recording("an ONNX Runtime session"), suppress(OSError):
        if not ort_options.has_own_weights(session._sess_options):
            fingerprint = (*_fingerprint(session, args, kwargs), failure and failure.requested)
    # Of threads that make the same session at once, only the first records it.
    with _locks.setdefault((os.getpid(), fingerprint), threading.RLock()) if fingerprint else ExitStack():
        earlier = _by_fingerprint.get(fingerprint or ())
        if earlier is None or earlier.needs_own_session:
            return _create_recorded(core, original, session, fingerprint, failure, args, kwargs)
    result = original(session, *args, **kwargs)
    with dump.recording(earlier.name):
        _recordings[session] = earlier
        earlier.counts.add("sessions")
    return result


def _create_recorded(
    core: Any,
    original: Any,
    session: Any,
    fingerprint: Any,
    replaced: "Failure | None",
    args: Any,
    kwargs: Any,
) -> Any:
    recording = None
    with dump.recording("an ONNX Runtime session"):
        recording = Recording(core, session, *args, **kwargs)
    if recording is None:
        return original(session, *args, **kwargs)
    recording.replaced = replaced
    try:
        with recording.creating(session):
            result = original(session, *args, **kwargs)
    finally:
        if recording.failure:
            with suppress(TypeError):
                _failures[session] = recording.failure
    with dump.recording(recording.name):
        _recordings[session] = recording
        recording.start(session)
        if fingerprint:
            _by_fingerprint[fingerprint] = recording
    return result


def _fingerprint(session: Any, args: Any, kwargs: Any) -> "tuple[Any, ...]":
    """Return a value that is equal for sessions of the same model, options and providers."""
    content, file = session._model_bytes, None
    if session._model_path:
        status = os.stat(session._model_path)
        file = os.path.abspath(session._model_path), status.st_size, status.st_mtime_ns
        with open(session._model_path, "rb") as model:
            content = model.read(_MAX_HASHED_FILE)
    options = ort_options.fingerprint(session._sess_options)
    return file, hashlib.sha256(content).digest(), options, repr(args), repr(kwargs)


def _reset(original: Any, session: Any, *args: Any, **kwargs: Any) -> Any:
    recording = _recording_of(session)
    if recording:
        del _recordings[session]
        recording.finish(session)
    return original(session, *args, **kwargs)


def _end_profiling(original: Any, session: Any) -> Any:
    recording = _recording_of(session)
    if recording and recording.profile_is_ours:
        return ""  # What the runtime returns when profiling is off.
    path = original(session)
    if recording and recording.is_profiling(session):
        recording.keep_profile(path)
    return path


def _run(original: Any, session: Any, *args: Any, **kwargs: Any) -> Any:
    try:
        results = original(session, *args, **kwargs)
    except Exception as error:
        # The script may catch it, and the runtime does not log every error.
        recording = _recording_of(session)
        if recording:
            with dump.recording(f"the error of {recording.name}"):
                recording.counts.set_once("run_error", str(error) or type(error).__name__)
        raise
    recording = _recording_of(session)
    if recording:
        with dump.recording(f"the runs of {recording.name}"):
            recording.counts.add("runs")
        tensors, recording.tensors = recording.tensors, None
        if tensors:
            with dump.recording(f"the tensors of {recording.name}"):
                tensors.record(session, original.__name__, args, kwargs, results)
    return results
