"""Everything on the page: the report, and a view of each pass of each graph."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from ngtf_viewer import progress
from ngtf_viewer.analysis.answers.report import GraphReport, Report
from ngtf_viewer.analysis.answers.story import Story, Storyteller
from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.analysis.provenance.history import OpenedPass
from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.exporters.page.chunks import store
from ngtf_viewer.exporters.page.modules import Counterpart, ModuleViews, counterparts, module_names
from ngtf_viewer.exporters.page.placements import placements
from ngtf_viewer.exporters.page.report_data import graph_lines, layer_of_nodes, layers_data, lines_data
from ngtf_viewer.exporters.page.view_data import Json, column, steps, view_data
from ngtf_viewer.exporters.palette import CHANGE_COLOURS, DIFFERS_COLOUR, FUSED_COLOUR, HUES, KERNEL_COLOURS
from ngtf_viewer.exporters.text.changes import diff_lines
from ngtf_viewer.model import Fate, FateKind, Pass
from ngtf_viewer.views.kernels import KIND_NAMES
from ngtf_viewer.views.pass_scenes import original_scene, pass_scene
from ngtf_viewer.views.scene import Scene
from ngtf_viewer.views.selection import changes_of
from ngtf_viewer.words import natural

if TYPE_CHECKING:
    from ngtf_viewer.analysis.tensors.compare import Comparison

COLOURS = {
    "hues": HUES,
    "changeColours": list(CHANGE_COLOURS.items()),
    "kernelColours": [(name, KERNEL_COLOURS[kind]) for kind, name in KIND_NAMES.items()],
    "fusedColour": FUSED_COLOUR,
    "differsColour": DIFFERS_COLOUR,
}


def without_path(message: str, path: str, title: str) -> str:
    """Replace the dump's path by its title, but not inside other words: the path may be just "."."""
    return re.sub(rf"(?<![\w./)-]){re.escape(path)}(?![\w.-])", lambda _: title, message)


