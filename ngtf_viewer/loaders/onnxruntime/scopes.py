"""Finds the layer of an op whose name does not tell it."""

import re
from collections.abc import Container, Iterable, Mapping

from ngtf_viewer.loaders.onnxruntime.ops import QUANTISERS
from ngtf_viewer.loaders.onnxruntime.vocabulary import COPIES, label_of, module_path, without_additions
from ngtf_viewer.model import Graph, Node, Role

_WEIGHT = re.compile(
    r"/?([^:]+?)[._/](weights?|kernel|bias|gamma|scale|[wWbB])\d*(_\d+|:0|/.*)?(_quantized)?"
)


def add_scopes(graph: Graph, stated: Container[str]) -> None:
    """Scope each such op by its weights, its output or its neighbours. `stated` ops are in no layer."""
    ops = [node for node in graph if node.role is Role.COMPUTE and node.op not in COPIES]
    is_unnamed = graph.vocabulary.has_default_name
    unnamed = {node.name: node for node in ops if node.name not in stated and is_unnamed(node)}
    if not unnamed:
        return
    scopes = {node.name: "/".join(node.scope) for node in ops if node.name not in unnamed}
    is_pytorch = any(node.name.startswith(("node_", "/")) for node in ops)
    for name, node in unnamed.items():
        if node.op not in QUANTISERS:
            # An activation is usually in the layer before it. In PyTorch it is as often in the parent.
            before = (scopes.get(edge.source) for edge in node.inputs if edge.source in unnamed)
            inherited = "" if is_pytorch else next(filter(None, before), "")
            if scope := _of_weights(graph, node) or _of_output(node, inherited) or inherited:
                scopes[name] = scope
        elif node.inputs and node.inputs[0].source in scopes and not is_pytorch:
            scopes[name] = scopes[node.inputs[0].source]
    if is_pytorch:
        scopes |= _enclosing_scopes(graph, scopes)
    _add_quantisers(graph, [node for node in unnamed.values() if node.op in QUANTISERS], scopes)
    for name, node in unnamed.items():
        label = without_additions(node.label) if node.scope else node.label
        node.short_name = f"{scopes[name]}/{label}" if scopes.get(name) else label


def _of_weights(graph: Graph, node: Node) -> str | None:
    for edge in node.inputs:
        source = graph.nodes.get(edge.source)
        if source and source.op in QUANTISERS and source.inputs:
            source = graph.nodes.get(source.inputs[0].source)
        is_scale = (
            source and source.name.endswith("_scale") and f"{source.name[:-5]}zero_point" in graph.nodes
        )
        if (
            source
            and source.role is Role.CONSTANT
            and not is_scale
            and (found := _WEIGHT.fullmatch(source.label))
        ):
            return module_path(found[1])
    return None


def _of_output(node: Node, inherited: str) -> str | None:
    output = next(iter(node.output_names), "")
    written = "" if "\0" in output else label_of(output).rpartition("/")[0]
    # One scope around all tensors, such as a device's, tells less than the layer before.
    is_vague = "/" not in output.partition("/")[2] and inherited.startswith(f"{written}/")
    return None if is_vague else written


def _enclosing_scopes(graph: Graph, scopes: Mapping[str, str]) -> dict[str, str]:
    """Give each op without a scope the deepest one that has an op both before it and after it."""
    # Each scope has a bit, and inner ones have higher bits than those around them.
    paths = {
        "/".join(parts[:n])
        for each in scopes.values()
        for parts in [each.split("/")]
        for n in range(1, len(parts) + 1)
    }
    known = sorted(paths - {""}, key=lambda path: (path.count("/"), path))
    masks = {"": 0}
    for bit, path in enumerate(known):
        masks[path] = 1 << bit | masks[path.rpartition("/")[0]]

    def spread(edges: Iterable[tuple[str, str]]) -> dict[str, int]:
        found = {name: masks[scope] for name, scope in scopes.items()}
        for source, target in edges:
            if target not in scopes:
                found[target] = found.get(target, 0) | found.get(source, 0)
        return found

    edges = [(edge.source, node.name) for node in graph for edge in node.inputs]
    before, after = spread(edges), spread((target, source) for source, target in reversed(edges))
    shared = {name: mask & after.get(name, 0) for name, mask in before.items() if name not in scopes}
    return {name: known[mask.bit_length() - 1] for name, mask in shared.items() if mask}


def _add_quantisers(graph: Graph, quantisers: list[Node], scopes: dict[str, str]) -> None:
    """Give each quantiser the scope of the op that made its value, or else of its first reader."""
    consumers = graph.consumers() if quantisers else {}
    for node in quantisers:
        if node.inputs and node.inputs[0].source in scopes:
            scopes[node.name] = scopes[node.inputs[0].source]
    for node in reversed(quantisers):
        if node.name not in scopes:
            scopes[node.name] = next(filter(None, (scopes.get(e.name) for e in consumers[node.name])), "")
