"""The kernels of one of Dynamo's graphs, each with the user's ops in it and its cost."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ngtf_viewer.analysis.provenance.shares import spread
from ngtf_viewer.formats.torch.fx_text import (
    ALIAS,
    ATTRIBUTE,
    FUSED_FUNCTION,
    INPUT,
    FxGraph,
    FxNode,
    parse_graph,
)
from ngtf_viewer.formats.torch.sizes import Sizes
from ngtf_viewer.formats.torch.wrapper_code import Call, Code, parse_code
from ngtf_viewer.loaders.pytorch.costs import Arithmetic
from ngtf_viewer.loaders.pytorch.kernel_nodes import op_of, stated_nodes, traced_nodes
from ngtf_viewer.loaders.pytorch.lowering import Lowering
from ngtf_viewer.loaders.pytorch.ops import (
    VIEWS,
    UsersGraph,
    constant_nodes,
    is_product_op,
    is_scatter,
    lacks_bias,
)
from ngtf_viewer.loaders.pytorch.trace import Compile, Lowered, Part
from ngtf_viewer.loaders.pytorch.traffic import Traffic
from ngtf_viewer.model import KernelKind

_COLLECTIVE = re.compile(r"_c10d_functional\w*::(?!wait)|_dtensor::|symm_mem::")
_LIBRARY = re.compile(r"(?:aten|mkldnn|mkl|onednn|_?quantized)::")
_COPIES = ("clone", "inductor_force_stride_order")
_FROZEN_INPUT = re.compile(r"# (?:Param|Buffer)AOTInput\(target='([^']*)'")


@dataclass(eq=False)
class KernelCall:
    call: Call
    is_backward: bool
    # The arithmetic of each of the user's ops in it, by the op's position.
    ops: Counter[int] = field(default_factory=Counter)
    flops: int | None = None
    bytes: int | None = None
    result_bytes: int | None = None
    product_type: str | None = None
    only_copies: bool = False
    # The calls whose results it reads.
    sources: list["KernelCall"] = field(default_factory=list, repr=False)
    time_us: float | None = None

    @property
    def kind(self) -> KernelKind:
        if self.call.language:
            return KernelKind.COPY if self.only_copies else KernelKind.GENERATED
        if _COLLECTIVE.match(self.call.name):
            return KernelKind.COLLECTIVE
        return KernelKind.LIBRARY if _LIBRARY.match(self.call.name) else KernelKind.OTHER


class Kernels(NamedTuple):
    # For each graph that Inductor compiled, its calls in order.
    graphs: list[list[KernelCall]]
    # Whether those are all the calls, and each one's ops are known.
    is_whole: bool
    is_stated: bool
    # Whether the text ends within a graph or its code.
    is_cut: bool

    @property
    def calls(self) -> list[KernelCall]:
        return [each for graph in self.graphs for each in graph]


def kernels_of(compile: Compile, users: UsersGraph) -> Kernels:
    sizes, graphs = Sizes(compile.symbols), []
    is_whole, is_stated, is_cut = bool(compile.parts), True, False
    for part in compile.parts:
        if not part.forward:
            is_whole = False
            continue
        forward = parse_graph(part.forward.graph)
        stated = _provenance(part.forward, "postToPre")
        aten = parse_graph(part.aten) if part.aten else forward
        lowering = Lowering(users, _with_frozen(_given(part, compile), part, users), aten, stated)
        is_stated &= bool(stated)
        for lowered in filter(None, (part.forward, part.backward)):
            graph = forward if lowered is part.forward else parse_graph(lowered.graph)
            tensors = (graph.nodes[name] for name in graph.inputs if not graph.nodes[name].is_number)
            code = parse_code(lowered.code, {each.name: each.value for each in tensors})
            is_cut |= "def call(" in lowered.code and code.results is None
            is_whole &= code.results is not None and bool(graph.nodes)
            ops = _weights_of_ops(lowering, graph, Arithmetic(aten, sizes), lowered is part.forward)
            graphs.append(_calls(graph, code, lowered, ops, sizes, lowered is part.backward))
    return Kernels(graphs, is_whole, is_stated, is_cut)


def _weights_of_ops(
    lowering: Lowering, graph: FxGraph, earlier: Arithmetic, is_forward: bool
) -> dict[str, Counter[int]]:
    """Return each node's ops, weighted. A product that does several weighs them by their own products."""
    replaced = lowering.replaced(graph, is_forward)
    found = {name: Counter({at: 1}) for name, at in lowering.ops_of(graph, is_forward, replaced).items()}
    for name, nodes in replaced.items():
        found[name] = Counter()
        for at, node in nodes:
            found[name][at] += (earlier.of(node) or 1) if is_product_op(node.op) else 0
        # PyTorch states only the last op of a call that ends in an activation.
        if FUSED_FUNCTION in graph.nodes[name].expression:
            last = lowering.stated_op(graph.nodes[name])
            found[name].update({} if last is None else {last: 0})
        # The weights or inputs that are joined for it serve all of its ops.
        for source in graph.nodes[name].inputs if nodes[1:] else ():
            if graph.nodes[source].op == "cat" and not graph.nodes[source].site:
                found[source] = found[name]
    return found


