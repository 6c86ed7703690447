"""Scenes as TensorBoard runs."""

import re
from collections.abc import Iterator, Mapping

from ngtf_viewer.analysis.traversal import topological
from ngtf_viewer.formats.graphdef.events import event_file
from ngtf_viewer.formats.graphdef.from_model import wire_from_nodes
from ngtf_viewer.model import AttrValue, Edge, Node, cluster_title, scope_of
from ngtf_viewer.views.drawing import node_notes
from ngtf_viewer.views.kernels import KIND_NAMES, leading_kind
from ngtf_viewer.views.scene import Scene
from ngtf_viewer.words import UniqueNames, natural, printable

# TensorBoard's page keeps names in plain JavaScript objects, which already have most of these keys.
_RESERVED = re.compile(
    r"(?<![^/])(?=(?:__root__|__proto__|constructor|to(?:Locale)?String|valueOf|hasOwnProperty|isPrototypeOf"
    r"|propertyIsEnumerable|__(?:define|lookup)[GS]etter__|)(?![^/])|__function_library__|\^)"
)


def _safe(name: str) -> str:
    return _RESERVED.sub("n_", printable(name).replace(":", "_"))


def _shown_names(scene: Scene, keep_scopes: bool) -> dict[str, str]:
    wanted, owners = {}, dict[str, Node]()
    for node in sorted(scene.graph, key=lambda node: scene.is_unneeded(node.name)):
        owners.setdefault(node.label, node)
    for node in scene.graph:
        scope = "" if keep_scopes or scene.is_one_function or node.cluster is None else scope_of(node.cluster)
        # A label that several nodes have goes to the first that runs, and the others keep their full names.
        wanted[node.name] = _safe(scope + (node.label if owners[node.label] is node else node.name))
    unique = UniqueNames({name for name, shown in wanted.items() if name == shown})
    return {name: name if name == shown else unique.claim(shown) for name, shown in wanted.items()}


def _shown_nodes(scene: Scene, names: Mapping[str, str]) -> Iterator[Node]:
    clusters = sorted({node.cluster for node in scene.graph if node.cluster is not None}, key=natural)
    # The legend of "Color by device" lists only names of this form.
    devices = {each: f"/device:CLUSTER:{each if each.isdigit() else n}" for n, each in enumerate(clusters)}
    has_host = scene.has_host and not scene.is_one_function
    for node in scene.graph:
        added: dict[str, AttrValue] = {}
        device = node.device or ("/device:CPU:0" if has_host and not scene.is_gone(node.name) else "")
        if node.cluster is not None:
            added["_XlaCluster"], device = (
                cluster_title(node.cluster).replace(" ", "_"),
                devices[node.cluster],
            )
        if (kind := leading_kind(scene.kernels_of(node.name))) and (scene.is_module or scene.is_one_function):
            device = f"/device:{KIND_NAMES[kind].upper().replace(' ', '_')}:0"
        if kernels := scene.kernels.get(node.name):
            added["_ngtf_ops" if scene.is_module else "_ngtf_kernels"] = ", ".join(
                node.origins if scene.is_module else [kernel.name for kernel in kernels]
            )
        if node.shapes:
            added["_output_shapes"] = node.shapes
        if notes := node_notes(scene, node):
            added["_ngtf_notes"] = "; ".join(notes)
        inputs = tuple([Edge(names[source], port) for source, port in node.inputs])
        attrs = {**node.attrs, **added} if added else node.attrs
        yield Node(names[node.name], printable(node.op), inputs, attrs=attrs, device=device)
    if not scene.graph.nodes:
        yield Node("empty_graph", "NoOp")  # TensorBoard fails on a graph without nodes.


def _timeline(scene: Scene, names: Mapping[str, str]) -> dict[str, tuple[int, int]]:
    """A group shows the time from its first start to its last end, so members are laid end to end."""
    if not scene.cluster_times_us and all(node.time_us is None for node in scene.graph):
        return {}
    members: dict[str | None, list[Node]] = {}
    for node in topological(scene.graph):
        members.setdefault(node.cluster, []).append(node)
    spans, clock = {}, 1
    for cluster, nodes in members.items():
        timed = [node for node in nodes if node.time_us]
        untraced = scene.cluster_times_us.get(cluster or "", 0) - sum(node.time_us or 0 for node in timed)
        if untraced > 0:
            # Time that belongs to no known node becomes a gap, between markers if need be.
            ends = [node for node in nodes if not node.time_us]
            timed = ends[:1] + timed + ends[1:][-1:]
        for index, node in enumerate(timed):
            if untraced > 0 and index == len(timed) - 1 and index:
                clock += round(untraced)
            length = round(node.time_us or (untraced if len(timed) == 1 else 0))
            spans[names[node.name]] = clock, length
            clock += length
    return spans


def run_log(scene: Scene, keep_scopes: bool = False) -> bytes:
    names = _shown_names(scene, keep_scopes)
    return event_file(wire_from_nodes(_shown_nodes(scene, names)), _timeline(scene, names))
