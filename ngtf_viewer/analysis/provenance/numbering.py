"""Gives equal things the same small number, so that nodes compare in constant time."""

from collections.abc import Hashable

from ngtf_viewer.model import AttrValue, Node, Vocabulary


class Numbering:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._is_private = vocabulary.is_private_attr
        self._numbers: dict[Hashable, int] = {}
        self._by_attrs: dict[int, tuple[object, int]] = {}
        self._texts: dict[int, str] = {}

    def of(self, key: Hashable) -> int:
        return self._numbers.setdefault(key, len(self._numbers))

    def of_attrs(self, node: Node) -> int:
        """Number the attributes that say what a node computes, leaving out the compiler's notes."""
        # Loaders share one mapping among equal nodes. Holding it keeps its id from being reused.
        known = self._by_attrs.get(id(node.attrs))
        if known is None:
            # By repr, because NaN differs from itself and 1 equals True.
            own = frozenset(
                (key, self._text_of(value)) for key, value in node.attrs.items() if not self._is_private(key)
            )
            known = self._by_attrs[id(node.attrs)] = node.attrs, self.of(own)
        return known[1]

    def _text_of(self, value: AttrValue) -> str:
        """Return a value's `repr`, cached by id. `_by_attrs` keeps the values alive, so no id is reused."""
        return self._texts.get(id(value)) or self._texts.setdefault(id(value), repr(value))
