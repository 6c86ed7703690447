"""Predicts the clusters that a compiler would make if it supported one more op."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from ngtf_viewer import progress
from ngtf_viewer.analysis.contraction import Contraction
from ngtf_viewer.analysis.deadness import ALWAYS, Condition, conditions
from ngtf_viewer.analysis.study import Study
from ngtf_viewer.analysis.traversal import sources_first
from ngtf_viewer.model import ClusteringRules, Node, Reason, Role

# Reasons for a split that no support for an op removes, and that the graph alone does not show.
_LASTING_SPLITS = {"BACKEND"}


class Prediction(NamedTuple):
    op: str
    clusters: int
    clustered_nodes: int


def what_if(study: Study) -> list[Prediction]:
    """Best first. Empty where the dump lacks what the simulation needs."""
    graph, rules = study.graph, study.dump.rules
    if not rules or not study.compiled.settled or not graph.edge_count() or study.has_closed_clusters:
        return []
    progress.announce(f"Simulating the clustering of graph {study.compiled.id}")
    accepted = _accepted(study)
    blocked: dict[str, set[str]] = {}
    for node in graph:
        # Variables and control flow stay on the host whatever kernels there are.
        is_op = node.role is Role.COMPUTE or (node.role is Role.PLUMBING and node.data_inputs())
        if is_op and node.name not in accepted:
            blocked.setdefault(node.op, set()).add(node.name)
    if not blocked:
        return []
    simulation = _Simulation(study, rules, accepted, set().union(*blocked.values()))
    predictions = [Prediction(op, *simulation.run(names)) for op, names in blocked.items()]
    return sorted(predictions, key=lambda each: (-each.clustered_nodes, each.clusters, each.op))


def _accepted(study: Study) -> set[str]:
    """Where nothing says why a node is on the host, an op that is in some cluster counts as supported."""
    graph, host = study.graph, study.host
    clustered_ops = {node.op for node in graph if node.cluster is not None}

    def is_accepted(node: Node) -> bool:
        if node.cluster is not None or host[node.name].reason is Reason.CLUSTER_TOO_SMALL:
            return True
        plausible = node.op in clustered_ops or node.role is Role.CONSTANT
        return host[node.name].reason is Reason.UNKNOWN and study.marks is None and plausible

    return {node.name for node in graph if is_accepted(node)}


class _Simulation:
    """Contracts edges greedily in file order, as the bridge does.

    Each run starts from the clusters that exist, so it costs only as much as the host's part.
    """

    def __init__(self, study: Study, rules: ClusteringRules, accepted: set[str], blocked: set[str]) -> None:
        self._study, self._rules, self._accepted = study, rules, accepted
        graph = study.graph
        self._vertex: dict[str, object] = {
            node.name: node.name if node.cluster is None else (node.cluster,) for node in graph
        }
        sources: dict[object, dict[object, None]] = {vertex: {} for vertex in self._vertex.values()}
        self._edges: list[tuple[str, str]] = []
        eligible = accepted | blocked
        for node in graph:
            target = self._vertex[node.name]
            barred = self._barred_sources(node) if node.name in eligible else ()
            for name in dict.fromkeys(edge.source for edge in node.inputs):
                source = self._vertex.get(name, target)
                if source == target or Role.LOOP_BACK in (node.role, graph.nodes[name].role):
                    continue
                sources[target][source] = None
                if name in barred:
                    # A path beside the edge keeps its ends apart, however else they might merge.
                    sources[source, target] = {source: None}
                    sources[target][source, target] = None
                elif name in eligible and node.name in eligible:
                    self._edges.append((name, node.name))
        self._number = {vertex: n for n, vertex in enumerate(sources_first(sources, sources.__getitem__))}
        pairs = (
            (self._number[source], self._number[target]) for target in sources for source in sources[target]
        )
        self._links = [(source, target) for source, target in pairs if source < target]
        self._conditions = {self._of(name): when for name, when in conditions(graph).items() if when}
        self._sizes, self._counted = self._tallies(accepted)

    def _of(self, name: str) -> int:
        return self._number[self._vertex[name]]

    def _barred_sources(self, node: Node) -> set[str]:
        """The inputs that cannot share a cluster with the node."""
        nodes, log, inputs = self._study.graph.nodes, self._study.compiled.log, node.data_inputs()
        positions = node.static_inputs or self._rules.static_inputs.get(node.op, ())
        static = (nodes.get(inputs[at].source) for at in positions if -len(inputs) <= at < len(inputs))
        barred = {source.name for source in static if source and source.role is not Role.CONSTANT}
        if log and node.cluster is not None and (apart := self._study.split_reasons.get(node.cluster)):
            others = (nodes[edge.source] for edge in node.inputs if edge.source in nodes)
            barred |= {each.name for each in others if _LASTING_SPLITS & apart.get(each.cluster or "", set())}
        return barred

    def _tallies(self, names: Iterable[str]) -> tuple[Counter[int], Counter[int]]:
        """Per vertex: its nodes, and those that count towards a cluster's least size."""
        nodes = [self._study.graph.nodes[name] for name in names]
        counted = (node for node in nodes if node.op not in self._rules.uncounted_ops)
        return Counter(self._of(node.name) for node in nodes), Counter(
            self._of(node.name) for node in counted
        )

    def run(self, supported: set[str]) -> tuple[int, int]:
        """The number of clusters, and of nodes in them."""
        marked = self._accepted | supported
        pending = [(self._of(a), self._of(b)) for a, b in self._edges if a in marked and b in marked]
        graph = Contraction(len(self._number), self._links)
        _contract_all(graph, list(dict.fromkeys(pending)), dict(self._conditions))
        sizes, counted = Counter[int](), Counter[int]()
        more_sizes, more_counted = self._tallies(supported)
        for vertex, size in (self._sizes + more_sizes).items():
            sizes[graph.find(vertex)] += size
            counted[graph.find(vertex)] += self._counted[vertex] + more_counted[vertex]
        kept = [size for vertex, size in sizes.items() if counted[vertex] >= self._rules.min_size]
        return len(kept), sum(kept)


def _contract_all(graph: Contraction, pending: list[tuple[int, int]], when: dict[int, Condition]) -> None:
    def may_share(source: int, target: int) -> bool:
        ours, theirs = when.get(source, ALWAYS), when.get(target, ALWAYS)
        # What always runs may join a branch only if nothing else needs it.
        return ours == theirs or (not ours and all(when.get(each) == theirs for each in graph.after[source]))

    while True:
        refused = []
        for edge in pending:
            source, target = map(graph.find, edge)
            if source != target:
                joined = target in graph.after[source] and may_share(source, target)
                merged = graph.contract(source, target) if joined else None
                if merged is None:
                    refused.append(edge)
                else:
                    when[merged] = when.get(target, ALWAYS)
        if len(refused) == len(pending):
            return
        pending = refused
