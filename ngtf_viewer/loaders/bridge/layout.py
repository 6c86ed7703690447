"""The dump layout that the nGraph bridge and OpenVINO-TensorFlow share: `<pass>_NNNN.pbtxt`."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from ngtf_viewer.files.folder import Folder
from ngtf_viewer.files.source import Source
from ngtf_viewer.formats.graphdef.containers import looks_like_graph, text_kind
from ngtf_viewer.loaders.bridge import cut_files, gaps, log_facts, names
from ngtf_viewer.loaders.bridge.log import BridgeLog
from ngtf_viewer.loaders.bridge.log_choice import choose_log
from ngtf_viewer.loaders.bridge.names import PASSES, SNAPSHOTS
from ngtf_viewer.loaders.producer import Convention, LoadContext
from ngtf_viewer.loaders.tensorflow.graph_file import as_function, lazy_pass
from ngtf_viewer.loaders.tensorflow.producer import find_original
from ngtf_viewer.model import CompiledGraph, DumpContents, Graph, Node, Pass
from ngtf_viewer.words import natural, some

_ENCAPSULATE_OPS = ("NGraphEncapsulate", "_nGraphEncapsulate")
SCATTERED = names.SCATTERED


class Bridge(NamedTuple):
    producer: str
    # The word in attribute and file names.
    prefix: str
    # Adds whether the clusters ran, from the log and the files beside it.
    add_runs: Callable[[DumpContents, BridgeLog, Folder], None] | None = None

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
            spellings = (f"{name}.pbtxt", f"{name}.pb", f"{self.prefix}_cluster__{cluster:0>4}.pbtxt")
            file = next(filter(None, map(context.sibling, spellings)), None)
            if name in graph.functions:
                graph.bodies[cluster] = graph.functions[name]
                for node in graph.functions[name]:
                    # Grappler builds rename a fetched node, and leave an IdentityN under its name.
                    if renamed := re.fullmatch(r"(.+)_ngraph/_\d+", node.name):
                        node.named_after = renamed[1]
            elif file and cut_files.is_cut(file):
                _leave_out_cut(file, context)
            elif file:
                # A body has no bodies of its own, so it must not look for them.
                alone = replace(context, sibling=lambda name: None)
                if body := lazy_pass(name, file, alone).try_graph(context.leave_out):
                    graph.bodies[cluster] = as_function(body)


def _pass_files(folder: Folder) -> dict[str, dict[str, Source]]:
    """By graph id and pass. An unknown pass counts if it is a graph beside a known one."""
    found: dict[str, dict[str, Source]] = {}
    for match, file in folder.matching(names.PASS_FILE):
        if match[1] in SNAPSHOTS + PASSES or (not names.is_body(match[1]) and looks_like_graph(file)):
            found.setdefault(match[2], {})[match[1]] = file
    known = [graph_id for graph_id, files in found.items() if files.keys() & {*SNAPSHOTS, *PASSES}]
    return {graph_id: found[graph_id] for graph_id in sorted(known, key=natural)}


def by_op(ops_by_inputs: dict[tuple[int, ...], str]) -> dict[str, tuple[int, ...]]:
    return {op: inputs for inputs, ops in ops_by_inputs.items() for op in ops.split()}


def load_folder(folder: Folder, context: LoadContext, bridge: Bridge) -> DumpContents | None:
    files = _pass_files(folder)
    if not files:
        return _load_log(folder, context, bridge)
    graphs = _graphs(files, context)
    if any(compiled.original is None for compiled in graphs):
        original = _other_graph(folder, files, context)
        for compiled in graphs:
            compiled.original = compiled.original or original
    dump = context.dump(bridge.producer, graphs)
    bodies = {str(int(match[1])): file for match, file in folder.matching(names.BODY_FILE)}
    for file in filter(cut_files.is_cut, bodies.values()):
        _leave_out_cut(file, context)
    log = _fitting_log(folder, files, dump)
    log_facts.apply_log(log, dump)
    # A disabled bridge dumps each graph before its first pass, and then nothing.
    passes = {name for name, _ in gaps.pass_keys(files)}
    stopped_at_once = passes == names.BEFORE_ANY_WORK and not dump.failure
    dump.disabled = (log.disabled and passes <= names.BEFORE_ANY_WORK) or stopped_at_once
    dump.gaps += gaps.find_gaps(dump, log, files, set(bodies))
    if bridge.add_runs:
        bridge.add_runs(dump, log, folder)
    return dump


def _fitting_log(folder: Folder, files: gaps.PassFiles, dump: DumpContents) -> BridgeLog:
    """Return the log of the run that wrote the passes, or an empty one in place of another run's."""

    def misfit(log: BridgeLog) -> int:
        unnamed = set(gaps.pass_keys(files)) - log.dumped.keys()
        undescribed = log_facts.graphs_without_summary(log, dump.graphs)
        return len(unnamed) + len(undescribed) + gaps.is_disabled_beside_passes(log, files)

    log = choose_log(folder.top_level(), keep_placements=False, misfit=misfit)
    _pass_on_notes(log, dump)
    if gaps.is_disabled_beside_passes(log, files):
        dump.gaps.append("the log says that the bridge was disabled, so the passes are from another run")
        return BridgeLog(keep_placements=False)
    # A graph that the log never reaches has a gap of its own.
    reached = [each for each in dump.graphs if not log.dumped or (each.final.name, each.id) in log.dumped]
    undescribed = log_facts.graphs_without_summary(log, reached)
    if undescribed and not log.unfinished_block:
        dump.gaps.append(
            f"no summary in the log fits graph {some(undescribed)}, so it is cut or from another run"
        )
        if len(undescribed) == sum(compiled.settled for compiled in reached):
            return BridgeLog(keep_placements=False)
    return log


