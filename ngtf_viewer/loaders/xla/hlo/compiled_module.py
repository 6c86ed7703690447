"""All that one module's files say: the user's ops, the kernels, the inputs and the passes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from ngtf_viewer.files.source import Source
from ngtf_viewer.formats.hlo.metadata import StackFrame
from ngtf_viewer.formats.hlo.module import Module
from ngtf_viewer.loaders.xla.hlo import names
from ngtf_viewer.loaders.xla.hlo.arguments import read_inputs, variable_positions
from ngtf_viewer.loaders.xla.hlo.backend import Backend, backend_of
from ngtf_viewer.loaders.xla.hlo.collectives import with_needers
from ngtf_viewer.loaders.xla.hlo.costs import with_costs
from ngtf_viewer.loaders.xla.hlo.files import ModuleFiles
from ngtf_viewer.loaders.xla.hlo.instruction_graph import instruction_graph
from ngtf_viewer.loaders.xla.hlo.kernels import distinct_ops, kernel_instructions, read_kernels, work_of
from ngtf_viewer.loaders.xla.hlo.op_graph import op_graph
from ngtf_viewer.loaders.xla.hlo.op_identity import OpIdentities
from ngtf_viewer.loaders.xla.hlo.pool_gradients import with_pool_gradients
from ngtf_viewer.loaders.xla.hlo.products import with_products
from ngtf_viewer.loaders.xla.hlo.widening import with_widenings
from ngtf_viewer.model import Graph, Kernel, Memory, Pass, Role, TensorSpec

# An op counts as recomputed if it is in this many kernels, and in this many per instruction that it had.
# With fewer, it may only have been split.
_MIN_COPIES = 3
_MIN_COPIES_PER_INSTRUCTION = 2


@dataclass
class CompiledModule:
    files: ModuleFiles
    # As XLA has it.
    name: str
    # The user's function, or the cluster, that it was compiled from.
    function: str
    inputs: tuple[TensorSpec, ...]
    ops: Graph
    # Kernel count per recomputed op.
    recomputed: Mapping[str, int]
    # None if the optimised module is not there.
    kernels: list[Kernel] | None
    passes: list[Pass]
    # The Python functions of the user's that made its ops, where the module has stack frames.
    python_functions: set[str]
    calling_lines: Mapping[str, tuple[str, ...]]
    # TensorFlow's graph of the function, if that was dumped too.
    original: Pass | None = None
    compile_ms: float | None = None
    device_count: int = 1
    memory: Memory | None = None
    # How many runs of it a profile shows. The kernels' times are then filled in.
    runs: int = 0
    # The ops with a kernel whose time the profile hides.
    partly_timed: set[str] = field(default_factory=set)
    # What the user should know of its times.
    time_warning: str | None = None
    optimised: Module | None = None
    # The calls on the stacks of its instructions.
    frames: set[StackFrame] = field(default_factory=set)


def read_module(
    files: ModuleFiles, earliest: Module, optimised: Module | None, input_names: Sequence[str] = ()
) -> CompiledModule:
    """`input_names` are the user's names for the parameters, where the module has none."""
    own = (earliest.metadata.of_text(each.tail).op_name for each in earliest.instructions(earliest.entry))
    function = names.as_written(names.function_of_module(earliest.name), own)
    instructions = kernel_instructions(optimised) if optimised else ()
    works = [(each, work_of(optimised, each)) for each in instructions if optimised]
    distinct = distinct_ops(optimised or earliest, (work for _, work in works))
    in_kernels = [each for each in distinct.values() if each.op_name]
    identities, inputs = OpIdentities(in_kernels), read_inputs(earliest, input_names)
    if function == names.PMAP_WRAPPER and inputs and inputs[0].name.startswith(names.PMAP_INPUT):
        function = names.pmapped_function({each.stack for each in in_kernels} - {()}) or function
    variables = variable_positions(earliest, inputs)
    roles = {each.name: Role.VARIABLE if n in variables else Role.INPUT for n, each in enumerate(inputs)}
    written = op_graph(earliest, roles, identities, function)
    ops, counts, _ = written
    kernels: list[Kernel] | None = None
    fusion_counts: Mapping[str, int] = {}
    if optimised:
        kernels, fusion_counts = read_kernels(optimised, works, distinct, identities, function, files.backend)
        kernels = with_pool_gradients(optimised, kernels)
        kernels = with_costs(optimised, kernels, identities.name_of, names.repeat_test(ops))
        kernels = with_products({each.name: each for each, _ in works}, kernels, written)
        kernels = with_widenings(with_needers(optimised, kernels, written), written)
        if ops.vocabulary is names.JAX_VOCABULARY and backend_of(optimised, files.backend) is Backend.CPU:
            ops.vocabulary = names.JAX_CPU_VOCABULARY
    parsed = {each.source.label: each for each in (earliest, optimised) if each}
    passes = [
        Pass(name, partial(_read_pass, source, parsed.get(source.label), identities, variables))
        for name, source in files.all_passes().items()
    ]
    frames = (names.users_frame(each.stack) for each in in_kernels)
    makers = {frame.function.rpartition(".")[2] for frame in frames if frame and frame.function}
    recomputed = {
        name: count
        for name, count in fusion_counts.items()
        if name in counts and count >= max(_MIN_COPIES, _MIN_COPIES_PER_INSTRUCTION * counts[name])
    }
    lines = identities.calling_lines()
    module = CompiledModule(
        files, earliest.name, function, inputs, ops, recomputed, kernels, passes, makers, lines
    )
    module.device_count = (optimised or earliest).device_count
    module.frames = earliest.metadata.frames | (optimised or earliest).metadata.frames
    return module


def without_original(module: CompiledModule) -> CompiledModule:
    """Read a module again from its optimised text alone, and keep what was measured."""
    assert module.optimised
    files = replace(module.files, first=None, passes={})
    bare, timed = read_module(files, module.optimised, module.optimised), module.kernels or ()
    kernels = [
        each._replace(time_us=own.time_us, missed_us=own.missed_us)
        for each, own in zip(bare.kernels or (), timed, strict=True)
    ]
    return replace(
        bare, kernels=kernels, compile_ms=module.compile_ms, memory=module.memory, runs=module.runs
    )


def _read_pass(source: Source, parsed: Module | None, ops: OpIdentities, variables: set[int]) -> Graph:
    module = parsed or Module(source)
    graph = instruction_graph(module, ops)
    for position, parameter in enumerate(module.parameters(module.entry)):
        if position in variables:
            graph.nodes[parameter.name].role = Role.VARIABLE
    return graph
