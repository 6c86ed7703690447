"""The arithmetic and the bytes of each kernel in one run of a module."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from math import prod

from ngtf_viewer import limits
from ngtf_viewer.formats.hlo.arithmetic import ELEMENTWISE, NO_ARITHMETIC, flops_of, is_product
from ngtf_viewer.formats.hlo.bodies import Form
from ngtf_viewer.formats.hlo.instruction import Instruction, arrays_in
from ngtf_viewer.formats.hlo.metadata import Metadata
from ngtf_viewer.formats.hlo.module import Module
from ngtf_viewer.formats.hlo.traffic import PARTIAL_ACCESSES, bits_of, bytes_in, bytes_touched
from ngtf_viewer.loaders.xla.hlo.asynchronous import is_continuation, tuple_elements
from ngtf_viewer.loaders.xla.hlo.kernels import CONTROL_FLOW, NO_WORK, is_one_kernel, unwrapped
from ngtf_viewer.model import Cost, Kernel

_FREE = NO_ARITHMETIC - PARTIAL_ACCESSES
_TRIPS = re.compile(r'known_trip_count\\?":\s*\{(?:\\?"n\\?":\s*\\?"?(\d{1,18}))?')
_REPEATED_KERNEL = re.compile(r"\.remat\d*(\.|$)")
_UNKNOWN = Cost(None, None)


def with_costs(
    module: Module,
    kernels: Iterable[Kernel],
    name_of: Callable[[Metadata], str],
    is_repeated: Callable[[str], bool],
) -> list[Kernel]:
    """`name_of` gives the op that an instruction's metadata stands for."""
    costs = _Counter(module, name_of).kernels_in(module.entry, 0)
    return [
        _with_cost(each, _finished(each.name, costs.get(each.name, _UNKNOWN), is_repeated))
        for each in kernels
    ]


def _with_cost(kernel: Kernel, cost: Cost) -> Kernel:
    """Attach a cost to a kernel.

    If some FLOPs have no op name, no op is marked idle: they may belong to one that only a bitcast names.
    """
    if cost.by_op.get(""):
        return kernel._replace(cost=cost, idle_origins=frozenset(), idle_sources=frozenset())
    return kernel._replace(cost=cost)


def _finished(name: str, cost: Cost, is_repeated: Callable[[str], bool]) -> Cost:
    if (
        max(filter(None, (cost.flops, cost.bytes, cost.calls, cost.result_bytes)), default=0)
        >= limits.MAX_COUNT
    ):
        return _UNKNOWN
    if cost.flops is None:
        return cost._replace(by_op={})
    # XLA marks the instructions that it repeats by itself.
    if _REPEATED_KERNEL.search(name):
        return cost._replace(repeated_flops=cost.flops)
    repeated = sum(cost.by_op[op] for op in filter(is_repeated, cost.by_op))
    return cost._replace(repeated_flops=repeated) if repeated else cost


