"""TensorFlow's XLA auto-clustering."""

import re
from collections.abc import Hashable

from ngtf_viewer.files.folder import Folder
from ngtf_viewer.files.log_lines import log_lines_with
from ngtf_viewer.files.source import Source
from ngtf_viewer.loaders import failure_log
from ngtf_viewer.loaders.producer import Convention, LoadContext, Producer, Recipe
from ngtf_viewer.loaders.tensorflow.graph_file import lazy_pass
from ngtf_viewer.loaders.tensorflow.producer import SHOW_INFO_LINES, find_original
from ngtf_viewer.model import (
    CompiledGraph,
    DumpContents,
    Graph,
    HostReason,
    Node,
    Pass,
    PlacementLog,
    Reason,
    Role,
)

# Left out: `mark_for_compilation_annotated`, a side view with other names, and the files of single clusters.
_PASSES = [
    "before_mark_for_compilation",
    "mark_for_compilation",
    "before_increase_dynamism_for_auto_jit_pass",
    "encapsulate_subgraphs_before",
    "encapsulate_subgraphs_after",
    "build_xla_ops",
]
_OWN_FILE = re.compile(r"(before_)?mark_for_compilation|before_increase_dynamism|encapsulate_|build_xla_ops")
_FLAGS = "--tf_xla_auto_jit=2 --tf_xla_cpu_global_jit --tf_xla_clustering_debug"
_PASS_MODULES = "encapsulate_subgraphs_pass=1,build_xla_ops_pass=1"
_REASON_MODULES = "compilability_check_util=3"
_REFUSAL = re.compile(r"Found uncompilable node (\S+) \(op \w+\): (?!top level)")


def _annotate(node: Node) -> bool:
    if isinstance(cluster := node.attrs.get("_XlaCluster"), str) and cluster:
        node.cluster = cluster
    elif node.attrs.get("_XlaCompiledKernel") is True:
        node.cluster, node.encapsulates, node.role = node.op, True, Role.COMPUTE
    else:
        return node.op == "_XlaCompile"
    return True


def _finish(graph: Graph, context: LoadContext) -> None:
    """Each `_XlaCompile` shares its scope with the nodes that run its cluster, compiled or not."""
    compilers = {node.name.rpartition("/")[0]: node for node in graph if node.op == "_XlaCompile"}
    runners: dict[str, Node] = {}
    for node in graph:
        if (scope := node.name.rpartition("/")[0]) and scope in compilers:
            node.role, node.cluster = Role.LAUNCHER, str(compilers[scope].attrs.get("function"))
            # The fallback call is what the merges take first.
            if node.op.endswith("PartitionedCall") or (node.op == "_XlaRun" and scope not in runners):
                runners[scope] = node
    for scope, runner in runners.items():
        runner.role, runner.encapsulates = Role.COMPUTE, True
        if runner.op == "_XlaRun":
            runner.inputs = compilers[scope].inputs  # Its own lack the constants.
    for node in graph:
        if node.encapsulates and node.cluster in graph.functions and node.cluster:
            graph.bodies[node.cluster] = graph.functions[node.cluster]


def _interface(pass_: Pass, context: LoadContext) -> Hashable:
    """Return the graph's inputs and outputs, which identify it across passes."""
    graph = pass_.try_graph(context.leave_out) or Graph({})
    return frozenset(node.name for node in graph if node.role in (Role.INPUT, Role.OUTPUT))


def _runs(files: dict[str, dict[int, Source]], context: LoadContext) -> dict[int, list[Pass]]:
    """The passes of each graph, by the number of its marking pass.

    Each file name has a counter of its own, and a graph without candidates skips marking. So where the
    counts differ, only content tells which files belong together.
    """
    passes = {name: {n: lazy_pass(name, file, context) for n, file in files[name].items()} for name in files}
    leading = passes.get("mark_for_compilation") or next(iter(passes.values()))
    runs: dict[int, list[Pass]] = {number: [] for number in leading}
    for numbered in passes.values():
        waiting = list(numbered.values())
        for number, lead in leading.items():
            if numbered.keys() == leading.keys():
                runs[number].append(numbered[number])
                continue
            wanted = _interface(lead, context)
            found = next((at for at, each in enumerate(waiting) if _interface(each, context) == wanted), None)
            if found is not None:
                runs[number].append(waiting[found])
                del waiting[: found + 1]
    return runs


def _compiled(number: int, passes: list[Pass], context: LoadContext) -> CompiledGraph | None:
    early = [each for each in passes if each.name == _PASSES[0]]
    final = next((each for each in passes[len(early) :] + early if each.try_graph(context.leave_out)), None)
    if final is None:
        return None
    ops = [node for node in final.graph if node.role not in (Role.INPUT, Role.OUTPUT)]
    # Eager execution runs each op as a graph of its own, in which the node is named after the op.
    setup = "one eager op" if len(ops) == 1 and ops[0].name == ops[0].op else None
    return CompiledGraph(str(number), passes, final, settled=final not in early, setup=setup)


def _apply_log(files: list[Source], dump: DumpContents) -> None:
    lines = log_lines_with(files, [b"uncompilable node"])
    reasons = {
        refusal[1]: HostReason(Reason.UNSUPPORTED_OP) for refusal in filter(None, map(_REFUSAL.search, lines))
    }
    dump.failure = failure_log.failure_in(files)
    if dump.failure and (launcher := re.fullmatch(r"(cluster_\d+)_\d+/\w+", dump.failure.node or "")):
        dump.failure = dump.failure._replace(cluster=launcher[1], node=None)
    for compiled in dump.graphs if reasons else ():
        compiled.log = PlacementLog(node_reasons=reasons)


def _load_folder(folder: Folder, context: LoadContext) -> DumpContents | None:
    found = {name: list(folder.matching(rf"{name}(?:_(\d{{1,9}}))?\.pb(?:txt)?")) for name in _PASSES}
    files = {
        name: dict(sorted({int(m[1] or 0): f for m, f in each}.items()))
        for name, each in found.items()
        if each
    }
    if not files:
        return None
    runs = _runs(files, context)
    graphs = [compiled for run in runs.items() if (compiled := _compiled(*run, context))]
    if not graphs:
        next(iter(runs.values()))[0].graph  # noqa: B018 (raises what is wrong with the file)
    original = find_original((file for file in folder.top_level() if not _OWN_FILE.match(file.name)), context)
    graphs[-1].original = original
    dump = context.dump("xla", graphs)
    _apply_log(folder.top_level(), dump)
    return dump


PRODUCER = Producer(
    "xla",
    _load_folder,
    convention=Convention(_annotate, _finish),
    makes_clusters=True,
    switches={
        "passes": f'TF_XLA_FLAGS="{_FLAGS}" TF_CPP_VMODULE={_PASS_MODULES}',
        "reasons": f"TF_CPP_VMODULE={_REASON_MODULES}",
    },
    recipe=Recipe(
        environment={
            "TF_XLA_FLAGS": _FLAGS,
            "TF_DUMP_GRAPH_PREFIX": "{dir}",
            "TF_CPP_VMODULE": f"{_PASS_MODULES},mark_for_compilation_pass=2,{_REASON_MODULES}",
            **SHOW_INFO_LINES,
        },
        disable={"TF_XLA_FLAGS": "--tf_xla_auto_jit=-1"},
        lists={"TF_XLA_FLAGS": " ", "TF_CPP_VMODULE": ","},
    ),
)
