"""Puts the members of each encapsulated cluster back in place of the node that stands for them."""

from collections.abc import Callable
from dataclasses import replace

from ngtf_viewer.model import CONTROL, Edge, Graph, Node, Role, Signature
from ngtf_viewer.words import UniqueNames


def open_clusters(graph: Graph) -> Graph:
    """Open the clusters at the top level and inside functions. Members keep their names.

    A cluster whose body is unknown stays one node, without its launchers.
    """
    functions = {name: _open_level(body, graph.bodies) for name, body in graph.functions.items()}
    top = _open_level(graph, graph.bodies)
    if top is graph and all(body is graph.functions[name] for name, body in functions.items()):
        return graph
    return replace(top, functions=functions, bodies={})


def _open_level(graph: Graph, bodies: dict[str, Graph]) -> Graph:
    opened = {node.name: node for node in graph if node.encapsulates and node.cluster in bodies}
    launchers = {node.name: node for node in graph if node.role is Role.LAUNCHER}
    if not opened and not launchers:
        return graph
    names = UniqueNames(graph.nodes.keys() - opened.keys() - launchers.keys())
    # Where an edge from a node that is gone really comes from.
    forward: dict[Edge, Edge] = {}
    nodes: list[Node] = []
    for node in graph:
        if node.name in opened and node.cluster is not None:
            nodes += _members(_with_arguments(node, launchers), bodies[node.cluster], names, forward)
        elif node.name not in launchers:
            nodes.append(node.copy())

    def resolve(edge: Edge) -> Edge | None:
        for _ in range(len(opened) + len(launchers) + 1):
            if edge in forward:
                edge = forward[edge]
            elif edge.source in launchers and edge.port != CONTROL and launchers[edge.source].inputs:
                edge = launchers[edge.source].inputs[0]
            else:
                break
        return None if edge.source in launchers else edge

    for node in nodes:
        node.inputs = tuple(filter(None, map(resolve, node.inputs)))
    results = tuple(filter(None, map(resolve, graph.results)))
    signatures = tuple(_redirected(signature, resolve) for signature in graph.signatures)
    return replace(graph.with_nodes(nodes), results=results, signatures=signatures)


def _with_arguments(call: Node, launchers: dict[str, Node]) -> Node:
    """Return a cluster's call with its launcher's inputs, if it takes its compiled code from one.

    Only the launcher has the constant arguments.
    """
    for source, _ in call.data_inputs()[-1:]:
        if source in launchers and launchers[source].cluster == call.cluster:
            return replace(call, inputs=launchers[source].inputs)
    return call


def _redirected(signature: Signature, resolve: Callable[[Edge], Edge | None]) -> Signature:
    outputs = (
        each._replace(edges=tuple(filter(None, map(resolve, each.edges)))) for each in signature.outputs
    )
    return signature._replace(outputs=tuple(outputs))


def _members(call: Node, body: Graph, names: UniqueNames, forward: dict[Edge, Edge]) -> list[Node]:
    renamed = {name: names.claim(name) for name in body.nodes}
    arguments = dict(zip(body.parameters, call.data_inputs(), strict=False))

    def outer(edge: Edge) -> Edge:
        if edge.source in arguments:
            argument = arguments[edge.source]
            return Edge(argument.source, CONTROL) if edge.port == CONTROL else argument
        return Edge(renamed.get(edge.source, edge.source), edge.port)

    members = [member.copy() for member in body]
    for member in members:
        member.name, member.cluster = renamed[member.name], call.cluster
        member.inputs, member.device = tuple(map(outer, member.inputs)), member.device or call.device
    forward.update({Edge(call.name, port): outer(result) for port, result in enumerate(body.results)})
    if members:
        # The body does not record which members had the control edges, so its two ends take them.
        last = outer(body.results[0]).source if body.results else members[-1].name
        forward[Edge(call.name, CONTROL)] = Edge(last, CONTROL)
        first = next((member for member in members if member.inputs), members[0])
        first.inputs += tuple(edge for edge in call.inputs if edge.port == CONTROL)
    return members
