"""The user's ops in one of Dynamo's graphs, and what the names of ops mean."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from ngtf_viewer.formats.torch.fx_text import (
    ALIAS,
    ATTRIBUTE,
    INPUT,
    FxGraph,
    FxNode,
    item_number,
    parse_graph,
)
from ngtf_viewer.formats.torch.guards import Place, place_of
from ngtf_viewer.formats.torch.sizes import Value
from ngtf_viewer.loaders.pytorch.trace import Compile

# These only look at memory in another way, so they need no kernel.
VIEWS = frozenset(
    [
        "view",
        "reshape",
        "_unsafe_view",
        "permute",
        "t",
        "T",
        "mT",
        "transpose",
        "expand",
        "expand_as",
        "squeeze",
        "unsqueeze",
        "select",
        "slice",
        "split",
        "split_with_sizes",
        "chunk",
        "unbind",
        "narrow",
        "flatten",
        "unflatten",
        "view_as",
        "alias",
        "detach",
        "getitem",
        "as_strided",
        "view_as_real",
        "view_as_complex",
    ]
)
# A value is still that value after these.
FORMS = VIEWS | {"convert_element_type", "clone"}
_PRODUCT = re.compile(
    r"_?(?:(?:add|b|badd|addb|int_|scaled_|grouped_)?mm|(?:add)?mv|matmul|einsum|dot|tensordot|(?:bi|mkl_)?linear"
    r"(?:_pointwise)?|conv(?:_transpose)?\dd|convolution\w*|\w*attention\w*)"
)
_REDUCTION = re.compile(r"sum|mean|prod|a?m(?:ax|in)|arg\w+|any|var\w*|cumsum|prepare_softmax\w*|\w*pool\w*")
_SCATTER = re.compile(r"\w*index_put\w*|index_(?:add|copy|reduce)_?|scatter(?:_add|_reduce)?_?")
# These run their body once, in their own place.
_WRAPPERS = ("tag_activation_checkpoint", "wrap_activation_checkpoint", "wrap")
_NUMBERS = ("size", "dim", "numel", "stride", "Size", "storage_offset")


def is_product_op(op: str) -> bool:
    return bool(_PRODUCT.fullmatch(op))


def is_reduction(op: str) -> bool:
    return bool(_REDUCTION.fullmatch(op))


def is_scatter(op: str) -> bool:
    """Whether a node writes its last input into its first, at the places that an index gives."""
    return bool(_SCATTER.fullmatch(op))


def rows_in_bags(graph: FxGraph, node: FxNode) -> Value | None:
    """Return the sizes of all rows that an EmbeddingBag, or its gradient, takes together. Else None."""
    if not node.op.startswith("_embedding_bag") or not node.inputs[1:]:
        return None
    rows, indices = (graph.nodes[name].value for name in node.inputs[:2])
    return Value(rows.dtype, indices.sizes + rows.sizes[-1:]) if rows and indices else None


def lacks_bias(node: FxNode) -> bool:
    """Whether a library leaves a node's bias to the kernels that read its result."""
    return node.op == "_mkl_linear" and node.arguments[3:4] != ("None",)


def line_of(node: FxNode) -> object:
    """Return a key for a node's source line: its text, since a cached graph has stale line numbers."""
    return node.site and (node.site.file, node.site.code or node.site.line)


def behind(graph: FxGraph, name: str, through: frozenset[str] = VIEWS) -> Iterator[FxNode]:
    node = graph.nodes[name]
    yield node
    while node.op in through and node.inputs:
        yield (node := graph.nodes[node.inputs[0]])


def constant_nodes(graph: FxGraph) -> set[str]:
    found: set[str] = set()
    for node in graph.nodes.values():
        if node.is_number or (node.op != INPUT and "seed" not in node.op and found.issuperset(node.inputs)):
            found.add(node.name)
    return found


@dataclass
class UsersGraph:
    """One of Dynamo's graphs, as the user's ops.

    `ops` are in running order, and read only each other and `inputs`.
    """

    inputs: dict[str, FxNode]
    ops: list[FxNode]
    outputs: list[str]
    # The inputs that are parameters or buffers.
    weights: dict[str, Place]
    # The nodes inside each op that runs graphs of its own, as a function with its own gradient does.
    inner: dict[str, list[FxNode]] = field(default_factory=dict)


def users_graph(compile: Compile) -> UsersGraph:
    graph = parse_graph(compile.graph)
    inputs = {name: graph.nodes[name] for name in graph.inputs if not graph.nodes[name].is_number}
    # An input is named after its expression.
    places = {_key(each): place for each in compile.sources if (place := place_of(each)) and place.weight}
    weights = {name: places[_key(name)] for name in inputs if _key(name) in places}
    # Under freezing, a weight is an attribute of the graph, named after its path.
    frozen = {_key("_".join([each.root, *each.path, str(each.weight)])): each for each in places.values()}
    for node in (each for each in graph.nodes.values() if each.op == ATTRIBUTE):
        if place := frozen.get(_key(node.expression.removeprefix("self.")).replace("_orig_mod_", "_")):
            inputs[node.name], weights[node.name] = node, place
    found = UsersGraph(inputs, [], [], weights)
    found.outputs = _add_ops(found, graph, "", {name: name for name in inputs}, graph.bodies)
    return found


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name).strip("_").lower()


def _add_ops(
    found: UsersGraph, graph: FxGraph, prefix: str, names: dict[str, str], bodies: dict[str, FxGraph]
) -> list[str]:
    """Add a graph's ops, with checkpointed bodies in place. Return the names of its results."""
    results: dict[str, list[str]] = {}
    for node in graph.nodes.values():
        read = tuple(names[each] for each in node.inputs if each in names)
        if node.op in (INPUT, ATTRIBUTE) or node.is_number or node.op in _NUMBERS:
            continue
        if node.op == ALIAS:
            names.update(dict.fromkeys([node.name] * bool(read), "".join(read[:1])))
        elif node.op in _WRAPPERS and not prefix and node.inputs and (body := bodies.get(node.inputs[0])):
            given = {
                own: names[e] for own, e in zip(body.inputs, node.inputs[1:], strict=False) if e in names
            }
            results[node.name] = _add_ops(found, body, f"{node.inputs[0]}.", given, bodies)
        elif node.op == "getitem" and (own := results.get(next(iter(node.inputs), ""))):
            names[node.name] = own[min(item_number(node.expression) or 0, len(own) - 1)]
        elif read or node.value:
            names[node.name] = prefix + node.name
            found.ops.append(replace(node, name=prefix + node.name, inputs=read, expression=node.settings))
            if run := [bodies[each] for each in node.inputs if each in bodies]:
                found.inner[prefix + node.name] = [each for body in run for each in body.nodes.values()]
    return [names[each] for each in graph.outputs if each in names]
