"""The kernels of an optimised module: the instructions that run as code of their own."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, filterfalse

from ngtf_viewer.formats.hlo.bodies import Work
from ngtf_viewer.formats.hlo.instruction import Instruction
from ngtf_viewer.formats.hlo.metadata import Metadata
from ngtf_viewer.formats.hlo.module import Module
from ngtf_viewer.loaders.xla.hlo.asynchronous import is_continuation, is_start, plain_opcode, result_shape
from ngtf_viewer.loaders.xla.hlo.backend import Backend, backend_of
from ngtf_viewer.loaders.xla.hlo.jax_labels import op_of
from ngtf_viewer.loaders.xla.hlo.names import source_of
from ngtf_viewer.loaders.xla.hlo.op_identity import OpIdentities
from ngtf_viewer.model import Kernel, KernelKind

# These run other computations, whose instructions are kernels in turn.
CONTROL_FLOW = frozenset({"while", "conditional", "call"})
PRODUCTS = ("dot", "convolution")
# These only name or regroup buffers.
NO_WORK = frozenset({"parameter", "constant", "tuple", "get-tuple-element", "bitcast"})

# The opcodes for which XLA writes a loop.
_GENERATED = re.compile(
    "fusion|call|abs|add|and|atan2|bitcast-convert|broadcast|cbrt|ceil|clamp|compare|complex|concatenate|convert"
    "|convolution|copy|(a?(cos|sin)h?|a?tanh?|cosine|sine)|count-leading-zeros|divide|dot|dynamic-(update-)?slice"
    "|erf|exponential(-minus-one)?|floor|gather|imag|iota|is-finite|log(-plus-one|istic)?|map|maximum|minimum"
    "|multiply|negate|not|or|pad|popcnt|power|real|reduce(-precision|-window)?|remainder|reshape|reverse"
    "|rng.*|round-nearest-.*|rsqrt|scatter|select(-and-scatter)?|shift-.*|sign|slice|sort|sqrt|subtract"
    "|transpose|xor"
)
_COLLECTIVES = (
    "(?:ragged-)?all-to-all|all-gather|all-reduce|reduce-scatter|collective-(?:broadcast|permute|reduce)"
    "|cross-replica-sum|send|recv"
)
_COLLECTIVE, _COLLECTIVE_INSIDE = re.compile(_COLLECTIVES), re.compile(rf" (?:{_COLLECTIVES})\(")
_PRODUCT_INSIDE = re.compile(rf" (?:{'|'.join(PRODUCTS)})\(")
_COPIES = ("copy", "transpose")
_COPY_FUSION = re.compile(r"(wrapped_|input_|loop_)?((copy|transpose|bitcast)[_-]?)+(fusion)?(\.\d+)?")
# As in `jit(step)/(head/dot_general:stem/reduce_sum)`.
_COMBINED = re.compile(r"((?:[^(]|(?<=\w)\()*/|)\((.+:.+)\)")
_TARGET = re.compile(r'custom_call_target="([^"]*)"|"kind":\s*"(__\w+)"')
_SHARDING_CALL = re.compile(r'custom_call_target="(xla\.sdy\.|SPMD|Sharding)')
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
# On an AMD GPU, XLA keeps NVIDIA's names for the calls into these libraries.
_AMD_LIBRARIES = {"cublas$lt": "hipBLASLt", "cublas": "rocBLAS", "cudnn": "MIOpen", "cusolver": "hipSOLVER"}
# Unfused on the CPU, these are calls into its runtime library.
_CPU_LIBRARY_OPS = {"dot": "Eigen", "convolution": "Eigen", "fft": "DUCC"}
_NONE = frozenset[str]()


def is_sharding_call(instruction: Instruction) -> bool:
    """Return whether a call passes on each of its operands, or each device's part of it."""
    return instruction.opcode == "custom-call" and bool(_SHARDING_CALL.search(instruction.tail))


def is_one_kernel(call: Instruction) -> bool:
    """Return whether the CPU compiles a call as one piece of code, as it does a small loop."""
    return call.opcode == "call" and 'xla_cpu_small_call="true"' in call.tail


def runs_computations(instruction: Instruction) -> bool:
    """Return whether the instructions of its callees run one by one, unlike those of a fusion."""
    return instruction.opcode in CONTROL_FLOW or instruction.opcode in ("async-start", "call-start")


def kernel_instructions(module: Module, within: Instruction | None = None) -> Iterator[Instruction]:
    """Yield the module's kernels, or the parts of one that runs computations. A pair is its start."""
    computations = within.callees() if within else [module.entry]
    seen = set(computations)
    for computation in computations:
        for instruction in module.instructions(computation):
            if runs_computations(instruction) and (within or not _is_whole(instruction)):
                computations += [name for name in dict.fromkeys(instruction.callees()) if name not in seen]
                seen.update(instruction.callees())
            elif instruction.opcode not in NO_WORK and not is_continuation(instruction):
                yield instruction


def _is_whole(instruction: Instruction) -> bool:
    """Return whether an instruction that runs computations is one kernel with them."""
    return runs_computations(instruction) and (is_start(instruction) or is_one_kernel(instruction))


def unwrapped(module: Module, kernel: Instruction) -> Instruction:
    """Return a kernel as a plain instruction: a start keeps its name and operands, and gets the opcode and
    attributes of the work that it starts, and the shape of its result. Several pieces of work are a `call`.
    """
    if not is_start(kernel):
        return kernel
    work = kernel
    if runs_computations(kernel):
        parts = list(kernel_instructions(module, kernel))
        work = parts[0] if len(parts) == 1 else kernel._replace(opcode="call")
    return kernel._replace(opcode=plain_opcode(work), shape=result_shape(kernel), tail=work.tail)


