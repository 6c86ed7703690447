"""Copies ONNX Runtime's SessionOptions, so that the script's own are never changed."""

import functools
import os
import tempfile
import weakref
from typing import Any

from . import ort_log
from .onnx_wire import MODEL_GRAPH, field

# What these methods add is missing from the runtime's copy of the options, so their calls are repeated.
_REPEATED_METHODS = ("register_custom_ops_library", "add_provider", "add_provider_for_devices")
_calls: "weakref.WeakKeyDictionary[Any, list[Any]]" = weakref.WeakKeyDictionary()
# IR version 3, operator set 7, and a graph with only a name.
_EMPTY_MODEL = b"\x08\x03" + field(8, b"\x10\x07") + field(MODEL_GRAPH, field(2, b"empty"))
ERRORS_ONLY = 3


def watch(core: Any) -> None:
    """Remember each call that changes options, since they cannot be listed afterwards."""

    def remember_calls(method: Any) -> Any:
        @functools.wraps(method)
        def patched(options: Any, *args: Any, **kwargs: Any) -> Any:
            result = method(options, *args, **kwargs)
            _calls.setdefault(options, []).append((patched, args, kwargs))
            return result

        return patched

    for name in dir(core.SessionOptions):
        if name.startswith(("add_", "register_", "set_")):
            setattr(core.SessionOptions, name, remember_calls(getattr(core.SessionOptions, name)))


def fingerprint(options: Any) -> "tuple[Any, ...]":
    """Return a value that is equal for options that make the same session."""
    if options is None:
        return ()
    names = [name for name, each in vars(_native_class(options)).items() if isinstance(each, property)]
    calls = [(method.__name__, repr(args), repr(kwargs)) for method, args, kwargs in _calls.get(options, [])]
    return (*(str(getattr(options, name)) for name in names if name != "logid"), *calls)


def has_own_weights(options: Any) -> bool:
    """Return whether initializers were added to the options.

    Such options point into the script's memory, so they must not be kept for later sessions.
    """
    return options is not None and any("initializer" in call[0].__name__ for call in _calls.get(options, []))


def _native_class(options: Any) -> type:
    return next(each for each in type(options).__mro__ if "logid" in vars(each))


def copy(core: Any, options: Any) -> Any:
    """Copy SessionOptions. The class has no copy method, so an empty session makes the copy."""
    if options is None:
        return core.SessionOptions()
    with ort_log.lock:
        own = options.enable_profiling, options.log_severity_level
        options.enable_profiling, options.log_severity_level = False, ERRORS_ONLY
        try:
            copied = core.InferenceSession(options, _EMPTY_MODEL, False, False).session_options
        finally:
            options.enable_profiling, options.log_severity_level = own
    copied.enable_profiling, copied.log_severity_level = own
    for method, args, kwargs in _calls.get(options, []):
        if method.__name__ in _REPEATED_METHODS:
            # The runtime warns that the copy has the provider's settings already.
            with tempfile.TemporaryDirectory() as scratch, ort_log.diverted(os.path.join(scratch, "log.txt")):
                method(copied, *args, **kwargs)
    return copied


def entry(options: Any, key: str) -> "str | None":
    try:
        return str(options.get_session_config_entry(key))
    except RuntimeError:
        return None


def set_default(options: Any, key: str, value: str) -> None:
    if entry(options, key) is None:
        options.add_session_config_entry(key, value)
