"""The JSON of `report`."""

from ngtf_viewer import results
from ngtf_viewer.analysis.advice.finding import Advice
from ngtf_viewer.analysis.advice.ranking import what_to_change
from ngtf_viewer.analysis.answers.breaks import FoundBreak
from ngtf_viewer.analysis.answers.kernels import time_by_op_type
from ngtf_viewer.analysis.answers.memory import LiveGroup, live_at_peak
from ngtf_viewer.analysis.answers.report import ClusterSummary, GraphReport, Report
from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.analysis.provenance.layers import Layer
from ngtf_viewer.exporters.json.parts import SCHEMA, coverage_json, fusions_json, kernel_json
from ngtf_viewer.exporters.json.recompiles import recompile_json
from ngtf_viewer.model import Basis, Buffer, Reason, Signature, TensorSpec, Timing
from ngtf_viewer.words import plain


def report_json(report: Report) -> results.ReportResult:
    dump, failure, record = report.dump, report.dump.failure, report.dump.record
    # First, since this reads more files, which may add gaps and warnings.
    graphs = list(map(_graph, report.graphs))
    return {
        "schema": SCHEMA,
        "producer": dump.producer,
        "verdict": report.outcome.value,
        "main_graph": report.working_graphs[0].findings.compiled.id,
        "advice": list(map(_advice, what_to_change(report) or ())),
        "graphs": graphs,
        "recompiles": list(map(recompile_json, report.recompiles)),
        "breaks": list(map(_break, report.breaks)),
        "ranks_differ": list(dump.disagreements),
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
        "not_loaded": [
            {"provider": each.backend, "library": each.library, "message": str(each)}
            for each in dump.not_loaded
        ],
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
        "process": compiled.process,
        "verdict": findings.verdict.outcome.value,
        "purpose": plain(findings.purpose),
        "setup": findings.is_setup,
        "passes": [each.name for each in compiled.function_passes or compiled.passes],
        "nodes": len(final.nodes),
        "edges": final.edge_count(),
        "functions": len(final.functions),
        "signatures": list(map(_signature, findings.whole_graph.signatures)),
        "signature": findings.signature.name if findings.signature else None,
        "ops": dict(report.ops.most_common()),
        "layers": [_layer(each, findings) for each in findings.layers],
        "devices": [
            {"name": name, "nodes": [node.name for node in nodes]} for name, nodes in report.devices.items()
        ],
        "coverage": coverage_json(coverage) if coverage else None,
        "clusters": [_cluster(each, findings) for each in report.clusters],
        "host": [
            {"name": name, "op": nodes[name].op, "reason": code.value, "inferred": inferred, "detail": detail}
            for name, (code, inferred, detail, _) in findings.host.items()
            if code is not Reason.UNPLACED
        ],
        "provider_counts": [
            {"provider": backend, "nodes": taken, "total": total, "partitions": partitions, "all": is_all}
            for backend, taken, total, partitions, is_all in (compiled.log.counts if compiled.log else ())
        ],
        "fused": fusions_json(findings.fusions),
        "kernels": list(map(kernel_json, findings.kernels)),
        "source_lines": [
            {"source": source, "time_us": time} for source, time in findings.line_times_us.items()
        ],
        "op_types": [
            {"op": op, "kernels": len(kernels), "time_us": time}
            for op, kernels, time in time_by_op_type(findings)
        ],
        "timing": _timing(compiled.timing) if compiled.timing else None,
        "flops": findings.work.flops,
        "bytes": findings.work.bytes,
        "work_by_line": [
            {"source": source, "flops": flops, "bytes": moved}
            for source, (flops, moved) in findings.line_work.items()
        ],
        "remarks": [
            {"topic": topic, "text": text, "nodes": list(names)} for topic, text, names, _ in compiled.remarks
        ],
        "quantised_products": compiled.quantised_products,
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


def _timing(timing: Timing) -> results.Timing:
    return {
        "steady_runs": timing.steady_runs,
        "first_run_us": timing.first_run_us,
        "launch_only": list(timing.launch_only),
        "eager_share": timing.eager_share,
    }


def _break(found: FoundBreak) -> results.Break:
    own = found.place
    return {
        "source": own.source,
        "reason": own.reason,
        "layer": own.layer,
        "layers": list(own.layers),
        "code": own.code,
        "explanation": own.explanation,
        "hints": list(own.hints),
        "called_from": own.called_from,
        "eager_function": own.eager_function,
        "wholly_eager": own.is_wholly_eager,
        "graph": found.compiled.id,
        "node": own.node,
        "clusters_without": own.graphs_without,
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


def _layer(layer: Layer, findings: Findings) -> results.Layer:
    return {
        "name": layer.name,
        "ops": len(layer.ops),
        "accelerated": findings.accelerated(layer.ops) if findings.verdict.coverage else None,
        "clusters": layer.clusters,
        "kernels": [kernel.name for kernel in layer.kernels],
        "time_us": layer.time_us,
        "shared_time_us": layer.shared_time_us,
        "flops": layer.work.flops,
        "bytes": layer.work.bytes,
    }


def _cluster(cluster: ClusterSummary, findings: Findings) -> results.Cluster:
    memory = cluster.facts.memory
    return {
        "id": cluster.id,
        "backend": cluster.facts.backend,
        "inferred": cluster.facts.basis is Basis.INFERRED,
        "ran": cluster.facts.ran.value,
        "fallback": cluster.facts.fallback,
        "compilations": None if cluster.facts.compilations is None else len(cluster.facts.compilations),
        "calls": cluster.facts.calls or None,
        "nodes": [node.name for node in cluster.members],
        "time_us": cluster.facts.time_us,
        "peak_memory_bytes": memory.peak_bytes if memory else None,
        "memory_bytes": memory.parts._asdict() if memory and memory.parts else None,
        "largest_buffers": list(map(_buffer, memory.buffers if memory else ())),
        "live_at_peak": list(map(_live_group, live_at_peak(findings, memory))),
        "donatable": list(map(_buffer, memory.donatable if memory else ())),
        "device_count": cluster.facts.device_count,
        "compile_ms": cluster.facts.compile_ms,
        "passes": [each.name for each in cluster.facts.passes],
        "steady_ms": cluster.facts.steady_ms,
        "ops": dict(cluster.ops.most_common()),
        "scopes": cluster.scopes,
        "inputs": list(map(str, cluster.inputs)),
        "outputs": list(map(str, cluster.outputs)),
    }


def _buffer(buffer: Buffer) -> results.Buffer:
    return {"bytes": buffer.size_bytes, "shape": buffer.shape, "holder": buffer.holder}


def _live_group(group: LiveGroup) -> results.LiveGroup:
    return {
        "layer": group.layer,
        "source": group.source,
        "bytes": group.size_bytes,
        "kind": group.use.value,
        "values": [each.name for each in group.values],
    }


def _advice(advice: Advice) -> results.Advice:
    shares = {advice.stake.measure: advice.stake.share} if advice.stake else {}
    return {
        "kind": advice.kind,
        "text": f"{advice.text}; {advice.remedy}",
        "remedy": advice.remedy,
        "share_of_time": next((share for measure, share in shares.items() if measure.endswith("time")), None),
        "share_of_memory": shares.get("peak memory"),
        "layer": advice.place.layer,
        "source": advice.place.source,
    }
