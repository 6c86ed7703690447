"""Describes the last steps of a node's story: its module and its kernels."""

from itertools import filterfalse
from typing import NamedTuple

from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.model import ClusterFacts, Fate, FateKind, Kernel, KernelKind, Node, Role
from ngtf_viewer.words import duration, some

_WHY_NO_KERNEL = (
    "it needs no code, was simplified away, or lost its name in a rewrite; the dump does not say which"
)


class Lowering(NamedTuple):
    events: list[tuple[str, str]]
    # Its targets are the kernels, if there are any.
    fate: Fate
    kernels: tuple[Kernel, ...]
    ending: str


def follow_to_kernels(
    findings: Findings, facts: ClusterFacts, name: str, final: Node, fate: Fate, lists_kernels: bool
) -> Lowering:
    """`name` is the user's name for the op. `final` is its node in the cluster that `facts` describe."""
    work, events = findings.work, []
    fate, kernels = work.followed_to_kernels(name, fate)
    own = {name, *work.origins.get(final.name, ())}
    line = f", from {final.source}" if final.source else ""
    events.append((facts.passes[0].name, f"compiled in module {facts.module}{line}"))
    if lists_kernels:
        for kernel in kernels:
            others = some(filterfalse(own.__contains__, kernel.origins), label_of=findings.label_of)
            events.append((facts.passes[-1].name, _in_kernel(kernel, others)))
    if not kernels:
        return Lowering([*events, (facts.passes[-1].name, _WHY_NO_KERNEL)], fate, (), "no kernel names it")
    names = fate.targets
    ending = f"in {len(names):,} kernels: {some(names)}" if len(names) > 1 else f"in kernel {names[0]}"
    return Lowering(events, fate, tuple(kernels), ending)


def _in_kernel(kernel: Kernel, others: str) -> str:
    parts = [
        f"in {kernel.name}" + ("" if kernel.time_us is None else f" ({duration(kernel.time_us)} in all)"),
        kernel.library and f"a call to {kernel.library}",
        "a copy or layout change" if kernel.kind is KernelKind.COPY else None,
        others and f"with {others}",
    ]
    return ", ".join(filter(None, parts))


def ending_outside_function(node: Node, fate: Fate) -> str | None:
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
