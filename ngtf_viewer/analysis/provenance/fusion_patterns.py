"""Matches the op types that a fused node lists against the nodes that vanished."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from ngtf_viewer.analysis.traversal import reachable
from ngtf_viewer.model import Graph, Node, Role

# A vocabulary's `op_family`.
Family = Callable[[str], str]


def _first_op(node: Node, family: Family) -> str:
    return family(node.ops_done()[0])


def members_upstream(
    anchor: Node, pattern: tuple[str, ...], graph: Graph, is_gone: Callable[[Node], bool]
) -> list[str]:
    """Find the members of a fused node that took its last member's name, by walking up from `anchor`."""
    family = graph.vocabulary.op_family
    missing = Counter(map(family, pattern))
    first = family(pattern[0]) if pattern else None
    matched: list[str] = []

    def sources(name: str) -> list[str]:
        node = graph.nodes[name]
        kinds = [family(op) for op in node.ops_done()]
        if missing[kinds[0]] > 0:
            missing.subtract(kinds)
            matched.append(name)
            if kinds[0] == first and missing[first] <= 0:
                return []
        inputs = (graph.nodes.get(edge.source) for edge in node.data_inputs())
        return [each.name for each in inputs if each and is_gone(each)]

    region = reachable([anchor.name], sources)
    if pattern and not +missing and anchor.name in matched and len(pattern) > 1:
        return matched
    # The pattern names a composite such as Gelu, or nothing, so all that vanished belongs to it.
    return [name for name in region if graph.nodes[name].role is Role.COMPUTE]


def members_downstream(
    anchor: Node,
    pattern: tuple[str, ...],
    consumers: Mapping[str, list[Node]],
    is_gone: Callable[[Node], bool],
    family: Family,
) -> list[str]:
    """Find the members of a fused node that kept its first member's name, by walking down from `anchor`."""
    members, current = [anchor.name], anchor
    for op in pattern[len(anchor.ops_done()) :]:
        near = [each for each in consumers[current.name] if is_gone(each)]
        # A reshaping op may lie between two members.
        near += [each for between in near for each in consumers[between.name] if is_gone(each)]
        found = next((each for each in near if _first_op(each, family) == family(op)), None)
        if found is None:
            break
        members.append(found.name)
        current = found
    return members


def members_from_inputs(
    inputs: Sequence[str],
    pattern: tuple[str, ...],
    consumers: Mapping[str, list[Node]],
    is_gone: Callable[[Node], bool],
    family: Family,
) -> list[str]:
    """Find the vanished nodes of the pattern that need nothing but these inputs and each other."""
    missing, known, members = Counter(map(family, pattern)), set(inputs), []
    queue = list(inputs)
    for name in queue:
        for node in consumers.get(name, ()):
            if (
                node.name in known
                or not is_gone(node)
                or any(e.source not in known for e in node.data_inputs())
            ):
                continue
            ops = Counter(map(family, node.ops_done()))
            if node.role is Role.COMPUTE and ops <= missing:
                missing -= ops
                members.append(node.name)
            elif node.role is Role.COMPUTE:
                continue
            known.add(node.name)
            queue.append(node.name)
    return members


def starts_pattern(anchor: Node, pattern: tuple[str, ...], family: Family) -> bool:
    kinds = list(map(family, pattern))
    return len(kinds) > 1 and _first_op(anchor, family) == kinds[0] and kinds[0] not in kinds[1:]
