"""The section on what to change first."""

from ngtf_viewer.analysis.advice.ranking import what_to_change
from ngtf_viewer.analysis.answers.report import Report
from ngtf_viewer.exporters.text.lines import Section, item, row


def advice_section(report: Report) -> Section:
    advice, graph = what_to_change(report), report.working_graphs[0].findings.compiled.id
    rows = [
        item(
            f"{number}. " + (f"{each.stake}: " if each.stake else ""),
            each.text,
            graph=graph,
            node=each.place.op,
            below=[row("detail", each.remedy)],
        )
        for number, each in enumerate(advice or (), 1)
    ]
    if advice == [] and any(each.findings.graph.nodes for each in report.graphs):
        has_trouble = report.recompiles or report.working_graphs[0].host
        words = "has both a known cause and enough at stake" if has_trouble else "stands out"
        rows = [item(f"Nothing in this dump {words}.")]
    return Section("What to change first", rows)
