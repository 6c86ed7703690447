"""Reads what `report --json` of this or an earlier release wrote."""

from typing import Any

from ngtf_viewer.files.json_file import read_json, well_formed
from ngtf_viewer.files.source import Source
from ngtf_viewer.model import Break, Fusion, Kernel, KernelKind
from ngtf_viewer.model.baseline import Baseline, BaselineGraph


def read_baseline(source: Source) -> Baseline:
    report = read_json(source)
    with well_formed(source, "a report from `ngtf-viewer report --json`"):
        if report["schema"] != 1:
            raise source.error(f"has schema {report['schema']!r}, but this release reads schema 1")
        working = [each for each in report["graphs"] if not each["setup"]] or report["graphs"]
        main = report.get("main_graph", working[-1]["id"])
        graphs = sorted(map(_graph, working), key=lambda each: each.id != main)
        counts = {str(each["name"]): int(each["count"]) for each in report.get("recompiles", ())}
        breaks = [
            Break(str(each["source"]), str(each["reason"]), code=str(each.get("code") or ""))
            for each in report.get("breaks", ())
        ]
        return Baseline(
            source.label,
            graphs,
            counts if "recompiles" in report else None,
            "main_graph" not in report,
            breaks if "breaks" in report else None,
        )


def _graph(graph: dict[str, Any]) -> BaselineGraph:
    coverage, counts = graph["coverage"], [each.get("compilations") for each in graph["clusters"]]
    return BaselineGraph(
        str(graph["id"]),
        graph.get("name") and str(graph["name"]),
        str(graph["purpose"]),
        int(graph["nodes"]),
        coverage and (int(coverage["accelerated"]), int(coverage["total"])),
        len(graph["clusters"]),
        [
            Fusion(str(each["name"]), str(each["op"]), tuple(map(str, each["absorbed"])))
            for each in graph["fused"]
        ],
        None if None in counts else sum(map(int, counts)),
        tuple(_kernel(each) for each in graph.get("kernels", ()) if each.get("kind")),
        max(
            (int(peak) for each in graph["clusters"] if (peak := each.get("peak_memory_bytes"))), default=None
        ),
        {str(op): int(count) for op, count in dict(graph.get("ops", ())).items()},
        None if graph.get("flops") is None else int(graph["flops"]),
        sum(float(each.get("time_us") or 0) for each in graph.get("kernels", ())),
        int(graph.get("quantised_products", 0)),
    )


def _kernel(kernel: dict[str, Any]) -> Kernel:
    origins = tuple(map(str, kernel["origins"]))
    return Kernel(str(kernel["name"]), str(kernel["op"]), None, origins, kind=KernelKind(kernel["kind"]))
