"""The dump layout that the nGraph bridge and OpenVINO-TensorFlow share: `<pass>_NNNN.pbtxt`."""

import re
from dataclasses import replace
from typing import NamedTuple

from ngtf_viewer.files.folder import Folder
from ngtf_viewer.files.source import Source
from ngtf_viewer.formats.graphdef.containers import looks_like_graph, text_kind
from ngtf_viewer.loaders.bridge import log_facts
from ngtf_viewer.loaders.bridge.log import BridgeLog
from ngtf_viewer.loaders.producer import Convention, LoadContext
from ngtf_viewer.loaders.tensorflow.graph_file import as_function, lazy_pass
from ngtf_viewer.loaders.tensorflow.producer import find_original
from ngtf_viewer.model import CompiledGraph, DumpContents, Graph, Node, Pass
from ngtf_viewer.words import natural

_PASS_FILE = r"([a-z][a-z_]*)_(\d{4,}(?:_\d{4,})?)\.pb(?:txt)?"
_SNAPSHOTS = ["precapture", "captured"]
_PASSES = ["unmarked", "replaced_modifier", "marked", "clustered", "declustered", "encapsulated", "tracked"]
_ENCAPSULATE_OPS = ("NGraphEncapsulate", "_nGraphEncapsulate")
# The names of the files that a bridge writes into the working directory.
SCATTERED = (
    rf"({'|'.join([*_SNAPSHOTS, *_PASSES, 'cataloged', 'ngraphssigns_optimized'])})(_\d{{4,}})+\.(pbtxt|dot)"
    r"|(ngraph|ovtf)_cluster_\d+\w*\.(pbtxt|pb|dot|xml|bin)"
)


class Bridge(NamedTuple):
    producer: str
    # The word in attribute and file names.
    prefix: str

    def convention(self) -> Convention:
        return Convention(self._annotate, self._attach_bodies)

    def _annotate(self, node: Node) -> bool:
        attrs = node.attrs
        encapsulates = node.op in _ENCAPSULATE_OPS and f"{self.prefix}_cluster" in attrs
        cluster = attrs.get(f"{self.prefix}_cluster" if encapsulates else f"_{self.prefix}_cluster")
        marked = attrs.get(f"_{self.prefix}_marked_for_clustering") is True
        if cluster is None and not marked:
            return f"_{self.prefix}_backend" in attrs
        node.cluster = None if cluster is None else str(cluster)
        node.encapsulates, node.marked = encapsulates, marked
        static = attrs.get(f"_{self.prefix}_static_inputs")
        if isinstance(static, tuple):
            node.static_inputs = tuple(index for index in static if isinstance(index, int))
        return True

    def _attach_bodies(self, graph: Graph, context: LoadContext) -> None:
        for cluster in [node.cluster for node in graph if node.encapsulates and node.cluster]:
            name = f"{self.prefix}_cluster_{cluster}"
            file = context.sibling(f"{name}.pbtxt") or context.sibling(f"{name}.pb")
            if name in graph.functions:
                graph.bodies[cluster] = graph.functions[name]
                for node in graph.functions[name]:
                    # Grappler builds rename a fetched node, and leave an IdentityN under its name.
                    if renamed := re.fullmatch(r"(.+)_ngraph/_\d+", node.name):
                        node.named_after = renamed[1]
            elif file:
                # A body has no bodies of its own, so it must not look for them.
                alone = replace(context, sibling=lambda name: None)
                if body := lazy_pass(name, file, alone).try_graph(context.leave_out):
                    graph.bodies[cluster] = as_function(body)


def _pass_files(folder: Folder) -> dict[str, dict[str, Source]]:
    """By graph id and pass. An unknown pass counts if it is a graph beside a known one."""
    found: dict[str, dict[str, Source]] = {}
    for match, file in folder.matching(_PASS_FILE):
        is_body = match[1].endswith("_cluster")
        if match[1] in _SNAPSHOTS + _PASSES or (not is_body and looks_like_graph(file)):
            found.setdefault(match[2], {})[match[1]] = file
    known = [graph_id for graph_id, files in found.items() if files.keys() & {*_SNAPSHOTS, *_PASSES}]
    return {graph_id: found[graph_id] for graph_id in sorted(known, key=natural)}


def by_op(ops_by_inputs: dict[tuple[int, ...], str]) -> dict[str, tuple[int, ...]]:
    return {op: inputs for inputs, ops in ops_by_inputs.items() for op in ops.split()}


