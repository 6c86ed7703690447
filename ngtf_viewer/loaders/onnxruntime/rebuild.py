"""Rebuilds the graph that ran from the user's model and a list of the runtime's nodes, by their names."""

from collections import Counter
from dataclasses import replace

from ngtf_viewer.loaders.onnxruntime.account import Placed
from ngtf_viewer.loaders.onnxruntime.dataflow import constant_nodes
from ngtf_viewer.loaders.onnxruntime.graph import TensorGraph
from ngtf_viewer.loaders.onnxruntime.inlined import BRANCH_PREFIX, restorer
from ngtf_viewer.loaders.onnxruntime.optimised import NEW, set_origins
from ngtf_viewer.loaders.onnxruntime.vocabulary import ADDITION, COPIES, label_of
from ngtf_viewer.model import Edge, Graph, Node, Role
from ngtf_viewer.words import UniqueNames

_ACTIVATIONS = ("Relu", "Clip", "Sigmoid", "Tanh", "LeakyRelu", "HardSigmoid")
_FOLDED_INTO_CONV = ("BatchNormalization", "Add", "Mul")


def anchor_of(name: str, own: TensorGraph) -> str | None:
    """Return the user's node that a runtime's node is named after."""
    while name not in own.graph.nodes or own.graph.nodes[name].role is Role.OUTPUT:
        if maker := own.maker_of(name):
            return maker
        name, count = ADDITION.subn("", name, count=1)
        if not count:
            return None
    return name


def with_names(listed: list[Placed], graph: TensorGraph) -> list[Placed]:
    """Name the nameless nodes of a list. Those of one op are taken in order, if their numbers agree."""
    free: dict[str, list[str]] = {}
    for node in graph.graph:
        if node.name in graph.nameless:
            free.setdefault(node.op, []).append(node.name)
    counts = Counter(each.op for each in listed if not each.name)
    # A list is in order only within a provider.
    spread = Counter(op for op, _ in {(each.op, each.provider) for each in listed if not each.name})
    names = {op: iter(free[op]) for op in free if len(free[op]) == counts[op] and spread[op] == 1}
    return [
        each._replace(name=next(names[each.op])) if not each.name and each.op in names else each
        for each in listed
    ]


def with_scopes(listed: list[Placed], graph: TensorGraph) -> list[Placed]:
    """The profile names a nameless node without its subgraph. Add that where only one fits."""
    fitting: dict[str, list[str]] = {}
    for name in graph.nameless:
        fitting.setdefault(name.rpartition("/")[2], []).append(name)
    only = {short: names[0] for short, names in fitting.items() if len(names) == 1}
    return [
        each if each.name in graph.graph.nodes else each._replace(name=only.get(each.name, each.name))
        for each in listed
    ]


def with_own_names(listed: list[Placed], own: TensorGraph, names: list[str]) -> list[Placed]:
    """Give the nodes of inlined functions and branches the names that they have in the user's model."""
    if not own.is_nested:
        return listed
    restore = restorer(own, names)
    renamed = (each._replace(name=BRANCH_PREFIX.sub("", restore(each.name))) for each in listed)
    return [new if anchor_of(new.name, own) else old for old, new in zip(listed, renamed, strict=True)]


def with_new_names(listed: list[Placed], optimised: Graph) -> list[Placed]:
    """Pair the nameless nodes that the runtime made, which a profile numbers otherwise than the file does.

    Both are in running order, so those of one op are taken in order if their numbers agree.
    """
    made: dict[str, list[str]] = {}
    for node in optimised:
        if node.name.endswith(NEW):
            made.setdefault(node.op, []).append(node.name)

    def is_new(each: Placed) -> bool:
        return each.name not in optimised.nodes and each.name.rpartition("_")[0] == each.op

    counts = Counter(each.op for each in listed if is_new(each))
    names = {op: iter(made[op]) for op in made if len(made[op]) == counts[op]}
    return [
        each._replace(name=next(names[each.op])) if each.op in names and is_new(each) else each
        for each in listed
    ]


