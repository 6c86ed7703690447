"""Sorts the files of the passes into graphs."""

from collections.abc import Hashable
from typing import NamedTuple

from ngtf_viewer.files.source import Source
from ngtf_viewer.loaders.producer import LoadContext
from ngtf_viewer.loaders.tensorflow.graph_file import read_all
from ngtf_viewer.loaders.xla.convention import cluster_jit_calls
from ngtf_viewer.loaders.xla.files import BEFORE_MARKING, MARKING, PASSES, PassFile
from ngtf_viewer.loaders.xla.log import GraphLog, XlaLog
from ngtf_viewer.model import CompiledGraph, Evidence, Graph, GraphKind, Pass, Role


class LoggedGraph(NamedTuple):
    compiled: CompiledGraph
    log: GraphLog


def read_graphs(files: dict[PassFile, Source], log: XlaLog | None, context: LoadContext) -> list[LoggedGraph]:
    """Return one graph for each that XLA considered clustering, with the number of its marking pass as id."""
    passes = {file: _lazy_pass(file, source, context) for file, source in files.items()}
    logs = {
        file.number: graph
        for graph in (log.graphs if log else ())
        for file in graph.files
        if file.name in (BEFORE_MARKING, MARKING)
    }
    if log and logs and files.keys() <= log.files:
        runs = {n: [passes[file] for file in graph.files if file in passes] for n, graph in logs.items()}
    else:
        runs = _pair_by_content(passes, context)
    graphs = []
    for number, run in sorted(runs.items()):
        early = [each for each in run if each.name == BEFORE_MARKING]
        if final := next(
            (each for each in run[len(early) :] + early if each.try_graph(context.leave_out)), None
        ):
            compiled = CompiledGraph(str(number), run, final, kind=GraphKind.PARTITIONED)
            compiled.placement_evidence = Evidence.full_if(final not in early)
            graphs.append(LoggedGraph(compiled, logs.get(number, GraphLog())))
    if not graphs:
        next(iter(passes.values())).graph  # noqa: B018 (raises what is wrong with the file)
    return graphs


def _lazy_pass(file: PassFile, source: Source, context: LoadContext) -> Pass:
    return Pass(file.name, lambda: cluster_jit_calls(read_all(source, context)[0]))


def _interface(pass_: Pass, context: LoadContext) -> Hashable:
    """Return the graph's inputs and outputs, which identify it across passes."""
    graph = pass_.try_graph(context.leave_out) or Graph({})
    return frozenset(node.name for node in graph if node.role in (Role.INPUT, Role.OUTPUT))


def _pair_by_content(passes: dict[PassFile, Pass], context: LoadContext) -> dict[int, list[Pass]]:
    """Group pass files by graph, matching on inputs and outputs where the files' numbers disagree.

    A graph without candidates skips marking, so the counters of the later passes can run ahead.
    """
    by_name: dict[str, dict[int, Pass]] = {name: {} for name in PASSES}
    for file in sorted(passes):
        by_name[file.name][file.number] = passes[file]
    leading = by_name[BEFORE_MARKING] | by_name[MARKING] or next(filter(None, by_name.values()))
    runs: dict[int, list[Pass]] = {number: [] for number in sorted(leading)}
    for name, numbered in by_name.items():
        if name in (BEFORE_MARKING, MARKING) or numbered.keys() == leading.keys():
            for number, each in numbered.items():
                runs[number].append(each)
            continue
        waiting = list(numbered.values())
        for number, run in runs.items():
            wanted = _interface(leading[number], context)
            found = next((at for at, each in enumerate(waiting) if _interface(each, context) == wanted), None)
            if found is not None:
                run.append(waiting[found])
                del waiting[: found + 1]
    return runs
