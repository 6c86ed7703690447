"""Runs each recorder when the script imports its module."""

import os
import sys
from importlib import import_module
from types import ModuleType
from typing import Any

from . import RECORDERS, dump, process


def start() -> None:
    if not dump.read_settings():
        return
    dump.mark_start()
    process.forget_parent()
    _hide_our_flags()
    _let_script_default_log_level()
    waiting: "dict[str, list[str]]" = {}
    for name, recorder, flag in RECORDERS:
        if flag is None or dump.wants(flag):
            waiting.setdefault(name, []).append(recorder)
    # A .pth file may have imported a module already.
    for name in [each for each in waiting if each in sys.modules]:
        _run(waiting.pop(name), name, "after_import", sys.modules[name])
    sys.meta_path.insert(0, _Finder(waiting))


def _hide_our_flags() -> None:
    """Keep a script's `os.environ.setdefault("XLA_FLAGS", ...)` working. Native code still sees our value."""
    for name in [*dump.settings["lists"], dump.TORCH_TRACE]:
        ours = dump.settings["switches"].get(name)
        if ours and os.environ.get(name) == ours:
            del os.environ[name]
            os.putenv(name, ours)


def _let_script_default_log_level() -> None:
    """Keep a script's `os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", ...)` working.

    From that, `switches` learns which lines the script wants to see.
    """
    ours, set_default = dump.settings["switches"].get(dump.LOG_LEVEL), os.environ.setdefault

    def patched(key: str, value: str) -> str:
        if key == dump.LOG_LEVEL and os.environ.get(key) == ours:
            os.environ[key] = dump.settings["own_log_level"] or value
        return set_default(key, value)

    os.environ.setdefault = patched  # type: ignore[method-assign]


def _run(recorders: "list[str]", name: str, function: str, *arguments: ModuleType) -> None:
    for recorder in recorders:
        with dump.recording(f"{name} ({recorder})"):
            found = getattr(import_module(f"{__package__}.{recorder}"), function, None)
            if found:
                found(*arguments)


class _Finder:
    """Lets the other finders find a watched module, and wraps its loader."""

    def __init__(self, waiting: "dict[str, list[str]]") -> None:
        self._waiting = waiting
        self._asking: "set[str]" = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        # Another tool's finder may ask all finders in turn, as this one does.
        if name not in self._waiting or name in self._asking:
            return None
        self._asking.add(name)
        try:
            finders = [each for each in sys.meta_path if hasattr(each, "find_spec")]
            spec: Any = next(filter(None, (each.find_spec(name, path, target) for each in finders)), None)
        finally:
            self._asking.discard(name)
        if spec and spec.origin and hasattr(spec.loader, "exec_module"):
            spec.loader = _Loader(spec, self._waiting)
        return spec


class _Loader:
    """Stands in for a module's loader until the module runs. Looking for a module runs no recorder."""

    def __init__(self, spec: Any, waiting: "dict[str, list[str]]") -> None:
        self._spec, self._loader, self._waiting = spec, spec.loader, waiting

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        name = self._spec.name
        if self._spec.loader is self:
            self._spec.loader = module.__loader__ = self._loader
        _run(self._waiting.get(name, []), name, "before_import", module)
        self._loader.exec_module(module)
        # A module may put another in its own place.
        _run(self._waiting.pop(name, []), name, "after_import", sys.modules.get(name, module))
