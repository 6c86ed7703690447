"""What a kernel reads and writes, by the buffers that Inductor's scheduler has for it."""

from collections import defaultdict

import torch
from torch._inductor import ir, mkldnn_ir
from torch._inductor.dependencies import MemoryDep
from torch._inductor.virtualized import V
from torch.utils._pytree import tree_leaves

aten = torch.ops.aten
_LOOKUPS = (aten.embedding.default, aten.index.Tensor, aten.gather.default)
# What Inductor lowered each node to.
_lowered = {}


def note_lowered(result, _, node):
    _lowered[node] = result


def computed_nodes(part):
    """Return the nodes that one loop computes or lays out.

    Its origins go on behind values that it only reads, and behind the library's calls.
    """
    origins, read = part.node.origins, {e.name for e in part.read_writes.reads if isinstance(e, MemoryDep)}
    found, waiting = set(), [each for each in origins if not any(user in origins for user in each.users)]
    while waiting:
        if (node := waiting.pop()) in found or _buffer_of(node) in read:
            continue
        found.add(node)
        inputs = [each for each in node.all_input_nodes if each in origins]
        if (call := _library_call(node)) is None:
            waiting += inputs
        elif not any(each in read for each in _results_of(call)):
            # The copy that lays out a call's input also computes it, if nothing else stores it.
            waiting += [each for each in inputs if _buffer_of(each) is None]
    return found


def _buffer_of(node):
    result = _lowered.get(node)
    return result.maybe_get_name() if isinstance(result, ir.TensorBox) else None


def _library_call(node):
    return next((each for each in V.graph.operations if getattr(each, "fx_node", None) is node), None)


def _results_of(call):
    return [each.get_name() for each in (call, *tree_leaves(getattr(call, "outputs", ()))) if each]


def bytes_of_loops(parts, arguments):
    """Return the least and the most bytes that a generated kernel may be said to touch.

    Its accesses to one buffer may overlap, and another generated kernel's buffer may count whole.
    """
    written = {each.name for part in parts for each in part.read_writes.writes}
    # Of buffers that take each other's place, only the last one counts.
    chains = (getattr(each, "other_names", []) for each in arguments.inplace_buffers.values())
    stored = {*arguments.output_buffers, *arguments.inplace_buffers} - V.graph.removed_buffers
    stored -= {name for chain in chains for name in chain[:-1]}
    real = V.graph.scheduler.mutation_real_name
    made = {name for name in written if real.get(name, name) not in V.graph.graph_inputs}
    touched = defaultdict(list)
    for part in parts:
        accesses = [(each, False) for each in part.read_writes.reads if each.name not in made]
        accesses += [(e, True) for e in part.read_writes.writes if {e.name, real.get(e.name)} & stored]
        looks_up = any(each.target in _LOOKUPS for each in part.node.origins)
        for access, is_write in (pair for pair in accesses if isinstance(pair[0], MemoryDep)):
            name = real.get(access.name, access.name)
            sizes = [access.get_numel()], tree_leaves(part.get_ranges())
            once, each_step = (_bytes(each, V.graph.get_dtype(name)) for each in sizes)
            # Rows that are looked up may repeat.
            may_repeat = access.is_indirect() or looks_up
            touched[name, is_write].append(
                (0 if access.is_indirect() else once, each_step if may_repeat else once)
            )
    least = most = 0
    for (name, _), sizes in touched.items():
        whole = _bytes([V.graph.get_numel(name)], V.graph.get_dtype(name))
        is_generated = isinstance(V.graph.name_to_buffer.get(name), ir.ComputedBuffer | ir.ConcatKernel)
        least += min(max(size for size, _ in sizes), whole)
        most += whole if is_generated else min(sum(size for _, size in sizes), whole)
    return least, most


def bytes_of_call(call):
    """Return the bytes of a library call's distinct arguments and of its results."""
    given = [each for each in tree_leaves([call.inputs, call.kwargs]) if isinstance(each, ir.IRNode)]
    if isinstance(call, mkldnn_ir.MKLPackedLinear):
        # Its second argument is a packed copy of the third, with megabytes of padding.
        del given[1]
    total = 0
    for each in {(e.get_name(), str(e.get_layout())): e for e in given if e.has_tensor_output()}.values():
        steps = zip(each.get_size(), each.get_stride(), strict=True)
        is_constant = each.get_name() in V.graph.constants
        whole = _bytes([size for size, stride in steps if stride != 0 or is_constant], each.get_dtype())
        if each is given[0] and "embedding_bag" in str(call.op_overload):
            # Of its table, it reads one row for each index.
            whole = min(whole, _bytes([*given[1].get_size(), each.get_size()[-1]], each.get_dtype()))
        total += whole
    node = call.fx_node
    # A graph has no node, and so no sizes, for a result that nothing reads.
    results = [node] if torch.is_tensor(node.meta["val"]) else node.users
    values = filter(torch.is_tensor, (each.meta.get("val") for each in results))
    return total + sum(_bytes(each.shape, each.dtype) for each in values)


def _bytes(sizes, dtype):
    total = dtype.itemsize
    for size in sizes:
        size = size.node.expr if isinstance(size, torch.SymInt) else size
        total *= V.graph.sizevars.optimization_hint(size, fallback=0)
    return total
