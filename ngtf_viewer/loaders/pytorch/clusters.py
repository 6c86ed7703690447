"""What is known of each of Dynamo's graphs, as a cluster: its kernels, its times and its runs."""

from collections import Counter
from collections.abc import Mapping, Sequence

from ngtf_viewer.loaders.pytorch.graph import VOCABULARY
from ngtf_viewer.loaders.pytorch.kernels import KernelCall, Kernels
from ngtf_viewer.loaders.pytorch.trace import Compile
from ngtf_viewer.model import ClusterFacts, Cost, Edge, Evidence, Graph, Kernel, KernelKind, Node, Pass, Ran


class KernelNames:
    """Makes kernels' names unique across calls and graphs: `name`, then `name#2`."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()

    def claim(self, name: str) -> str:
        self._counts[name] += 1
        return name if self._counts[name] == 1 else f"{name}#{self._counts[name]}"


# An op with under this share of a kernel's arithmetic, such as a counter's step, gets none of its time.
_TRIFLING = 1e-4


def cluster_facts(
    compile: Compile,
    kernels: Kernels,
    nodes_of_ops: Sequence[Sequence[str]],
    graph: Graph,
    names: KernelNames,
    timed: tuple[float, int] | None,
) -> ClusterFacts:
    """Gather a graph's kernels, costs and times.

    Costs and times are those of one call of the function, in which a graph runs once for each module.
    """
    copies = max(1, *map(len, nodes_of_ops))
    made = {each: _kernel(each, compile.id, nodes_of_ops, copies, graph, names) for each in kernels.calls}
    facts = ClusterFacts(kernels=list(made.values()), compile_ms=round(compile.seconds * 1000))
    facts.calls = sum((compile.runs or {}).values()) if compile.is_counted else 0
    if any(part.forward for part in compile.parts):
        # A graph runs as soon as it is compiled.
        facts.ran = Ran.YES if compile.has_ended and not compile.error else Ran.UNKNOWN
        facts.kernel_evidence = Evidence.full_if(kernels.is_whole)
        facts.compiled = Pass("kernels", lambda: _graph_of(made))
        facts.passes, facts.module = [facts.compiled], compile.id
    if timed:
        facts.time_us, facts.profiled_runs = timed[0] * copies, max(1, timed[1] // copies)
        facts.partly_timed = {name for each in facts.kernels if each.time_us is None for name in each.origins}
    return facts


def _kernel(
    own: KernelCall,
    cluster: str,
    nodes_of_ops: Sequence[Sequence[str]],
    copies: int,
    graph: Graph,
    names: KernelNames,
) -> Kernel:
    call = own.call
    by_op = {name: flops for at, flops in sorted(own.ops.items()) for name in nodes_of_ops[at]}
    lines = (graph.nodes[name].source for name in sorted(by_op, key=lambda name: -by_op[name]))
    flops, moved = (None if each is None else each * copies for each in (own.flops, own.bytes))
    idle = frozenset(
        name for name, own_flops in by_op.items() if 0 < own_flops < _TRIFLING * (own.flops or 0)
    )
    if own.kind is KernelKind.LIBRARY and own.flops and "attention" not in call.name:
        # An activation that the library applies to its product takes next to no time.
        idle |= {name for name, own_flops in by_op.items() if not own_flops}
    busy_lines = {graph.nodes[name].source for name in by_op.keys() - idle}
    return Kernel(
        names.claim(call.name.rpartition("::")[2]),
        call.language or call.name.rpartition("::")[2],
        cluster,
        tuple(by_op),
        None if own.time_us is None else own.time_us * copies,
        tuple(dict.fromkeys(filter(None, lines))),
        own.kind,
        call.name if own.kind is KernelKind.LIBRARY else None,
        cost=Cost(
            flops, moved, by_op, None if call.is_nested else copies, own.result_bytes, 0, own.product_type
        ),
        is_backward=own.is_backward,
        idle_origins=idle,
        idle_sources=frozenset(filter(None, {graph.nodes[name].source for name in idle} - busy_lines)),
    )


def _graph_of(kernels: Mapping[KernelCall, Kernel]) -> Graph:
    nodes = {}
    for call, kernel in kernels.items():
        inputs = tuple(Edge(kernels[each].name) for each in dict.fromkeys(call.sources))
        source = next(iter(kernel.sources), None)
        nodes[kernel.name] = Node(kernel.name, kernel.op, inputs, origins=kernel.origins, source=source)
        # Without this, all generated kernels would look alike to `diff`.
        nodes[kernel.name].attrs = {"function": call.call.name.rstrip("0123456789").removesuffix("_")}
    return Graph(nodes, vocabulary=VOCABULARY, fusion_bodies={})
