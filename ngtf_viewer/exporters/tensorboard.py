"""Scenes as TensorBoard runs."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial

from ngtf_viewer.analysis.traversal import reachable
from ngtf_viewer.exporters.tensorboard_devices import fusion_numbers, shown_devices
from ngtf_viewer.exporters.tensorboard_times import spans, unattributed_by_cluster
from ngtf_viewer.formats.graphdef.events import event_file
from ngtf_viewer.formats.graphdef.from_model import wire_from_nodes
from ngtf_viewer.model import AttrValue, Edge, Node, Role, Shape, cluster_title, scope_of
from ngtf_viewer.views.drawing import node_notes
from ngtf_viewer.views.scene import Scene
from ngtf_viewer.words import UniqueNames, printable

# TensorBoard's page keeps names in plain JavaScript objects, which already have most of these keys.
_RESERVED = re.compile(
    r"(?<![^/])(?=(?:__root__|__proto__|constructor|to(?:Locale)?String|valueOf|hasOwnProperty|isPrototypeOf"
    r"|propertyIsEnumerable|__(?:define|lookup)[GS]etter__|)(?![^/])|__function_library__|\^)"
)
# TensorBoard always leaves a group with up to this many inputs in the graph.
_MAX_FEEDERS = 4
_WEIGHTS = "weights_and_setup/"
_ARGUMENTS = "arguments/"
# TensorBoard tucks a node into those that use it, but only if its op has this name.
_CONSTANT = "Const"


def _safe(name: str) -> str:
    return _RESERVED.sub("n_", printable(name).replace(":", "_"))


def _scope(scene: Scene, cluster: str | None, keep_scopes: bool) -> str:
    if keep_scopes or scene.is_one_function or cluster is None:
        return ""
    # A slash within an id would make two levels of one cluster. An id that ends in one is a scope already.
    return scope_of(cluster if cluster.endswith("/") else cluster.replace("/", "_"))


def _weights(scene: Scene) -> set[str]:
    """Return the host's nodes that no input reaches, if they are too many to draw around the clusters.

    TensorBoard takes a group with many inputs out of the graph, which would break the chain of clusters.
    """
    graph = scene.graph
    feeders: dict[str, set[str]] = {}
    for node in graph:
        if node.cluster is not None:
            outside = (graph.nodes[edge.source] for edge in node.inputs)
            scopes = (each.label.partition("/")[0] for each in outside if each.cluster is None)
            feeders.setdefault(node.cluster, set()).update(scopes)
    if scene.is_one_function or all(len(scopes) <= _MAX_FEEDERS for scopes in feeders.values()):
        return set()
    consumers = graph.consumers()
    inputs = [node.name for node in graph if node.role is Role.INPUT and node.name not in scene.unneeded]
    reached = set(reachable(inputs, lambda name: [node.name for node in consumers[name]]))
    return {node.name for node in graph if inputs and node.cluster is None and node.name not in reached}


def _arguments(scene: Scene) -> set[str]:
    """Return a function's arguments if they are so many that TensorBoard would set their layers aside."""
    if not (scene.is_one_function or scene.is_module):
        return set()
    loose = [node for node in scene.graph if not node.inputs and not node.scope]
    inputs, weights = ({n.name for n in loose if n.role is role} for role in (Role.INPUT, Role.VARIABLE))
    if len(inputs) > _MAX_FEEDERS:
        return inputs | weights
    return weights if len(inputs | weights) > _MAX_FEEDERS else set()


def _tucked_away(scene: Scene) -> set[str]:
    """Return the constants, and the weights that have no scope to hide in and that ops use directly."""
    graph, access = scene.graph, Role.VARIABLE_ACCESS
    found = {n.name for n in graph if n.role is Role.CONSTANT and not graph.vocabulary.places_constants}
    if scene.has_host or scene.is_module:
        return found
    loose = {n.name for n in graph if n.role is Role.VARIABLE and not n.inputs and not n.scope}
    uses = [(edge.source, n.role) for n in graph for edge in n.inputs if edge.source in loose]
    return found | ({name for name, _ in uses} - {name for name, role in uses if role is access})


def _fusion_scopes(scene: Scene, fusions: Mapping[str, int]) -> dict[str, str]:
    """Return a scope for the members of each fusion, unless that would take one out of the user's scopes."""
    members: dict[int, list[Node]] = {}
    for node in scene.graph:
        if node.name in fusions:
            members.setdefault(fusions[node.name], []).append(node)
    flat = (nodes for nodes in members.values() if nodes[1:] and not any(node.scope for node in nodes))
    return {node.name: f"fused_{nodes[0].label}/" for nodes in flat for node in nodes}


