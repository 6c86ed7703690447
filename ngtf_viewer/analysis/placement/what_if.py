"""Predicts the clusters that a compiler would make if it supported one more op."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from ngtf_viewer import progress
from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.analysis.placement.contraction import Contraction
from ngtf_viewer.analysis.placement.deadness import ALWAYS, Condition, conditions
from ngtf_viewer.analysis.placement.stretches import Stretches
from ngtf_viewer.analysis.placement.waves import clusters_in_waves
from ngtf_viewer.analysis.traversal import sources_first
from ngtf_viewer.model import ClusteringRules, Graph, Node, Reason, Role

_ACCEPTED_THEN_DROPPED = (Reason.CLUSTER_TOO_SMALL, Reason.CLUSTER_DROPPED)


class Prediction(NamedTuple):
    op: str
    clusters: int
    clustered_nodes: int


def what_if(findings: Findings) -> list[Prediction]:
    """Return a prediction per op on the host, best first, or none if the dump does not allow them."""
    graph, rules = findings.graph, findings.dump.rules
    if not rules or not findings.compiled.settled or not graph.edge_count() or findings.has_closed_clusters:
        return []
    if findings.compiled.is_host_only:
        return []
    rules = findings.compiled.rules or rules
    if (log := findings.compiled.log) and log.min_cluster_size is not None:
        rules = rules._replace(min_size=log.min_cluster_size, growth=None)
    progress.announce(f"Simulating the clustering of graph {findings.compiled.id}")
    accepted = _accepted(findings, may_guess=not rules.in_waves)
    blocked: dict[str, set[str]] = {}
    for node in graph:
        # Variables and control flow stay on the host whatever kernels there are.
        is_op = node.role is Role.COMPUTE or (node.role is Role.PLUMBING and node.data_inputs())
        if is_op and node.name not in accepted and findings.host[node.name].code is not Reason.FEED_OR_FETCH:
            blocked.setdefault(node.op, set()).add(node.name)
    if not blocked:
        return []
    if rules.in_waves:
        predictions = [
            Prediction(op, *_in_waves(graph, rules, accepted | names)) for op, names in blocked.items()
        ]
    elif rules.in_stretches:
        stretches = Stretches(graph)
        predictions = [Prediction(op, *stretches.run(accepted | names)) for op, names in blocked.items()]
    else:
        simulation = _Simulation(findings, rules, accepted, set().union(*blocked.values()))
        predictions = [Prediction(op, *simulation.run(names)) for op, names in blocked.items()]
    return sorted(predictions, key=lambda each: (-each.clustered_nodes, each.clusters, each.op))


def _in_waves(graph: Graph, rules: ClusteringRules, accepted: set[str]) -> tuple[int, int]:
    """Return the number of clusters, and of nodes in them."""
    ops = (node for node in graph if node.role is not Role.OUTPUT and (node.inputs or node.name in accepted))
    sizes = sorted(map(len, clusters_in_waves(ops, accepted)), reverse=True)[: rules.max_clusters]
    return len(sizes), sum(sizes)


def _accepted(findings: Findings, may_guess: bool) -> set[str]:
    """Return the nodes that the compiler supports. Where nothing says, guess by the ops in clusters."""
    graph, host = findings.graph, findings.host
    clustered_ops = {node.op for node in graph if node.cluster is not None}

    def is_accepted(node: Node) -> bool:
        if node.cluster is not None or host[node.name].code in _ACCEPTED_THEN_DROPPED:
            return True
        plausible = may_guess and (node.op in clustered_ops or node.role is Role.CONSTANT)
        return host[node.name].code is Reason.UNKNOWN and findings.marked_graph is None and plausible

    return {node.name for node in graph if is_accepted(node)}


class _Simulation:
    """Contracts edges greedily in file order, as the compilers with such rules do.

    Each run starts from the clusters that exist, so it costs only as much as the host's part.
    """

    def __init__(
        self, findings: Findings, rules: ClusteringRules, accepted: set[str], blocked: set[str]
    ) -> None:
        self._findings, self._rules, self._accepted = findings, rules, accepted
        graph, log = findings.graph, findings.compiled.log
        self._kept_apart = (
            {(each.source, each.target) for each in log.splits if each.is_lasting} if log else set()
        )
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
                    # Add a detour through a dummy vertex. Merging the ends would then make a cycle.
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
        """Return the inputs that cannot share a cluster with the node."""
        nodes, inputs = self._findings.graph.nodes, node.data_inputs()
        positions = node.static_inputs or self._rules.static_inputs.get(node.op, ())
        static = (nodes.get(inputs[at].source) for at in positions if -len(inputs) <= at < len(inputs))
        barred = {source.name for source in static if source and source.role is not Role.CONSTANT}
        if self._kept_apart:
            others = (nodes[edge.source] for edge in node.inputs if edge.source in nodes)
            barred |= {each.name for each in others if (each.cluster, node.cluster) in self._kept_apart}
        return barred

    def _tallies(self, names: Iterable[str]) -> tuple[Counter[int], Counter[int]]:
        """Count each vertex's nodes, and those of them that count towards a cluster's least size."""
        nodes = [self._findings.graph.nodes[name] for name in names]
        counted = (node for node in nodes if node.op not in self._rules.uncounted_ops)
        return Counter(self._of(node.name) for node in nodes), Counter(
            self._of(node.name) for node in counted
        )

    def run(self, supported: set[str]) -> tuple[int, int]:
        """Return the number of clusters, and of nodes in them."""
        marked = self._accepted | supported
        pending = [(self._of(a), self._of(b)) for a, b in self._edges if a in marked and b in marked]
        graph = Contraction(len(self._number), self._links)
        _contract_all(graph, list(dict.fromkeys(pending)), dict(self._conditions))
        sizes, counted = Counter[int](), Counter[int]()
        more_sizes, more_counted = self._tallies(supported)
        for vertex, size in (self._sizes + more_sizes).items():
            sizes[graph.find(vertex)] += size
            counted[graph.find(vertex)] += self._counted[vertex] + more_counted[vertex]
        least = self._rules.least_size(list(sizes.values()))
        kept = [vertex for vertex in sizes if counted[vertex] >= least]
        if self._rules.max_clusters is not None:
            costs = self._costs(graph, marked)
            kept.sort(key=lambda vertex: (costs[vertex], sizes[vertex]), reverse=True)
            del kept[self._rules.max_clusters :]
        return len(kept), sum(sizes[vertex] for vertex in kept)

    def _costs(self, graph: Contraction, names: set[str]) -> Counter[int]:
        costs, nodes = Counter[int](), self._findings.graph.nodes
        if attribute := self._rules.cost_attribute:
            for name in names:
                if isinstance(cost := nodes[name].attrs.get(attribute), int):
                    costs[graph.find(self._of(name))] += cost
        return costs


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
