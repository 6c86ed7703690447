import re
import subprocess
import sys

import pytest

from tests.support import SAMPLES, answer, dot_clusters, members, run, truth

XLA = SAMPLES / "xla"


def test_the_sample_agrees_with_the_producer():
    report, real = answer("report", XLA), truth(XLA)
    assert report["producer"] == "xla"
    for graph, suffix, expected in zip(report["graphs"], ["", "_1"], real["runs"], strict=True):
        assert members(graph) == expected["clusters"]
        assert sorted(node["name"] for node in graph["host"]) == expected["unclustered"]
        assert graph["nodes"] == real["files"][f"mark_for_compilation{suffix}.pbtxt"]["node_count"]
        whole_graphs = [name for name in expected["pass_order"] if not re.search("annotated|cluster", name)]
        assert [f"{name}{suffix}.pbtxt" for name in graph["passes"]] == whole_graphs


@pytest.mark.parametrize("name", ["encapsulate_subgraphs_after_1", "build_xla_ops_1"])
def test_calls_and_their_launchers_show_as_the_clusters_that_they_are(tmp_path, name):
    run("export", XLA / f"{name}.pbtxt", "-o", tmp_path / "g.dot")
    clusters = {id: sorted(names) for id, names in dot_clusters(tmp_path / "g.dot").items()}
    assert clusters == truth(XLA)["runs"][1]["clusters"]
    assert "_XlaRun" not in (tmp_path / "g.dot").read_text(encoding="utf-8")
    diff = answer("diff", XLA / "mark_for_compilation_1.pbtxt", XLA / f"{name}.pbtxt")
    assert diff["added"] == diff["removed"] == diff["changed"] == []


def test_files_whose_counters_ran_apart_still_find_their_graph():
    # Its step is mark_for_compilation_4, but build_xla_ops_5.
    graphs = answer("diff", SAMPLES / "more/xla_training.tar.xz")["graphs"]
    assert not any(each.get("added") for graph in graphs for each in graph["passes"])
    assert graphs[-1]["passes"][4]["encapsulated"] == ["cluster_0", "cluster_1"]


@pytest.mark.parametrize("flags", ["", "--tf_xla_enable_lazy_compilation=false"])
@pytest.mark.live
def test_a_captured_run_has_the_cluster_sizes_of_tensorflows_log(tmp_path, monkeypatch, flags):
    monkeypatch.setenv("TF_XLA_FLAGS", flags)
    capture = [sys.executable, "-m", "ngtf_viewer", "capture", "--producer", "xla", "-o", "dump", "--"]
    subprocess.run([*capture, sys.executable, SAMPLES / "networks/xla_training.py"], cwd=tmp_path, check=True)
    logged = dict(re.findall(r"(cluster_\d+) (\d+) / \d+", (tmp_path / "dump/log.txt").read_text()))
    graph = answer("report", tmp_path / "dump", "--min-coverage", 80)["graphs"][-1]
    assert logged and {id: str(len(names)) for id, names in members(graph).items()} == logged
    assert {node["reason"] for node in graph["host"] if node["op"] == "AsString"} == {"unsupported_op"}
    assert not answer("diff", tmp_path / "dump", "--pass", "build_xla_ops")["added"]
