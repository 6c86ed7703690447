"""Writes the folder of one ONNX Runtime session."""

import mmap
import os
import shutil
import sys
import tempfile
import weakref
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Callable, Iterator, NamedTuple

from . import dump, onnx_wire, ort_log, ort_options
from .counts import Counts
from .ort_second_session import SecondSession
from .ort_tensors import Tensors

# Any other provider may compile its nodes, and then the runtime cannot save the optimised model.
_NODE_BY_NODE = {f"{name}ExecutionProvider" for name in ("CPU", "CUDA", "ROCM", "Azure")}
_ASSIGNMENT = "session.record_ep_graph_assignment_info"
_CHANGED_OPTIONS = ("log_severity_level", "logid", "enable_profiling", "profile_file_prefix")


class Failure(NamedTuple):
    """An attempt to make a session, after which the runtime tries again with fewer providers."""

    requested: "tuple[str, ...]"
    error: str
    # Removes what was recorded of the attempt.
    discard: Callable[[], None]


def _return_freed_memory() -> None:
    """Have glibc return freed memory to the system, since the next session may not reuse the pieces."""
    with suppress(ImportError, OSError, AttributeError, TypeError):
        import ctypes

        ctypes.CDLL(None).malloc_trim(0)


class Recording:
    """Records one session.

    A second session gives the log and the optimised model, leaving the script's session undisturbed. With a
    provider that compiles, the script's session is logged instead, since compiling twice is slow and renames
    the partitions.
    """

    default_severity = 2

    def __init__(
        self,
        core: Any,
        session: Any,
        providers: Any,
        provider_options: Any = None,
        disabled_optimizers: Any = None,
    ) -> None:
        self._own_options = session._sess_options
        self._path = session._model_path and os.fsdecode(session._model_path)
        self._options = options = ort_options.copy(core, self._own_options)
        self._second = SecondSession(core, options, providers, provider_options, disabled_optimizers)
        self._own_values = {name: getattr(options, name) for name in _CHANGED_OPTIONS}
        self._requested = [each if isinstance(each, str) else each[0] for each in providers or ()]
        has_others = getattr(options, "has_providers", bool)()
        self._may_compile = has_others or not _NODE_BY_NODE.issuperset(self._requested)
        self._available = list(core.get_available_providers())
        # The attempt that this session replaces, and this one's own failure.
        self.replaced: "Failure | None" = None
        self.failure: "Failure | None" = None
        self._folder, self._directory, self._pid = dump.new_folder("onnxruntime"), os.getcwd(), os.getpid()
        self.name = os.path.basename(self._folder)
        self.counts = Counts(self._file("session.json"))
        self._profiled_session: Any = None
        self._take_back_note: Callable[[], None] = lambda: None
        self.tensors: "Tensors | None" = None
        self._is_onnx = False
        self._second_error: "str | None" = None
        ort_options.set_default(options, _ASSIGNMENT, "1")
        own_severity = options.log_severity_level
        self._least_shown = self.default_severity if own_severity < 0 else own_severity
        self._logs_itself = self._may_compile and ort_log.can_divert()
        if self._logs_itself and self._least_shown > 0:
            options.log_severity_level, options.logid = 0, options.logid + ort_log.MARK
        self.profile_is_ours = dump.wants("profile") and not options.enable_profiling
        if self.profile_is_ours:
            options.enable_profiling, options.profile_file_prefix = True, self._file("profile")

    def _file(self, name: str) -> str:
        return os.path.join(self._folder, name)

    def _describe(self, providers: "list[str]") -> None:
        name = os.path.basename(self._path) if self._path else None
        requested, error = self.replaced[:2] if self.replaced else (self._requested, None)
        content: "dict[str, Any]" = {"name": name, "providers": providers, "runs": 0, "sessions": 1}
        content.update(requested=requested, available=self._available, error=error)
        dump.write_json(self._file("session.json"), content)

    @contextmanager
    def creating(self, session: Any) -> Iterator[None]:
        """Have the script's session made with our copy of its options."""
        with dump.recording(f"the model of {self.name}"):
            self._describe(self._requested)
            if self._path:
                self._is_onnx = self._save_file(self._path, "model.onnx")
            else:
                self._is_onnx = self._save(session._model_bytes, "model.onnx")
        if self._is_onnx and not self._may_compile:
            # The second session is gone before the script's is made, so the weights are in memory once.
            try:
                self._save_optimised(session)
            except Exception as error:  # It is only news if the script's session does not fail too.
                self._second_error = f"{type(error).__name__}: {error}"
            _return_freed_memory()
        session._sess_options = self._options
        try:
            with ExitStack() as stack:
                if self._logs_itself:
                    stack.enter_context(ort_log.diverted(self._file("log.txt"), self._least_shown))
                yield
        except BaseException as error:
            session._sess_options = self._own_options
            with dump.recording(f"the error of {self.name}"):
                self.counts.set_once("creation_error", str(error) or type(error).__name__)
            take_back = dump.note(f"ONNX Runtime could not create the session of {self.name}: {error}")

            def discard() -> None:
                take_back()
                shutil.rmtree(self._folder)

            self.failure = Failure(tuple(self._requested), str(error), discard)
            raise
        with dump.recording(self.name):
            for name, value in self._own_values.items():
                if getattr(session._sess_options, name) == getattr(self._options, name):
                    setattr(session._sess_options, name, value)

    def _save_file(self, path: str, name: str) -> bool:
        with open(path, "rb") as file:
            return self._save(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), name)

    def _save(self, model: Any, name: str) -> bool:
        if model[4:8] == b"ORTM":
            raise ValueError("it is in the .ort format; run the script on the .onnx file")
        stripped = onnx_wire.without_weights(model)
        with open(self._file(name), "wb") as file:
            file.write(stripped)
        return True

    def start(self, session: Any) -> None:
        """Record what is known once the script's session exists."""
        self._describe(list(session.get_providers()))
        if self._options.enable_profiling:
            self._profiled_session = session._sess
            self._take_back_note = dump.note(
                f"the profile of {self.name} is lost, as its process ended abruptly"
            )
        weakref.finalize(session, self.finish)
        # A process of `multiprocessing` ends without the usual exit handlers.
        if "multiprocessing.util" in sys.modules:
            sys.modules["multiprocessing.util"].Finalize(session, self.finish, exitpriority=0)
        with dump.recording(f"the partitions of {self.name}"):
            self._save_assignment(session)
        if self._second_error:
            dump.note(f"`capture` could not record the optimised model of {self.name}: {self._second_error}")
        if self._is_onnx and dump.wants("tensors"):
            self.tensors = Tensors(session, self._folder, self._second)

    def _save_assignment(self, session: Any) -> None:
        if hasattr(session, "get_provider_graph_assignment_info"):
            parts = [
                {"provider": part.ep_name, "nodes": [[node.name, node.op_type] for node in part.get_nodes()]}
                for part in session.get_provider_graph_assignment_info()
            ]
            dump.write_json(self._file("assignment.json"), {"assignment": parts})
        elif self._may_compile:
            dump.note(f"the members of the partitions of {self.name} need ONNX Runtime 1.24 or later")

    def _save_optimised(self, session: Any) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            with ort_log.diverted(os.path.join(scratch, "log.txt")):
                options = self._second.options()
                # With the weights apart, a model of over 2 GB can be saved too.
                options.add_session_config_entry(
                    "session.optimized_model_external_initializers_file_name", "weights"
                )
                # Packing the weights for the kernels would copy them, and this session never runs.
                options.add_session_config_entry("session.disable_prepacking", "1")
            options.log_severity_level = 0 if ort_log.can_divert() else ort_options.ERRORS_ONLY
            options.optimized_model_filepath = path = os.path.join(scratch, "optimized.onnx")
            with ort_log.diverted(self._file("log.txt")):
                self._second.create(options, self._path or session._model_bytes)
            self._save_file(path, "optimized.onnx")

    @property
    def needs_own_session(self) -> bool:
        """Whether a repeat must be recorded too, as this session has not run and so has an empty profile."""
        return self._options.enable_profiling and not self.counts.totals["runs"]

    def is_profiling(self, session: Any) -> bool:
        return self._profiled_session is not None and self._profiled_session is session._sess

    def keep_profile(self, path: str) -> None:
        self._profiled_session = None
        if path:
            with dump.recording(f"the profile of {self.name}"):
                keep = shutil.move if self.profile_is_ours else shutil.copyfile
                keep(os.path.join(self._directory, path), self._file("profile.json"))
        self._take_back_note()

    def finish(self, session: Any = None) -> None:
        """Save the profile, unless `session` is only a repeat of the profiled one."""
        with dump.recording(self.name):
            if (
                self._profiled_session
                and self._pid == os.getpid()
                and (not session or self.is_profiling(session))
            ):
                self.keep_profile(self._profiled_session.end_profiling())
