"""XLA's dumps and profiles of AMD GPUs, TPUs and several devices."""

import gzip
import json
import re
from collections import Counter

import pytest

from ngtf_viewer.files.folder import open_path
from ngtf_viewer.loaders import load_dump
from tests.support import answer, run
from tests.xla_support import (
    ASYNC_GPU,
    ASYNC_TPU,
    TPU_PROGRAM,
    TPU_TIMES,
    proto_of,
    tpu_tracks,
    write_trace,
    write_xplane,
)


def kernels(path, *fields):
    whole = answer("report", path)
    (graph,) = whole["graphs"]
    assert not whole["warnings"]
    return {each["name"]: tuple(each[field] for field in fields) for each in graph["kernels"]}


def times(path):
    return {name: time for name, (time,) in kernels(path, "time_us").items() if time is not None}


def write_module(folder, text, backend="sm_8.0_gpu_"):
    (folder / f"module_0001.jit_step.{backend}after_optimizations.txt").write_text(text)


def write_launches(folder, launches):
    events = [
        (code, 1000 * place, length, {"hlo_module": "jit_step", "hlo_op": op})
        for place, (code, op, length) in enumerate(launches * 2)
    ]
    write_trace(folder / "host.trace.json", {"/device:GPU:0": {"Stream #13(Compute)": events}})


def test_a_pair_is_one_kernel_of_the_work_that_it_wraps(tmp_path):
    write_module(tmp_path, ASYNC_GPU)
    assert kernels(tmp_path, "op", "kind", "origins") == {
        "fusion-start": ("fusion", "generated", ["jit(step)/dense/tanh"]),
        "scatter-start": ("reduce-scatter", "collective", ["jit(step)/sync/reduce_scatter"]),
        "gather-start": ("all-gather", "collective", ["jit(step)/sync/all_gather"]),
        "gemm": ("custom-call", "library", ["jit(step)/head/dot_general"]),
    }
    (facts,) = load_dump(open_path(tmp_path)).graphs[0].clusters.values()
    assert [each.result[:8] for each in facts.kernels] == ["f32[8,8]", "f32[4,8]", "f32[8,8]", "f32[8,8]"]
    assert "sync/reduce_scatter" in run("why", tmp_path, "scatter-start").stdout
    for name in ("page.html", "graph.dot"):
        run("export", tmp_path, "-o", tmp_path / name)


@pytest.mark.parametrize(
    "launches",
    [
        [("nccl", "scatter-start", 400)],
        [("nccl", "scatter-done", 400)],
        [("nccl", "reduce-scatter.1", 400)],
        [("nccl", "scatter-start", 30), ("nccl", "scatter-done", 370)],
    ],
)
def test_a_pair_is_timed_from_any_of_its_events(tmp_path, launches):
    write_module(tmp_path, ASYNC_GPU)
    write_launches(tmp_path, launches)
    assert times(tmp_path) == {"scatter-start": 400}


def test_the_short_form_of_a_pair_is_timed_by_the_instruction_that_it_hides(tmp_path):
    text = ASYNC_GPU.replace(
        "async-start(%fusion-done), calls=%scattering", "reduce-scatter-start(%fusion-done)"
    )
    write_module(tmp_path, re.sub(r"async(-\w+\(%scatter)", r"reduce-scatter\1", text))
    write_launches(tmp_path, [("wrapped_tanh", "wrapped_tanh", 100), ("nccl", "reduce-scatter.1", 400)])
    assert times(tmp_path) == {"fusion-start": 100, "scatter-start": 400}


def test_only_transfers_between_devices_are_collectives(tmp_path):
    text = """HloModule jit_step, is_scheduled=true
ENTRY main {
  x = f32[4] parameter(0)
  id = u32[] partition-id()
  token = token[] parameter(1)
  out = (f32[4], u32[], token[]) send(x, token), channel_id=1
  out-done = token[] send-done(out), channel_id=1
  host = (f32[4], u32[], token[]) recv(token), channel_id=2, is_host_transfer=true
  ROOT host-done = (f32[4], token[]) recv-done(host), channel_id=2, is_host_transfer=true
}
"""
    write_module(tmp_path, text)
    assert kernels(tmp_path, "kind") == {"id": ("other",), "out": ("collective",), "host": ("other",)}


def test_collectives_have_the_profilers_times(sharded_run):
    (trace,) = sharded_run.rglob("*.trace.json.gz")
    totals = Counter()
    for each in json.loads(gzip.decompress(trace.read_bytes()))["traceEvents"]:
        if re.match("all-|collective-", each.get("args", {}).get("hlo_op", "")):
            totals[each["name"]] += each["dur"] / (3 * 4)
    whole = answer("report", sharded_run / "logs")
    graph = next(each for each in whole["graphs"] if each["id"] == whole["main_graph"])
    found = {each["name"]: each["time_us"] for each in graph["kernels"] if each["kind"] == "collective"}
    assert totals
    assert found == pytest.approx(dict(totals), abs=0.01)


