"""Predicts the clusters that a compiler would make if it supported one more op."""

from typing import NamedTuple

from ngtf_viewer import progress
from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.analysis.laws.what_if import first_mismatch
from ngtf_viewer.analysis.placement.simulation import Simulation
from ngtf_viewer.analysis.placement.stretches import Stretches
from ngtf_viewer.analysis.placement.waves import Waves
from ngtf_viewer.model import Node, Reason, Role

_ACCEPTED_THEN_DROPPED = (Reason.CLUSTER_TOO_SMALL, Reason.CLUSTER_DROPPED)


class Prediction(NamedTuple):
    op: str
    clusters: int
    clustered_nodes: int


def what_if(findings: Findings) -> list[Prediction]:
    """Return a prediction per op on the host, best first.

    There are none if the dump is too incomplete to simulate, or the simulation breaks the what-if law.
    """
    graph, rules = findings.graph, findings.dump.rules
    if not rules or not findings.compiled.settled or not graph.edge_count() or findings.has_closed_clusters:
        return []
    if not findings.compiled.makes_clusters or findings.compiled.not_loaded:
        return []
    if not (rules := findings.compiled.rules or rules).is_simulated:
        return []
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
    simulation: Simulation | Stretches | Waves
    if rules.in_waves:
        simulation = Waves(graph, accepted, rules.max_clusters)
    elif rules.in_stretches:
        simulation = Stretches(graph, accepted)
    else:
        simulation = Simulation(findings, rules, accepted, set().union(*blocked.values()))
    if mismatch := first_mismatch(simulation.clusters(), findings.clusters):
        findings.dump.warn(f"graph {findings.compiled.id}: no what-if, since simulating no change {mismatch}")
        return []
    predictions = [Prediction(op, *simulation.run(op, names)) for op, names in blocked.items()]
    return sorted(predictions, key=lambda each: (-each.clustered_nodes, each.clusters, each.op))


def _accepted(findings: Findings, may_guess: bool) -> set[str]:
    """Return the nodes that the compiler supports. Where nothing says, guess by the ops in clusters."""
    graph, host = findings.graph, findings.host
    clustered_ops = {node.op for node in graph if node.cluster is not None}

    def is_accepted(node: Node) -> bool:
        code = host[node.name].code if node.name in host else Reason.UNKNOWN
        if node.cluster is not None or code in _ACCEPTED_THEN_DROPPED:
            return True
        plausible = may_guess and (node.op in clustered_ops or node.role is Role.CONSTANT)
        return code is Reason.UNKNOWN and findings.marked_graph is None and plausible

    return {node.name for node in graph if is_accepted(node)}
