"""Clusters that the user gives, by a node map or an attribute, in place of the producer's."""

from collections.abc import Callable, Mapping

from ngtf_viewer.errors import Warn
from ngtf_viewer.model import Dump, Graph, Node, Pass, cluster_of, format_value


def _reassign(dump: Dump, cluster_for: Callable[[Node], str | None]) -> None:
    def assigned(graph: Graph) -> Graph:
        for each in [graph, *graph.functions.values(), *graph.bodies.values()]:
            for node in each:
                if not node.encapsulates:
                    node.cluster = cluster_for(node)
        return graph

    def wrapped(stage: Pass) -> Pass:
        return Pass(stage.name, lambda: assigned(stage.graph))

    dump.makes_clusters, dump.rules, dump.switches, dump.disabled = True, None, {}, False
    for compiled in dump.graphs:
        passes = [wrapped(stage) for stage in compiled.passes]
        compiled.final, compiled.passes = passes[compiled.passes.index(compiled.final)], passes
        # What the producer said is about its own clusters.
        compiled.log, compiled.marks, compiled.clusters, compiled.settled = None, None, {}, True


def apply_node_map(dump: Dump, prefixes: Mapping[str, str], label: str) -> None:
    _reassign(dump, lambda node: cluster_of(prefixes[node.name]) if prefixes.get(node.name) else None)
    stages = [stage for compiled in dump.graphs for stage in (compiled.final, compiled.original) if stage]
    graphs = [graph for stage in stages if (graph := stage.try_graph(dump.warn))]
    names = {name for graph in graphs for part in [graph, *graph.functions.values()] for name in part.nodes}
    warn_if_unmatched(prefixes, names, label, dump.label, dump.warn)


def warn_if_unmatched(
    prefixes: Mapping[str, str], names: set[str], label: str, graph: str, warn: Warn
) -> None:
    matched = len(names & prefixes.keys())
    if not prefixes:
        warn(f"{label}: the map is empty, so it matches none of the nodes of {graph}")
    elif matched * 2 < len(prefixes):
        share = f"only {matched:,}" if matched else "none"
        warn(
            f"{label}: {share} of its {len(prefixes):,} names match a node of {graph}; "
            "is it for another graph?"
        )


def apply_cluster_attr(dump: Dump, attr: str) -> None:
    _reassign(dump, lambda node: format_value(node.attrs[attr]) or None if attr in node.attrs else None)
    graphs = [compiled.final.graph for compiled in dump.graphs]
    if not any(
        attr in node.attrs for graph in graphs for part in [graph, *graph.functions.values()] for node in part
    ):
        dump.warn(f"{dump.label}: no node has the attribute {attr!r}")
