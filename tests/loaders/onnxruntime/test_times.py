"""Profiles in the forms that the runtime writes: several runs, subgraphs, threads and a device's events."""

import json

import numpy as np
import pytest

from ngtf_viewer.api.inputs import open_dump
from tests.loaders.onnxruntime.test_models import parser, run_session
from tests.support import SAMPLES, answer, run


def node(name, start, duration, provider="CPU", thread=1):
    args = {"op_name": name.rpartition("/")[2].partition("_")[0], "provider": f"{provider}ExecutionProvider"}
    return {
        "cat": "Node",
        "name": f"{name}_kernel_time",
        "ts": start,
        "dur": duration,
        "tid": thread,
        "args": args,
    }


def model_run(start, duration, thread=1):
    return {"cat": "Session", "name": "model_run", "ts": start, "dur": duration, "tid": thread, "args": {}}


def on_device(duration, **args):
    return {"cat": "Kernel", "name": "sgemm", "ts": 0, "dur": duration, "tid": -1, "args": args}


def one_run(start, times, provider="CPU", thread=1):
    events, now = [], start
    for name, time in times.items():
        events.append(node(name, now, time, provider, thread))
        now += time
    return [*events, model_run(start, now - start, thread)]


@pytest.fixture
def report(tmp_path):
    def read(*events):
        (tmp_path / "profile.json").write_text(json.dumps(events))
        graph = answer("report", tmp_path)["graphs"][0]
        times = {each["name"]: each["time_us"] for each in graph["kernels"]}
        return times, graph, run("report", tmp_path).stdout

    return read


def test_the_first_run_is_shown_apart(report):
    warm_up = one_run(0, {"/enc/Conv": 60000, "/dec/Conv": 1000})
    steady = [
        e for n in (1, 2) for e in one_run(n * 100000, {"/enc/Conv": 100, "/dec/Conv": 150 + 100 * (n - 1)})
    ]
    unfinished = node("/enc/Conv", 300000, 9000)
    times, graph, text = report(*warm_up, *steady, unfinished)
    assert times == {"/enc/Conv": 100, "/dec/Conv": 200}
    assert graph["timing"] == {
        "steady_runs": 2,
        "first_run_us": 61000,
        "launch_only": [],
        "eager_share": None,
    }
    assert graph["op_types"] == [{"op": "Conv", "kernels": 2, "time_us": 300}]
    assert "Time by layer: 300 µs a run" in text and "the first run, left out, took 61.0 ms" in text


def test_a_single_run_is_said_to_include_the_warm_up(report):
    times, graph, text = report(*one_run(0, {"/a/Relu": 40}))
    assert (times, graph["timing"]["steady_runs"]) == ({"/a/Relu": 40}, 0)
    assert "warm-up included" in text


def test_runs_on_several_threads_do_not_nest(report):
    runs = [
        one_run(start, {"/a/Conv": time}, thread=n)
        for n, (start, time) in enumerate([(0, 900), (1000, 300), (1010, 100)])
    ]
    assert report(*sum(runs, []))[0] == {"/a/Conv": 200}


def test_the_parallel_executors_threads_count_in_the_run_of_their_time(report):
    events = [node("/a/Conv", 0, 900, thread=7), model_run(0, 1000), node("/a/Conv", 2000, 50, thread=8)]
    assert report(*events, model_run(2000, 60))[0] == {"/a/Conv": 50}


@pytest.mark.parametrize("outer", ["WhisperBeamSearch", "Loop", "SomeNewSearch"])
def test_a_subgraph_counts_once(report, outer):
    inner = [node("/dec/MatMul", 10, 400), node("/dec/If", 10, 450), node("/dec/MatMul", 470, 500)]
    times, _, _ = report(*inner, node(outer, 0, 1000), model_run(0, 1010))
    assert times == {"/dec/MatMul": 900, "/dec/If": 50, outer: 50}


