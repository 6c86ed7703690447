"""A picture before layout: boxes with their text, and the links between them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from ngtf_viewer.model import CONTROL, Edge, FateKind, Frame, KernelKind, Node, Role, Shape
from ngtf_viewer.views.kernels import leading_kind
from ngtf_viewer.views.scene import Scene
from ngtf_viewer.words import duration, some

_MAX_SHAPE_WIDTH = 18
_MINOR_ROLES = (Role.CONSTANT, Role.VARIABLE, Role.VARIABLE_ACCESS, Role.PLUMBING, Role.CALL)


class Kind(str, Enum):
    OP = "op"
    MINOR = "minor"  # A constant, a variable or plumbing.
    TERMINAL = "terminal"  # An input or an output.
    GONE = "gone"  # A node of the user's that runs nowhere.
    GROUP = "group"
    CLUSTER = "cluster"  # A whole cluster as one box.
    STUB = "stub"  # Something outside the picture.


class Share(NamedTuple):
    """Numbers of compute ops. Those in clusters that fell back or failed are `lost`."""

    clustered: int
    host: int
    lost: int


class Summary(NamedTuple):
    """What a box of the model has besides its lines."""

    # The title, broken into lines.
    title: list[str]
    # Of the whole graph's time or arithmetic, if that is known.
    share: float | None
    # What it says if it is, or holds, the costliest layer.
    mark: str
    # The findings about it, each with its number.
    pins: list[tuple[int, str]]
    # Whether it is the loss, the metrics or the optimiser.
    is_stage: bool


@dataclass(slots=True)
class Box:
    title: str
    lines: list[str]
    kind: Kind
    cluster: str | None = None
    frame: Frame | None = None
    fused: bool = False
    change: str | None = None
    # The node's name, where its title is a shorter label.
    full_name: str | None = None
    kernel_kind: KernelKind | None = None
    # Whether it is unlike the repeated blocks beside it.
    differs: bool = False
    # Whether it holds several clusters, or a cluster and nodes on the host.
    is_mixed: bool = False
    # For such a box, where its ops run.
    share: Share | None = None
    # Whether it is a cluster that fell back or failed.
    is_troubled: bool = False
    # Whether it is, or holds, the node at which the run failed.
    has_failure: bool = False
    # Whether another box shows the fusion that does its work.
    is_absorbed: bool = False
    summary: Summary | None = None


class Link(NamedTuple):
    """An edge of a drawing. Its ends are positions in the drawing's boxes."""

    source: int
    target: int
    label: str = ""
    control: bool = False


@dataclass
class Drawing:
    scene: Scene
    boxes: list[Box] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    caption: str = ""
    # The pairs of boxes whose links were replaced by a line of text at both ends.
    set_aside: set[tuple[int, int]] = field(default_factory=set)
    # Whether the boxes are the model's layers, in forward order. They are then coloured by `measure`, if any.
    is_model: bool = False
    measure: str | None = None
    # What to change first, in the order of the pins' numbers.
    findings: list[str] = field(default_factory=list)

    @property
    def has_markers(self) -> bool:
        return bool(self.set_aside) or (
            self.is_model and any(e.startswith("»") for b in self.boxes for e in b.lines)
        )

    @property
    def hints(self) -> list[tuple[int, int]]:
        """Pairs of the model's boxes that no edge joins, of which the second belongs below the first."""
        if not self.is_model:
            return []
        targets, sources = {link.target for link in self.links}, {link.source for link in self.links}
        first = [0] * (self.boxes[0].kind is Kind.TERMINAL)
        loose = (at for at in range(1, len(self.boxes)) if at not in targets)
        hints = [(upper, at) for at in loose for upper in (first if at in sources else [at - 1])]
        stages = [at for at, box in enumerate(self.boxes) if box.summary and box.summary.is_stage]
        # A layer that is called again may have no edge onward, and still belongs above the stages.
        ends = (at for at in range(min(stages, default=0)) if at not in sources)
        return hints + [(end, stage) for end in ends for stage in stages]

    def add(self, box: Box) -> int:
        self.boxes.append(box)
        return len(self.boxes) - 1


def kind_of(scene: Scene, node: Node) -> Kind:
    if node.role is Role.MISSING:
        return Kind.STUB
    if scene.is_gone(node.name):
        return Kind.GONE
    if node.role in (Role.INPUT, Role.OUTPUT):
        return Kind.TERMINAL
    return Kind.MINOR if node.role in _MINOR_ROLES else Kind.OP


def node_notes(scene: Scene, node: Node) -> list[str]:
    """Return what a picture says of a node besides its name and op."""
    change = scene.changes.get(node.name, "")
    notes = [
        *scene.details.get(node.name, [] if change == "fused" else [change])[:3],
        scene.remark(node.name),
        *scene.notes.get(node.name, ()),
    ]
    if fusion := scene.fusions.get(node.name):
        members = list(map(scene.graph.label_of, fusion.absorbed)) or node.fused_ops
        lead = "fused" if fusion.op == node.op else f"fused as {fusion.op}"
        notes.append(f"{lead}: {some(members, 8)}" if members else lead)
    if node.encapsulates:
        notes.append("its body was not dumped")
    if node.name == scene.failed_node:
        notes.append("the run failed here")
    if reason := scene.shown_reason(node):
        notes.append(f"{scene.host_word}: {reason}")
    if node.name in scene.devices:
        notes.append(f"on {scene.devices[node.name]}")
    if node.run_order is not None:
        notes.append(f"runs as kernel {node.run_order}")
    if node.time_us is not None:
        notes.append(duration(node.time_us))
    return list(filter(None, notes))


def node_box(scene: Scene, node: Node) -> Box:
    # The frame around an instruction names its kernel already.
    is_framed = node.name in scene.enclosing_kernels or node.name in scene.bodies
    return Box(
        node.label.rpartition("/")[2] if is_framed else node.label,
        [node.op, *node_notes(scene, node)],
        kind_of(scene, node),
        node.cluster,
        scene.graph.frames.get(node.name),
        node.name in scene.fusions,
        scene.changes.get(node.name),
        node.name if node.name != node.label else None,
        leading_kind(scene.kernels_of(node.name)),
        has_failure=node.name == scene.failed_node,
        is_absorbed=node.name in scene.fates and scene.fates[node.name].kind is FateKind.FUSED,
    )


def edge_label(source: Node, edge: Edge) -> str:
    shape = source.shapes[edge.port] if 0 <= edge.port < len(source.shapes) else None
    if shape and shape.dims and len(str(shape)) > _MAX_SHAPE_WIDTH:
        # Long names of sizes would run into the next edge's label.
        shape = Shape(tuple(size if isinstance(size, int) else -1 for size in shape.dims))
    parts = [f":{edge.port}" if edge.port > 0 else "", str(shape) if shape and shape.dims is not None else ""]
    return " ".join(filter(None, parts))


def draw_nodes(scene: Scene, names: Iterable[str]) -> tuple[Drawing, dict[str, int]]:
    """Draw these nodes with the edges among them. Also return the position of each one's box."""
    drawing, nodes = Drawing(scene), scene.graph.nodes
    places = {name: drawing.add(node_box(scene, nodes[name])) for name in names}
    for name, place in places.items():
        for edge in nodes[name].inputs:
            if edge.source in places:
                label = edge_label(nodes[edge.source], edge)
                drawing.links.append(Link(places[edge.source], place, label, edge.port == CONTROL))
    return drawing, places
