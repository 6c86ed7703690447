"""What ran, why the rest did not, and which graph matters. The samples are TensorFlow's own dumps."""

import random
import re
import shutil
import subprocess
import sys
import tarfile

import pytest

from ngtf_viewer.files.source import from_bytes, open_source
from ngtf_viewer.loaders.xla.log import function_name, read_log
from tests.support import SAMPLES, answer, dot_clusters, run

CASES = SAMPLES / "cases/xla"


def case(name):
    return CASES / f"{name}.tar.xz"


def unpacked(name, folder):
    with tarfile.open(case(name)) as archive:
        folder.mkdir(exist_ok=True)
        for member in archive:
            (folder / member.name).write_bytes(archive.extractfile(member).read())
    return folder


def graph_named(report, name):
    return next(graph for graph in report["graphs"] if graph["name"] == name)


def host_node(graph, name):
    return next(node for node in graph["host"] if node["name"] == name)


def edit_log(folder, change):
    (folder / "log.txt").write_text(change((folder / "log.txt").read_text()))


def test_without_calls_in_the_log_a_graph_is_only_clustered():
    text = run("report", case("lazy")).stdout
    assert text.startswith("Fully clustered") and "does not show what ran" in text
    assert "TF_CPP_VMODULE=device_compiler=2" in text


def test_a_cluster_that_was_given_up_on_fails_the_gate():
    report = answer("report", case("megamorphic"), "--min-coverage", 100, status=1)
    (cluster,) = report["graphs"][1]["clusters"]
    assert (cluster["ran"], cluster["compilations"], cluster["compile_ms"]) == ("partly", 11, 3598)
    assert "compiled 11 times, then given up" in cluster["fallback"]
    assert [each["gave_up"] for each in report["recompiles"]] == [True]


@pytest.mark.live
def test_a_fresh_capture_shows_that_one_shape_of_forty_was_compiled(tmp_path):
    script = """import numpy as np, tensorflow as tf
f = tf.function(lambda x: tf.tanh(x * 2.0 + 1.0) * x - 3.0, input_signature=[tf.TensorSpec([None])])
for n in range(1, 41): f(tf.constant(np.ones(n, "f")))"""
    capture = [sys.executable, "-m", "ngtf_viewer", "capture", "--producer", "xla", "-o", "dump", "--"]
    subprocess.run([*capture, sys.executable, "-c", script], cwd=tmp_path, check=True)
    text = run("report", tmp_path / "dump", "--min-coverage", 1, status=1).stdout
    assert "ran on the host in 39 of 40 calls: XLA compiled 1 shape of 40" in text


def test_a_shape_that_waits_one_call_to_be_compiled_is_still_accelerated():
    report = answer("report", case("functions"))
    assert graph_named(report, "varied")["verdict"] == "fully_accelerated"
    (recompile,) = report["recompiles"]
    assert recompile["count"] == 2
    assert [(each["dimension"], each["values"]) for each in recompile["varied"]] == [(0, [2, 3])]


def test_a_cluster_that_cannot_be_compiled_has_fallen_back(tmp_path):
    folder = unpacked("slow_op", tmp_path)
    warning = "xla_ops.cc:820] Compilation failed:UNIMPLEMENTED: {}.  Falling back to TF function call.\n"
    edit_log(folder, lambda text: text + warning.format("in cluster_1"))
    assert [each["ran"] for each in answer("report", folder)["graphs"][1]["clusters"]] == ["unknown", "no"]
    edit_log(folder, lambda text: text + warning.format("no kernel"))
    assert "which cluster fell back" in answer("report", folder)["incomplete"][0]


def test_a_cluster_whose_compile_error_was_caught_did_not_run(tmp_path):
    folder = unpacked("functions", tmp_path)
    edit_log(folder, lambda text: re.sub(r".*Compiled cluster_3 .*\n", "", text))
    graph = graph_named(answer("report", folder), "first")
    assert [each["ran"] for each in graph["clusters"]] == ["no", "yes"]
    assert graph["coverage"]["accelerated"] == 5


