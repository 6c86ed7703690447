"""Traces the optimised model to the user's. Nothing states what a node absorbed, but tensor names survive."""

import re
from os.path import commonprefix

from ngtf_viewer.loaders.onnxruntime.graph import TensorGraph
from ngtf_viewer.loaders.onnxruntime.vocabulary import COPIES, DEVICE_COPIES
from ngtf_viewer.model import Edge, Graph, Node, Role

_NOT_WORK = (Role.CONSTANT, Role.INPUT, Role.OUTPUT)
_QUANTISERS = ("QuantizeLinear", "DequantizeLinear")
_NUMBERED = re.compile(r"(_token_\d+)+$")
_BLOCKED_LAYOUT = re.compile(r"(.+?)(_bn|_mul)?_nchwc(_token_\d+)?")


def set_origins(node: Node, members: list[Node]) -> None:
    """State whose work a node does. A node that only does its own needs no origins."""
    if [each.name for each in members] != [node.name]:
        node.origins = tuple(each.name for each in members)
    if len(members) > 1:
        node.fused_ops = tuple(each.op for each in members)
        # The runtime's own names for fusions are long, or say nothing of the layer.
        if node.name not in node.origins and (scope := members[0].scope):
            shared = commonprefix([each.scope for each in members]) or scope
            node.short_name = "/".join([*shared, node.op])


def constant_nodes(graph: Graph) -> set[str]:
    """Return the nodes whose values follow from constants alone."""
    found: set[str] = set()
    for node in graph:
        if node.role is Role.CONSTANT or (node.inputs and all(edge.source in found for edge in node.inputs)):
            found.add(node.name)
    return found


def trace_optimised(own: TensorGraph, optimised: TensorGraph) -> Graph:
    """Return the optimised graph with the origins of its nodes."""
    _name_as_in_original(own, optimised)
    _Tracer(own, optimised).run()
    return optimised.graph


def _name_as_in_original(own: TensorGraph, optimised: TensorGraph) -> None:
    """Give each nameless node the name that we gave it in the user's model, where its position differed."""
    renamed: dict[str, str] = {}
    for name in filter(optimised.nameless.__contains__, optimised.graph.nodes):
        op = optimised.graph.nodes[name].op
        earlier = own.graph.nodes.get(own.maker_of(next(iter(optimised.outputs[name]), "")) or "")
        # A node takes the output of those that were folded into it.
        for _ in range(4):
            if earlier and earlier.op != op:
                earlier = own.graph.nodes.get(earlier.inputs[0].source) if earlier.inputs else None
        is_same = earlier and earlier.op == op and earlier.name in own.nameless
        is_free = earlier and is_same and earlier.name not in renamed.values()
        renamed[name] = earlier.name if earlier and is_free else f"{name} (new)"
    for node in optimised.graph:
        if node.name in renamed:
            node.name = renamed[node.name]
            node.short_name = own.graph.label_of(node.name)
        node.inputs = tuple(Edge(renamed.get(source, source), port) for source, port in node.inputs)
    optimised.graph = optimised.graph.with_nodes(optimised.graph)
    optimised.outputs = {renamed.get(name, name): tensors for name, tensors in optimised.outputs.items()}
    optimised.nameless = set(renamed.values())


