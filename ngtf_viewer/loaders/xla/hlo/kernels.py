"""The kernels of an optimised module: the instructions that run as code of their own."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping

from ngtf_viewer.formats.hlo.instruction import Instruction
from ngtf_viewer.formats.hlo.metadata import Metadata
from ngtf_viewer.formats.hlo.module import Module
from ngtf_viewer.loaders.xla.hlo.jax_labels import op_of
from ngtf_viewer.loaders.xla.hlo.names import source_of
from ngtf_viewer.loaders.xla.hlo.op_identity import OpIdentities
from ngtf_viewer.model import Kernel, KernelKind

# These run other computations, whose instructions are kernels in turn.
CONTROL_FLOW = frozenset({"while", "conditional", "call"})
# These only name or regroup buffers.
NO_WORK = frozenset({"parameter", "constant", "tuple", "get-tuple-element", "bitcast"})

_COPIES = ("copy", "transpose")
_COPY_FUSION = re.compile(r"(wrapped_|input_|loop_)?((copy|transpose|bitcast)[_-]?)+(fusion)?(\.\d+)?")
# As in `jit(step)/(head/dot_general:stem/reduce_sum)`.
_COMBINED = re.compile(r"((?:[^(]|(?<=\w)\()*/|)\((.+:.+)\)")
_TARGET = re.compile(r'custom_call_target="([^"]*)"|"kind":\s*"(__\w+)"')
_LIBRARIES = {
    "cublas": "cuBLAS",
    "cudnn": "cuDNN",
    "cusolver": "cuSOLVER",
    "triton": "Triton",
    "onednn": "oneDNN",
    "xnn": "XNNPACK",
    "ynn": "YNNPACK",
    "lapack": "LAPACK",
}
# Unfused on the CPU, these are calls into its runtime library.
_CPU_LIBRARY_OPS = {"dot": "Eigen", "convolution": "Eigen", "fft": "DUCC"}
# The metadata of all that a kernel does, each with whether it computes there or only rearranges a value.
Work = list[tuple[Metadata, bool]]


def kernel_instructions(module: Module) -> Iterator[Instruction]:
    computations = [module.entry]
    seen = {module.entry}
    for computation in computations:
        for instruction in module.instructions(computation):
            if instruction.opcode in CONTROL_FLOW:
                computations += [name for name in dict.fromkeys(instruction.callees()) if name not in seen]
                seen.update(instruction.callees())
            elif instruction.opcode not in NO_WORK:
                yield instruction


def work_of(module: Module, instruction: Instruction) -> Work:
    """A fusion's own metadata names only one of its members, so its body is read."""
    bodies = instruction.callees() if instruction.opcode == "fusion" else []
    inside = [each for body in bodies for each in module.metadata_within(body) if each[0].op_name]
    return inside or [(each, False) for each in _combined_ops(module.metadata.of_text(instruction.tail))]


def _combined_ops(metadata: Metadata) -> list[Metadata]:
    """Split the name of collectives that XLA combined. The stack is only one's, so it identifies none."""
    found = _COMBINED.fullmatch(metadata.op_name)
    return [Metadata(found[1] + name) for name in found[2].split(":")] if found else [metadata]


def read_kernels(
    module: Module, works: list[tuple[Instruction, Work]], ops: OpIdentities, cluster: str, is_cpu: bool
) -> tuple[list[Kernel], Counter[str]]:
    """Return the kernels, and the number of fusions in which each op computes something."""
    kernels, fusion_counts = [], Counter[str]()
    for instruction, work in works:
        named, computing = dict[str, Metadata](), set[str]()
        for metadata, computes in work:
            if metadata.op_name:
                named[name := ops.name_of(metadata)] = metadata
                if computes:
                    computing.add(name)
        fusion_counts.update(computing)
        own = module.metadata.of_text(instruction.tail)
        # By identity, since few stacks are shared by many ops, and hashing them is slow.
        stacks = {id(own.stack): own.stack} | {id(each.stack): each.stack for each, _ in work}
        sources = tuple(filter(None, dict.fromkeys(map(source_of, stacks.values()))))
        library = _library(instruction, is_cpu)
        kind = (
            KernelKind.LIBRARY
            if library
            else KernelKind.COPY
            if _is_added_copy(instruction, named)
            else KernelKind.GENERATED
        )
        written = tuple({each.op_name: None for each in named.values()})
        kernels.append(
            Kernel(
                instruction.name,
                instruction.opcode,
                cluster,
                tuple(named),
                None,
                sources,
                kind,
                library,
                written,
            )
        )
    return kernels, fusion_counts


def _library(instruction: Instruction, is_cpu: bool) -> str | None:
    if is_cpu and instruction.opcode in _CPU_LIBRARY_OPS:
        return _CPU_LIBRARY_OPS[instruction.opcode]
    if instruction.opcode != "custom-call" and "kind=kCustom" not in instruction.tail:
        return None
    found = _TARGET.search(instruction.tail)
    target = (found[1] or found[2]) if found else ""
    known = (name for word, name in _LIBRARIES.items() if word in (target or instruction.name).lower())
    return next(known, target if instruction.opcode == "custom-call" else None) or None


def _is_added_copy(instruction: Instruction, ops: Mapping[str, Metadata]) -> bool:
    """XLA names a fusion after the ops in it, which tells the ones that only move data."""
    only_moves = (
        _COPY_FUSION.fullmatch(instruction.name)
        if instruction.opcode == "fusion"
        else instruction.opcode in _COPIES
    )
    return bool(only_moves) and not any(op_of(each).lower() == "transpose" for each in ops.values())
