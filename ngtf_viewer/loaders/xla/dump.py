"""Joins the parts of an XLA dump: the clustering passes, the modules and the log."""

import re

from ngtf_viewer.files.folder import Folder
from ngtf_viewer.files.source import Source
from ngtf_viewer.formats.hlo.pasted import has_header, is_module
from ngtf_viewer.loaders import failure_log
from ngtf_viewer.loaders.log_files import possible_logs
from ngtf_viewer.loaders.producer import LoadContext
from ngtf_viewer.loaders.tensorflow.cut_files import without_cut_files
from ngtf_viewer.loaders.tensorflow.producer import find_original
from ngtf_viewer.loaders.xla import execution, gaps, jax_log, names, passes, processes, reasons
from ngtf_viewer.loaders.xla.files import MODULE_OR_FUNCTION_FILE, OWN_FILE, PassFile, is_dumped, pass_file
from ngtf_viewer.loaders.xla.hlo.folder import read_lone_module, read_modules
from ngtf_viewer.loaders.xla.hlo.names import traced_name, xla_spelling
from ngtf_viewer.loaders.xla.hlo.one_run import check_one_run
from ngtf_viewer.loaders.xla.hlo.tensorflow_graphs import function_graphs
from ngtf_viewer.loaders.xla.hlo.to_model import add_modules
from ngtf_viewer.loaders.xla.log import XlaLog, function_name, read_log
from ngtf_viewer.loaders.xla.module_keys import keys_by_module
from ngtf_viewer.model import ClusterFacts, CompiledGraph, DumpContents, Failure, GraphKind, Pass, Ran, Role

_DUMP_SWITCHES = {
    "kernels": "XLA_FLAGS=--xla_dump_to=DIR",
    "memory": "XLA_FLAGS=--xla_dump_to=DIR, and keep the files on buffers and live ranges",
}
_MODULE_SWITCHES = {
    "times": "`capture --profile`, or put a profile with kernel events into the folder",
    **_DUMP_SWITCHES,
}


def load_dump(folder: Folder, files: dict[PassFile, Source], context: LoadContext) -> DumpContents | None:
    """`files` are the passes at the top of the folder."""
    subfolders = processes.process_folders(folder)
    if not subfolders:
        return _load_one_process(folder, files, context)
    if len(subfolders) == 1 and not any(is_dumped(file.name) for file in folder.top_level()):
        return _load_alone(processes.as_one_process(folder, *subfolders.values()), context)
    dump = processes.load_processes(folder, subfolders, _load_alone, context)
    if dump:
        dump.failure, context.has_read_ending = _failure(folder.top_level()), True
    return dump


def _load_alone(folder: Folder, context: LoadContext) -> DumpContents | None:
    files = {file: source for source in folder.top_level() if (file := pass_file(source.name))}
    return _load_one_process(folder, files, context)


def _load_one_process(
    folder: Folder, files: dict[PassFile, Source], context: LoadContext
) -> DumpContents | None:
    others = [file for file in folder.top_level() if not MODULE_OR_FUNCTION_FILE.match(file.name)]
    logs = [log for log in map(read_log, possible_logs(others)) if (log.files if files else log.functions)]
    logs.sort(key=lambda log: len(log.files ^ files.keys()))
    log = next(iter(logs), None)
    dump = context.dump("xla", [])
    for other in logs[1:]:
        dump.warn(f"{other.source.label}: is left out, since {logs[0].source.name} fits the dump")
        others.remove(other.source)
    if files:
        _add_clustering(dump, files, others, log, context)
    graphs = function_graphs(folder, context)
    modules = read_modules(folder, graphs, log, context)
    jax_compilations = jax_log.read_compilations(possible_logs(others))
    jax_log.add_compile_times(modules, jax_compilations)
    check_one_run(modules, log, jax_compilations, context)
    shown = {traced_name(module.name) or "" for module in modules}
    if log:
        execution.add_execution(dump, log, shown)
    if not dump.graphs:
        dump.switches, dump.can_fall_back = _MODULE_SWITCHES, False
    else:
        lacking = {"memory": _DUMP_SWITCHES["memory"]} if modules else _DUMP_SWITCHES
        dump.switches = {**dump.switches, **lacking}
    add_modules(dump, modules, keys_by_module(modules, jax_compilations, others))
    dump.failure, context.has_read_ending = _failure(others), True
    for traced, own in graphs.items():
        if traced not in shown and traced.startswith("__"):
            _add_function_without_module(dump, traced, own[0], log)
    return dump if dump.graphs else None


