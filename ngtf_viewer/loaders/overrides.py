"""Clusters that the user gives, by a node map or an attribute, in place of the producer's."""

from collections.abc import Callable, Collection, Mapping

from ngtf_viewer.errors import Warn
from ngtf_viewer.model import DumpContents, Evidence, Graph, GraphKind, Pass, cluster_of, format_value


def _reassign(dump: DumpContents, assign: Callable[[Graph], None]) -> None:
    def wrapped(pass_: Pass) -> Pass:
        def read() -> Graph:
            assign(pass_.graph)
            pass_.graph.has_given_clusters = True
            return pass_.graph

        return Pass(pass_.name, read)

    lacks_needed_log = dump.can_fall_back and dump.has_log is False
    dump.rules, dump.switches, dump.disabled = None, {}, False
    dump.can_fall_back, dump.has_log = True, False if lacks_needed_log else None
    for compiled in dump.graphs:
        passes = {pass_: wrapped(pass_) for pass_ in compiled.passes}
        compiled.passes, compiled.final = list(passes.values()), passes[compiled.final]
        compiled.original = compiled.original and passes.get(compiled.original, compiled.original)
        compiled.waypoints = [passes[each] for each in compiled.waypoints]
        # What the producer said is about its own clusters.
        compiled.log, compiled.marking_pass, compiled.clusters = None, None, {}
        compiled.kind, compiled.placement_evidence = GraphKind.PARTITIONED, Evidence.FULL


def apply_node_map(dump: DumpContents, prefixes: Mapping[str, str]) -> None:
    """Assign clusters from a node map.

    A node in a function goes by its opened name, or by its own if no top-level node has that.
    """
    clusters = {name: cluster_of(prefix) for name, prefix in prefixes.items() if prefix}

    def assign(graph: Graph) -> None:
        graph.clusters_in_calls = clusters
        for part in [*graph.with_functions(), *graph.bodies.values()]:
            for node in part:
                if not node.encapsulates:
                    is_meant = part is graph or node.name not in graph.nodes
                    node.cluster = clusters.get(node.name) if is_meant else None

    _reassign(dump, assign)


def warn_if_unmatched(
    prefixes: Mapping[str, str], names: Collection[str], label: str, graph: str, warn: Warn
) -> None:
    matched = sum(name in names for name in prefixes)
    if not prefixes:
        warn(f"{label}: the map is empty, so it matches none of the nodes of {graph}")
    elif matched * 2 < len(prefixes):
        share = f"only {matched:,}" if matched else "none"
        warn(
            f"{label}: {share} of its {len(prefixes):,} names match a node of {graph}; "
            "is it for another graph?"
        )


def apply_cluster_attr(dump: DumpContents, attr: str) -> None:
    def assign(graph: Graph) -> None:
        for part in [*graph.with_functions(), *graph.bodies.values()]:
            for node in part:
                if not node.encapsulates:
                    node.cluster = (format_value(node.attrs[attr]) or None) if attr in node.attrs else None

    _reassign(dump, assign)
    parts = (part for compiled in dump.graphs for part in compiled.final.graph.with_functions())
    if not any(attr in node.attrs for part in parts for node in part):
        dump.warn(f"{dump.label}: no node has the attribute {attr!r}")
