"""Finds the user's op behind a product that Inductor put in the place of one of ATen's."""

from collections.abc import Mapping

from ngtf_viewer.formats.torch.fx_text import FxGraph, FxNode
from ngtf_viewer.loaders.pytorch.ops import FORMS, behind, is_product_op, line_of


def replaced_products(
    graph: FxGraph, aten: FxGraph, ops: Mapping[str, int], is_forward: bool
) -> dict[str, int]:
    """Give each new product the op of one that is gone: the first whose factors are most like its own.

    Its line and origins may mislead, since one that is joined to a sum has the sum's.
    """
    found = {}
    products = (each for each in aten.nodes.values() if is_product_op(each.op) and each.name in ops)
    gone = {each: _factors(aten, each) for each in products if each.name not in graph.nodes}
    for node in graph.nodes.values():
        if node.name in aten.nodes or not is_product_op(node.op):
            continue
        own = _factors(graph, node)
        alike = [each for each in gone if not own.isdisjoint(gone[each])]
        best = max(alike, key=lambda e: (len(gone[e] & own), -len(gone[e] - own)), default=None)
        if best is None and is_forward:
            # Frozen weights have new names, so only the order tells.
            best = next((each for each in gone if line_of(each) == line_of(node)), None)
        if best:
            found[node.name] = ops[best.name]
            del gone[best]
    return found


def _factors(graph: FxGraph, product: FxNode) -> set[str]:
    """Return the names of what a node multiplies, in all forms."""
    inputs = product.inputs["add" in product.op :]
    return {each.name for name in inputs for each in behind(graph, name, FORMS) if not each.is_number}
