"""Finds the kernel or input that a value comes from, through tuples, views, calls and loops."""

from collections.abc import Iterator
from typing import NamedTuple

from ngtf_viewer import limits
from ngtf_viewer.formats.hlo.instruction import Instruction, arrays_in
from ngtf_viewer.formats.hlo.module import Module
from ngtf_viewer.loaders.xla.hlo.kernels import CONTROL_FLOW, is_one_kernel

_VIEWS = ("bitcast", "opt-barrier", "add-dependency")


class Place(NamedTuple):
    """An instruction's result, or one element of it."""

    name: str
    element: int | None = None


class Writers:
    def __init__(self, module: Module) -> None:
        self._module = module
        self.instructions: dict[str, Instruction] = {}
        # For each parameter of a called computation, its first caller and the operand that it stands for.
        self._arguments: dict[str, tuple[Instruction, str]] = {}
        self._found: dict[Place, Place] = {}
        pending = [module.entry]
        seen = set(pending)
        for computation in pending:
            for each in module.instructions(computation):
                self.instructions[each.name] = each
                if each.opcode in CONTROL_FLOW:
                    for number, callee in enumerate(each.callees()):
                        operands = (
                            each.operands[number + 1 :] if each.opcode == "conditional" else each.operands
                        )
                        for parameter, operand in zip(module.parameters(callee), operands, strict=False):
                            self._arguments.setdefault(parameter.name, (each, operand))
                        pending += [callee] * (callee not in seen)
                        seen.add(callee)

    def of(self, place: Place) -> Place:
        """Return where a value was written.

        For a loop-carried value that is in the body, or else before it.
        """
        if place not in self._found:
            path, found = {place: None}, place
            while (earlier := self._step(found)) and earlier not in path:
                found, path[earlier] = earlier, None
                if len(path) > limits.MAX_NESTING**2:
                    break
            self._found[place] = found
        return self._found[place]

    def elements(self, name: str) -> list[Place]:
        """Return where each array of an instruction's result was written."""
        shape = self.instructions[name].shape
        count = len(arrays_in(shape))
        return list(
            map(self.of, [Place(name, n) for n in range(count)] if shape[0] == "(" else [Place(name)])
        )

    def operands(self, name: str) -> Iterator[Place]:
        """Yield where each array that an instruction reads was written."""
        instruction = self.instructions.get(name)
        for position, operand in enumerate(instruction.operands if instruction else ()):
            pick = instruction and instruction.pick(position)
            yield from self.elements(operand) if pick is None else [self.of(Place(operand, pick))]

    def loop_starts(self) -> dict[Place, Place]:
        """Return, for each value that a loop starts with, the one that its body writes in that memory."""
        loops = (each for each in self.instructions.values() if each.opcode == "while" and each.operands)
        return {
            self.of(Place(loop.operands[0], n)): self.of(Place(loop.name, n))
            for loop in loops
            for n in range(len(arrays_in(loop.shape)))
        }

    def _step(self, place: Place) -> Place | None:
        instruction, index = self.instructions.get(place.name), place.element
        if instruction is None or is_one_kernel(instruction):
            return None
        opcode, operands = instruction.opcode, instruction.operands
        if opcode == "parameter" and place.name in self._arguments:
            caller, operand = self._arguments[place.name]
            carried = self._result(caller, index) if caller.opcode == "while" else None
            return carried if carried and not self._is_passed_on(carried, place) else Place(operand, index)
        if opcode in CONTROL_FLOW:
            return self._result(instruction, index)
        if opcode == "tuple":
            return (
                Place(operands[index], instruction.pick(index))
                if index is not None and index < len(operands)
                else None
            )
        if opcode == "get-tuple-element" and operands and (taken := instruction.tuple_index()) is not None:
            return Place(operands[0], taken)
        if operands and (opcode in _VIEWS or opcode.endswith("-done")):
            return Place(operands[0], index if index is not None else instruction.pick(0))
        return None

    def _is_passed_on(self, result: Place, parameter: Place) -> bool:
        """Return whether a loop's body gives back an element as it came."""
        element = self._step(result) if self.instructions[result.name].opcode == "tuple" else None
        is_unpacked = element and self.instructions[element.name].opcode == "get-tuple-element"
        source = self._step(element) if element and is_unpacked else element
        return bool(source and source.element == parameter.element and source.name in self._arguments)

    def _result(self, caller: Instruction, index: int | None) -> Place | None:
        """Return the root of the computation that gives a caller's result: its last callee, a loop's body."""
        return next((Place(self._module.root(each).name, index) for each in caller.callees()[-1:]), None)
