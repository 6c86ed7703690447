"""MXNet's two spellings of a graph: a symbol's JSON, and an executor's `debug_str()`."""

import re
from collections.abc import Mapping
from typing import Any

from ngtf_viewer import limits
from ngtf_viewer.errors import Warn
from ngtf_viewer.files.json_file import attr_value, json_head, read_json, well_formed
from ngtf_viewer.files.source import Source
from ngtf_viewer.loaders.mxnet.vocabulary import VOCABULARY
from ngtf_viewer.model import CONTROL, AttrValue, Edge, Graph, Node, Role
from ngtf_viewer.words import UniqueNames, plural, shorten, some

_JSON_START = re.compile(r'\{\s*"(nodes|arg_nodes|node_row_ptr|heads|attrs)"\s*:')
_PARAMETER = re.compile(r"(weight|bias|gamma|beta|mean|var)\d*$")
_QUANTIZED_VARIABLE = re.compile(r"_quantize(_min|_max)?$|(?:(?<=weight)|(?<=bias))_(min|max)$")
_CONTROL_FLOW = ("_foreach", "_while_loop", "_cond")
_PLUMBING = ("_copy", "identity", "BlockGrad")
# What a fused node's attributes say of its members, in the order in which they run.
_LEADING_OPS = {"_sg_mkldnn_conv": "Convolution", "_sg_mkldnn_fully_connected": "FullyConnected"}
_FOLLOWING_OPS = {
    "with_bn": "BatchNorm",
    "with_act": "Activation",
    "with_eltwise": "Activation",
    "with_sum": "elemwise_add",
    "with_postsum_act": "Activation",
}
_ENTRY = re.compile(r"(arg|output)\[\d+\]=(.+)\((\d{1,9})\)(?: version=\d+)?")


def is_symbol(source: Source) -> bool:
    has_variables = re.search(rb'"(op"\s*:\s*"null|arg_nodes)"', source.text_head)
    return bool(has_variables and _JSON_START.match(json_head(source)))


def is_debug_text(source: Source) -> bool:
    return bool(re.search(rb"Symbol Outputs:\s+output\[0\]=", source.text_head))


def read_graph(source: Source, warn: Warn) -> Graph:
    reader = _Reader(source)
    graph = reader.debug_text() if is_debug_text(source) else reader.symbol(read_json(source), "", 0)
    graph.functions, graph.vocabulary = reader.functions, VOCABULARY
    if reader.repeated:
        repeated = f"{plural(len(reader.repeated), 'repeated node name')} ({some(reader.repeated)})"
        warn(f"{source.label}: added a number to {repeated}")
    return graph


def plain_variable(name: str) -> str:
    """Return the variable that a quantized one, or its range, was made from."""
    return _QUANTIZED_VARIABLE.sub("", name)


def _node(name: str, op: str, attrs: Mapping[str, AttrValue]) -> Node:
    if op == "null":
        role = Role.VARIABLE if _PARAMETER.search(plain_variable(name)) else Role.INPUT
        earlier = plain_variable(name) if name.endswith("_quantize") else None
        return Node(name, "Variable", role=role, attrs=attrs, named_after=earlier)
    node = Node(name, op, role=Role.PLUMBING if op in _PLUMBING else Role.COMPUTE, attrs=attrs)
    if name.startswith("quantized_") and "quantized_" in op:
        node.named_after = name.removeprefix("quantized_")
    return node


def _checked(value: Any, kind: type, what: str) -> Any:
    if type(value) is not kind:
        raise TypeError(f"{what} is {shorten(repr(value), 40)}")
    return value


