"""One pass of a module as a graph of its instructions. A fusion is one node."""

import re
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any

from ngtf_viewer.formats.hlo.bodies import Form
from ngtf_viewer.formats.hlo.instruction import Instruction, attributes_in
from ngtf_viewer.formats.hlo.module import Module
from ngtf_viewer.loaders.xla.hlo.asynchronous import is_continuation
from ngtf_viewer.loaders.xla.hlo.kernels import CONTROL_FLOW, NO_WORK, work_of
from ngtf_viewer.loaders.xla.hlo.names import NOT_OPS, source_of
from ngtf_viewer.loaders.xla.hlo.op_graph import types_of
from ngtf_viewer.loaders.xla.hlo.op_identity import OpIdentities
from ngtf_viewer.model import CONTROL, Edge, Graph, Node, Role, Vocabulary
from ngtf_viewer.model.node import Evaluation, FusedBody
from ngtf_viewer.words import shorten

VOCABULARY = Vocabulary(has_global_names=True)

_ROLES = {
    **dict.fromkeys(NO_WORK, Role.PLUMBING),
    **dict.fromkeys(CONTROL_FLOW, Role.CONTROL_FLOW),
    "call": Role.CALL,
    "constant": Role.CONSTANT,
    "parameter": Role.INPUT,
}
# These are shown in other ways, or name computations, whose numbers change from pass to pass.
_NOT_ATTRS = re.compile(
    r"metadata|calls|to_apply|body|condition|\w+_computations?|control-predecessors|select|scatter"
)
# Without this, most instructions have the same attributes as many others.
_USUAL_METADATA = re.compile(r', metadata=\{op_name="[^"]*"(?<!\\")(?: stack_frame_id=\d+)?\}$')
_MAX_VALUE = 200
# A constant with more text than this may hold weights.
_MAX_LITERAL = 40


def instruction_graph(module: Module, ops: OpIdentities) -> Graph:
    reader = _Reader(module, ops)
    graph = reader.body(module.entry)
    pending = [name for node in graph for name in node.calls]
    for name in pending:
        if name not in graph.functions:
            graph.functions[name] = reader.body(name)
            pending += [callee for node in graph.functions[name] for callee in node.calls]
    graph.fusion_bodies = _FusionBodies(graph)
    return graph


class _FusionBodies(Mapping[str, Graph]):
    """Parses a fusion's body only when it is asked for, since the bodies are most of a module."""

    def __init__(self, graph: Graph) -> None:
        self._fusions = {
            node.name: node.body for part in graph.with_functions() for node in part if node.body
        }

    def __getitem__(self, name: str) -> Graph:
        return self._fusions[name].read()

    def __contains__(self, name: object) -> bool:
        return name in self._fusions

    def __iter__(self) -> Iterator[str]:
        return iter(self._fusions)

    def __len__(self) -> int:
        return len(self._fusions)


class _Reader:
    def __init__(self, module: Module, ops: OpIdentities) -> None:
        self._module, self._ops = module, ops
        # Cached, since XLA copies an instruction into many fusions.
        self._template = cache(self._new_template)
        self._attributes = cache(_attributes)
        # The op of each metadata, by its number.
        self._op_names: list[str] = []

    def body(self, computation: str) -> Graph:
        module, is_entry = self._module, computation == self._module.entry
        parameters = () if is_entry else tuple(each.name for each in module.parameters(computation))
        nodes = {
            each.name: self._node(each)
            for each in module.instructions(computation)
            if each.opcode != "parameter" or is_entry
        }
        results = (Edge(module.root(computation).name),)
        return Graph(nodes, parameters=parameters, results=results, vocabulary=VOCABULARY)

    def _evaluate(self, body: str, inputs: Sequence[Hashable], how: Evaluation) -> tuple[list[Any], Any]:
        def compute(form: Form, literal: str, operands: tuple[Any, ...]) -> Hashable:
            return how.compute(self._template(form.opcode, form.shape, literal, form.tail), operands)

        return self._module.evaluate(body, inputs, compute, how.cache)

    def _node(self, instruction: Instruction) -> Node:
        node = self._template(
            instruction.opcode, instruction.shape, instruction.literal, instruction.tail
        ).copy()
        node.name, node.inputs = instruction.name, (*map(Edge, instruction.operands), *node.inputs)
        return node

    def _new_template(self, opcode: str, shape: str, literal: str, tail: str) -> Node:
        """Return an instruction's node without its name and its operands."""
        module, instruction = self._module, Instruction("", opcode, shape, (), literal, tail, False)
        # The start of an asynchronous pair stands for its work.
        role = Role.PLUMBING if is_continuation(instruction) else _ROLES.get(opcode, Role.COMPUTE)
        shown, control_inputs = self._attributes(_USUAL_METADATA.sub("", tail))
        value = {"value": literal} if 0 < len(literal) <= _MAX_LITERAL else {}
        node = Node("", opcode, control_inputs, role, {"shape": shorten(shape, _MAX_VALUE), **value, **shown})
        if not shape.startswith("("):
            node.dtypes, node.shapes = types_of(shape)
        node.source = source_of(module.metadata.of_text(tail).stack)
        if opcode in CONTROL_FLOW:
            node.calls = tuple(dict.fromkeys(instruction.callees()))
            node.first_argument = int(opcode == "conditional")
        elif role is Role.COMPUTE:
            node.origins = self._origins(work_of(module, instruction).ops)
            node.fused_ops = () if opcode in ("fusion", "fusion-start") else None
            for name in instruction.callees()[:1] if opcode in ("fusion", "fusion-start") else ():
                node.body = FusedBody(
                    module.size_of(name), partial(self.body, name), partial(self._evaluate, name)
                )
        return node

    def _origins(self, ops: Iterable[int]) -> tuple[str, ...]:
        names = self._op_names
        added = map(self._ops.name_of, self._module.metadata.numbered[len(names) :])
        names += ["" if name in NOT_OPS else name for name in added]
        return tuple(filter(None, dict.fromkeys([names[key] for key in ops])))


def _attributes(tail: str) -> tuple[dict[str, str], tuple[Edge, ...]]:
    """Return the attributes to show, and the control inputs."""
    attributes = attributes_in(tail)
    waits_for = re.findall(r"[\w.\-]+", attributes.get("control-predecessors", ""))
    shown = {
        key: shorten(text, _MAX_VALUE) for key, text in attributes.items() if not _NOT_ATTRS.fullmatch(key)
    }
    return shown, tuple(Edge(name, CONTROL) for name in waits_for)
