"""The inputs that a caller could donate, and the copies that it takes not to."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import accumulate

from ngtf_viewer.formats.hlo.buffers import Allocation
from ngtf_viewer.formats.hlo.instruction import without_layout
from ngtf_viewer.formats.hlo.module import Module
from ngtf_viewer.formats.hlo.traffic import bytes_in
from ngtf_viewer.loaders.xla.hlo.compiled_module import CompiledModule
from ngtf_viewer.loaders.xla.hlo.names import traced_name
from ngtf_viewer.model import Buffer, KernelKind, Memory, MemoryUse

# JAX compiles these by itself when they are called outside `jit`, and they take no option to donate.
_EAGER = ("scan", "while", "cond", "scatter", "scatter-add", "dynamic_update_slice")
_WORKING = (MemoryUse.ACTIVATIONS, MemoryUse.RECOMPUTED, MemoryUse.BACKWARD)


def with_donation(
    memory: Memory, module: CompiledModule, optimised: Module, updated: Iterable[int]
) -> Memory:
    """Add the inputs that could be donated, and the copies that donation would save.

    TensorFlow is skipped: it updates its variables in place, and cannot donate anything else.
    """
    parameters = optimised.parameters(optimised.entry)
    is_eager = module.function in _EAGER and module.function not in module.python_functions
    if (
        traced_name(module.name)
        or is_eager
        or not optimised.has_header
        or len(parameters) != len(module.inputs)
    ):
        return memory
    found = {
        each.name: Buffer(bytes_in(each.shape) or 0, without_layout(each.shape), module.inputs[n].name)
        for n in updated
        if n not in optimised.aliased and n < len(parameters)
        for each in [parameters[n]]
    }
    copies = {each.name for each in module.kernels or () if each.kind is KernelKind.COPY and not each.origins}
    instructions = (each for each in optimised.instructions(optimised.entry) if each.name in copies)
    return memory._replace(
        donatable=tuple(sorted(found.values(), key=lambda each: -each.size_bytes)),
        undonated_copies=frozenset(each.name for each in instructions if found.keys() & each.operands),
    )


def donation_gain(
    memory: Memory, allocations: list[Allocation], ranges: Mapping[tuple[str, int | None], tuple[int, int]]
) -> int:
    """Return the most that donating saves. Temporaries that use the outputs' memory would need their own."""
    changes = Counter[int]()
    for each in allocations:
        if each.parameter is None and not each.is_constant and not each.is_thread_local:
            known = ((ranges.get((e.instruction, e.element)), e.size) for e in each.values)
            lives = sorted((*life, size) for life, size in known if life)
            # A result overwrites its earlier versions, which would be in the donated input too.
            while each.is_output and lives:
                start, _, size = lives.pop()
                if not lives or lives[-1][1] < start or lives[-1][2] != size:
                    break
            for start, end, size in lives:
                changes[start] += size
                changes[end] -= size
    at_peak = sum(each.size_bytes for each in memory.live if each.use in _WORKING)
    needed = max(at_peak, *accumulate(changes[step] for step in sorted(changes)), 0)
    at_hand = memory.parts.temporaries if memory.parts else needed
    return max(0, memory.donatable_bytes - max(0, needed - at_hand))
