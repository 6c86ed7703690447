"""Everything on the page: the report, and a view of each pass of each graph."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise, repeat
from typing import TYPE_CHECKING, Any

from ngtf_viewer import progress
from ngtf_viewer.analysis.advice.ranking import advice_on
from ngtf_viewer.analysis.answers.report import GraphReport, Report
from ngtf_viewer.analysis.answers.versions import version_notes
from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.analysis.provenance.diff import Diff
from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.exporters.page.chunks import store
from ngtf_viewer.exporters.page.columns import Json, column, steps
from ngtf_viewer.exporters.page.details_data import details_data
from ngtf_viewer.exporters.page.modules import Counterpart, ModuleViews, counterparts, module_names
from ngtf_viewer.exporters.page.placements import placements
from ngtf_viewer.exporters.page.report_data import fused_layers, graph_report, layer_of_nodes, layers_data
from ngtf_viewer.exporters.page.rows_data import rows_data
from ngtf_viewer.exporters.page.steps import Step, added_by_runtime, pass_steps, renames
from ngtf_viewer.exporters.page.stories import numbered_stories
from ngtf_viewer.exporters.page.view_data import ViewData, layer_view_data, view_data
from ngtf_viewer.exporters.palette import (
    CHANGE_COLOURS,
    DIFFERS_COLOUR,
    FUSED_COLOUR,
    HEAT_CURVE,
    HEAT_RAMP,
    HOT_SHARE,
    HUES,
    KERNEL_COLOURS,
)
from ngtf_viewer.exporters.text.changes import diff_blocks
from ngtf_viewer.model import Fate, FateKind, Pass
from ngtf_viewer.privacy import public_message
from ngtf_viewer.views.kernels import KIND_NAMES
from ngtf_viewer.views.layers.outline import layer_outline
from ngtf_viewer.views.pass_scenes import original_scene, pass_scene, written_scene
from ngtf_viewer.views.scene import Scene, looks_the_same
from ngtf_viewer.views.selection import changes_of
from ngtf_viewer.words import natural, plain

if TYPE_CHECKING:
    from ngtf_viewer.analysis.tensors.compare import Comparison

# A larger graph is not stored a second time by cluster, since the final pass shows the same chain.
_MAX_REGROUPED = 10_000
_MAX_SETUP_LAYERS = 1_000
COLOURS = {
    "hues": HUES,
    "changeColours": list(CHANGE_COLOURS.items()),
    "kernelColours": [(name, KERNEL_COLOURS[kind]) for kind, name in KIND_NAMES.items()],
    "fusedColour": FUSED_COLOUR,
    "heat": {"ramp": HEAT_RAMP, "hotShare": HOT_SHARE, "curve": HEAT_CURVE},
    "differsColour": DIFFERS_COLOUR,
}


def without_path(message: str, path: str, title: str) -> str:
    """Replace the dump's path by its title, but not inside other words: the path may be just "."."""
    return re.sub(rf"(?<![\w./)-]){re.escape(public_message(path))}(?![\w.-])", lambda _: title, message)


