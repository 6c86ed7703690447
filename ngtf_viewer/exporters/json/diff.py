"""The JSON of `diff`."""

from collections.abc import Iterable

from ngtf_viewer import results
from ngtf_viewer.analysis.provenance.cost_diff import CostDiff
from ngtf_viewer.analysis.provenance.diff import Diff
from ngtf_viewer.analysis.provenance.history import GraphHistory, OpenedPass
from ngtf_viewer.analysis.provenance.kernel_diff import KernelDiff, RunKernels
from ngtf_viewer.analysis.provenance.traced_diff import TracedDiff
from ngtf_viewer.exporters.json.parts import SCHEMA, coverage_json, fusions_json, kernel_in_layers_json
from ngtf_viewer.model import Break


def _kernel_changes(diff: KernelDiff) -> results.KernelChanges:
    def counts(run: RunKernels, layer: str | None = None) -> results.KernelCounts:
        kernels, library_calls, copies = run.counts(layer)
        return {"kernels": kernels, "library_calls": library_calls, "copies": copies}

    return {
        "before": counts(diff.before),
        "after": counts(diff.after),
        "peak_memory_bytes": [diff.before.peak_bytes, diff.after.peak_bytes],
        "changed_inputs": [later.name for _, later in diff.changed_inputs],
        "added": list(map(kernel_in_layers_json, diff.added)),
        "removed": list(map(kernel_in_layers_json, diff.removed)),
        "layers": [
            {"name": name, "before": counts(diff.before, name), "after": counts(diff.after, name)}
            for name in diff.layers
        ],
    }


def _cost_changes(diff: CostDiff) -> results.CostChanges:
    runs = diff.before, diff.after
    return {
        "time_us": [each.time_us for each in runs],
        "flops": [each.flops for each in runs],
        "peak_memory_bytes": [each.peak_bytes for each in runs],
        "compile_ms": [each.compile_ms for each in runs],
        "layers": [
            {"name": name, "time_us": [old.time_us, new.time_us], "flops": [old.flops, new.flops]}
            for name, old, new in diff.layers
        ],
    }


def _traced_changes(diff: TracedDiff) -> results.TracedChanges:
    def place(own: Break) -> results.BreakPlace:
        return {"source": own.source, "reason": own.reason, "layer": own.layer}

    return {
        "added_breaks": list(map(place, diff.added_breaks)),
        "removed_breaks": list(map(place, diff.removed_breaks)),
        "recompiles": [
            {"name": name, "count": [old.times, new.times], "gave_up": [old.gave_up, new.gave_up]}
            for name, (old, new) in diff.compile_counts.items()
        ],
    }


def diff_json(diff: Diff) -> results.DiffResult:
    runs: list[results.RunSummary] = [
        {"coverage": coverage_json(each.coverage) if each.coverage else None, "clusters": len(each.standings)}
        for each in diff.verdicts or ()
    ]
    return {
        "schema": SCHEMA,
        "runs": runs or None,
        "compared": [each.id for each in diff.compared] if diff.compared else None,
        **_diff(diff),
        "merged_clusters": diff.merged_clusters,
        "split_clusters": diff.split_clusters,
        "traced": _traced_changes(diff.traced) if diff.traced else None,
        "kernels": _kernel_changes(diff.kernels) if diff.kernels else None,
        "costs": _cost_changes(diff.costs) if diff.costs else None,
    }


def _diff(diff: Diff) -> results.Changes:
    return {
        "added": diff.added,
        "removed": diff.removed,
        "untraced": diff.untraced,
        "changed": list(diff.changed),
        "fused": fusions_json(diff.fusions),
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