def test_a_function_that_was_compiled_whole_is_not_called_unaccelerated():
    text = run("report", case("keras_jit"), "--min-coverage", 0, status=1).stdout
    assert "XLA compiled a function that this dump does not show" in text.splitlines()[0]
    assert "XLA_FLAGS=--xla_dump_to" in text and "Nothing was accelerated" not in text


def test_a_call_to_a_jit_function_is_a_cluster_and_other_such_functions_are_named():
    report = answer("report", case("functions"))
    (cluster,) = graph_named(report, "outer")["clusters"]
    assert (cluster["ran"], cluster["ops"]) == ("yes", {"MatMul": 1, "Tanh": 1, "Reshape": 1})
    assert any("does not show (score)" in warning for warning in report["warnings"])


def test_the_log_keeps_each_compilation_of_a_jit_function(tmp_path):
    log = read_log(open_source(unpacked("functions", tmp_path) / "log.txt"))
    traces = [each for name, each in log.functions.items() if function_name(name) == "score"]
    assert [each.calls for each in traces] == [1, 2, 1]
    compilations = [each for trace in traces for each in trace.compilations]
    assert [each.inputs[0].shape.dims for each in compilations] == [(2, 3), (4, 3), (5, 3)]
    assert all(each.time_ms > 0 and each.inputs[0].dtype == "float32" for each in compilations)


@pytest.mark.parametrize(
    ("name", "node", "reason", "words"),
    [
        ("slow_op", "inverse", "slow_op", "slow operation"),
        ("slow_op", "lonely", "cluster_too_small", "cluster too small (inferred)"),
        ("excluded", "pick", "excluded", "excluded by --tf_xla_cluster_exclude_ops"),
    ],
)
def test_reasons_keep_the_producers_words(name, node, reason, words):
    assert host_node(answer("report", case(name))["graphs"][1], node)["reason"] == reason
    assert words in run("why", case(name), node).stdout


def test_a_refusal_stays_in_its_own_graph():
    report = answer("report", case("functions"))
    assert host_node(graph_named(report, "first"), "same")["reason"] == "slow_op"
    other = host_node(graph_named(report, "second"), "same")
    assert (other["reason"], other["inferred"]) == ("cluster_too_small", True)


def test_a_kernel_for_other_types_is_told_from_no_kernel():
    text = (
        b"I 1 compilability_check_util.cc:62] Found uncompilable node a (op AddV2): No registered 'AddV2'\n"
        b"\t (OpKernel was found, but attributes didn't match) Requested Attributes: T=DT_STRING\n"
        b"I 1 compilability_check_util.cc:62] Found uncompilable node b (op Foo): No registered 'Foo'\n"
    )
    (graph,) = read_log(from_bytes("log.txt", text)).graphs
    assert [each.has_other_kernels for each in graph.refusals.values()] == [True, False]


def test_splits_are_stated_or_marked_as_inferred():
    text = run("report", case("functions"), "--all").stdout
    assert "same (MatrixInverse) runs on the host between them (inferred)" in text
    assert "cluster_0 and cluster_2: contracting the edge would create a cycle" in text
    assert "since branches and loops are clustered apart (inferred): 1 Exp (cond/alone)" in text
    assert "would break resource variable semantics" in run("report", case("keras_fit")).stdout


def test_the_training_steps_of_a_keras_fit_lead_pass_and_are_drawn(tmp_path):
    lines = run("report", case("keras_auto"), "--min-coverage", 90).stdout.splitlines()
    assert [line.partition(":")[0] for line in lines[:2]] == [f"Graph {n} (training step)" for n in (32, 33)]
    assert len(lines) < 40
    run("export", case("keras_auto"), "-o", tmp_path / "g.dot")
    assert "cluster_0" in (tmp_path / "g.dot").read_text()


def test_graphs_have_the_names_of_their_functions(tmp_path):
    report = answer("report", case("keras_fit"), "--min-coverage", 90)
    assert {graph["name"] for graph in report["graphs"] if not graph["setup"]} == {
        "one_step_on_data",
        "one_step_on_data without gradients",
        "one_step_on_data_distributed",
    }
    assert graph_named(report, "Dataset_map_grab_batch")["purpose"] == "input pipeline"
    run("export", case("functions"), "--graph", "first", "-o", tmp_path / "g.dot")
    assert set(dot_clusters(tmp_path / "g.dot")) == {"cluster_3", "cluster_4"}


