"""Names the convolutions and products whose metadata XLA dropped or replaced. They are often the slowest."""

from collections.abc import Iterator, Mapping
from itertools import islice

from ngtf_viewer.analysis.traversal import reachable
from ngtf_viewer.formats.hlo.instruction import Instruction, arrays_in
from ngtf_viewer.loaders.xla.hlo.op_graph import OpGraph
from ngtf_viewer.model import Kernel, KernelKind


def with_products(
    instructions: Mapping[str, Instruction], kernels: list[Kernel], ops: OpGraph
) -> list[Kernel]:
    """Give each library call that computes a product, but names none, the one op that fits it."""
    nodes, names = ops.graph.nodes, {name for name, _ in ops.products}
    calls = [e for e in kernels if e.kind is KernelKind.LIBRARY and e.cost and e.cost.product_type]
    nameless = [each for each in calls if names.isdisjoint(each.origins)]
    if not nameless:
        return kernels
    # The products that no library call names, with their sizes.
    sizes_left: dict[str, list[list[int]]] = {}
    for name, shape in ops.products:
        sizes_left.setdefault(name, []).append(_sizes(shape))
    for kernel in calls:
        for left in filter(None, map(sizes_left.get, kernel.origins)):
            left.remove(own if (own := _sizes(kernel.result)) in left else left[0])
    lost = [(name, sizes) for name, left in sizes_left.items() for sizes in left]
    readers: dict[str, list[Kernel]] = {}
    for kernel in kernels:
        for operand in instructions[kernel.name].operands:
            readers.setdefault(operand, []).append(kernel)

    def candidates(kernel: Kernel) -> Iterator[set[str]]:
        """Yield sets of products that a kernel may compute, by its transposes, shape and readers.

        A transpose that was merged into a product gives the kernel its name.
        """
        yield {
            e.source for op in kernel.origins for e in nodes[op].inputs if nodes[op].op == "transpose"
        } & names
        if not kernel.origins:
            sized = {name for name, sizes in lost if sizes == _sizes(kernel.result)}
            after = reachable([kernel], lambda each: () if each.origins else readers.get(each.name, ()))
            read = {op for each in after for op in each.origins} & {name for name, _ in lost}
            yield from (sized, sized & read, set() if sized else read)
            # The CPU computes a grouped convolution's gradient for all pairs of groups, and then picks.
            own = _sizes(kernel.result)
            grouped = (name for name, sizes in lost for size in sizes if sorted([*sizes, size]) == own)
            yield set() if sized else set(grouped)

    found = {}
    for kernel in nameless:
        for (name,) in islice((each for each in candidates(kernel) if len(each) == 1), 1):
            sources = tuple(dict.fromkeys(filter(None, (nodes[name].source, *kernel.sources))))
            cost = kernel.cost and kernel.cost._replace(by_op={name: kernel.cost.flops or 0})
            found[kernel.name] = kernel._replace(origins=(name, *kernel.origins), sources=sources, cost=cost)
    return [found.get(each.name, each) for each in kernels]


def _sizes(shape: str) -> list[int]:
    """Return a shape's sorted sizes without 1s, since XLA reorders a product's dimensions and drops those."""
    return sorted(size for _, dims in arrays_in(shape)[:1] for size in dims if size != 1)
