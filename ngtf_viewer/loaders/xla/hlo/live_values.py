"""Says what each value in memory is for, and which op it comes from."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property

from ngtf_viewer.analysis.traversal import reachable
from ngtf_viewer.formats.hlo.buffers import Allocation, Live
from ngtf_viewer.formats.hlo.module import Module
from ngtf_viewer.loaders.xla.hlo.compiled_module import CompiledModule
from ngtf_viewer.loaders.xla.hlo.names import repeat_test
from ngtf_viewer.loaders.xla.hlo.writers import Place, Writers
from ngtf_viewer.model import Kernel, KernelKind, LiveValue, MemoryUse, Node, Role

# Only its name tells a tree of data from a tree of weights that is not trained.
_DATA_NAME = re.compile(r"(\w*_)?(batch|data|inputs?|features?|labels?|targets?|tokens?|images?|[xy]s?)\b")
_WEIGHTS_NAME = re.compile("param|weight|kernel|frozen|model|var|net|teacher", re.IGNORECASE)
# Wrappers, Equinox's among them, number the arrays of all arguments in one list.
_PLAIN_ARGUMENT = re.compile(r"((flat_)?args|dynamic_\w*donate\['rest'\])\[\d+\]")
_MOST_COPIES = 8


def counted_once(listed: list[Live], allocations: list[Allocation], peak_bytes: int) -> list[Live]:
    """Set to 0 the size of a value that overwrites another in place, since XLA lists both.

    Temporaries are left as XLA has them, unless the total would exceed the peak.
    """
    is_over = sum(each.size for each in listed) > peak_bytes
    slices = {
        (value.instruction, value.element): (number, value.offset)
        for number, each in enumerate(allocations)
        if is_over or each.parameter is not None
        for value in each.values
    }
    taken, found = set(), []
    for each in listed:
        place = slices.get((each.instruction, each.element))
        found.append(each._replace(size=0) if place and place in taken else each)
        taken.add(place)
    return found


class Describer:
    """`updated` has the positions of the inputs that the module returns updated, and of their results."""

    def __init__(self, module: CompiledModule, optimised: Module, updated: Mapping[int, int]) -> None:
        self._optimised, self._graph = optimised, module.ops
        self._writers, self._kernels = Writers(optimised), {each.name: each for each in module.kernels or ()}
        parameters = optimised.parameters(optimised.entry)
        self._inputs = {each.name: spec.name for each, spec in zip(parameters, module.inputs, strict=False)}
        self._updated = {spec.name for n, spec in enumerate(module.inputs) if n in updated}
        # The inputs that are updated in place, by the position of their result.
        self._in_place = {
            updated[n]: spec.name
            for n, spec in enumerate(module.inputs)
            if n in updated and n in optimised.aliased
        }
        self._updated_in_place = set(self._in_place.values())
        self._backward = {
            node.name for node in self._graph if self._graph.vocabulary.forward_path(node.label)
        }
        self._is_repeated = repeat_test(self._graph)
        self._counted: set[str] = set()
        self._loop_starts = self._writers.loop_starts()
        self._readers = self._graph.consumers()

    def together(self, listed: Iterable[Live]) -> tuple[LiveValue, ...]:
        """Describe values that are alive at once, largest first."""
        self._counted.clear()
        return tuple(sorted(map(self._describe, listed), key=lambda each: -each.size_bytes))

    def alone(self, live: Live) -> LiveValue:
        self._counted.clear()
        return self._describe(live)

    def _describe(self, live: Live) -> LiveValue:
        name, place = live.name, self._writers.of(Place(live.instruction, live.element))
        # Zeros that a loop will fill are there for what it writes.
        place = self._loop_starts.get(place, place) if self._is_filler(place) else place
        source, instruction = self._behind_copies(place), self._writers.instructions.get(place.name)
        # An input counts once. While it is alive itself, a copy of it is a temporary.
        if (own := self._input_held(place, source)) and not (live.size and own in self._counted):
            self._counted.update([own] if live.size else [])
            return LiveValue(name, live.size, self._input_uses[own], None, self._first_reader(own))
        if instruction and instruction.opcode == "constant":
            reader = self._first_readers.get(place)
            return LiveValue(
                name, live.size, MemoryUse.CONSTANTS, None, reader.origins[0] if reader else None
            )
        kernel = self._kernels.get(source.name)
        if not (kernel and kernel.origins):
            # What comes from no op of the user's, such as zeros to add into, belongs to its reader.
            kernel = self._first_readers.get(place)
        op = self._last_op(kernel) if kernel else self._first_reader(self._inputs.get(source.name, ""))
        if place in self._results or place in self._overwritten_by_results:
            use = MemoryUse.OUTPUTS
        elif op and self._is_repeated(op):
            use = MemoryUse.RECOMPUTED
        elif kernel and not self._backward.isdisjoint(kernel.origins):
            use = MemoryUse.BACKWARD
        elif (
            kernel
            and kernel.name == source.name
            and source in self._read_backward
            and not self._from_data.isdisjoint(kernel.origins)
        ):
            use = MemoryUse.ACTIVATIONS
        else:
            use = MemoryUse.TEMPORARIES
        return LiveValue(name, live.size, use, kernel.name if kernel else None, op)

    def _is_filler(self, place: Place) -> bool:
        source = self._behind_copies(place).name
        kernel = self._kernels.get(source)
        return self._from_data.isdisjoint(kernel.origins) if kernel else source not in self._inputs

    def _input_held(self, place: Place, source: Place) -> str | None:
        """Return the input that a value holds, if any.

        An input that is updated in place also counts for its new value, and for a copy of the old one.
        """
        copied, instruction = self._inputs.get(source.name), self._writers.instructions.get(place.name)
        if instruction and instruction.opcode == "copy" and copied in self._updated_in_place:
            return copied
        return self._inputs.get(place.name) or self._in_place.get(self._results.get(place, -1))

    def _behind_copies(self, place: Place) -> Place:
        """Follow a value back through kernels that name no op, which only copy or convert their operand."""
        for _ in range(_MOST_COPIES):
            kernel = self._kernels.get(place.name)
            if not kernel or kernel.origins or kernel.kind is KernelKind.LIBRARY:
                break
            place = next(self._writers.operands(kernel.name), place)
        return place

    def _last_op(self, kernel: Kernel) -> str | None:
        """Return the op that gives a kernel's result: a fusion's last op, or a library call's first."""
        is_product = kernel.kind is KernelKind.LIBRARY
        return kernel.working_origins[0 if is_product else -1] if kernel.origins else None

    def _first_reader(self, name: str) -> str | None:
        return next((node.name for node in self._readers.get(name, ())), None)

    @cached_property
    def _results(self) -> dict[Place, int]:
        elements = self._writers.elements(self._optimised.root(self._optimised.entry).name)
        return {each: position for position, each in enumerate(elements)}

    @cached_property
    def _overwritten_by_results(self) -> set[Place]:
        """The copies of inputs that are not donated, which an update in place will turn into results."""
        instructions, found = self._writers.instructions, set()
        for result in self._results:
            first = next(self._writers.operands(result.name), None)
            copy = instructions.get(first.name) if first else None
            is_copy = (
                copy
                and copy.opcode == "copy"
                and not self._updated.isdisjoint(map(self._inputs.get, copy.operands))
            )
            if first and copy and is_copy and copy.shape == instructions[result.name].shape:
                found.add(first)
        return found

    @cached_property
    def _first_readers(self) -> dict[Place, Kernel]:
        named = (each for each in reversed(self._kernels.values()) if each.origins)
        return {place: kernel for kernel in named for place in self._writers.operands(kernel.name)}

    @cached_property
    def _read_backward(self) -> set[Place]:
        readers = (each for each in self._kernels.values() if not self._backward.isdisjoint(each.origins))
        return {
            self._behind_copies(place) for kernel in readers for place in self._writers.operands(kernel.name)
        }

    @cached_property
    def _from_data(self) -> set[str]:
        """The ops that depend on more than weights. A cast of a weight is kept too, but is no activation."""
        data = [name for name, use in self._input_uses.items() if use is MemoryUse.INPUTS]
        after = reachable(data, lambda name: (node.name for node in self._readers[name]))
        return set(after or self._graph.nodes)

    @cached_property
    def _input_uses(self) -> dict[str, MemoryUse]:
        nodes = self._graph.nodes
        used = reachable(self._backward, lambda name: (source for source, _ in nodes[name].inputs))
        ends = (nodes[source] for source, _ in self._graph.results if source in self._backward)
        gradients = {shape for node in ends for shape in node.shapes}

        trained = {_argument(name) for name in self._updated}

        def may_be_frozen(name: str) -> bool:
            """Return whether an input may be frozen weights rather than a batch of data."""
            if _PLAIN_ARGUMENT.fullmatch(name):
                return False
            is_named = _argument(name) in trained or _WEIGHTS_NAME.search(name)
            return not self._updated or _argument(name) == name or bool(is_named)

        def use(name: str) -> MemoryUse:
            node = nodes[name]
            is_float = any("float" in each.name for each in node.dtypes)
            if _DATA_NAME.match(name):
                return MemoryUse.INPUTS
            if name in self._updated:
                return MemoryUse.WEIGHTS if name in used and is_float else MemoryUse.STATE
            if name not in used and any(_is_update(each, node) for each in self._readers[name]):
                return MemoryUse.STATE
            is_weight = (node.role is Role.VARIABLE and may_be_frozen(name)) or not gradients.isdisjoint(
                node.shapes
            )
            return MemoryUse.WEIGHTS if is_weight and is_float else MemoryUse.INPUTS

        return {name: use(name) for name in self._inputs.values()}


def _is_update(reader: Node, array: Node) -> bool:
    """Return whether an op overwrites a part of an array, as is done to a cache."""
    return reader.op.startswith(("dynamic_update_slice", "scatter")) and reader.shapes[:1] == array.shapes[:1]


def _argument(name: str) -> str:
    return re.split(r"[\[.]", name)[0]
