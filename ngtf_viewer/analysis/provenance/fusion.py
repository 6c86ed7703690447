"""Finds the nodes of an earlier graph that each node of a later one took in."""

from collections.abc import Callable, Mapping
from functools import cached_property

from ngtf_viewer.analysis.provenance import fusion_patterns as patterns
from ngtf_viewer.analysis.traversal import reachable, topological
from ngtf_viewer.model import Fusion, Graph, Node, Role


class FusionFinder:
    """Finds fusions and their members.

    `earlier` maps later names to earlier ones, and `targets` the reverse. Members are added to `targets` as
    they are found, so that no node is in two fusions.
    """

    def __init__(
        self,
        before: Graph,
        order: Callable[[], list[Node]],
        after: Graph,
        earlier: Mapping[str, str],
        targets: dict[str, str | None],
        constants: Callable[[], set[str]],
    ) -> None:
        self._before, self._order, self._after = before, order, after
        self._earlier, self._targets, self._constants = earlier, targets, constants
        self._vocabulary = before.vocabulary
        self._absorbed: dict[str, tuple[str, ...]] = {}

    def run(self) -> list[Fusion]:
        fused = [node for node in self._after if node.fused_ops is not None]
        if any(node.name not in self._earlier for node in fused):
            # Such a node is traced from its inputs, which may be fused nodes too.
            fused = [node for node in topological(self._after) if node.fused_ops is not None]
        for node in fused:
            self._record(node, self._members(node, node.fused_ops or ()))
        for node in () if self._after.traced_by else self._after:
            if (
                node.fused_ops is None
                and node.role is Role.COMPUTE
                and not node.encapsulates
                and not node.origins
            ):
                self._record(node, self._members_of_rewrite(node))
        found = (node for node in self._after if node.name in self._absorbed)
        return [Fusion(node.name, node.op, self._absorbed[node.name]) for node in found]

    def _record(self, node: Node, members: tuple[str, ...] | None) -> None:
        if members is not None:
            self._absorbed[node.name] = members
            for name in members:
                # A listed name may have been renumbered since, and be another node's now.
                if name in self._before.nodes and (self._has_lasting_name(node) or name not in self._targets):
                    self._targets[name] = node.name

    @cached_property
    def _consumers(self) -> dict[str, list[Node]]:
        return self._before.consumers()

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {node.name: position for position, node in enumerate(self._order())}

    def _in_order(self, names: list[str]) -> tuple[str, ...]:
        return tuple(sorted(names, key=self._positions.__getitem__))

    def _has_lasting_name(self, node: Node) -> bool:
        return self._vocabulary.lasting_name(node.name) is None

    def _anchor(self, node: Node) -> Node | None:
        """Return the earlier node that a later one is paired with, where the search for members starts."""
        return self._before.nodes.get(self._earlier.get(node.name, ""))

    def _has_vanished(self, node: Node) -> bool:
        could_compute = node.role in (Role.COMPUTE, Role.PLUMBING)
        return could_compute and node.name not in self._targets and node.name not in self._constants()

    def _members(self, node: Node, pattern: tuple[str, ...]) -> tuple[str, ...] | None:
        """Return a fused node's members, or None if the earlier graph had this fusion already."""
        anchor = self._anchor(node)
        if anchor and anchor.fused_ops is not None and len(anchor.fused_ops) >= len(pattern):
            return None
        lasts = self._has_lasting_name(node)
        members = node.origins if lasts else ()
        is_new = not (anchor and anchor.label == node.label) and not node.named_after
        if not members and (is_new or not lasts):
            members = self._members_behind_inputs(node, pattern)
        return members or node.origins or (self._members_around(anchor, pattern) if anchor else ())

    def _members_behind_inputs(self, node: Node, pattern: tuple[str, ...]) -> tuple[str, ...]:
        """Find the members of a fused node with a new name, among the vanished nodes after its inputs."""

        def unpaired_sources(name: str) -> list[str]:
            later = self._after.nodes.get(name)
            passes_on = later and later.role is not Role.COMPUTE and name not in self._earlier
            return [edge.source for edge in later.data_inputs()] if later and passes_on else []

        def is_free(earlier: Node) -> bool:
            return self._targets.get(earlier.name, node.name) == node.name

        sources = reachable([edge.source for edge in node.data_inputs()], unpaired_sources)
        inputs = [
            each for name in sources for each in self._absorbed.get(name) or [self._earlier.get(name, name)]
        ]
        return self._in_order(
            patterns.members_from_inputs(
                inputs, pattern, self._consumers, is_free, self._vocabulary.op_family
            )
        )

    def _members_around(self, anchor: Node, pattern: tuple[str, ...]) -> tuple[str, ...]:
        """Find the members of a fused node that took the name of one of them."""

        def is_gone_or_has_another_op(node: Node) -> bool:
            target = self._targets.get(node.name)
            return self._after.nodes[target].op != node.op if target else node.name not in self._targets

        family = self._vocabulary.op_family
        if patterns.starts_pattern(anchor, pattern, family):
            members = patterns.members_downstream(
                anchor, pattern, self._consumers, is_gone_or_has_another_op, family
            )
        else:
            members = patterns.members_upstream(anchor, pattern, self._before, self._has_vanished)
        return self._in_order(members) if len(members) > 1 else ()

    def _members_of_rewrite(self, node: Node) -> tuple[str, ...] | None:
        """Find the nodes that an ordinary op replaced, such as a chain of sums. It must have their inputs."""
        anchor = self._anchor(node)
        if not anchor or (anchor.op == node.op and not node.named_after):
            return None
        if anchor.role is not Role.COMPUTE or self._targets[anchor.name] != node.name:
            return None
        plain_op = self._vocabulary.plain_op
        if plain_op(anchor.op) == plain_op(node.op) and not node.named_after:
            return None
        members = patterns.members_upstream(anchor, (), self._before, self._has_vanished)
        sources = (edge.source for name in members for edge in self._before.nodes[name].data_inputs())
        outside = {
            self._targets.get(name)
            for name in sources
            if name not in members and name not in self._constants()
        }
        has_their_inputs = outside - {None} <= {edge.source for edge in node.inputs}
        return self._in_order(members) if len(members) > 1 and has_their_inputs else None