class _Tracer:
    def __init__(self, own: TensorGraph, optimised: TensorGraph) -> None:
        self._own, self._before, self._after = own, own.graph.nodes, optimised.graph.nodes
        self._consumers = own.graph.consumers()
        self._constants = constant_nodes(own.graph)
        self._positions = {name: position for position, name in enumerate(self._before)}
        # For each output of the optimised graph, the user's node that gave the same value.
        self._same = {
            Edge(name, port): maker
            for name, tensors in optimised.outputs.items()
            for port, tensor in enumerate(tensors)
            if (maker := own.maker_of(tensor))
        }
        self._output_counts = {name: len(tensors) for name, tensors in optimised.outputs.items()}
        self._twins = self._first_twins()

    def _first_twins(self) -> dict[str, str]:
        """Map each node to the first that has the same op and inputs. The runtime merges those."""
        first: dict[object, str] = {}
        twins: dict[str, str] = {}
        for node in self._before.values():
            inputs = tuple((twins.get(source, source), port) for source, port in node.inputs)
            op = "" if node.role is Role.CONSTANT else node.op
            key = node.name if node.role is Role.INPUT else (op, tuple(node.attrs.items()), inputs)
            twins[node.name] = first.setdefault(key, node.name)
        return twins

    def run(self) -> None:
        work = [node for node in self._after.values() if node.role not in _NOT_WORK]
        self._match_new_tensors(work)
        alive = {*self._same.values(), *(node.name for node in work if self._namesake(node))}
        for node in work:
            if node.op in COPIES and node.op not in DEVICE_COPIES:
                earlier = self._before.get(self._same.get(Edge(node.name), ""))
                if earlier and earlier.role is Role.COMPUTE:
                    node.origins = (earlier.name,)
        for group in self._groups([node for node in work if node.op not in COPIES]):
            members = self._members(group, alive)
            computing = [node for node in group if node.role is Role.COMPUTE]
            main = [
                node for node in computing if node.op not in ("Reshape", "Transpose", "Cast")
            ] or computing
            served = [each for each in members if each.op not in _QUANTISERS] or members
            for node in computing:
                set_origins(node, members if node in main else served[:1])
                if namesake := self._namesake(node):
                    node.short_name = namesake.short_name
        self._trace_helpers(work)

    def _namesake(self, node: Node) -> Node | None:
        earlier = self._before.get(node.name)
        return earlier if earlier and earlier.role is node.role else None

    def _match_new_tensors(self, work: list[Node]) -> None:
        """Find what new tensors hold, from copies and from the names of the nodes that give them."""
        copies = [node for node in work if node.op in COPIES and node.inputs]
        for node in reversed(copies):
            if Edge(node.name) in self._same:
                self._same.setdefault(node.inputs[0], self._same[Edge(node.name)])
        for node in work:
            output, blocked = Edge(node.name), _BLOCKED_LAYOUT.fullmatch(node.name)
            if output in self._same:
                continue
            if node.op in COPIES and node.inputs and node.inputs[0] in self._same:
                self._same[output] = self._same[node.inputs[0]]
            elif blocked and (maker := self._own.maker_of(blocked[1])):
                self._same[output] = self._end_of_blocked(node, maker)
            elif (name := _NUMBERED.sub("", node.name)) in self._before and node.op.startswith("QLinear"):
                self._same[output] = self._last_of(name, [("Relu", "Clip"), ("QuantizeLinear",)])
            elif self._namesake(node):
                self._same[output] = node.name

    def _end_of_blocked(self, node: Node, name: str) -> str:
        """A blocked convolution is named after its output from before it took in a sum and an activation."""
        has_sum = node.op == "Conv" and len(node.inputs) > 3
        return self._last_of(name, [("Add", "Sum")] * has_sum + [(str(node.attrs.get("activation")),)])

    def _last_of(self, name: str, chain: list[tuple[str, ...]]) -> str:
        """Follow a node's only consumer for each step of the chain that has its op."""
        for ops in chain:
            after = self._consumers[name]
            if len(after) == 1 and after[0].op in ops:
                name = after[0].name
        return name

    def _groups(self, nodes: list[Node]) -> list[list[Node]]:
        """Join nodes that have a new tensor between them. Only together do they match any of the user's."""
        groups = {node.name: [node] for node in nodes}
        for node in nodes:
            for edge in node.inputs:
                mine, other = groups[node.name], groups.get(edge.source)
                if other and other is not mine and edge not in self._same and not self._namesake(node):
                    other += mine
                    groups.update((each.name, other) for each in mine)
        return list({id(group): group for group in groups.values()}.values())

    def _members(self, group: list[Node], alive: set[str]) -> list[Node]:
        """Walk back from the group's outputs, as far as the values that still exist."""
        outputs = (Edge(node.name, port) for node in group for port in range(self._output_counts[node.name]))
        namesakes = {node.name for node in group if self._namesake(node)}
        kept = {
            node.name for node in group if node.name in namesakes and self._before[node.name].op == node.op
        }
        taken = {self._twins[self._same[e]] for node in group for e in node.inputs if e in self._same}
        given = {self._same[edge] for edge in outputs if edge in self._same}
        # A node that gives the value that it takes only changes its layout.
        inside = {node.name for node in group}
        given -= {self._same.get(edge) for node in group for edge in node.inputs if edge.source not in inside}
        queue = list(given | namesakes)
        seen = set(queue)
        for name in queue:
            for source, _ in () if name in kept else self._before[name].inputs:
                is_gone = source in self._before and source not in alive and source not in self._constants
                if is_gone and source not in seen and self._twins[source] not in taken:
                    seen.add(source)
                    queue.append(source)
        members = (self._before[name] for name in sorted(seen, key=self._positions.__getitem__))
        return [node for node in members if node.role is Role.COMPUTE]

    def _trace_helpers(self, work: list[Node]) -> None:
        """Give a new node that replaces nothing, such as a cast, to the op that it prepares for."""
        consumers = Graph(self._after).consumers()
        for node in reversed(work):
            if node.role is Role.COMPUTE and not node.origins and not self._namesake(node):
                before = (self._after.get(edge.source) for edge in node.inputs[:1])
                near = [*consumers[node.name], *filter(None, before)]
                served = (each for each in near if each.role is Role.COMPUTE)
                names = (name for each in served for name in each.origins or (each.name,))
                node.origins = tuple(name for name in names if name in self._before)[:1]
