"""Finds ATen's products behind one that Inductor put in their place."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping

from ngtf_viewer.analysis.traversal import reachable
from ngtf_viewer.formats.torch.fx_text import ATTRIBUTE, FUSED_FUNCTION, FxGraph, FxNode
from ngtf_viewer.loaders.pytorch.ops import FORMS, behind, is_product_op

# How a fused call is given the value that it adds to its product.
_OTHER = "other ="
# How many of the user's ops after one of ATen's products a new one is stated to end. It may be infinite.
Distance = Callable[[FxNode, FxNode], float]


def replaced_nodes(
    graph: FxGraph, aten: FxGraph, backward: Container[FxNode], is_forward: bool, ops_between: Distance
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
    for now, before in inputs_in_both(graph, aten):
        product, earlier = _new_product(graph, now, aten.nodes), _new_product(aten, before, graph.nodes)
        if product and earlier in free:
            found[product.name].append(earlier)
            del free[earlier]
    matcher = _Matcher(graph, aten, found, free, ops_between)
    for node in (each for each in new if not found[each.name]):
        if best := matcher.best(node, is_forward):
            found[node.name].append(best)
            del free[best]
    for node in (each for each in new if "attention" in each.op):
        found[node.name] += _rest_of_attention(found[node.name], aten, graph.nodes, free, backward)
    # A norm is folded into a frozen convolution's weights.
    if fused := [
        each for each in new if FUSED_FUNCTION in each.expression or _is_frozen_convolution(graph, each)
    ]:
        readers = _readers_among(each for each in aten.nodes.values() if each.name not in graph.nodes)
        for node in fused:
            found[node.name] += _ending(found[node.name], aten, readers, has_sum=_OTHER in node.expression)
    return {name: own for name, own in found.items() if own}


class _Matcher:
    """Finds the vanished product that is most like a new one. Frozen weights have new names."""

    def __init__(
        self,
        graph: FxGraph,
        aten: FxGraph,
        found: Mapping[str, list[FxNode]],
        free: Mapping[FxNode, set[str]],
        ops_between: Distance,
    ) -> None:
        """`free` has the factors of each candidate, in order. The caller removes those that it takes."""
        self._graph, self._aten, self._found, self._free = graph, aten, found, free
        self._ops_between = ops_between
        self._order = {each: at for at, each in enumerate(free)}
        self._by_factor, self._by_feeder = (
            defaultdict[str, list[FxNode]](list),
            defaultdict[str, list[FxNode]](list),
        )
        for product, factors in free.items():
            for name in factors:
                self._by_factor[name].append(product)
            for name in self._feeders(product):
                self._by_feeder[name].append(product)

    def best(self, node: FxNode, is_forward: bool) -> FxNode | None:
        """The first of equals is taken."""
        free, own = self._free, _factors(self._graph, node)
        *_, source = behind(self._graph, _data(node), FORMS)
        feeders = self._found.get(source.name, ()) if is_forward else ()
        weight_sizes = _weight_sizes(self._graph, node)

        def likeness(each: FxNode) -> tuple[bool, int, bool, float, int]:
            shared = len(free[each] & own)
            others = len(free[each] - own) if shared else 0
            has_like_weights = weight_sizes == _weight_sizes(self._aten, each)
            nearness = -self._ops_between(node, each)
            return _have_same_sizes(node, each), shared, has_like_weights, nearness, -others

        near = {each for name in own for each in self._by_factor[name]}
        near.update(each for feeder in feeders for each in self._by_feeder[feeder.name])
        fed = sorted(filter(free.__contains__, near), key=self._order.__getitem__)
        options = fed or [each for each in free if is_forward and _have_same_sizes(node, each)]
        return max(options, key=likeness, default=None)

    def _feeders(self, product: FxNode) -> Iterable[str]:
        """Return the nodes that lead to a product's input with only vanished ops, and no product, between."""

        def sources(name: str) -> tuple[str, ...]:
            node = self._aten.nodes[name]
            return () if name in self._graph.nodes or is_product_op(node.op) else node.inputs

        return reachable([_data(product)], sources)


def _operands(product: FxNode) -> tuple[str, ...]:
    """Return a product's inputs without its addend, which `addmm` has first and a fused call last."""
    return product.inputs["add" in product.op : -1 if _OTHER in product.expression else None]


def _data(product: FxNode) -> str:
    return next(iter(_operands(product)), product.name)


def _is_frozen_convolution(graph: FxGraph, product: FxNode) -> bool:
    return "convolution" in product.op and any(graph.nodes[e].op == ATTRIBUTE for e in product.inputs)


def _weight_sizes(graph: FxGraph, product: FxNode) -> list[str]:
    weights = (graph.nodes[name].value for name in _operands(product)[1:2])
    return sorted(size for each in weights if each for size in each.sizes)


def _have_same_sizes(node: FxNode, other: FxNode) -> bool:
    """A library may keep the batch's axes of a matrix apart."""
    ours, theirs = (each.value.sizes if each.value else () for each in (node, other))
    return ours == theirs if len(ours) == len(theirs) else ours[-1:] == theirs[-1:]


def inputs_in_both(graph: FxGraph, aten: FxGraph) -> Iterator[tuple[str, str]]:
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
    forms = (each for name in _operands(product) for each in behind(graph, name, FORMS))
    return {each.name for each in forms if not each.is_number}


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


def _readers_among(nodes: Iterable[FxNode]) -> dict[str, list[FxNode]]:
    found: dict[str, list[FxNode]] = {}
    for node in (each for each in nodes if not is_product_op(each.op)):
        for name in node.inputs:
            found.setdefault(name, []).append(node)
    return found


def _ending(
    products: list[FxNode], aten: FxGraph, readers: dict[str, list[FxNode]], has_sum: bool
) -> list[FxNode]:
    """Return the vanished nodes that a library applies to its product: a norm, a sum and an activation."""
    after = list(reachable(products, lambda node: readers.get(node.name, ())))
    reached, own, found = {each.name for each in after}, {each.name for each in products}, []
    for node in after[len(products) :]:
        # A sum of two products is in only one of their calls, and a call has only one.
        others = (aten.nodes[name] for name in node.inputs if name not in reached)
        is_sum = node.value is not None and any(e.value and e.value.sizes == node.value.sizes for e in others)
        if not own.isdisjoint(node.inputs) and (has_sum or not is_sum):
            own.add(node.name)
            has_sum &= not is_sum
            found.append(node)
    return [each for each in found if each.op not in FORMS]
