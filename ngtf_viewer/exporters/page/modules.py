"""Chooses how much of the modules a page can hold, and links ops and kernels to each other."""

from collections import ChainMap
from collections.abc import Iterator
from functools import cache
from itertools import chain

from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.model import Kernel, Pass
from ngtf_viewer.views.fused_bodies import size_of_bodies
from ngtf_viewer.views.kernels import describe_kind
from ngtf_viewer.views.pass_scenes import pass_scene
from ngtf_viewer.views.scene import Scene

# The instructions that a page takes beyond the kernels themselves. This many need about two seconds.
_ROOM = 20_000
# A module has about this many instructions for each of its kernels.
_INSTRUCTIONS_PER_KERNEL = 10

# A node of another view: that view's name, the node's name, its label and a note.
# Without a view, it is in the user's graph. A kernel in which an op does no work also has a flag.
Counterpart = tuple[str | None, str, str, str] | tuple[str | None, str, str, str, bool]


class ModuleViews:
    """Chooses the passes and fusion bodies that fit on the page.

    The `wanted` pass is always included, and the kernel in `focus` always opens.
    """

    def __init__(self, wanted: Pass | None, focus: str | None) -> None:
        self._wanted, self._focus, self._room = wanted, focus, _ROOM
        # What was left out, each with the command that draws it.
        self.omissions: list[str] = []

    def scenes(self, findings: Findings) -> list[tuple[Scene, list[str]]]:
        """Return the scene of each pass that fits, with the fused nodes to open in it."""
        compiled, passes = findings.compiled, findings.compiled.module_passes()
        command = f"ngtf-viewer view DUMP --graph {compiled.id} --pass"
        last = [facts.compiled for facts in compiled.clusters.values()]
        found, left_out = {}, []
        for name, (cluster, pass_) in sorted(passes.items(), key=lambda each: each[1][1] not in last):
            is_needed = pass_ in last or pass_ is self._wanted
            if (
                not is_needed
                and _INSTRUCTIONS_PER_KERNEL * len(compiled.clusters[cluster].kernels) >= self._room
            ):
                left_out.append(name)
            elif pass_.try_graph(findings.dump.warn):
                scene = pass_scene(findings, pass_)
                size = size_of_bodies(scene.graph)
                if size and size > self._room:
                    found[name] = scene, [node.name for node in scene.graph if node.name == self._focus]
                    self.omissions.append(
                        f"To stay small, this page leaves out the instructions inside the fusions of {name}. "
                        f"This shows those of one: {command} {name} --focus KERNEL"
                    )
                else:
                    found[name], self._room = (scene, list(scene.graph.nodes)), self._room - size
                self._room -= len(scene.graph.nodes)
        if left_out:
            others = f" and {len(left_out) - 1:,} more" * (len(left_out) > 1)
            self.omissions.append(
                f"To stay small, this page leaves out the pass {left_out[0]}{others} of graph {compiled.id}. "
                f"This shows it: {command} {left_out[0]}"
            )
        return [found[name] for name in passes if name in found]


def module_names(findings: Findings) -> dict[str, str]:
    """Return the name of the view that has each cluster's kernels."""
    clusters, passes = findings.compiled.clusters, findings.compiled.module_passes()
    return {cluster: name for name, (cluster, pass_) in passes.items() if pass_ is clusters[cluster].compiled}


def counterparts(findings: Findings, scene: Scene) -> Iterator[tuple[str, list[Counterpart]]]:
    """Yield each op with its kernels, or in a compiled cluster each node with the user's ops."""
    graphs = {facts.compiled.name: id for id, facts in findings.compiled.clusters.items() if facts.compiled}
    if not scene.is_module and scene.title not in graphs:
        views = module_names(findings)
        everything = (each for kernels in scene.cluster_kernels.values() for each in kernels)
        links = {id(k): (views.get(k.cluster or ""), k.name, k.name, describe_kind(k)) for k in everything}
        for name, kernels in scene.kernels.items():
            yield name, [(*links[id(e)], True) if name in e.idle_origins else links[id(e)] for e in kernels]
        return
    traced = {(each.cluster, each.name): each for each in findings.kernels}
    known = ChainMap(findings.graph.nodes, findings.users_graph.nodes)

    @cache
    def link(name: str) -> Counterpart | None:
        return (None, op.name, op.label, op.source or "") if (op := known.get(name)) else None

    for node in scene.graph:
        if not scene.is_module:
            kernel = traced.get((graphs[scene.title], node.name))
            names = kernel.origins if kernel and kernel.origins else node.origins
        elif outer := scene.enclosing_kernels.get(node.name):
            kernels = [traced[k.cluster, k.name] for k in scene.kernels.get(outer, ())]
            names = tuple(op for op in node.origins if any(_names_op(each, op) for each in kernels))
        else:
            kernels = [traced[k.cluster, k.name] for k in scene.kernels.get(node.name, ())]
            names = tuple(chain.from_iterable(each.origins for each in kernels)) or node.origins
        if links_to_ops := list(filter(None, map(link, names))):
            yield node.name, links_to_ops


def _names_op(kernel: Kernel, name: str) -> bool:
    """Return whether a name in the kernel's instructions means that op. Several ops may share a name."""
    return name in kernel.origins and set(kernel.written_origins) == set(kernel.origins)
