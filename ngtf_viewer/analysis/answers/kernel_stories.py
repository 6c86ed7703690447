"""Explains a kernel, and lists a layer's kernels. Both need all of a cluster's kernels."""

from collections.abc import Container, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from ngtf_viewer.analysis.answers.layer_names import NO_LAYER
from ngtf_viewer.analysis.answers.layers import Layer, add_kernel, find_layers
from ngtf_viewer.analysis.answers.search import scope_pattern
from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.analysis.provenance.kernel_diff import LabelledKernel, RunKernels
from ngtf_viewer.analysis.provenance.work import UserOp
from ngtf_viewer.model import Kernel, Node


class KernelStory(NamedTuple):
    graph: str
    labelled: LabelledKernel
    # The instructions in it, if it is a fusion.
    instructions: list[Node]
    # The instruction that the user asked about, if any.
    asked: Node | None = None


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
        """The kernels with their labels and layers, keyed by cluster and name."""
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
        return RunKernels(
            [each for each in self.kernels.values() if not each.kernel.wraps_others],
            max(peaks, default=None),
            inputs,
        )

    def names(self) -> list[str]:
        return [kernel.name for facts in self._clusters.values() for kernel in facts.kernels]

    def tell_kernels(self, names: Container[str]) -> Iterator[KernelStory]:
        for each in self.kernels.values():
            if each.kernel.name in names:
                yield KernelStory(self._id, each, self._instructions(each.kernel))

    def tell_instruction(self, name: str) -> Iterator[KernelStory]:
        """Explain the kernels that contain an instruction of this name. This parses every fusion."""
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
        """Explain each layer whose forward ops are all in `names`, and each scope that `query` names."""
        vocabulary = (self._findings.original or self._findings.graph).vocabulary
        for whole in self._layers:
            paths = {op.node.name: vocabulary.forward_path(op.node.label) for op in whole.ops}
            backward = {name for name, path in paths.items() if path}
            is_meant = all(name in names for name in paths.keys() - backward or paths)
            for layer in [whole] if is_meant else self._scopes_in(whole, query, paths):
                if uses := list(self._uses(layer, whole, backward)):
                    nodes = (node for op in layer.ops for node in (op.node, *op.targets))
                    sources = {node.source: None for node in nodes if node.source}
                    yield LayerStory(self._id, layer, uses, list(sources))

    def _scopes_in(self, layer: Layer, query: str, paths: Mapping[str, str | None]) -> Iterator[Layer]:
        """Yield each part of a layer that is in a scope of this name."""
        in_scope, counts = scope_pattern(query).search, self._findings.verdict.counts
        scopes: dict[str, list[UserOp]] = {}
        for op in layer.ops:
            if found := in_scope(paths[op.node.name] or op.node.label):
                scopes.setdefault(found.string[: found.end()], []).append(op)
        for scope, ops in scopes.items():
            own = {op.node.name for op in ops}
            accelerated = sum(all(counts(node.cluster) for node in op.targets) for op in ops)
            part = Layer(scope, ops, accelerated, time_us=None if layer.time_us is None else 0)
            others = Layer("", time_us=0)
            for kernel in (each for each in layer.kernels if own.intersection(each.origins)):
                add_kernel(kernel, [part if name in own else others for name in kernel.origins], others)
            yield part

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
