"""The JSON of `report`, `why`, `diff` and `compare`. docs/json.md describes it, and it only ever grows."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from ngtf_viewer.analysis.answers.layers import Layer
from ngtf_viewer.analysis.answers.report import ClusterSummary, GraphReport, Report
from ngtf_viewer.analysis.answers.story import Story
from ngtf_viewer.analysis.provenance.diff import Diff
from ngtf_viewer.analysis.provenance.history import OpenedPass
from ngtf_viewer.model import Fusion, Signature, TensorSpec

if TYPE_CHECKING:
    from ngtf_viewer.analysis.tensors.compare import Comparison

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
    findings, coverage = report.findings, report.coverage
    compiled, final, nodes = findings.compiled, findings.compiled.final.graph, findings.graph.nodes
    return {
        "id": compiled.id,
        "purpose": findings.purpose,
        "setup": findings.is_setup,
        "passes": [each.name for each in compiled.passes],
        "nodes": len(final.nodes),
        "edges": final.edge_count(),
        "functions": len(final.functions),
        "signatures": list(map(_signature, findings.whole_graph.signatures)),
        "signature": findings.signature and findings.signature.name,
        "ops": dict(report.ops.most_common()),
        "layers": [_layer(each, is_placed=coverage is not None) for each in report.layers],
        "devices": [
            {"name": name, "nodes": [node.name for node in nodes]} for name, nodes in report.devices.items()
        ],
        "coverage": coverage and {**coverage._asdict(), "percent": round(coverage.percent, 2)},
        "clusters": list(map(_cluster, report.clusters)),
        "host": [
            {"name": name, "op": nodes[name].op, "reason": code.value, "inferred": inferred, "detail": detail}
            for name, (code, inferred, detail) in findings.host.items()
        ],
        "fused": _fusions(findings.fusions),
        "kernels": [each._asdict() | {"origins": list(each.origins)} for each in findings.work.kernels],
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


def _signature(signature: Signature) -> Json:
    def tensor(spec: TensorSpec) -> Json:
        dims = spec.shape.dims
        shape = None if dims is None else [None if size == -1 else size for size in dims]
        return {"name": spec.name, "dtype": spec.dtype, "shape": shape}

    return {
        "name": signature.name,
        "inputs": list(map(tensor, signature.inputs)),
        "outputs": list(map(tensor, signature.outputs)),
    }


def _layer(layer: Layer, is_placed: bool) -> Json:
    return {
        "name": layer.name,
        "ops": len(layer.ops),
        "accelerated": layer.accelerated if is_placed else None,
        "clusters": layer.clusters,
        "kernels": [kernel.name for kernel in layer.kernels],
        "time_us": layer.time_us,
        "shared_time_us": None if layer.time_us is None else layer.shared_time_us,
    }


def _cluster(cluster: ClusterSummary) -> Json:
    return {
        "id": cluster.id,
        "backend": cluster.facts.backend,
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
            "name": story.node.name,
            "label": story.node.label,
            "op": story.node.op,
            "graph": story.graph,
            "fate": story.fate.kind.value,
            "target": story.fate.target,
            "targets": list(story.fate.targets),
            "cluster": story.fate.cluster,
            "reason": story.reason and story.reason.code.value,
            "device": story.device,
            "not_fused": story.not_fused,
            "summary": story.ending,
            "steps": [{"pass": pass_name, "event": event} for pass_name, event in story.events],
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


def history_json(histories: Iterable[tuple[str, Sequence[OpenedPass]]]) -> Json:
    def entry(each: OpenedPass) -> Json:
        return {"name": each.pass_.name, "nodes": len(each.graph.nodes)} | (
            {} if each.diff is None else _diff(each.diff)
        )

    return {
        "schema": SCHEMA,
        "graphs": [{"id": id, "passes": list(map(entry, passes))} for id, passes in histories],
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
