"""Rebuilds the graph that ran from the user's model and a list of the runtime's nodes, by their names."""

import re
from collections import Counter
from dataclasses import replace

from ngtf_viewer.loaders.onnxruntime.account import Placed
from ngtf_viewer.loaders.onnxruntime.dataflow import Dataflow, constant_nodes
from ngtf_viewer.loaders.onnxruntime.graph import TensorGraph
from ngtf_viewer.loaders.onnxruntime.inlined import BRANCH_PREFIX, restorer
from ngtf_viewer.loaders.onnxruntime.optimised import NEW, set_origins
from ngtf_viewer.loaders.onnxruntime.patterns import Patterns, is_explained
from ngtf_viewer.loaders.onnxruntime.vocabulary import ADDITION, BLOCKED_LAYOUT, COPIES, label_of
from ngtf_viewer.model import Basis, Edge, Evidence, Graph, Node, Role
from ngtf_viewer.words import UniqueNames

# Nodes that the runtime adds beside others, and that do no op's work by themselves.
_HELPER = re.compile(r"^gemm_(in|out)put_reshape|/duplicated")
# The attributes that hold subgraphs, as parts of a path.
_SUBGRAPH = re.compile(r"/(body|\w+_branch|encoder|(init_)?decoder)(?=/)")


def anchor_of(name: str, own: TensorGraph) -> str | None:
    """Return the user's node that a runtime's node is named after."""
    if name not in own.graph.nodes and (blocked := BLOCKED_LAYOUT.fullmatch(name)):
        return own.maker_of(blocked[1])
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
    """Prefix the profile's nameless nodes with their loop body or branch, where only one fits."""
    by_path: dict[str, list[str]] = {}
    by_end: dict[str, list[str]] = {}
    for name in graph.nameless:
        if "/" in name:
            by_path.setdefault(_SUBGRAPH.sub("", name), []).append(name)
            by_end.setdefault(name.rpartition("/")[2], []).append(name)

    def full_name(name: str) -> str:
        fitting = by_path.get(_SUBGRAPH.sub("", name)) or by_end.get(name.rpartition("/")[2], [])
        return fitting[0] if len(fitting) == 1 and name not in graph.graph.nodes else name

    return [each._replace(name=full_name(each.name)) for each in listed]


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
        return each.name not in optimised.nodes and each.name.rpartition("_")[0].split("/")[-1] == each.op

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
    # A node that kept its name has the first right to it.
    for each in sorted(listed, key=lambda each: each.name not in graph.nodes):
        anchor = None if each.op in COPIES else anchor_of(each.name, own)
        node = graph.nodes.get(anchor or "")
        is_op = node and node.role in (Role.COMPUTE, Role.CONTROL_FLOW, Role.PLUMBING)
        if node and is_op and (each.name == anchor or is_explained(each, node)):
            anchors.setdefault(node.name, each)
    patterns = Patterns(graph.once(Dataflow), anchors, is_complete)
    owners, positions = patterns.owners, {name: position for position, name in enumerate(graph.nodes)}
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
            made.op, made.inputs, made.output_names = placed.op, inputs, node.output_names
            if made.role is Role.COMPUTE:
                done = sorted(group + patterns.copied.get(anchor, []), key=lambda each: positions[each.name])
                set_origins(made, [each for each in done if each.role is Role.COMPUTE])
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
    strangers = (each for each in set(listed) - set(anchors.values()) if each.op not in COPIES)
    is_untraced = any(each.name and not _HELPER.search(each.name) for each in strangers)
    is_untraced = is_untraced or (is_complete and not known_ops and patterns.has_unexplained())
    evidence = Evidence.full_if(not is_untraced)
    return replace(graph.with_nodes(nodes), fusion_evidence=evidence, traced_by=Basis.INFERRED)
