"""A profile with no dump beside it."""

import gzip
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ngtf_viewer.files.folder import open_path
from ngtf_viewer.formats.profile.xplane import space_class
from tests.support import CNN, HLO, SAMPLES, answer, error_of, run, truth
from tests.xla_support import ASYNC_GPU, proto_of, write_xplane

CORPUS = Path(os.environ["NGTF_PROFILE_CORPUS"]) if "NGTF_PROFILE_CORPUS" in os.environ else None


def stored(sample, ending):
    return next(
        file for file in open_path(HLO / f"{sample}.tar.xz").files if file.name.endswith(ending)
    ).read()


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


@pytest.fixture
def profile(tmp_path):
    return write(
        tmp_path / "logs/plugins/profile/2026_01_02/host.xplane.pb", stored("jax_step", ".xplane.pb")
    )


def main_graph(path):
    whole = answer("report", path)
    return next(each for each in whole["graphs"] if each["id"] == whole["main_graph"])


def costs(graph):
    kernels = [(each["name"], each["kind"], each["time_us"]) for each in graph["kernels"]]
    return graph["id"], kernels, graph["clusters"][0]["peak_memory_bytes"]


@pytest.mark.parametrize("sample", ["jax_step", "tf_profiled"])
def test_it_gives_the_kernels_times_and_memory_of_its_dump(tmp_path, sample):
    alone = main_graph(write(tmp_path / "host.xplane.pb", stored(sample, ".xplane.pb")))
    assert alone["clusters"][0]["time_us"]
    assert costs(alone) == costs(main_graph(HLO / f"{sample}.tar.xz"))


def test_it_is_found_in_any_wrapping(profile, tmp_path):
    expected = costs(main_graph(profile))
    packed = write(tmp_path / "renamed.gz", gzip.compress(profile.read_bytes()))
    write(profile.with_name("host.trace.json"), stored("jax_step", ".trace.json.gz"))
    write(profile.with_name("ALL_HOSTS.op_stats.pb"), b"\n\x02ab")
    write(tmp_path / "logs/events.out.tfevents.1.host.profile-empty", b"")
    write(tmp_path / "logs/checkpoints/notes.txt", b"step 100")
    archive = shutil.make_archive(tmp_path / "logs", "zip", tmp_path, "logs")
    for path in (packed, archive, *profile.parents[:4]):
        assert costs(main_graph(path)) == expected


def test_every_command_takes_it(profile, tmp_path):
    assert "layer_0/mlp" in run("why", profile, "dot.23").stdout
    assert "No change" in run("diff", profile, profile.parent).stdout
    for name in ("page.html", "graph.dot"):
        run("export", profile, "-o", tmp_path / name)
        assert (tmp_path / name).stat().st_size


def test_no_framework_is_imported(profile):
    code = "import sys, ngtf_viewer as n; n.load(sys.argv[1]).report(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, profile], text=True).split()
    assert "ngtf_viewer.formats.hlo.proto" in modules
    assert {"jax", "jaxlib", "tensorflow"}.isdisjoint(modules)


def test_the_choice_among_several_is_told(profile, tmp_path):
    write(profile.parents[1] / "2026_01_01/host.xplane.pb", stored("tf_profiled", ".xplane.pb"))
    write(profile.parents[1] / "2026_01_03/host.xplane.pb", profile.read_bytes()[:1000])
    whole = answer("report", tmp_path / "logs")
    cut, choice = whole["warnings"]
    assert whole["graphs"][0]["name"] == "train_step"
    assert "2026_01_03/host.xplane.pb: the profile is truncated" in cut
    assert "2026_01_02/host.xplane.pb: is the profile that is read" in choice
    assert "2026_01_01" in choice


def test_a_graph_beside_it_comes_first(profile, tmp_path):
    logged = shutil.copy(next((SAMPLES / "grappler/events").iterdir()), tmp_path / "logs")
    whole = answer("report", tmp_path / "logs")
    assert whole["producer"] == "tensorflow"
    assert f"open {profile}" in whole["warnings"][0]
    os.remove(logged)
    shutil.copy(CNN / "network.pb", tmp_path / "logs")
    assert answer("report", tmp_path / "logs")["producer"] == "tensorflow"


def test_a_json_trace_is_refused_with_the_remedy(profile):
    trace = write(
        profile.with_name("host.trace.json.gz"), gzip.compress(stored("jax_step", ".trace.json.gz"))
    )
    assert "has times but no modules; open host.xplane.pb, which is beside it" in error_of("report", trace)
    profile.unlink()
    for path in (trace, trace.parent):
        assert "open the .xplane.pb file that the profiler wrote" in error_of("report", path)


def test_a_profile_without_modules_is_refused_with_the_remedy(profile):
    space = space_class().FromString(profile.read_bytes())
    del space.planes[0]
    profile.write_bytes(space.SerializeToString())
    for path in (profile, profile.parent):
        assert "has times but no modules; put it into the folder" in error_of("report", path)
    write_xplane(profile, {"/host:CPU": {}})
    assert "holds no XLA module" in error_of("report", profile)


@pytest.mark.parametrize(("size", "cause"), [(0, "is empty"), (5000, "the profile is truncated or damaged")])
def test_a_cut_profile_is_refused(profile, size, cause):
    profile.write_bytes(profile.read_bytes()[:size])
    assert error_of("report", profile).endswith(cause)


@pytest.mark.live
def test_a_damaged_or_missing_module_is_a_gap(profile):
    events = [("gemm", 0, 5, {"hlo_module": name, "hlo_op": "gemm"}) for name in ("jit_step", "jit_lost")]
    modules = {"jit_step(1)": proto_of(ASYNC_GPU), "jit_cut(2)": proto_of(ASYNC_GPU)[:-9]}
    write_xplane(profile, {"/device:GPU:0": {"Stream #1": events}}, modules)
    told = run("report", profile, "--min-coverage", 1, "--all", status=1).output
    assert "module jit_cut(2): the module cannot be read" in told
    assert "shows runs of lost, but does not hold the module" in told


@pytest.mark.skipif(not CORPUS, reason="NGTF_PROFILE_CORPUS names no folder of profiles with a truth.json")
def test_real_gpu_profiles_agree_with_xprof(tmp_path):
    """XProf sums over devices and runs. A kernel that is launched once in each occurs most often."""
    for name, rows in truth(CORPUS).items():
        counts = [row["occurrences"] for row in rows]
        runs, graph = max(counts, key=counts.count), main_graph(CORPUS / name)
        totals = {each["name"]: each["time_us"] * runs for each in graph["kernels"]}
        assert {int(row["program"]) for row in rows} == {int(graph["id"])}
        assert totals == pytest.approx({row["kernel"]: row["total_us"] for row in rows}, abs=0.03), name
        assert (
            "MIOpen" in (libraries := {each["library"] for each in graph["kernels"]})
            or "rocBLAS" in libraries
        )
        run("export", CORPUS / name, "-o", tmp_path / "page.html")
