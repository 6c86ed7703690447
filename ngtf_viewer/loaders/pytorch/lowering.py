"""Finds the user's op behind each ATen node, forward and backward.

Inductor's provenance states that for the forward pass, if it was asked for. Otherwise a node has only its
line, which many ops may share. But forward nodes come in the order of their ops, and backward nodes in the
reverse, so those that read a weight or a saved value pin down the others.
"""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from math import inf

from ngtf_viewer.formats.torch.fx_text import INPUT, FxGraph, FxNode
from ngtf_viewer.loaders.pytorch.decompositions import is_dropping, last_node
from ngtf_viewer.loaders.pytorch.ops import (
    FORMS,
    VIEWS,
    UsersGraph,
    behind,
    is_product_op,
    is_scatter,
    line_of,
)
from ngtf_viewer.loaders.pytorch.products import inputs_in_both, replaced_nodes

# These give their input back, at least sometimes, and then have no node.
_MAYBE_NOTHING = VIEWS | {"contiguous", "to", "float", "type_as", "clone", "dropout"}
_NEVER_COPIES = VIEWS - {"reshape", "flatten"}
# The views whose gradients need work, by the node that does it.
_GRADIENT_OF = {
    "clone": ("view", "reshape", "flatten", "unflatten", "view_as"),
    "cat": ("split", "chunk", "unbind"),
}
_SAVED_RESULT = ("alias", "detach")
_TANGENT = "tangents"
# For each of Inductor's own products, the ATen nodes that it does, each with its op.
Replaced = dict[str, list[tuple[int, FxNode]]]


def _may_be_nothing(op: FxNode) -> bool:
    return op.op in _MAYBE_NOTHING and not is_dropping(op)


def _plain(op: str) -> str:
    return op.strip("_").removeprefix("native_").removeprefix("true").removesuffix("_backward")


def _is_namesake(op: FxNode, node: FxNode) -> bool:
    """Whether a node may be all that an op does."""
    return _plain(op.op) == _plain(node.op) or op.op in _MAYBE_NOTHING and last_node(op) == (node.op, 1)


def _is_one_product(op: FxNode) -> bool:
    return is_product_op(op.op) and "attention" not in op.op and op.op != "einsum"


