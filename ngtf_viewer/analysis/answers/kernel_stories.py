"""What a kernel does and which kernels a layer became, where the dump has all of a cluster's kernels."""

from collections.abc import Container, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from ngtf_viewer.analysis.answers.layer_names import NO_LAYER
from ngtf_viewer.analysis.answers.layers import Layer, find_layers
from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.analysis.provenance.kernel_diff import LabelledKernel, RunKernels
from ngtf_viewer.model import Kernel, Node


class KernelStory(NamedTuple):
    graph: str
    labelled: LabelledKernel
    # The instructions in it, if it is a fusion.
    instructions: list[Node]
    # The one of those that was asked for, if any was.
    asked: Node | None = None


class KernelUse(NamedTuple):
    """A kernel as one layer sees it. `direction` is forward, backward or both."""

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


class KernelIndex:
    """The kernels of one graph, by name and by layer."""

    def __init__(self, findings: Findings) -> None:
        self._findings, self._id = findings, findings.compiled.id
        self._clusters = {id: each for id, each in findings.compiled.clusters.items() if each.has_all_kernels}

    @cached_property
    def _layers(self) -> list[Layer]:
        return [layer for layer in find_layers(self._findings) if layer.ops] if self._clusters else []

    @cached_property
    def kernels(self) -> dict[tuple[str | None, str], LabelledKernel]:
        """By cluster and name. The origins are as the producer wrote them."""
        findings, layers = self._findings, dict[tuple[str | None, str], list[str]]()
        for layer in self._layers:
            for kernel in layer.kernels:
                layers.setdefault((kernel.cluster, kernel.name), []).append(layer.name)
        return {
            (kernel.cluster, kernel.name): LabelledKernel(
                kernel,
                tuple(dict.fromkeys(map(findings.label_of, kernel.origins))),
                tuple(layers.get((kernel.cluster, kernel.name), [NO_LAYER])),
            )
            for facts in self._clusters.values()
            for kernel in facts.kernels
        }

    def of_run(self) -> RunKernels | None:
        """Return None unless the kernels of every cluster are known."""
        if not self._clusters or self._findings.clusters.keys() - self._clusters.keys():
            return None
        peaks = [facts.memory.peak_bytes for facts in self._clusters.values() if facts.memory]
        function = self._findings.compiled.whole_function
        inputs = function.compilations[0].inputs if function and function.compilations else ()
        return RunKernels(list(self.kernels.values()), max(peaks, default=None), inputs)

    def names(self) -> list[str]:
        return [kernel.name for facts in self._clusters.values() for kernel in facts.kernels]

    def tell_kernels(self, names: Container[str]) -> Iterator[KernelStory]:
        for each in self.kernels.values():
            if each.kernel.name in names:
                yield KernelStory(self._id, each, self._instructions(each.kernel))

    def tell_instruction(self, name: str) -> Iterator[KernelStory]:
        """Tell of the kernels that hold an instruction of this name. This reads every fusion."""
        for each in self.kernels.values():
            instructions = self._instructions(each.kernel)
            if asked := next((node for node in instructions if node.name == name), None):
                yield KernelStory(self._id, each, instructions, asked)

    def _instructions(self, kernel: Kernel) -> list[Node]:
        compiled = self._clusters[str(kernel.cluster)].compiled
        graph = compiled.try_graph(self._findings.dump.warn) if compiled else None
        return list(graph.fusion_bodies.get(kernel.name, ())) if graph and graph.fusion_bodies else []

    def layer_ops(self, query: str) -> list[str]:
        """Return the ops of the layers with this name, gradients included."""
        return [op.node.name for layer in self._layers if _is_named(layer, query) for op in layer.ops]

    def tell_layers(self, names: Container[str], query: str) -> Iterator[LayerStory]:
        """Tell of the layers whose forward ops are all among these, or of the scope in one that is named."""
        vocabulary = (self._findings.original or self._findings.graph).vocabulary
        for whole in self._layers:
            paths = {op.node.name: vocabulary.forward_path(op.node.label) for op in whole.ops}
            backward = {name for name, path in paths.items() if path}
            is_meant = all(name in names for name in paths.keys() - backward or paths)
            layer = whole if is_meant else self._scope_in(whole, query.strip("/"), paths)
            if uses := list(self._uses(layer, whole, backward)):
                nodes = (node for op in layer.ops for node in (op.node, *op.targets))
                sources = {node.source: None for node in nodes if node.source}
                yield LayerStory(self._id, layer, uses, list(sources))

    def _scope_in(self, layer: Layer, scope: str, paths: Mapping[str, str | None]) -> Layer:
        """Return the part of a layer that is in a scope. Its time is left unknown."""
        ops = [op for op in layer.ops if (paths[op.node.name] or op.node.label).startswith(f"{scope}/")]
        own, counts = {op.node.name for op in ops}, self._findings.verdict.counts
        accelerated = sum(all(counts(node.cluster) for node in op.targets) for op in ops)
        return Layer(
            scope, ops, accelerated, [each for each in layer.kernels if own.intersection(each.origins)]
        )

    def _uses(self, layer: Layer, whole: Layer, backward: set[str]) -> Iterator[KernelUse]:
        labels = {op.node.name: op.node.label for op in layer.ops}
        rest = {op.node.name for op in whole.ops} - labels.keys()
        for kernel in layer.kernels:
            if labelled := self.kernels.get((kernel.cluster, kernel.name)):
                own = [name for name in kernel.origins if name in labels]
                direction = (
                    "forward" if backward.isdisjoint(own) else "backward" if backward >= {*own} else "both"
                )
                others = [name for name in labelled.layers if name != whole.name]
                others += [f"the rest of {whole.name}"] if rest.intersection(kernel.origins) else []
                yield KernelUse(labelled, list({labels[name]: None for name in own}), direction, others)


def _is_named(layer: Layer, query: str) -> bool:
    return f"/{layer.name}".endswith(f"/{query.strip('/')}")
