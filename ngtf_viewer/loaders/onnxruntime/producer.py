"""Finds the sessions in a folder. Files are told by their content, so any names and any subset will do."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.files.folder import Folder
from ngtf_viewer.files.log_lines import lines_with
from ngtf_viewer.files.source import Source
from ngtf_viewer.formats.onnx.model import is_onnx, read_model
from ngtf_viewer.loaders.agreement import disagreeing_files
from ngtf_viewer.loaders.log_files import possible_logs
from ngtf_viewer.loaders.onnxruntime import error_lines
from ngtf_viewer.loaders.onnxruntime.rules import RULES
from ngtf_viewer.loaders.producer import LoadContext, Producer, Recipe
from ngtf_viewer.loaders.stalls import stall_warning
from ngtf_viewer.model import CompiledGraph, DumpContents, Graph, GraphKind, Role
from ngtf_viewer.words import some

if TYPE_CHECKING:
    from ngtf_viewer.loaders.onnxruntime.session_parts import Session

T = TypeVar("T")
_SESSION_FOLDER = re.compile(r"onnxruntime_(\d+)/[^/]+")
_ASSIGNMENT = re.compile(rb'\s*\{.*"assignment"\s*:\s*\[', re.DOTALL)
_PROFILE = re.compile(
    rb'\s*\[\s*\{.*"(model_loading_\w+|session_initialization|[^"]*_kernel_time)"', re.DOTALL
)
# The runtime's own lines, and those of its Python binding.
_LOG_SIGNS = [
    b":onnxruntime:",
    b"ExecutionProvider",
    b"onnxruntime_providers_",
    b"ort::",
    *error_lines.KEYWORDS,
]
_LOG_LINE = re.compile(
    r"\[[VIWEF]:onnxruntime:|Specified provider '\w+' is not|Falling back to \['|::GetCapability, number of"
    r"| placed on \[|(?:Failed to load library|LoadLibrary failed|Error loading) .*onnxruntime_providers_"
    r"|AppendExecutionProvider_\w+: Failed| ort::(?:logging|execution_providers|ep): "
)
# The runtime lists all its own domains in a model that it saves.
_RUNTIME_DOMAIN = "com.microsoft.nchwc"
_TENSORFLOW_FILE = re.compile(r"\.(pb|pbtxt|meta)(\.gz)?$|tfevents")
_OTHERS_FILE = re.compile(rf"{_TENSORFLOW_FILE.pattern}|\.tflite(\.gz)?$")


def _kind(file: Source) -> str | None:
    if is_onnx(file):
        return "model"
    if _ASSIGNMENT.match(file.text_head[:512]) or file.basename == "assignment.json":
        return "assignment"
    if _PROFILE.match(file.text_head[:2048]):
        return "profile"
    lines = lines_with(file, _LOG_SIGNS) if possible_logs([file]) else ()
    is_log = any(_LOG_LINE.search(line) or error_lines.has_error(line) for line in lines)
    return "log" if is_log else None


def _load_folder(folder: Folder, context: LoadContext) -> DumpContents | None:
    folders: dict[str, list[Source]] = {}
    for file in folder.files:
        if found := _SESSION_FOLDER.fullmatch(file.name):
            folders.setdefault(found[1], []).append(file)
    if not folders:
        files = folder.top_level()
        kinds = set(map(_kind, files)) - {None}
        # A model that was converted from the graph beside it does not make the folder a session's.
        if not kinds or (kinds == {"model"} and any(_TENSORFLOW_FILE.search(file.name) for file in files)):
            return None
        # Nor does a line of the runtime's in another producer's log.
        if kinds <= {"model", "log"} and _is_others(files):
            return None
        return _dump(_sessions("0", files, context), context)
    from ngtf_viewer.loaders.onnxruntime.description import add_run_failures

    sessions = [each for id, files in folders.items() for each in _sessions(id, files, context)]
    add_run_failures(sessions, folder.top_level())
    return _dump(sessions, context)


def _is_others(files: list[Source]) -> bool:
    """Return whether another producer's graph is here, and no model with a log of its session."""
    from ngtf_viewer.loaders.onnxruntime.log import read_log

    logs = [file for file in files if _kind(file) == "log"]
    has_graph = any(_OTHERS_FILE.search(file.name) for file in files)
    return bool(logs) and has_graph and not (any(map(is_onnx, files)) and any(map(read_log, logs)))


def _load_file(source: Source, context: LoadContext) -> DumpContents | None:
    return _dump(_sessions("0", [source], context), context) if _kind(source) else None


def _dump(sessions: list["Session"], context: LoadContext) -> DumpContents:
    from ngtf_viewer.loaders.onnxruntime.session import compiled_graph

    if not sessions:
        raise NgtfViewerError(next(iter(context.gaps), f"{context.label}: holds no model and no placement"))
    graphs = [compiled_graph(session, context.warn) for session in sessions]
    dump = context.dump(PRODUCER.name, graphs)
    for session, graph in zip(sessions, graphs, strict=True):
        graph.kind = GraphKind.PARTITIONED if session.wants_acceleration else GraphKind.REWRITTEN
    return dump