class _Counter:
    def __init__(self, module: Module, name_of: Callable[[Metadata], str]) -> None:
        self._module = module
        self._op_of = cache(lambda tail: name_of(module.metadata.of_text(tail)))
        # Cached, since a large module repeats each line in dozens of fusions.
        self._elementwise = cache(self._read_elementwise)
        self._counted: dict[str, dict[str, Cost]] = {}

    def kernels_in(self, computation: str, depth: int) -> dict[str, Cost]:
        """Return the cost of each instruction that one call of a computation runs."""
        if depth > limits.MAX_NESTING:
            raise self._module.source.error(f"its calls go past the limit of {limits.MAX_NESTING} levels")
        if computation not in self._counted:
            instructions, found = self._module.instructions(computation), dict[str, Cost]()
            shapes = {each.name: each.shape for each in instructions}
            for each in instructions:
                if each.opcode in CONTROL_FLOW and not is_one_kernel(each):
                    for name, cost in self._called(each, depth + 1):
                        found[name] = _total([found[name], cost], True) if name in found else cost
                elif each.opcode not in NO_WORK and not is_continuation(each):
                    kernel = unwrapped(self._module, each)
                    found[each.name] = self._cost(kernel, _operand_shapes(each, shapes), depth + 1)
            self._counted[computation] = found
        return self._counted[computation]

    def _called(self, call: Instruction, depth: int) -> list[tuple[str, Cost]]:
        """Return the cost of each instruction that a call, loop or conditional runs.

        A loop is multiplied by its trip count. Only the costliest branch counts, as in XLA.
        """
        bodies = [self.kernels_in(name, depth) for name in call.callees()]
        counts: list[int | None] = [1] * len(bodies)
        if call.opcode == "conditional" and bodies:
            totals = [_total(body.values()) for body in bodies]
            taken = max(totals, key=lambda each: (each.flops is None, each.flops or 0, each.bytes or 0))
            counts = [int(each is taken) for each in totals]
        elif call.opcode == "while":
            stated = _TRIPS.search(call.tail)
            counts = [int(stated[1] or 0) if stated else None] * len(bodies)
        pairs = zip(bodies, counts, strict=True)
        return [(name, _times(cost, count)) for body, count in pairs for name, cost in body.items()]

    def _cost(self, kernel: Instruction, operands: list[str], depth: int) -> Cost:
        # A library's call also gives its scratch space, as bytes.
        result = re.sub(r", [su]8\[\d+\]\S*\)$", ")", kernel.shape) if is_product(kernel) else kernel.shape
        sizes = list(map(bytes_in, (result, *operands)))
        moved = _sum(sizes)
        if kernel.opcode == "call":
            inside = _total(cost for _, cost in self._called(kernel, depth))
            return inside._replace(result_bytes=sizes[0])
        if kernel.opcode == "fusion" and (bodies := kernel.callees()):
            return self._fusion(bodies[0], moved, depth)._replace(result_bytes=sizes[0])
        if moved and kernel.opcode in PARTIAL_ACCESSES:
            named = zip(kernel.operands, operands, strict=True)
            inputs = {name: Instruction(name, "parameter", shape, (), "", "", False) for name, shape in named}
            moved = bytes_touched([*inputs.values(), kernel], kernel)
        flops = flops_of(kernel, operands, lambda name: self._applied(name, depth))
        types = [dtype for each in operands[:2] for dtype, _ in arrays_in(each)] if is_product(kernel) else []
        by_op = {self._op_of(kernel.tail): flops} if flops else {}
        widest, converts = max(types, key=bits_of, default=None), kernel.opcode == "convert"
        cost = Cost(flops, moved, by_op, 1, sizes[0], product_type=widest, only_converts=converts)
        return cost._replace(only_duplicates=kernel.opcode == "copy" and operands == [kernel.shape])

    def _applied(self, computation: str, depth: int) -> int:
        """Return the arithmetic of a function of single elements, such as a reduction's."""
        flops = self._fusion(computation, None, depth + 1).flops
        if flops is None:
            raise ValueError("the function's cost is unknown")
        return flops

    def _read_elementwise(self, form: Form) -> tuple[str, int | None] | None:
        """Return a line's op and its arithmetic, which is None if it needs parsing. A free line is None."""
        if form.opcode in _FREE:
            return None
        sizes = (prod(dims) for _, dims in arrays_in(form.shape) if -1 not in dims)
        return self._op_of(form.tail), next(sizes, None) if form.opcode in ELEMENTWISE else None

    def _fusion(self, body: str, moved: int | None, depth: int) -> Cost:
        module, by_op = self._module, dict[str, int]()
        forms = module.forms(body)
        for op, elements in filter(None, map(self._elementwise, forms)):
            if elements is None:
                break
            by_op[op] = by_op.get(op, 0) + elements
        else:
            converts = bool(by_op) and all(e.opcode == "convert" or e.opcode in _FREE for e in forms)
            return Cost(sum(by_op.values()), moved, by_op, only_converts=converts)
        if moved:
            moved = bytes_touched(module.instructions(body), module.root(body))
        return _total(self.kernels_in(body, depth).values())._replace(bytes=moved)


def _operand_shapes(instruction: Instruction, shapes: Mapping[str, str]) -> list[str]:
    found = [shapes[name] for name in instruction.operands]
    for position, pick in enumerate(instruction.picks[: len(found)]):
        if pick is not None:
            found[position] = "".join(tuple_elements(found[position])[pick : pick + 1])
    return found


def _sum(numbers: Iterable[int | None]) -> int | None:
    listed = list(numbers)
    return None if None in listed else sum(filter(None, listed))


def _times(cost: Cost, count: int | None) -> Cost:
    def scaled(number: int | None) -> int | None:
        return 0 if 0 in (number, count) else None if number is None or count is None else number * count

    if count == 1:
        return cost
    by_op: Mapping[str, int] = {op: flops * count for op, flops in cost.by_op.items()} if count else {}
    flops, moved, calls, results = map(scaled, (cost.flops, cost.bytes, cost.calls, cost.result_bytes))
    return cost._replace(flops=flops, bytes=moved, by_op=by_op, calls=calls, result_bytes=results)


def _total(parts: Iterable[Cost], are_calls: bool = False) -> Cost:
    """Add up the parts of a kernel, or else the calls of one."""
    costs, by_op = list(parts), Counter[str]()
    for each in costs:
        by_op.update(each.by_op)
    return Cost(
        _sum(each.flops for each in costs),
        _sum(each.bytes for each in costs),
        by_op,
        _sum(each.calls for each in costs) if are_calls else 1,
        _sum(each.result_bytes for each in costs),
        product_type=max(filter(None, (each.product_type for each in costs)), key=bits_of, default=None),
    )
