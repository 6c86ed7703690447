"""A stalled call is left out of a kernel's mean, and a call that had more work is not."""

import json

import pytest

from tests.loaders.onnxruntime.test_times import model_run, node, one_run
from tests.support import answer
from tests.torch_support import sample


def read(folder, events):
    (folder / "profile.json").write_text(json.dumps(events))
    report = answer("report", folder)
    return {each["name"]: each["time_us"] for each in report["graphs"][0]["kernels"]}, report["warnings"]


def runs(concat_times):
    times = ({"/a/Conv": 900, "/b/Concat": each} for each in [50, *concat_times])
    return [event for n, each in enumerate(times) for event in one_run(n * 100_000, each)]


def test_a_stall_counts_as_a_usual_run_and_is_told(tmp_path):
    times, (warning,) = read(tmp_path, runs([13_040, *[40] * 7]))
    assert times == {"/a/Conv": 900, "/b/Concat": 40}
    assert "leave out 13.0 ms of stalls (/b/Concat" in warning


def test_three_of_ten_runs_may_stall(tmp_path):
    times, _ = read(tmp_path, runs([369, 243, 4480, 225, 209, 4493, 279, 341, 4483, 238]))
    assert 209 < times["/b/Concat"] < 369


@pytest.mark.parametrize(
    "own", [[13_040, 40, 40], [13_040] * 3 + [40] * 5, [940, *[40] * 7]], ids=["few runs", "often", "short"]
)
def test_otherwise_the_mean_is_the_profiles_own(tmp_path, own):
    times, warnings = read(tmp_path, runs(own))
    assert times["/b/Concat"] == pytest.approx(sum(own) / len(own)) and not warnings


def test_a_larger_input_is_no_stall(tmp_path):
    events = runs([13_040, *[40] * 7])
    for each in events:
        each["args"]["input_type_shape"] = [{"float": [each["dur"], 8]}]
    times, warnings = read(tmp_path, events)
    assert times["/b/Concat"] == pytest.approx(40 + 13_000 / 8) and not warnings


def test_more_trips_of_a_loop_are_no_stall(tmp_path):
    events, trips = [], [1, 200, *[1] * 7]
    for n, count in enumerate(trips):
        start = n * 100_000
        events += [node("/Loop", start, 40 * count), model_run(start, 40 * count)]
        events += [node("/body/Add", start + 40 * trip + 5, 30) for trip in range(count)]
    times, warnings = read(tmp_path, events)
    assert sum(times.values()) == pytest.approx(40 * sum(trips[1:]) / 8) and not warnings


def test_one_stalled_kernel_in_a_usual_call_of_a_traced_graph(unpacked):
    path = unpacked(sample("train")) / "profile.pt.trace.json"
    content = json.loads(path.read_text())
    spans = [each for each in content["traceEvents"] if each.get("cat") == "cpu_op"]
    start = min(each["ts"] for each in spans)
    # Everything takes 1,000 times as long, and all products but one return at once.
    events = [
        e | {"ts": (e["ts"] - start) * 1000 + n * 1e11, "dur": e["dur"] * 1000}
        for n in range(2)
        for e in spans
    ]
    products = [each for each in events if each["name"] in ("aten::mm", "aten::addmm")]
    calls = [each for each in events if each["name"].startswith("## Call")]

    def share_of_call(product):
        (call,) = (each for each in calls if 0 <= product["ts"] - each["ts"] <= each["dur"])
        return product["dur"] / call["dur"]

    longest = max(products, key=share_of_call)
    for each in products:
        each["dur"] = each["dur"] if each is longest else 10
    path.write_text(json.dumps(content | {"traceEvents": events}))
    report = answer("report", path.parent)
    assert {each["time_us"] for each in report["graphs"][0]["kernels"] if each["kind"] == "library"} == {10}
    assert f"of stalls ({longest['name']}" in report["warnings"][0]
