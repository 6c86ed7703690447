"""A damaged dump never gives another verdict silently, nor passes a gate that the whole one fails."""

import io
import random
from functools import cache

import pytest

from ngtf_viewer import NgtfViewerError
from ngtf_viewer.analysis.answers.gates import Gates, failed_gates
from ngtf_viewer.analysis.answers.report import make_report
from ngtf_viewer.api.inputs import LoadedDump
from ngtf_viewer.files.folder import Folder, open_path
from ngtf_viewer.files.source import Source
from ngtf_viewer.loaders import load_dump
from ngtf_viewer.words import natural
from tests.support import SAMPLES

DUMPS = [
    *(f"ngraph/{name}" for name in ("cnn", "train", "loop", "fails", "disabled")),
    *("openvino", "openvino_all_deassigned", "xla", "grappler", "mxnet", "mindspore"),
    *("more/openvino_attention.tar.xz", "more/xla_training.tar.xz"),
]
DAMAGES_PER_DUMP = 40


@cache
def files_of(name):
    folder = open_path(SAMPLES / name)
    folder = folder if folder.top_level() else folder.only_subfolder()
    return {
        file.name: file.read()
        for file in folder.files
        if not file.name.endswith(("truth.json", ".npy", ".npz"))
    }


def report_on(files):
    sources = [
        Source(f"dump/{name}", name, len(files[name]), lambda data=files[name]: io.BytesIO(data))
        for name in sorted(files, key=natural)
    ]
    return make_report(LoadedDump(load_dump(Folder("dump", sources)), []).all_findings())


def verdict_of(report):
    if report.dump.disabled:
        return report.outcome
    graphs = [
        (each.coverage, len(each.clusters), len(each.findings.fusions)) for each in report.working_graphs
    ]
    return report.outcome, graphs


def remarks_of(report):
    return {*report.dump.gaps, *report.dump.warnings, *report.questions}


def gates_for(report):
    """The weakest gates, and the tightest that the dump just fails."""
    gates = [Gates(min_coverage=0), Gates(max_clusters=99)]
    for graph in report.working_graphs:
        gates += [Gates(min_coverage=graph.coverage.percent + 0.1)] if graph.coverage else []
        gates += [Gates(max_clusters=len(graph.clusters) - 1)] if graph.clusters else []
    return gates


def damaged(name, choose):
    files = dict(files_of(name))
    victim, kind = choose.choice(sorted(files)), choose.choice(["cut", "cut between nodes", "drop", "mix"])
    at = choose.randrange(len(files[victim]) + 1)
    if kind == "drop":
        del files[victim]
    elif kind == "mix":
        other = choose.choice([each for each in DUMPS if each != name])
        victim = victim if victim in files_of(other) else choose.choice(sorted(files_of(other)))
        files[victim], kind = files_of(other)[victim], f"mix from {other}"
    else:
        end = b"\n}\n" if b"\n}\n" in files[victim] else b"\n"
        at = at if kind == "cut" else files[victim].rfind(end, 0, at) + len(end)
        files[victim] = files[victim][:at]
    return files, f"{kind}: {victim} at {at}"


def faults(name, seeds):
    whole = report_on(files_of(name))
    failing = [gates for gates in gates_for(whole) if failed_gates(whole, gates)]
    for seed in seeds:
        files, damage = damaged(name, random.Random(f"{name} {seed}"))
        try:
            report = report_on(files)
            if passed := [gates for gates in failing if not failed_gates(report, gates)]:
                yield f"{damage}: passes {passed[0]}"
            elif verdict_of(report) != verdict_of(whole) and remarks_of(report) <= remarks_of(whole):
                yield f"{damage}: silently gives {verdict_of(report)}"
        except NgtfViewerError as error:
            assert str(error).startswith("dump"), damage


@pytest.mark.parametrize("name", DUMPS)
def test_cutting_dropping_and_mixing_files(name):
    assert list(faults(name, range(DAMAGES_PER_DUMP))) == []
