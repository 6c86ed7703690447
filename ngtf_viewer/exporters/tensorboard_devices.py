"""The device that each node is given in TensorBoard, whose colours and legend then tell where it runs."""

import os
import re
from collections.abc import Mapping

from ngtf_viewer.model import Node
from ngtf_viewer.views.kernels import KIND_NAMES, leading_kind
from ngtf_viewer.views.scene import Scene
from ngtf_viewer.words import natural

# The legend of "Color by device" lists only names of this form.
_LISTED = re.compile(r"device:[^:]+:\d+$")


def fusion_numbers(scene: Scene) -> dict[str, int]:
    """Return the number of each fused node and member, in a graph that has no clusters to colour it by."""
    if scene.has_host or scene.is_module:
        return {}
    nodes, fusions = scene.graph.nodes, enumerate(scene.fusions.items())
    # Only the user's own graph still has the members.
    members = ((n, (head, *(fusion.absorbed if scene.fates else ()))) for n, (head, fusion) in fusions)
    return {name: n for n, names in members for name in names if name in nodes}


def shown_devices(scene: Scene, fusions: Mapping[str, int]) -> dict[str, str]:
    clusters = sorted({node.cluster for node in scene.graph if node.cluster is not None}, key=natural)
    numbers = {each: each if each.isdigit() else n for n, each in enumerate(clusters)}
    is_all_on_host = scene.is_outside_on_host and not scene.is_traced
    has_host = scene.has_host and not scene.is_one_function

    def device_of(node: Node) -> str:
        if (kind := leading_kind(scene.kernels_of(node.name))) and (scene.is_module or scene.is_one_function):
            return f"/device:{KIND_NAMES[kind].upper().replace(' ', '_')}:0"
        if node.cluster is not None:
            return f"/device:CLUSTER:{numbers[node.cluster]}"
        if node.name in fusions and not scene.devices:
            return "/device:FUSED:0"
        is_on_host = has_host if is_all_on_host else node.name in scene.reasons
        is_shown = is_on_host and not scene.is_gone(node.name)
        return node.device or (f"/device:{scene.host_word.upper()}:0" if is_shown else "")

    return _with_whole_names({node.name: device_of(node) for node in scene.graph})


def _with_whole_names(devices: dict[str, str]) -> dict[str, str]:
    """The legend drops the letters that all its names start with, even in the middle of a word.

    If it would, one name loses its leading slash, so that they have none in common.
    """
    listed = sorted(filter(_LISTED.search, set(devices.values())))
    if len(listed) < 2 or os.path.commonprefix(listed).endswith(("/", "device:")):
        return devices
    return {name: each.removeprefix("/") if each == listed[0] else each for name, each in devices.items()}