def load_module(source: Source, context: LoadContext) -> DumpContents:
    """Load HLO text, or refuse StableHLO."""
    if not is_module(source):
        raise source.error(
            "this is StableHLO, the MLIR that XLA has yet to compile, and only HLO is read; call .compile() "
            "first, as in jax.jit(f).lower(x).compile().as_text()"
        )
    dump = context.dump("xla", [])
    if not has_header(source):
        dump.warn(f"{source.label}: has no `HloModule` line, so it does not show donated inputs or devices")
    dump.switches = _DUMP_SWITCHES
    add_modules(dump, [read_lone_module(source)])
    return dump


def _add_clustering(
    dump: DumpContents,
    files: dict[PassFile, Source],
    others: list[Source],
    log: XlaLog | None,
    context: LoadContext,
) -> None:
    graphs = passes.read_graphs(without_cut_files(files, context), log, context)
    if not graphs:
        return
    names.name_graphs(graphs)
    dump.graphs += [graph.compiled for graph in graphs]
    dump.has_log = log is not None
    dump.gaps += gaps.find_gaps(set(files), graphs, log)
    lists_refusals = log and any(refusal.op for graph in log.graphs for refusal in graph.refusals.values())
    for compiled, graph_log in graphs:
        if lists_refusals and graph_log.files and compiled.settled:
            compiled.log = reasons.placement_log(compiled.final.graph, graph_log)
        compiled.clusters = {node.cluster: ClusterFacts() for node in compiled.final.graph if node.cluster}
    last = next((each for each in reversed(dump.graphs) if not each.setup), dump.graphs[-1])
    last.original = find_original((file for file in others if not OWN_FILE.match(file.name)), context)


def _add_function_without_module(dump: DumpContents, traced: str, original: Pass, log: XlaLog | None) -> None:
    """Show TensorFlow's graph of a function that XLA refused, or whose module was not dumped."""
    graph, name = original.try_graph(dump.leave_out), function_name(traced)
    if graph is None:
        return
    for node in graph:
        node.cluster = None if node.role in (Role.INPUT, Role.OUTPUT) else name
    compilations = log.functions[traced].compilations if log and traced in log.functions else []
    facts = ClusterFacts(function=name, compilations=compilations or None)
    if log and not compilations:
        facts.ran, facts.fallback = Ran.NO, "could not be compiled"
    failure = dump.failure
    if log and traced not in log.functions and not failure:
        dump.add_gap(f"{name} has a graph, but no module and no line in {log.source.name}")
    if failure and (traced in xla_spelling(failure.message) or failure.node in graph.nodes):
        dump.failure = failure._replace(cluster=name)
    graph_id = traced.rpartition("_")[2]
    compiled = CompiledGraph(f"f{graph_id}", [original], original, clusters={name: facts}, name=name)
    compiled.kind = GraphKind.FUNCTION
    dump.graphs.append(compiled)


def _failure(files: list[Source]) -> Failure | None:
    """Return the run's failure. One at a cluster's launcher is reported as the cluster's."""
    failure = failure_log.failure_in(files)
    if failure and (launcher := re.fullmatch(r"(cluster_\d+)_\d+/\w+", failure.node or "")):
        return failure._replace(cluster=launcher[1], node=None)
    return failure
