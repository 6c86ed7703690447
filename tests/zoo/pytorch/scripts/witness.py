"""Records PyTorch's own account of what it compiles, from its objects in memory, in `truth_RANK.json`."""

import json
import operator
import os
import sys
from collections import Counter
from pathlib import Path

import buffers
import torch
from torch._dynamo.output_graph import OutputGraph
from torch._dynamo.symbolic_convert import InstructionTranslatorBase
from torch._guards import CompileContext, TracingContext
from torch._inductor import config, ir
from torch._inductor.codegen.cpp import KernelGroup
from torch._inductor.graph import GraphLowering
from torch._inductor.scheduler import Scheduler
from torch._inductor.virtualized import V
from torch.utils import flop_counter
from torch.utils._pytree import tree_leaves, tree_map

aten = torch.ops.aten
_FORMULAS = {
    **flop_counter.flop_registry,
    # The counter has these only under the names of the GPU's kernels.
    aten._scaled_dot_product_flash_attention_for_cpu: flop_counter.flop_registry[
        aten._scaled_dot_product_flash_attention
    ],
    aten._scaled_dot_product_flash_attention_for_cpu_backward: flop_counter.flop_registry[
        aten._scaled_dot_product_flash_attention_backward
    ],
}
_paths, _graphs, _breaks, _pending = {}, {}, set(), []


def watch(*models):
    for model in models:
        _paths.update({str(id(module)): path for path, module in model.named_modules()})
    _after(OutputGraph, "call_user_compiler", _note_graph)
    _after(InstructionTranslatorBase, "log_graph_break", _note_break)
    _after(GraphLowering, "run_node", buffers.note_lowered)
    _after(Scheduler, "codegen", _note_pass)
    _after(KernelGroup, "call_kernel", _note_generated)
    _after(Scheduler, "codegen_extern_call", _note_library)


def save(**planted):
    truth = {"graphs": _graphs, "breaks": sorted(_breaks), **planted}
    Path(f"truth_{os.environ.get('RANK', 0)}.json").write_text(json.dumps(truth))


def _after(owner, name, action):
    original = getattr(owner, name)

    def watched(*args, **kwargs):
        result = original(*args, **kwargs)
        return action(result, *args, **kwargs) or result

    setattr(owner, name, watched)


def _graph():
    empty = {"own": _running_module(), "ops": [], "generated": [], "kernels": [], "runs": Counter()}
    return _graphs.setdefault(str(CompileContext.current_compile_id()), empty)


def _running_module():
    frame = sys._getframe()
    while frame:
        if frame.f_code.co_name == "_call_impl" and (key := str(id(frame.f_locals["self"]))) in _paths:
            return _paths[key]
        frame = frame.f_back
    return ""


def _module_in(stack):
    paths = [_paths[key] for key in (each.split("@")[0] for each in stack or ()) if key in _paths]
    return paths[-1] if paths else _graph()["own"]


def _note_graph(compiled, output, module, *_):
    graph = _graph()
    for node in _ops(module):
        op = node.args[1] if node.target is getattr else getattr(node.target, "__name__", node.target)
        graph["ops"].append([op, _module_in(node.meta.get("nn_module_stack"))])

    def counted(*args):
        graph["runs"][_running_module()] += 1
        return compiled(*args)

    return counted


def _ops(module):
    for node in module.graph.nodes:
        has_tensor = any(map(torch.is_tensor, tree_leaves(node.meta.get("example_value"))))
        if node.target is torch.ops.higher_order.tag_activation_checkpoint:
            yield from _ops(getattr(module, node.args[0].target))
        elif node.op.startswith("call") and (has_tensor or node.target is operator.setitem):
            yield node


def _note_break(_, translator, code_options, reason, exc):
    line = (getattr(exc, "real_stack", None) or TracingContext.extract_stack())[-1]
    _breaks.add(f"{Path(line.filename).name}:{line.lineno}")


def _note_generated(_, group, wrapper, name):
    parts = [part for each in group.scheduled_nodes for part in each.get_nodes()]
    nodes = {node for each in parts for node in buffers.computed_nodes(each)}
    _note_kernel(name, nodes, buffers.bytes_of_loops(parts, group.args))


