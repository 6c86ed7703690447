"""How a node's story ends: its fate, where it ran, and its kernels."""

from itertools import filterfalse
from typing import NamedTuple

from ngtf_viewer.analysis.answers.breaks import FoundBreak
from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.analysis.placement.host_reasons import describe_reason, is_on_host
from ngtf_viewer.analysis.placement.verdict import Standing
from ngtf_viewer.analysis.provenance.fate_words import describe_fate
from ngtf_viewer.analysis.provenance.links import followed_to_kernels
from ngtf_viewer.model import (
    Basis,
    Fate,
    FateKind,
    GraphKind,
    HostReason,
    Kernel,
    KernelKind,
    Node,
    Role,
    cluster_title,
)
from ngtf_viewer.words import duration, some

_WHY_NO_KERNEL = (
    "it needs no code, was simplified away, or lost its name in a rewrite; the dump does not say which"
)


class Story(NamedTuple):
    graph: str
    # The node as it is in the pass where it was asked for.
    node: Node
    # The name of a pass, and what it did to the node.
    events: list[tuple[str, str]]
    fate: Fate
    reason: HostReason | None
    # The short name of its device, if the graph uses several.
    device: str | None
    # Why it was not fused with a neighbour. This is inferred from the graph.
    not_fused: str | None
    # How the fate is known.
    basis: Basis
    ending: str = ""
    # The kernels that do its work, if the dump has all those of its cluster.
    kernels: tuple[Kernel, ...] = ()


def with_ending(findings: Findings, story: Story, first: Node, lists_kernels: bool) -> Story:
    """Return the story with its ending: where the node ran, and in which kernels.

    `first` is the node as it was made. `lists_kernels` gives each of its kernels an event.
    """
    fate, is_whole = story.fate, findings.compiled.kind is GraphKind.FUNCTION
    if is_whole and (ending := _ending_outside_function(first, fate)):
        return story._replace(events=story.events[:1], reason=None, ending=ending)
    is_traced = findings.graph.vocabulary.is_traced
    if is_traced and fate.cluster is None and not findings.graph.has_given_clusters:
        return _outside_traced_graphs(findings, story)
    final, kernels = findings.graph.nodes.get(fate.target or ""), findings.kernels_after(first.name, fate)
    if kernels is None or final is None:
        return story._replace(ending=_placement_ending(findings, story, first, final))
    facts, own = (
        findings.compiled.clusters[str(fate.cluster)],
        {first.name, *findings.origins.get(final.name, ())},
    )
    events = story.events[: 1 if is_whole else None]
    line = f", from {final.source}" if final.source else ""
    if is_traced:
        events[0] = events[0][0], events[0][1] + line
    else:
        events.append((facts.passes[0].name, f"compiled in module {facts.module}{line}"))
    for kernel in kernels if lists_kernels else ():
        others = some(filterfalse(own.__contains__, kernel.origins), label_of=findings.label_of)
        events.append((facts.passes[-1].name, _in_kernel(kernel, others)))
    names = [kernel.name for kernel in kernels]
    if names:
        ending = f"in {len(names):,} kernels: {some(names)}" if len(names) > 1 else f"in kernel {names[0]}"
    else:
        ending = "no kernel names it"
        events.append((facts.passes[-1].name, _WHY_NO_KERNEL))
    if not is_whole or fate.kind is not FateKind.KEPT or findings.cluster_trouble(str(fate.cluster)):
        ending = f"{_placement_ending(findings, story, first, final)}; {ending}"
    fate = followed_to_kernels(fate, kernels)
    return story._replace(events=events, fate=fate, ending=ending, kernels=tuple(kernels))


