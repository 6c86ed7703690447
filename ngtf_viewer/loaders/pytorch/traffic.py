"""The bytes that each call of Inductor's code reads and writes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ngtf_viewer.formats.torch.fx_text import ATTRIBUTE, FxGraph, FxNode, item_number
from ngtf_viewer.formats.torch.sizes import Sizes, Value
from ngtf_viewer.formats.torch.wrapper_code import Argument, Call
from ngtf_viewer.loaders.pytorch.ops import VIEWS, behind, rows_in_bags

# Of their first input, these read only as much as they give.
_LOOKUPS = ("embedding", "index", "gather", "inductor_lookup_seed")
# These write their last input into their first, or into a view of it.
_UPDATES = ("index_put_", "scatter_", "copy_")
_SAME_MEMORY = VIEWS | {*_UPDATES}
# It is given its weight twice: first packed, in a buffer of some megabytes whatever the weight's size.
_PACKED_FIRST = "mkl::_mkl_linear"

# For each value, nodes that are as large as its parts.
Parts = dict[FxNode, set[FxNode]]


class Moved(NamedTuple):
    read: int
    written: int


class Traffic:
    """Counts each tensor that a call is given once, and one that it changes in place twice.

    A generated kernel is given whole buffers, so its nodes have to show which parts it touches.
    """

    def __init__(self, graph: FxGraph, sizes: Sizes, library_nodes: Mapping[int, FxNode]) -> None:
        """`library_nodes` has the node of each library call, by the call's position."""
        self._graph, self._sizes, self._library_nodes = graph, sizes, library_nodes
        self._in_library = set(library_nodes.values())
        attributes = (each for each in graph.nodes.values() if each.op == ATTRIBUTE)
        # The inputs and constants, by their names in the code.
        self._given = {each.expression.removeprefix("self."): each for each in attributes}
        self._given |= {name: graph.nodes[name] for name in graph.inputs}

    def of(self, call: Call, nodes: Sequence[FxNode]) -> Moved | None:
        """Return None if a size is unknown. `nodes` are those that the call computes."""
        uses, updates = self._parts(nodes) if call.language else (self._bags(nodes), {})
        constants = list(call.constants.items())[call.name == _PACKED_FIRST :]
        tensors = [(self._holds(each), self._value(each)) for each in dict.fromkeys(call.reads)]
        tensors += [(self._given.get(name), value) for name, value in constants]
        read = [self._touched(value, uses.get(node) if node else None) for node, value in tensors]
        results = [] if call.language else [e for node in nodes[:1] for e in self._results(node).values()]
        written = [self._sizes.stored_bytes(each.value) for each in results]
        for each in () if results else call.writes:
            value = self._value(each)
            alike = (e for e in updates if each in call.amends and self._count(e) == self._sizes.count(value))
            updated = next(alike, None)
            written.append(self._touched(value, updates.pop(updated) if updated else None))
            # The kernel may go on to read what it updates, through the same parameter.
            if updated in uses and all(updated is not node for node, _ in tensors):
                read.append(self._touched(value, uses[updated]))
        if None in read or None in written or not written:
            return None
        return Moved(sum(filter(None, read)), sum(filter(None, written)))

    def _parts(self, nodes: Sequence[FxNode]) -> tuple[Parts, Parts]:
        """Return the parts that a kernel reads of each value, and those that it updates."""
        uses, updates = defaultdict[FxNode, set[FxNode]](set), defaultdict[FxNode, set[FxNode]](set)
        for node in (each for each in nodes if each.op not in VIEWS):
            # A kernel that finishes a library's work reads all of its result.
            if node in self._in_library:
                uses[node].add(node)
                continue
            for at, name in enumerate(node.inputs):
                *views, root = behind(self._graph, name, _SAME_MEMORY)
                # Each item of a tuple is a tensor of its own.
                root = views.pop() if views and not root.value else root
                part = min((e for e in (*views, root) if e.value), key=self._count, default=root)
                if at or node.op not in _UPDATES:
                    uses[root].add(node if not at and node.op in _LOOKUPS else part)
                else:
                    updates[root].add(part if node.op == "copy_" else self._graph.nodes[node.inputs[-1]])
        return uses, updates

    def _bags(self, nodes: Sequence[FxNode]) -> Parts:
        """Return the part of its table that a library's EmbeddingBag reads."""
        return {
            self._graph.nodes[each.inputs[0]]: {replace(each, value=rows)}
            for each in nodes
            if (rows := rows_in_bags(self._graph, each))
        }

    def _count(self, node: FxNode) -> int:
        return self._sizes.count(node.value) or 0

    def _touched(self, whole: Value | None, parts: set[FxNode] | None) -> int | None:
        size = self._sizes.stored_bytes(whole)
        if not (size and whole and parts):
            return size
        sizes = [self._sizes.stored_bytes(e.value and Value(whole.dtype, e.value.sizes)) for e in parts]
        return size if None in sizes else min(size, sum(filter(None, sizes)))

    def _holds(self, argument: Argument) -> FxNode | None:
        """Return the input or the library's result that is in a tensor. What a kernel wrote is unknown."""
        if len(argument.makers) != 1:
            return None
        (maker,) = argument.makers
        return self._given.get(maker) if isinstance(maker, str) else self._result(maker, argument.number)

    def _value(self, argument: Argument) -> Value | None:
        """The code gives no type or sizes for a library's result, and only sizes for its views."""
        if argument.allocation is None:
            return argument.value
        result = self._result(*argument.allocation)
        whole = result.value if result else None
        return argument.value._replace(dtype=whole.dtype) if argument.value and whole else whole

    def _result(self, position: int, number: int) -> FxNode | None:
        node = self._library_nodes.get(position)
        return self._results(node).get(number) if node else None

    def _results(self, node: FxNode) -> dict[int | None, FxNode]:
        if node.value:
            return {0: node}
        return {item_number(e.expression): e for e in self._graph.items.get(node.name, ()) if e.value}