def _names_outside_traced_clusters(scene: Scene) -> dict[str, str]:
    """Put each weight in the first cluster that reads it, and each break at the top.

    In their module's scope, the two would be one closed box, which hides the break and shows a false cycle.
    """
    names, consumers = {}, scene.graph.consumers()
    for node in (node for node in scene.graph if node.cluster is None):
        if node.role is Role.VARIABLE:
            cluster = next((each.cluster for each in consumers[node.name]), None)
            names[node.name] = _safe(_scope(scene, cluster, keep_scopes=False) + node.label)
        else:
            names[node.name] = _safe(node.label.replace("/", "."))
    return names


def _shown_names(scene: Scene, keep_scopes: bool, fusions: Mapping[str, int]) -> dict[str, str]:
    is_traced = scene.is_traced and not (keep_scopes or scene.is_module)
    scopes: dict[str, str] = {}
    if not (keep_scopes or is_traced):
        scopes = dict.fromkeys(_weights(scene), _WEIGHTS) | dict.fromkeys(_arguments(scene), _ARGUMENTS)
        scopes |= _fusion_scopes(scene, fusions)
    wanted, owners = {}, dict[str, Node]()
    for node in sorted(scene.graph, key=lambda node: node.name in scene.unneeded):
        owners.setdefault(node.label, node)
    for node in scene.graph:
        scope = scopes.get(node.name) or _scope(scene, node.cluster, keep_scopes)
        # A label that several nodes have goes to the first that runs, and the others keep their full names.
        wanted[node.name] = _safe(scope + (node.label if owners[node.label] is node else node.name))
    if is_traced:
        wanted |= _names_outside_traced_clusters(scene)
    unique = UniqueNames({name for name, shown in wanted.items() if name == shown})
    return {name: name if name == shown else unique.claim(shown) for name, shown in wanted.items()}


def _shown_nodes(scene: Scene, names: Mapping[str, str], fusions: Mapping[str, int]) -> Iterator[Node]:
    devices, tucked = shown_devices(scene, fusions), _tucked_away(scene)
    # Without any shape, TensorBoard gives every edge half its greatest width.
    no_shapes = () if any(node.shapes for node in scene.graph) else (Shape(None),)
    for node in scene.graph:
        added: dict[str, AttrValue] = {}
        if node.cluster is not None:
            added["_XlaCluster"] = cluster_title(node.cluster).replace(" ", "_")
        elif node.name in fusions:
            added["_XlaCluster"] = f"fusion_{fusions[node.name]}"
        if kernels := scene.kernels.get(node.name):
            added["_ngtf_ops" if scene.is_module else "_ngtf_kernels"] = ", ".join(
                node.origins if scene.is_module else [kernel.name for kernel in kernels]
            )
        if shapes := node.shapes or no_shapes:
            added["_output_shapes"] = shapes
        if node.name in tucked and node.op != _CONSTANT:
            added["_ngtf_op"] = node.op
        if notes := node_notes(scene, node):
            added["_ngtf_notes"] = "; ".join(notes)
        inputs = tuple([Edge(names[source], port) for source, port in node.inputs])
        attrs = {**node.attrs, **added} if added else node.attrs
        op, device = _CONSTANT if node.name in tucked else printable(node.op), devices[node.name]
        yield Node(names[node.name], op, inputs, attrs=attrs, device=device, time_us=node.time_us)
    if not scene.graph.nodes:
        yield Node("empty_graph", "NoOp")  # TensorBoard fails on a graph without nodes.


def _unattributed_nodes(scene: Scene, keep_scopes: bool, taken: Iterable[str]) -> Iterator[Node]:
    """Yield placeholder nodes for unattributed time, since TensorBoard has times only for nodes."""
    rests = unattributed_by_cluster(scene)
    unique = UniqueNames(set(taken))
    for cluster, time in rests.items():
        name = unique.claim(_safe(_scope(scene, cluster, keep_scopes) + "not_attributed"))
        note = "time in kernels that cannot be given to any node"
        yield Node(name, "UnattributedTime", attrs={"_ngtf_notes": note}, time_us=time)


def run_log(scene: Scene, keep_scopes: bool = False) -> Callable[[int, bool], bytes]:
    """Return a function that makes the event file, given its step and whether it replaces one with times."""
    fusions = fusion_numbers(scene)
    names = _shown_names(scene, keep_scopes, fusions)
    nodes = [*_shown_nodes(scene, names, fusions), *_unattributed_nodes(scene, keep_scopes, names.values())]
    return partial(event_file, wire_from_nodes(nodes), list(spans(nodes)))
