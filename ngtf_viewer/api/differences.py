"""The answers of `diff`: between two runs, between two passes, or pass by pass."""

from collections.abc import Sequence
from dataclasses import replace

from ngtf_viewer.analysis.answers.breaks import FoundBreak, find_breaks, new_breaks
from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.analysis.provenance.cost_diff import diff_costs
from ngtf_viewer.analysis.provenance.diff import Diff
from ngtf_viewer.analysis.provenance.history import OpenedPass, diff_passes, whole_history
from ngtf_viewer.analysis.provenance.kernel_diff import diff_kernels, run_kernels
from ngtf_viewer.analysis.provenance.traced_diff import TracedDiff, diff_compile_counts
from ngtf_viewer.api.choice import Choice, choose_passes, choose_runs
from ngtf_viewer.api.inputs import LoadedDump
from ngtf_viewer.api.questions import Answer
from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.exporters.json.diff import diff_json, history_json
from ngtf_viewer.exporters.text import changes as change_text
from ngtf_viewer.model import Basis, Break


def passes(loaded: LoadedDump, graph: str | None) -> Answer:
    histories = [(each, whole_history(each.compiled, loaded.opened)) for each in loaded.all_findings(graph)]
    if all(len(each.passes) < 2 and not each.clusters for _, each in histories):
        raise NgtfViewerError(
            f"{loaded.dump.label}: has only one pass; name a second graph or dump to compare it with"
        )
    return Answer(
        lambda brief: [block for each in histories for block in change_text.history_blocks(*each)],
        lambda: history_json((findings.compiled.id, each) for findings, each in histories),
    )


def difference(
    before: LoadedDump,
    after: LoadedDump | None,
    graph: str | None,
    pass_name: str | None,
    later_graph: str | None = None,
) -> Diff:
    """Compare two dumps or graphs. Within one, compare a pass with the one before, or the first and last."""
    if after is not None or later_graph is not None:
        runs = [(before, graph), (after or before, later_graph or graph)]
        first, second = choose_runs(runs, pass_name)
        return _between_runs(first, second, runs)
    return between_passes(before, graph, None, pass_name, from_previous=bool(pass_name))


def between_passes(
    loaded: LoadedDump, graph: str | None, start: str | None, end: str | None, from_previous: bool = False
) -> Diff:
    """Compare two passes of one graph. By default they are its first and its last."""
    return _compared(*choose_passes(loaded, graph, start, end, from_previous), is_one_run=True)


def _compared(first: Choice, second: Choice, is_one_run: bool) -> Diff:
    before, after = map(_opened, (first, second))
    if (
        not is_one_run
        and after.pass_ is second.findings.compiled.final
        and (first.findings.compiled.function_passes or after.graph.vocabulary.is_traced)
    ):
        # These are the ops as the user wrote them, so none is a fusion or a replacement of the other run's.
        after = after._replace(graph=replace(after.graph, traced_by=Basis.STATED))
    if first.findings.compiled.is_summarised or second.findings.compiled.is_summarised:
        # One run does not show where its nodes are, so none is known to have moved.
        before, after = (
            each._replace(graph=each.graph.with_nodes(replace(node, cluster=None) for node in each.graph))
            for each in (before, after)
        )
    diff = diff_passes(before, after, is_one_run)
    diff.label_of_origin, diff.pass_names = second.findings.label_of, (before.pass_.name, after.pass_.name)
    return diff


def _opened(choice: Choice) -> OpenedPass:
    """Open the chosen pass. For a saved model, keep only what its signature needs."""
    findings, pass_ = choice.findings, choice.pass_ or choice.findings.compiled.final
    return OpenedPass(
        pass_, findings.graph if pass_ is findings.compiled.final else findings.opened.get(pass_), None
    )


def _on_equal_terms(choice: Choice, other: Choice) -> Choice:
    """Return the choice rebuilt from its kernels alone, if the other run shows only kernels.

    Otherwise the optimiser's work would show as a difference.
    """
    findings, read = choice.findings, choice.findings.compiled.from_kernels
    if (
        not read
        or not other.findings.compiled.is_from_kernels
        or choice.pass_ not in (None, findings.compiled.final)
    ):
        return choice
    compiled = replace(read(), process=findings.compiled.process)
    return Choice(Findings(findings.dump, compiled, findings.opened))


def _between_runs(first: Choice, second: Choice, runs: Sequence[tuple[LoadedDump, str | None]]) -> Diff:
    first, second = _on_equal_terms(first, second), _on_equal_terms(second, first)
    diff, old, new = _compared(first, second, is_one_run=False), first.findings, second.findings
    if len(old.dump.graphs) > 1 or len(new.dump.graphs) > 1 or old.compiled.name != new.compiled.name:
        diff.compared = old.compiled, new.compiled
    if any(each.pass_ not in (None, each.findings.compiled.final) for each in (first, second)):
        return diff
    diff.runs = old, new
    if old.compiled.makes_clusters and new.compiled.makes_clusters:
        diff.verdicts = old.verdict, new.verdict
    if old.graph.vocabulary.is_traced and new.graph.vocabulary.is_traced:
        counts = diff_compile_counts(old.dump, new.dump)
        # A break counts in whichever function, version or rank it is, unless the user chose a graph.
        was, now = (find_breaks(each.all_findings(graph)) for each, graph in runs)
        diff.traced = TracedDiff(_breaks_not_in(was, now), _breaks_not_in(now, was), counts)
        _warn_of_less_evidence(old, new)
        _warn_of_less_evidence(new, old)
    diff.costs = diff_costs(old, new)
    earlier, later = run_kernels(old), run_kernels(new)
    if earlier and later:
        renamed = {old.label_of(was): new.label_of(now) for now, was in diff.renamed.items()}
        diff.kernels = diff_kernels(earlier, later, renamed)
    elif earlier or later:
        dump = (new if earlier else old).dump
        dump.warn(f"{dump.label}: does not show all its kernels, so kernels are not compared")
    return diff


def _breaks_not_in(other: Sequence[FoundBreak], own: Sequence[FoundBreak]) -> list[Break]:
    return [each.place for each in new_breaks([each.place for each in other], own)]


def _warn_of_less_evidence(own: Findings, other: Findings) -> None:
    lacking = {*own.compiled.unanswered.values()} - {*other.compiled.unanswered.values()}
    if switches := [own.dump.switches[key] for key in sorted(lacking)]:
        own.dump.warn(
            f"{own.dump.label}: was recorded without {' and '.join(switches)}, unlike the other, "
            "so some differences may only be in what the two show"
        )


def changes(diff: Diff) -> Answer:
    return Answer(lambda brief: change_text.diff_blocks(diff, brief), lambda: diff_json(diff))
