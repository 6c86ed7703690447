"""Small numbers that stand for equal things, so that nodes compare in constant time."""

from collections.abc import Hashable

from ngtf_viewer.model import Node


def own_attrs(node: Node) -> dict[str, str]:
    """The attributes that say what a node computes. A leading underscore marks a compiler's notes."""
    # By repr, because NaN differs from itself and 1 equals True.
    return {key: repr(value) for key, value in node.attrs.items() if not key.startswith("_")}


class Signatures:
    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}
        self._by_attrs: dict[int, tuple[object, int]] = {}

    def of(self, key: Hashable) -> int:
        return self._numbers.setdefault(key, len(self._numbers))

    def of_attrs(self, node: Node) -> int:
        # Loaders share one mapping among equal nodes. Holding it keeps its id from being reused.
        known = self._by_attrs.get(id(node.attrs))
        if known is None:
            known = self._by_attrs[id(node.attrs)] = node.attrs, self.of(frozenset(own_attrs(node).items()))
        return known[1]
