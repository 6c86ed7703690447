"""The kernels of an optimised module: the instructions that run as code of their own."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ngtf_viewer.formats.hlo.instruction import Instruction
from ngtf_viewer.formats.hlo.metadata import Metadata
from ngtf_viewer.formats.hlo.module import Module
from ngtf_viewer.loaders.xla.hlo.names import op_of, source_of
from ngtf_viewer.model import Kernel, KernelKind

# These run other computations, whose instructions are kernels in turn.
CONTROL_FLOW = frozenset({"while", "conditional", "call"})
# These only name or regroup buffers.
NO_WORK = frozenset({"parameter", "constant", "tuple", "get-tuple-element", "bitcast"})

_COPIES = ("copy", "transpose")
_COPY_FUSION = re.compile(r"(wrapped_|input_|loop_)?((copy|transpose|bitcast)[_-]?)+(fusion)?(\.\d+)?")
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


class Kernels(NamedTuple):
    kernels: list[Kernel]
    # The metadata of each op that any kernel names.
    ops: dict[str, Metadata]
    # In how many fusions each op computes something.
    fusion_counts: Counter[str]


def metadata_of_work(module: Module, instruction: Instruction) -> list[Metadata]:
    """Return the metadata of all that a kernel does. A fusion's own names only one of its members."""
    return [each for each, _ in _work_of(module, instruction)]


def _work_of(module: Module, instruction: Instruction) -> list[tuple[Metadata, bool]]:
    own = module.metadata.of_text(instruction.tail)
    bodies = instruction.callees() if instruction.opcode == "fusion" else []
    return [each for body in bodies for each in module.metadata_within(body) if each[0].op_name] or [
        (own, False)
    ]


def read_kernels(module: Module, cluster: str, is_cpu: bool) -> Kernels:
    kernels, ops, fusion_counts = [], dict[str, Metadata](), Counter[str]()
    for instruction in kernel_instructions(module):
        found = _work_of(module, instruction)
        work = [each for each, _ in found]
        fusion_counts.update({each.op_name for each, computes in found if computes})
        named = {each.op_name: each for each in work if each.op_name}
        ops |= named
        # By identity, since few stacks are shared by many ops, and hashing them is slow.
        stacks = {id(each.stack): each.stack for each in [module.metadata.of_text(instruction.tail), *work]}
        sources = tuple(filter(None, dict.fromkeys(map(source_of, stacks.values()))))
        library = _library(instruction, is_cpu)
        kind = (
            KernelKind.LIBRARY
            if library
            else KernelKind.COPY
            if _is_added_copy(instruction, named)
            else KernelKind.GENERATED
        )
        kernels.append(
            Kernel(instruction.name, instruction.opcode, cluster, tuple(named), None, sources, kind, library)
        )
    return Kernels(kernels, ops, fusion_counts)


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
    return bool(only_moves) and not any(op_of(*each).lower() == "transpose" for each in ops.items())