def work_of(module: Module, instruction: Instruction) -> Work:
    """Return a kernel's ops. A fusion's come from its body, as its own metadata names only one."""
    if _is_whole(instruction):
        parts = (work_of(module, each) for each in kernel_instructions(module, instruction))
        within = distinct_ops(module, parts)
        if not is_start(instruction) or any(op.op_name for op in within.values()):
            return Work(within, within, within)
    bodies = instruction.callees() if instruction.opcode in ("fusion", "fusion-start") else []
    if bodies and (inside := module.work_within(bodies[0])).ops:
        return inside
    own = list(map(module.metadata.number, _combined_ops(module.metadata.of_text(instruction.tail))))
    return Work(own, (), own)


def _combined_ops(metadata: Metadata) -> list[Metadata]:
    """Split the name of collectives that XLA combined. The stack is only one's, so it identifies none."""
    found = ":" in metadata.op_name and _COMBINED.fullmatch(metadata.op_name)
    return [Metadata(found[1] + name) for name in found[2].split(":")] if found else [metadata]


def distinct_ops(module: Module, works: Iterable[Work]) -> dict[int, Metadata]:
    numbers = dict.fromkeys(chain.from_iterable(each.ops for each in works))
    return {number: module.metadata.numbered[number] for number in numbers}


def read_kernels(
    module: Module,
    works: list[tuple[Instruction, Work]],
    distinct: Mapping[int, Metadata],
    ops: OpIdentities,
    cluster: str,
    stated_backend: Backend | None,
) -> tuple[list[Kernel], Counter[str]]:
    """Return the kernels, and the number of fusions in which each op computes something."""
    kernels, computing = [], Counter[str]()
    backend = backend_of(module, stated_backend)
    # These are indexed by the metadata's number.
    numbered = module.metadata.numbered
    names, op_names = list(map(ops.name_of, numbered)), [each.op_name for each in numbered]
    lines = [source_of(ops.stack_of(each)) if key in distinct else None for key, each in enumerate(numbered)]
    transposes = {names[key] for key, each in distinct.items() if op_of(each).lower() == "transpose"}
    for start, work in works:
        instruction = unwrapped(module, start)
        named = tuple(filter(None, dict.fromkeys([names[key] for key in work.ops])))
        computing.update({names[key] for key in work.computing})
        own = source_of(ops.random_calls.stack_of(module.metadata.of_text(instruction.tail)))
        sources = tuple(filter(None, dict.fromkeys([own, *[lines[key] for key in work.ops]])))
        idle_ops = idle_lines = _NONE
        if len(work.busy) < len(work.ops):
            idle_ops = frozenset(filterfalse({names[key] for key in work.busy}.__contains__, named))
            idle_lines = frozenset(sources).difference({lines[key] for key in work.busy})
        library = _library(instruction, backend)
        if _is_collective(module, instruction, start):
            kind, library = KernelKind.COLLECTIVE, None
        elif library:
            kind = KernelKind.LIBRARY
        elif _only_moves(instruction) and transposes.isdisjoint(named):
            kind = KernelKind.COPY
        else:
            kind = KernelKind.GENERATED if _GENERATED.fullmatch(instruction.opcode) else KernelKind.OTHER
        written = tuple(filter(None, dict.fromkeys([op_names[key] for key in work.ops])))
        kernels.append(
            Kernel(
                instruction.name,
                instruction.opcode,
                cluster,
                named,
                None,
                sources,
                kind,
                library,
                written,
                instruction.shape,
                idle_origins=idle_ops,
                idle_sources=idle_lines,
            )
        )
    return kernels, computing


def _is_collective(module: Module, work: Instruction, start: Instruction) -> bool:
    """Return whether a kernel is a collective.

    A custom fusion counts if it has a collective and no product, and an async call if it has nothing else.
    """
    if work.opcode == "call" and is_start(start):
        parts = [unwrapped(module, each) for each in kernel_instructions(module, start)]
        return bool(parts) and all(_is_collective(module, each, each) for each in parts)
    if work.opcode == "fusion" and "kind=kCustom" in work.tail:
        return any(
            module.search(body, _COLLECTIVE_INSIDE) and not module.search(body, _PRODUCT_INSIDE)
            for body in work.callees()
        )
    return bool(_COLLECTIVE.fullmatch(work.opcode)) and "is_host_transfer=true" not in work.tail


def _library(instruction: Instruction, backend: Backend) -> str | None:
    if backend is Backend.CPU and instruction.opcode in _CPU_LIBRARY_OPS:
        return _CPU_LIBRARY_OPS[instruction.opcode]
    if instruction.opcode != "custom-call" and "kind=kCustom" not in instruction.tail:
        return None
    found = _TARGET.search(instruction.tail)
    target = (found[1] or found[2]) if found else ""
    libraries = chain(_AMD_LIBRARIES.items() if backend is Backend.AMD_GPU else (), _LIBRARIES.items())
    known = (name for word, name in libraries if word in (target or instruction.name).lower())
    return next(known, target if instruction.opcode == "custom-call" else None) or None


def _only_moves(instruction: Instruction) -> bool:
    """Return whether a kernel only moves data. For a fusion its name tells, which lists its ops."""
    if instruction.opcode == "fusion":
        return bool(_COPY_FUSION.fullmatch(instruction.name))
    return instruction.opcode in _COPIES