def load_folder(folder: Folder, context: LoadContext, bridge: Bridge) -> DumpContents | None:
    files = _pass_files(folder)
    log = log_facts.read_logs(folder.top_level(), keep_placements=not files)
    if not files:
        return load_log(log, context, bridge, folder)
    graphs = _graphs(files, context)
    if any(compiled.original is None for compiled in graphs):
        original = _other_graph(folder, files, context)
        for compiled in graphs:
            compiled.original = compiled.original or original
    dump = context.dump(bridge.producer, graphs)
    log_facts.apply_log(log, dump)
    # A disabled bridge dumps each graph before its first pass, and then nothing.
    names = {name for passes in files.values() for name in passes}
    stopped_at_once = names == {"precapture", "unmarked"} and not dump.failure
    dump.disabled = (log.disabled and names <= {"precapture", "unmarked"}) or stopped_at_once
    return dump


def _other_graph(folder: Folder, files: dict[str, dict[str, Source]], context: LoadContext) -> Pass | None:
    ours = {file.name for passes in files.values() for file in passes.values()}
    others = [f for f in folder.top_level() if f.name not in ours and not re.search(r"_cluster_\d+", f.name)]
    return find_original(others, context)


def load_log(
    log: BridgeLog, context: LoadContext, bridge: Bridge, folder: Folder | None = None
) -> DumpContents | None:
    """A dump of which only the log is left."""
    graphs = log_facts.graphs_from_log(log)
    if not log.is_the_bridges:
        return None
    original = _other_graph(folder, {}, context) if folder else None
    for compiled in graphs:
        compiled.original = original
    if not graphs:
        only = original or Pass("log", lambda: Graph({}))
        graphs = [CompiledGraph("0", [only], only, settled=False)]
    dump = context.dump(bridge.producer, graphs)
    log_facts.apply_log(log, dump)
    dump.disabled = log.disabled and not log.blocks
    context.warn(f"{context.label}: no pass was dumped, so all that is known comes from the log")
    return dump


def load_log_file(source: Source, context: LoadContext, bridge: Bridge) -> DumpContents | None:
    if text_kind(source):
        return None  # A graph, which need not be searched for a log's lines.
    return load_log(log_facts.read_logs([source], keep_placements=True), context, bridge)


def _graphs(files: dict[str, dict[str, Source]], context: LoadContext) -> list[CompiledGraph]:
    _warn_of_truncation(files, context)
    graphs: list[CompiledGraph] = []
    unreadable: list[Pass] = []
    snapshots: list[Pass] = []
    for graph_id, sources in files.items():
        passes = {name: lazy_pass(name, source, context) for name, source in sources.items()}
        # Each session captures the user's graph anew, under a number of its own.
        snapshots = [passes.pop(name) for name in _SNAPSHOTS if name in passes] or snapshots
        ordered = [passes.pop(name) for name in _PASSES if name in passes] + list(passes.values())
        if compiled := _compiled(graph_id, ordered, context):
            compiled.snapshots, compiled.original = snapshots, next(iter(snapshots), None)
            graphs.append(compiled)
        else:
            unreadable += ordered
    if graphs:
        return graphs
    # With no pass to show, the captured graph is all there is. LoadContext a damaged file raises its error.
    left = snapshots or unreadable
    return [CompiledGraph(next(reversed(files)), left, left[-1], settled=False)]


def _compiled(graph_id: str, passes: list[Pass], context: LoadContext) -> CompiledGraph | None:
    named = {each.name: each for each in passes}
    early = [named[name] for name in reversed(_PASSES[:4]) if name in named]
    settled = [each for each in passes if each not in early]
    final = next((each for each in settled + early if each.try_graph(context.leave_out)), None)
    if final is None:
        return None
    if final.name == "clustered":
        context.warn(
            f"graph {graph_id}: the dump stops at `clustered`, so small clusters have yet to be dropped"
        )
    marking_pass = named.get("clustered") or named.get("marked")
    return CompiledGraph(graph_id, passes, final, marking_pass=marking_pass, settled=final in settled)


def _warn_of_truncation(files: dict[str, dict[str, Source]], context: LoadContext) -> None:
    """Name a file that the run did not finish, and keep it from passing for a smaller graph."""
    sources = [source for passes in files.values() for source in passes.values() if ".pbtxt" in source.name]
    unfinished = [source for source in sources if not _has_footer(source)]
    if len(unfinished) == len(sources):
        return
    for passes in files.values():
        for name, source in list(passes.items()):
            if source in unfinished:
                del passes[name]
                if lazy_pass(name, source, context).try_graph(context.leave_out):
                    context.leave_out(f"{source.label}: the file is truncated after a node; it is left out")


def _has_footer(source: Source) -> bool:
    """The bridge ends every graph with its versions."""
    footer = re.compile(rb"versions:?\s*[{<][^}>]*[}>]")
    with source.open() as stored:
        stored.seek(max(0, source.size - 256))
        if footer.search(stored.read()):
            return True
    previous = b""
    for chunk in source.text_chunks():
        if footer.search(previous[-256:] + chunk):
            return True
        previous = chunk
    return False
