"""Finds the user's ops that run, each with the compiled nodes that do its work."""

from collections.abc import Container, Mapping
from typing import NamedTuple

from ngtf_viewer.model import STILL_RUNNING, Fate, FateKind, Graph, Node, Role


class UserOp(NamedTuple):
    """A compute op of the user's that runs. It appears once, however many nodes do its work."""

    node: Node
    targets: tuple[Node, ...]

    @property
    def source(self) -> str | None:
        """The op's source line, or else that of its first compiled node."""
        return self.node.source or self.targets[0].source


def traced_ops(
    original: Graph, final: Graph, fates: Mapping[str, Fate], in_kernels: Container[str]
) -> list[UserOp]:
    """`in_kernels` are nodes that count even if the original lacks them, such as those of a loop's body."""
    found, nodes = [], final.nodes
    for node in original:
        fate = fates[node.name]
        if node.role is Role.COMPUTE and (fate.kind in STILL_RUNNING or fate.kind is FateKind.MERGED):
            targets = [nodes[name] for name in fate.targets if nodes[name].role is Role.COMPUTE]
        elif final.traced_by and fate.kind in STILL_RUNNING:
            # A loop or an identity that takes time of its own is the user's op too.
            targets = [nodes[name] for name in fate.targets if nodes[name].time_us is not None]
        else:
            continue
        if targets:
            found.append(UserOp(node, tuple(targets)))
    if extra := [node for node in final if node.name in in_kernels and node.role is Role.COMPUTE]:
        known = {node.name for op in found for node in (op.node, *op.targets)}
        found += [UserOp(node, (node,)) for node in extra if node.name not in known]
    return found


def stated_ops(final: Graph) -> list[UserOp]:
    """Return the ops that the compiled nodes name, for a dump without the user's graph."""
    ops: dict[str, UserOp] = {}
    label = final.vocabulary.without_wrappers
    for node in final:
        if node.role is not Role.COMPUTE or node.encapsulates:
            continue
        kinds = node.fused_ops if node.fused_ops and len(node.fused_ops) == len(node.origins) else ()
        for index, name in enumerate(node.origins or (node.name,)):
            own = node
            if node.origins:
                own = Node(name, kinds[index] if kinds else node.op, short_name=label(name))
            elif node.named_after:
                own = node.copy()
                own.short_name = label(node.named_after)
            known = ops.get(name)
            ops[name] = UserOp(known.node, (*known.targets, node)) if known else UserOp(own, (node,))
    return list(ops.values())
