"""The chain of provenance: from each op of the user's, through the passes, to the kernels that do its work.

It owns fates, labels, layers and shares of cost, for every producer. Each is worked out when first asked for.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property

from ngtf_viewer import progress
from ngtf_viewer.analysis.laws.fusions import Breach, breaches, withdrawn
from ngtf_viewer.analysis.opening.graphs import OpenedGraphs
from ngtf_viewer.analysis.provenance.layer_names import layer_names
from ngtf_viewer.analysis.provenance.layers import UNATTRIBUTED, Layer, in_forward_order
from ngtf_viewer.analysis.provenance.links import followed_to_kernels, trace_through
from ngtf_viewer.analysis.provenance.shares import UNKNOWN_WORK, Share, Work, divide, divide_work, work_of
from ngtf_viewer.analysis.provenance.tracing import Trace
from ngtf_viewer.analysis.provenance.user_ops import UserOp, stated_ops, traced_ops
from ngtf_viewer.model import (
    Basis,
    ClusterFacts,
    Cost,
    Evidence,
    Fate,
    FateKind,
    Fusion,
    Kernel,
    KernelKind,
    Role,
)
from ngtf_viewer.words import plural


class Chain(OpenedGraphs):
    @cached_property
    def trace(self) -> Trace | None:
        """What became of the user's nodes, if the dump has the user's graph."""
        if self._unchecked_trace is None or not self.withdrawn_claims:
            return self._unchecked_trace
        ops = {name for each in self.withdrawn_claims for name in each.ops}
        self.dump.warn(
            f"graph {self.compiled.id}: what became of {plural(len(ops), 'op')} is left unknown, "
            f"since the tracing contradicts itself: {self.withdrawn_claims[0].text}"
        )
        return withdrawn(self._unchecked_trace, self.withdrawn_claims)

    @cached_property
    def withdrawn_claims(self) -> list[Breach]:
        """The results of tracing that break a law."""
        found = self._unchecked_trace
        return list(breaches(self.original, found)) if self.original and found else []

    @cached_property
    def _unchecked_trace(self) -> Trace | None:
        if self.original is None:
            return None
        progress.announce(f"Tracing your nodes to graph {self.compiled.id}")
        passes = self.compiled.passes
        earlier = passes[: passes.index(self.compiled.final)] if self.compiled.final in passes else []
        between = (self.opened.try_get(each) for each in self.compiled.waypoints if each in earlier)
        found = trace_through([self.original, *filter(None, between), self.graph])
        if self._is_own(found):
            return found
        self.dump.warn(
            f"graph {self.compiled.id} has few of its ops in common with the original graph; "
            "name the right one with --original"
        )
        # If the original is another model's, nothing is known of the nodes that this graph lacks.
        fates = {name: fate if fate.targets else Fate(FateKind.UNKNOWN) for name, fate in found.fates.items()}
        return found._replace(fates=fates)

    def _is_own(self, trace: Trace) -> bool:
        """Return whether at least half of this graph's ops come from the original graph."""
        targets = {name for fate in trace.fates.values() for name in fate.targets}
        ops = [node.name for node in self.graph if node.role is Role.COMPUTE and not node.encapsulates]
        # A quantiser may add more conversions than the model has ops.
        ops = [name for name in ops if not self.graph.vocabulary.is_conversion_op(self.graph.nodes[name].op)]
        return 2 * len(targets.intersection(ops)) >= len(ops)

    @cached_property
    def assigned_fates(self) -> dict[str, Fate]:
        """The fate, in the final assignment, of the user's nodes and of those that the compiler added."""
        fates = dict.fromkeys(self.whole_graph.nodes, Fate(FateKind.UNNEEDED))
        fates.update((node.name, Fate(FateKind.KEPT, (node.name,), node.cluster)) for node in self.graph)
        return fates | (self.trace.fates if self.trace else {})

    @cached_property
    def fates(self) -> dict[str, Fate]:
        """The fate of each node in the end. Its targets are kernels, where the dump has them all."""
        return {
            name: followed_to_kernels(fate, self.kernels_after(name, fate) or ())
            for name, fate in self.assigned_fates.items()
        }

    def basis_of(self, fate: Fate) -> Basis:
        """Return how a fate in the final assignment is known."""
        target = self.graph.nodes.get(fate.target or "")
        if fate.kind in (FateKind.KEPT, FateKind.FED):
            return Basis.STATED
        return self.graph.traced_by or (Basis.STATED if target and target.origins else Basis.STRUCTURE)

    @cached_property
    def fusions(self) -> list[Fusion]:
        """The fused nodes, whether the producer marks them or the trace finds them."""
        traced = {each.name: each.absorbed for each in self.trace.fusions} if self.trace else {}
        fusions = [
            Fusion(
                name, node.op, traced.get(name, node.origins), self.basis_of(Fate(FateKind.FUSED, (name,)))
            )
            for name, node in self.graph.nodes.items()
            if node.fused_ops is not None or name in traced
        ]
        if untraced := sum(not each.absorbed for each in fusions):
            advice = "" if self.original else "; name your own graph with --original"
            count = plural(untraced, "fused node")
            self.dump.warn(f"graph {self.compiled.id}: the members of {count} could not be traced{advice}")
        return fusions

    @cached_property
    def ops(self) -> list[UserOp]:
        if self.original is None or self.trace is None:
            breaks = {each.node for each in self.compiled.breaks}
            return [op for op in stated_ops(self.graph) if op.node.name not in breaks]
        functions = (facts for facts in self.compiled.clusters.values() if facts.function)
        named = {name for facts in functions for kernel in facts.kernels for name in kernel.origins}
        return traced_ops(self.original, self.graph, self.trace.fates, named)

    @cached_property
    def origins(self) -> dict[str, list[str]]:
        """For each compiled node, the user's ops whose work it does."""
        found: dict[str, list[str]] = {}
        for op in self.ops:
            for target in op.targets:
                found.setdefault(target.name, []).append(op.node.name)
        return found

    @cached_property
    def lowered_clusters(self) -> dict[str, ClusterFacts]:
        """The clusters whose kernels are all known."""
        return {id: f for id, f in self.compiled.clusters.items() if f.kernel_evidence is Evidence.FULL}

    @cached_property
    def _kernels_with_nodes(self) -> list[tuple[Kernel, Sequence[str]]]:
        """Each kernel in terms of the user's ops, with the compiled nodes that share its time."""
        graph, origins, found = self.graph, self.origins, list[tuple[Kernel, Sequence[str]]]()
        # Kernels know a node by its name inside its function.
        opened: dict[str, list[str]] = {}
        for name, frame in graph.frames.items():
            own = name.removeprefix(f"{frame.call}/").removeprefix(f"{frame.function}/")
            opened.setdefault(own, []).append(name)
        unchanged = {name for name, ops in origins.items() if ops == [name]}
        for facts in self.compiled.clusters.values():
            for kernel in facts.kernels:
                if unchanged.issuperset(kernel.origins):
                    found.append((kernel, () if kernel.time_us is None else kernel.working_origins))
                    continue
                nodes = [n for e in kernel.origins for n in ([e] if e in graph.nodes else opened.get(e, ()))]
                ops = {op: node for node in nodes for op in origins.get(node, ())}
                working = [name for name in nodes if graph.nodes[name].role is Role.COMPUTE]
                written = kernel.written_origins if facts.kernel_evidence is Evidence.FULL else None
                cost = kernel.cost and kernel.cost._replace(by_op=_by_users_op(kernel.cost, opened, origins))
                free = {n for e in kernel.idle_origins for n in (e, *opened.get(e, ()))}
                idle = frozenset(op for op, node in ops.items() if node in free)
                renamed = kernel._replace(origins=tuple(ops), written=written, cost=cost, idle_origins=idle)
                found.append((renamed, [ops[op] for op in renamed.working_origins] or working))
        rewrites = {fusion.name for fusion in self.trace.fusions} if self.trace else set()
        listed = {kernel.cluster for kernel, _ in found}
        for name, node in graph.nodes.items():
            is_shown = node.fused_ops is not None or node.time_us is not None or node.run_order is not None
            kind = KernelKind.COPY if graph.vocabulary.is_copy_op(node.op) else None
            if (is_shown or kind or name in rewrites) and node.cluster not in listed:
                ops_done, sources = tuple(origins.get(name, ())), (node.source,) if node.source else ()
                kernel = Kernel(name, node.op, node.cluster, ops_done, node.time_us, sources, kind)
                found.append((self._with_time_in_products(kernel), [name]))
        return [*found, *((kernel, ()) for kernel in self.compiled.loose_kernels)]

    def _with_time_in_products(self, kernel: Kernel) -> Kernel:
        """Charge a kernel's time to its products alone: a fused bias, norm or activation costs little."""
        if len(kernel.origins) < 2 or not kernel.time_us:
            return kernel
        nodes, is_product = self.users_graph.nodes, self.users_graph.vocabulary.is_product_op
        others = frozenset(op for op in kernel.origins if op in nodes and not is_product(nodes[op].op))
        return kernel._replace(idle_origins=others) if len(others) < len(kernel.origins) else kernel

    @cached_property
    def kernels(self) -> list[Kernel]:
        """The kernels that the dump shows, with the user's ops as their origins.

        If a cluster's kernels are unknown, each fused, timed or ordered node counts as a kernel.
        """
        return [kernel for kernel, _ in self._kernels_with_nodes]

    @cached_property
    def working_ops(self) -> list[tuple[Kernel, tuple[str, ...]]]:
        """Each kernel with its working origins, which take long to list for a large one."""
        return [(each, each.working_origins) for each in self.kernels]

    @cached_property
    def kernels_of(self) -> dict[str, list[Kernel]]:
        """The kernels of each of the user's ops that has any."""
        found: dict[str, list[Kernel]] = {}
        for kernel in self.kernels:
            for name in kernel.origins:
                found.setdefault(name, []).append(kernel)
        return found

    def kernels_after(self, name: str, fate: Fate) -> list[Kernel] | None:
        """Return the kernels of an op with this fate, or None unless the dump has all its cluster's."""
        final = self.graph.nodes.get(fate.target or "")
        if fate.cluster not in self.lowered_clusters or not final or final.role is not Role.COMPUTE:
            return None
        return self.kernels_of.get(name) or self.kernels_of.get(final.name, [])

    @cached_property
    def node_times_us(self) -> dict[str, float]:
        """The time of each compiled node. One whose time is only partly known is left out."""
        timed = [pair for pair in self._kernels_with_nodes if pair[0].time_us is not None]
        clusters = self.compiled.clusters
        profiled = {kernel.cluster for kernel, _ in timed} & {id for id in clusters if clusters[id].kernels}
        times = {n.name: 0.0 for n in self.graph if n.cluster in profiled and n.role is Role.COMPUTE}
        times |= {name: share.time_us for name, share in divide(timed).items() if name is not None}
        partly = {name for facts in clusters.values() for name in facts.partly_timed}
        return {name: time for name, time in times.items() if name not in partly}

    @cached_property
    def line_times_us(self) -> dict[str | None, float]:
        """The time of each source line, longest first. That of kernels without a line is under None."""
        line_of = {op.node.name: op.source for op in self.ops} if self.time_us else {}

        def lines(kernel: Kernel) -> Sequence[str | None]:
            """Return a kernel's source lines: one per op, to weight them, if the ops cover all its lines."""
            own = list(map(line_of.get, kernel.working_origins))
            return own if set(own) == set(kernel.working_sources) else kernel.working_sources

        shares = divide((each, lines(each)) for each in self.kernels if each.time_us is not None)
        times = {line: share.time_us for line, share in shares.items()}
        return dict(sorted(times.items(), key=lambda pair: -pair[1])) if any(times) else {}

    @cached_property
    def time_us(self) -> float:
        """The time that the dump shows of one run, or 0."""
        return sum(each.time_us or 0 for each in self.kernels)

    @cached_property
    def has_costs(self) -> bool:
        return any(each.cost for each in self.kernels)

    @cached_property
    def work(self) -> Work:
        """The work of one run. That of ops outside the lowered clusters is unknown."""
        return work_of(self.kernels) if self._are_lowered(self.ops) else UNKNOWN_WORK

    def _are_lowered(self, ops: Sequence[UserOp]) -> bool:
        clusters = self.lowered_clusters
        return self.has_costs and all(node.cluster in clusters for op in ops for node in op.targets)

    @cached_property
    def line_work(self) -> dict[str | None, Work]:
        """The work of each source line, most first."""
        lines = {op.node.name: op.source for op in self.ops}
        kernels = (each for each in self.kernels if each.cost)
        found = divide_work(((each, each.working_sources) for each in kernels), lines.get)
        order = sorted(found, key=lambda e: (-(found[e].flops or 0), -(found[e].bytes or 0), e or ""))
        return {line: found[line] for line in order} if any(found) else {}

    @cached_property
    def layer_of(self) -> dict[str, str]:
        """The layer of each of the user's ops."""
        names = layer_names([op.node for op in self.ops], self.users_graph.vocabulary)
        return {op.node.name: name for op, name in zip(self.ops, names, strict=True)}

    @cached_property
    def layers(self) -> list[Layer]:
        """The layers in the order in which data reaches them. Their costs add up to the kernels'."""
        layers = in_forward_order(self.grouped(self.layer_of), self.users_graph)
        rest = divide((each, ()) for each in self.kernels if not each.origins).get(None, Share())
        rest.time_us += sum(each.share.time_us for each in layers if not each.is_timed)
        work = work_of(rest.kernels) if self.has_costs else UNKNOWN_WORK
        is_shown = rest.time_us or (self.has_costs and work != Work())
        is_timed = any(each.time_us is not None for each in self.kernels)
        return layers + [Layer(UNATTRIBUTED, [], rest, is_timed, work)] * bool(is_shown)

    @cached_property
    def layer_places(self) -> dict[str, int]:
        return {layer.name: place for place, layer in enumerate(self.layers)}

    @cached_property
    def known_work(self) -> dict[str, Work]:
        """Each layer's work in the kernels whose cost is known, which is the least that it has."""
        known = (each for each in self.kernels if each.cost and None not in each.cost[:2])
        owned = ((each, [self.layer_of[op] for op in each.working_origins]) for each in known)
        return {name or UNATTRIBUTED: work for name, work in divide_work(owned, self.layer_of.get).items()}

    def layers_of(self, kernel: Kernel) -> list[str]:
        return sorted(set(map(self.layer_of.__getitem__, kernel.origins)), key=self.layer_places.__getitem__)

    def grouped(self, group_of: Mapping[str, str]) -> list[Layer]:
        """Group some of the user's ops, such as by layer, and give each group its share of the kernels."""
        groups: dict[str, list[UserOp]] = {}
        for op in self.ops:
            if op.node.name in group_of:
                groups.setdefault(group_of[op.node.name], []).append(op)
        owned = [(each, list(map(group_of.get, ops))) for each, ops in self.working_ops]
        shares, timed = divide(owned), self.node_times_us
        # A group is in a kernel even if it has no share of it.
        for kernel, owners in (pair for pair in owned if pair[0].idle_origins):
            for name in set(map(group_of.get, kernel.idle_origins.intersection(kernel.origins))).difference(
                owners
            ):
                shares.setdefault(name, Share()).kernels.append(kernel)
        works = divide_work(owned, group_of.get) if self.has_costs else {}
        return [
            Layer(
                name,
                ops,
                shares.get(name, Share()),
                all(node.name in timed for op in ops for node in op.targets),
                works.get(name, Work()) if self._are_lowered(ops) else UNKNOWN_WORK,
            )
            for name, ops in groups.items()
        ]

    @cached_property
    def _users_names(self) -> dict[str, str]:
        fates = self.trace.fates if self.trace else {}
        renamed = (FateKind.REPLACED, FateKind.FED)
        return {fate.target: name for name, fate in fates.items() if fate.target and fate.kind in renamed}

    def users_label(self, name: str) -> str:
        """Like `label_of`, but for a node that the compiler renamed, return the label that it had."""
        node = self.graph.nodes.get(name)
        return self.label_of(self._users_names.get(name) or (node and node.named_after) or name)


def _by_users_op(
    cost: Cost, opened: Mapping[str, list[str]], origins: Mapping[str, list[str]]
) -> dict[str, int]:
    """Return a kernel's FLOPs by the user's op. A fused node's FLOPs go to its first op."""
    found = Counter[str]()
    for name, flops in cost.by_op.items():
        ops = (op for node in (name, *opened.get(name, ())) for op in origins.get(node, ()))
        found[next(ops, "")] += flops
    return found