def test_a_dump_with_only_the_debug_flag_is_whole(tmp_path):
    folder = unpacked("slow_op", tmp_path)
    for path in [*folder.glob("encapsulate*"), *folder.glob("build*")]:
        path.unlink()
    verbose = r"(?m)^.*(encapsulate_|build_xla|_pass\.cc|check_util).*\n"
    edit_log(folder, lambda text: re.sub(verbose, "", text))
    report = answer("report", folder, "--min-coverage", 80)
    assert report["incomplete"] == [] and len(report["graphs"][1]["passes"]) == 3


def test_a_graph_with_only_its_first_pass_says_so(tmp_path):
    folder = unpacked("slow_op", tmp_path)
    for path in folder.glob("*_1.pbtxt"):
        if not path.name.startswith("before_mark"):
            path.unlink()
    edit_log(folder, lambda text: text[: text.index("\n", text.index("before_mark_for_compilation_1")) + 1])
    (gap,) = answer("report", folder, "--max-clusters", 0, status=1)["incomplete"]
    assert "stops at before_mark_for_compilation" in gap


@pytest.mark.parametrize(
    ("last_line", "words"),
    [("Instantly compiling", "while XLA was compiling cluster_0"), ("Starting fuel", "it does not name")],
)
def test_a_cut_log_says_where_it_stops(tmp_path, last_line, words):
    folder = unpacked("lazy_captured", tmp_path)
    edit_log(folder, lambda text: text[: text.index("\n", text.rindex(last_line)) + 1])
    assert words in " ".join(answer("report", folder, "--max-clusters", 9, status=1)["incomplete"])


def test_a_missing_file_and_one_cut_between_nodes_are_named(tmp_path):
    folder = unpacked("slow_op", tmp_path)
    (folder / "build_xla_ops_1.pbtxt").unlink()
    path = folder / "mark_for_compilation_1.pbtxt"
    path.write_text(path.read_text().rpartition("\nnode {")[0])
    cut, missing = answer("report", folder)["incomplete"]
    assert "mark_for_compilation_1.pbtxt: is cut short" in cut and "missing: build_xla_ops_1" in missing


def test_an_earlier_run_and_an_old_log_change_nothing(tmp_path):
    folder, old = unpacked("slow_op", tmp_path / "new"), unpacked("megamorphic", tmp_path / "old") / "log.txt"
    intact = answer("report", folder)["graphs"]
    edit_log(folder, lambda text: old.read_text() + text)
    shutil.copy(old, folder / "a.log")
    report = answer("report", folder, "--min-coverage", 80)
    assert report["graphs"] == intact and "a.log: is left out" in report["warnings"][0]


def summary(report):
    return report["verdict"], [each["coverage"] for each in report["graphs"] if not each["setup"]]


@pytest.mark.parametrize("name", ["lazy", "lazy_captured", "megamorphic", "slow_op"])
def test_a_damaged_dump_has_its_verdict_or_says_what_is_missing(tmp_path, name):
    folder, other = unpacked(name, tmp_path / "dump"), unpacked("excluded", tmp_path / "other")
    intact, chance = summary(answer("report", folder)), random.Random(name)
    for path in sorted(folder.iterdir()):
        whole = path.read_bytes()
        cut = whole[: chance.randrange(len(whole))]
        damaged = [cut, cut.rpartition(b"\n}\n")[0] + b"\n}\n", cut.rpartition(b"\n")[0] + b"\n", None]
        if (other / path.name).exists():
            damaged.append((other / path.name).read_bytes())
        for content in damaged:
            path.unlink(missing_ok=True)
            if content is not None:
                path.write_bytes(content)
            if summary(answer("report", folder)) != intact:
                failed = run("report", folder, "--max-clusters", 99, status=1).output
                assert "incomplete" in failed or "has no log" in failed
        path.write_bytes(whole)
