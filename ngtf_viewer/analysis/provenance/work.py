"""Joins the levels: the user's ops, the compiled nodes that do their work, and the kernels that run."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from ngtf_viewer.analysis.provenance.tracing import Trace
from ngtf_viewer.model import (
    STILL_RUNNING,
    ClusterFacts,
    Fate,
    FateKind,
    Graph,
    Kernel,
    KernelKind,
    Node,
    Role,
)


class UserOp(NamedTuple):
    """A compute op of the user's that runs. It appears once, however many nodes do its work."""

    node: Node
    targets: tuple[Node, ...]


class Work:
    """`graph` has the final assignment. Without an original graph, its nodes say whose work they do."""

    def __init__(
        self, graph: Graph, original: Graph | None, trace: Trace | None, clusters: Mapping[str, ClusterFacts]
    ) -> None:
        self._graph, self._original, self._trace, self._clusters = graph, original, trace, clusters

    @cached_property
    def ops(self) -> list[UserOp]:
        nodes = self._graph.nodes
        if self._original is None or self._trace is None:
            return self._stated_ops()
        found = []
        for node in self._original:
            fate = self._trace.fates[node.name]
            if node.role is Role.COMPUTE and (fate.kind in STILL_RUNNING or fate.kind is FateKind.MERGED):
                targets = tuple([nodes[name] for name in fate.targets if nodes[name].role is Role.COMPUTE])
                if targets:
                    found.append(UserOp(node, targets))
            elif self._graph.vocabulary.has_all_origins and fate.kind in STILL_RUNNING:
                # A loop or an identity that takes time of its own is the user's op too.
                timed = tuple(nodes[name] for name in fate.targets if nodes[name].time_us is not None)
                found += [UserOp(node, timed)] * bool(timed)
        return found + self._ops_beyond_original(found)

    def _ops_beyond_original(self, traced: list[UserOp]) -> list[UserOp]:
        """Return the ops that kernels name but the original graph lacks, such as those of a loop's body."""
        whole = [facts for facts in self._clusters.values() if facts.function and facts.has_all_kernels]
        named = {name for facts in whole for kernel in facts.kernels for name in kernel.origins}
        named -= {node.name for op in traced for node in (op.node, *op.targets)}
        return [
            UserOp(node, (node,)) for node in self._graph if node.name in named and node.role is Role.COMPUTE
        ]

    def _stated_ops(self) -> list[UserOp]:
        ops: dict[str, UserOp] = {}
        for node in self._graph:
            if node.role is not Role.COMPUTE or node.encapsulates:
                continue
            kinds = node.fused_ops if node.fused_ops and len(node.fused_ops) == len(node.origins) else ()
            for index, name in enumerate(node.origins or (node.name,)):
                known = ops.get(name)
                own = (
                    self._stand_in(name, kinds[index] if kinds else node.op)
                    if node.origins
                    else self._as_written(node)
                )
                ops[name] = UserOp(known.node, (*known.targets, node)) if known else UserOp(own, (node,))
        return list(ops.values())

    def _as_written(self, node: Node) -> Node:
        """Give a node that the compiler renamed the label of the node that it is named after."""
        if node.named_after is None:
            return node
        own = node.copy()
        own.short_name = self._graph.vocabulary.without_wrappers(node.named_after)
        return own

    def _stand_in(self, name: str, op: str) -> Node:
        """Make a node for an op of which only the name is left."""
        return Node(name, op, short_name=self._graph.vocabulary.without_wrappers(name))

    @cached_property
    def origins(self) -> dict[str, list[str]]:
        """For each compiled node, the user's ops whose work it does."""
        found: dict[str, list[str]] = {}
        for op in self.ops:
            for target in op.targets:
                found.setdefault(target.name, []).append(op.node.name)
        return found

    @cached_property
    def _opened_names(self) -> dict[str, list[str]]:
        """Full node names by their name inside their function, which is the one that kernels use."""
        found: dict[str, list[str]] = {}
        for name, frame in self._graph.frames.items():
            own = name.removeprefix(f"{frame.call}/").removeprefix(f"{frame.function}/")
            found.setdefault(own, []).append(name)
        return found

    def _nodes_named(self, name: str) -> list[str]:
        return [name] if name in self._graph.nodes else self._opened_names.get(name, [])

    def _ops_behind(self, name: str) -> list[str]:
        if name in self.origins:
            return self.origins[name]
        return [op for each in self._nodes_named(name) for op in self.origins.get(each, ())]

    @cached_property
    def stated_kernels(self) -> list[Kernel]:
        """Like `kernels`, but with the origins as written, where the producer names the user's ops."""
        own = {id: facts.kernels for id, facts in self._clusters.items() if facts.has_all_kernels}
        return [each for kernels in own.values() for each in kernels] + [
            each for each in self.kernels if each.cluster not in own
        ]

    @cached_property
    def kernels(self) -> list[Kernel]:
        """The kernels that the dump shows, with the user's ops as their origins.

        Where a cluster's own are not known, each fused, timed or ordered node is one.
        """
        found = [
            kernel._replace(
                origins=tuple({op: None for name in kernel.origins for op in self._ops_behind(name)})
            )
            for facts in self._clusters.values()
            for kernel in facts.kernels
        ]
        rewrites = {fusion.name for fusion in self._trace.fusions} if self._trace else set()
        listed = {kernel.cluster for kernel in found}
        for node in self._graph:
            origins = tuple(self.origins.get(node.name, ()))
            is_shown = node.fused_ops is not None or node.time_us is not None or node.run_order is not None
            is_copy = self._graph.vocabulary.is_copy_op(node.op)
            if (is_shown or is_copy or node.name in rewrites) and node.cluster not in listed:
                found.append(
                    Kernel(
                        node.name,
                        node.op,
                        node.cluster,
                        origins,
                        node.time_us,
                        (node.source,) if node.source else (),
                        KernelKind.COPY if is_copy else None,
                    )
                )
        return found

    @cached_property
    def kernels_of(self) -> dict[str, list[Kernel]]:
        """The kernels of each of the user's ops that has any."""
        found: dict[str, list[Kernel]] = {}
        for kernel in self.kernels:
            for name in kernel.origins:
                found.setdefault(name, []).append(kernel)
        return found

    def followed_to_kernels(self, name: str, fate: Fate) -> tuple[Fate, Sequence[Kernel]]:
        """Extend a node's fate to its kernels, if the dump has all those of its cluster."""
        facts = self._clusters.get(fate.cluster or "")
        final = self._graph.nodes.get(fate.target or "")
        if not facts or not facts.has_all_kernels or not final or final.role is not Role.COMPUTE:
            return fate, ()
        kernels = self.kernels_of.get(name) or self.kernels_of.get(final.name, [])
        kind = fate.kind
        if kind is FateKind.KEPT and any(len(kernel.origins) > 1 for kernel in kernels):
            kind = FateKind.FUSED
        elif kind is FateKind.KEPT and len(kernels) > 1:
            kind = FateKind.LOWERED
        return Fate(kind, tuple(kernel.name for kernel in kernels) or fate.targets, fate.cluster), kernels

    @cached_property
    def node_times_us(self) -> dict[str, float]:
        """The time of each compiled node. One whose time is only partly known is left out."""
        times = {node.name: node.time_us for node in self._graph if node.time_us is not None}
        for cluster, facts in self._clusters.items():
            timed = [
                (kernel.time_us, kernel.origins) for kernel in facts.kernels if kernel.time_us is not None
            ]
            if timed and facts.has_all_kernels:
                times |= {
                    node.name: 0
                    for node in self._graph
                    if node.cluster == cluster
                    and node.role is Role.COMPUTE
                    and node.name not in facts.partly_timed
                }
            idle = (self._graph.nodes.get(name) for name in sorted(facts.without_kernel))
            times |= {node.name: 0 for node in idle if node and node.role is Role.COMPUTE}
            for time, origins in timed:
                names = [each for name in origins for each in self._nodes_named(name)]
                for name in names:
                    if name not in facts.partly_timed:
                        times[name] = times.get(name, 0) + time / len(names)
        return times
