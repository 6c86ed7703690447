"""The checks that make `report` fail in CI. A gate passes only on evidence."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ngtf_viewer.analysis.answers.regressions import regressions
from ngtf_viewer.analysis.answers.report import GraphReport, Report
from ngtf_viewer.analysis.answers.search import find_names
from ngtf_viewer.analysis.placement.host_reasons import describe_reason, is_on_host, outside_words
from ngtf_viewer.analysis.placement.verdict import Outcome, reasons_to_fail_any_gate
from ngtf_viewer.analysis.provenance.user_ops import UserOp
from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.model import cluster_title
from ngtf_viewer.model.baseline import Baseline
from ngtf_viewer.words import plural, some


class Gates(NamedTuple):
    min_coverage: float | None = None
    max_clusters: int | None = None
    # Op types or layers that must not be on the host.
    required: tuple[str, ...] = ()
    baseline: Baseline | None = None
    # In percent of the baseline's time.
    max_slowdown: float | None = None
    # Op types, each with the number of such ops that must have run.
    expected: tuple[tuple[str, int], ...] = ()
    max_breaks: int | None = None


def failed_gates(report: Report, gates: Gates) -> list[str]:
    """Return a message per failed gate. Setup graphs are exempt, unless there are no others."""
    if gates == Gates():
        return []
    failed = []
    for graph in report.working_graphs:
        if report.dump.gaps and graph.findings.is_setup:
            continue  # The model's own graph is missing, which says it all.
        failed += [f"graph {graph.findings.compiled.title}: {text}" for text in _limits(graph, gates)]
    for wanted in gates.required:
        failed += _unmet(report, wanted)
    for op, count in gates.expected:
        failed += (f"--expect {op}={count}: {text}" for text in _miscounted(report, op, count))
    if gates.max_breaks is not None:
        failed += _too_many_breaks(report, gates.max_breaks)
    if gates.baseline:
        failed += regressions(report, gates.baseline, gates.max_slowdown)
    # This comes last, since working out the rest may be what finds a damaged file.
    return reasons_to_fail_any_gate(report.dump) + failed


def _limits(graph: GraphReport, gates: Gates) -> Iterator[str]:
    coverage = graph.coverage
    count: int | None = len(graph.clusters)
    if unplaced := graph.findings.compiled.unplaced_parts:
        yield f"the dump does not show whether {some(unplaced)} ran, or where; `capture` records that"
    if gates.min_coverage is not None:
        if coverage is None:
            yield "the dump does not show its coverage"
        elif (closed := graph.findings.compiled.closed_bodies) and gates.min_coverage:
            yield f"the dump does not show its coverage, as it lacks where the body of {some(closed)} ran"
        elif not coverage.total and gates.min_coverage:
            yield "it has no compute op, so the dump does not show the model"
        elif not coverage.percent >= gates.min_coverage:
            yield f"coverage is {coverage}, below --min-coverage {gates.min_coverage:g}"
    if gates.max_clusters is not None:
        compiled = graph.findings.compiled
        if compiled.log and compiled.is_summarised and not compiled.settled:
            count = compiled.log.partitions
        if count is None:
            yield "the dump does not show the number of clusters"
        elif not (compiled.settled or compiled.is_summarised):
            yield "the dump stops before its clusters are final"
        elif count > gates.max_clusters:
            yield f"the number of clusters is {count}, over --max-clusters {gates.max_clusters}"


def _too_many_breaks(report: Report, most: int) -> Iterator[str]:
    if not any(each.is_traced for each in report.graphs):
        yield "--max-breaks: this compiler has no graph breaks; use --max-clusters"
    elif len(report.breaks) > most:
        places = some(each.place.source for each in report.breaks)
        yield f"{plural(len(report.breaks), 'graph break')} ({places}), over --max-breaks {most}"


def _miscounted(report: Report, op: str, expected: int) -> Iterator[str]:
    graphs = [each.findings for each in report.working_graphs]
    if hidden := [e.compiled.title for e in graphs if e.has_closed_clusters or not e.compiled.has_final_ops]:
        yield f"the dump does not show all the ops that ran in graph {some(hidden)}"
        return
    counts = Counter(node.op for findings in graphs for node in findings.graph)
    if counts[op] != expected:
        alike = [f"{n:,} {each}" for each, n in counts.items() if each != op and op.lower() in each.lower()]
        whole = f"the {len(graphs):,} graphs have" if graphs[1:] else "the graph has"
        yield f"{whole} {counts[op]:,}" + (f", besides {some(alike)}" if alike else "")


def _unmet(report: Report, wanted: str) -> list[str]:
    matches = [(graph, ops) for graph in report.working_graphs if (ops := _matching_ops(graph, wanted))]
    graphs = [each.findings for each in report.working_graphs]
    if not matches and any(each.has_closed_clusters or not each.compiled.has_final_ops for each in graphs):
        return [f"--require {wanted}: unknown, since the dump does not show all of the model's ops"]
    if not matches and any(each.findings.compiled.has_inferred_layers for each in report.working_graphs):
        return [f"--require {wanted}: unknown, since the dump may not name every layer; `capture` does"]
    if not matches:
        where = "is in a compiled graph" if report.working_graphs[0].is_traced else "runs in this dump"
        return [f"--require {wanted}: no op of that type, and no layer of that name, {where}"]
    failed = []
    for graph, ops in matches:
        findings = graph.findings
        lead = f"graph {findings.compiled.title}: --require {wanted}"
        if findings.compiled.is_host_run:
            continue
        if inside := _breaks_within(graph, ops, wanted):
            failed.append(f"{lead}: it has a graph break at {some(inside)}")
        places = [
            (op, node) for op in ops for node in op.targets if not findings.verdict.counts(node.cluster)
        ]
        if findings.verdict.outcome in (Outcome.UNKNOWN, Outcome.NO_CLUSTERING):
            # A log that does not place every op may still show some on the host.
            known = findings.host if findings.compiled.is_summarised else {}
            places = [(op, n) for op, n in places if n.name in known and is_on_host(known[n.name])]
            if not places:
                failed.append(f"{lead}: the dump does not show where it runs")
        on_host = {
            op.node.label: f"{cluster_title(node.cluster)} {findings.cluster_trouble(node.cluster)}"
            if node.cluster
            else describe_reason(findings.host[node.name])
            for op, node in places
        }
        if on_host:
            listed = some(f"{label}: {why}" for label, why in on_host.items())
            where = outside_words(findings.graph.has_given_clusters)
            failed.append(f"{lead}: {plural(len(on_host), 'op')} {where} ({listed})")
    return failed


def _breaks_within(graph: GraphReport, ops: list[UserOp], wanted: str) -> list[str]:
    if not graph.findings.compiled.breaks or any(op.node.op == wanted for op in ops):
        return []
    names = {op.node.name for op in ops}
    whole = (each.name for each in graph.findings.layers if all(op.node.name in names for op in each.ops))
    starts = tuple(f"{name}." for name in (wanted, *whole))
    breaks = graph.findings.compiled.breaks
    return [each.source for each in breaks if any(f"{layer}.".startswith(starts) for layer in each.layers)]


def _matching_ops(graph: GraphReport, wanted: str) -> list[UserOp]:
    ops = graph.findings.ops
    if of_type := [op for op in ops if wanted == op.node.op or _is_untraced_part(op, wanted)]:
        return of_type
    if as_compiled := [op for op in ops if any(wanted == node.op for node in op.targets)]:
        return as_compiled
    # Where layers are modules, one holds those whose names go on from its own.
    if layers := [e for e in graph.findings.layers if e.is_named(wanted) or e.name.startswith(f"{wanted}.")]:
        return [op for layer in layers for op in layer.ops]
    by_name = {op.node.name: op for op in ops}
    try:
        return [by_name[name] for name in find_names(wanted, {op.node.name: op.node for op in ops}, "")]
    except NgtfViewerError:
        return []


def _is_untraced_part(op: UserOp, op_type: str) -> bool:
    """Return whether a fused node lists this op type. That matters only without the user's graph."""
    return op_type in (op.node.fused_ops or ())
