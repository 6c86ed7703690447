"""Parses an FX graph as `print_readable` writes it. The text is Python, and is never run."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from ngtf_viewer.formats.torch.sizes import Value, parse_value, split_list

# Notes may come first, such as that a node is checkpointed.
_SITE = re.compile(r"(?<= )File: (.*?):(\d{1,9})(?: in ([^,]*))?, code: ?(.*)")
_ASSIGNMENT = re.compile(r'(\w+)(?: ?: "([^"]*)")? = (.*)')
_DECLARATION = re.compile(r'(\w+) ?: "([^"]*)"')
_PARAMETER = re.compile(r'(?:^|,)\s*(\w+)(?: ?: (?:"([^"]*)"|[\w.]+))?')
# After a statement that changes its target, as in `x += y;  x_1 = x`.
_RENAMING = re.compile(r'(\w+)(?: ?: "([^"]*)")? = (?!None)\w+(?:;|$)')
_CALLED = re.compile(r"([A-Za-z_][\w.]*)\(")
# A string, or a name that is neither an attribute nor a keyword.
_NAME = re.compile(r"'[^']*'|(?<![\w.])([A-Za-z_]\w*)\b(?! = )")
_ITEM = re.compile(r"\[(\d{1,6})\]$")
_OPERATOR = re.compile(r" (\*\*|//|<<|>>|[<>=!]=|[-+*/@%&|^<>])=? ")
OPERATORS = {
    **{"+": "add", "-": "sub", "*": "mul", "/": "div", "//": "floordiv", "%": "mod", "**": "pow"},
    **{"@": "matmul", "&": "and", "|": "or", "^": "xor", "<<": "lshift", ">>": "rshift"},
    **{"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"},
}
_SIGNS = {"-": "neg", "~": "invert", "+": "pos"}
# With frozen weights, a product and what follows it become one nameless function. Its arguments tell which.
FUSED_FUNCTION = "mkldnn_fusion_fn"
_FUSED = {6: "_linear_pointwise", 10: "_convolution_pointwise", 11: "_convolution_transpose_pointwise"}
# The ops of a graph's inputs, of other names for those, and of its constants and bodies.
INPUT, ALIAS, ATTRIBUTE = "placeholder", "renamed", "get_attr"


class Site(NamedTuple):
    """A line of Python."""

    path: str
    line: int
    function: str = ""
    code: str = ""

    @property
    def file(self) -> str:
        return self.path.replace("\\", "/").rpartition("/")[2]

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(slots=True, eq=False)
class FxNode:
    name: str
    # The function's last name, without an overload: "addmm" for `torch.ops.aten.addmm.default`.
    op: str
    expression: str = ""
    inputs: tuple[str, ...] = ()
    # None for a number or a tuple, and in old versions.
    value: Value | None = None
    site: Site | None = None
    # Whether it is a size, or another number.
    is_number: bool = False

    @property
    def arguments(self) -> tuple[str, ...]:
        return split_list(self.expression.partition("(")[2].removesuffix(")"))

    @property
    def settings(self) -> str:
        """The expression without the names of its inputs."""
        return _NAME.sub(lambda found: "_" if found[1] in self.inputs else found[0], self.expression)


@dataclass
class FxGraph:
    """A parsed FX graph. Nodes are in running order. An output that is no node is None."""

    nodes: dict[str, FxNode] = field(default_factory=dict)
    inputs: list[str] = field(default_factory=list)
    outputs: list[str | None] = field(default_factory=list)
    # The graphs that its higher-order ops run, however deeply they nest.
    bodies: dict[str, "FxGraph"] = field(default_factory=dict)

    @cached_property
    def items(self) -> dict[str, list[FxNode]]:
        """For each node that gives a tuple, those that take its items."""
        found: dict[str, list[FxNode]] = {}
        for node in self.nodes.values():
            if node.op == "getitem" and node.inputs:
                found.setdefault(node.inputs[0], []).append(node)
        return found

    def add_input(self, name: str, annotation: str) -> None:
        self.inputs.append(name)
        self.nodes[name] = FxNode(
            name, INPUT, value=parse_value(annotation), is_number=annotation.startswith("Sym")
        )


def parse_graph(text: str) -> FxGraph:
    """Parse a graph and its subgraphs. Unknown lines are skipped, so a truncated text gives its start."""
    top, *classes = re.split(r"\n[ \t]+class (\w+)\(", text)
    graph = _parse_class(top)
    for name, body in zip(classes[::2], classes[1::2], strict=True):
        graph.bodies.setdefault(name, _parse_class(body))
    return graph


def _parse_class(text: str) -> FxGraph:
    graph = FxGraph()
    header, _, rest = text.partition("def forward(")[2].partition("):\n")
    body, _, returned = rest.partition("  return ")
    if "tree_flatten_spec" in body:
        # A joint graph takes two lists, and declares what is in them.
        declared, _, body = body.partition("tree_flatten_spec")
        types = dict(_DECLARATION.findall(declared))
        for name in re.findall(r"(\w+),", declared.rpartition("\n")[2]):
            graph.add_input(name, types.get(name, ""))
    else:
        for name, annotation in _PARAMETER.findall(re.sub(r"#.*", "", header))[1:]:
            graph.add_input(name, annotation)
    site = None
    for line in map(str.strip, body.split("\n")):
        if not line.startswith("#"):
            _add_statement(graph, line, site)
        elif found := _SITE.search(line):
            site = Site(found[1], int(found[2]), found[3] or "", found[4])
        elif "No stacktrace found" in line:
            site = None
    returned = re.sub(r"#.*|pytree\.tree_unflatten|self\._out_spec", "", returned)
    graph.outputs = [each if each in graph.nodes else None for each in re.findall(r"[\w.]+", returned)]
    return graph


def _add_statement(graph: FxGraph, line: str, site: Site | None) -> None:
    statement, _, after = line.partition(";  ")
    if found := _ASSIGNMENT.match(statement):
        name, annotation, expression = found[1], found[2] or "", found[3]
        op = _op_of(expression)
    elif found := _RENAMING.match(after):
        name, annotation, expression = found[1], found[2] or "", statement.replace(" = ", " =  ")
        op = "setitem" if "] = " in statement else _op_of(statement)
    else:
        return
    if name in graph.nodes:
        return  # Only damage repeats a name, and taking the second could make a cycle.
    inputs = tuple([each for each in _NAME.findall(expression) if each in graph.nodes])
    graph.nodes[name] = FxNode(
        name, op, expression, inputs, parse_value(annotation), site, annotation.startswith("Sym")
    )


def _op_of(expression: str) -> str:
    if called := _CALLED.match(expression):
        if FUSED_FUNCTION in called[1]:
            return _FUSED.get(sum(" = " not in e for e in split_list(expression[called.end() : -1])), "fn")
        parts = called[1].split(".")
        return parts[3] if parts[:2] == ["torch", "ops"] and len(parts) > 3 else parts[-1]
    if expression.isidentifier():
        return ALIAS
    if expression.startswith("self."):
        return ATTRIBUTE
    if re.match(r"\w+\[", expression):
        return "getitem"
    if found := _OPERATOR.search(expression):
        return OPERATORS[found[1]]
    return _SIGNS.get(expression[:1]) or expression.rpartition(".")[2]


def item_number(expression: str) -> int | None:
    """Return the 1 of `result[1]`."""
    found = _ITEM.search(expression)
    return int(found[1]) if found else None
