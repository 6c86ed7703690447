"""Names each graph, and recognises those that only set up."""

import re

from ngtf_viewer.loaders.xla.log import function_name
from ngtf_viewer.loaders.xla.passes import LoggedGraph
from ngtf_viewer.model import Graph, Role

_EAGER, _PIPELINE, _INITIALISATION = "one eager op", "input pipeline", "initialisation"
_SETUP_FUNCTIONS = {
    r"__wrapped__.*": _EAGER,
    r"(Dataset|tf_data)_.*": _PIPELINE,
    r"initialize_variables": _INITIALISATION,
    r"_traced_(save|restore)": "checkpoint",
}
_DATASET_OP = re.compile(r"Dataset(V\d)?$")


def name_graphs(graphs: list[LoggedGraph]) -> None:
    """Use the function's name where the log gives it, and otherwise say what the graph does."""
    has_datasets = any(_DATASET_OP.search(node.op) for each in graphs for node in each.compiled.final.graph)
    for compiled, log in graphs:
        graph, function = compiled.final.graph, log.function and function_name(log.function)
        if function:
            fitting = (kind for pattern, kind in _SETUP_FUNCTIONS.items() if re.fullmatch(pattern, function))
            compiled.setup = next(fitting, None) or _variable_setup(graph)
        else:
            compiled.setup = _setup_by_content(graph, has_datasets)
        if compiled.setup == _EAGER:
            ops = (node.op for node in graph if node.role not in (Role.INPUT, Role.OUTPUT))
            compiled.name = f"eager {next(ops, 'op')}"
        else:
            compiled.name = function or _name_by_content(graph)
    # Keras gives its functions for training and for evaluation the same name.
    working = [each.compiled for each in graphs if not each.compiled.setup]
    training = [each for each in working if _has_gradients(each.final.graph)]
    training_ids, training_names = {each.id for each in training}, {each.name for each in training}
    for compiled in working:
        if compiled.name in training_names and compiled.id not in training_ids:
            compiled.name = f"{compiled.name} without gradients"


def _setup_by_content(graph: Graph, has_datasets: bool) -> str | None:
    ops = [node for node in graph if node.role not in (Role.INPUT, Role.OUTPUT)]
    # Eager execution runs each op as a graph of its own, in which the node is named after the op.
    if len(ops) == 1 and ops[0].name == ops[0].op:
        return _EAGER
    # tf.data names the arguments of its functions args_0, args_1 and so on.
    takes_elements = any(node.role is Role.INPUT and node.name == "args_0" for node in graph)
    is_plain = not any(node.cluster or node.role is Role.VARIABLE_ACCESS for node in graph)
    if has_datasets and takes_elements and is_plain:
        return _PIPELINE
    return _variable_setup(graph)


def _variable_setup(graph: Graph) -> str | None:
    """Recognise a graph that is given only variables, and checks or fills them without reading them."""
    if any(node.role is Role.INPUT and not node.name.endswith("resource") for node in graph):
        return None
    if any(node.op.startswith("Iterator") or node.calls for node in graph):
        return None
    accesses = {node.op for node in graph if node.role is Role.VARIABLE_ACCESS}
    if accesses == {"VarIsInitializedOp"}:
        return "variable check"
    has_results = any(node.role is Role.OUTPUT for node in graph)
    return _INITIALISATION if accesses == {"AssignVariableOp"} and not has_results else None


def _has_gradients(graph: Graph) -> bool:
    return any(re.search(r"(^|/)gradient(_tape|s)(_\d+)?/", name) for name in graph.nodes)


def _name_by_content(graph: Graph) -> str | None:
    if _has_gradients(graph):
        return "training step"
    outputs = sorted((node for node in graph if node.role is Role.OUTPUT), key=lambda node: node.name)
    node, seen = next(iter(outputs), None), set()
    while node and node.role in (Role.OUTPUT, Role.PLUMBING) and node.name not in seen:
        seen.add(node.name)
        node = next((graph.nodes.get(edge.source) for edge in node.data_inputs()), None)
    return f"computes {node.label}" if node else None
