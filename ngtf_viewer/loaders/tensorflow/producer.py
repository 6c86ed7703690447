"""Plain TensorFlow: one graph file, a SavedModel, or a folder of graphs such as Grappler's passes."""

import os
import re
from collections.abc import Iterable

from ngtf_viewer.files.folder import Folder
from ngtf_viewer.files.source import Source, open_source
from ngtf_viewer.formats.graphdef.containers import is_run_metadata, looks_like_graph
from ngtf_viewer.loaders.grappler import files as grappler_files
from ngtf_viewer.loaders.grappler import folder as grappler
from ngtf_viewer.loaders.producer import LoadContext, Producer
from ngtf_viewer.loaders.tensorflow.cut_files import without_cut_files
from ngtf_viewer.loaders.tensorflow.graph_file import lazy_pass, read_all
from ngtf_viewer.loaders.tensorflow.partitions import are_partitions, join_partitions
from ngtf_viewer.model import CompiledGraph, DumpContents, Evidence, Graph, Pass
from ngtf_viewer.words import some

# Many users silence TensorFlow, which would silence the compiler's verbose lines too.
SHOW_INFO_LINES = {"TF_CPP_MIN_LOG_LEVEL": "0"}
_EXTENSION = re.compile(r"(\.(pbtxt|pb|txt|meta))?(\.gz)?$")


def _stem(source: Source) -> str:
    return _EXTENSION.sub("", source.basename) or source.basename


def _single(graph_id: str, name: str, graph: Graph) -> CompiledGraph:
    compiled = CompiledGraph.of_one_pass(graph_id, name, graph)
    # Nodes that are marked but in no cluster show that clustering has yet to happen.
    if any(node.marked and node.cluster is None for node in graph):
        compiled.marking_pass, compiled.placement_evidence = compiled.final, Evidence.PARTIAL
    return compiled


def _dump(graphs: list[CompiledGraph], context: LoadContext) -> DumpContents:
    """Build the dump, for the first producer whose attributes appear in the graphs."""
    return context.dump(next(iter(context.seen), "tensorflow"), graphs)


def _described(dump: DumpContents | None, files: list[Source], context: LoadContext) -> DumpContents | None:
    for name in list(context.seen):
        if dump and (describe := context.conventions()[name].describe):
            for compiled in dump.graphs:
                describe(compiled, files)
    return dump


def load_file(source: Source, context: LoadContext) -> DumpContents | None:
    return _described(_file_dump(source, context), [], context)


def _file_dump(source: Source, context: LoadContext) -> DumpContents:
    graphs = read_all(source, context)
    numbered = re.fullmatch(r"([a-z_]+)_(\d{4}(?:_\d{4})?)", _stem(source))
    if numbered and len(graphs) == 1:
        return _dump([_single(numbered[2], numbered[1], graphs[0])], context)
    return _dump([_single(str(index), _stem(source), graph) for index, graph in enumerate(graphs)], context)


def _graph_files(files: Iterable[Source]) -> dict[str, Source]:
    """Return the graph files by stem, so that a graph saved both as text and as binary counts once."""
    found: dict[str, Source] = {}
    for file in files:
        if _stem(file) not in found and (file.basename.endswith(".meta") or looks_like_graph(file)):
            found[_stem(file)] = file
    return found


def graph_source(location: str | os.PathLike[str]) -> Source:
    """A graph's file, which may be named by its SavedModel's folder."""
    inside = (os.path.join(location, name) for name in ("saved_model.pb", "saved_model.pbtxt"))
    return open_source(next(filter(os.path.isfile, inside), location))


def load_folder(folder: Folder, context: LoadContext) -> DumpContents | None:
    return _described(_folder_dump(folder, context), folder.top_level(), context)


def _folder_dump(folder: Folder, context: LoadContext) -> DumpContents | None:
    for _, saved_model in folder.matching(r"saved_model\.pb(txt)?"):
        return _file_dump(saved_model, context)
    if optimised := grappler.load_graphs(folder, context):
        return _dump(optimised, context)
    files = _graph_files(folder.top_level())
    if len(files) <= 1:
        return _file_dump(next(iter(files.values())), context) if files else None
    numbered = {stem: file for stem, file in files.items() if re.match(r"\d+[_-]", stem)}
    if len(numbered) > 1:
        order = [
            lazy_pass(stem, file, context) for stem, file in without_cut_files(numbered, context).items()
        ]
        final = next((each for each in reversed(order) if each.try_graph(context.leave_out)), order[-1])
        original = order[0] if order[0].name == next(iter(numbered)) else None
        return _dump([CompiledGraph("0", order, final, original)], context)
    # Event files without a graph are common, so one unreadable file is no reason to stop.
    passes = [lazy_pass(stem, file, context) for stem, file in files.items()]
    readable = [each for each in passes if each.try_graph(context.warn)] or passes
    if are_partitions(graphs := [each.graph for each in readable]):
        return _dump([_single("0", "partitions", join_partitions(graphs))], context)
    return _dump([_single(each.name, each.name, each.graph) for each in readable], context)


# TensorFlow dumps these by itself at some log levels, after it has optimised the graph.
_RUNTIMES_DUMPS = ("pflr_", "before_grouping_", "after_grouping_", "after_group_")


def find_original(files: Iterable[Source], context: LoadContext) -> Pass | None:
    """The user's own graph, if it is the only one among the files that the producer did not write."""
    if context.has_original:
        return None
    unknown = (file for file in files if not grappler_files.FILE_NAME.fullmatch(file.name))
    found = _graph_files(file for file in unknown if not file.basename.startswith(_RUNTIMES_DUMPS))
    found = {stem: file for stem, file in found.items() if not is_run_metadata(file)}
    plain = {stem: file for stem, file in found.items() if not re.search(r"\.meta$|tfevents", file.name)}
    candidates = list((plain or found).values())
    if len(candidates) > 1:
        names = some(file.name for file in candidates)
        context.warn(f"{context.label}: cannot tell which of {names} is your graph; name it with --original")
    return lazy_pass("original", candidates[0], context) if len(candidates) == 1 else None


PRODUCER = Producer("tensorflow", load_folder, load_file)