def _pass_on_notes(log: BridgeLog, dump: DumpContents) -> None:
    for note in log.notes:
        dump.warn(f"{dump.label}: {note}")
    for error in log.damage:
        dump.leave_out(error)


def _other_graph(folder: Folder, files: dict[str, dict[str, Source]], context: LoadContext) -> Pass | None:
    ours = {file.name for passes in files.values() for file in passes.values()}
    others = [f for f in folder.top_level() if f.name not in ours and not re.search(r"_cluster_\d+", f.name)]
    return find_original(others, context)


def _load_log(
    folder: Folder, context: LoadContext, bridge: Bridge, is_lone: bool = False
) -> DumpContents | None:
    """Load a dump of which only the log is left."""
    log = choose_log(folder.top_level(), keep_placements=True, misfit=lambda log: 0)
    graphs = log_facts.graphs_from_log(log)
    if not log.is_the_bridges:
        return None
    original = _other_graph(folder, {}, context) if not is_lone else None
    for compiled in graphs:
        compiled.original = original
    if not graphs:
        only = original or Pass("log", lambda: Graph({}))
        graphs = [CompiledGraph("0", [only], only, settled=False)]
    dump = context.dump(bridge.producer, graphs)
    log_facts.apply_log(log, dump)
    dump.disabled = log.disabled and not log.blocks
    _pass_on_notes(log, dump)
    dump.gaps += gaps.find_gaps(dump, log, {}, set())
    if bridge.add_runs:
        bridge.add_runs(dump, log, folder)
    context.warn(f"{context.label}: no pass was dumped, so all that is known comes from the log")
    return dump


def load_log_file(source: Source, context: LoadContext, bridge: Bridge) -> DumpContents | None:
    if text_kind(source):
        name = source.basename.removesuffix(".gz")
        is_the_bridges = re.fullmatch(names.SCATTERED, name)
        if is_the_bridges and cut_files.is_cut(source):
            context.leave_out(cut_files.cut_message(source))
        return None  # A graph, which need not be searched for a log's lines.
    alone = Folder(source.label, [replace(source, name=source.basename)])
    return _load_log(alone, context, bridge, is_lone=True)


def _graphs(files: dict[str, dict[str, Source]], context: LoadContext) -> list[CompiledGraph]:
    cut = _cut_passes(files)
    # With nothing whole to show, what is left of the files is better than an error.
    keeps_cut = len(cut) == len(gaps.pass_keys(files))
    graphs: list[CompiledGraph] = []
    unreadable: list[Pass] = []
    snapshots: list[Pass] = []
    snapshots_of_rank: dict[str, list[Pass]] = {}
    for graph_id, sources in files.items():
        passes = {}
        for name, source in sources.items():
            if source in cut:
                _leave_out_cut(source, context, keeps_cut)
            if keeps_cut or source not in cut:
                passes[name] = lazy_pass(name, source, context)
        # Each session captures the user's graph anew, under a number of its own.
        if captured := [passes.pop(name) for name in SNAPSHOTS if name in passes]:
            snapshots_of_rank[names.rank(graph_id)] = captured
        snapshots = snapshots_of_rank.get(names.rank(graph_id), [])
        ordered = [passes.pop(name) for name in PASSES if name in passes] + list(passes.values())
        if compiled := _compiled(graph_id, ordered, context):
            compiled.snapshots, compiled.original = snapshots, next(iter(snapshots), None)
            compiled.settled &= not keeps_cut
            graphs.append(compiled)
        else:
            unreadable += ordered
    if graphs:
        return graphs
    # With no pass to show, the captured graph is all there is. Reading a damaged file raises its error.
    left = next(reversed(snapshots_of_rank.values()), unreadable)
    return [CompiledGraph(next(reversed(files)), left, left[-1], settled=False)]


def _compiled(graph_id: str, passes: list[Pass], context: LoadContext) -> CompiledGraph | None:
    named = {each.name: each for each in passes}
    early = [named[name] for name in reversed(PASSES[:4]) if name in named]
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


def _cut_passes(files: gaps.PassFiles) -> list[Source]:
    texts = [source for passes in files.values() for source in passes.values() if ".pbtxt" in source.name]
    unfinished = [source for source in texts if not cut_files.is_whole(source)]
    return unfinished if len(unfinished) < len(texts) or any(map(cut_files.is_cut, texts)) else []


def _leave_out_cut(source: Source, context: LoadContext, is_kept: bool = False) -> None:
    # A file that is cut inside a node has a better message of its own, with the line.
    alone = replace(context, sibling=lambda name: None, warnings=[])
    if lazy_pass(source.name, source, alone).try_graph(context.leave_out) is not None:
        context.leave_out(
            cut_files.cut_message(source) + ("" if is_kept else " after a node; it is left out")
        )
