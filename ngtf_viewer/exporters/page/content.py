"""Everything on the page: the report, and a view of each pass of each graph."""

import gzip
import json
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ngtf_viewer.analysis.answers.report import Report
from ngtf_viewer.analysis.answers.story import Story, Storyteller
from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.analysis.provenance.history import OpenedPass
from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.exporters.page.modules import Counterpart, ModuleViews, counterparts, module_names
from ngtf_viewer.exporters.page.view_data import Json, column, steps, view_data
from ngtf_viewer.exporters.palette import CHANGE_COLOURS, DIFFERS_COLOUR, HUES, KERNEL_COLOURS
from ngtf_viewer.exporters.text.changes import diff_lines
from ngtf_viewer.exporters.text.lines import Line
from ngtf_viewer.exporters.text.report import report_lines
from ngtf_viewer.model import Pass
from ngtf_viewer.views.kernels import KIND_NAMES
from ngtf_viewer.views.pass_scenes import pass_scene
from ngtf_viewer.views.scene import Scene
from ngtf_viewer.views.selection import changes_of

if TYPE_CHECKING:
    from ngtf_viewer.analysis.tensors.compare import Comparison


def _lines(lines: list[Line]) -> list[Json]:
    return [line._replace(text=line.text.removesuffix("; --all lists them"))._asdict() for line in lines]


def _without_path(message: str, path: str, title: str) -> str:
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

    def _store(self, value: Any) -> int:
        """Return the position of a value's chunk. Passes that changed nothing share theirs."""
        packed = gzip.compress(json.dumps(value, separators=(",", ":")).encode(), compresslevel=6, mtime=0)
        return self.chunks.setdefault(packed, len(self.chunks))

    def manifest(self, title: str, start: dict[str, str]) -> Json:
        report, dump = self._report, self._report.dump
        # The graphs of most interest come first, while there is room for their instructions.
        made = {id(each): self._graph(each.findings) for each in report.working_graphs}
        graphs = [made.get(id(each)) or self._graph(each.findings) for each in report.graphs]
        lines, errors = report_lines(report), None
        if self._comparison:
            from ngtf_viewer.exporters.text.compare import compare_verdict

            lines = compare_verdict(self._comparison) + lines
            # JSON has no infinity.
            rows = self._comparison.rows
            errors = self._store(
                [[r.node, min(r.errors.relative if r.errors else 1e99, 1e99), r.agrees] for r in rows]
            )
        return {
            "title": title,
            "report": _lines(lines),
            "warnings": [_without_path(warning, dump.label, title) for warning in dump.warnings]
            + self._modules.omissions,
            "graphs": graphs,
            "mainGraph": report.working_graphs[0].findings.compiled.id,
            "start": start,
            "errors": errors,
            "hues": HUES,
            "changeColours": list(CHANGE_COLOURS.items()),
            "kernelColours": [(name, KERNEL_COLOURS[kind]) for kind, name in KIND_NAMES.items()],
            "differsColour": DIFFERS_COLOUR,
        }

    def _graph(self, findings: Findings) -> Json:
        compiled, passes = findings.compiled, findings.history
        # The panel lists an op's kernels as links.
        stories = Storyteller(findings, lists_kernels=False).tell_all()
        # By identity, since all the passes of a node share one story.
        distinct = {id(story): story for told in stories for story in told.values()}
        texts: dict[Any, int] = {}
        numbers = {key: texts.setdefault(_story(story), len(texts)) for key, story in distinct.items()}
        views = []
        for entry, told in zip(passes, stories, strict=True):
            story_numbers = {name: numbers[id(story)] for name, story in told.items()}
            views.append(self._view(findings, pass_scene(findings, entry.pass_), entry, story_numbers))
        for facts in compiled.clusters.values():
            if facts.compiled and not facts.passes and facts.compiled.try_graph(findings.dump.warn):
                views.append(self._view(findings, pass_scene(findings, facts.compiled), None, {}))
        views += [
            self._view(findings, scene, None, {}, fused) for scene, fused in self._modules.scenes(findings)
        ]
        order = [entry.pass_ for entry in passes]
        return {
            "id": compiled.id,
            "purpose": findings.purpose,
            "views": views,
            "mainView": order.index(findings.main_pass),
            "finalView": order.index(compiled.final),
            "modules": list(module_names(findings).items()),
            "passCount": len(passes),
            "stories": self._store(list(texts)),
            "renames": self._store([_renames(entry) for entry in passes]),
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
        linked = dict(counterparts(findings, scene))
        distinct: dict[Counterpart, int] = {}
        rows = [[distinct.setdefault(each, len(distinct)) for each in linked.get(name, ())] for name in names]
        details["counterparts"] = {"values": list(distinct), "rows": rows if linked else []}
        diff = entry.diff if entry else None
        changes = {} if diff is None else changes_of(diff)
        numbers = [stories.get(name, -1) for name in names]
        return {
            "name": entry.pass_.name if entry else scene.title,
            "structure": self._store(structure),
            "details": self._store(details),
            "changes": self._store(column(map(changes.get, names))),
            "storySteps": self._store(steps(numbers)),
            "diff": [] if diff is None else _lines(diff_lines(diff, brief=True)),
        }


def _story(story: Story) -> tuple[str, tuple[tuple[str, str], ...]]:
    return story.ending, tuple(story.events)


def _renames(entry: OpenedPass) -> list[tuple[str, str]]:
    """The nodes that go on under another name, so that a selection can follow them."""
    fates = {} if entry.diff is None else entry.diff.fates
    return [(name, fate.target) for name, fate in fates.items() if fate.target and fate.target != name]