class Lowering:
    """Maps ATen nodes to the user's ops, which go by their position in the user's graph."""

    def __init__(
        self, users: UsersGraph, given: Sequence[str], aten: FxGraph, stated: Mapping[str, Sequence[str]]
    ) -> None:
        """`given` has the user's name for each input of `aten`, and `stated` the ops of its nodes."""
        self._ops, self._aten = users.ops, aten
        self._positions = {op.name: at for at, op in enumerate(users.ops)}
        self._stated = stated
        self._lines = [
            {line_of(op), *(line_of(each) for each in users.inner.get(op.name, ()) if each.site)}
            for op in users.ops
        ]
        self._by_line: dict[object, list[int]] = {}
        # The ops that read each value, perhaps in another form.
        readers: dict[str, list[int]] = {}
        forms: dict[str, str] = {}
        for at, op in enumerate(users.ops):
            for line in self._lines[at]:
                self._by_line.setdefault(line, []).append(at)
            read = [forms.get(name, name) for name in op.inputs]
            for name in read:
                readers.setdefault(name, []).append(at)
            if read and op.op in _MAYBE_NOTHING:
                forms[op.name] = read[0]
        inputs = [name for name in aten.inputs if not name.startswith(_TANGENT)]
        pairs = list(zip(inputs, given, strict=True)) if len(inputs) == len(given) else []
        self._readers = {own: readers.get(name, []) for own, name in pairs}
        self._weights = {own for own, name in pairs if name in users.weights}
        self._found: dict[str, int] = {}
        nodes = [node for node in aten.nodes.values() if node.op != INPUT]
        end = self._end_of_forward(nodes)
        self._backward = set(nodes[end:])
        self._align_forward(nodes[:end])
        if nodes[end:]:
            gradients = dict(zip(reversed(aten.outputs), reversed(inputs), strict=False))
            self._align_backward(nodes[:end], nodes[end:], gradients)

    def ops_of(self, graph: FxGraph, is_forward: bool, replaced: Replaced) -> dict[str, int]:
        """Return the op of each node of a later graph. Those that Inductor made go with their neighbours."""
        found = {name: own[0][0] for name, own in replaced.items()}
        # A rewritten pattern has its last op's name, but may make some of its nodes again as they were.
        gone = (e for e in self._aten.nodes.values() if e.name not in graph.nodes and e.op not in FORMS)
        remade = {(e.op, e.inputs): self._found[e.name] for e in gone if e.inputs and e.name in self._found}
        for node in graph.nodes.values():
            earlier, at = self._aten.nodes.get(node.name), found.get(node.name)
            if at is None and not earlier and is_forward:
                at = remade.get((node.op, node.inputs))
            if at is None and is_forward:
                at = self.stated_op(node)
            if at is None and earlier and line_of(earlier) == line_of(node):
                at = self._found.get(node.name)
            if at is not None and node.op != INPUT:
                found[node.name] = at
        for now, before in inputs_in_both(graph, self._aten):
            # A constant is made anew under another name.
            if now not in found and before in self._found and graph.nodes[now].op == "full":
                found[now] = self._found[before]
        for node in reversed(graph.nodes.values()):
            for source in map(graph.nodes.__getitem__, node.inputs):
                is_new = source.name not in self._aten.nodes and source.name not in found
                if is_new and node.name in found and line_of(source) == line_of(node):
                    found[source.name] = found[node.name]
        for node in (each for each in graph.nodes.values() if each.name not in found and each.op != INPUT):
            alike = [found[e] for e in node.inputs if e in found and line_of(graph.nodes[e]) == line_of(node)]
            options = self._by_line.get(line_of(node), [])
            if len(options) == 1 or (alike and node.name not in self._aten.nodes):
                found[node.name] = max(alike or options)
        return found

    def replaced(self, graph: FxGraph, is_forward: bool) -> Replaced:
        def ops_between(node: FxNode, product: FxNode) -> float:
            first, last = self._found.get(product.name), self.stated_op(node) if is_forward else None
            return inf if first is None or last is None or last < first else last - first

        found = {
            name: [(self._found[each.name], each) for each in nodes if each.name in self._found]
            for name, nodes in replaced_nodes(
                graph, self._aten, self._backward, is_forward, ops_between
            ).items()
        }
        return {name: own for name, own in found.items() if own}

    def stated_op(self, node: FxNode) -> int | None:
        """Return the first op that the provenance states for a node and that is on its line.

        It states several if the later ones changed nothing, and a cached graph may have another graph's
        names.
        """
        options = (self._positions.get(name) for name in self._stated.get(node.name, ()))
        fitting = [at for at in options if at is not None and line_of(node) in self._lines[at]]
        return min(fitting, default=None)

    def _end_of_forward(self, nodes: list[FxNode]) -> int:
        backward = {name for name in self._aten.inputs if name.startswith(_TANGENT)}
        first = len(nodes)
        for at, node in enumerate(nodes):
            if not backward.isdisjoint(node.inputs):
                backward.add(node.name)
                first = min(first, at)
        if first == len(nodes):
            return first
        results = set(self._aten.outputs) - backward
        own = (
            at for at, node in enumerate(nodes[:first]) if node.name in results or node.name in self._stated
        )
        return max(own, default=first - 1) + 1

    def _on_line(self, node: FxNode, low: int, high: int) -> list[int]:
        options = self._by_line.get(line_of(node), [])
        return options[bisect_left(options, low) : bisect_right(options, high)]

    def _weights_of(self, node: FxNode) -> set[str]:
        return {e.name for name in node.inputs for e in behind(self._aten, name, FORMS)} & self._weights

    def _reader(self, node: FxNode, low: int, multiplied: Mapping[int, set[str]]) -> int | None:
        """Return the first op on a node's line that reads its weights.

        `multiplied` has the weights of each op's products so far. Most ops have one product at most, and a
        recurrent cell has one for each weight.
        """
        weights = self._weights_of(node)
        readers = {at for name in weights for at in self._readers[name] if at >= low}
        options = [at for at in sorted(readers) if line_of(node) in self._lines[at]]
        if node.op not in FORMS:
            options = [at for at in options if self._ops[at].op not in _MAYBE_NOTHING]

        def is_done(at: int) -> bool:
            op = self._ops[at]
            return _is_one_product(op) or op.op.endswith("_cell") and bool(weights & multiplied[at])

        if is_product_op(node.op):
            options = [at for at in options if is_product_op(self._ops[at].op)] or options
            options = [at for at in options if at not in multiplied or not is_done(at)]
        return next(iter(options), None)

    def _align_forward(self, nodes: list[FxNode]) -> None:
        anchors, low, multiplied = list[int | None](), 0, dict[int, set[str]]()
        for node in nodes:
            at = self.stated_op(node)
            if at is None and node.op not in VIEWS:
                at = self._reader(node, low, multiplied)
            anchors.append(at)
            if at is not None:
                low = at
                if is_product_op(node.op):
                    multiplied.setdefault(at, set()).update(self._weights_of(node))
        current, is_done, taken, counts = -1, True, set[int](), Counter[tuple[int, str]]()
        for node, anchor, high in zip(nodes, anchors, _next_anchors(anchors, len(self._ops)), strict=True):
            if anchor is None and node.op not in VIEWS:
                anchor = self._next_op(node, current, is_done and high != current, high, taken)
            if anchor is not None:
                self._found[node.name], op = anchor, self._ops[anchor]
                current = anchor
                if is_product_op(node.op) and _is_one_product(op):
                    taken.add(anchor)
                counts[anchor, node.op] += 1
                is_done = self._ends(op, node, counts[anchor, last[0]] if (last := last_node(op)) else 0)

    def _ends(self, op: FxNode, node: FxNode, count: int) -> bool:
        """Whether a node is its op's last. `count` is how many so far are of the kind that the op ends with.

        Without such a kind, an op ends with its product or its last weight. One with neither goes on.
        """
        if _plain(op.op) == _plain(node.op):
            return True
        if last := last_node(op):
            # A narrow type is widened first, and cast back at the end.
            return count >= last[1] and not (op.value and node.value and op.value.dtype != node.value.dtype)
        if is_product_op(node.op) and "attention" not in op.op:
            return True
        return _may_be_nothing(op) if node.op in FORMS else bool(self._weights_of(node))

    def _next_op(self, node: FxNode, current: int, is_done: bool, high: int, taken: set[int]) -> int | None:
        options = self._on_line(node, max(0, current + is_done), high)
        if is_product_op(node.op):
            products = [at for at in options if is_product_op(self._ops[at].op)]
            return next(iter([at for at in products if at not in taken] or products or options), None)
        if options and options[0] == current:
            return current
        namesakes = [at for at in options if _is_namesake(self._ops[at], node)]
        working = [at for at in options if not _may_be_nothing(self._ops[at])]
        if node.op == "clone" and not namesakes:
            return min(
                [at for at in options if self._ops[at].op not in _NEVER_COPIES] or options, default=None
            )
        return min(
            [*working[:1], *namesakes[:1]] or options or self._on_line(node, current, current), default=None
        )

    def _align_backward(
        self, forward: list[FxNode], nodes: list[FxNode], gradients: Mapping[str | None, str]
    ) -> None:
        saved = _Saved(forward, self._found, self._readers)
        of_weight = {
            each.name: self._readers.get(weight, [])
            for result, weight in gradients.items()
            if result and weight in self._weights
            for each in behind(self._aten, result, FORMS)
        }
        multiplying = {self._found[e.name] for e in forward if is_product_op(e.op) and e.name in self._found}
        multiplying.update(at for at, op in enumerate(self._ops) if is_product_op(op.op))
        anchors, high = list[int | None](), len(self._ops)
        for node in nodes:
            options = list(of_weight.get(node.name, ())) if node.op not in (*VIEWS, "add") else []
            for name in node.inputs if node.op not in VIEWS else ():
                options += saved.ops_that_need(list(behind(self._aten, name)), node)
            fitting = [at for at in options if at <= high and line_of(node) in self._lines[at]]
            alike = [at for at in fitting if (at in multiplying) == is_product_op(node.op)]
            fitting = alike if alike or is_product_op(node.op) else fitting
            # What several of its inputs agree on comes first.
            anchors.append(max(fitting, key=lambda at: (options.count(at), at), default=None))
            high = high if anchors[-1] is None else anchors[-1]
        # The op that multiplies each value, perhaps through views.
        multiplier = {
            each.name: anchor
            for node, anchor in zip(nodes, anchors, strict=True)
            for name in (node.inputs if is_product_op(node.op) else ())
            for each in behind(self._aten, name)
        }
        current = len(self._ops)
        for node, anchor, low in zip(nodes, anchors, _next_anchors(anchors, 0), strict=True):
            if node.op == "add" and any(each.startswith(_TANGENT) for each in node.inputs):
                # Adding a result's own gradient has a line left over from the forward pass.
                anchor = current if current < len(self._ops) else None
            elif anchor is None and is_product_op(node.op):
                anchor = max(multiplying.intersection(self._on_line(node, low, current)), default=None)
            elif anchor is None and node.op not in VIEWS:
                anchor = self._earlier_op(node, current, low, multiplier.get(node.name))
            if anchor is not None:
                self._found[node.name] = current = anchor
                # The zeros that a gradient is scattered into come before anything shows their op.
                if is_scatter(node.op) and node.inputs and self._aten.nodes[node.inputs[0]].op == "full":
                    self._found[node.inputs[0]] = anchor

    def _earlier_op(self, node: FxNode, current: int, low: int, multiplier: int | None) -> int | None:
        options = self._on_line(node, low, current)
        is_for_view = any(self._ops[at].op in _GRADIENT_OF.get(node.op, ()) for at in options)
        if node.op == "clone" and multiplier in options and not is_for_view:
            return multiplier
        if options and options[-1] == current:
            # Besides its products and weights, a product's gradient is only added to others.
            op = self._ops[current].op
            is_over = is_product_op(op) and "attention" not in op and node.op not in ("add", "clone")
            if not is_over or len(options) == 1:
                return current
            options = options[:-1]
        working = [at for at in options if self._ops[at].op in _GRADIENT_OF.get(node.op, ())]
        working += [at for at in options if self._ops[at].op != "add" and not _may_be_nothing(self._ops[at])]
        return max(working or options, default=None)


