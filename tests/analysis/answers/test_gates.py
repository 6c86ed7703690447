import json

import numpy as np
import pytest

from tests.support import CNN, NGRAPH, ROOT, SAMPLES, answer, error_of, run

RELEASED = ROOT / "tests/released/0.1.0/cnn_report.json"
TWO_RUNS = SAMPLES / "cases/two_runs"


def stored(tmp_path, report):
    (tmp_path / "old.json").write_text(json.dumps(report))
    return tmp_path / "old.json"


def test_a_report_of_the_released_version_is_a_baseline():
    run("report", CNN, "--baseline", RELEASED)
    assert (
        "coverage fell from 64.3%"
        not in run("report", NGRAPH / "loop", "--baseline", RELEASED, status=1).stderr
    )


def test_a_baseline_says_what_got_worse(tmp_path):
    better, worse = TWO_RUNS / "tanh.tar.xz", TWO_RUNS / "erf.tar.xz"
    failed = run("report", worse, "--baseline", stored(tmp_path, answer("report", better)), status=1).stderr
    assert "coverage fell from 96.8% (30 of 31 compute ops) to 87.1%" in failed
    assert "clusters rose from 2 to 5" in failed
    run("report", better, "--baseline", stored(tmp_path, answer("report", worse)))


def test_a_lost_fusion_is_worse(tmp_path):
    grappler = SAMPLES / "grappler"
    fused = answer("report", grappler / "2_remapped.pbtxt", "--original", grappler / "1_constfold.pbtxt")
    failed = run(
        "report", grappler / "1_constfold.pbtxt", "--baseline", stored(tmp_path, fused), status=1
    ).stderr
    assert "4 fusions lost (conv1/Relu" in failed
    run("report", grappler, "--baseline", tmp_path / "old.json")


def test_a_graph_that_is_gone_is_worse(tmp_path):
    dump = NGRAPH / "train_then_predict"
    old = stored(tmp_path, answer("report", dump))
    run("report", dump, "--baseline", old)
    assert (
        "graph 0002 of" in run("report", dump / "declustered_0003.pbtxt", "--baseline", old, status=1).stderr
    )


@pytest.mark.parametrize("text", ["[]", '{"schema": 1, "graphs": []}', '{"schema": 1, "nodes": []}', "{"])
def test_anything_else_is_refused_as_a_baseline(tmp_path, text):
    (tmp_path / "old.json").write_text(text)
    assert "old.json" in error_of("report", CNN, "--baseline", tmp_path / "old.json")


@pytest.mark.parametrize(
    ("wanted", "fault"),
    [
        ("MaxPool", None),
        ("conv1", None),
        ("head/*", None),
        ("Conv2D", "1 op on the host (conv3/Conv2D: cluster too small)"),
        ("norm1", "norm1: unsupported op"),
        ("Conv3D", "no op of that type"),
    ],
)
def test_require(wanted, fault):
    assert (fault or "") in run("report", CNN, "--require", wanted, status=int(bool(fault))).stderr


def test_a_diff_of_two_runs_opens_with_coverage_and_clusters():
    runs = TWO_RUNS / "erf.tar.xz", TWO_RUNS / "tanh.tar.xz"
    text = run("diff", *runs, "--all").stdout
    assert text.startswith("5 clusters became 2, and coverage rose from 87% to 97%")
    assert "clusters 0, 1, 4, 5 merged into cluster 0" in text and "from cluster 0 to cluster 0" not in text
    found = answer("diff", *runs[::-1])
    assert [each["clusters"] for each in found["runs"]] == [2, 5]
    assert found["split_clusters"] == {"0": ["0", "1", "4", "5"]}


def test_compare_says_first_that_tensors_are_missing(tmp_path):
    np.savez(tmp_path / "a.npz", p=[1.0], q=[2.0], r=[3.0])
    np.savez(tmp_path / "b.npz", p=[1.0])
    runs = tmp_path / "a.npz", tmp_path / "b.npz"
    assert run("compare", *runs).stdout.startswith("B lacks 2 of 3 tensors")
    assert "only one run has q, r" in run("compare", *runs, "--require-all", status=1).stderr
    run("compare", runs[0], runs[0], "--require-all")


def test_why_with_another_models_original_claims_nothing():
    result = run(
        "why", CNN / "declustered_0001.pbtxt", "hidden/MatMul", "--original", NGRAPH / "train/network.pbtxt"
    )
    assert "not traceable" in result.stdout and "not needed" not in result.stdout
    assert "name the right one with --original" in result.stderr
