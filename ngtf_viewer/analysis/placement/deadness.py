"""The control-flow conditions under which each node runs."""

from collections.abc import Hashable

from ngtf_viewer.analysis.traversal import topological
from ngtf_viewer.model import CONTROL, Edge, Graph, Node, Role

# A set of facts that must all hold. A fact is a predicate with the branch that it takes. After a merge of
# unrelated branches, it is that merge's name.
Condition = frozenset[tuple[Hashable, int]]
ALWAYS: Condition = frozenset()


def conditions(graph: Graph) -> dict[str, Condition]:
    """Return the condition of each node that does not always run."""
    found: dict[str, Condition] = {}
    if all(node.role is not Role.SWITCH for node in graph):
        return found

    def of_edge(edge: Edge) -> Condition:
        condition, source = found.get(edge.source, ALWAYS), graph.nodes.get(edge.source)
        if source and source.role is Role.SWITCH and edge.port != CONTROL and len(source.inputs) > 1:
            return condition | {(source.inputs[1], edge.port)}
        return condition

    def of_merge(node: Node) -> Condition:
        edges = [edge for edge in node.data_inputs() if edge.source in graph.nodes]
        if edges and all(graph.nodes[edge.source].role is not Role.LOOP_BACK for edge in edges):
            branches = set(map(of_edge, edges))
            shared = frozenset.intersection(*branches)
            rests = [branch - shared for branch in branches]
            values = {value for rest in rests for value, _ in rest}
            if len(branches) == 1 or (len(values) == 1 and all(len(rest) == 1 for rest in rests)):
                return shared
        return frozenset({(node.name, 0)})

    for node in topological(graph):
        inputs = set(map(of_edge, node.inputs)) - {ALWAYS}
        if node.role is Role.MERGE:
            found[node.name] = of_merge(node)
        elif inputs:
            found[node.name] = inputs.pop() if len(inputs) == 1 else ALWAYS.union(*inputs)
    return found
