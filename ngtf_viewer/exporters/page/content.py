"""Everything on the page: the report, and a view of each pass of each graph."""

import gzip
import json
import re
from typing import TYPE_CHECKING, Any

from ngtf_viewer.analysis.history import Step, history
from ngtf_viewer.analysis.report import Report
from ngtf_viewer.analysis.scene import Scene, pass_scene
from ngtf_viewer.analysis.selection import changes_of
from ngtf_viewer.analysis.story import Story, Storyteller
from ngtf_viewer.analysis.study import Study
from ngtf_viewer.exporters.change_text import diff_lines
from ngtf_viewer.exporters.lines import Line
from ngtf_viewer.exporters.page.view_data import Json, column, steps, view_data
from ngtf_viewer.exporters.palette import CHANGE_COLOURS, HUES
from ngtf_viewer.exporters.report_text import report_lines

if TYPE_CHECKING:
    from ngtf_viewer.analysis.compare import Comparison


def _lines(lines: list[Line]) -> list[Json]:
    return [line._replace(text=line.text.removesuffix("; --all lists them"))._asdict() for line in lines]


def _without_path(message: str, path: str, title: str) -> str:
    """Only where the path stands whole: one such as "." is also a part of other words."""
    return re.sub(rf"(?<![\w./)-]){re.escape(path)}(?![\w.-])", lambda _: title, message)


class PageContent:
    """The manifest refers to `chunks` by position. The page unpacks each only when it needs it."""

    def __init__(self, report: Report, comparison: "Comparison | None") -> None:
        self._report, self._comparison = report, comparison
        self.chunks: dict[bytes, int] = {}

    def _store(self, value: Any) -> int:
        """Passes that changed nothing give equal chunks, which are stored once."""
        packed = gzip.compress(json.dumps(value, separators=(",", ":")).encode(), compresslevel=6, mtime=0)
        return self.chunks.setdefault(packed, len(self.chunks))

    def manifest(self, title: str, start: dict[str, str]) -> Json:
        report, dump = self._report, self._report.dump
        graphs = [self._graph(each.study) for each in report.graphs]
        lines, errors = report_lines(report), None
        if self._comparison:
            from ngtf_viewer.exporters.compare_text import compare_verdict

            lines = compare_verdict(self._comparison) + lines
            # JSON has no infinity.
            rows = self._comparison.rows
            errors = self._store(
                [[r.node, min(r.errors.relative if r.errors else 1e99, 1e99), r.agrees] for r in rows]
            )
        return {
            "title": title,
            "report": _lines(lines),
            "warnings": [_without_path(warning, dump.label, title) for warning in dump.warnings],
            "graphs": graphs,
            "mainGraph": report.working_graphs[-1].study.compiled.id,
            "start": start,
            "errors": errors,
            "hues": HUES,
            "changeColours": list(CHANGE_COLOURS.items()),
        }

    def _graph(self, study: Study) -> Json:
        compiled, passes = study.compiled, history(study)
        stories = Storyteller(study, passes).tell_all()
        # By identity, since all the passes of a node share one story.
        distinct = {id(story): story for told in stories for story in told.values()}
        texts: dict[Any, int] = {}
        numbers = {key: texts.setdefault(_story(story), len(texts)) for key, story in distinct.items()}
        views = []
        for step, told in zip(passes, stories, strict=True):
            story_numbers = {name: numbers[id(story)] for name, story in told.items()}
            views.append(self._view(pass_scene(study, step.stage), step, story_numbers))
        for facts in compiled.clusters.values():
            if facts.compiled and facts.compiled.try_graph(study.dump.warn):
                views.append(self._view(pass_scene(study, facts.compiled), None, {}))
        stages = [step.stage for step in passes]
        return {
            "id": compiled.id,
            "purpose": study.purpose,
            "views": views,
            "mainView": stages.index(study.main_stage),
            "finalView": stages.index(compiled.final),
            "passCount": len(passes),
            "stories": self._store(list(texts)),
            "renames": self._store([_renames(step) for step in passes]),
        }

    def _view(self, scene: Scene, step: Step | None, stories: dict[str, int]) -> Json:
        names, structure, details = view_data(scene)
        diff = step.diff if step else None
        changes = {} if diff is None else changes_of(diff)
        numbers = [stories.get(name, -1) for name in names]
        return {
            "name": step.stage.name if step else scene.title,
            "structure": self._store(structure),
            "details": self._store(details),
            "changes": self._store(column(map(changes.get, names))),
            "storySteps": self._store(steps(numbers)),
            "diff": [] if diff is None else _lines(diff_lines(diff, brief=True)),
        }


def _story(story: Story) -> tuple[str, tuple[tuple[str, str], ...]]:
    return story.ending, tuple(story.events)


def _renames(step: Step) -> list[tuple[str, str]]:
    """The nodes that go on under another name, so that a selection can follow them."""
    fates = {} if step.diff is None else step.diff.fates
    return [(name, fate.target) for name, fate in fates.items() if fate.target and fate.target != name]
