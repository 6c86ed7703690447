"""The findings by layer of the user's model."""

from dataclasses import dataclass, field

from ngtf_viewer.analysis.answers.layer_names import layer_names
from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.analysis.provenance.work import UserOp
from ngtf_viewer.analysis.traversal import topological
from ngtf_viewer.model import Graph, Kernel
from ngtf_viewer.words import natural

# The row for kernel time that cannot be given to any layer.
UNATTRIBUTED = "(not attributed)"


@dataclass
class Layer:
    name: str
    ops: list[UserOp] = field(default_factory=list)
    accelerated: int = 0
    kernels: list[Kernel] = field(default_factory=list)
    # None unless the time of all its ops is known.
    time_us: float | None = None
    # The part of that time that is its share, by number of ops, of kernels that other layers have too.
    shared_time_us: float = 0
    # If its time is unknown, the part that is known. That part counts in the unattributed row.
    partial_time_us: float = 0

    @property
    def clusters(self) -> list[str]:
        found = {node.cluster for op in self.ops for node in op.targets if node.cluster is not None}
        return sorted(found, key=natural)


def find_layers(findings: Findings) -> list[Layer]:
    """Return the layers in the order in which data reaches them. Their times add up to the kernels'."""
    work, graph = findings.work, findings.original or findings.graph
    counts = findings.verdict.counts
    layers: dict[str, Layer] = {}
    layer_of: dict[str, Layer] = {}
    for op, name in zip(work.ops, layer_names([op.node for op in work.ops], graph.vocabulary), strict=True):
        layer_of[op.node.name] = layers.get(name) or layers.setdefault(name, Layer(name))
        layer_of[op.node.name].ops.append(op)
    for layer in layers.values():
        layer.accelerated = sum(all(counts(node.cluster) for node in op.targets) for op in layer.ops)
        if all(node.name in work.node_times_us for op in layer.ops for node in op.targets):
            layer.time_us = 0
    rest = Layer(UNATTRIBUTED, time_us=0)
    for kernel in work.kernels:
        add_kernel(kernel, [layer_of[name] for name in kernel.origins], rest)
    return _in_order(list(layers.values()), graph) + [rest] * bool(rest.time_us)


def _in_order(layers: list[Layer], graph: Graph) -> list[Layer]:
    """Sort by the place of each layer's deepest forward op.

    Its first op may only prepare a shape, at any time. Its last may only keep a value for the gradients.
    """
    places: dict[str, int] = {}
    depths: dict[str, int] = {}
    for place, node in enumerate(graph.once(topological)):
        places[node.name], depth = place, 0
        for source, _ in node.inputs:
            if depths.get(source, 0) > depth:
                depth = depths[source]
        depths[node.name] = depth + 1

    def place_of(layer: Layer) -> int:
        forward = [op for op in layer.ops if graph.vocabulary.forward_path(op.node.label) is None]
        names = [
            op.node.name if op.node.name in places else op.targets[0].name for op in forward or layer.ops
        ]
        return places.get(max(names, key=lambda name: depths.get(name, 0)), 0)

    return sorted(layers, key=place_of)


def add_kernel(kernel: Kernel, owners: list[Layer], rest: Layer) -> None:
    """`owners` has the layer of each op in the kernel. Time that no layer can take goes to `rest`."""
    is_shared = any(layer is not owners[0] for layer in owners)
    share = (kernel.time_us or 0) / max(1, len(owners))
    for layer in owners or [rest]:
        if not layer.kernels or layer.kernels[-1] is not kernel:
            layer.kernels.append(kernel)
        timed = rest if layer.time_us is None else layer
        timed.time_us = (timed.time_us or 0) + share
        layer.partial_time_us += share if timed is not layer else 0
        timed.shared_time_us += share if is_shared and timed is layer else 0