@pytest.mark.parametrize("names_parent", [True, False])
def test_a_devices_events_replace_the_launches(report, names_parent):
    def launched(name, start, *durations):
        parent = {"parent_name": f"{name}_kernel_time"} if names_parent else {}
        return [
            node(name, start, 20, "CUDA"),
            *(on_device(each, op_name="MatMul", **parent) for each in durations),
        ]

    waiting = node("MemcpyToHost", 50, 5100, "CUDA")
    events = [*launched("/a/MatMul", 0, 4000, 1000), *launched("/b/MatMul", 20, 100), waiting]
    times, graph, text = report(*events, node("/c/Det", 5200, 200), model_run(0, 5400))
    assert times == {"/a/MatMul": 5000, "/b/MatMul": 100, "MemcpyToHost": 0, "/c/Det": 200}
    assert not graph["timing"]["launch_only"] and "launches" not in text


def test_launches_are_called_so_and_give_no_advice(report):
    times = {"/a/Conv": 90_000, "/b/Conv": 1000, "/c/Conv": 1000}
    assert "a is far larger" in report(*one_run(0, times))[2]
    _, graph, text = report(*one_run(0, times, "CUDA"))
    assert graph["timing"]["launch_only"] == ["CUDAExecutionProvider"]
    assert "only launches" in text and "in launches" in text and "far larger" not in text


def test_op_types_lead_for_a_model_without_scopes(report):
    _, graph, text = report(
        *one_run(0, {f"{op}_{n}": time for op, time in (("Relu", 1), ("Conv", 9)) for n in range(30)})
    )
    assert [(each["op"], each["time_us"]) for each in graph["op_types"]] == [("Conv", 270), ("Relu", 30)]
    assert "Time by op type: 300 µs a run" in text.partition("Time by layer")[0]


def test_partitions_count_under_their_provider():
    types = answer("report", SAMPLES / "onnxruntime/openvino")["graphs"][0]["op_types"]
    assert [(each["op"], each["kernels"]) for each in types] == [
        ("(OpenVINOExecutionProvider)", 2),
        ("Det", 1),
    ]


def test_nameless_nodes_of_subgraphs_keep_their_own_times(tmp_path):
    text = """<ir_version: 8, opset_import: ["" : 17]>
    g (float[64, 64] x, bool go) => (float[64, 64] y) <int64 trips = {20}> {
        a = MatMul(x, x)
        y = Loop(trips, go, a) <body =
        step (int64 i, bool on, float[64, 64] v) => (bool again, float[64, 64] w) {
            w = MatMul(v, x)
            again = Identity(on)
        }>
    }"""
    events = run_session(parser.parse_model(text), tmp_path, x=np.eye(64, dtype="f"), go=np.array(True))
    outer, *inner = (each["dur"] for each in events if each["name"] == "MatMul_0_kernel_time")
    times = {each["name"]: each["time_us"] for each in answer("report", tmp_path)["graphs"][0]["kernels"]}
    assert (times["MatMul_0"], times["Loop_1/body/MatMul_0"]) == (outer, sum(inner))


@pytest.mark.parametrize(("time", "is_advised"), [(5_000, False), (50_000, True)])
def test_only_a_long_time_in_a_lone_run_makes_a_layer_large(report, time, is_advised):
    text = report(*one_run(0, {"/a/Conv": time, "/b/Conv": 10, "/c/Conv": 10}))[2]
    assert ("a is far larger" in text) == is_advised


def test_what_is_fused_into_a_product_gets_none_of_its_time():
    findings = open_dump(SAMPLES / "onnxruntime/cpu").findings()
    (kernel,) = (each for each in findings.kernels if each.op == "FusedGemm")
    groups = findings.grouped({op: findings.users_graph.nodes[op].op for op in kernel.origins})
    times = {each.name: each.share.time_us for each in groups if each.ops}
    assert times == {"MatMul": kernel.time_us, "Add": 0, "Relu": 0}


def test_a_partitions_time_is_not_divided_among_its_layers():
    table = run("report", SAMPLES / "onnxruntime/openvino", "--layers").stdout
    assert "(not attributed)" in table and "µs of " not in table
