"""The JSON of `report`, `why`, `diff` and `compare`. docs/json.md describes it, and it only ever grows."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ngtf_viewer import results
from ngtf_viewer.analysis.answers.kernel_stories import KernelStory, LayerStory
from ngtf_viewer.analysis.answers.kernels import time_by_source
from ngtf_viewer.analysis.answers.layers import Layer
from ngtf_viewer.analysis.answers.recompiles import Recompile
from ngtf_viewer.analysis.answers.report import ClusterSummary, GraphReport, Report
from ngtf_viewer.analysis.answers.why import Stories
from ngtf_viewer.analysis.placement.verdict import Coverage
from ngtf_viewer.analysis.provenance.diff import Diff
from ngtf_viewer.analysis.provenance.history import GraphHistory, OpenedPass
from ngtf_viewer.analysis.provenance.kernel_diff import KernelDiff, LabelledKernel, RunKernels
from ngtf_viewer.model import Fusion, Kernel, Signature, TensorSpec

if TYPE_CHECKING:
    from ngtf_viewer.analysis.tensors.compare import Comparison, Row
    from ngtf_viewer.analysis.tensors.figures import Statistics

SCHEMA = 1


def report_json(report: Report) -> results.ReportResult:
    dump, failure, record = report.dump, report.dump.failure, report.dump.record
    # First, since this reads more files, which may add gaps and warnings.
    graphs = list(map(_graph, report.graphs))
    return {
        "schema": SCHEMA,
        "producer": dump.producer,
        "verdict": report.outcome.value,
        "main_graph": report.working_graphs[0].findings.compiled.id,
        "graphs": graphs,
        "recompiles": list(map(_recompile, report.recompiles)),
        "run": {"command": list(record.command), "exit_status": record.exit_status} if record else None,
        "incomplete": list(dump.gaps),
        "failure": {
            "message": failure.message,
            "cluster": failure.cluster,
            "node": failure.node,
            "source": failure.source,
        }
        if failure
        else None,
        "disabled": dump.disabled,
        "unanswered": [
            {"question": each.question, "rerun_with": each.rerun_with} for each in report.questions
        ],
        "warnings": list(dump.warnings),
    }


def _graph(report: GraphReport) -> results.GraphReport:
    findings, coverage = report.findings, report.coverage
    compiled, final, nodes = findings.compiled, findings.compiled.final.graph, findings.graph.nodes
    return {
        "id": compiled.id,
        "name": compiled.name,
        "verdict": findings.verdict.outcome.value,
        "purpose": findings.purpose,
        "setup": findings.is_setup,
        "passes": [each.name for each in (compiled.whole_function or compiled).passes],
        "nodes": len(final.nodes),
        "edges": final.edge_count(),
        "functions": len(final.functions),
        "signatures": list(map(_signature, findings.whole_graph.signatures)),
        "signature": findings.signature.name if findings.signature else None,
        "ops": dict(report.ops.most_common()),
        "layers": [_layer(each, is_placed=coverage is not None) for each in report.layers],
        "devices": [
            {"name": name, "nodes": [node.name for node in nodes]} for name, nodes in report.devices.items()
        ],
        "coverage": _coverage(coverage) if coverage else None,
        "clusters": list(map(_cluster, report.clusters)),
        "host": [
            {"name": name, "op": nodes[name].op, "reason": code.value, "inferred": inferred, "detail": detail}
            for name, (code, inferred, detail) in findings.host.items()
        ],
        "fused": _fusions(findings.fusions),
        "kernels": list(map(_kernel, findings.work.stated_kernels)),
        "source_lines": [
            {"source": source, "time_us": time} for source, time in time_by_source(findings.work.kernels)
        ],
        "remarks": [
            {"topic": topic, "text": text, "nodes": list(names)} for topic, text, names in compiled.remarks
        ],
        "splits": [
            {
                "from": split.source,
                "to": split.target,
                "reasons": split.reasons,
                "edges": [{"from": edge.source, "to": edge.target, "reason": edge.reason} for edge in edges],
            }
            for split, edges in report.splits
        ],
        "what_if": [
            {"op": each.op, "clusters": each.clusters, "clustered_nodes": each.clustered_nodes}
            for each in report.what_if
        ],
        "execution_order": compiled.run_order,
        "never_run": report.never_run,
        "not_in_graph": report.not_in_graph,
    }


def _coverage(coverage: Coverage) -> results.Coverage:
    return {
        "accelerated": coverage.accelerated,
        "total": coverage.total,
        "percent": round(coverage.percent, 2),
    }


def _recompile(found: Recompile) -> results.Recompile:
    return {
        "name": found.name,
        "count": len(found.compilations),
        "time_ms": found.time_ms,
        "inputs": [each.name for each in found.compilations[0].inputs],
        "varied": [
            {"input": each.input, "dimension": each.dimension, "values": each.values} for each in found.varied
        ],
    }


def _kernel(kernel: Kernel) -> results.Kernel:
    return {
        "name": kernel.name,
        "op": kernel.op,
        "cluster": kernel.cluster,
        "origins": list(kernel.origins),
        "time_us": kernel.time_us,
        "source": next(iter(kernel.sources), None),
        "kind": kernel.kind.value if kernel.kind else None,
        "library": kernel.library,
    }


def _signature(signature: Signature) -> results.Signature:
    def tensor(spec: TensorSpec) -> results.TensorSpec:
        dims = spec.shape.dims
        shape = None if dims is None else [None if size == -1 else size for size in dims]
        return {"name": spec.name, "dtype": spec.dtype, "shape": shape}

    return {
        "name": signature.name,
        "inputs": list(map(tensor, signature.inputs)),
        "outputs": list(map(tensor, signature.outputs)),
    }


def _layer(layer: Layer, is_placed: bool) -> results.Layer:
    return {
        "name": layer.name,
        "ops": len(layer.ops),
        "accelerated": layer.accelerated if is_placed else None,
        "clusters": layer.clusters,
        "kernels": [kernel.name for kernel in layer.kernels],
        "time_us": layer.time_us,
        "shared_time_us": None if layer.time_us is None else layer.shared_time_us,
    }


def _cluster(cluster: ClusterSummary) -> results.Cluster:
    memory = cluster.facts.memory
    return {
        "id": cluster.id,
        "backend": cluster.facts.backend,
        "ran": cluster.facts.ran.value,
        "fallback": cluster.facts.fallback,
        "compilations": None if cluster.facts.compilations is None else len(cluster.facts.compilations),
        "nodes": [node.name for node in cluster.members],
        "time_us": cluster.facts.time_us,
        "peak_memory_bytes": memory.peak_bytes if memory else None,
        "memory_bytes": memory.parts._asdict() if memory and memory.parts else None,
        "largest_buffers": [
            {"bytes": size, "shape": shape, "holder": holder}
            for size, shape, holder in (memory.buffers if memory else ())
        ],
        "compile_ms": cluster.facts.compile_ms,
        "passes": [each.name for each in cluster.facts.passes],
        "steady_ms": cluster.facts.steady_ms,
        "ops": dict(cluster.ops.most_common()),
        "scopes": cluster.scopes,
        "inputs": list(map(str, cluster.inputs)),
        "outputs": list(map(str, cluster.outputs)),
    }


def _fusions(fusions: Iterable[Fusion]) -> list[results.Fusion]:
    return [{"name": name, "op": op, "absorbed": list(absorbed)} for name, op, absorbed in fusions]


def why_json(stories: Stories) -> results.WhyResult:
    nodes: list[results.NodeStory] = [
        {
            "name": story.node.name,
            "label": story.node.label,
            "op": story.node.op,
            "graph": story.graph,
            "fate": story.fate.kind.value,
            "target": story.fate.target,
            "targets": list(story.fate.targets),
            "cluster": story.fate.cluster,
            "reason": story.reason.code.value if story.reason else None,
            "device": story.device,
            "not_fused": story.not_fused,
            "summary": story.ending,
            "steps": [{"pass": pass_name, "event": event} for pass_name, event in story.events],
        }
        for story in stories.nodes
    ]
    return {
        "schema": SCHEMA,
        "nodes": nodes,
        "layers": list(map(_layer_story, stories.layers)),
        "kernels": list(map(_kernel_story, stories.kernels)),
    }


def _kernel_in_layers(each: LabelledKernel) -> results.KernelInLayers:
    return {**_kernel(each.kernel), "layers": list(each.layers), "sources": list(each.kernel.sources)}


def _kernel_story(story: KernelStory) -> results.KernelStory:
    return {
        **_kernel_in_layers(story.labelled),
        "graph": story.graph,
        "instructions": [
            {"name": each.name, "op": each.op, "origins": list(each.origins)} for each in story.instructions
        ],
    }


def _layer_story(story: LayerStory) -> results.LayerStory:
    layer = story.layer
    return {
        "name": layer.name,
        "graph": story.graph,
        "time_us": layer.time_us,
        "shared_time_us": None if layer.time_us is None else layer.shared_time_us,
        "sources": story.sources,
        "kernels": [{**_kernel_in_layers(use.labelled), "direction": use.direction} for use in story.uses],
    }


def _kernel_changes(diff: KernelDiff) -> results.KernelChanges:
    def counts(run: RunKernels, layer: str | None = None) -> results.KernelCounts:
        kernels, library_calls, copies = run.counts(layer)
        return {"kernels": kernels, "library_calls": library_calls, "copies": copies}

    return {
        "before": counts(diff.before),
        "after": counts(diff.after),
        "peak_memory_bytes": [diff.before.peak_bytes, diff.after.peak_bytes],
        "changed_inputs": [later.name for _, later in diff.changed_inputs],
        "added": list(map(_kernel_in_layers, diff.added)),
        "removed": list(map(_kernel_in_layers, diff.removed)),
        "layers": [
            {"name": name, "before": counts(diff.before, name), "after": counts(diff.after, name)}
            for name in diff.layers
        ],
    }


def diff_json(diff: Diff) -> results.DiffResult:
    runs: list[results.RunSummary] = [
        {"coverage": _coverage(each.coverage) if each.coverage else None, "clusters": len(each.standings)}
        for each in diff.verdicts or ()
    ]
    return {
        "schema": SCHEMA,
        "runs": runs or None,
        **_diff(diff),
        "merged_clusters": diff.merged_clusters,
        "split_clusters": diff.split_clusters,
        "kernels": _kernel_changes(diff.kernels) if diff.kernels else None,
    }


def _diff(diff: Diff) -> results.Changes:
    return {
        "added": diff.added,
        "removed": diff.removed,
        "changed": list(diff.changed),
        "fused": _fusions(diff.fusions),
        "changes": {
            name: [{"kind": kind, "detail": detail} for kind, detail in changes]
            for name, changes in diff.changed.items()
        },
        "renamed": [{"from": old, "to": new} for new, old in diff.renamed.items()],
        "folded": diff.with_change("folded"),
        "moved": diff.with_change("moved"),
        "encapsulated": diff.encapsulated,
    }


def history_json(histories: Iterable[tuple[str, GraphHistory]]) -> results.PassesResult:
    def entry(each: OpenedPass) -> results.FirstPass | results.LaterPass:
        name, nodes = each.pass_.name, len(each.graph.nodes)
        if each.diff is None:
            return results.FirstPass(name=name, nodes=nodes)
        return results.LaterPass({"name": name, "nodes": nodes, **_diff(each.diff)})

    return {
        "schema": SCHEMA,
        "graphs": [
            {
                "id": id,
                "passes": list(map(entry, passes)),
                "clusters": [{"id": name, "passes": list(map(entry, own))} for name, own in clusters.items()],
            }
            for id, (passes, clusters) in histories
        ],
    }


def compare_json(comparison: "Comparison") -> results.CompareResult:
    first = comparison.first_divergence
    return {
        "schema": SCHEMA,
        "first_divergence": {"node": first.node, "cluster": first.cluster} if first else None,
        "tensors": list(map(_compared_tensor, comparison.rows)),
        "only_in_a": comparison.unpaired[0],
        "only_in_b": comparison.unpaired[1],
        "identical": [
            {"run": each.run, "tensors": each.tensors, "cause": each.cause} for each in comparison.identical
        ],
    }


def _compared_tensor(row: "Row") -> results.ComparedTensor:
    errors = row.errors
    tensor: results.ComparedTensor = {
        "name": row.name,
        "node": row.node,
        "cluster": row.cluster,
        "agrees": row.agrees,
        "max_abs_error": errors.absolute if errors and math.isfinite(errors.absolute) else None,
        "max_rel_error": errors.relative if errors and math.isfinite(errors.relative) else None,
        "snr_db": _finite(errors.snr_db) if errors else None,
        "max_error_steps": _finite(errors.steps) if errors else None,
        "session": row.session,
        "mismatched": errors.mismatched if errors else None,
        "flags": row.flags,
        "a": _statistics(row.statistics[0]),
    }
    if len(row.statistics) > 1:
        tensor["b"] = _statistics(row.statistics[1])
    return tensor


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def _statistics(figures: "Statistics") -> results.Statistics:
    return {
        "shape": figures.shape,
        "dtype": figures.dtype,
        "min": figures.min,
        "max": figures.max,
        "mean": figures.mean,
        "nan": figures.nan,
        "inf": figures.inf,
        "all_zero": figures.all_zero,
    }
