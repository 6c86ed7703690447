"""A MindSpore `.ir` file as a model graph."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from ngtf_viewer.files.source import Source
from ngtf_viewer.formats.mindspore_ir import Program, Statement, Subgraph, parse, split_list
from ngtf_viewer.loaders.mindspore.statements import (
    CALLEE,
    MAX_VALUE,
    attributes_in,
    constant_text,
    name_of,
    op_of,
    ops_before_expansion,
    parameter_key,
    parameter_name,
    shapes_in,
    source_line,
)
from ngtf_viewer.loaders.mindspore.vocabulary import VOCABULARY
from ngtf_viewer.model import CONTROL, AttrValue, Edge, Graph, Node, Role
from ngtf_viewer.words import UniqueNames, shorten

# These only order or regroup values, and no kernel runs for them.
VIRTUAL_OPS = frozenset({"Load", "UpdateState", "Depend", "MakeTuple", "TupleGetItem", "Return"})
_ROLES = {
    **dict.fromkeys([*VIRTUAL_OPS, "resolve", "getattr"], Role.PLUMBING),
    **dict.fromkeys(["call", "Partial", "Switch"], Role.SWITCH),
    "Load": Role.VARIABLE_ACCESS,
}
_CAPTURED = re.compile(r"\$\(@?([^:]+):(.*)\)")


class FusionSources(NamedTuple):
    """What `graph_kernel_cluster_*.txt` says of one fused node."""

    name: str
    label: str
    members: tuple[str, ...]


def stem_of(name: str) -> str:
    return VOCABULARY.lasting_name(name) or name


def unexpanded(name: str) -> str:
    """Turn the name of a piece, `fc/expand_BiasAdd/Add-op0`, into the path of its op, `fc/BiasAdd`."""
    return re.sub(r"expand_(\w+)/[^/]+$", r"\1", name)


def read_ir(source: Source, fusions: Mapping[str, list[FusionSources]]) -> Graph:
    """Parse a `.ir` file. `fusions` is keyed by the name of the kernel graph."""
    program = parse(source)
    return Builder(source, program, fusions.get(program.entry, [])).build()


class Builder:
    """Builds the graph of a parsed file.

    With `is_partial`, names may refer to subgraphs that the file leaves out.
    """

    def __init__(
        self, source: Source, program: Program, fusions: list[FusionSources], is_partial: bool = False
    ) -> None:
        self._source, self._program, self._is_partial = source, program, is_partial
        # A later pass may rebuild a fused node, and then only its name's stem is left.
        stems = Counter(stem_of(each.name) for each in fusions)
        in_file = Counter(stem_of(name_of(each)) for each in program.subgraphs[program.entry].statements)
        self._sources = {
            stem_of(each.name): each.members
            for each in fusions
            if stems[stem_of(each.name)] == in_file[stem_of(each.name)] == 1
        }
        self._sources |= {f"{stem_of(each.name)} {each.label}": each.members for each in fusions}
        # Names are unique in the whole file, since a subgraph may use those of the one around it.
        names = UniqueNames()
        self._parameters = {
            parameter_key(each): names.claim(parameter_name(each)) for each in program.parameters
        }
        self._locals: dict[str, dict[str, str]] = {}
        for subgraph in sorted(program.subgraphs.values(), key=lambda each: each.name != program.entry):
            own = {each: names.claim(parameter_name(each)) for each in subgraph.parameters}
            self._parameters |= {parameter_key(each): name for each, name in own.items()}
            self._locals[subgraph.name] = own | {
                each.local: names.claim(name_of(each)) for each in subgraph.statements
            }
        self._monads = {
            self._locals[subgraph.name][statement.local]
            for subgraph in program.subgraphs.values()
            for statement in subgraph.statements
            if statement.text.startswith("UpdateState(")
        }

    def build(self) -> Graph:
        program = self._program
        bodies = {name: self._body(subgraph) for name, subgraph in program.subgraphs.items()}
        main = bodies.pop(program.entry)
        main.nodes[main.results[0].source].role = Role.OUTPUT
        parameters = [
            Node(
                self._parameters[parameter_key(each)],
                "Parameter",
                role=Role.VARIABLE if "has_default" in text or "IsWeight:true" in text else Role.INPUT,
                shapes=shapes_in(text)[:1],
            )
            for each, text in program.parameters.items()
        ]
        return Graph(
            {node.name: node for node in [*parameters, *main]}, bodies, main.parameters, vocabulary=VOCABULARY
        )

    def _body(self, subgraph: Subgraph) -> Graph:
        nodes = []
        for statement in subgraph.statements:
            try:
                nodes.append(self._node(subgraph, statement))
            except ValueError as error:
                raise self._source.error(str(error), statement.line) from error
        parameters = tuple(self._locals[subgraph.name][each] for each in subgraph.parameters)
        return Graph(
            {node.name: node for node in nodes}, parameters=parameters, results=(Edge(nodes[-1].name),)
        )

    def _node(self, subgraph: Subgraph, statement: Statement) -> Node:
        text, callee = statement.text, CALLEE.match(statement.text)
        position = callee.end() if callee else 0
        attrs: dict[str, AttrValue] = {}
        if text.startswith("[", position):
            end = split_list(text, position)[1]
            attrs["targets"], position = shorten(text[position + 1 : end - 1], MAX_VALUE), end
        if not callee or not text.startswith("(", position):
            raise ValueError(f"not a call: {shorten(text, 60)}")
        arguments, position = split_list(text, position)
        op, inputs, calls = op_of(statement), [], [callee[1]] if callee[1] else []
        for index, argument in enumerate([callee[2], *arguments] if callee[2] else arguments):
            if source := self._resolve(subgraph, argument):
                only_orders = op == "UpdateState" or (op == "Depend" and index) or source in self._monads
                inputs.append(Edge(source, CONTROL if only_orders and op not in ("call", "Partial") else 0))
            elif argument.startswith("@"):
                calls.append(argument[1:])
            elif not argument.endswith("Monad[U]"):
                attrs[f"input {index}"] = constant_text(argument)
        if self._is_partial:
            calls = [name for name in calls if name in self._program.subgraphs]
        if missing := [name for name in calls if name not in self._program.subgraphs]:
            raise ValueError(f"subgraph {missing[0]} is called but not defined")
        role, shapes = _ROLES.get(op, Role.COMPUTE), shapes_in(statement.types.partition(" -> ")[2])
        name = self._locals[subgraph.name][statement.local]
        node = Node(name, op, tuple(inputs), role, attrs | attributes_in(text[position:]), shapes=shapes)
        node.calls, node.source = tuple(calls), source_line(statement)
        if callee[1] in calls and (fused := self._program.subgraphs[callee[1]]).kernel is not None:
            self._describe_fusion(node, statement, fused)
        return node

    def _describe_fusion(self, node: Node, statement: Statement, body: Subgraph) -> None:
        members = {name_of(each): op for each in body.statements if (op := op_of(each)) not in VIRTUAL_OPS}
        # The kernel's name lists the ops as they were before it rewrote them, unless they are too many.
        listed = re.sub(r"_(fusion|split)$", "", body.kernel or "").split("_")
        node.op, node.role = "GraphKernel", Role.COMPUTE
        if "more" in listed or str(body.kernel).endswith("_split"):
            listed = ops_before_expansion(each for each in body.statements if op_of(each) not in VIRTUAL_OPS)
        node.fused_ops = tuple(listed)
        stem = stem_of(name_of(statement))
        known = self._sources.get(f"{stem} {statement.label}") or self._sources.get(stem)
        node.origins = known or tuple(members)
        if len(node.fused_ops) == 1:
            # MindSpore wraps single ops too, in case they can be fused later. That is no fusion.
            node.op, node.fused_ops, node.calls = node.fused_ops[0], None, ()

    def _resolve(self, subgraph: Subgraph, argument: str) -> str | None:
        """The node that an argument names, or None for a constant."""
        if captured := _CAPTURED.fullmatch(argument):
            parameter = self._parameters.get(parameter_key(f"%{captured[2]}"))
            if self._is_partial and captured[1] not in self._program.subgraphs:
                return parameter
            return parameter or self._captured(subgraph, captured[1], captured[2])
        if not argument.startswith("%"):
            return None
        if found := self._locals[subgraph.name].get(argument) or self._parameters.get(
            parameter_key(argument)
        ):
            return found
        # Version 1 leaves out the number of a parameter whose subgraph it has not printed yet.
        if self._is_partial or argument.startswith("%para_"):
            return argument[6:] if argument[6:] in self._parameters.values() else None
        raise ValueError(f"{shorten(argument, 60)} is used but not defined")

    def _captured(self, user: Subgraph, owner: str, label: str) -> str:
        """Return the node for a value that a closure captures from `owner`.

        Of several with this label, it is the last before the owner mentions the closure.
        """
        subgraphs, closure = self._program.subgraphs, user
        for _ in subgraphs:
            if closure.parent == owner or closure.parent not in subgraphs:
                break
            closure = subgraphs[str(closure.parent)]
        found = None
        for statement in subgraphs[owner].statements if owner in subgraphs else ():
            if found and f"@{closure.name}" in statement.text:
                break
            found = statement.local if statement.label == label else found
        if not found:
            raise ValueError(f"subgraph {owner} has no value {label}")
        return self._locals[owner][found]