def rebuild(own: TensorGraph, listed: list[Placed], is_complete: bool) -> Graph:
    """Return the user's graph with the fusions that the names show.

    If the list is complete, an op that is neither in it nor in a fusion was optimised away.
    """
    graph, constants = own.graph, constant_nodes(own.graph)
    anchors: dict[str, Placed] = {}
    for each in listed:
        anchor = None if each.op in COPIES else anchor_of(each.name, own)
        if anchor and graph.nodes[anchor].role in (Role.COMPUTE, Role.CONTROL_FLOW, Role.PLUMBING):
            anchors.setdefault(anchor, each)
    owners = _owners(graph, anchors, constants, is_complete)
    members: dict[str, list[Node]] = {}
    for node in graph:
        if node.name in owners:
            members.setdefault(owners[node.name], []).append(node)
    # Where the value of each node that is gone now comes from.
    moved: dict[str, tuple[Edge, ...]] = {}
    nodes, names = [], UniqueNames(set(graph.nodes))
    known_ops = {each.op for each in listed if not each.name}
    for node in graph:
        group = members.get(owners.get(node.name, ""), [node])
        if node is not group[-1]:
            continue
        inside = {each.name for each in group}
        edges = (edge for each in group for edge in each.inputs if edge.source not in inside)
        inputs = tuple(new for edge in edges for new in moved.get(edge.source, (edge,)))
        if node.name in owners:
            anchor = owners[node.name]
            placed, made = anchors[anchor], graph.nodes[anchor].copy()
            if placed.name != anchor:
                made.name, made.short_name = names.claim(placed.name), label_of(placed.name)
            made.op, made.inputs = placed.op, inputs
            if made.role is Role.COMPUTE:
                set_origins(made, [each for each in group if each.role is Role.COMPUTE])
            if len(group) > 1 or made.name != anchor:
                moved.update((name, (Edge(made.name),)) for name in inside)
            nodes.append(made)
        elif node.role is Role.COMPUTE and node.name in constants and not is_complete:
            nodes.append(Node(node.name, "Constant", role=Role.CONSTANT, short_name=node.short_name))
        elif node.role is Role.COMPUTE and is_complete and node.op not in known_ops:
            moved[node.name] = tuple(dict.fromkeys(e for e in inputs if e.source not in constants))[:4]
        elif node.op == "Identity" and is_complete:
            moved[node.name] = inputs
        else:
            nodes.append(replace(node, inputs=inputs))
    is_untraced = any(each.name and each.op not in COPIES for each in set(listed) - set(anchors.values()))
    return replace(graph.with_nodes(nodes), has_untraced_work=is_untraced)


def _owners(
    graph: Graph, anchors: dict[str, Placed], constants: set[str], is_complete: bool
) -> dict[str, str]:
    """Map each of the user's nodes to the anchor of the listed node that does its work."""
    owners, consumers = {name: name for name in anchors}, graph.consumers()

    def is_free(node: Node) -> bool:
        return node.role is Role.COMPUTE and node.name not in owners and node.name not in constants

    for anchor, placed in anchors.items():
        last = graph.nodes[anchor]
        for ops in _followers(placed):
            after = consumers[last.name]
            if len(after) == 1 and is_free(after[0]) and after[0].op in ops:
                has_weights = all(e.source in constants or e.source == last.name for e in after[0].inputs)
                if has_weights or (placed.name != anchor and ops is not _FOLDED_INTO_CONV):
                    last = after[0]
                    owners[last.name] = anchor
    for anchor, placed in anchors.items():
        # A fusion of another kind is named after its last node.
        is_new = placed.name != anchor and placed.op not in ("Gemm", "FusedGemm")
        queue = [anchor] if is_new and (is_complete or "_nchwc" in placed.name) else []
        for name in queue:
            for source in (
                graph.nodes[e.source] for e in graph.nodes[name].inputs if e.source in graph.nodes
            ):
                is_last = graph.nodes[name].op == placed.op
                if (
                    is_free(source)
                    and not is_last
                    and all(owners.get(c.name) == anchor for c in consumers[source.name])
                ):
                    owners[source.name] = anchor
                    queue.append(source.name)
    return owners


def _followers(placed: Placed) -> list[tuple[str, ...]]:
    """Return the kinds of op that a node of this kind may have taken in after it, in order."""
    steps: list[tuple[str, ...]] = [_FOLDED_INTO_CONV] * 3 if placed.op in ("Conv", "FusedConv") else []
    if "MatMulAddFusion" in placed.name or "_nchwc" in placed.name or "LayerNorm" in placed.op:
        steps.append(("Add", "Sum"))
    if "MatMulScaleFusion" in placed.name:
        steps.append(("Div", "Mul"))
    if placed.op in ("FusedConv", "FusedGemm") or "_nchwc" in placed.name:
        steps.append(_ACTIVATIONS)
    return steps
