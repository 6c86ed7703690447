"""From files to the model. A producer is a module or package here, and one entry in `registry`."""

import os
from collections.abc import Callable

from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.files.folder import Folder
from ngtf_viewer.files.foreign import foreign_content, refuse_by_signature
from ngtf_viewer.files.source import Source, from_file
from ngtf_viewer.loaders.failure_log import confirmed, has_compiler_error
from ngtf_viewer.loaders.mixed import mixture_in
from ngtf_viewer.loaders.producer import LoadContext
from ngtf_viewer.loaders.recording_graphs import mark_recording_graphs
from ngtf_viewer.loaders.registry import conventions, producers
from ngtf_viewer.loaders.run_record import apply_record, is_record
from ngtf_viewer.model import DumpContents, Pass
from ngtf_viewer.words import natural, some


def load_dump(opened: Folder | Source, original: Folder | Source | None = None) -> DumpContents:
    context = LoadContext(producers, conventions(), opened.label, has_original=original is not None)
    dump = _load_folder(opened, context) if isinstance(opened, Folder) else _load_file(opened, context)
    for compiled in dump.graphs:
        # Loaders meet clusters in any order, and outputs must not depend on that.
        compiled.clusters = {id: compiled.clusters[id] for id in sorted(compiled.clusters, key=natural)}
    if original is not None:
        own = load_dump(original)
        context.warnings += own.warnings
        graph = (own.graphs[-1].original or own.graphs[-1].final).graph
        given = Pass("original", lambda: graph)
        for compiled in dump.graphs:
            compiled.original = given
    return dump


def _load_file(source: Source, context: LoadContext) -> DumpContents:
    refuse_by_signature(source)
    context.sibling = _finder_beside(source)
    dumps = (producer.load_file(source, context) for producer in producers() if producer.load_file)
    # The last producer says what is wrong with a file that nobody knows.
    dump = next(filter(None, dumps))
    dump.failure = dump.failure and confirmed(dump.failure, [source])
    return dump


def _finder_beside(source: Source) -> Callable[[str], Source | None]:
    def find(name: str) -> Source | None:
        path = source.path and "/" not in name and source.path.parent / name
        return from_file(path) if path and os.path.isfile(path) else None

    return find


def _load_folder(outermost: Folder, context: LoadContext) -> DumpContents:
    folder: Folder | None = outermost
    tried = []
    while folder:
        tried.append(folder)
        for file in folder.files:
            file.on_damage = context.leave_out
        context.sibling = {file.name.removesuffix(".gz"): file for file in folder.top_level()}.get
        dumped = Folder(folder.label, [file for file in folder.files if not is_record(file)])
        for producer in producers():
            if dump := producer.load_folder(dumped, context):
                _check_run(dump, tried)
                return dump
        # Archives usually wrap their content in one more folder.
        folder = folder.only_subfolder()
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


def _check_run(dump: DumpContents, folders: list[Folder]) -> None:
    """Add what holds for every producer. `folders` leads from the outermost to the one that was loaded."""
    dump.failure = dump.failure and confirmed(dump.failure, folders[-1].top_level())
    mark_recording_graphs(folders[-1], dump)
    if mixture := mixture_in(folders[-1], dump.producer):
        dump.gaps.insert(0, mixture)
    # A producer that looks into subfolders may have found its dump inside an archive's wrapping folder.
    inner = None if folders[-1].top_level() else folders[-1].only_subfolder()
    for folder in filter(None, [*reversed(folders), inner]):
        if record := next(filter(is_record, folder.files), None):
            apply_record(record, folder, dump)
            break
    # If the program caught the compiler's error, a good ending no longer shows that every cluster ran.
    if not (dump.can_fall_back or dump.failure) and has_compiler_error(folders[-1].top_level()):
        dump.can_fall_back = True