class PageContent:
    """The manifest refers to `chunks` by position. The page unpacks each only when it needs it."""

    def __init__(
        self, report: Report, comparison: "Comparison | None", wanted: Pass | None, focus: str | None
    ) -> None:
        self._modules = ModuleViews(wanted, focus)
        self._report, self._comparison = report, comparison
        self.chunks: dict[bytes, int] = {}
        # The nodes of all views so far, which links can lead to, and the layers of the graph in hand.
        self._names: set[str] = set()
        self._layers: dict[str, str] = {}

    def _store(self, value: Any) -> int:
        return store(self.chunks, value)

    def manifest(self, title: str, start: dict[str, str]) -> Json:
        report, dump = self._report, self._report.dump
        # The graphs of most interest come first, while there is room for their instructions.
        made = {id(each): self._graph(each) for each in progress.counted(report.working_graphs, "graph")}
        graphs = [made.get(id(each)) or self._graph(each) for each in report.graphs]
        lines, errors = [], None
        if comparison := self._comparison:
            from ngtf_viewer.exporters.page.error_data import comparison_lines, errors_data

            lines = lines_data(lambda: comparison_lines(comparison), self._store, self._names)
            errors = self._store(errors_data(comparison, (each.findings for each in report.working_graphs)))
        for entry, each in zip(graphs, report.graphs, strict=True):
            own = lines_data(partial(graph_lines, report, each), self._store, self._names)
            entry |= {"report": self._store(own), "layers": self._store(layers_data(each))}
        return {
            "title": title,
            "comparison": lines,
            "warnings": [without_path(warning, dump.label, title) for warning in dump.warnings],
            "omissions": self._modules.omissions,
            "graphs": graphs,
            "mainGraph": report.working_graphs[0].findings.compiled.id,
            "start": start,
            "errors": errors,
        } | COLOURS

    def _graph(self, graph: GraphReport) -> Json:
        findings, self._layers = graph.findings, layer_of_nodes(graph)
        self._names.update(*(entry.graph.nodes for entry in findings.history))
        compiled, passes = findings.compiled, findings.history
        # The panel lists an op's kernels as links.
        stories = Storyteller(findings, lists_kernels=False).tell_all()
        # By identity, since all the passes of a node share one story.
        distinct = {id(story): story for told in stories for story in told.values()}
        texts: dict[Any, int] = {}
        numbers = {key: texts.setdefault(_story(story), len(texts)) for key, story in distinct.items()}
        views, own = [], compiled.original if findings.has_own_graph else None
        for entry, told in zip(progress.counted(passes, "pass"), stories, strict=True):
            story_numbers = {name: numbers[id(story)] for name, story in told.items()}
            scene = original_scene([findings]) if entry.pass_ is own else pass_scene(findings, entry.pass_)
            views.append(self._view(findings, scene, entry, story_numbers))
        for _, facts in sorted(compiled.clusters.items(), key=lambda pair: natural(pair[0])):
            if facts.compiled and not facts.passes and facts.compiled.try_graph(findings.dump.warn):
                views.append(self._view(findings, pass_scene(findings, facts.compiled), None, {}))
        views += [
            self._view(findings, scene, None, {}, fused) for scene, fused in self._modules.scenes(findings)
        ]
        trace = findings.trace if passes[0].pass_ is compiled.original else None
        order = [entry.pass_ for entry in passes]
        return {
            "id": compiled.id,
            "purpose": findings.purpose,
            "views": views,
            "mainView": order.index(own or compiled.final),
            "finalView": order.index(compiled.final),
            "modules": list(module_names(findings).items()),
            "passCount": len(passes),
            "stories": self._store(list(texts)),
            "renames": self._store([_renames(entry) for entry in passes]),
            "traced": self._store(traced_targets(trace.fates)) if trace else None,
        }

    def _view(
        self,
        findings: Findings,
        scene: Scene,
        entry: OpenedPass | None,
        stories: dict[str, int],
        fused: Sequence[str] = (),
    ) -> Json:
        try:
            names, structure, details = view_data(scene, fused)
        except NgtfViewerError as error:
            findings.dump.warn(f"{error}; the fusions of {scene.title} stay closed")
            names, structure, details = view_data(scene)
        self._names.update(names)
        structure["placements"] = placements(findings, scene, names)
        structure["layers"] = None if scene.is_module else column(map(self._layers.get, names))
        members = {name for _, absorbed in details["absorbed"] for name in absorbed}
        details["plainMembers"] = sorted(members - self._names)
        linked = dict(counterparts(findings, scene))
        distinct: dict[Counterpart, int] = {}
        rows = [[distinct.setdefault(each, len(distinct)) for each in linked.get(name, ())] for name in names]
        details["counterparts"] = {"values": list(distinct), "rows": rows if linked else []}
        diff = entry.diff if entry else None
        changes = {} if diff is None else changes_of(diff)
        if diff and entry and entry.pass_ is findings.compiled.final and not findings.has_own_graph:
            # The page opens here, and its colours already show which nodes were put in a cluster.
            for name, found in diff.changed.items():
                if changes[name] == "changed" and all(each.kind == "moved" for each in found):
                    del changes[name]
        numbers = [stories.get(name, -1) for name in names]
        return {
            "name": entry.pass_.name if entry else scene.title,
            "structure": self._store(structure),
            "details": self._store(details),
            "changes": self._store(column(map(changes.get, names))),
            "storySteps": self._store(steps(numbers)),
            "diff": [] if diff is None else lines_data(partial(diff_lines, diff, brief=True), self._store),
        }


def _story(story: Story) -> tuple[str, tuple[tuple[str, str], ...]]:
    return story.ending, tuple(story.events)


def traced_targets(fates: Mapping[str, Fate]) -> list[tuple[str, tuple[str, ...]]]:
    """Return the later nodes that do each node's work, unless that is just the node of the same name."""
    return [
        (name, fate.targets)
        for name, fate in fates.items()
        if fate.targets != (name,) and fate.kind is not FateKind.UNKNOWN
    ]


def _renames(entry: OpenedPass) -> list[tuple[str, str]]:
    """The nodes that go on under another name, so that a selection can follow them."""
    fates = {} if entry.diff is None else entry.diff.fates
    return [(name, fate.target) for name, fate in fates.items() if fate.target and fate.target != name]