def _outside_traced_graphs(findings: Findings, story: Story) -> Story:
    """Explain a break, other eager code, a weight or an input."""
    node, compiled = story.node, findings.compiled
    if own := next((each for each in compiled.breaks if each.node == node.name), None):
        found = FoundBreak(own, compiled)
        told = [own.code, own.explanation, found.eager_words, found.prediction]
        told += [f"hint: {each}" for each in own.hints]
        events = [(compiled.final.name, each) for each in told if each] or story.events
        return story._replace(events=events, ending=f"{own.reason}, at {found.where}")
    if story.reason and node.role is Role.PLUMBING:
        return story._replace(ending=describe_reason(story.reason))
    readers = {each.cluster: None for each in findings.graph.consumers()[node.name] if each.cluster}
    ending = f"an input of {some(map(cluster_title, readers))}" if readers else "no compiled op reads it"
    return story._replace(reason=None, ending=ending)


def _placement_ending(findings: Findings, story: Story, first: Node, final: Node | None) -> str:
    fate = story.fate
    is_renumbered = fate.kind is FateKind.REPLACED and findings.graph.vocabulary.lasting_name(first.name)
    if fate.kind is FateKind.KEPT or is_renumbered or (fate.kind is FateKind.UNKNOWN and fate.cluster):
        parts = []
    elif fate.kind is FateKind.FUSED and len(fate.targets) == 1 and final and final.label == first.label:
        parts = [f"fused, as {final.op}"]
    elif fate.kind is FateKind.UNNEEDED and findings.signature:
        parts = [f"not needed by signature {findings.signature.name}"]
    else:
        parts = [describe_fate(fate, findings.label_of)]
    if parts and story.basis is Basis.INFERRED and fate.kind is not FateKind.UNKNOWN:
        parts[0] += " (inferred)"
    if fate.cluster is not None:
        parts.append(_place_in_cluster(findings, fate.cluster, final))
    elif story.reason and fate.kind is not FateKind.FED:
        parts.append("on the host: " * is_on_host(story.reason) + describe_reason(story.reason))
    if (log := findings.compiled.log) and (refusal := log.refusals.get((final or first).name)):
        parts.append(f"refused ({refusal})")
    if final and final.name == findings.failed_node and fate.cluster is None:
        parts.append("the run failed at this node")
    if story.device:
        parts.append(f"on {story.device}")
    if final and final.run_order is not None:
        parts.append(f"runs as kernel {final.run_order}")
    if story.not_fused:
        parts.append(f"{story.not_fused} (inferred)")
    return "; ".join(parts) or "kept"


def _place_in_cluster(findings: Findings, cluster: str, final: Node | None) -> str:
    if trouble := findings.cluster_trouble(cluster):
        is_cause = trouble == "failed" and final and final.name == findings.failed_node
        return f"in {cluster_title(cluster)}, which {trouble}" + " at this node" * bool(is_cause)
    is_shown_to_run = findings.verdict.standings.get(cluster) is Standing.ACCELERATED
    return f"{'runs' if is_shown_to_run else 'put'} in {cluster_title(cluster)}"


def _in_kernel(kernel: Kernel, others: str) -> str:
    parts = [
        f"in {kernel.name}" + ("" if kernel.time_us is None else f" ({duration(kernel.time_us)} in all)"),
        kernel.library and f"a call to {kernel.library}",
        "a copy or layout change" if kernel.kind is KernelKind.COPY else None,
        others and f"with {others}",
    ]
    return ", ".join(filter(None, parts))


def _ending_outside_function(node: Node, fate: Fate) -> str | None:
    """Explain a node that is not among the ops of a function that was compiled whole.

    The compiler's instructions name the ops that they come from, but nothing says why an op has none.
    """
    if fate.cluster is not None or fate.kind is FateKind.MERGED:
        return None
    if node.role in (Role.INPUT, Role.VARIABLE):
        return "an input of the function"
    if node.role is Role.OUTPUT:
        return "a result of the function"
    if node.role is Role.CONSTANT:
        return "a constant, which needs no kernel"
    if node.role in (Role.CALL, Role.CONTROL_FLOW):
        return "no kernel of its own: its work is that of the ops in its body"
    if node.role is not Role.COMPUTE:
        return "no instruction of its own: it only passes values on"
    if fate.kind is FateKind.UNKNOWN:
        return None
    if fate.kind is FateKind.FOLDED:
        return "folded into a constant (inferred: all its inputs are constants)"
    return "no instruction names it: it needs none, or was simplified away; the dump does not say which"
