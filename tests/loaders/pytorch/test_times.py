"""Times against sums over the profile's own events."""

import json
from collections import Counter
from unittest.mock import Mock

import pytest

from ngtf_viewer.api.inputs import open_dump
from ngtf_viewer.loaders.pytorch.clusters import _kernel
from ngtf_viewer.loaders.pytorch.kernels import KernelCall
from ngtf_viewer.model import Graph, Node
from tests.support import answer
from tests.torch_support import sample

STEPS = 3


@pytest.fixture
def run(unpacked):
    """The sample's folder, its profile's spans, and a call that saves other spans in their place."""
    folder = unpacked(sample("train"))
    path = folder / "profile.pt.trace.json"
    content = json.loads(path.read_text())
    spans = [each for each in content["traceEvents"] if each.get("cat") == "cpu_op"]
    return folder, spans, lambda events: path.write_text(json.dumps(content | {"traceEvents": events}))


def total(spans, *starts):
    return sum(each["dur"] for each in spans if each["name"].startswith(starts))


def time_of(graph, *kinds):
    return sum(each["time_us"] for each in graph["kernels"] if each["kind"] in kinds)


def test_means_per_step_and_the_share_outside(run):
    folder, spans, _ = run
    (graph,) = answer("report", folder)["graphs"]
    assert time_of(graph, "library") == pytest.approx(total(spans, "aten::mm", "aten::addmm") / STEPS)
    assert time_of(graph, "generated", "copy") == pytest.approx(total(spans, "graph_") / STEPS)
    calls = [each for each in spans if each["name"].startswith("## Call")]
    whole = max(each["ts"] + each["dur"] for each in calls) - min(each["ts"] for each in calls)
    assert sum(each["time_us"] for each in graph["clusters"]) == pytest.approx(total(calls, "") / STEPS)
    assert graph["timing"]["eager_share"] == pytest.approx(1 - total(calls, "") / whole)


def test_on_a_device_its_kernels_count_and_not_their_launches(run):
    folder, spans, save = run
    added = []
    for number, each in enumerate(spans):
        if each["name"].startswith(("graph_", "aten::mm", "aten::addmm", "aten::randint")):
            shared = each | {"args": {"correlation": number}}
            added.append(shared | {"cat": "cuda_runtime", "name": "cudaLaunchKernel", "dur": 0.01})
            added.append(shared | {"cat": "kernel", "name": "a_kernel", "pid": 0, "tid": 7, "dur": 5})
    save(spans + added)
    (graph,) = answer("report", folder)["graphs"]
    assert {each["time_us"] for each in graph["kernels"]} == {5}
    # The inputs of two steps are drawn between the first graph's call and the last.
    assert graph["timing"]["eager_share"] == pytest.approx(2 / (2 + STEPS * len(graph["kernels"])))


def test_kernels_without_events_have_no_time(run):
    folder, spans, save = run
    save([each for each in spans if not each["name"].startswith("graph_")])
    report = answer("report", folder)
    (graph,) = report["graphs"]
    assert {each["time_us"] for each in graph["kernels"] if each["kind"] == "generated"} == {None}
    assert next(each["time_us"] for each in graph["layers"] if each["name"] == "blocks.0.norm") is None
    assert any("KERNEL_PROFILE" in each["rerun_with"] for each in report["unanswered"])


@pytest.mark.parametrize("is_same_model", [True, False])
def test_another_processs_profile_counts_only_if_it_has_the_same_kernels(run, is_same_model):
    folder, spans, save = run
    activation = "gelu" if is_same_model else "relu"
    save([each | {"pid": 1, "name": each["name"].replace("gelu", activation)} for each in spans])
    report = answer("report", folder)
    assert {each["time_us"] is not None for each in report["graphs"][0]["clusters"]} == {is_same_model}
    assert bool(report["warnings"]) != is_same_model


def test_a_disturbed_call_is_left_out_if_there_are_enough_others(run):
    folder, spans, save = run

    def again(scale, shift):
        return [
            e | {"ts": (e["ts"] - spans[0]["ts"]) * scale + shift, "dur": e["dur"] * scale} for e in spans
        ]

    def first_graphs_time(*slow_steps):
        save([each for n in range(3) for each in again(1, (n + 1) * 1e8)] + list(slow_steps))
        return answer("report", folder)["graphs"][0]["clusters"][0]["time_us"]

    assert first_graphs_time(*again(100, 1e10)) == pytest.approx(first_graphs_time(), rel=0.1)


def test_a_line_has_the_time_of_its_ops():
    findings = open_dump(sample("train")).findings()
    by_line = findings.grouped({op.node.name: op.source for op in findings.ops if op.source})
    expected = {each.name: each.share.time_us for each in by_line if each.ops and each.share.time_us}
    assert len(expected) > 3
    assert {line: findings.line_times_us[line] for line in expected} == pytest.approx(expected)


def test_a_counters_step_gets_none_of_a_kernels_time():
    graph = Graph({name: Node(name, name) for name in ("add_", "relu")})
    call = KernelCall(Mock(language="cpp"), False, Counter({0: 1, 1: 10**6}), 10**6 + 1, time_us=5000)
    call.call.name = "cpp_fused_add_relu_0"
    assert _kernel(call, "0/0", [["add_"], ["relu"]], 1, graph, Mock()).working_origins == ("relu",)
