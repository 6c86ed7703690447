"""The checks for every producer: how the run ended, what it warned of, and whether it is one run."""

import re

from ngtf_viewer.files.folder import Folder
from ngtf_viewer.files.source import Source
from ngtf_viewer.loaders.failure_log import confirmed, failure_in, has_compiler_error, is_run_log, run_logs
from ngtf_viewer.loaders.log_warnings import quote_warnings
from ngtf_viewer.loaders.mixed import mixture_in
from ngtf_viewer.loaders.producer import LoadContext
from ngtf_viewer.loaders.recording_graphs import mark_recording_graphs
from ngtf_viewer.loaders.run_record import apply_outer_record, apply_record, is_record
from ngtf_viewer.model import Break, Cause, DumpContents
from ngtf_viewer.privacy import public_code, public_message

_IN_SESSION_FOLDER = re.compile(r"[a-z]+_\d+/[^/]+")


def check_file(dump: DumpContents, source: Source, context: LoadContext) -> None:
    logs = []
    if dump.failure or is_run_log(source):
        _judge_ending(dump, [source], context)
        logs = run_logs([source])
    quote_warnings(dump, logs, _own_errors(dump, [source], context))


def check_folder(dump: DumpContents, folders: list[Folder], context: LoadContext) -> None:
    """Add a run's ending, warnings and gaps to the dump. `folders` goes from outermost to loaded."""
    loaded = folders[-1]
    sessions = [file for file in loaded.files if _IN_SESSION_FOLDER.fullmatch(file.name) and is_run_log(file)]
    _judge_ending(dump, loaded.top_level(), context)
    dump.failure = dump.failure or failure_in(sessions, is_one_run=False)
    mark_recording_graphs(loaded, dump)
    if mixture := mixture_in(loaded, dump.producer):
        dump.gaps.insert(0, mixture)
    # A producer that looks into subfolders may have found its dump inside an archive's wrapping folder.
    inner = None if loaded.top_level() else loaded.only_subfolder()
    if inner:
        _judge_ending(dump, inner.top_level(), context)
    for folder in filter(None, [*reversed(folders), inner]):
        if record := next(filter(is_record, folder.files), None):
            apply_record(record, folder, dump)
            break
    else:
        apply_outer_record(folders[0], dump)
    top = (inner or loaded).top_level()
    in_sessions = [file for file in loaded.files if _IN_SESSION_FOLDER.fullmatch(file.name)]
    errors = _own_errors(dump, list({file.name: file for file in top + in_sessions}.values()), context)
    quote_warnings(dump, [*run_logs(top), *sessions], errors)
    # If the program caught the compiler's error, a good ending no longer shows that every cluster ran.
    if not (dump.can_fall_back or dump.failure) and has_compiler_error(loaded.top_level()):
        dump.can_fall_back = True


def _judge_ending(dump: DumpContents, files: list[Source], context: LoadContext) -> None:
    """Find the error that ended the run, or confirm the one that the loader found."""
    if dump.failure:
        dump.failure = confirmed(dump.failure, files)
    elif not context.has_read_ending:
        dump.failure = failure_in(files)


def _own_errors(dump: DumpContents, files: list[Source], context: LoadContext) -> list[tuple[str, str]]:
    """Let the producer judge the errors that only it knows. Return those that did not end the run."""
    judge = next((each.judge_ending for each in context.producers() if each.name == dump.producer), None)
    return judge(dump, files) if judge else []


def hide_private_text(dump: DumpContents) -> None:
    """Take home folders and secrets out of every text that quotes a log or names a file."""
    if dump.failure:
        dump.failure = dump.failure._replace(message=public_message(dump.failure.message))
    dump.gaps[:], dump.warnings[:] = map(public_message, dump.gaps), map(public_message, dump.warnings)
    for compiled in dump.graphs:
        compiled.remarks = [each._replace(text=public_message(each.text)) for each in compiled.remarks]
        compiled.not_compiled = list(map(public_message, compiled.not_compiled))
        compiled.breaks = list(map(_public_break, compiled.breaks))
        compiled.compilations = {
            name: [each._replace(causes=tuple(map(_public_cause, each.causes or ()))) for each in own]
            for name, own in compiled.compilations.items()
        }
        for facts in compiled.clusters.values():
            facts.fallback = facts.fallback and public_message(facts.fallback)
        compiled.not_loaded = [
            each._replace(cause=each.cause and public_message(each.cause)) for each in compiled.not_loaded
        ]
        if log := compiled.log:
            log.summary = log.summary and public_message(log.summary)
            log.refusals = {name: public_message(words) for name, words in log.refusals.items()}
        reasons = compiled.log.node_reasons if compiled.log else {}
        details = {each.detail: public_message(each.detail) for each in set(reasons.values()) if each.detail}
        for name, reason in reasons.items():
            if reason.detail and details[reason.detail] != reason.detail:
                reasons[name] = reason._replace(detail=details[reason.detail])


def _public_break(found: Break) -> Break:
    reason, explanation, *hints = map(public_message, (found.reason, found.explanation, *found.hints))
    code = public_code(found.code)
    return found._replace(reason=reason, code=code, explanation=explanation, hints=tuple(hints))


def _public_cause(cause: Cause) -> Cause:
    """Return a recompile's cause without private text. A value is hidden if its name suggests a secret."""
    lead = f"{cause.input}="
    values = (
        public_message(lead + each).removeprefix(lead) if isinstance(each, str) else each
        for each in cause.values
    )
    return cause._replace(values=tuple(values), subject=public_message(cause.subject))
