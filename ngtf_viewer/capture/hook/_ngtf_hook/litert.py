"""Records each LiteRT interpreter: its model, its delegates' partitions and, if asked, its tensors."""

import functools
import os
import warnings
import weakref
from contextlib import suppress
from typing import Any, Callable

from . import dump, litert_folder, litert_model, litert_tensors

_WHAT = "a LiteRT interpreter"
_TENSORS = "a LiteRT interpreter's tensors"
# The count of runs is saved after each of the first runs, since a process may end without cleaning up.
_RUNS_SAVED_AT_ONCE = 100


def after_import(module: Any) -> None:
    create, allocate, invoke = (
        getattr(module.Interpreter, name) for name in ("__init__", "allocate_tensors", "invoke")
    )

    @functools.wraps(create)
    def patched_create(interpreter: Any, *args: Any, **kwargs: Any) -> None:
        create(interpreter, *args, **kwargs)
        if not litert_folder.is_paused():
            with dump.recording(_WHAT):
                code = getattr(create, "__wrapped__", create).__code__
                arguments = dict(zip(code.co_varnames[1 : code.co_argcount], args), **kwargs)
                _start(interpreter, module, arguments)

    @functools.wraps(allocate)
    def patched_allocate(interpreter: Any, *args: Any, **kwargs: Any) -> Any:
        result = allocate(interpreter, *args, **kwargs)
        session = getattr(interpreter, "_ngtf_session", None)
        if session and not session.runs:
            with dump.recording(_WHAT):
                session.save_partitions(interpreter)
        return result

    @functools.wraps(invoke)
    def patched_invoke(interpreter: Any, *args: Any, **kwargs: Any) -> Any:
        return _run(interpreter, None, {}, lambda: invoke(interpreter, *args, **kwargs))

    module.Interpreter.__init__ = patched_create
    module.Interpreter.allocate_tensors, module.Interpreter.invoke = patched_allocate, patched_invoke
    if hasattr(module, "Delegate"):
        _watch_loading(module.Delegate)
    if hasattr(module, "SignatureRunner"):
        call = module.SignatureRunner.__call__

        @functools.wraps(call)
        def patched_call(self: Any, **inputs: Any) -> Any:
            return _run(getattr(self, "_interpreter", None), self, inputs, lambda: call(self, **inputs))

        module.SignatureRunner.__call__ = patched_call


def _watch_loading(delegate_class: Any) -> None:
    """Note each delegate that fails to load, since scripts often catch that and go on with the CPU."""
    load = delegate_class.__init__

    @functools.wraps(load)
    def patched_load(delegate: Any, library: Any, *args: Any, **kwargs: Any) -> None:
        try:
            load(delegate, library, *args, **kwargs)
        except (OSError, ValueError, AttributeError) as error:
            name = os.path.basename(str(library))
            litert_folder.NOT_LOADED[name] = str(error).strip() or f"{name} found no device"
            raise
        # A script may try several libraries until one loads.
        litert_folder.NOT_LOADED.clear()

    delegate_class.__init__ = patched_load


def _start(interpreter: Any, module: Any, arguments: "dict[str, Any]") -> None:
    path, content = arguments.pop("model_path", None), arguments.pop("model_content", None)
    if path:
        with open(path, "rb") as file:
            content = file.read()
    folder = litert_folder.for_interpreter(content)
    if folder:
        name = os.path.basename(os.fsdecode(path)) if path else None
        session = interpreter._ngtf_session = _Session(folder, name, module, arguments)
        session.save()
        weakref.finalize(interpreter, session.finish)


class _Session:
    """What is recorded of one interpreter.

    It never holds the native interpreter, which refuses to run while anything else refers to it.
    """

    def __init__(self, folder: str, name: "str | None", module: Any, arguments: "dict[str, Any]") -> None:
        self.folder, self.name, self.module, self.arguments = folder, name, module, arguments
        self.given_delegates = list(map(_delegate_name, arguments.pop("experimental_delegates", None) or []))
        self.delegates = list(self.given_delegates)
        self.runs = 0
        self.runs_by_subgraph: "dict[int, int]" = {}
        self._process = os.getpid()

    def save(self) -> None:
        litert_folder.save_session(self.folder, self.name, self.delegates, self.runs_by_subgraph)

    def finish(self) -> None:
        if self.runs > _RUNS_SAVED_AT_ONCE and self._process == os.getpid():
            with suppress(OSError):
                self.save()

    def save_partitions(self, interpreter: Any) -> None:
        self._save_ops("ops_details.json", litert_tensors.ops_details(interpreter))

    def save_other_partitions(self, subgraph: int) -> None:
        """Save the partitions of a subgraph other than the first.

        An interpreter lists only its first subgraph, so a second one is given a reordered model.
        """
        if self.given_delegates:
            dump.note(
                f"the partitions of the other signatures of {os.path.basename(self.folder)} are unknown, as "
                f"{' and '.join(self.given_delegates)} must not be applied a second time"
            )
            return
        with open(os.path.join(self.folder, "model.tflite"), "rb") as file:
            model = litert_model.with_first_subgraph(file.read(), subgraph)
        with litert_folder.paused(), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            second = self.module.Interpreter(**dict(self.arguments, model_content=model))
        second.allocate_tensors()
        self._save_ops(f"subgraph_{subgraph}_ops_details.json", litert_tensors.ops_details(second))

    def _save_ops(self, name: str, ops: "list[dict[str, Any]]") -> None:
        litert_folder.save_json(self.folder, name, ops)
        resolver = getattr(self.arguments.get("experimental_op_resolver_type"), "name", "AUTO")
        if not self.delegates and any(op["op_name"] == "DELEGATE" for op in ops):
            self.delegates += ["XNNPACK"] if resolver in ("AUTO", "BUILTIN") else []
            self.delegates += ["Flex"] if any(op["op_name"].startswith("Flex") for op in ops) else []
        self.save()


def _delegate_name(delegate: Any) -> str:
    library = getattr(getattr(delegate, "_library", None), "_name", None)
    return os.path.basename(library) if library else type(delegate).__name__


def _run(interpreter: Any, runner: Any, named: "dict[str, Any]", call: Callable[[], Any]) -> Any:
    """Make the script's call. `runner` is its signature runner, if any, and `named` that one's inputs."""
    session = getattr(interpreter, "_ngtf_session", None)
    if session is None:
        return call()
    first = None
    if not session.runs and dump.wants("tensors"):
        # If the inputs cannot be read, the call is wrong too, and raises its own error.
        with dump.recording(_TENSORS), suppress(ValueError, KeyError):
            first = litert_tensors.FirstCall(session, interpreter, runner, named)
    result = call()
    session.runs += 1
    subgraph = getattr(runner, "_subgraph_index", 0)
    session.runs_by_subgraph[subgraph] = runs = session.runs_by_subgraph.get(subgraph, 0) + 1
    if subgraph and runs == 1:
        with dump.recording(_WHAT):
            session.save_other_partitions(subgraph)
    if session.runs == 1:
        with dump.recording(_WHAT):
            session.save_partitions(interpreter)
        if first:
            with dump.recording(_TENSORS):
                first.record()
        elif dump.wants("tensors"):
            dump.note(f"`--tensors` could not read the inputs of {os.path.basename(session.folder)}")
    elif runs <= _RUNS_SAVED_AT_ONCE:
        with suppress(OSError):
            session.save()
    return result
