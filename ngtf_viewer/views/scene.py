"""What an exporter draws: one flat graph in which every edge has both ends, and what to say of it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest
from operator import attrgetter

from ngtf_viewer.analysis.placement.host_reasons import outside_words
from ngtf_viewer.analysis.provenance.fate_words import describe_fate
from ngtf_viewer.model import STILL_RUNNING, Fate, FateKind, Fusion, Graph, Kernel, Node, Role
from ngtf_viewer.model.devices import short_device_names
from ngtf_viewer.words import plural

_ROLES_WITH_REASONS = (Role.COMPUTE, Role.CONTROL_FLOW, Role.SWITCH, Role.MERGE, Role.LOOP, Role.LOOP_BACK)

_NOT_GONE = (*STILL_RUNNING, FateKind.FED)
# The fields of a node that a picture can show.
_drawn = attrgetter(
    "name",
    "op",
    "inputs",
    "role",
    "cluster",
    "shapes",
    "encapsulates",
    "fused_ops",
    "short_name",
    "time_us",
    "run_order",
    "body",
)


@dataclass
class Scene:
    """A graph to draw. It shares its nodes with the findings, so change only what `own_copy` returns."""

    title: str
    graph: Graph
    # For the user's original graph, what became of each node. For a saved model, which are not needed.
    fates: Mapping[str, Fate] = field(default_factory=dict)
    # By the node that shows the fusion: the fused node, or in the original graph its last member.
    fusions: dict[str, Fusion] = field(default_factory=dict)
    # Why a node is on the host.
    reasons: dict[str, str] = field(default_factory=dict)
    has_host: bool = False
    # Whether a log places only some nodes, so that only those with a reason are known to be on the host.
    has_unplaced: bool = False
    # For each cluster that fell back or failed, words that complete "cluster 0 ...".
    cluster_troubles: dict[str, str] = field(default_factory=dict)
    # The same for what is no fault, such as a branch that was not taken.
    cluster_remarks: dict[str, str] = field(default_factory=dict)
    # The node at which the run failed, by its name in this scene.
    failed_node: str | None = None
    # The number of nodes that the report gives for each cluster. Empty for a pass with another assignment.
    cluster_sizes: dict[str, int] = field(default_factory=dict)
    # In a pass that has replaced clusters by single nodes, the nodes that each cluster stands for.
    members: dict[str, list[str]] = field(default_factory=dict)
    cluster_times_us: dict[str, float] = field(default_factory=dict)
    # The time of all kernels, whether or not a node shows it, and the nodes that run for an unknown time.
    total_time_us: float = 0
    untimed: set[str] = field(default_factory=set)
    # The short name of each node's device, if the graph uses several.
    devices: dict[str, str] = field(default_factory=dict)
    # For a diff: added, removed, fused or changed, and how.
    changes: dict[str, str] = field(default_factory=dict)
    details: dict[str, list[str]] = field(default_factory=dict)
    # The kernels that do each op's work. In a module's last pass, the one that an instruction is.
    kernels: dict[str, list[Kernel]] = field(default_factory=dict)
    # All of each cluster's kernels, with those that name no op.
    cluster_kernels: dict[str, list[Kernel]] = field(default_factory=dict)
    # What to say of a node's kernels, or of an instruction's ops.
    notes: dict[str, list[str]] = field(default_factory=dict)
    # Whether it shows the instructions that a cluster was lowered to.
    is_module: bool = False
    # Whether it shows a function that was compiled whole, so that its one cluster tells no nodes apart.
    is_one_function: bool = False
    # Whether it shows a final pass that is to be grouped by layer, even if the dump has the user's own graph.
    is_compiled: bool = False
    # In a function that was compiled whole, the layer of each op that runs.
    layer_of: Mapping[str, str] = field(default_factory=dict)
    # The instructions of each fused node that is open, and for each of those the outermost such node.
    bodies: dict[str, list[str]] = field(default_factory=dict)
    enclosing_kernels: dict[str, str] = field(default_factory=dict)

    @cached_property
    def compute_counts(self) -> Counter[str | None]:
        """The number of compute nodes in each cluster."""
        return Counter(node.cluster for node in self.graph if node.role is Role.COMPUTE)

    @property
    def is_traced(self) -> bool:
        return self.graph.vocabulary.is_traced

    @property
    def host_word(self) -> str:
        """The short name for where a node with a reason runs."""
        return "eager" if self.is_traced else "host"

    @property
    def outside(self) -> str:
        """The phrase for where unclustered nodes are, such as "on the host"."""
        if self.is_traced:
            return "outside the compiled graphs"
        return (
            "unplaced, unless marked" if self.has_unplaced else outside_words(self.graph.has_given_clusters)
        )

    @property
    def is_outside_on_host(self) -> bool:
        return not (self.has_unplaced or self.graph.has_given_clusters)

    def own_copy(self, name: str) -> Node:
        """Replace a node by a copy that may be changed, and return that."""
        node = self.graph.nodes[name] = self.graph.nodes[name].copy()
        return node

    def cluster_notes(self, cluster: str) -> list[str]:
        """Return what to say of a cluster under its title."""
        members = self.members.get(cluster)
        return list(
            filter(
                None,
                [
                    self.cluster_troubles.get(cluster),
                    self.cluster_remarks.get(cluster),
                    f"stands for {plural(len(members), 'node')}" if members else None,
                ],
            )
        )

    def shown_reason(self, node: Node) -> str | None:
        """Return why a node is on the host, unless it only holds or hands on a value."""
        return self.reasons.get(node.name) if node.role in _ROLES_WITH_REASONS else None

    def kernels_of(self, name: str) -> list[Kernel]:
        return self.kernels.get(self.enclosing_kernels.get(name, name), [])

    def is_gone(self, name: str) -> bool:
        """Return True for a node of the user's that runs nowhere."""
        fate = self.fates.get(name)
        if fate is None or fate.cluster is not None or fate.kind in _NOT_GONE:
            return False
        node = self.graph.nodes.get(name) if self.is_one_function else None
        return not (node and node.role is Role.OUTPUT)

    @cached_property
    def gone(self) -> set[str]:
        """All the nodes for which `is_gone` holds."""
        found = {
            name
            for name, (kind, _, cluster) in self.fates.items()
            if cluster is None and kind not in _NOT_GONE
        }
        return set(filter(self.is_gone, found)) if self.is_one_function else found

    @cached_property
    def unneeded(self) -> set[str]:
        unneeded = FateKind.UNNEEDED
        return {name for name, fate in self.fates.items() if fate.kind is unneeded}

    def users_ops(self, node: Node) -> list[str]:
        """Return a node's op. In the user's own graph, the node that shows a fusion has all the ops in it."""
        if not self.fates or node.name not in self.fusions:
            return [node.op]
        nodes = self.graph.nodes
        return [nodes[name].op for name in self.fusions[node.name].absorbed if name in nodes] or [node.op]

    def remark(self, name: str) -> str:
        """Say what happened to a node, in a few words."""
        fate = self.fates.get(name)
        if fate is None or fate.kind is FateKind.KEPT or name in self.fusions:
            return ""
        if fate.kind is FateKind.REMOVED and not self.is_gone(name) and self.is_one_function:
            return ""  # A result has no instruction, but is still returned.
        # Where the fused node has a name of the compiler's, name the box that shows it.
        shown = self._fusion_boxes.get(fate.target or "") if fate.kind is FateKind.FUSED else None
        if (
            shown
            and self._fusion_boxes.keys().isdisjoint(fate.targets[1:])
            and fate.target not in self.graph.nodes
        ):
            return f"fused with {self.graph.label_of(shown)}"
        return describe_fate(fate, self.graph.label_of)

    @cached_property
    def _fusion_boxes(self) -> dict[str, str]:
        return {fusion.name: name for name, fusion in self.fusions.items()}


def looks_the_same(first: Scene, second: Scene) -> bool:
    """Return whether two scenes differ at most in their titles and in their nodes' attributes and devices."""
    if (
        replace(first, title=second.title, graph=second.graph) != second
        or first.graph.frames != second.graph.frames
    ):
        return False
    nodes = zip_longest(first.graph, second.graph)
    return all(
        ours is theirs or (ours and theirs and _drawn(ours) == _drawn(theirs)) for ours, theirs in nodes
    )


def graph_scene(title: str, opened: Graph) -> Scene:
    nodes = dict(opened.nodes)
    graph = replace(opened, nodes=nodes)
    for source in [source for node in opened for source, _ in node.inputs if source not in nodes]:
        nodes[source] = Node(source, "missing", role=Role.MISSING)
    scene = Scene(title, graph, has_host=any(map(attrgetter("cluster"), graph)))
    for node in graph:
        if node.fused_ops is not None:
            scene.fusions[node.name] = Fusion(node.name, node.op, node.origins)
    names = short_device_names(map(attrgetter("device"), graph))
    if len(set(names.values())) > 1:
        scene.devices = {node.name: names[node.device] for node in graph if node.device}
    return scene
