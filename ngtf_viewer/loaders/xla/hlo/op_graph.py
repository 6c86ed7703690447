"""The user's graph as a module's metadata shows it: one node per op, with the edges between them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from os.path import commonprefix
from typing import NamedTuple

from ngtf_viewer import limits
from ngtf_viewer.formats.hlo.instruction import Instruction, arrays_in
from ngtf_viewer.formats.hlo.metadata import Metadata, Stack, StackFrame
from ngtf_viewer.formats.hlo.module import Module
from ngtf_viewer.loaders.xla.hlo import names
from ngtf_viewer.loaders.xla.hlo.arguments import plain_names
from ngtf_viewer.loaders.xla.hlo.hoisting import put_back
from ngtf_viewer.loaders.xla.hlo.jax_labels import is_in_a_layer, jax_label, op_of
from ngtf_viewer.loaders.xla.hlo.kernels import CONTROL_FLOW, NO_WORK, PRODUCTS, is_sharding_call
from ngtf_viewer.loaders.xla.hlo.op_identity import OpIdentities
from ngtf_viewer.loaders.xla.hlo.weight_paths import attribute_names
from ngtf_viewer.model import DType, Edge, Graph, Node, Role, Shape

# `pmap` takes the devices' axis off each input and adds it to each result. As ops, these would join them all.
_PMAP_AXIS_OPS = ("(_fun)/shard_map/squeeze", "(_fun)/shard_map/broadcast_in_dim")
# The ops that an instruction's value comes from, each with the shape that it gave, and which call that was.
_Givers = dict[tuple[str, str], int]
# For a tuple, a value per element.
Value = _Givers | list["Value"]


class OpGraph(NamedTuple):
    graph: Graph
    # Each op's number of instructions, apart from broadcasts of its operands.
    counts: Counter[str]
    # The op and the result's shape of each convolution and product.
    products: list[tuple[str, str]]


def op_graph(module: Module, inputs: Mapping[str, Role], ops: OpIdentities, function: str) -> OpGraph:
    """Every op that a kernel names gets a node too."""
    builder = _Builder(module, ops, function)
    parameters = module.parameters(module.entry)
    arguments = [
        builder.add_input(*named, each) for named, each in zip(inputs.items(), parameters, strict=True)
    ]
    results = _ops_in(builder.walk(module.entry, arguments, _Caller()))
    for name, metadata in ops.of_kernels().items():
        if name not in names.NOT_OPS:
            node = builder.add_op(name, metadata)
            node.source = node.source or names.source_of(metadata.stack)
    nodes, ends = builder.finish(results)
    for name, plain in plain_names(name for name, role in inputs.items() if role is Role.INPUT).items():
        nodes[name].short_name = plain
    is_jax = any(map(names.is_jax_path, nodes))
    vocabulary = names.JAX_VOCABULARY if is_jax else names.TENSORFLOW_OPS_VOCABULARY
    graph = Graph(nodes, results=ends, vocabulary=vocabulary, calls=builder.calls)
    return OpGraph(graph, builder.counts, builder.products)


def _ops_in(value: Value) -> _Givers:
    if isinstance(value, dict):
        return value
    return {name: call for element in value for name, call in _ops_in(element).items()}


def _scope(metadata: Metadata) -> str:
    return metadata.op_name.partition(";")[0].rpartition("/")[0]


class _Caller(NamedTuple):
    """The calls around a computation: their op name and stack, and how deeply they nest."""

    prefix: str = ""
    stack: Stack = ()
    depth: int = 0


class _Builder:
    def __init__(self, module: Module, ops: OpIdentities, function: str) -> None:
        self._module, self._ops, self._function = module, ops, function
        self._nodes: dict[str, Node] = {}
        self._sources: dict[str, _Givers] = {}
        self.products: list[tuple[str, str]] = []
        self.calls: list[tuple[str, tuple[int, ...]]] = []
        self._jax_ops: dict[str, Metadata] = {}
        # For each op that JAX moved out of scans, what it was in each.
        self._hoisted: dict[str, dict[Metadata, None]] = {}
        # The calls of loops' bodies, each with a frame of its body.
        self._loops: dict[Metadata, StackFrame] = {}
        self.counts: Counter[str] = Counter()
        self._room = limits.MAX_NODES

    def add_input(self, name: str, role: Role, parameter: Instruction) -> Value:
        node = self._nodes[name] = Node(name, "parameter", role=role)
        node.dtypes, node.shapes = types_of(parameter.shape)
        self.calls.append((name, ()))
        return {(name, parameter.shape): len(self.calls) - 1}

    def add_op(self, name: str, metadata: Metadata) -> Node:
        if name not in self._nodes:
            metadata = metadata._replace(stack=self._ops.random_calls.stack_of(metadata))
            self._nodes[name] = Node(name, op_of(metadata), source=names.source_of(metadata.stack))
            if names.is_jax_path(name):
                self._jax_ops[name] = metadata
        return self._nodes[name]

    def _connect(self, results: _Givers) -> tuple[Edge, ...]:
        """Add the edges, and return the results'. An op has a port for each shape that it gives."""
        ports: dict[str, dict[str, int]] = {}

        def edge(source: str, shape: str) -> Edge:
            own = ports.setdefault(source, {})
            return Edge(source, own.setdefault(shape.partition("{")[0], len(own)))

        for name, givers in self._sources.items():
            self._nodes[name].inputs = tuple({edge(*each): None for each in givers if each[0] != name})
        ends = tuple({edge(*each): None for each in results})
        for name, shapes in ports.items():
            if not any(shape.startswith("(") for shape in shapes):
                self._nodes[name].dtypes, self._nodes[name].shapes = types_of(",".join(shapes))
        return ends

    def finish(self, results: _Givers) -> tuple[dict[str, Node], tuple[Edge, ...]]:
        ends = self._connect(results)
        for name in self._jax_ops.keys() - self._sources.keys() if self._loops else ():
            # An op that only kernels name has no edges, so it may be from any loop that fits its stack.
            found = (put_back(self._jax_ops[name], *each) for each in self._loops.items())
            if written := dict.fromkeys(filter(None, found)):
                self._hoisted[name] = written
        attributes = attribute_names(
            (source, metadata.stack)
            for name, own in self._jax_ops.items()
            for metadata in self._hoisted.get(name, [own])
            if not is_in_a_layer(metadata.op_name)
            for source, _ in self._sources.get(name, ())
            if self._nodes[source].role is Role.VARIABLE
        )
        for name, metadata in self._jax_ops.items():
            label, *others = (
                jax_label(each, self._function, attributes) for each in self._hoisted.get(name, [metadata])
            )
            scope = commonprefix([each.split("/")[:-1] for each in (label, *others)])
            self._nodes[name].short_name = "/".join([*scope, label.rpartition("/")[2]])
        return self._nodes, ends

    def walk(self, computation: str, arguments: Sequence[Value], caller: _Caller) -> Value:
        """Add the ops of a computation that is called with these arguments, and return its result."""
        module = self._module
        self._room -= len(module.instructions(computation))
        if caller.depth > limits.MAX_NESTING or self._room < 0:
            raise module.source.error(
                f"its calls go past the limits of {limits.MAX_NESTING} levels and {limits.MAX_NODES:,} nodes"
            )
        values = {
            each.name: value for each, value in zip(module.parameters(computation), arguments, strict=False)
        }
        for instruction in module.instructions(computation):
            if instruction.name not in values:
                values[instruction.name] = self._value(
                    instruction, [values[n] for n in instruction.operands], caller
                )
        return values[module.root(computation).name]

    def _value(self, instruction: Instruction, operands: list[Value], caller: _Caller) -> Value:
        opcode = instruction.opcode
        if opcode == "tuple" or (instruction.shape[0] == "(" and is_sharding_call(instruction)):
            # Tuples in tuples are rare, and flattening them bounds the depth of every value.
            return [_ops_in(each) for each in operands]
        if opcode == "get-tuple-element" and operands and isinstance(elements := operands[0], list):
            index = instruction.tuple_index()
            return elements[index] if index is not None and index < len(elements) else {}
        metadata = self._module.metadata.of_text(instruction.tail)
        name = self._full_name(metadata.op_name, caller.prefix)
        if metadata.stack and "/while/body" in caller.prefix:
            self._find_hoisted([source for source, _ in _ops_in(operands)], caller, metadata.stack[-1])
        if opcode == "call":
            stack = self._ops.joined(metadata.stack, caller.stack)
            self._ops.random_calls.note(name, metadata.stack, caller.stack)
            caller = caller._replace(prefix=name or caller.prefix, stack=stack)
        if opcode in CONTROL_FLOW or opcode == "fusion":
            return self._call(instruction, operands, caller._replace(depth=caller.depth + 1))
        sources = _ops_in(operands)
        if (
            opcode in NO_WORK
            or name in names.NOT_OPS
            or (not metadata.stack and name.endswith(_PMAP_AXIS_OPS))
            or (name in self._nodes and self._nodes[name].op == "parameter")
        ):
            return sources
        name, metadata = self._ops.of_original(name, metadata, caller.stack)
        node = self.add_op(name, metadata)
        node.dtypes, node.shapes = types_of(instruction.shape)
        self.counts[name] += opcode != "broadcast"
        self._sources.setdefault(name, {}).update(sources)
        if opcode in PRODUCTS:
            self.products.append((name, instruction.shape))
        self.calls.append((name, tuple(sources.values())))
        return {(name, instruction.shape): len(self.calls) - 1}

    def _find_hoisted(self, operands: Iterable[str], caller: _Caller, body: StackFrame) -> None:
        """Note the ops before these operands of a loop's op that were written in that loop."""
        # The forward and the backward loop both read what was hoisted, and that is forward work.
        loop, queue = Metadata(caller.prefix.replace("transpose(", "jvp("), "", caller.stack), list(operands)
        if caller.prefix.endswith("/while/body/closed_call"):
            self._loops[loop] = body
        for name in queue:
            op, sources = self._jax_ops.get(name), [source for source, _ in self._sources.get(name, ())]
            if op and not op.stack:
                # Merged reshapes have no stack, but were written where their operand was.
                operand = next(filter(None, map(self._jax_ops.get, sources)), op)
                op = op._replace(stack=operand.stack) if _scope(operand) == _scope(op) else None
            written = op and put_back(op, loop, body)
            if written and written not in self._hoisted.setdefault(name, {}):
                self._hoisted[name][written] = None
                queue += sources

    def _call(self, instruction: Instruction, operands: list[Value], caller: _Caller) -> Value:
        callees = instruction.callees()
        if instruction.opcode == "conditional":
            branches = zip(callees, operands[1:], strict=False)
            return _ops_in([self.walk(callee, [operand], caller) for callee, operand in branches])
        results = [self.walk(callee, operands, caller) for callee in callees]
        # A loop names its condition first, and its result is its body's.
        return results[-1] if results else {}

    def _full_name(self, own: str, prefix: str) -> str:
        """Return an op's name after XLA inlines its call. Only some versions add the call's prefix."""
        if not prefix or not own or own.startswith(prefix):
            return own
        inlined, in_kernels = f"{prefix}/{own}", self._ops.op_names_in_kernels
        if inlined in in_kernels or own in in_kernels:
            return inlined if inlined in in_kernels else own
        is_relative = names.is_jax_path(prefix) and not own.startswith(prefix.partition("/")[0])
        return inlined if is_relative else own


@lru_cache(maxsize=4096)
def types_of(shape: str) -> tuple[tuple[DType, ...], tuple[Shape, ...]]:
    arrays = arrays_in(shape)
    return tuple(DType(kind) for kind, _ in arrays), tuple(Shape(dims) for _, dims in arrays)
