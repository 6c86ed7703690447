"""The answers of `report`, `why`, `diff` and `compare`, each as lines and as JSON."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from ngtf_viewer.analysis.answers.gates import Gates, failed_gates
from ngtf_viewer.analysis.answers.report import make_report
from ngtf_viewer.analysis.answers.search import find_names
from ngtf_viewer.analysis.answers.story import Storyteller
from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.analysis.provenance.diff import Diff
from ngtf_viewer.analysis.provenance.history import OpenedPass, diff_passes, history
from ngtf_viewer.api.inputs import LoadedDump, Location
from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.exporters import json_output
from ngtf_viewer.exporters.text import changes as change_text
from ngtf_viewer.exporters.text.lines import Line
from ngtf_viewer.exporters.text.report import report_lines
from ngtf_viewer.files.folder import open_path
from ngtf_viewer.files.source import open_source
from ngtf_viewer.loaders.baseline import read_baseline
from ngtf_viewer.model import Pass
from ngtf_viewer.words import plural, some

if TYPE_CHECKING:
    from ngtf_viewer.analysis.tensors.compare import Comparison


class Answer(NamedTuple):
    """`lines` takes whether to be brief. `faults` are failed gates."""

    lines: Callable[[bool], list[Line]]
    json: Callable[[], Mapping[str, object]]
    faults: tuple[str, ...] = ()
    differs: bool = False


def gates(
    min_coverage: float | None, max_clusters: int | None, required: tuple[str, ...], baseline: str | None
) -> Gates:
    return Gates(
        min_coverage,
        max_clusters,
        required,
        None if baseline is None else read_baseline(open_source(baseline)),
    )


def report(
    loaded: LoadedDump,
    graph: str | None,
    gates: Gates | None = None,
    by_layer: bool = False,
) -> Answer:
    found = make_report(loaded.all_findings(graph))
    faults = tuple(failed_gates(found, gates)) if gates else ()
    return Answer(
        lambda brief: report_lines(found, brief, by_layer), lambda: json_output.report_json(found), faults
    )


def why(loaded: LoadedDump, query: str, graph: str | None) -> Answer:
    graphs = loaded.all_findings(graph)
    tellers = list(map(Storyteller, graphs))
    known = [teller.nodes() for teller in tellers]
    everything = {name: node for each in known for name, node in each.items()}
    members = [] if query in everything else [name for teller in tellers for name in teller.members(query)]
    unneeded = {name for each in graphs for name in each.whole_graph.nodes if name not in each.graph.nodes}
    names = members or find_names(query, everything, loaded.dump.label, unneeded)
    stories = [
        teller.tell(name) for name in names for teller, has in zip(tellers, known, strict=True) if name in has
    ]
    return Answer(
        lambda brief: change_text.story_lines(stories, len(tellers) > 1, brief),
        lambda: json_output.why_json(stories),
    )


def passes(loaded: LoadedDump, graph: str | None) -> Answer:
    histories = [
        (findings, history(findings.compiled, loaded.opened, with_snapshots=True))
        for findings in loaded.all_findings(graph)
    ]
    if all(len(entries) < 2 for _, entries in histories):
        raise NgtfViewerError(
            f"{loaded.dump.label}: has only one pass; name a second graph or dump to compare it with"
        )
    return Answer(
        lambda brief: [line for each in histories for line in change_text.history_lines(*each)],
        lambda: json_output.history_json((findings.compiled.id, entries) for findings, entries in histories),
    )


def difference(
    before: LoadedDump, after: LoadedDump | None, graph: str | None, pass_name: str | None
) -> Diff:
    """Compare two dumps. Within one, compare a pass with the one before, or by default the first and last."""
    if after is not None:
        return _between_runs(before, after, graph, pass_name)
    compiled = before.findings(graph).compiled
    order = compiled.original_and_passes()
    last = compiled.find_pass(pass_name) if pass_name else compiled.final
    if last not in order[1:]:
        raise NgtfViewerError(
            f"{before.dump.label}: no pass comes before {last.name}, so there is nothing to compare"
        )
    first = order[order.index(last) - 1] if pass_name else order[0]
    return diff_passes(_opened(before, first), _opened(before, last))


def _opened(loaded: LoadedDump, pass_: Pass) -> OpenedPass:
    """Of a saved model, only what its signature needs is compared."""
    findings = next((each for each in loaded.all_findings() if each.compiled.final is pass_), None)
    return OpenedPass(pass_, findings.graph if findings else loaded.opened.get(pass_), None)


def _between_runs(before: LoadedDump, after: LoadedDump, graph: str | None, pass_name: str | None) -> Diff:
    sides = [(loaded, *_chosen(loaded, graph, pass_name)) for loaded in (before, after)]
    diff = diff_passes(*(_opened(loaded, pass_) for loaded, _, pass_ in sides))
    (_, old, first), (_, new, second) = sides
    if all(each.dump.makes_clusters for each in (old, new)) and (first, second) == (
        old.compiled.final,
        new.compiled.final,
    ):
        diff.verdicts = old.verdict, new.verdict
    return diff


def _chosen(loaded: LoadedDump, graph: str | None, pass_name: str | None) -> tuple[Findings, Pass]:
    """Find the graph and pass that the options name. They do not apply to a single file beside a dump."""
    graphs = loaded.dump.graphs
    if len(graphs) == 1 and len(graphs[0].original_and_passes()) == 1:
        return loaded.findings(), graphs[0].final
    findings = loaded.findings(graph)
    return findings, findings.compiled.find_pass(pass_name) if pass_name else findings.compiled.final


def changes(diff: Diff) -> Answer:
    return Answer(lambda brief: change_text.diff_lines(diff, brief), lambda: json_output.diff_json(diff))


def comparison(
    runs: Sequence[Location | Mapping[str, Any]],
    on: LoadedDump | None,
    graph: str | None,
    rtol: float,
    atol: float,
) -> "Comparison":
    # These import NumPy, which the other commands do without.
    from ngtf_viewer.analysis.tensors.compare import compare
    from ngtf_viewer.analysis.tensors.locating import best_locator
    from ngtf_viewer.loaders.tensors import read_tensors, tensors_of

    labels = [
        f"the dict {side}" if isinstance(run, Mapping) else os.fspath(run)
        for side, run in zip("ab", runs, strict=False)
    ]
    tensors = [
        tensors_of(run, label) if isinstance(run, Mapping) else read_tensors(open_path(run))
        for run, label in zip(runs, labels, strict=True)
    ]
    if all(label.endswith(".npy") and len(found) == 1 for label, found in zip(labels, tensors, strict=True)):
        # Two single arrays are meant for each other, whatever their names.
        tensors = [[tensors[0][0]._replace(load=found[0].load)] for found in tensors]
    locator = best_locator(
        on.all_findings(graph) if on else [], [tensor for run in tensors for tensor in run]
    )
    found = compare(tensors, locator, rtol, atol)
    if not found.rows:
        examples = " and ".join(names[0] for names in found.unpaired)
        raise NgtfViewerError(
            f"{labels[0]} and {labels[-1]} have no tensor in common; their names are like {examples}"
        )
    if on and (lost := [row.name for row in found.rows if row.node not in locator.nodes]):
        on.dump.warn(f"{on.dump.label}: has no node for {plural(len(lost), 'tensor')} ({some(lost)})")
    return found


def tensors(found: "Comparison", require_all: bool = False) -> Answer:
    from ngtf_viewer.exporters.text.compare import compare_lines

    differs = found.first_divergence is not None
    lone = [name for names in found.unpaired for name in names]
    faults = (f"--require-all: only one run has {some(lone)}",) if require_all and lone else ()
    return Answer(
        lambda brief: compare_lines(found, brief), lambda: json_output.compare_json(found), faults, differs
    )
