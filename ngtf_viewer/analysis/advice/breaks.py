"""Advice on the graph breaks and hidden failures that cost graphs, or leave code eager."""

from collections.abc import Iterator

from ngtf_viewer.analysis.advice.finding import Advice, Place
from ngtf_viewer.analysis.answers.report import Report
from ngtf_viewer.words import first_sentence

_MOST = 2
_USUAL = "move it out of the compiled function, or write it with tensor ops"


def break_advice(report: Report) -> Iterator[Advice]:
    for text in [text for each in report.dump.graphs for text in each.not_compiled][:1]:
        yield Advice("break", text, "run without suppressing errors, to see the line that fails", None)
    for found in [each for each in report.breaks if each.prediction][:_MOST]:
        own, is_main = found.place, found.compiled is report.working_graphs[0].findings.compiled
        text = f"the graph breaks at {found.where}: {own.reason}"
        remedy = f"hint: {first_sentence(own.hints[0])}" if own.hints else _USUAL
        place = Place(own.layer, own.source, own.node if is_main else None)
        yield Advice(
            "break", "; ".join(filter(None, [text, found.eager_words, found.prediction])), remedy, None, place
        )
