"""Finds the transposes that the runtime moved into another node, which does them as it reads or writes."""

from collections.abc import Callable, Iterable, Iterator

from ngtf_viewer.loaders.onnxruntime import ops
from ngtf_viewer.loaders.onnxruntime.anchors import Anchors
from ngtf_viewer.loaders.onnxruntime.dataflow import Dataflow
from ngtf_viewer.model import Edge, Node

_MOST_PASSED = 4


def add_moved_transposes(
    before: Dataflow, anchors: Anchors, work: list[Node], origins: dict[str, list[Node] | None]
) -> None:
    """Give each moved transpose to the node that does it, so that it does not count as optimised away."""
    owned = {each.name for members in origins.values() for each in members or ()}

    def is_lost(node: Node) -> bool:
        return node.op == "Transpose" and node.name not in owned and not before.does_nothing(node)

    for node in work:
        members = origins.get(node.name) or []
        if node.attrs.get("channels_last"):
            # A change to or from the blocked layout, which also reorders the axes.
            made = before.nodes.get(anchors.values.get(Edge(node.name), ""))
            readers = (each for name in anchors.sources(node) for each in before.consumers.get(name, ()))
            found = [
                each for each in (readers if node.op == "ReorderInput" else [made]) if each and is_lost(each)
            ]
            if len(found) == 1:
                origins[node.name] = found
        elif members and node.op == "FusedMatMul":
            inside = {each.name for each in members}
            products = (each for each in members if each.op == "MatMul")
            operands = [
                e
                for each in products
                for e, side in zip(each.inputs, "AB", strict=False)
                if _transposes(node, side)
            ]
            moved = [each for each in _moved(before, operands, inside, is_lost) if each.name not in inside]
            origins[node.name] = moved + members


def _transposes(product: Node, side: str) -> bool:
    return bool(product.attrs.get(f"trans{side}") or product.attrs.get(f"transBatch{side}"))


def _moved(
    before: Dataflow, operands: Iterable[Edge], inside: set[str], is_lost: Callable[[Node], bool]
) -> Iterator[Node]:
    """Yield each lost transpose just before these operands, and the reshapes that it was moved past."""
    for edge in operands:
        path: list[Node] = []
        node = before.nodes.get(edge.source)
        while node and node.inputs and (node.name in inside or node.op in ops.LAYOUTS):
            path.insert(0, node)
            if is_lost(node):
                yield from path
                break
            if sum(each.name not in inside for each in path) > _MOST_PASSED:
                break
            node = before.nodes.get(node.inputs[0].source)
