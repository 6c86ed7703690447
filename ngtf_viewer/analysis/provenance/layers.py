"""A layer of the user's model, and the order of layers."""

from typing import NamedTuple

from ngtf_viewer.analysis.provenance.shares import UNKNOWN_WORK, Share, Work
from ngtf_viewer.analysis.provenance.user_ops import UserOp
from ngtf_viewer.analysis.traversal import topological
from ngtf_viewer.model import Graph, Kernel
from ngtf_viewer.words import natural

# The row for the cost of kernels that cannot be given to any layer.
UNATTRIBUTED = "(not attributed)"


class Layer(NamedTuple):
    name: str
    ops: list[UserOp]
    share: Share
    # False if the time of some op is unknown. The known part then counts in the unattributed row.
    is_timed: bool
    work: Work = UNKNOWN_WORK

    @property
    def kernels(self) -> list[Kernel]:
        return self.share.kernels

    @property
    def time_us(self) -> float | None:
        return self.share.time_us if self.is_timed else None

    @property
    def shared_time_us(self) -> float | None:
        return self.share.shared_time_us if self.is_timed else None

    @property
    def clusters(self) -> list[str]:
        found = {node.cluster for op in self.ops for node in op.targets if node.cluster is not None}
        return sorted(found, key=natural)

    def is_named(self, query: str) -> bool:
        """Return whether the query is this layer's path, or the end of it."""
        return f"/{self.name}".endswith(f"/{query.strip('/')}")


def in_forward_order(layers: list[Layer], graph: Graph) -> list[Layer]:
    """Sort layers by the topological position of each one's deepest forward op.

    A layer's first op may only prepare a shape, and its last may only save a value for the gradients.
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
