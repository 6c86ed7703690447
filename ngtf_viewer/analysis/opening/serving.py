"""Narrows a saved model to the nodes that run when it is called."""

from ngtf_viewer.analysis.traversal import reachable
from ngtf_viewer.model import CONTROL, Edge, Graph, Signature


def serving_part(graph: Graph, signature: Signature | None) -> Graph:
    """Return what a signature needs of an opened graph. Without one, drop only saving and restoring."""
    fed: set[str] = set()
    if signature and signature.outputs:
        fed = {edge.source for each in signature.inputs for edge in each.edges}
        ends = [edge.source for each in signature.outputs for edge in each.edges]
    elif graph.setup_nodes:
        setup = _needed_by(graph, list(graph.setup_nodes), fed)
        ends = [name for name in graph.nodes if name not in setup and not _is_in_call(graph, name, setup)]
    else:
        return graph
    needed = _needed_by(graph, ends, fed) | fed
    if len(needed) == len(graph.nodes) or not needed & graph.nodes.keys():
        return graph
    part = graph.with_nodes(node for node in graph if node.name in needed)
    # A call may have results that nothing uses, and a fed node may have inputs.
    for name, node in part.nodes.items():
        if any(edge.source in graph.nodes and edge.source not in needed for edge in node.inputs):
            part.nodes[name] = node.copy()
            part.nodes[name].inputs = tuple(edge for edge in node.inputs if edge.source in needed)
    return part


def _is_in_call(graph: Graph, name: str, calls: set[str]) -> bool:
    frame = graph.frames.get(name)
    while frame and frame.call not in calls:
        frame = frame.parent
    return frame is not None


def _needed_by(graph: Graph, ends: list[str], fed: set[str]) -> set[str]:
    """Return the nodes upstream of the ends, and the calls that those are in, with their side effects.

    The search has two kinds of item: a node's value, and as a control edge, only that its call runs.
    """

    def upstream(item: Edge) -> list[Edge]:
        if item.source in fed:
            return []
        inputs = graph.nodes[item.source].inputs
        wanted = [edge for edge in inputs if item.port != CONTROL or edge.port == CONTROL]
        found = [Edge(edge.source) for edge in wanted if edge.source in graph.nodes]
        frame = graph.frames.get(item.source)
        return [*found, Edge(frame.call, CONTROL)] if frame else found

    return {item.source for item in reachable((Edge(end) for end in ends if end in graph.nodes), upstream)}
