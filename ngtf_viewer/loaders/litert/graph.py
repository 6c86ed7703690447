"""A model's subgraphs as one graph: the entry points at the top, and the bodies of other ops as functions."""

from typing import NamedTuple

from ngtf_viewer.formats.tflite.model import ModelFile, Operator, Subgraph, TensorInfo
from ngtf_viewer.loaders.common_ops import is_product_op, may_keep_values
from ngtf_viewer.loaders.litert.names import COMPOSITE, CONVERSIONS, operator_names
from ngtf_viewer.loaders.tensorflow.vocabulary import VOCABULARY as TENSORFLOW
from ngtf_viewer.model import CONTROL, AttrValue, Edge, Graph, Node, Role, Signature, TensorSpec, Vocabulary
from ngtf_viewer.words import UniqueNames

ACTIVATION = "fused_activation_function"
# The attribute with the runtime's own names for a node's outputs.
TENSOR_NAMES = "tensor_names"
_POSITION = "operator_index"
LOOPS_AND_BRANCHES = "WHILE", "IF", "STABLEHLO_WHILE", "STABLEHLO_CASE"
_ROLES = {
    **dict.fromkeys([*LOOPS_AND_BRANCHES, "CALL_ONCE"], Role.CONTROL_FLOW),
    COMPOSITE: Role.CALL,
    "VAR_HANDLE": Role.VARIABLE,
    "READ_VARIABLE": Role.VARIABLE_ACCESS,
    "ASSIGN_VARIABLE": Role.VARIABLE_ACCESS,
}


_REMEDIES = {
    COMPOSITE: "convert the model without the composite, so that a delegate can take its ops in line"
}
VOCABULARY = Vocabulary(
    remedy_for=_REMEDIES.get,
    is_product_op=is_product_op,
    call_wrapper=TENSORFLOW.call_wrapper,
    op_scope=TENSORFLOW.op_scope,
    may_keep_values=may_keep_values,
    places_constants=False,
    is_conversion_op=CONVERSIONS.__contains__,
    is_private_attr=(TENSOR_NAMES, _POSITION).__contains__,
    is_reference_attr=(TENSOR_NAMES, _POSITION).__contains__,
    has_made_up_names=True,
)


class ModelGraph(NamedTuple):
    graph: Graph
    # For each subgraph that the graph shows, the node of each operator.
    operators: dict[int, list[Node]]


def model_graph(model: ModelFile, only_main: bool = False) -> ModelGraph:
    """Build a model's graph.

    With `only_main`, other entry points are left out, and an op with a body is one closed op.
    """
    entries = [0] if only_main else list(dict.fromkeys([0, *(each.subgraph for each in model.signatures)]))
    titles, names = UniqueNames(), UniqueNames()
    functions = [titles.claim(each.name or f"subgraph_{at}") for at, each in enumerate(model.subgraphs)]
    found = ModelGraph(Graph({}, vocabulary=VOCABULARY), {})
    signatures: list[Signature] = []
    for index in entries:
        builder = _Builder(model.subgraphs[index], names, None if only_main else functions)
        own = [each for each in model.signatures if each.subgraph == index]
        builder.add_inputs({at: name for each in own for name, at in each.inputs.items()})
        found.operators[index] = builder.add_operators()
        builder.add_outputs({at: name for each in own for name, at in each.outputs.items()})
        found.graph.nodes.update(builder.nodes)
        signatures += [builder.signature(each.name, each.inputs, each.outputs) for each in own]
        if not own:
            signatures.append(builder.plain_signature(functions[index]))
    found.graph.signatures = tuple(sorted(signatures, key=lambda each: each.name != "serving_default"))
    called = {at for each in model.subgraphs for op in each.operators if op.op in _ROLES for at in op.calls}
    for index in [] if only_main else sorted(called):
        builder = _Builder(model.subgraphs[index], UniqueNames(), functions)
        parameters = builder.add_parameters()
        found.operators.setdefault(index, builder.add_operators())
        results = builder.results()
        found.graph.functions[functions[index]] = Graph(builder.nodes, parameters=parameters, results=results)
    return found


def has_bias(contraction: Node) -> bool:
    """Whether a product or convolution has a bias input. A transposed one first takes its result's shape."""
    return len(contraction.inputs) > 2 + (contraction.op == "TRANSPOSE_CONV")


def _tensor_attrs(tensors: list[TensorInfo]) -> dict[str, AttrValue]:
    attrs: dict[str, AttrValue] = {}
    if any(each.name for each in tensors):
        attrs[TENSOR_NAMES] = tuple(each.name for each in tensors)
    if tensors and tensors[0].scale_count == 1:
        attrs |= {"scale": tensors[0].scale, "zero_point": tensors[0].zero_point}
    elif tensors and tensors[0].scale_count:
        attrs["scale"] = f"one for each of {tensors[0].scale_count:,} channels"
    return attrs


