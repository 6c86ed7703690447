"""The nGraph samples against what the bridge's own log says of them."""

import json
from collections import Counter

import pytest

from tests.support import CNN, NGRAPH, answer, error_of, members, run, truth

SETS = ["cnn", "train", "loop", "fails"]


def keep_only(folder, *patterns):
    for file in folder.iterdir():
        if not any(map(file.match, patterns)):
            file.unlink()
    return folder


@pytest.mark.parametrize("name", SETS)
def test_clusters_are_the_bridges(name):
    report, expected = answer("report", NGRAPH / name), truth(NGRAPH / name)["graphs"]
    assert report["producer"] == "ngraph"
    assert [graph["id"] for graph in report["graphs"]] == list(expected)
    for graph in report["graphs"]:
        real = expected[graph["id"]]
        assert graph["nodes"] == real["nodes"]
        assert members(graph) == {id: sorted(names) for id, names in real["clusters"].items()}
        assert {node["name"]: node["op"] for node in graph["host"]} == real["host"]


@pytest.mark.parametrize("name", SETS)
def test_reasons_and_splits_are_the_bridges(name):
    for graph in answer("report", NGRAPH / name)["graphs"]:
        real = truth(NGRAPH / name)["graphs"][graph["id"]]
        listed = {op: n for op, n in real["unsupported"].items() if op not in ("_Arg", "_Retval")}
        steering = ("Switch", "Merge", "Enter", "Exit", "NextIteration", "LoopCond")
        histograms = {
            "unsupported_op": {op: n for op, n in listed.items() if op not in steering},
            "control_flow": {op: n for op, n in listed.items() if op in steering},
            "failed_confirmation": real["failed_confirmation"],
            "failed_type_constraint": real["failed_type_constraint"],
            "cluster_too_small": real["deassigned"],
            "unknown": {},
        }
        for reason, histogram in histograms.items():
            assert Counter(node["op"] for node in graph["host"] if node["reason"] == reason) == histogram
        splits = {(each["from"], each["to"]): each["reasons"] for each in graph["splits"]}
        assert splits == {
            (str(each["src"]), str(each["dst"])): each["reasons"] for each in real["not_merged"]
        }


def test_encapsulates_open_to_the_same_clusters(copy_of):
    folder = keep_only(copy_of(CNN), "encapsulated*", "ngraph_cluster*")
    assert members(answer("report", folder)["graphs"][0]) == truth(CNN)["graphs"]["0001"]["clusters"]


def test_passes_alone_tell_never_marked_from_dropped(copy_of):
    report = answer("report", keep_only(copy_of(CNN), "*.pbtxt"))
    reasons = {node["name"]: node["reason"] for node in report["graphs"][0]["host"]}
    assert (reasons["norm1"], reasons["flip"]) == ("unsupported_op", "cluster_too_small")
    assert "NGRAPH_TF_LOG_PLACEMENT=1" in [each["rerun_with"] for each in report["unanswered"]]


def test_a_log_alone_gives_the_clusters():
    (graph,) = answer("report", CNN / "log.txt")["graphs"]
    assert members(graph) == truth(CNN)["graphs"]["0001"]["clusters"]


def test_a_timeline_belongs_to_the_cluster_that_names_it():
    events = json.loads((CNN / "Function_0.timeline.json").read_text())["traceEvents"]
    times = {each["id"]: each["time_us"] for each in answer("report", CNN)["graphs"][0]["clusters"]}
    assert times["3"] == sum(event["dur"] for event in events) != times["0"]


def test_a_compiled_function_loads_as_a_graph():
    path = CNN / "tf_function_ngraph_cluster_3.json"
    assert answer("report", path)["graphs"][0]["nodes"] == len(json.loads(path.read_text())[0]["ops"])


def test_a_failure_comes_first():
    failure = answer("report", NGRAPH / "fails")["failure"]
    assert (failure["cluster"], failure["node"]) == ("0", "body/quantize")
    assert "DT_INT16" in failure["message"]
    assert run("report", NGRAPH / "fails").stdout.startswith(
        "The run failed in cluster 0, at node body/quantize"
    )


def test_a_disabled_bridge_is_said_to_be():
    assert "disabled" in run("report", NGRAPH / "disabled").stdout.splitlines()[0]


@pytest.mark.parametrize(
    "cut", [lambda text: text[:3000], lambda text: text[: text.index("\n}\n") + 3], lambda _: ""]
)
def test_a_run_that_died_mid_dump_reports_the_rest(copy_of, cut):
    last = copy_of(CNN) / "tracked_0001.pbtxt"
    last.write_text(cut(last.read_text()))
    report = answer("report", last.parent)
    assert members(report["graphs"][0]) == truth(CNN)["graphs"]["0001"]["clusters"]
    assert "tracked_0001.pbtxt" in report["warnings"][0]


def test_a_dump_of_one_truncated_file_is_an_error(tmp_path):
    (tmp_path / "unmarked_0001.pbtxt").write_text((CNN / "unmarked_0001.pbtxt").read_text()[:500])
    assert "unmarked_0001.pbtxt, line" in error_of("report", tmp_path)


def test_foreign_files_are_ignored(copy_of):
    folder = copy_of(CNN)
    (folder / "notes_0001.pbtxt").write_text("item { id: 1 }")
    (folder / "photo.jpg").write_bytes(b"\xff\xd8\xff" + bytes(range(256)))
    assert answer("report", folder) == answer("report", CNN)


def test_clusters_that_are_not_final_are_said_to_be(copy_of):
    folder = keep_only(copy_of(CNN), "*marked_*", "clustered_*", "network.pb")
    assert "yet to be dropped" in run("why", folder, "flip").stderr


def test_a_graph_that_only_the_log_has_is_named(copy_of):
    folder = keep_only(copy_of(NGRAPH / "train"), "*_0000.*", "*_0001.*", "log.txt")
    assert "lacks the files of graph 0002" in run("report", folder).stderr
