"""The answers of `report`, `why`, `diff` and `compare`, each as lines and as JSON."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from ngtf_viewer.analysis.diff import Diff
from ngtf_viewer.analysis.history import diff_passes, history
from ngtf_viewer.analysis.report import failed_gates, make_report
from ngtf_viewer.analysis.story import Storyteller, find_names
from ngtf_viewer.api.inputs import Location, Opened
from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.exporters import change_text, json_output
from ngtf_viewer.exporters.lines import Line
from ngtf_viewer.exporters.report_text import report_lines
from ngtf_viewer.files.folder import open_path
from ngtf_viewer.model import Graph
from ngtf_viewer.words import plural, some

if TYPE_CHECKING:
    from ngtf_viewer.analysis.compare import Comparison


class Answer(NamedTuple):
    """`lines` takes whether to be brief. `faults` are failed gates."""

    lines: Callable[[bool], list[Line]]
    json: Callable[[], dict[str, Any]]
    faults: tuple[str, ...] = ()
    differs: bool = False


def report(
    opened: Opened, graph: str | None, min_coverage: float | None = None, max_clusters: int | None = None
) -> Answer:
    found = make_report(opened.studies(graph))
    faults = tuple(failed_gates(found, min_coverage, max_clusters))
    return Answer(lambda brief: report_lines(found, brief), lambda: json_output.report_json(found), faults)


def why(opened: Opened, query: str, graph: str | None) -> Answer:
    tellers = [Storyteller(study, history(study)) for study in opened.studies(graph)]
    known = [teller.names() for teller in tellers]
    everything = {name: None for each in known for name in each}
    members = [] if query in everything else [name for teller in tellers for name in teller.members(query)]
    names = members or find_names(query, everything, opened.dump.label)
    stories = [
        teller.tell(name) for name in names for teller, has in zip(tellers, known, strict=True) if name in has
    ]
    return Answer(
        lambda brief: change_text.story_lines(stories, len(tellers) > 1, brief),
        lambda: json_output.why_json(stories),
    )


def passes(opened: Opened, graph: str | None) -> Answer:
    histories = [(study, history(study, with_prelude=True)) for study in opened.studies(graph)]
    if all(len(steps) < 2 for _, steps in histories):
        raise NgtfViewerError(
            f"{opened.dump.label}: has only one pass; name a second graph or dump to compare it with"
        )
    return Answer(
        lambda brief: [line for each in histories for line in change_text.history_lines(*each)],
        lambda: json_output.history_json((study.compiled.id, steps) for study, steps in histories),
    )


def difference(before: Opened, after: Opened | None, graph: str | None, stage: str | None) -> Diff:
    """Between two dumps; or within one, what a pass did, and by default what all did together."""
    if after is not None:
        return diff_passes(_chosen(before, graph, stage), _chosen(after, graph, stage), after.dump.warn)
    compiled = before.dump.find_graph(graph)
    stages = compiled.stages()
    last = compiled.find_pass(stage) if stage else compiled.final
    if last not in stages[1:]:
        raise NgtfViewerError(
            f"{before.dump.label}: no pass comes before {last.name}, so there is nothing to compare"
        )
    first = stages[stages.index(last) - 1] if stage else stages[0]
    return diff_passes(first.graph, last.graph, before.dump.warn)


def _chosen(opened: Opened, graph: str | None, stage: str | None) -> Graph:
    """A single file beside a dump has no graphs and passes to choose from."""
    graphs = opened.dump.graphs
    if len(graphs) == 1 and len(graphs[0].stages()) == 1:
        return graphs[0].final.graph
    compiled = opened.dump.find_graph(graph)
    return (compiled.find_pass(stage) if stage else compiled.final).graph


def changes(diff: Diff) -> Answer:
    return Answer(lambda brief: change_text.diff_lines(diff, brief), lambda: json_output.diff_json(diff))


def comparison(
    runs: list[Location], on: Opened | None, graph: str | None, rtol: float, atol: float
) -> "Comparison":
    # These import NumPy, which the other commands do without.
    from ngtf_viewer.analysis.compare import compare
    from ngtf_viewer.analysis.tensor_places import best_locator
    from ngtf_viewer.loaders.tensors import read_tensors

    tensors = [read_tensors(open_path(run)) for run in runs]
    if all(
        os.fspath(run).endswith(".npy") and len(found) == 1 for run, found in zip(runs, tensors, strict=True)
    ):
        # Two single arrays are meant for each other, whatever their names.
        tensors = [[tensors[0][0]._replace(load=found[0].load)] for found in tensors]
    locator = best_locator(on.studies(graph) if on else [], [tensor for run in tensors for tensor in run])
    found = compare(tensors, locator, rtol, atol)
    if not found.rows:
        examples = " and ".join(names[0] for names in found.unpaired)
        raise NgtfViewerError(
            f"{runs[0]} and {runs[-1]} have no tensor in common; their names are like {examples}"
        )
    if on and (lost := [row.name for row in found.rows if row.node not in locator.nodes]):
        on.dump.warn(f"{on.dump.label}: has no node for {plural(len(lost), 'tensor')} ({some(lost)})")
    return found


def tensors(found: "Comparison") -> Answer:
    from ngtf_viewer.exporters.compare_text import compare_lines

    differs = found.first_divergence is not None
    return Answer(
        lambda brief: compare_lines(found, brief), lambda: json_output.compare_json(found), differs=differs
    )
