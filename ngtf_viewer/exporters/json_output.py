"""The JSON of `report`, `why`, `diff` and `compare`. docs/json.md describes it, and it only ever grows."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from ngtf_viewer.analysis.diff import Diff
from ngtf_viewer.analysis.fusion import Fusion
from ngtf_viewer.analysis.history import Step
from ngtf_viewer.analysis.report import ClusterSummary, GraphReport, Report
from ngtf_viewer.analysis.story import Story

if TYPE_CHECKING:
    from ngtf_viewer.analysis.compare import Comparison

SCHEMA = 1
Json = dict[str, Any]


def report_json(report: Report) -> Json:
    dump = report.dump
    return {
        "schema": SCHEMA,
        "producer": dump.producer,
        "graphs": list(map(_graph, report.graphs)),
        "failure": dump.failure._asdict() if dump.failure else None,
        "disabled": dump.disabled,
        "unanswered": [each._asdict() for each in report.questions],
        "warnings": list(dump.warnings),
    }


def _graph(report: GraphReport) -> Json:
    study, coverage = report.study, report.coverage
    compiled, final, nodes = study.compiled, study.compiled.final.graph, study.graph.nodes
    return {
        "id": compiled.id,
        "purpose": study.purpose,
        "setup": study.is_setup,
        "passes": [each.name for each in compiled.passes],
        "nodes": len(final.nodes),
        "edges": final.edge_count(),
        "functions": len(final.functions),
        "coverage": coverage and {**coverage._asdict(), "percent": round(coverage.percent, 2)},
        "clusters": list(map(_cluster, report.clusters)),
        "host": [
            {"name": name, "op": nodes[name].op, "reason": reason.value, "inferred": inferred}
            for name, (reason, inferred) in study.host.items()
        ],
        "fused": _fusions(study.fusions),
        "splits": [
            {
                "from": split.source,
                "to": split.target,
                "reasons": split.reasons,
                "edges": [{"from": edge.source, "to": edge.target, "reason": edge.reason} for edge in edges],
            }
            for split, edges in report.splits
        ],
        "what_if": [each._asdict() for each in report.what_if],
        "execution_order": compiled.run_order,
        "never_run": report.never_run,
        "not_in_graph": report.not_in_graph,
    }


def _cluster(cluster: ClusterSummary) -> Json:
    return {
        "id": cluster.id,
        "nodes": [node.name for node in cluster.members],
        "time_us": cluster.facts.time_us,
        "compile_ms": cluster.facts.compile_ms,
        "steady_ms": cluster.facts.steady_ms,
        "ops": dict(cluster.ops.most_common()),
        "scopes": cluster.scopes,
        "inputs": list(map(str, cluster.inputs)),
        "outputs": list(map(str, cluster.outputs)),
    }


def _fusions(fusions: Iterable[Fusion]) -> list[Json]:
    return [{"name": name, "op": op, "absorbed": list(absorbed)} for name, op, absorbed in fusions]


def why_json(stories: Iterable[Story]) -> Json:
    nodes = [
        {
            "name": story.name,
            "op": story.op,
            "graph": story.graph,
            "fate": story.fate.became.value,
            "target": story.fate.target,
            "cluster": story.fate.cluster,
            "reason": story.reason and story.reason.value,
            "summary": story.ending,
            "steps": [{"pass": stage, "event": event} for stage, event in story.events],
        }
        for story in stories
    ]
    return {"schema": SCHEMA, "nodes": nodes}


def diff_json(diff: Diff) -> Json:
    return {"schema": SCHEMA, **_diff(diff)}


def _diff(diff: Diff) -> Json:
    return {
        "added": diff.added,
        "removed": diff.removed,
        "changed": list(diff.changed),
        "fused": _fusions(diff.fusions),
        "changes": {name: [each._asdict() for each in changes] for name, changes in diff.changed.items()},
        "renamed": [{"from": old, "to": new} for new, old in diff.renamed.items()],
        "folded": diff.with_change("folded"),
        "moved": diff.with_change("moved"),
        "encapsulated": diff.encapsulated,
    }


def history_json(histories: Iterable[tuple[str, Sequence[Step]]]) -> Json:
    def entry(step: Step) -> Json:
        return {"name": step.stage.name, "nodes": len(step.graph.nodes)} | (
            {} if step.diff is None else _diff(step.diff)
        )

    return {
        "schema": SCHEMA,
        "graphs": [{"id": id, "passes": list(map(entry, steps))} for id, steps in histories],
    }


def compare_json(comparison: "Comparison") -> Json:
    def finite(value: float | None) -> float | None:
        return value if value is not None and math.isfinite(value) else None

    first = comparison.first_divergence
    tensors = [
        {
            "name": row.name,
            "node": row.node,
            "cluster": row.cluster,
            "agrees": row.agrees,
            "max_abs_error": finite(row.errors and row.errors.absolute),
            "max_rel_error": finite(row.errors and row.errors.relative),
            "mismatched": row.errors and row.errors.mismatched,
            "flags": row.flags,
            **{side: each._asdict() for side, each in zip("ab", row.statistics, strict=False)},
        }
        for row in comparison.rows
    ]
    return {
        "schema": SCHEMA,
        "first_divergence": first and {"node": first.node, "cluster": first.cluster},
        "tensors": tensors,
        "only_in_a": comparison.unpaired[0],
        "only_in_b": comparison.unpaired[1],
        "identical": [each._asdict() for each in comparison.identical],
    }
