"""From files to the model. A producer is a module or package here, and one entry in `registry`."""

import os
import re
from collections.abc import Callable

from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.files.folder import Folder
from ngtf_viewer.files.foreign import encoding_error, foreign_content, refuse_by_signature
from ngtf_viewer.files.source import Source, from_file
from ngtf_viewer.loaders.producer import LoadContext
from ngtf_viewer.loaders.registry import conventions, producers
from ngtf_viewer.loaders.run_check import check_file, check_folder, hide_private_text
from ngtf_viewer.loaders.run_record import is_record, with_unfinished_capture
from ngtf_viewer.model import DumpContents, GraphKind, Pass
from ngtf_viewer.words import natural, some

_TEXT_NAME = re.compile(r"([a-z]+_\d+/)?[^/]*\.(txt|log|out|err|pbtxt|json|ir|csv)(\.gz)?")


def load_dump(opened: Folder | Source, original: Folder | Source | None = None) -> DumpContents:
    context = LoadContext(producers, conventions, opened.label, has_original=original is not None)
    dump = _load_folder(opened, context) if isinstance(opened, Folder) else _load_file(opened, context)
    for compiled in dump.graphs:
        # Loaders meet clusters in any order, and outputs must not depend on that.
        compiled.clusters = {id: compiled.clusters[id] for id in sorted(compiled.clusters, key=natural)}
    if original is not None:
        own = load_dump(original)
        context.warnings += own.warnings
        graph = (own.graphs[-1].original or own.graphs[-1].final).graph
        given = Pass("original", lambda: graph)
        trace_to = next((each.trace_to for each in producers() if each.name == own.producer), None)
        for compiled in dump.graphs:
            if trace_to and own.producer == dump.producer:
                trace_to(graph, compiled)
            compiled.original = given
    for compiled in dump.graphs:
        if compiled.kind is GraphKind.REWRITTEN and len(compiled.original_and_passes()) == 1:
            compiled.kind = GraphKind.MODEL
    hide_private_text(dump)
    return dump


def _load_file(source: Source, context: LoadContext) -> DumpContents:
    refuse_by_signature(source)
    context.sibling = _finder_beside(source)
    dumps = (producer.load_file(source, context) for producer in producers() if producer.load_file)
    # The last producer says what is wrong with a file that nobody knows.
    dump = next(filter(None, dumps))
    check_file(dump, source, context)
    return dump


def _finder_beside(source: Source) -> Callable[[str], Source | None]:
    def find(name: str) -> Source | None:
        path = source.path and "/" not in name and source.path.parent / name
        return from_file(path) if path and os.path.isfile(path) else None

    return find


def _load_folder(outermost: Folder, context: LoadContext) -> DumpContents:
    outermost = with_unfinished_capture(outermost)
    folder: Folder | None = outermost
    tried = []
    while folder:
        tried.append(folder)
        for file in folder.files:
            file.on_damage = context.leave_out
        context.sibling = {file.name.removesuffix(".gz"): file for file in folder.top_level()}.get
        dumped = Folder(
            folder.label,
            _without_unreadable_text([file for file in folder.files if not is_record(file)], context),
        )
        for producer in producers():
            if dump := producer.load_folder(dumped, context):
                check_folder(dump, tried, context)
                return dump
        # Archives usually wrap their content in one more folder.
        folder = folder.only_subfolder()
    if context.gaps:
        raise NgtfViewerError(context.gaps[0].removesuffix("; it is left out"))
    subfolders = {file.name.partition("/")[0]: None for file in outermost.files if "/" in file.name}
    if foreign := next(filter(None, (foreign_content(each.files) for each in tried)), None):
        elsewhere = f". If there is a dump in {some(subfolders)}, name that"
        is_one_of_several = foreign.startswith("holds") and len(subfolders) > 1
        raise NgtfViewerError(f"{outermost.label}: {foreign}{elsewhere if is_one_of_several else ''}")
    state = "holds no graph and no compiler's log" if outermost.files else "is empty"
    advice = (
        f"if the dump is in {some(subfolders)}, name that"
        if subfolders
        else "`ngtf-viewer capture` makes a dump"
    )
    raise NgtfViewerError(f"{outermost.label}: the folder {state}; {advice}")


def _without_unreadable_text(files: list[Source], context: LoadContext) -> list[Source]:
    """Drop text files in unsupported encodings, with a gap, so that they are not silently ignored."""
    errors = {file.name: encoding_error(file) for file in files if _TEXT_NAME.fullmatch(file.name)}
    for error in filter(None, errors.values()):
        context.leave_out(f"{error}; it is left out")
    return [file for file in files if not errors.get(file.name)]
