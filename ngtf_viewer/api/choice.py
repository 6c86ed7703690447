"""Chooses the graph and the pass that a command is about, from whatever its user named."""

from collections.abc import Sequence
from typing import NamedTuple

from ngtf_viewer.analysis.answers.main_graph import counterparts
from ngtf_viewer.analysis.answers.search import find_names
from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.api.inputs import LoadedDump
from ngtf_viewer.api.naming import dump_name
from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.model import Graph, GraphKind, Pass
from ngtf_viewer.views.pass_scenes import original_scene, pass_scene, written_scene
from ngtf_viewer.views.scene import Scene


class Choice(NamedTuple):
    """The chosen graph and pass.

    Without a pass, the choice is the user's own graph, or the final pass if the dump has only that.
    """

    findings: Findings
    pass_: Pass | None = None
    # Whether a pass that has replaced clusters by single nodes is shown so, and not with their members.
    is_as_written: bool = False

    def scene(self) -> Scene:
        """Return the scene, with a title that names the choice."""
        findings, compiled = self.findings, self.findings.compiled
        pass_ = self.pass_ or compiled.final
        is_own = pass_ is compiled.original and pass_ not in compiled.passes
        if (is_own and not self.is_as_written) or (not self.pass_ and findings.has_own_graph):
            scene, shown = original_scene([findings]), "your graph"
        else:
            scene = (written_scene if self.is_as_written else pass_scene)(findings, pass_)
            shown = f"pass {scene.title}" if self.pass_ or len(compiled.passes) > 1 else ""
        is_named = len(findings.dump.graphs) > 1 or compiled.name or compiled.id != "0"
        parts = ", ".join(filter(None, [f"graph {compiled.title}" if is_named else "", shown]))
        scene.title = dump_name(findings.dump.label) + (f": {parts}" if parts else "")
        return scene


def choose(
    loaded: LoadedDump,
    graph: str | None = None,
    pass_name: str | None = None,
    nodes: Sequence[str] = (),
    cluster: str | None = None,
) -> Choice:
    """Choose the main graph, unless another has the cluster or kernel. The pass is one that has the nodes."""
    main = loaded.findings(graph)
    candidates = [main, *loaded.all_findings(graph)]
    # Cluster ids run on across graphs, so a cluster or one of its passes needs no --graph.
    wanted = cluster_spellings(cluster) if cluster else set()
    findings = next((each for each in candidates if wanted and each.clusters.keys() & wanted), main)
    if pass_name:
        wanted = {pass_name.removeprefix("cluster_"), pass_name.split("/")[0], pass_name.rpartition("/")[0]}
        findings = next((each for each in candidates if each.compiled.clusters.keys() & wanted), findings)
        pass_ = findings.compiled.find_pass(pass_name)
        written = findings.opened.as_written(pass_)
        # A cluster, or a node inside one, can only be shown with the clusters opened.
        is_as_written = bool(written and not cluster and all(_has(written.graph, each) for each in nodes))
        return Choice(findings, pass_, is_as_written)
    for name in (each for each in nodes if each not in findings.users_graph.nodes):
        if name in findings.graph.nodes:
            return Choice(findings, findings.compiled.final)
        for owner in candidates:
            for facts in owner.lowered_clusters.values():
                if any(kernel.name == name for kernel in facts.kernels):
                    return Choice(owner, facts.compiled)
    return Choice(findings)


def _has(graph: Graph, query: str) -> bool:
    try:
        return bool(find_names(query, graph.nodes, ""))
    except NgtfViewerError:
        return False


def cluster_spellings(cluster: str) -> set[str]:
    return {cluster, f"cluster_{cluster}", f"{cluster}/", cluster.rstrip("/").rpartition("_")[2]}


def choose_passes(
    loaded: LoadedDump, graph: str | None, start: str | None, end: str | None, from_previous: bool
) -> tuple[Choice, Choice]:
    """Choose two passes of one graph to compare. By default they are its first and its last."""
    findings, known, _ = choose(loaded, graph, end or start)
    compiled = findings.compiled
    first, last = (compiled.find_pass(name) if name else None for name in (start, end))
    usual = ([] if known else compiled.function_passes) or compiled.original_and_passes()
    order = next((facts.passes for facts in compiled.clusters.values() if known in facts.passes), usual)
    last = last or (compiled.final if compiled.final in order else order[-1])
    if first and first not in order and first not in compiled.snapshots:
        raise NgtfViewerError(
            f"{loaded.dump.label}: {start} and {end} are not passes over the same graph or instructions"
        )
    if not first and last not in order[1:]:
        raise NgtfViewerError(
            f"{loaded.dump.label}: no pass comes before {last.name}, so there is nothing to compare"
        )
    first = first or order[order.index(last) - 1 if from_previous else 0]
    return Choice(findings, first), Choice(findings, last)


def choose_runs(runs: Sequence[tuple[LoadedDump, str | None]], pass_name: str | None) -> list[Choice]:
    """Choose a graph of each of two runs to compare. `--graph` and `--pass` do not apply to a single file."""
    graphs = counterparts(*(each.all_findings(None if _is_single(each) else graph) for each, graph in runs))
    return [
        Choice(each, each.compiled.find_pass(pass_name) if pass_name and not _is_single(loaded) else None)
        for (loaded, _), each in zip(runs, graphs, strict=True)
    ]


def _is_single(loaded: LoadedDump) -> bool:
    graphs = loaded.dump.graphs
    if any(each.kind is GraphKind.TRACED for each in graphs):
        return False  # Each cluster's kernels are a further pass.
    return len(graphs) == 1 and len(graphs[0].function_passes or graphs[0].original_and_passes()) == 1
