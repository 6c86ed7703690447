"""Finds whose work each of nGraph's kernels does.

nGraph writes a function, optimises it, and then runs it. An op that it left alone has the same name in the
timeline, and is called an anchor here. Any other kernel replaces ops that lie between the same anchors.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ngtf_viewer.analysis.traversal import topological
from ngtf_viewer.model import Graph, Node, Role

Owners = tuple[str, ...]
# These only rearrange a value for the kernel beside them.
_LAYOUT_OPS = {"ConvertLayout", "Reshape", "Broadcast", "GetOutputElement"}
# The transposes that the bridge puts after a convolution or a pool.
_TO_CHANNELS_LAST = {(0, 2, 3, 1), (0, 2, 3, 4, 1)}


class Attribution(NamedTuple):
    # For each kernel, the TensorFlow nodes whose work it does. There are none if that cannot be told.
    owners: dict[str, Owners]
    # The TensorFlow nodes that may have work in kernels without owners.
    doubtful: set[str]


class _Place(NamedTuple):
    """Where an op is: the nearest anchors on each side, and the number of products since the last anchor."""

    before: frozenset[str]
    after: frozenset[str]
    depth: int


def attribute(function: Graph, kernels: Graph) -> Attribution:
    """Map each kernel to the TensorFlow nodes whose work it does.

    The origins of the function's ops are their TensorFlow nodes, where the bridge named them.
    """
    ops, ran = topological(function), list(kernels)
    op_owners = _op_owners(function, ops)
    anchors = {op.name for op in ops if op.name in kernels.nodes or op.role is Role.INPUT}
    op_places, kernel_places = _places(ops, anchors), _places(ran, anchors)
    owners = {each.name: op_owners.get(each.name, ()) for each in ran}
    replaced, new = _by_anchors_after(ops, op_places), _by_anchors_after(ran, kernel_places)
    for after, made in new.items():
        originals = replaced.get(after, [])
        if _product_depths(made, kernel_places) == _product_depths(originals, op_places):
            for peers, sources in _rewrites(made, kernel_places, originals, op_places):
                owners |= _share_out(peers, sources, op_owners)
        working = [kernel.name for kernel in made if kernel.op not in _LAYOUT_OPS]
        if only := _only(op_owners[op.name] for op in originals if op.op not in _LAYOUT_OPS):
            owners |= dict.fromkeys(working, only)
    _add_layout_kernels(kernels, owners)
    lost = [each for each in ran if not owners[each.name] and each.op != "Result"]
    doubtful: set[str] = set()
    if any(each.name not in anchors for each in lost):
        explained = new.keys() - {kernel_places[k.name].after for k in lost if k.name in kernel_places}
        for after in replaced.keys() - explained:
            doubtful.update(owner for op in replaced[after] for owner in op_owners[op.name])
    return Attribution(owners, doubtful)


def _is_product(node: Node) -> bool:
    """Return whether it is a convolution or a matrix product. nGraph never fuses two into one kernel."""
    return any(word in node.op.lower() for word in ("convolution", "matmul", "dot"))


def _product_depths(nodes: Iterable[Node], places: Mapping[str, _Place]) -> Counter[int]:
    return Counter(places[node.name].depth for node in nodes if _is_product(node))


def _only(choices: Iterable[Owners]) -> Owners:
    distinct = set(choices)
    return distinct.pop() if len(distinct) == 1 else ()


def _op_owners(function: Graph, order: Sequence[Node]) -> dict[str, Owners]:
    """Return each op's TensorFlow nodes.

    The bridge's unnamed transposes and broadcasts take a neighbour's.
    """
    owners, consumers = {op.name: op.origins for op in order}, function.consumers()
    for op in reversed(order):
        if op.origins or op.op not in _LAYOUT_OPS:
            continue
        if op.attrs.get("input_order") in _TO_CHANNELS_LAST:
            owners[op.name] = _only(owners.get(edge.source, ()) for edge in op.inputs)
        else:
            owners[op.name] = _only(owners[each.name] for each in consumers[op.name])
    return owners


def _places(order: Sequence[Node], anchors: set[str]) -> dict[str, _Place]:
    """Return the place of each node that is not an anchor. One that only constants feed has none."""
    after: dict[str, set[str]] = {}
    for node in reversed(order):
        reached = {node.name} if node.name in anchors else after.get(node.name, set())
        for edge in node.inputs:
            after.setdefault(edge.source, set()).update(reached)
    places: dict[str, _Place] = {}
    for node in order:
        inputs = [places[edge.source] for edge in node.inputs if edge.source in places]
        direct = frozenset(edge.source for edge in node.inputs if edge.source in anchors)
        if node.name not in anchors and (inputs or direct):
            places[node.name] = _Place(
                direct.union(*(each.before for each in inputs)),
                frozenset(after.get(node.name, ())),
                max((each.depth for each in inputs), default=0) + _is_product(node),
            )
    return places


def _by_anchors_after(
    nodes: Iterable[Node], places: Mapping[str, _Place]
) -> dict[frozenset[str], list[Node]]:
    found: dict[frozenset[str], list[Node]] = {}
    for node in nodes:
        if node.name in places:
            found.setdefault(places[node.name].after, []).append(node)
    return found


def _rewrites(
    kernels: list[Node], kernel_places: Mapping[str, _Place], ops: list[Node], op_places: Mapping[str, _Place]
) -> Iterator[tuple[list[Node], list[Node]]]:
    """Pair the kernels and the ops that are on the same branch, and follow the same product."""
    working = [(each, kernel_places[each.name]) for each in kernels if each.op not in _LAYOUT_OPS]
    placed = [(op, op_places[op.name]) for op in ops]
    for place in dict.fromkeys(at for _, at in working):
        peers = [(each, at) for each, at in working if at.depth == place.depth and at.before & place.before]
        before = {anchor for _, at in peers for anchor in at.before}
        yield (
            [each for each, _ in peers],
            [op for op, at in placed if at.depth == place.depth and at.before <= before],
        )


def _share_out(kernels: list[Node], ops: list[Node], op_owners: Mapping[str, Owners]) -> dict[str, Owners]:
    """Give each kernel its part of the ops that they replace together, if there is only one way to."""

    def owners_of(is_wanted: Callable[[Node], bool]) -> Owners:
        return tuple({owner: None for op in ops if is_wanted(op) for owner in op_owners[op.name]})

    working = owners_of(lambda op: op.op not in _LAYOUT_OPS)
    if len(working) == 1 or len(kernels) == 1:
        return dict.fromkeys((kernel.name for kernel in kernels), working)
    found: dict[str, Owners] = {}
    for kernel in kernels:
        alike = {op_owners[op.name] for op in ops if op.op == kernel.op and not _is_product(op)}
        if owners := _only(alike):
            found[kernel.name] = owners
    rest = [kernel.name for kernel in kernels if kernel.name not in found]
    if len(rest) == 1:
        taken = {owner for owners in found.values() for owner in owners}
        found[rest[0]] = tuple(owner for owner in working if owner not in taken)
    return found


def _add_layout_kernels(kernels: Graph, owners: dict[str, Owners]) -> None:
    """A change of layout belongs to the product that it follows, else to the kernel that it prepares for."""
    consumers = kernels.consumers()
    waiting = [each for each in kernels if each.op in _LAYOUT_OPS and not owners[each.name]]
    makers: dict[str, Node | None] = {}
    for kernel in waiting:
        source = kernel.inputs[0].source if kernel.inputs else ""
        makers[kernel.name] = makers.get(source, kernels.nodes.get(source))
    for kernel in reversed(waiting):
        maker, users = makers[kernel.name], consumers[kernel.name]
        if maker and (_is_product(maker) or all(user.op == "Result" for user in users)):
            owners[kernel.name] = owners[maker.name]
        else:
            owners[kernel.name] = _only(owners[user.name] for user in users)