def _note_library(_, scheduler, scheduled):
    call = scheduled.node
    if not isinstance(call, ir.MultiOutput):
        name, moved = call.op_overload.overloadpacket.__name__, buffers.bytes_of_call(call)
        _note_kernel(name, {call.fx_node}, (moved, moved), is_library=True, flops=_flops(call.fx_node))


def _note_kernel(name, nodes, moved, is_library=False, flops=None):
    kernel = {"name": name, "is_library": is_library, "is_backward": V.graph.is_backward}
    _pending.append((kernel | {"flops": flops, "bytes": moved}, nodes))


def _note_pass(*_):
    """A kernel is for the modules in `needed`. It may also be said to be for those in `allowed`.

    Its nodes also have the library call that it prepares for, and some that an earlier kernel computes too.
    """
    elsewhere = {node for kernel, nodes in _pending if kernel["is_library"] for node in nodes}
    for kernel, nodes in _pending:
        working = {each for each in nodes if each.op == "call_function" and not _is_view(each)}
        own = {each for each in working if not _is_constant(each)}
        # A kernel that only copies a view is as much for the op that reads the copy.
        allowed = working if own else nodes | {user for each in nodes for user in each.users}
        # So is a sum of two gradients for the ops on either side of it.
        sums = (each for each in own if each.meta.get("is_gradient_acc"))
        allowed = allowed | {other for each in sums for other in _neighbours(each)}
        needed = own if kernel["is_library"] else own - elsewhere
        elsewhere |= own
        for key, found in {"needed": needed, "allowed": allowed}.items():
            # A frozen product has the module of the last op that it replaced. The eager run judges those.
            found = () if kernel["is_library"] and config.freezing else found
            kernel[key] = sorted(set(map(_module_of, found)) - {None})
        _graph()["kernels"].append(kernel)
    _graph()["generated"].append(V.graph.is_backward)
    _pending.clear()


def _neighbours(node):
    for each in node.all_input_nodes:
        while _is_view(each):
            each = each.all_input_nodes[0]
        yield each
    yield from node.users


def _module_of(node):
    """Return None where PyTorch does not say."""
    if node.name.startswith("addmm_default"):
        # Inductor joined a product to a sum, under the sum's module. A transposed factor has the right one.
        factors = [each for each in node.args[1:] if each.target is aten.permute.default]
        return _module_of(factors[0]) if factors else None
    if "fwd_nn_module_stack" in node.meta:
        return _module_in(node.meta["fwd_nn_module_stack"])
    if node.meta.get("is_gradient_acc") or not node.meta.get("stack_trace"):
        return None
    return _module_in(node.meta.get("nn_module_stack"))


def _is_view(node):
    is_item = node.target in (operator.getitem, aten._unsafe_view.default)
    return is_item or getattr(node.target, "is_view", False)


def _is_constant(node):
    if "is_constant" not in node.meta:
        is_source = node.op == "placeholder" or "seed" in str(node.target)
        is_number = isinstance(node.meta.get("val"), torch.SymInt)
        node.meta["is_constant"] = is_number or not is_source and all(map(_is_constant, node.all_input_nodes))
    return node.meta["is_constant"]


def _flops(node):
    def example(each):
        if isinstance(each, torch.fx.Node):
            return tree_map(example, each.meta["val"])
        if torch.is_tensor(each):
            return torch.empty([example(size) for size in each.shape], device="meta")
        return each.node.hint if isinstance(each, torch.SymInt) else each

    if getattr(node.target, "overloadpacket", None) not in _FORMULAS:
        return None
    return arithmetic(node.target, tree_map(example, node.args), example(node))


def arithmetic(op, arguments, result):
    """Return None for an op that is no product."""
    if not (formula := _FORMULAS.get(op.overloadpacket)):
        return None
    if op is not aten.convolution_backward.default:
        return formula(*arguments, out_val=result)
    # For the weight's gradient, the counter forgets that a group sees only its own channels.
    *others, groups, (for_input, for_weight, _) = arguments
    masks = [for_input, False, False], [False, for_weight, False]
    of_input, of_weight = (formula(*others, groups, mask, out_val=result) for mask in masks)
    return of_input + of_weight // groups