def _given(part: Part, compile: Compile) -> list[str]:
    """Return the user's names for the inputs of a part. DDP's parts have the names of their aliases."""
    whole = parse_graph(compile.graph.partition("\n\n")[0])
    if len(compile.parts) == 1 or not part.given:
        return whole.inputs
    aliases = {node.name: node.expression for node in whole.nodes.values() if node.op == ALIAS}
    return [aliases.get(name, name) for name in parse_graph(part.given.partition("\n\n")[0]).inputs]


def _with_frozen(given: list[str], part: Part, users: UsersGraph) -> list[str]:
    """Put the frozen weights before a part's inputs, where ATen's graph has them."""
    names = {each.expression: name for name, each in users.inputs.items() if each.op == ATTRIBUTE}
    return [names.get(f"self.{each}", each) for each in _FROZEN_INPUT.findall(part.aten)] + given


def _provenance(lowered: Lowered, key: str) -> dict[str, list[str]]:
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        found: dict[str, Any] = json.loads(lowered.provenance)[key]
        return {name: list(map(str, each)) for name, each in found.items()}
    return {}


def _calls(
    graph: FxGraph,
    code: Code,
    lowered: Lowered,
    ops: dict[str, Counter[int]],
    sizes: Sizes,
    is_backward: bool,
) -> list[KernelCall]:
    provenance = _provenance(lowered, "cppCodeToPost")
    has_buffers = code.results is not None or bool(code.calls)
    if not has_buffers:
        code = _code_from(provenance)
    is_stated = any(call.handle in provenance for call in code.calls)
    nodes = stated_nodes(graph, code, provenance) if is_stated else traced_nodes(graph, code)
    found = [KernelCall(call, is_backward) for call in code.calls]
    arithmetic, counted = Arithmetic(graph, sizes), set[str]()
    pairs = enumerate(zip(code.calls, nodes, strict=True))
    library_nodes = {at: own[0] for at, (call, own) in pairs if own and not call.language}
    traffic = Traffic(graph, sizes, library_nodes)
    laid_out = {each for each in library_nodes.values() if not lacks_bias(each)}
    # A library call has the first claim on its node, which the kernels that finish its work name too.
    in_turn = sorted(zip(found, nodes, strict=True), key=lambda pair: bool(pair[0].call.language))
    at_work = _working_nodes(graph, [own for _, own in in_turn], is_backward)
    for (kernel, own), working in zip(in_turn, at_work, strict=True):
        call = kernel.call
        kernel.sources = [found[at] for each in call.needs for at in each.makers if isinstance(at, int)]
        kernel.only_copies = bool(graph.nodes and call.reads and call.language) and all(
            e.op in _COPIES or e in laid_out for e in working
        )
        figures = {each.name: 0 if each.name in counted else arithmetic.of(each) for each in working}
        products = [each for each in working if is_product_op(each.op) and each.name not in counted]
        for name, flops in figures.items():
            weights = ops.get(name, Counter())
            # A kernel that names a library's node again only lays out its inputs, or adds its bias.
            spread(flops or 0, +weights if name in counted else weights, kernel.ops)
        counted.update(figures)
        is_opaque = kernel.kind is KernelKind.OTHER and op_of(call) != "wait_tensor"
        if graph.nodes and None not in figures.values() and not (call.is_nested or is_opaque):
            kernel.flops = 0 if kernel.kind is KernelKind.COLLECTIVE else sum(filter(None, figures.values()))
        values = (graph.nodes[name].value for each in products for name in each.inputs)
        kernel.product_type = next((each.dtype for each in values if each), None)
        if op_of(call) == "wait_tensor":
            kernel.bytes = 0
        elif has_buffers and not call.is_nested and (moved := traffic.of(call, own)):
            kernel.bytes, kernel.result_bytes = sum(moved), moved.written
    for kernel in reversed(found):
        # A copy is made for the op that reads it.
        for source in (each for each in kernel.sources if each.only_copies and not each.ops):
            source.ops.update(dict.fromkeys([at for at, _ in kernel.ops.most_common(1)], 0))
    return found


def _code_from(provenance: dict[str, list[str]]) -> Code:
    """Return the calls that the provenance lists, for code that is C++ throughout."""
    calls = []
    for handle in provenance:
        name = re.sub(r":\d+$", "", handle)
        language = next((each for each in ("triton", "cpp") if name.startswith(each)), None)
        op = re.sub(r"^aoti_torch_[a-z]+_|^\w+\.|_out$", "", name)
        calls.append(Call(name if language else f"aten::{op}", language, handle, False))
    return Code(calls)


def _working_nodes(graph: FxGraph, kernels: list[list[FxNode]], is_backward: bool) -> Iterator[list[FxNode]]:
    """Yield each kernel's nodes without views, and without the constants that may be another op's.

    Equal constants of several ops are merged under the first one's name. So a computed one, such as a mask,
    counts only in the first forward kernel that has it.
    """
    constants = constant_nodes(graph) - _scattered_into(graph)
    merged = {name for name in constants if is_backward or not graph.nodes[name].inputs}
    for nodes in kernels:
        working = [each for each in nodes if each.op not in VIEWS and each.op != INPUT]
        yield [each for each in working if each.name not in merged] or working
        merged.update(constants.intersection(each.name for each in working))


def _scattered_into(graph: FxGraph) -> set[str]:
    """Return the values that only one scatter writes into. Such a constant is stored, and is one op's."""
    uses = Counter(name for node in graph.nodes.values() for name in node.inputs)
    return {
        name for e in graph.nodes.values() if is_scatter(e.op) for name in e.inputs[:1] if uses[name] == 1
    }
