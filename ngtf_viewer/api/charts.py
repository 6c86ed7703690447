"""From a dump to a chart of its time or memory."""

from ngtf_viewer.analysis.answers.cost_tree import cost_tree, why_no_costs
from ngtf_viewer.analysis.answers.memory_curve import memory_curves, why_no_memory
from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.api.choice import choose, cluster_spellings
from ngtf_viewer.api.inputs import LoadedDump
from ngtf_viewer.api.naming import dump_name
from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.export_options import CHARTS, ExportOptions
from ngtf_viewer.exporters.pictures.charts import memory_chart, time_chart
from ngtf_viewer.exporters.pictures.render import render
from ngtf_viewer.model import cluster_title
from ngtf_viewer.words import some


def chart(loaded: LoadedDump, format: str, options: ExportOptions) -> bytes:
    if options.chart not in CHARTS:
        raise NgtfViewerError(f"unknown chart {options.chart!r}; choose from {', '.join(CHARTS)}")
    if format not in ("svg", "png", "pdf"):
        raise NgtfViewerError("a chart is written as .svg, .png or .pdf; the page has all charts as tabs")
    cluster = options.chart != "memory" and options.only_cluster
    if any([options.pass_name, options.detail, options.focus, options.between, cluster]):
        raise NgtfViewerError(
            "a chart is of a whole graph, which --graph chooses; --only-cluster chooses a cluster's memory"
        )
    findings = choose(loaded, options.graph, cluster=options.only_cluster).findings
    name = dump_name(loaded.dump.label)
    if len(loaded.dump.graphs) > 1 or findings.compiled.name:
        name += f": graph {findings.compiled.title}"
    is_memory = options.chart == "memory"
    dot = _memory(findings, name, options.only_cluster) if is_memory else _time(findings, name, options.chart)
    return render(dot, format, options.timeout, loaded.dump.warn)


def _time(findings: Findings, name: str, measure: str) -> str:
    tree, dump = cost_tree(findings), findings.dump
    if not tree.measures:
        raise NgtfViewerError(f"{dump.label}: {why_no_costs(findings)}")
    if measure not in tree.measures:
        switch = dump.switches.get("times") if measure == "time" else None
        rerun = f"rerun with {switch}; or " if switch else ""
        others = " or ".join(f"--chart {each}" for each in tree.measures)
        raise NgtfViewerError(f"{dump.label}: does not show its kernels' {measure}; {rerun}use {others}")
    return time_chart(name, tree, measure)


def _memory(findings: Findings, name: str, cluster: str | None) -> str:
    curves, label = list(memory_curves(findings)), findings.dump.label
    if not curves:
        raise NgtfViewerError(f"{label}: {why_no_memory(findings)}")
    curve = next((e for e in curves if not cluster or e.cluster in cluster_spellings(cluster)), None)
    if curve is None:
        known = some((each.cluster for each in curves), 20)
        raise NgtfViewerError(f"{label}: shows no memory of a cluster {cluster!r}; it has that of {known}")
    part = "" if findings.compiled.whole_function else f", {cluster_title(curve.cluster)}"
    return memory_chart(name + part, curve)