class _Builder:
    """Makes one subgraph's nodes. Call it for the inputs, then the operators, then the outputs."""

    def __init__(self, subgraph: Subgraph, names: UniqueNames, functions: list[str] | None) -> None:
        self._subgraph, self._names, self._functions = subgraph, names, functions
        self.nodes: dict[str, Node] = {}
        self._edges: dict[int, Edge] = {}
        self._outputs: dict[int, Edge] = {}
        self._tensor_names = {""}

    def _add(self, name: str, op: str, role: Role, outputs: tuple[int, ...]) -> Node:
        tensors = [self._subgraph.tensors[at] for at in outputs]
        node = self.nodes[name] = Node(name, op, role=role, attrs=_tensor_attrs(tensors))
        node.shapes, node.dtypes = (
            tuple(each.shape for each in tensors),
            tuple(each.dtype for each in tensors),
        )
        if role is not Role.OUTPUT:
            self._edges.update((at, Edge(name, port)) for port, at in enumerate(outputs))
        if role not in (Role.OUTPUT, Role.CONSTANT):
            node.output_names = tuple(map(self._recorded_name, outputs))
        return node

    def _recorded_name(self, at: int) -> str:
        """Return a tensor's name as `capture --tensors` saves it: with its index if it is empty or taken."""
        name = self._subgraph.tensors[at].name
        name += f"#{at}" if name in self._tensor_names else ""
        self._tensor_names.add(name)
        return name

    def add_inputs(self, keys: dict[int, str]) -> None:
        for position, at in enumerate(self._subgraph.inputs):
            name = keys.get(at) or self._subgraph.tensors[at].name or f"input_{position}"
            self._add(self._names.claim(name), "input", Role.INPUT, (at,))

    def add_parameters(self) -> tuple[str, ...]:
        names = [self._names.claim(f"argument_{position}") for position in range(len(self._subgraph.inputs))]
        self._edges.update(zip(self._subgraph.inputs, map(Edge, names), strict=True))
        return tuple(names)

    def add_operators(self) -> list[Node]:
        operators = self._subgraph.operators
        names = operator_names(self._subgraph, self._names)
        nodes = [self._add_operator(at, names[at], each) for at, each in enumerate(operators)]
        # Weights are named after the operator that uses them, whether or not they are converted first.
        uses: dict[int, str] = {}
        for node, operator in zip(reversed(nodes), reversed(operators), strict=True):
            converted = (
                uses.get(operator.outputs[0]) if operator.op in CONVERSIONS and operator.outputs else None
            )
            uses |= {at: converted or f"{node.name}.input_{n}" for n, at in enumerate(operator.inputs)}
        for node, operator in zip(nodes, operators, strict=True):
            node.inputs = tuple(self._edge(at, uses[at]) for at in operator.inputs if at >= 0)
        return nodes

    def _add_operator(self, position: int, name: str, operator: Operator) -> Node:
        node = self._add(name, operator.op, _ROLES.get(operator.op, Role.COMPUTE), operator.outputs)
        node.attrs = {**operator.options, **node.attrs, _POSITION: position}
        is_caller = node.role in (Role.CONTROL_FLOW, Role.CALL)
        if is_caller and self._functions and (operator.calls or node.role is not Role.CALL):
            node.calls = tuple(self._functions[at] for at in operator.calls)
            node.first_argument = int(operator.op in ("IF", "STABLEHLO_CASE"))
        elif is_caller and operator.op != "CALL_ONCE":
            node.role = Role.COMPUTE
        return node

    def _edge(self, at: int, name: str) -> Edge:
        """Return the edge that gives a tensor, adding a constant or variable node if nothing writes it.

        That node is called `name`, since the tensor's own name is often an op's.
        """
        if at not in self._edges:
            is_state = self._subgraph.tensors[at].is_variable
            op, role = ("variable", Role.VARIABLE) if is_state else ("constant", Role.CONSTANT)
            self._add(self._names.claim(name), op, role, (at,))
        return self._edges[at]

    def results(self) -> tuple[Edge, ...]:
        """Return the outputs, then a control edge from each operator that is only run for its effect."""
        values = [self._edge(at, f"result_{position}") for position, at in enumerate(self._subgraph.outputs)]
        used = {edge.source for node in self.nodes.values() for edge in node.inputs}
        used.update(edge.source for edge in values)
        unused = (name for name, node in self.nodes.items() if name not in used and _POSITION in node.attrs)
        return (*values, *(Edge(name, CONTROL) for name in unused))

    def add_outputs(self, keys: dict[int, str]) -> None:
        results, outputs = self.results(), self._subgraph.outputs
        for position, at in enumerate(outputs):
            node = self._add(
                self._names.claim(keys.get(at) or f"output_{position}"), "output", Role.OUTPUT, ()
            )
            node.inputs = (results[position], *(() if position else results[len(outputs) :]))
            self._outputs[at] = Edge(node.name)

    def signature(self, name: str, inputs: dict[str, int], outputs: dict[str, int]) -> Signature:
        def specs(keys: dict[str, int], edges: dict[int, Edge]) -> tuple[TensorSpec, ...]:
            tensors = self._subgraph.tensors
            return tuple(
                TensorSpec(
                    key, tensors[at].dtype.name, tensors[at].shape, (edges[at],) if at in edges else ()
                )
                for key, at in keys.items()
            )

        return Signature(name, specs(inputs, self._edges), specs(outputs, self._outputs))

    def plain_signature(self, name: str) -> Signature:
        """Describe the inputs and outputs of a model that states no signature."""
        inputs = {self._edges[at].source: at for at in self._subgraph.inputs}
        return self.signature(name, inputs, {edge.source: at for at, edge in self._outputs.items()})
