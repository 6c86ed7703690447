"""Names the members of MindSpore's kernels as they were named before fusion.

MindSpore lists a member under the name of a wrapper, such as `GraphKernel_BiasAdd-op0`, and later gives
that name to another kernel. So members are found by their inputs, in the last pass before fusion.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import count

from ngtf_viewer.loaders.mindspore.graph import VIRTUAL_OPS, stem_of, unexpanded
from ngtf_viewer.model import Graph, Node

_WRAPPER = re.compile(r"GraphKernel_([^/]+)-op\d+$")


def is_kernel(node: Node) -> bool:
    return node.fused_ops is not None or bool(node.origins)


def name_members(graph: Graph, unfused: Graph | None) -> Graph:
    """Set the origins of the graph's kernels. A member that cannot be told gets a name that no node has."""
    finder, feeders = _Finder(unfused or Graph({})), _feeders(graph)
    # For each node, the earlier nodes whose values it may give.
    values: dict[str, set[str]] = {}
    plain: dict[str, str] = {}
    numbers = count(1)
    for node in graph:
        if node.op in VIRTUAL_OPS:
            continue
        known = {name for feeder in feeders[node.name] for name in values.get(feeder, ())}
        if is_kernel(node):
            found = finder.members(node, known)
            node.origins = _completed(node, found, finder.nodes, numbers)
        elif found := finder.same_node(node, known):
            plain[node.name] = found[0]
        values[node.name] = set(found) or known
    if any(name in graph.nodes for node in graph for name in node.origins):
        # Renumbering gave a member's name to another node, so every node must say which it was.
        for name, earlier in plain.items():
            graph.nodes[name].origins = (earlier,) if earlier != name else ()
    return graph


def _feeders(graph: Graph) -> dict[str, set[str]]:
    """Return the kernels and parameters whose values each node reads. The file's order is topological."""
    found: dict[str, set[str]] = {}
    for node in graph:
        found[node.name] = set()
        for source, _ in node.data_inputs():
            is_virtual = source in found and graph.nodes[source].op in VIRTUAL_OPS
            found[node.name] |= found[source] if is_virtual else {source}
    return found


def _completed(
    kernel: Node, found: list[str], earlier: dict[str, Node], numbers: Iterator[int]
) -> tuple[str, ...]:
    """Add a name for each member that was not found, with its scope where the kernel's body gives that."""
    missing = Counter(kernel.ops_done()) - Counter(earlier[name].op for name in found)
    stated = [_WRAPPER.sub(r"\1", unexpanded(name)) for name in kernel.origins]
    taken = Counter(map(stem_of, found))
    paths = list((Counter(map(stem_of, stated)) - taken).elements())
    names = list(found)
    for op in missing.elements():
        fitting = [path for path in paths if path.rpartition("/")[2] == op]
        path = fitting[0] if len(fitting) == missing[op] or len(set(fitting)) == 1 else op
        if path in fitting:
            paths.remove(path)
        missing[op] -= 1
        names.append(f"{path} (untraced {next(numbers)})")
    return tuple(names)


class _Finder:
    def __init__(self, unfused: Graph) -> None:
        self.nodes, self._feeders = unfused.nodes, _feeders(unfused)
        self._places = {name: place for place, name in enumerate(unfused.nodes)}
        self._free = {node.name for node in unfused if node.op not in VIRTUAL_OPS}
        self._readers: dict[str, set[str]] = {}
        self._by_stem: dict[str, list[str]] = {}
        for name in self._free:
            self._by_stem.setdefault(stem_of(name), []).append(name)
            for feeder in self._feeders[name]:
                self._readers.setdefault(feeder, set()).add(name)

    def _ready(self, known: set[str]) -> list[str]:
        """Return the unclaimed nodes that read nothing but these."""
        readers = {reader for name in known for reader in self._readers.get(name, ())}
        return [name for name in readers - known if name in self._free and self._feeders[name] <= known]

    def same_node(self, node: Node, known: set[str]) -> list[str]:
        """Return the earlier name of an unfused node, or nothing."""
        found = self._by_stem.get(stem_of(node.name), [])
        if len(found) > 1:
            found = [name for name in found if self._feeders[name] <= known and name in self._free]
        if len(found) > 1:
            found = [node.name] if node.name in found else []
        self._free.difference_update(found)
        return found

    def members(self, kernel: Node, known: set[str]) -> list[str]:
        missing, found = Counter(kernel.ops_done()), list[str]()
        scopes = {unexpanded(name) for name in kernel.origins}
        while +missing:
            ready = [name for name in self._ready(known | set(found)) if missing[self.nodes[name].op] > 0]
            counts = Counter(self.nodes[name].op for name in ready)
            sure = [name for name in ready if counts[self.nodes[name].op] <= missing[self.nodes[name].op]]
            # Among rivals with the same inputs, only what MindSpore states can decide.
            stated = [name for name in ready if name in kernel.origins]
            scoped = [name for name in ready if stem_of(name) in scopes]
            if not (sure := sure or stated or (scoped if len(scoped) == 1 else [])):
                break
            found.append(name := min(sure, key=self._places.__getitem__))
            missing[self.nodes[name].op] -= 1
        self._free.difference_update(found)
        return sorted(found, key=self._places.__getitem__)
