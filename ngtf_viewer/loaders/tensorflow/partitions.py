"""Joins the graphs that TensorFlow made of one, a partition per device."""

from collections.abc import Sequence
from dataclasses import replace

from ngtf_viewer.model import AttrValue, Edge, Graph, Node, Role
from ngtf_viewer.words import UniqueNames

_SENDS = ("_Send", "_HostSend")
_RECEIVES = ("_Recv", "_HostRecv")


def _channel(node: Node) -> tuple[AttrValue, ...]:
    return tuple(node.attrs.get(key) for key in ("tensor_name", "send_device", "recv_device"))


def _transfers(graph: Graph, ops: tuple[str, ...]) -> list[Node]:
    """Return the nodes that talk to another partition. The rest of these ops are feeds and fetches."""
    return [node for node in graph if node.op in ops and not node.attrs.get("client_terminated")]


def are_partitions(graphs: Sequence[Graph]) -> bool:
    """Return whether each graph talks to another, and each tensor that one sends is received once."""
    sent = [[_channel(node) for node in _transfers(graph, _SENDS)] for graph in graphs]
    received = [[_channel(node) for node in _transfers(graph, _RECEIVES)] for graph in graphs]
    all_sent = [channel for channels in sent for channel in channels]
    all_received = [channel for channels in received for channel in channels]
    return (
        all((out or into) and set(out).isdisjoint(into) for out, into in zip(sent, received, strict=True))
        and len(all_sent) == len(all_received) == len(set(all_sent))
        and set(all_sent) == set(all_received)
    )


def join_partitions(partitions: Sequence[Graph]) -> Graph:
    """Return one graph, in which each receiving node takes its input from the node that sends to it."""
    names = UniqueNames()
    nodes: dict[str, Node] = {}
    for partition in partitions:
        # The nodes that TensorFlow adds to each partition may have the same names.
        unique = {name: names.claim(name) for name in partition.nodes}
        for node in map(Node.copy, partition):
            node.name = unique[node.name]
            node.inputs = tuple(Edge(unique.get(source, source), port) for source, port in node.inputs)
            nodes[node.name] = node
    functions = {name: body for each in partitions for name, body in each.functions.items()}
    joined = replace(partitions[0], nodes=nodes, functions=functions)
    senders = {_channel(node): node for node in _transfers(joined, _SENDS)}
    for receiver in _transfers(joined, _RECEIVES):
        if sender := senders.get(_channel(receiver)):
            receiver.inputs = (Edge(sender.name), *receiver.inputs)
            sender.role = receiver.role = Role.PLUMBING
    return joined
