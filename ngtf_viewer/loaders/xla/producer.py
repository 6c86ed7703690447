"""TensorFlow's XLA auto-clustering."""

import re

from ngtf_viewer.files.folder import Folder
from ngtf_viewer.files.log_lines import possible_logs
from ngtf_viewer.files.source import Source
from ngtf_viewer.loaders import failure_log
from ngtf_viewer.loaders.producer import Convention, LoadContext, Producer, Recipe
from ngtf_viewer.loaders.tensorflow.producer import SHOW_INFO_LINES, find_original
from ngtf_viewer.loaders.xla.convention import annotate, finish
from ngtf_viewer.loaders.xla.files import OWN_FILE, PassFile, pass_file
from ngtf_viewer.model import DumpContents, Failure

_FLAGS = "--tf_xla_auto_jit=2 --tf_xla_cpu_global_jit --tf_xla_clustering_debug"
_PASS_MODULES = "encapsulate_subgraphs_pass=1,build_xla_ops_pass=1"
_REASON_MODULES = "mark_for_compilation_pass=3,compilability_check_util=3"
_RUN_MODULES = "device_compiler=2,device_compilation_profiler=2"
# The arguments of each compilation, and the function of each graph.
_NAME_MODULES = "xla_compiler=2,process_function_library_runtime=1"


def _load_folder(folder: Folder, context: LoadContext) -> DumpContents | None:
    files = {file: source for source in folder.top_level() if (file := pass_file(source.name))}
    return _load_passes(folder, files, context) if files else None


def _load_passes(folder: Folder, files: dict[PassFile, Source], context: LoadContext) -> DumpContents | None:
    # Every TensorFlow graph is read with this module's convention, and few of them need the rest.
    from ngtf_viewer.loaders.tensorflow.cut_files import without_cut_files
    from ngtf_viewer.loaders.xla import execution, gaps, names, passes, reasons
    from ngtf_viewer.loaders.xla.log import read_log

    logs = [log for log in map(read_log, possible_logs(folder.top_level())) if log.files]
    logs.sort(key=lambda log: len(log.files ^ files.keys()))
    log = next(iter(logs), None)
    graphs = passes.read_graphs(without_cut_files(files, context), log, context)
    if not graphs:
        return None
    names.name_graphs(graphs)
    dump = context.dump("xla", [graph.compiled for graph in graphs])
    dump.has_log = log is not None
    dump.gaps += gaps.find_gaps(set(files), graphs, log)
    if log:
        lists_refusals = any(refusal.op for graph in log.graphs for refusal in graph.refusals.values())
        for compiled, graph_log in graphs:
            if lists_refusals and graph_log.files and compiled.settled:
                compiled.log = reasons.placement_log(compiled.final.graph, graph_log)
        execution.add_execution(dump, log)
        for other in logs[1:]:
            dump.warn(f"{other.source.label}: is left out, since {log.source.name} fits the passes")
    stale = {other.source.name for other in logs[1:]}
    dump.failure = _failure([file for file in folder.top_level() if file.name not in stale])
    last = next((each for each in reversed(dump.graphs) if not each.setup), dump.graphs[-1])
    last.original = find_original((f for f in folder.top_level() if not OWN_FILE.match(f.name)), context)
    return dump


def _failure(files: list[Source]) -> Failure | None:
    """An error names the node that launches a cluster, which stands for the cluster."""
    failure = failure_log.failure_in(files)
    if failure and (launcher := re.fullmatch(r"(cluster_\d+)_\d+/\w+", failure.node or "")):
        return failure._replace(cluster=launcher[1], node=None)
    return failure


PRODUCER = Producer(
    "xla",
    _load_folder,
    convention=Convention(annotate, finish),
    makes_clusters=True,
    switches={
        "passes": f'TF_XLA_FLAGS="{_FLAGS}" TF_CPP_VMODULE={_PASS_MODULES}',
        "reasons": f"TF_CPP_VMODULE={_REASON_MODULES}",
        "splits": f"TF_CPP_VMODULE={_REASON_MODULES}",
        "ran": f"TF_CPP_VMODULE={_RUN_MODULES}",
    },
    recipe=Recipe(
        environment={
            "TF_XLA_FLAGS": _FLAGS,
            "TF_DUMP_GRAPH_PREFIX": "{dir}",
            "TF_CPP_VMODULE": ",".join([_PASS_MODULES, _REASON_MODULES, _RUN_MODULES, _NAME_MODULES]),
            **SHOW_INFO_LINES,
        },
        disable={"TF_XLA_FLAGS": "--tf_xla_auto_jit=-1"},
        lists={"TF_XLA_FLAGS": " ", "TF_CPP_VMODULE": ","},
    ),
)
