"""The samples against what PyTorch's own API said in the same run."""

import re

import pytest

from ngtf_viewer.api.inputs import open_dump
from ngtf_viewer.model import Role
from tests.support import answer, run
from tests.torch_support import records_of, sample, trace_of, truth_of, written

NAMES = ["train", "cached", "break_in_loop", "recompiles", "fails"]


@pytest.mark.parametrize("name", NAMES)
def test_graphs_breaks_and_library_calls(name):
    report, truth = answer("report", sample(name)), truth_of(name)
    graphs = report["graphs"]
    assert [e["id"] for graph in graphs for e in graph["clusters"]] == [e["id"] for e in truth["graphs"]]
    assert [e["source"] for e in report["breaks"]] == [f"model.py:{line}" for line in truth["break_lines"]]
    assert sum(e["kind"] == "library" for graph in graphs for e in graph["kernels"]) == truth["library_calls"]
    assert (report["producer"], report["incomplete"], report["warnings"]) == ("pytorch", [], [])
    assert bool(report["failure"]) == ("failure" in truth)


@pytest.mark.parametrize("name", NAMES[:-1])
def test_each_op_is_in_its_module(name):
    found = {
        (node.cluster, node.attrs["fx_name"]): node.attrs.get("module", "")
        for findings in open_dump(sample(name)).all_findings()
        for node in findings.graph
        if node.cluster and node.role is Role.COMPUTE
    }
    stated = {
        (e["id"], op): layer for e in truth_of(name)["graphs"] for op, layer in e["layer_of_op"].items()
    }
    assert found.keys() == stated.keys()
    # PyTorch states none for an op outside a module, or in a frame that reads nothing of its own.
    known = {key: layer for key, layer in stated.items() if layer is not None}
    assert {key: found[key] for key in known} == known


def test_recompiles_give_the_guards_that_failed():
    found = {each["name"]: each for each in answer("report", sample("recompiles"))["recompiles"]}
    truth = truth_of("recompiles")
    for name, own in found.items():
        assert own["count"] == sum(graph["function"] == name for graph in truth["graphs"])
    guards = {name: "\n".join(own) for name, own in truth["guard_failures"].items()}
    assert found.keys() == guards.keys()
    tensor, *numbers = re.search(
        r"'(\w+)' size .* index (\d). expected (\d), actual (\d)", guards["score"]
    ).groups()
    ((shape,), (value,)) = found["score"]["causes"], found["describe"]["causes"]
    assert (shape["kind"], shape["input"], re.findall(r"\d+", shape["detail"])) == ("shape", tensor, numbers)
    assert value["input"] == "mode"
    assert set(value["detail"].split(", ")) == set(re.findall(r"mode == ('\w+')", guards["describe"]))
    assert (found["score"]["gave_up"], found["describe"]["gave_up"]) == (False, True)


@pytest.mark.parametrize("name", ["train", "break_in_loop", "captured"])
def test_eager_code_leaves_the_coverage_unknown(name):
    assert [graph["coverage"] for graph in answer("report", sample(name))["graphs"]] == [None]
    assert "%" not in run("report", sample(name)).stdout.splitlines()[0]


def test_a_failure_names_the_users_line():
    failure, truth = answer("report", sample("fails"))["failure"], truth_of("fails")
    assert failure["source"] == f"model.py:{truth['break_lines'][0]}"
    assert failure["message"].startswith(truth["failure"])


def test_the_hook_shows_one_graph_serving_each_block():
    (graph,) = answer("report", sample("captured"))["graphs"]
    assert [cluster["calls"] for cluster in graph["clusters"]] == [3]
    first = set(truth_of("break_in_loop")["graphs"][0]["layer_of_op"].values())
    assert {e["name"] for e in graph["layers"]} == {e.replace("0", str(n)) for e in first for n in range(3)}


@pytest.mark.parametrize(
    ("name", "ending"), [("trace.log", b"\r\n"), ("trace.log", b"  \n"), ("TRACE.LOG", b"\n")]
)
def test_a_trace_may_be_saved_another_way(tmp_path, name, ending):
    expected = answer("report", written(tmp_path, trace_of("break_in_loop"), "original.log"))
    assert (
        answer("report", written(tmp_path, trace_of("break_in_loop").replace(b"\n", ending), name))
        == expected
    )


def test_kernels_ops_are_inferred_as_the_provenance_states_them(tmp_path):
    def origins(path):
        return [(e["name"], e["origins"]) for e in answer("report", path)["graphs"][0]["kernels"]]

    plain = b"".join(e for e in records_of("train") if b'"name": "inductor_provenance' not in e)
    inferred = origins(written(tmp_path, plain))
    assert inferred == origins(sample("train"))
    # Inductor names a kernel after its ops. This one sums a bias's gradient.
    assert dict(inferred)["cpp_fused_sum_view_4"] == ["blocks.0/down/linear"]


def test_each_version_of_a_function_shows_all_of_its_recompiles():
    versions = [each for each in answer("report", sample("recompiles"))["graphs"] if each["name"] == "score"]
    count = sum(graph["function"] == "score" for graph in truth_of("recompiles")["graphs"])
    assert len(versions) > 1
    for version in versions:
        (found,) = answer("report", sample("recompiles"), "--graph", version["id"])["recompiles"]
        assert (found["name"], found["count"]) == ("score", count)
