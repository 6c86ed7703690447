"""Attributes each collective without an op name to the op that needed it."""

from ngtf_viewer.analysis.traversal import reachable
from ngtf_viewer.formats.hlo.module import Module
from ngtf_viewer.loaders.xla.hlo.op_graph import OpGraph
from ngtf_viewer.loaders.xla.hlo.writers import Writers
from ngtf_viewer.model import Kernel, KernelKind, Role


def with_needers(module: Module, kernels: list[Kernel], ops: OpGraph) -> list[Kernel]:
    """Attribute each nameless collective to the op that reads its result, or else that wrote its input."""
    nodes, products = ops.graph.nodes, {name for name, _ in ops.products}

    def own_ops(kernel: Kernel) -> list[str]:
        return [name for name in kernel.origins if name in nodes and nodes[name].role is Role.COMPUTE]

    nameless = [each for each in kernels if each.kind is KernelKind.COLLECTIVE and not own_ops(each)]
    if not nameless:
        return kernels
    by_name, writers = {each.name: each for each in kernels}, Writers(module)
    sources = {name: [e.name for e in writers.operands(name) if e.name in by_name] for name in by_name}
    readers: dict[str, list[str]] = {name: [] for name in by_name}
    for name, own in sources.items():
        for source in own:
            readers[source].append(name)

    def nearest(start: str, neighbours: dict[str, list[str]]) -> list[str]:
        near = reachable([start], lambda name: () if own_ops(by_name[name]) else neighbours[name])
        return next(filter(None, (own_ops(by_name[name]) for name in near)), [])

    found = {}
    for kernel in nameless:
        if near := nearest(kernel.name, readers) or nearest(kernel.name, sources)[::-1]:
            op = nodes[max(near, key=products.__contains__)]
            found[kernel.name] = kernel._replace(
                origins=(op.name,), sources=(op.source,) if op.source else ()
            )
    return [found.get(each.name, each) for each in kernels]