class _Saved:
    """Tells which ops would keep a forward value for their gradients."""

    def __init__(
        self, forward: list[FxNode], found: Mapping[str, int], readers: Mapping[str, list[int]]
    ) -> None:
        self._found, self._names = found, {node.name for node in forward} | set(readers)
        # The ops that read each value, perhaps through views.
        self._users: dict[str, set[int]] = {}
        for node in reversed(forward):
            if node.op in VIEWS:
                users = self._users.get(node.name, set())
            else:
                users = {found[node.name]} if node.name in found else set()
            for name in node.inputs:
                self._users.setdefault(name, set()).update(users)

    def ops_that_need(self, chain: list[FxNode], reader: FxNode) -> set[int]:
        """Return the ops that would save a value for their gradients.

        `chain` is an input of `reader`, and what that is a view of, down to a computed value.
        """
        own = [each for each in chain if each.name in self._names]
        if not own:
            return set()
        maker = {self._found[own[-1].name]} if own[-1].name in self._found else set()
        if any(each.op in _SAVED_RESULT for each in own) or (own[-1].op, reader.op) == ("relu", "le"):
            return maker
        return self._users.get(own[0].name) or maker or self._users.get(own[-1].name, set())


def _next_anchors(anchors: list[int | None], last: int) -> list[int]:
    found = []
    for anchor in reversed(anchors):
        found.append(last := last if anchor is None else anchor)
    return found[::-1]
