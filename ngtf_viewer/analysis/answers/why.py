"""Answers `why`: finds the nodes, layer, kernel, instruction or source line that a query names."""

from collections.abc import Sequence
from fnmatch import filter as matching
from typing import NamedTuple

from ngtf_viewer.analysis.answers.endings import Story
from ngtf_viewer.analysis.answers.kernel_stories import (
    KernelStory,
    LayerStory,
    lowered_layers,
    tell_instruction,
    tell_kernels,
    tell_layers,
)
from ngtf_viewer.analysis.answers.main_graph import working_graphs
from ngtf_viewer.analysis.answers.search import find_names, scope_pattern
from ngtf_viewer.analysis.answers.source_lines import ops_of_line
from ngtf_viewer.analysis.answers.story import Storyteller
from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.analysis.provenance.diff import Diff
from ngtf_viewer.analysis.provenance.history import OpenedPass
from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.model import CompiledGraph, FateKind, GraphKind, Role
from ngtf_viewer.words import some


class Stories(NamedTuple):
    nodes: Sequence[Story] = ()
    layers: Sequence[LayerStory] = ()
    kernels: Sequence[KernelStory] = ()
    # If the query is a source line, its time in each graph that has one.
    line_times_us: Sequence[tuple[str, float]] = ()
    # If the query is the id of a traced cluster, the graphs that have it.
    cluster: str | None = None
    with_cluster: Sequence[CompiledGraph] = ()


def find_stories(graphs: Sequence[Findings], query: str, label: str) -> Stories:
    """Try a node's full name first, then a kernel's, then every other way to name nodes."""
    if all(each.compiled.kind in (GraphKind.FUNCTION, GraphKind.TRACED) for each in graphs):
        first = working_graphs(graphs)
        graphs = [*first, *(each for each in graphs if each not in first)]
    tellers = [Storyteller(each, passes=_passes_for_unneeded(each, query)) for each in graphs]
    known = [teller.nodes() for teller in tellers]
    everything = {name: node for each in known for name, node in each.items()}
    lowered = (facts for each in graphs for facts in each.lowered_clusters.values())
    kernels, bare = [kernel.name for facts in lowered for kernel in facts.kernels], query.removeprefix("%")
    is_node = query in everything
    layers = [] if is_node else [layer for each in graphs for layer in lowered_layers(each)]
    in_layers = [op.node.name for layer in layers if layer.is_named(query) for op in layer.ops]
    if bare in kernels and not is_node and not in_layers:
        calls = {name for name in kernels if name.partition("#")[0] == bare}
        return Stories(kernels=_tell_compiled(graphs, {bare, *calls}, bare))
    members = [] if is_node else [name for teller in tellers for name in teller.members(query)]
    traced = [
        e for e in graphs if e.compiled.kind is GraphKind.TRACED and query in e.clusters and not is_node
    ]
    if traced:
        return _tell_cluster(traced, query)
    is_line = not (members or is_node) and bool(members := ops_of_line(graphs, query, label))
    unneeded = {name for each in graphs for name in each.whole_graph.nodes if name not in each.graph.nodes}
    if not is_node:
        unneeded.update(*map(_unneeded_copies, graphs))
    ids = [id for each in graphs if each.compiled.kind is GraphKind.TRACED for id in each.clusters]
    try:
        found = members or find_names(query, everything, label, unneeded, [*kernels, *ids])
    except NgtfViewerError as error:
        if told := _tell_compiled(graphs, set(matching(kernels, bare)), bare) if not in_layers else []:
            return Stories(kernels=told)
        if not in_layers and (causes := _causes_of_eager_code(graphs)):
            raise NgtfViewerError(
                f"{label}: no compiled op matches {query!r}; it may run eagerly, because of {some(causes)}"
            ) from error
        if not in_layers:
            raise
        found = []
    # If a producer gives several ops one name, all but the first have a number after it.
    namesakes = [name for name in everything if name.startswith(f"{query}#")] if is_node else []
    if is_node and everything[query].role in (Role.INPUT, Role.OUTPUT):
        # A model's output is often named after the layer that gives it.
        namesakes += [name for name, node in everything.items() if query in node.scope]
    names = dict.fromkeys([*found, *namesakes, *in_layers])
    # A compiler names an op without the function that it was in, so a pattern finds it under both names.
    with_calls = [
        each for each in graphs if each.compiled.whole_function or (each.original and each.original.frames)
    ]
    for op in (op for each in with_calls for op in each.ops):
        target = op.targets[0]
        if (
            op.node.name in names
            and op.node.name != target.name
            and op.node.label in (target.name, target.label)
        ):
            names.pop(target.name, None)
    is_scope = len(found) == 1 and scope_pattern(query).search(everything[found[0]].label)
    return Stories(
        [each.tell(name) for name in names for each, has in zip(tellers, known, strict=True) if name in has],
        [story for each in graphs for story in tell_layers(each, names, query)]
        if len(names) > 1 or in_layers or is_scope
        else [],
        line_times_us=[
            (e.compiled.title, e.line_times_us[query]) for e in graphs if is_line and query in e.line_times_us
        ],
    )


def _causes_of_eager_code(graphs: Sequence[Findings]) -> list[str]:
    """Return what keeps whole layers out of a dump."""
    places = (own.source for each in graphs for own in each.compiled.breaks if own.eager_function)
    causes = [f"the break at {each}" for each in dict.fromkeys(places)]
    return causes + ["a compilation that was given up"] * any(each.dump.given_up for each in graphs[:1])


def _tell_cluster(graphs: Sequence[Findings], cluster: str) -> Stories:
    """Explain each member of a cluster. `graphs` are those that have it, since others may reuse names."""
    nodes: list[Story] = []
    for findings in graphs:
        teller = Storyteller(findings)
        nodes += [teller.tell(node.name) for node in findings.clusters[cluster]]
    return Stories(nodes, cluster=cluster, with_cluster=[each.compiled for each in graphs])


def _unneeded_copies(findings: Findings) -> set[str]:
    """Return the user's nodes that do not run, but have the label of one that does."""
    if findings.original is None or not findings.original.frames or findings.trace is None:
        return set()
    idle = {name for name, fate in findings.trace.fates.items() if fate.kind is FateKind.UNNEEDED}
    running = {node.label for node in findings.original if node.name not in idle}
    return {name for name in idle if findings.original.label_of(name) in running}


def _passes_for_unneeded(findings: Findings, name: str) -> list[OpenedPass] | None:
    """If a graph's first pass prunes the node, return a history with only that pass.

    Reading and comparing all the passes of a large initialisation would double the time of an answer.
    """
    compiled, passes = findings.compiled, findings.compiled.original_and_passes()
    if not findings.is_setup or compiled.waypoints or len(passes) < 2 or passes[0] is not compiled.original:
        return None
    fate = findings.trace.fates.get(name) if findings.trace else None
    if fate is None or fate.kind is not FateKind.UNNEEDED or findings.original is None:
        return None
    first = findings.opened.try_get(passes[1])
    if first is None or name in first.nodes:
        return None
    pruning = Diff(findings.original, first, {name: fate}, [])
    return [OpenedPass(passes[0], findings.original, None), OpenedPass(passes[1], first, pruning)]


def _tell_compiled(graphs: Sequence[Findings], kernels: set[str], instruction: str) -> list[KernelStory]:
    if kernels:
        return [story for each in graphs for story in tell_kernels(each, kernels)]
    return [story for each in graphs for story in tell_instruction(each, instruction)]
