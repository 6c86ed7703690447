"""Annotates scenes: the user's ops with their kernels, and a module's instructions with their ops."""

from collections import Counter
from collections.abc import Iterable
from functools import cache

from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.model import ClusterFacts, Frame, Kernel, KernelKind, Node, Pass
from ngtf_viewer.views.scene import Scene
from ngtf_viewer.words import plural, some

KIND_NAMES = {
    KernelKind.LIBRARY: "library call",
    KernelKind.GENERATED: "generated loop",
    KernelKind.COPY: "added copy",
    KernelKind.COLLECTIVE: "collective",
    KernelKind.OTHER: "other kernel",
}


def leading_kind(kernels: Iterable[Kernel]) -> KernelKind | None:
    """Return the most telling kind among an op's kernels: a library call before a loop or a copy."""
    kinds = {kernel.kind for kernel in kernels}
    return next((kind for kind in KIND_NAMES if kind in kinds), None)


def describe_kind(kernel: Kernel) -> str:
    return (
        f"{kernel.library} call" if kernel.library else KIND_NAMES[kernel.kind] if kernel.kind else "kernel"
    )


def count_kernels(scene: Scene, nodes: Iterable[Node], cluster: str | None = None) -> list[str]:
    """Count the kernels of these nodes, or all of a cluster, and their library calls and copies."""
    if not scene.kernels:
        return []
    own = scene.cluster_kernels.get(cluster or "") or [
        k for n in nodes for k in scene.kernels.get(n.name, ())
    ]
    kinds = [each.kind for each in dict(zip(map(id, own), own, strict=True)).values()]
    counts = Counter(kinds)
    libraries, copies = counts[KernelKind.LIBRARY], counts[KernelKind.COPY]
    special = [plural(libraries, "library call")] * bool(libraries)
    special += [f"{copies:,} added {'copy' if copies == 1 else 'copies'}"] * bool(copies)
    return list(filter(None, [plural(len(kinds), "kernel"), ", ".join(special)])) if kinds else []


def add_kernels_to_ops(scene: Scene, kernels: Iterable[Kernel]) -> None:
    own: dict[str, list[Kernel]] = {}
    for kernel in kernels:
        if kernel.kind:
            scene.cluster_kernels.setdefault(kernel.cluster or "host", []).append(kernel)
            for name in kernel.origins:
                own.setdefault(name, []).append(kernel)
    for name in own.keys() & scene.graph.nodes.keys():
        first, *others = scene.kernels[name] = own[name]
        libraries = sorted({describe_kind(each) for each in own[name] if each.library})
        where = f"in {plural(len(own[name]), 'kernel')}" if others else f"in {first.name}"
        scene.notes[name] = [where, *libraries]


def describe_module(scene: Scene, findings: Findings, facts: ClusterFacts, pass_: Pass) -> None:
    """Put each instruction under its loop and its layer. In the last pass, also say what kernel it is."""
    graph, label_of = scene.graph, cache(findings.label_of)
    scope_of = cache(lambda label: label.rpartition("/")[0])
    end_of = cache(lambda label: label.rpartition("/")[2])
    kernels = {each.name: each for each in facts.kernels} if pass_ is facts.compiled else {}
    scene.fusions, scene.is_module = {}, True
    scene.total_time_us = sum(each.time_us or 0 for each in kernels.values())
    scene.untimed = {name for name, each in kernels.items() if each.time_us is None}
    for node in map(scene.own_copy, graph.nodes):
        labels = list(map(label_of, node.origins))
        layer = labels[-1].split("/")[:-1] if labels else []
        node.short_name = "/".join([*_calls_around(graph.frames.get(node.name)), *layer, node.label])
        notes = scene.notes[node.name] = []
        if kernel := kernels.get(node.name):
            scene.kernels[node.name], node.time_us = [kernel], kernel.time_us
            notes.append(describe_kind(kernel) + ", backward" * kernel.is_backward)
        if labels:
            notes.append("for " + some(dict.fromkeys(map(end_of, labels)), 2))
        if (scopes := len(set(map(scope_of, labels)))) > 1:
            notes.append(f"shared by {scopes} scopes")


def _calls_around(frame: Frame | None) -> list[str]:
    return [*_calls_around(frame.parent), frame.call] if frame else []