class _Reader:
    def __init__(self, source: Source) -> None:
        self._source = source
        self.functions: dict[str, Graph] = {}
        self.repeated: list[str] = []

    def _claim(self, names: UniqueNames, name: str) -> str:
        given = names.claim(name)
        self.repeated += [name] * (given != name)
        return given

    def symbol(self, data: Any, within: str, depth: int) -> Graph:
        nodes: list[Node] = []
        names = UniqueNames()

        def edge(entry: Any) -> Edge:
            if (
                not 0 <= _checked(entry[0], int, "an input") < len(nodes)
                or _checked(entry[1], int, "a port") < 0
            ):
                raise ValueError(f"input {entry} names no earlier node")
            return Edge(nodes[entry[0]].name, entry[1])

        with well_formed(self._source, "an MXNet symbol", within.rstrip(", ")):
            entries, heads = _checked(data["nodes"], list, "nodes"), data["heads"]
        if len(entries) > limits.MAX_NODES or depth > limits.MAX_NESTING:
            raise self._source.error(
                f"over the limit of {limits.MAX_NODES:,} nodes, or of {limits.MAX_NESTING} levels"
            )
        for index, entry in enumerate(entries):
            place = f"{within}node {index}"
            with well_formed(self._source, "an MXNet node", place):
                # Older versions call the attributes `attr` and `param`.
                attrs = {
                    k: attr_value(v)
                    for key in ("param", "attr", "attrs")
                    for k, v in entry.get(key, {}).items()
                }
                name = self._claim(names, _checked(entry["name"], str, "its name"))
                node = _node(name, _checked(entry["op"], str, "its op"), attrs)
                controls = (Edge(edge([each, 0]).source, CONTROL) for each in entry.get("control_deps", ()))
                node.inputs = (*map(edge, entry["inputs"]), *controls)
                bodies = [
                    self.symbol(each, f"{place}, subgraph, ", depth + 1)
                    for each in entry.get("subgraphs", ())
                ]
            self._attach(node, bodies, names)
            nodes.append(node)
        with well_formed(self._source, "an MXNet symbol", f"{within}heads"):
            return Graph({node.name: node for node in nodes}, results=tuple(map(edge, heads)))

    def _attach(self, node: Node, bodies: list[Graph], names: UniqueNames) -> None:
        if node.op in _CONTROL_FLOW:
            node.role = Role.CONTROL_FLOW
            node.calls = tuple(f"{node.name}_{index}" for index in range(len(bodies)))
            self.functions.update(zip(node.calls, bodies, strict=True))
        elif bodies:
            members = [member for member in bodies[0] if member.op != "Variable"]
            node.fused_ops = tuple(each.op for each in members)
            # A block that is called twice repeats its names, and these get the plain symbol's numbers.
            node.origins = tuple(self._claim(names, each.name) for each in members)

    def debug_text(self) -> Graph:
        """Parse `debug_str()`.

        A repeated name means the latest node with it, since the order is topological.
        """
        nodes: list[Node] = []
        names, latest = UniqueNames(), dict[str, str]()
        outputs: list[tuple[int, re.Match[str]]] = []
        attrs: dict[str, AttrValue] = {}
        section = None

        def edge(number: int, name: str, port: int) -> Edge:
            if name not in latest:
                raise self._source.error(f"{name} is used but not defined; is the text complete?", number)
            return Edge(latest[name], port)

        for number, line in enumerate(map(str.strip, self._source.text().split("\n")), 1):
            start, entry = re.fullmatch(r"Variable:(.+)|Op:(\S+), Name=(.+)", line), _ENTRY.fullmatch(line)
            if section is None or line in ("Inputs:", "Attrs:", "Control deps:"):
                section = line if section or line.endswith("Symbol Outputs:") else None
            elif start:
                name, attrs, section = start[1] or start[3], {}, "node"
                latest[name] = self._claim(names, name)
                nodes.append(_node(latest[name], start[2] or "null", attrs))
            elif entry and entry[1] == "output":
                outputs.append((number, entry))
            elif entry and nodes and section == "Inputs:":
                nodes[-1].inputs += (edge(number, entry[2], int(entry[3])),)
            elif nodes and section == "Control deps:" and line.startswith("cdep["):
                nodes[-1].inputs += (edge(number, line.partition("=")[2], CONTROL),)
            elif section == "Attrs:" and "=" in line:
                attrs.update([(line.partition("=")[0], line.partition("=")[2])])
            elif line.startswith("Total "):
                break
            elif line.strip("-") and not line.startswith("#"):
                raise self._source.error(f"not a line of debug_str(): {shorten(line, 60)}", number)
        else:
            # The text lists only what the outputs need, so an unused node shows that a later line is lost.
            used = {each.source for node in nodes for each in node.inputs} | {
                entry[2] for _, entry in outputs
            }
            if not self.repeated and (not nodes or latest.keys() - used):
                raise self._source.error("the text is truncated", number)
        for node in nodes:
            if node.op.startswith("_sg_"):
                flags = (
                    op for key, op in _FOLLOWING_OPS.items() if str(node.attrs.get(key)).lower() == "true"
                )
                node.fused_ops = (_LEADING_OPS[node.op], *flags) if node.op in _LEADING_OPS else ()
        results = tuple(edge(number, entry[2], int(entry[3])) for number, entry in outputs)
        return Graph({node.name: node for node in nodes}, results=results)
