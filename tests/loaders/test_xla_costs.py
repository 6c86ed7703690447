"""The times and the memory of XLA's modules."""

import gzip
import json
import shutil
import tarfile
from collections import Counter

import pytest

from tests.support import SAMPLES, answer, run, truth
from tests.xla_support import write_xplane


@pytest.fixture
def unpack(tmp_path):
    def unpacked(name):
        with tarfile.open(SAMPLES / f"hlo/{name}.tar.xz") as archive:
            for member in filter(tarfile.TarInfo.isfile, archive):
                path = tmp_path / member.name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(archive.extractfile(member).read())
        return tmp_path / name

    return unpacked


def one(folder, pattern):
    (found,) = folder.rglob(pattern)
    return found


def report(folder, id=None):
    whole = answer("report", folder)
    return next(each for each in whole["graphs"] if each["id"] == (id or whole["main_graph"])), whole[
        "warnings"
    ]


def times(graph):
    return {each["name"]: each["time_us"] for each in graph["kernels"] if each["time_us"] is not None}


@pytest.mark.parametrize(
    ("name", "removed"), [("jax_step", "*.trace.json.gz"), ("jax_step", "*.xplane.pb"), ("tf_profiled", None)]
)
def test_times_equal_the_profilers_and_add_up(unpack, name, removed):
    folder = unpack(name)
    if removed:
        one(folder, removed).unlink()
    profile, (graph, warnings) = truth(folder)["profile"], report(folder)
    expected = {kernel: total / profile["runs"] for kernel, total in profile["total_us"].items()}
    assert times(graph) == pytest.approx(expected, abs=0.002)
    assert not warnings
    for rows in (graph["layers"], graph["source_lines"] or graph["layers"], graph["clusters"]):
        assert sum(each["time_us"] for each in rows) == pytest.approx(sum(expected.values()), abs=0.1)


def test_loops_count_once_and_recompiles_are_told_apart(unpack):
    """The first compilation ran four times, and then the second twice. `call` is a loop compiled whole."""
    folder = unpack("jax_scan")
    trace = json.loads(gzip.decompress(one(folder, "*.gz").read_bytes()))["traceEvents"]
    events = sorted((each for each in trace if "hlo_op" in each.get("args", ())), key=lambda each: each["ts"])
    runs = list(dict.fromkeys(each["args"]["run_id"] for each in events))
    for id, own in {"0008": runs[:4], "0010": runs[4:]}.items():
        expected = Counter()
        for each in events:
            if each["args"]["run_id"] in own and not each["name"].startswith(("while", "cond")):
                expected[each["name"]] += each["dur"] / len(own)
        graph, warnings = report(folder, id)
        assert "call" in expected
        assert (times(graph), warnings) == (pytest.approx(dict(expected), abs=0.01), [])
        assert sum(each["time_us"] for each in graph["layers"]) == pytest.approx(expected.total(), abs=0.1)
    assert times(report(folder, "0012")[0]) == {}


def test_a_trace_that_fits_two_compilations_gives_no_times(unpack):
    folder = unpack("jax_step")
    one(folder, "*.xplane.pb").unlink()
    for file in list(folder.glob("*optimizations.txt")):
        shutil.copy(file, folder / file.name.replace("0000", "0002"))
    graph, (warning,) = report(folder)
    assert times(graph) == {}
    assert "does not say which compilation of train_step ran" in warning


@pytest.mark.parametrize(("number", "kernel"), [(7, "dot.23"), (0, "another_models_fusion")])
def test_another_runs_profile_is_left_out(unpack, number, kernel):
    folder = unpack("jax_step")
    fields = {"hlo_module": "jit_train_step", "program_id": number, "hlo_op": kernel}
    write_xplane(one(folder, "*.xplane.pb"), {"/host:CPU": {"thread": [(kernel, 0, 5, fields)]}})
    graph, (warning,) = report(folder)
    assert times(graph) == {}
    assert "a compilation of train_step that is not in the dump" in warning


def test_nested_events_count_once_and_missed_work_is_told(unpack):
    folder = unpack("jax_step")
    events = [
        (name, start, length, {"hlo_module": "jit_train_step", "hlo_op": name})
        for name, start, length in [("dot.23", 0, 10), ("dot.19", 2, 3), ("inner", 6, 1)]
    ]
    lines = {"thread": events, "pool": [("end: dot.23", 50, 0, {})]}
    write_xplane(one(folder, "*.xplane.pb"), {"/host:CPU": lines})
    graph, (warning,) = report(folder)
    assert times(graph) == {"dot.23": 7, "dot.19": 3}
    assert "miss up to 40 µs a run" in warning


def test_a_cluster_is_timed(unpack):
    folder = unpack("auto_clustered")
    fields = {"hlo_module": truth(folder)["modules"]["module_0001"]["name"], "program_id": 1, "run_id": -1}
    events = [("ynn_fusion", 100 * n, 10 * n, {**fields, "hlo_op": "ynn_fusion"}) for n in (1, 2, 3)]
    write_xplane(folder / "host.xplane.pb", {"/host:CPU": {"thread": events}})
    clusters = {each["id"]: each["time_us"] for each in report(folder)[0]["clusters"]}
    assert clusters == {"cluster_0": None, "cluster_1": 20}