def test_stalls_stay_in_where_other_devices_wait_for_them(tmp_path):
    write_module(tmp_path, ASYNC_GPU.replace("__cublas$gemm", "gemm"), "cpu_")
    events = [
        (op, 10**6 * turn + start, length, {"hlo_module": "jit_step", "hlo_op": op})
        for turn in range(5)
        for op, start, length in [("gather-start", 0, 10), ("gemm", 100, 10 if turn else 50_010)]
    ]
    write_trace(tmp_path / "host.trace.json", {"/host:CPU": {"thread": events}})
    whole = answer("report", tmp_path)
    assert whole["graphs"][0]["clusters"][0]["time_us"] == 10_020
    assert "include 50.0 ms of stalls (gemm" in whole["warnings"][0]


@pytest.mark.parametrize(
    ("backend", "library"),
    [("gfx942_gpu_", "rocBLAS"), ("gfx90a_gpu_", "rocBLAS"), ("sm_9.0a_gpu_", "cuBLAS"), ("_gpu_", "cuBLAS")],
)
def test_a_gpus_libraries_are_its_makers(tmp_path, backend, library):
    write_module(tmp_path, ASYNC_GPU, backend)
    assert kernels(tmp_path, "library")["gemm"] == (library,)


@pytest.mark.parametrize("name", ["module_0001.jit_step.cl_123.after_optimizations.txt", "pasted.txt"])
def test_a_tpu_calls_no_cpu_library(tmp_path, name):
    (tmp_path / name).write_text(ASYNC_TPU)
    assert kernels(tmp_path / name, "kind", "library") == {
        "copy-start": ("copy", None),
        "convolution.1": ("generated", None),
        "tanh.2": ("generated", None),
    }


@pytest.mark.parametrize("form", ["trace", "xplane", "alone"])
@pytest.mark.live
def test_a_tpus_instructions_are_timed_within_its_runs(tmp_path, form):
    if form != "alone":
        write_module(tmp_path, ASYNC_TPU, "cl_123.")
    if form == "trace":
        write_trace(tmp_path / "host.trace.json", {f"/device:TPU:{n}": tpu_tracks() for n in range(2)})
    else:
        planes = {"/device:TPU:0": tpu_tracks(lambda op: f"%{op} = f32[8,8] {op.partition('.')[0]}(...)")}
        write_xplane(tmp_path / "host.xplane.pb", planes, {f"jit_step({TPU_PROGRAM})": proto_of(ASYNC_TPU)})
    assert times(tmp_path) == TPU_TIMES


@pytest.mark.live
def test_work_that_is_no_instruction_goes_to_no_kernel(tmp_path):
    tracks = tpu_tracks()
    tracks["XLA Ops"].append(("unheard-of", 111, 2, {}))
    modules = {f"jit_step({TPU_PROGRAM})": proto_of(ASYNC_TPU)}
    write_xplane(tmp_path / "host.xplane.pb", {"/device:TPU:0": tracks}, modules)
    assert times(tmp_path) == {**TPU_TIMES, "(unnamed kernels)": 1}


def write_parts(folder, names):
    for name in names:
        (folder / f"module_{name}.txt.gz").write_bytes(gzip.compress(ASYNC_TPU.encode()))


@pytest.mark.parametrize("end", ["after_optimizations", "after_optimizations_before_buffer_assignment"])
def test_a_tpus_compilation_goes_on_under_a_later_number(tmp_path, end):
    for first, later in [("0008", "0010"), ("0012", "0015")]:
        steps = ["before_optimizations", "0000.x64.after_pipeline-start.before_a"]
        write_parts(tmp_path, [f"{first}.jit_step.cl_1.{step}" for step in steps])
        write_parts(
            tmp_path, [f"{later}.jit_step.cl_1.{step}" for step in ("0000.x64.after_a.before_b", end)]
        )
    whole = answer("report", tmp_path, "--min-coverage", 100)
    assert [(each["id"], len(each["kernels"])) for each in whole["graphs"]] == [("0008", 3), ("0012", 3)]


@pytest.mark.parametrize(
    "later", ["jit_other.cl_1.after_optimizations", "jit_step.cl_1.cpu_after_optimizations"]
)
def test_no_other_module_finishes_a_compilation(tmp_path, later):
    write_parts(tmp_path, ["0008.jit_step.cl_1.before_optimizations", f"0010.{later}"])
    assert "module 0008 (step) stops at before_optimizations" in run("report", tmp_path).output
