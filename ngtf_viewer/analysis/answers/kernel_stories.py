"""Explains a kernel or a layer. Kernels are listed only for clusters that show them all."""

from collections.abc import Container, Iterator
from typing import NamedTuple

from ngtf_viewer.analysis.answers.search import scope_pattern
from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.analysis.provenance.kernel_diff import LabelledKernel, labelled
from ngtf_viewer.analysis.provenance.layers import Layer
from ngtf_viewer.model import Kernel, Node


class KernelStory(NamedTuple):
    graph: str
    labelled: LabelledKernel
    # The instructions in it, if it is a fusion.
    instructions: list[Node]
    # The instruction that the user asked about, if any, and the labels of its ops.
    asked: Node | None = None
    asked_ops: tuple[str, ...] = ()
    # False if the dump has no level below kernels.
    shows_instructions: bool = True


class KernelUse(NamedTuple):
    """One layer's part in a kernel. `direction` is forward, backward or both."""

    labelled: LabelledKernel
    own_ops: list[str]
    direction: str
    shared_with: list[str]


class LayerStory(NamedTuple):
    graph: str
    layer: Layer
    uses: list[KernelUse]
    # The lines that made the layer's own ops.
    sources: list[str]
    ops_on_host: int


def lowered_kernels(findings: Findings) -> list[Kernel]:
    clusters = findings.lowered_clusters
    return [each for each in findings.kernels if each.cluster in clusters] if clusters else []


def tell_kernels(findings: Findings, names: Container[str]) -> Iterator[KernelStory]:
    for kernel in (each for each in lowered_kernels(findings) if each.name in names):
        story = KernelStory(findings.compiled.id, labelled(findings, kernel), _instructions(findings, kernel))
        yield story._replace(shows_instructions=not findings.graph.vocabulary.is_traced)


def tell_instruction(findings: Findings, name: str) -> Iterator[KernelStory]:
    """Explain the kernels that contain an instruction of this name. This parses every fusion."""
    for kernel in lowered_kernels(findings):
        instructions = _instructions(findings, kernel)
        if asked := next((node for node in instructions if node.name == name), None):
            ops = tuple(map(findings.label_of, asked.origins))
            yield KernelStory(findings.compiled.id, labelled(findings, kernel), instructions, asked, ops)


def _instructions(findings: Findings, kernel: Kernel) -> list[Node]:
    compiled = findings.compiled.clusters[str(kernel.cluster)].compiled
    graph = compiled.try_graph(findings.dump.warn) if compiled else None
    return list(graph.fusion_bodies.get(kernel.name, ())) if graph and graph.fusion_bodies else []


def lowered_layers(findings: Findings) -> list[Layer]:
    return [each for each in findings.layers if each.ops] if findings.lowered_clusters else []


def tell_layers(findings: Findings, names: Container[str], query: str) -> Iterator[LayerStory]:
    """Explain each layer whose forward ops are all in `names`, and each scope that `query` names."""
    forward_path, in_scope = findings.users_graph.vocabulary.forward_path, scope_pattern(query).search
    # For each layer to explain, or part of one, the whole layer and the names of its gradient ops.
    told: dict[str, tuple[Layer, set[str]]] = {}
    group_of: dict[str, str] = {}
    labels = {node.label for node in findings.users_graph}
    labels |= {path for label in labels if (path := forward_path(label)) and label.startswith(path)}
    for whole in findings.layers if findings.lowered_clusters or findings.compiled.time_evidence else ():
        paths = {op.node.name: forward_path(op.node.label) for op in whole.ops}
        backward = {name for name, path in paths.items() if path}
        is_meant = all(name in names for name in paths.keys() - backward or paths)
        for op in whole.ops:
            # A gradient's path is that of its forward op, or only that of its scope.
            path = paths[op.node.name] or op.node.label
            scope = None if is_meant else in_scope(path if path in labels else f"{path}/")
            if group := whole.name if is_meant else scope and scope.string[: scope.end()]:
                group_of[op.node.name], told[group] = group, (whole, backward)
    layers = {each.name: each for each in findings.grouped(group_of)} if told else {}
    for layer in map(layers.__getitem__, told):
        uses = list(_uses(findings, layer, *told[layer.name]))
        if uses or (layer.time_us is not None and not findings.lowered_clusters):
            sources = {
                node.source: None for op in layer.ops for node in (op.node, *op.targets) if node.source
            }
            on_host = len(layer.ops) - findings.accelerated(layer.ops)
            yield LayerStory(findings.compiled.id, layer, uses, list(sources), on_host)


def _uses(findings: Findings, layer: Layer, whole: Layer, backward: set[str]) -> Iterator[KernelUse]:
    labels = {op.node.name: op.node.label for op in layer.ops}
    rest = {op.node.name for op in whole.ops} - labels.keys()
    for kernel in (each for each in layer.kernels if each.cluster in findings.lowered_clusters):
        own, found = [name for name in kernel.origins if name in labels], labelled(findings, kernel)
        direction = "forward" if backward.isdisjoint(own) else "backward" if backward >= {*own} else "both"
        direction = "backward" if kernel.is_backward else direction
        others = [name for name in found.layers if name != whole.name]
        others += [f"the rest of {whole.name}"] if rest.intersection(kernel.origins) else []
        yield KernelUse(found, list({labels[name]: None for name in own}), direction, others)