def gpu_report(folder, launches):
    """Two runs, in which the host's launches and the derived line carry the same fields as the stream."""
    fields = {"hlo_module": "jit_train_step", "program_id": 1}
    events = [
        (code, 100 * place, length, {**fields, "hlo_op": op})
        for place, (code, op, length) in enumerate(launches * 2)
    ]
    planes = {
        "/host:CPU": {"thread": events},
        "/device:GPU:0": {"Stream #7(Compute)": events, "XLA Ops": events},
    }
    write_xplane(folder / "host.xplane.pb", planes)
    return report(folder)


def test_a_gpus_kernels_are_timed_on_its_streams(unpack):
    launches = [
        ("fusion_50", "fusion.50", 4),
        ("gemm", "custom-call.20", 9),
        ("split_k", "custom-call.20", 2),
    ]
    graph, warnings = gpu_report(unpack("jax_gpu"), launches)
    assert (times(graph), warnings) == ({"fusion.50": 4, "custom-call.20": 11}, [])


def test_time_that_a_cuda_graph_hides_goes_to_no_layer(unpack):
    launches = [("fusion_50", "command_buffer", 4), ("gemm", "command_buffer", 9)]
    graph, (warning,) = gpu_report(unpack("jax_gpu"), launches)
    assert times(graph) == {"fusion.50": 4, "(unnamed kernels)": 9}
    assert "--xla_gpu_enable_command_buffer=" in warning
    layers = {each["name"]: each["time_us"] for each in graph["layers"]}
    assert (layers["layer_0/attention"], layers["(not attributed)"]) == (None, 13)


@pytest.mark.parametrize("size", [0, 1000])
def test_a_cut_profile_is_left_out_for_its_other_form(unpack, size):
    folder = unpack("jax_step")
    for pattern, is_timed in [("*.xplane.pb", True), ("*.trace.json.gz", False)]:
        file = one(folder, pattern)
        file.write_bytes(file.read_bytes()[:size])
        graph, warnings = report(folder)
        assert bool(times(graph)) == is_timed
        assert file.name in warnings[-1]
        assert warnings[-1].endswith("it is left out")


@pytest.mark.parametrize(
    ("id", "total", "arguments", "outputs", "aliased", "temporaries"),
    [
        ("0008", 1902584, 655361, 65556, 0, 1181544),
        ("0010", 689016, 360449, 32788, 0, 295656),
        ("0012", 790448, 524288, 266160, 262144, 262144),
    ],
)
def test_memory_equals_jaxs_analysis(unpack, id, total, arguments, outputs, aliased, temporaries):
    (cluster,) = report(unpack("jax_scan"), id)[0]["clusters"]
    parts = cluster["memory_bytes"]
    assert cluster["peak_memory_bytes"] == total
    assert (parts["inputs"], parts["outputs"], parts["temporaries"]) == (
        arguments,
        outputs - aliased,
        temporaries,
    )


@pytest.mark.parametrize(("name", "total"), [("tf_2_9", 57504), ("tf_profiled", 57528), ("jax_gpu", 5314808)])
def test_the_peak_is_xlas_total(unpack, name, total):
    assert report(unpack(name))[0]["clusters"][0]["peak_memory_bytes"] == total


@pytest.mark.parametrize("removed", ["*0008*assignment.txt", "*0008*report.txt"])
def test_either_file_gives_the_peak_and_the_buffers(unpack, removed):
    folder = unpack("jax_scan")
    one(folder, removed).unlink()
    (cluster,) = report(folder, "0008")[0]["clusters"]
    assert cluster["peak_memory_bytes"] == 1902584
    assert {"bytes": 6 * 64 * 256 * 4, "shape": "f32[6,64,256]", "holder": "xs"} in cluster["largest_buffers"]
    assert "1.9 MB at its peak" in run("report", folder).stdout


@pytest.mark.parametrize("has_report", [True, False])
def test_a_cut_assignment_gives_no_smaller_peak(unpack, has_report):
    folder = unpack("jax_step")
    if not has_report:
        one(folder, "*usage-report.txt").unlink()
    file = one(folder, "*assignment.txt")
    file.write_text(file.read_text().rpartition("allocation")[0])
    graph, (warning,) = report(folder)
    assert graph["clusters"][0]["peak_memory_bytes"] == (1445108 if has_report else None)
    assert file.name in warning


@pytest.mark.parametrize(("slow_runs", "expected"), [(1, 10), (4, 15005)])
def test_one_stall_does_not_make_a_kernel_the_slowest(unpack, slow_runs, expected):
    folder = unpack("jax_step")
    events = [
        (name, 100_000 * run + start, length, {"hlo_module": "jit_train_step", "hlo_op": name})
        for run in range(8)
        for name, start, length in [("dot.23", 0, 900), ("dot.19", 1000, 30_000 if run < slow_runs else 10)]
    ]
    write_xplane(one(folder, "*.xplane.pb"), {"/host:CPU": {"thread": events}})
    graph, warnings = report(folder)
    assert times(graph) == {"dot.23": 900, "dot.19": expected}
    assert any("stalls (dot.19" in each for each in warnings) == (slow_runs == 1)
