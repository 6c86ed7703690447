"""Why OpenVINO dropped clusters, and what-if under its rules. The dumps are real."""

import shutil
from collections import Counter

import pytest

from ngtf_viewer.loaders.bridge.openvino_selection import RULES
from tests.support import SAMPLES, answer, run, write_graph

CASES = SAMPLES / "cases"


def unpacked(tmp_path, name):
    shutil.unpack_archive(CASES / f"{name}.tar.xz", tmp_path)
    return tmp_path / name


def graph_of(path):
    (graph,) = answer("report", path)["graphs"]
    return graph


def predictions(graph):
    return {each["op"]: (each["clusters"], each["clustered_nodes"]) for each in graph["what_if"]}


@pytest.mark.parametrize("kept", ["*", "*.pbtxt", "log.txt"])
def test_the_grappler_optimiser_keeps_the_three_costliest(tmp_path, kept):
    folder = unpacked(tmp_path, "openvino_grappler")
    for file in set(folder.iterdir()) - set(folder.glob(kept)):
        file.unlink()
    host = graph_of(folder)["host"]
    dropped = [node for node in host if node["reason"] == "cluster_dropped"]
    # The log's Op_deassigned line.
    assert Counter(node["op"] for node in dropped) == {"Tanh": 8, "AddV2": 8, "Mul": 8, "Const": 5}
    assert all("only the 3 costliest are kept" in node["detail"] for node in dropped)
    assert [node["reason"] for node in host if node["name"] == "out"] == ["feed_or_fetch"]


def test_what_if_counts_dropped_clusters_as_supported():
    assert predictions(graph_of(CASES / "openvino_grappler.tar.xz")) == {"Digamma": (1, 66 + 4)}


@pytest.mark.parametrize("has_original", [False, True])
def test_a_fetched_node_is_followed_to_its_new_name(tmp_path, has_original):
    rows, last = ["x Placeholder"], "x"
    for block in range(5):
        for suffix in ("", "_1", "_2", "_3"):
            mul, add, tanh = (f"b{block}/{name}{suffix}" for name in ("mul", "add", "Tanh"))
            rows += [f"{mul}/y Const", f"{mul} Mul {last} {mul}/y", f"{add}/y Const"]
            rows += [f"{add} AddV2 {mul} {add}/y", f"{tanh} Tanh {add}"]
            last = tanh
        name, op = (f"b{block}/Digamma", "Digamma") if block < 4 else ("out", "Relu")
        rows.append(f"{name} {op} {last}")
        last = name
    original = ["--original", write_graph(tmp_path / "model.pbtxt", ";".join(rows))] if has_original else []
    headline = run("why", CASES / "openvino_grappler.tar.xz", "out", *original).stdout.splitlines()[0]
    assert headline.startswith("out (Relu): ")
    assert "out_openvino/_0" in headline
    assert headline.endswith("in cluster 2")


def test_the_settings_for_size_and_number_are_told_apart():
    """Chains of 2, 4 and 6 ops, run with a least size of 3 and at most one cluster."""
    host = graph_of(CASES / "openvino_capped.tar.xz")["host"]
    reasons = Counter((node["reason"], node["detail"]) for node in host if node["op"] in ("Sin", "Cos"))
    (capped, _), (small, _) = counted = reasons.most_common()
    assert [count for _, count in counted] == [4, 2]
    assert small == ("cluster_too_small", "cluster too small (fewer than 3 ops)")
    assert capped[0] == "cluster_dropped"
    assert "only the largest is kept" in capped[1]


def test_a_cluster_dropped_for_a_dynamic_shape_says_so(tmp_path):
    folder = unpacked(tmp_path, "openvino_capped")
    with (folder / "log.txt").open("a", encoding="utf-8") as log:
        log.write("I deassign_clusters.cc:1] Busting cluster 8 due to Dynamic to Static Flow\n")
    (node,) = (node for node in graph_of(folder)["host"] if node["name"] == "Sin_1")
    assert "dynamic shape" in node["detail"]


@pytest.mark.parametrize("has_log", [True, False])
def test_the_least_size_grows_with_the_graph(tmp_path, has_log):
    """The run had Exp disabled. With it, the bridge made six clusters of 1,134 nodes."""
    folder = unpacked(tmp_path, "openvino_large")
    if not has_log:
        (folder / "log.txt").unlink()
    graph = graph_of(folder)
    assert predictions(graph)["Exp"] == (6, 1134)
    assert {node["detail"] for node in graph["host"] if node["op"] == "Tanh"} == {
        "cluster too small (fewer than 8 ops)"
    }


@pytest.mark.parametrize(
    ("sizes", "least"), [([], 6), ([100], 6), ([1280], 10), ([4] * 100, 12), ([3200] + [1] * 64, 204)]
)
def test_each_branch_of_the_formula_in_the_source(sizes, least):
    assert RULES.least_size(sizes) == least