def _sessions(id: str, files: list[Source], context: LoadContext) -> list["Session"]:
    from ngtf_viewer.loaders.onnxruntime import account
    from ngtf_viewer.loaders.onnxruntime.apart import with_their_logs
    from ngtf_viewer.loaders.onnxruntime.description import read_description
    from ngtf_viewer.loaders.onnxruntime.graph import tensor_graph
    from ngtf_viewer.loaders.onnxruntime.log import CUT_SHORT, SessionLog, read_log, without_repeats
    from ngtf_viewer.loaders.onnxruntime.profile import Profile, read_profile
    from ngtf_viewer.loaders.onnxruntime.providers import merged
    from ngtf_viewer.loaders.onnxruntime.same_run import accounts_of
    from ngtf_viewer.loaders.onnxruntime.session_parts import Session

    kinds = [(_kind(file) or _expected_kind(file), file) for file in files]

    def read_all(kind: str, read: Callable[[Source], T]) -> list[tuple[Source, T]]:
        found = []
        for file in (file for each, file in kinds if each == kind):
            try:
                found.append((file, read(file)))
            except NgtfViewerError as error:
                if isinstance(error.__cause__, ImportError):
                    raise
                context.leave_out(str(error))
        return found

    # The file of each part of the session.
    names: dict[str, str] = {}

    def only(part: str, found: list[tuple[Source, T]]) -> T | None:
        if not found:
            return None
        names[part] = found[-1][0].name
        if len(found) > 1:
            context.warn(f"{context.label}: of {some(file.name for file, _ in found)}, only the last is read")
        return found[-1][1]

    models = read_all("model", read_model)
    saved = [
        pair for pair in models if _RUNTIME_DOMAIN in pair[1].domains and pair[0].basename != "model.onnx"
    ]
    own = [
        (file, tensor_graph(model, file)) for file, model in models if all(file is not f for f, _ in saved)
    ]
    optimised = [(file, tensor_graph(model, file)) for file, model in saved]
    if not own and len(optimised) == 2:
        # The runtime saved the user's model too, if that was prepared for quantising.
        first, second = sorted(optimised, key=lambda pair: _stage(pair[1].graph))
        if _stage(first[1].graph) < _stage(second[1].graph):
            own, optimised = [first], [second]
    log_files = read_all("log", read_log)
    logs = without_repeats([(file, each) for file, found in log_files for each in found])
    assignments, profiles = (
        read_all("assignment", account.read_assignment),
        read_all("profile", read_profile),
    )
    for file, profile in profiles:
        if profile.stalls:
            context.warn(stall_warning(file.name, profile.stalls))
    for file, log in logs:
        if len(log.nodes) < log.stated_count:
            context.leave_out(f"the log lists {len(log.nodes):,} of {log.stated_count:,} placed nodes")
        elif log.is_begun and not log.is_initialised and log is logs[-1][1]:
            context.add_gap(f"{file.name} {CUT_SHORT}")
    if len(own) > 1 or len(logs) > 1:
        apart = [Session("", file.basename, model=graph) for file, graph in own]
        apart = with_their_logs(apart, [log for _, log in logs])
        if optimised or assignments or profiles or (logs and not all(each.log for each in apart)):
            context.warn(
                f"{context.label}: has files of several sessions, which are shown apart; to join them, put "
                "each session's in a folder named onnxruntime_0, onnxruntime_1 and so on"
            )
        apart += [Session("", file.basename, optimised=graph) for file, graph in optimised]
        apart += [Session("", file.basename, assignment=each) for file, each in assignments]
        apart += [
            Session("", file.basename, profile=each.nodes, timing=each.timing) for file, each in profiles
        ]
        for number, each in enumerate(apart):
            each.id = str(number) if id == "0" and "/" not in files[0].name else f"{id}.{number}"
        return apart
    session = Session(
        id, own[0][0].basename if own else None, only("model", own), only("optimised", optimised)
    )
    session.add_log(only("log", logs))
    session.assignment = only("assignment", assignments) or []
    session.profile, session.timing, _ = only("profile", profiles) or Profile([])
    for _, described in read_all("session", read_description):
        session.name, session.providers, session.count, lost, *_ = described
        # In the order in which they were asked for.
        order = [each._replace(library=None, cause=None) for each in lost]
        session.not_loaded = merged(order + session.not_loaded + lost)
    odd = disagreeing_files(accounts_of(session, names), context.add_gap)
    for part in (part for part, name in names.items() if name in odd):
        setattr(session, part, getattr(Session(id), part))
    if log_files and not (session.has_nodes or session.log or context.gaps):
        # Its warnings are still worth quoting.
        session.log = SessionLog()
    return [session] if session.has_nodes or session.log or session.not_loaded else []


def _stage(graph: Graph) -> tuple[int, int]:
    """Sort key: an optimised model has more ops of the runtime's own domains, or else fewer ops."""
    work = [node for node in graph if node.role is Role.COMPUTE]
    return sum("domain" in node.attrs for node in work), -len(work)


def _expected_kind(file: Source) -> str | None:
    """Guess a file's kind from its name, so that a damaged one is reported and not skipped."""
    if file.basename.endswith(".onnx"):
        return "model"
    return {"session.json": "session", "profile.json": "profile"}.get(file.basename)


def _trace_to(original: Graph, compiled: CompiledGraph) -> None:
    from ngtf_viewer.loaders.onnxruntime.optimised import trace_to_original

    trace_to_original(original, compiled)


def _judge_ending(dump: DumpContents, files: list[Source]) -> list[tuple[str, str]]:
    from ngtf_viewer.loaders.onnxruntime.ending import judge_ending

    return judge_ending(dump, files)


PRODUCER = Producer(
    "onnxruntime",
    _load_folder,
    _load_file,
    switches={
        "model": "the model's .onnx file in this folder",
        "modules": "--original and the model as PyTorch exported it",
        "optimised": "`ngtf-viewer capture`, or SessionOptions.optimized_model_filepath",
        "assignment": "`ngtf-viewer capture`",
        "reasons": "`ngtf-viewer capture`, or SessionOptions.log_severity_level = 0",
        "profile": "`ngtf-viewer capture --profile`, or SessionOptions.enable_profiling",
    },
    recipe=Recipe({}, {}),
    rules=RULES,
    noun="runtime",
    trace_to=_trace_to,
    judge_ending=_judge_ending,
)