class PageContent:
    """Builds the page's manifest, and the `chunks` that it refers to by index and unpacks on demand."""

    def __init__(
        self,
        report: Report,
        comparison: "Comparison | None",
        wanted: Pass | None,
        focus: str | None,
        omissions: Sequence[str] = (),
    ) -> None:
        self._modules, self._omissions = ModuleViews(wanted, focus), omissions
        self._report, self._comparison = report, comparison
        self._versions = version_notes(report.dump.graphs)
        self.chunks: dict[bytes, int] = {}
        # The nodes of all views so far, which links can lead to, and the layers of the graph in hand.
        self._names: set[str] = set()
        self._layers: dict[str, str] = {}
        # The view made last, which the next pass takes over if it would look the same.
        self._last: tuple[Scene, ViewData, int] | None = None

    def _store(self, value: Any) -> int:
        return store(self.chunks, value)

    def manifest(self, title: str, start: dict[str, str]) -> Json:
        report, dump = self._report, self._report.dump
        # The graphs of most interest come first, while there is room for their instructions.
        made = {id(each): self._graph(each) for each in progress.counted(report.working_graphs, "graph")}
        graphs = [made.get(id(each)) or self._graph(each) for each in report.graphs]
        lines, errors = [], None
        if comparison := self._comparison:
            from ngtf_viewer.exporters.page.error_data import comparison_blocks, errors_data

            lines = rows_data(comparison_blocks(comparison), self._store, self._names)
            errors = self._store(errors_data(comparison, (each.findings for each in report.working_graphs)))
        has_alarm = bool(comparison and comparison.first_divergence)
        for entry, each in zip(graphs, report.graphs, strict=True):
            own = rows_data(graph_report(report, each, has_alarm), self._store, self._names)
            entry |= {"report": self._store(own), "layers": self._store(layers_data(each))}
        return {
            "title": title,
            "comparison": lines,
            "warnings": [without_path(warning, dump.label, title) for warning in dump.warnings],
            "omissions": [*self._omissions, *self._modules.omissions],
            "graphs": graphs,
            "mainGraph": report.working_graphs[0].findings.compiled.id,
            "start": start,
            "errors": errors,
        } | COLOURS

    def _graph(self, graph: GraphReport) -> Json:
        findings, self._layers, self._last = graph.findings, layer_of_nodes(graph.findings), None
        compiled, passes = findings.compiled, list(pass_steps(findings))
        self._names.update(*(step.graph.nodes for step in passes))
        texts, stories = numbered_stories(findings)
        views, own = [], compiled.original if findings.has_own_graph else None
        for at, step in enumerate(progress.counted(passes, "pass")):
            pass_, told = step.entry.pass_, stories[step.index_in_history]
            if step.written:
                added = added_by_runtime(passes[at - 1], step) if at and step.entry.diff else set()
                views.append(self._view(findings, written_scene(findings, pass_), step, told, added=added))
            else:
                scene = original_scene([findings]) if pass_ is own else pass_scene(findings, pass_)
                is_main = pass_ is (own or compiled.final)
                views.append((self._main_view if is_main else self._view)(findings, scene, step, told))
        for _, facts in sorted(compiled.clusters.items(), key=lambda pair: natural(pair[0])):
            if facts.compiled and not facts.passes and facts.compiled.try_graph(findings.dump.warn):
                views.append(self._view(findings, pass_scene(findings, facts.compiled), None, {}))
        views += [
            self._view(findings, scene, None, {}, fused) for scene, fused in self._modules.scenes(findings)
        ]
        trace = findings.trace if passes[0].entry.pass_ is compiled.original else None
        order = [step.entry.pass_ for step in passes]
        purpose = [
            compiled.name or plain(findings.purpose),
            compiled.process,
            self._versions.get(compiled.id),
        ]
        return {
            "id": compiled.id,
            "purpose": ", ".join(filter(None, purpose)),
            "views": views,
            "mainView": order.index(own or compiled.final),
            "finalView": order.index(compiled.final),
            "modules": list(module_names(findings).items()),
            "passCount": len(passes),
            "stories": self._store(texts),
            "renames": self._store([[], *(renames(*pair) for pair in pairwise(passes))]),
            "traced": self._store(traced_targets(trace.fates)) if trace else None,
        }

    def _main_view(self, findings: Findings, scene: Scene, step: Step, stories: dict[str, int]) -> Json:
        """Return the view with which a graph opens, by layer. It may also be there as an outline of ops."""
        # A graph that only sets up has no forward pass to show, and a large one takes long to outline.
        is_idle = findings.is_setup and len(scene.graph.nodes) > _MAX_SETUP_LAYERS
        layers = not is_idle and layer_outline(scene, findings, advice_on(self._report, findings))
        if not layers:
            return self._view(findings, scene, step, stories)
        view = self._entry(findings, scene, step, stories, *self._stored(findings, layer_view_data(layers)))
        is_costly = len(scene.graph.nodes) > _MAX_REGROUPED and (findings.has_own_graph or not scene.has_host)
        if not (scene.is_one_function or is_costly):
            view["byCluster"] = self._view(findings, scene, step, stories)
        return view

    def _view(
        self,
        findings: Findings,
        scene: Scene,
        step: Step | None,
        stories: dict[str, int],
        fused: Sequence[str] = (),
        added: Collection[str] = (),
    ) -> Json:
        if not (self._last and not fused and looks_the_same(self._last[0], scene)):
            self._last = scene, *self._drawn(findings, scene, fused)
        _, drawn, structure = self._last
        drawn = drawn if fused else drawn._replace(scene=scene)
        return self._entry(findings, scene, step, stories, drawn, structure, added)

    def _entry(
        self,
        findings: Findings,
        scene: Scene,
        step: Step | None,
        stories: dict[str, int],
        drawn: ViewData,
        structure: int,
        added: Collection[str] = (),
    ) -> Json:
        names, details = drawn.names, details_data(drawn.scene, drawn.names)
        members = {name for _, held in details["absorbed"] + details["members"] for name in held}
        details["plainMembers"] = sorted(members - self._names)
        linked = dict(counterparts(findings, drawn.scene))
        distinct: dict[Counterpart, int] = {}
        listed = names if linked else []
        rows = [
            [distinct.setdefault(each, len(distinct)) for each in linked.get(name, ())] for name in listed
        ]
        details["counterparts"] = {"values": list(distinct), "rows": rows}
        entry = step.entry if step else None
        diff = entry.diff if entry else None
        is_first_shown = entry and entry.pass_ is findings.compiled.final and not findings.has_own_graph
        changes = {} if diff is None else _badges(diff, bool(is_first_shown))
        changes |= dict.fromkeys(added, "added")
        return {
            "name": step.name if step else scene.title,
            "structure": structure,
            "details": self._store(details),
            "changes": self._store(column(map(changes.get, names))),
            "storySteps": self._store(steps(list(map(stories.get, names, repeat(-1))))),
            "diff": []
            if diff is None
            else rows_data(diff_blocks(diff, brief=True, mentions_weights=False), self._store),
        }

    def _drawn(self, findings: Findings, scene: Scene, fused: Sequence[str]) -> tuple[ViewData, int]:
        try:
            drawn = view_data(scene, fused)
        except NgtfViewerError as error:
            findings.dump.warn(f"{error}; the fusions of {scene.title} stay closed")
            drawn = view_data(scene)
        return self._stored(findings, drawn)

    def _stored(self, findings: Findings, drawn: ViewData) -> tuple[ViewData, int]:
        """Store what a view's pictures need."""
        scene = drawn.scene
        self._names.update(drawn.names)
        layers = None if scene.is_module else column(map(self._layers.get, drawn.names))
        added: Json = {"placements": placements(findings, scene, drawn.names), "layers": layers}
        if layers:
            added["fusedLayers"] = fused_layers(findings, drawn.names, set(layers["values"]))
        return drawn, self._store(drawn.structure | added)


def _badges(diff: Diff, is_first_shown: bool) -> dict[str, str]:
    """Return each changed node's badge. The first view has none for clustering, which colours show."""
    changes = changes_of(diff)
    if is_first_shown:
        for name, found in diff.changed.items():
            if changes[name] == "changed" and all(each.kind == "moved" for each in found):
                del changes[name]
    return changes


def traced_targets(fates: Mapping[str, Fate]) -> list[tuple[str, tuple[str, ...]]]:
    """Return the later nodes that do each node's work, unless that is just the node of the same name."""
    unknown = FateKind.UNKNOWN
    return [
        (name, targets)
        for name, (kind, targets, _) in fates.items()
        if targets != (name,) and kind is not unknown
    ]
