"""A trace is often cut, since a script may be killed while it compiles."""

import random
from itertools import accumulate

import pytest

from ngtf_viewer import NgtfViewerError
from ngtf_viewer.analysis.answers.gates import Gates, failed_gates
from ngtf_viewer.analysis.answers.report import make_report
from ngtf_viewer.api import questions
from ngtf_viewer.api.inputs import open_dump
from tests.torch_support import records_of, trace_of, written

STARTS = (b'{"dynamo_start"', b'"name": "inductor_post_grad_graph"', b'"name": "before_post_grad_graph"')
ENDS = (b'{"compilation_metrics"', b'{"bwd_compilation_metrics"')


def cuts_within_compilations(name):
    """Yield offsets after the record that starts a compilation, and before the one that ends it."""
    records, choose, is_open = records_of(name), random.Random(name), False
    for record, end in zip(records, accumulate(map(len, records)), strict=True):
        head = record.partition(b"\n")[0]
        if is_open:
            yield end - choose.randrange(2, len(record))
        is_open = any(each in head for each in STARTS) or (is_open and not any(e in head for e in ENDS))
        if is_open:
            yield from {end, end - len(record) + len(head) + 1}


@pytest.mark.parametrize("name", ["train", "cached", "break_in_loop", "recompiles", "fails"])
def test_a_half_written_compilation_is_incomplete(tmp_path, name):
    cuts = list(cuts_within_compilations(name))
    for size in random.Random(0).sample(cuts, min(60, len(cuts))):
        loaded = open_dump(written(tmp_path, trace_of(name)[:size]))
        report = make_report(loaded.all_findings())
        assert report.outcome == "incomplete", size
        assert all(failed_gates(report, each) for each in (Gates(max_breaks=9), Gates(max_clusters=9))), size
        assert "incomplete" in str(questions.report(loaded, None).lines(True)), size


def test_a_cut_anywhere_gives_a_report_or_a_clear_error(tmp_path):
    whole = trace_of("break_in_loop")
    for size in [*range(0, 400, 37), *range(400, len(whole), 15_013)]:
        try:
            report = make_report(open_dump(written(tmp_path, whole[:size])).all_findings())
        except NgtfViewerError as error:
            assert size < whole.index(b"\n", whole.index(STARTS[0])) and "trace.log" in str(error)
        else:
            assert report.outcome == "incomplete" or whole[:size].endswith((b"\n", b"}")), size
