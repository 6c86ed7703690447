"""A summary of a graph's kernels, where the dump has them all."""

from collections import Counter
from itertools import chain
from typing import NamedTuple

from ngtf_viewer.analysis.answers.memory import LiveGroup, live_at_peak
from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.model import Evidence, Kernel, KernelKind, Memory, Widening


class OpTypeTime(NamedTuple):
    op: str
    kernels: list[Kernel]
    time_us: float


class KernelSummary(NamedTuple):
    kernels: list[Kernel]
    # Generated kernels of a single op that has no other: nothing was fused with it.
    alone: list[Kernel]
    # The user's ops that are computed again in many kernels, with the number of those, most first.
    recomputed: list[tuple[str, int]]
    # The user's ops that are in no kernel.
    without_kernel: list[str]
    # The memory of the cluster that needs the most.
    memory: Memory | None
    live: list[LiveGroup]

    def of_kind(self, kind: KernelKind) -> list[Kernel]:
        return [each for each in self.kernels if each.kind is kind]

    @property
    def widened(self) -> dict[Widening, list[Kernel]]:
        """The kernels of products that ran in a wider type, grouped by the asked and the actual type.

        Each key has its group's costliest cause.
        """
        groups: dict[tuple[str, str, bool], tuple[Widening, list[Kernel]]] = {}
        wide = [(each, each.cost) for each in self.kernels if each.cost and each.cost.product_type]
        for kernel, cost in sorted(wide, key=lambda pair: -(pair[1].flops or 0)):
            if found := cost.widening:
                groups.setdefault((found.asked, found.ran, not found.cause), (found, []))[1].append(kernel)
        return dict(groups.values())

    @property
    def peak_bytes(self) -> int:
        """The denominator for shares of memory: the stated peak, or the sum of the live values if larger.

        The sum can be larger since a value and the one that reuses its memory both count as live.
        """
        return max(self.memory.peak_bytes if self.memory else 0, sum(each.size_bytes for each in self.live))

    @property
    def time_us(self) -> float:
        return sum(each.time_us or 0 for each in self.kernels)


def kernel_summary(findings: Findings) -> KernelSummary | None:
    clusters, is_copy = findings.lowered_clusters, findings.graph.vocabulary.is_copy_op
    is_all_timed = findings.compiled.time_evidence is Evidence.FULL
    covers_host = is_all_timed or any(is_copy(node.op) for node in findings.graph)
    if not (clusters or covers_host):
        return None
    kernels = [each for each in findings.kernels if covers_host or each.cluster in clusters]
    counts = Counter(chain.from_iterable(each.origins for each in findings.kernels))
    alone = [
        each
        for each in kernels
        if each.kind is KernelKind.GENERATED and len(each.origins) == 1 and counts[each.origins[0]] == 1
    ]
    recomputed, without_kernel = Counter[str](), []
    for op in findings.ops:
        target, count = op.targets[0], counts[op.node.name]
        if facts := clusters.get(target.cluster or ""):
            if target.name in facts.recomputed:
                recomputed[op.node.name] = facts.recomputed[target.name]
            elif not count:
                without_kernel.append(op.node.name)
    memories = [facts.memory for facts in clusters.values() if facts.memory]
    largest = max(memories, key=lambda each: each.peak_bytes, default=None)
    live = live_at_peak(findings, largest)
    return KernelSummary(kernels, alone, recomputed.most_common(), without_kernel, largest, live)


def time_by_op_type(findings: Findings) -> list[OpTypeTime]:
    """Return the kernel time per op type, longest first.

    Empty where a compiler generated the kernels, since those have no op types of note.
    """
    groups: dict[str, list[Kernel]] = {}
    closed = {node.cluster for node in findings.graph if node.encapsulates}
    partitions = {
        id: f"({facts.backend})"
        for id, facts in findings.compiled.clusters.items()
        if facts.backend and (facts.kernels or id in closed)
    }
    for kernel in () if findings.lowered_clusters else findings.kernels:
        if kernel.time_us is not None:
            groups.setdefault(partitions.get(kernel.cluster or "", kernel.op), []).append(kernel)
    found = (OpTypeTime(op, own, sum(each.time_us or 0 for each in own)) for op, own in groups.items())
    return sorted(found, key=lambda each: -each.time_us)
