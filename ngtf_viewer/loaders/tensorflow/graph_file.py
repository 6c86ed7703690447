"""TensorFlow graph files as model graphs, with every producer's attributes understood."""

from dataclasses import replace

from ngtf_viewer.files.source import Source
from ngtf_viewer.formats.graphdef.containers import decoding, read_graphs, text_kind
from ngtf_viewer.formats.graphdef.json_graph import TFJS
from ngtf_viewer.formats.graphdef.meta_graph import add_entry_points
from ngtf_viewer.formats.graphdef.node_rows import NodeRows
from ngtf_viewer.formats.graphdef.to_model import graph_from_wire
from ngtf_viewer.loaders.producer import LoadContext
from ngtf_viewer.loaders.tensorflow.partitions import join_partitions
from ngtf_viewer.loaders.tensorflow.vocabulary import VOCABULARY
from ngtf_viewer.model import Graph, Node, Pass, Role, Tensor
from ngtf_viewer.words import some


def read_all(source: Source, context: LoadContext) -> list[Graph]:
    def annotate(node: Node) -> None:
        for name, convention in context.conventions().items():
            if convention.annotate(node):
                context.seen[name] = None

    rows = NodeRows(context.node_texts) if text_kind(source) == "GraphDef" else None
    kind, stored_graphs = read_graphs(source, context.warn, rows=rows)
    graphs = []
    for stored in stored_graphs:
        with decoding(source):
            parts = [
                graph_from_wire(wire, source.label, context.warn, annotate, context.node_kinds, rows)
                for wire in stored.parts
            ]
            graph = join_partitions(parts) if len(parts) > 1 else parts[0]
            if stored.meta_graph:
                add_entry_points(graph, stored.meta_graph, is_saved_model=kind == "SavedModel")
        if graph.traced_functions:
            traced = some(graph.traced_functions)
            context.warn(f"{source.label}: has no signature; showing its traced functions instead: {traced}")
        if kind == "FunctionDef":
            (graph,) = graph.functions.values()
        if kind == TFJS:
            _forget_values(graph)
        graph.vocabulary = VOCABULARY
        for name in list(context.seen):
            context.conventions()[name].finish(graph, context)
        graphs.append(graph)
    return graphs


def _forget_values(graph: Graph) -> None:
    """Clear the constants' values, which TensorFlow.js keeps in other files. They would read as zeros."""
    for body in graph.with_functions():
        for node in body:
            if isinstance(value := node.attrs.get("value"), Tensor):
                node.attrs = {**node.attrs, "value": replace(value, values=())}


def lazy_pass(name: str, source: Source, context: LoadContext) -> Pass:
    return Pass(name, lambda: read_all(source, context)[0])


def as_function(graph: Graph) -> Graph:
    """Turn a cluster's body that was dumped as a graph into a function, by its numbered ends."""

    def numbered(role: Role) -> list[Node]:
        found = [(node.attrs.get("index"), node) for node in graph if node.role is role]
        indexed = {index: node for index, node in found if isinstance(index, int)}
        return [indexed[index] for index in sorted(indexed)]

    inputs, outputs = numbered(Role.INPUT), numbered(Role.OUTPUT)
    boundary = {node.name for node in inputs + outputs}
    return Graph(
        {node.name: node for node in graph if node.name not in boundary},
        parameters=tuple(node.name for node in inputs),
        results=tuple(edge for node in outputs for edge in node.inputs[:1]),
    )
