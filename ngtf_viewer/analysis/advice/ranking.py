"""Chooses the findings that a report leads with."""

from collections.abc import Iterator

from ngtf_viewer.analysis.advice.breaks import break_advice
from ngtf_viewer.analysis.advice.finding import LEAST_SHARE, Advice, Place, Stake
from ngtf_viewer.analysis.advice.host import host_advice
from ngtf_viewer.analysis.advice.kernels import kernel_advice
from ngtf_viewer.analysis.advice.layers import layer_advice
from ngtf_viewer.analysis.advice.memory import memory_advice
from ngtf_viewer.analysis.answers.cause_words import clauses
from ngtf_viewer.analysis.answers.report import Report
from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.analysis.placement.verdict import run_outcome
from ngtf_viewer.model import Role

_MOST = 3
# These cures cost time or change the model, so plain waste of a like size comes first.
_WEIGHTS = {"activations": 0.6, "large_layer": 0.7}
_LEAST_EAGER_OPS = 5


def what_to_change(report: Report) -> list[Advice] | None:
    """Return the findings with the most at stake, or None if the run itself must be put right first."""
    if run_outcome(report.dump) or report.dump.not_loaded:
        return None
    graph = report.working_graphs[0]
    if graph.findings.compiled.is_summarised:
        return None
    if eager := _all_eager(report):
        return [eager]
    # An op on the host also costs the transfers around it, which its own share does not show.
    found, measured = [*break_advice(report), *host_advice(graph)], list(_recompiles(report))
    if summary := graph.kernels:
        measured += [*memory_advice(graph.findings, summary), *kernel_advice(graph.findings, summary)]
    found += [each for each in measured if _is_worth_it(each)]
    # A layer's cost is a finding of its own only where no other finding explains it.
    explained = {
        each.place.layer
        for each in found
        if _share(each) >= 0.3 and each.kind not in ("activations", "recomputed")
    }
    found += [each for each in layer_advice(graph.findings) if each.place.layer not in explained]
    return sorted(found, key=_rank)[:_MOST]


def advice_on(report: Report, findings: Findings) -> list[Advice]:
    """Return the report's findings if they are about this graph."""
    is_advised = report.working_graphs[0].findings is findings and not report.dump.disabled
    return (what_to_change(report) or []) if is_advised else []


def _rank(advice: Advice) -> tuple[int, float]:
    """Sort key: repeated recompiles first and one-off findings last, each by its share.

    A recompile's share is of a different total than a step's, so the two are not compared.
    """
    if advice.kind == "recompile" and not advice.is_one_off:
        return 0, -_share(advice)
    return 1 + advice.is_one_off, -_share(advice) * _WEIGHTS.get(advice.kind, 1)


def _share(advice: Advice) -> float:
    return advice.stake.likely_share if advice.stake else 1


def _is_worth_it(advice: Advice) -> bool:
    return advice.stake.likely_share >= LEAST_SHARE if advice.stake else advice.kind == "recompile"


def _recompiles(report: Report) -> Iterator[Advice]:
    """Yield advice on each recompile with a known cause and remedy.

    Its stake is the lost time over that of all compilations and profiled runs, apart from setup's.
    """
    clusters = [facts for each in report.working_graphs for facts in each.findings.compiled.clusters.values()]
    profiled = sum((facts.time_us or 0) * facts.profiled_runs for facts in clusters) / 1000
    total = profiled + sum(each.time_ms or 0 for facts in clusters for each in facts.compilations or ())
    total += sum(each.findings.compiled.compile_ms or 0 for each in report.working_graphs)
    main = report.working_graphs[0].findings
    nodes = main.users_graph if report.recompiles else ()
    inputs = {key: e.name for e in nodes if e.role is Role.INPUT for key in (e.label, e.name)}
    for each in report.recompiles:
        if each.cause_text and each.remedy:
            varied = (cause.input for cause in each.causes if each.graph == main.compiled.id)
            place = Place(source=each.source, op=next((inputs[e] for e in varied if e in inputs), None))
            lost, count = each.lost_ms, len(each.compilations)
            text = f"{each.name}{place.after(' at ')} was compiled {count:,} times: {each.cause_text}"
            text += ", among other causes" * (len(clauses(each.causes)) > 1)
            # The function's other versions may not be in the report.
            whole = max(total, profiled + (each.time_ms or 0))
            stake = (
                Stake(lost / whole, "compile and run time" if profiled else "compile time")
                if lost and total and not (each.gave_up and report.dump.given_up)
                else None
            )
            yield Advice("recompile", text, each.remedy, stake, place, is_one_off=count == 2)


def _all_eager(report: Report) -> Advice | None:
    """Return advice to compile, if the dump holds only eager ops and setup graphs."""
    graphs = [each.findings for each in report.graphs]
    eager = [each for each in graphs if each.compiled.is_eager]
    if len(eager) < _LEAST_EAGER_OPS or not all(each.is_setup or each.compiled.is_eager for each in graphs):
        return None
    remedy = next(filter(None, (each.graph.vocabulary.remedy_for("eager") for each in eager)), None)
    text = f"no function of yours was compiled: {len(eager):,} library calls were, each by itself"
    return Advice("eager", text, remedy, None) if remedy else None
