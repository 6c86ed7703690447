"""Whether OpenVINO's clusters ran. Logs are real, or in the words of encapsulate_op.cc."""

import shutil

import pytest

from tests.support import SAMPLES, answer, run, truth

LINES = {
    "call": "Compute using executor ovtf_cluster_0",
    "miss": "Compilation cache miss: ovtf_cluster_0",
    "built": "OPENVINO_TF_CACHE_PROFILE: OP_ID: 0 Cache length: 1 Cluster: ovtf_cluster_0",
    "ov5": "OVTF: Cluster 0 took 5 ms.",
    "tf1": "TF: Cluster 0 took 1 ms.",
    "tf5": "TF: Cluster 0 took 5 ms.",
    "back": "Cluster ovtf_cluster_0 fallback to native TF runtime ",
    "end": "OPENVINO_TF_TIMING_PROFILE: OP_ID: 0 Step_ID: 1 Cluster: ovtf_cluster_0 Time-Compute: 9 "
    "Function-Create-or-Lookup: 4 Create-and-copy-tensors: 0 Execute: 5",
}
FIRST = "call miss built ov5 end"


def unpacked(tmp_path, name):
    shutil.unpack_archive(SAMPLES / f"cases/{name}.tar.xz", tmp_path)
    return tmp_path / name


def with_calls(tmp_path, events):
    folder = unpacked(tmp_path, "openvino_healthy")
    before = (folder / "log.txt").read_text(encoding="utf-8").partition("Create Executor")[0]
    calls = "".join(f"I encapsulate_op.cc:1] {LINES[event]}\n" for event in events.split())
    (folder / "log.txt").write_text(f"{before}\n{calls}", encoding="utf-8")
    return folder


def clusters_of(path):
    return [cluster for graph in answer("report", path)["graphs"] for cluster in graph["clusters"]]


@pytest.mark.parametrize("part", ["", "log.txt"])
def test_a_cluster_that_fell_back_fails_the_gate(tmp_path, part):
    path = unpacked(tmp_path, "openvino_fallback") / part
    (cluster,) = clusters_of(path)
    assert (cluster["ran"], cluster["compilations"]) == ("partly", 1)
    assert "in 19 of 20 calls, as OpenVINO was slower (276 ms against 0 ms)" in cluster["fallback"]
    assert "Fully" not in run("report", path, "--min-coverage", 100, status=1).stdout


@pytest.mark.parametrize("part", ["", "log.txt"])
def test_two_trial_calls_are_no_fallback(tmp_path, part):
    """The function was called eight times, with three shapes."""
    path = unpacked(tmp_path, "openvino_healthy") / part
    (cluster,) = clusters_of(path)
    assert (cluster["ran"], cluster["fallback"], cluster["compilations"]) == ("yes", None, 3)
    text = run("report", path, "--min-coverage", 100).stdout
    assert "Fully accelerated" in text
    assert "3 times in 8 calls" in text


@pytest.mark.parametrize(
    ("events", "ran", "words"),
    [
        (FIRST, "yes", None),
        (f"{FIRST} call ov5 back", "yes", None),
        (f"{FIRST} call ov5 back call back tf5", "yes", None),
        (f"{FIRST} call ov5 back call back tf1", "partly", "2 of 3 calls, as OpenVINO was slower"),
        (f"{FIRST} call ov5 back call back tf5 call miss back", "partly", "could not translate"),
        ("call miss back call back", "no", "2 of 2 calls, as OpenVINO could not translate"),
        ("call miss built back", "no", "could not run it"),
        # As the Grappler optimiser logs its calls.
        ("call miss built ov5 tf1 end call ov5 tf5 end", "yes", None),
        ("call miss built ov5 tf1 end call ov5 tf1 back", "partly", "1 of 2 calls, as OpenVINO was slower"),
    ],
)
def test_each_way_that_calls_can_go(tmp_path, events, ran, words):
    folder = with_calls(tmp_path, events)
    (cluster,) = clusters_of(folder)
    assert cluster["ran"] == ran
    assert words in cluster["fallback"] if words else cluster["fallback"] is None
    run("report", folder, "--min-coverage", 100, status=1 if words else 0)


@pytest.mark.parametrize("events", ["call miss", f"{FIRST} call", f"{FIRST} call ov5 back call back"])
def test_a_log_that_stops_inside_a_call_passes_no_gate(tmp_path, events):
    result = run("report", with_calls(tmp_path, events), "--min-coverage", 0, status=1)
    assert "stops in the middle of a call of cluster 0" in result.output


def test_only_the_last_run_in_a_log_counts(tmp_path):
    folder = unpacked(tmp_path, "openvino_healthy")
    earlier = (unpacked(tmp_path, "openvino_fallback") / "log.txt").read_bytes()
    (folder / "log.txt").write_bytes(earlier + (folder / "log.txt").read_bytes())
    assert [cluster["ran"] for cluster in clusters_of(folder)] == ["yes"]


@pytest.mark.parametrize("part", ["", "log.txt"])
def test_a_cluster_without_ir_beside_its_siblings_fell_back(part):
    path = SAMPLES / "openvino" / part
    clusters = clusters_of(path)
    inferred = [cluster["id"] for cluster in clusters if "inferred" in (cluster["fallback"] or "")]
    assert inferred == truth(SAMPLES / "openvino")["clusters_without_openvino_ir"]
    assert [cluster["ran"] for cluster in clusters] == ["no", "unknown"]
    text = run("report", path, "--min-coverage", 90, status=1).stdout
    assert "ran, and how long compilation took: rerun with OPENVINO_TF_VLOG_LEVEL=1" in text


def test_without_any_ir_or_log_nothing_is_known(tmp_path):
    shutil.copy(SAMPLES / "openvino/declustered_0000.pbtxt", tmp_path)
    assert [(each["ran"], each["fallback"]) for each in clusters_of(tmp_path)] == [("unknown", None)] * 2


def test_a_cluster_in_a_branch_may_just_not_have_been_called(tmp_path):
    graph = (SAMPLES / "openvino/declustered_0000.pbtxt").read_text(encoding="utf-8")
    (tmp_path / "declustered_0000.pbtxt").write_text(graph.replace('"Lgamma"', '"Switch"'), encoding="utf-8")
    shutil.copy(SAMPLES / "openvino/ovtf_cluster_1.xml", tmp_path)
    assert [(each["ran"], each["fallback"]) for each in clusters_of(tmp_path)] == [("unknown", None)] * 2
