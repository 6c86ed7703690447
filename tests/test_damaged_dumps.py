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
from ngtf_viewer.loaders.registry import producers
from ngtf_viewer.words import natural
from tests.support import SAMPLES

DUMPS = [
    *(f"ngraph/{name}" for name in ("cnn", "train", "loop", "fails", "disabled")),
    *(
        "openvino",
        "openvino_all_deassigned",
        "xla",
        "grappler",
        "mxnet",
        "mindspore",
        "keras",
        "cases/tensorrt/converted",
    ),
    *("more/openvino_attention.tar.xz", "more/xla_training.tar.xz"),
    *(f"hlo/{name}.tar.xz" for name in ("recompiles", "keras_fit", "auto_clustered", "fails", "tf_profiled")),
    *(f"hlo/{name}.tar.xz" for name in ("jax_step", "jax_scan", "tf_2_9")),
    *(f"onnxruntime/{name}" for name in ("cpu", "openvino")),
    *(f"litert/{name}" for name in ("cnn", "cnn_int8", "control_flow", "phone")),
    *(f"pytorch/{name}.tar.xz" for name in ("cached", "break_in_loop", "captured", "recompiles", "fails")),
    *(f"../tests/released/0.2.0/{name}_capture.tar.xz" for name in ("jax", "onnxruntime", "litert")),
]
ENDINGS = {
    "traceback": 'Traceback (most recent call last):\n  File "run.py", line 9, in <module>\nValueError: no\n',
    "crash": "Segmentation fault (core dumped)\n",
    "C++": "terminate called after throwing an instance of 'std::bad_alloc'\n  what():  std::bad_alloc\n",
}
DAMAGES_PER_DUMP = 40


@cache
def files_of(name):
    if name == "keras":  # What a .keras archive holds.
        return {"config.json": (SAMPLES / "keras/nested_3.json").read_bytes(), "metadata.json": b"{}"}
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
    return report.outcome, graphs, [(each.name, len(each.compilations)) for each in report.recompiles]


def remarks_of(report):
    return {report.dump.failure, *report.dump.gaps, *report.dump.warnings, *report.questions}


def gates_for(report):
    """The weakest gates, and the tightest that the dump just fails."""
    gates = [Gates(min_coverage=0), Gates(max_clusters=99)]
    for graph in report.working_graphs:
        gates += [Gates(min_coverage=graph.coverage.percent + 0.1)] if graph.coverage else []
        gates += [Gates(max_clusters=len(graph.clusters) - 1)] if graph.clusters else []
    gates += [Gates(max_breaks=len(report.breaks) - 1)] if report.breaks else []
    return gates


def damaged(name, choose):
    files = dict(files_of(name))
    victim, kind = choose.choice(sorted(files)), choose.choice(["cut", "cut between nodes", "drop", "mix"])
    at = choose.randrange(len(files[victim]) + 1)
    if kind == "drop":
        del files[victim]
    elif kind == "mix":
        # Files of the same producer are the likeliest to be mixed up, and the hardest to tell apart.
        others = [each for each in DUMPS if each != name]
        other = choose.choice([each for each in others if victim in files_of(each)] * 5 + others)
        victim = victim if victim in files_of(other) else choose.choice(sorted(files_of(other)))
        files[victim], kind = files_of(other)[victim], f"mix from {other}"
    else:
        end = b"\n}\n" if b"\n}\n" in files[victim] else b"\n"
        at = at if kind == "cut" else files[victim].rfind(end, 0, at) + len(end)
        files[victim] = files[victim][:at]
    return files, f"{kind}: {victim} at {at}"


def has_file_of_a_run(name, files):
    return name != "grappler" and any(
        files.get(each) == content
        and not each.endswith(
            (".tflite", ".onnx", ".pb", "saved_model.pbtxt", "config.json", "metadata.json")
        )
        for each, content in files_of(name).items()
    )


def faults(name, seeds):
    whole = report_on(files_of(name))
    failing = [gates for gates in gates_for(whole) if failed_gates(whole, gates)]
    for seed in seeds:
        files, damage = damaged(name, random.Random(f"{name} {seed}"))
        try:
            report = report_on(files)
            # A model may lie beside any dump, so without a file of its own run, it is simply the other dump.
            if report.dump.producer != whole.dump.producer and not has_file_of_a_run(name, files):
                continue
            if passed := [gates for gates in failing if not failed_gates(report, gates)]:
                yield f"{damage}: passes {passed[0]}"
            elif verdict_of(report) != verdict_of(whole) and remarks_of(report) <= remarks_of(whole):
                yield f"{damage}: silently gives {verdict_of(report)}"
        except NgtfViewerError as error:
            assert str(error).startswith("dump"), damage


@pytest.mark.parametrize("name", DUMPS)
def test_cutting_dropping_and_mixing_files(name):
    assert list(faults(name, range(DAMAGES_PER_DUMP))) == []


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("name", DUMPS)
def test_a_log_that_ends_in_a_failure(name, ending):
    files = dict(files_of(name))
    log = next(
        (each for each in files if each.endswith(("log.txt", "logcat.txt")) and "remapper" not in each),
        "log.txt",
    )
    files[log] = files.get(log, b"") + ENDINGS[ending].encode()
    report = report_on(files)
    # A capture's record has the last word, and says that the log has changed.
    assert report.outcome == ("incomplete" if "ngtf_capture.json" in files else "failed")
    assert all(failed_gates(report, gates) for gates in gates_for(report))


def test_no_producer_is_left_out():
    # A Keras model is reported as TensorFlow's.
    covered = {report_on(files_of(name)).dump.producer for name in DUMPS} | {"keras"}.intersection(DUMPS)
    assert covered == {each.name for each in producers()}
