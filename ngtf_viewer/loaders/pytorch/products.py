"""Finds ATen's products behind one that Inductor put in their place."""

from collections.abc import Container, Iterator

from ngtf_viewer.analysis.traversal import reachable
from ngtf_viewer.formats.torch.fx_text import FxGraph, FxNode
from ngtf_viewer.loaders.pytorch.ops import FORMS, behind, is_product_op, line_of


def replaced_nodes(
    graph: FxGraph, aten: FxGraph, backward: Container[FxNode], is_forward: bool
) -> dict[str, list[FxNode]]:
    """Return the nodes of ATen's that each new product does, its main product first.

    It has several if Inductor joined the products of one input, batched some, or fused an attention.
    Its line and origins may mislead, since one that is joined to a sum has the sum's.
    """
    new = [each for each in graph.nodes.values() if is_product_op(each.op) and each.name not in aten.nodes]
    if not new:
        return {}
    found: dict[str, list[FxNode]] = {each.name: [] for each in new}
    gone = [each for each in aten.nodes.values() if is_product_op(each.op) and each.name not in graph.nodes]
    free = {each: _factors(aten, each) for each in gone}
    for now, before in _inputs_in_both(graph, aten):
        product, earlier = _new_product(graph, now, aten.nodes), _new_product(aten, before, graph.nodes)
        if product and earlier in free:
            found[product.name].append(earlier)
            del free[earlier]
    for node in (each for each in new if not found[each.name]):
        own = _factors(graph, node)
        alike = [each for each in free if not own.isdisjoint(free[each])]
        best = max(alike, key=lambda e: (len(free[e] & own), -len(free[e] - own)), default=None)
        if best is None and is_forward:
            # Frozen weights have new names, so only the order tells.
            best = next((each for each in free if line_of(each) == line_of(node)), None)
        if best:
            found[node.name].append(best)
            del free[best]
    for node in (each for each in new if "attention" in each.op):
        found[node.name] += _rest_of_attention(found[node.name], aten, graph.nodes, free, backward)
    return {name: own for name, own in found.items() if own}


def _inputs_in_both(graph: FxGraph, aten: FxGraph) -> Iterator[tuple[str, str]]:
    """Yield each input of a node that is in both graphs, as it is named now and as it was before."""
    for node in graph.nodes.values():
        earlier = aten.nodes.get(node.name)
        if earlier and len(earlier.inputs) == len(node.inputs):
            yield from zip(node.inputs, earlier.inputs, strict=True)


def _new_product(graph: FxGraph, name: str, other: Container[str]) -> FxNode | None:
    """Return the product that a value is a part or a view of, unless the other graph has a node of that."""
    for node in behind(graph, name, FORMS):
        if node.name in other:
            return None
    return node if is_product_op(node.op) else None


def _factors(graph: FxGraph, product: FxNode) -> set[str]:
    """Return the names of what a node multiplies, in all forms."""
    inputs = product.inputs["add" in product.op :]
    return {each.name for name in inputs for each in behind(graph, name, FORMS) if not each.is_number}


def _rest_of_attention(
    known: list[FxNode],
    aten: FxGraph,
    kept: Container[str],
    free: Container[FxNode],
    backward: Container[FxNode],
) -> list[FxNode]:
    """Return the other products of a fused attention, and the vanished nodes between its products."""

    def sources(node: FxNode) -> Iterator[FxNode]:
        gone = (aten.nodes[name] for name in node.inputs if name not in kept)
        # A backward graph lacks the forward nodes too, which its attention does not replace.
        own = (each for each in gone if (each in backward) == (node in backward))
        return (each for each in own if each in free or not is_product_op(each.op))

    return [each for each in reachable(known, sources) if each not in known and each.op not in FORMS]
