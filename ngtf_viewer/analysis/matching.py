"""Pairs the nodes of two graphs: by name first, then by structure."""

from collections.abc import Callable, Hashable, Mapping

from ngtf_viewer.analysis.signatures import Signatures
from ngtf_viewer.analysis.traversal import topological
from ngtf_viewer.model import CONTROL, Graph, Node


def match(before: Graph, after: Graph) -> dict[str, str]:
    """The later name of each earlier node that is still there."""
    pairs = {node.name: node.name for node in before if node.name in after.nodes and _name_lasts(node)}
    if len(pairs) < min(len(before.nodes), len(after.nodes)):
        _Matcher(before, after, pairs).run()
    return pairs


def _name_lasts(node: Node) -> bool:
    return node.stem is None and not node.encapsulates


class _Side:
    """The unpaired nodes of one graph, each with numbers for what lies upstream and downstream of it."""

    def __init__(self, graph: Graph, anchors: Mapping[str, str], signatures: Signatures) -> None:
        self.nodes = graph.nodes
        order = topological(graph)
        self.free = {node.name: node for node in order if node.name not in anchors}
        self.upstream: dict[str, Hashable] = dict(anchors)
        self.downstream: dict[str, Hashable] = dict(anchors)
        for node in self.free.values():
            inputs = tuple((self.upstream.get(source), port) for source, port in node.data_inputs())
            attrs = None if node.encapsulates else signatures.of_attrs(node)
            self.upstream[node.name] = signatures.of((node.op, attrs, inputs))
        uses: dict[str, list[int]] = {name: [] for name in self.free}

        def record_uses(node: Node) -> None:
            user = signatures.of((self.downstream[node.name], node.op, self.upstream[node.name]))
            for position, (source, port) in enumerate(node.inputs):
                if source in uses:
                    uses[source].append(signatures.of((user, port, port != CONTROL and position)))

        for node in reversed(order):
            if node.name in uses:
                self.downstream[node.name] = signatures.of(tuple(sorted(uses[node.name])))
            record_uses(node)


class _Matcher:
    def __init__(self, before: Graph, after: Graph, pairs: dict[str, str]) -> None:
        self._pairs, self._signatures = pairs, Signatures()
        self._before = _Side(before, pairs, self._signatures)
        self._after = _Side(after, pairs, self._signatures)

    def run(self) -> None:
        for node in list(self._after.free.values()):
            origin = self._before.free.get(node.origin or "")
            if origin and origin.op == node.op:
                self._pair(origin.name, node.name)
        self._pair_by(lambda side, node: (side.upstream[node.name], side.downstream[node.name]), ties=True)
        for earlier, later in list(self._pairs.items()):
            self._pair_inputs(earlier, later)
        self._pair_by(lambda side, node: side.upstream[node.name])
        self._pair_by(lambda side, node: node.stem and (node.stem, node.op))
        self._pair_onward()
        self._pair_by(lambda side, node: (node.name, node.op))

    def _pair(self, earlier: str, later: str) -> None:
        self._pairs[earlier] = later
        del self._before.free[earlier], self._after.free[later]

    def _pair_by(self, key: Callable[[_Side, Node], Hashable], ties: bool = False) -> None:
        """Consumers go first, so that the inputs of interchangeable nodes follow their choice."""
        ours, theirs = (self._buckets(side, key) for side in (self._before, self._after))
        for node in reversed(list(self._before.free.values())):
            found = key(self._before, node)
            rivals = theirs.get(found, [])
            if not found or node.name in self._pairs or not (ties or len(rivals) == len(ours[found]) == 1):
                continue
            while rivals and rivals[-1] not in self._after.free:
                rivals.pop()
            if rivals:
                self._pair(node.name, rivals[-1])
                self._pair_inputs(node.name, rivals[-1])

    @staticmethod
    def _buckets(side: _Side, key: Callable[[_Side, Node], Hashable]) -> dict[Hashable, list[str]]:
        buckets: dict[Hashable, list[str]] = {}
        for node in side.free.values():
            buckets.setdefault(key(side, node), []).append(node.name)
        return buckets

    def _pair_inputs(self, earlier: str, later: str) -> None:
        queue = [(self._before.nodes[earlier], self._after.nodes[later])]
        for old, new in queue:
            same_shape = old.op == new.op and len(old.inputs) == len(new.inputs)
            for ours, theirs in zip(old.data_inputs(), new.data_inputs(), strict=False) if same_shape else ():
                first, second = self._before.free.get(ours.source), self._after.free.get(theirs.source)
                if first and second and self._alike(first, second):
                    self._pair(first.name, second.name)
                    queue.append((first, second))

    def _alike(self, first: Node, second: Node) -> bool:
        # Two constants with different names and values are two constants.
        same_attrs = self._signatures.of_attrs(first) == self._signatures.of_attrs(second)
        return first.op == second.op and (same_attrs or bool(first.data_inputs()))

    def _pair_onward(self) -> None:
        """The same op on the same inputs is the same node. Of equal constants, any will do."""
        ours, theirs = (
            {name: side.upstream[name] for name, node in side.free.items() if not node.data_inputs()}
            for side in (self._before, self._after)
        )
        waiting: dict[Hashable, list[str]] = {}
        for node in reversed(self._after.free.values()):
            if inputs := tuple((theirs.get(source, source), port) for source, port in node.data_inputs()):
                waiting.setdefault((node.op, inputs), []).append(node.name)
        for node in list(self._before.free.values()):
            sources = tuple(
                (ours.get(source, self._pairs.get(source)), port) for source, port in node.data_inputs()
            )
            if found := waiting.get((node.op, sources)):
                self._pair(node.name, found.pop())
                self._pair_inputs(node.name, self._pairs[node.name])
