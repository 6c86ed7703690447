"""Whether a bridge's clusters ran, and dumps that are cut, stale or mixed."""

import gzip
import random
import re
import shutil

import pytest

from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.files.folder import open_path
from ngtf_viewer.loaders import load_dump
from ngtf_viewer.loaders.bridge.names import SCATTERED
from tests.support import CNN, NGRAPH, SAMPLES, answer, run

CASES = SAMPLES / "cases"
RECOMPILES = CASES / "ngraph_recompiles"
TRAIN, LOOP, FAILS = NGRAPH / "train", NGRAPH / "loop", NGRAPH / "fails"


def load(path):
    return load_dump(open_path(path))


def gaps(path):
    return "\n".join(load(path).gaps)


def drop(folder, *patterns):
    for pattern in patterns:
        for file in folder.glob(pattern):
            file.unlink()
    return folder


def cut_before(file, marker):
    text = file.read_text()
    file.write_text(text[: text.rfind("\n", 0, text.index(marker)) + 1])


def cut_last_node(file):
    text = file.read_text()
    file.write_text(text[: text.rindex("node {")])


def log_of(folder):
    return (folder / "log.txt").read_text()


def test_a_recompiled_cluster_names_the_input_that_varied():
    text = " ".join(run("report", RECOMPILES).stdout.split())
    assert "compiled 6 times in 6 calls" in text
    assert "dimension 0 of x was 1, 2, 3, 4, 5, 6" in text


def test_timelines_count_compilations_without_a_log(copy_of):
    (cluster,) = answer("report", drop(copy_of(RECOMPILES), "log.txt"))["graphs"][0]["clusters"]
    assert (cluster["ran"], cluster["compilations"]) == ("yes", 6)


def test_a_branch_that_was_never_taken_did_not_run_or_fall_back():
    dump = load(LOOP)
    clusters = dump.graphs[0].clusters
    assert {id for id, facts in clusters.items() if facts.ran != "yes"} == {"1"}
    assert (clusters["1"].ran, clusters["1"].fallback, dump.gaps) == ("no", None, [])


def test_the_switch_that_shows_calls_is_named():
    questions = answer("report", NGRAPH / "train_then_predict")["unanswered"]
    assert {"question": "whether the clusters ran", "rerun_with": "NGRAPH_TF_VLOG_LEVEL=5"} in questions


def test_the_least_cluster_size_comes_from_the_log():
    assert load(CASES / "bridge_min_size").graphs[0].log.min_cluster_size == 6


def test_the_last_versions_name_a_body_like_a_pass(copy_of):
    folder = copy_of(CASES / "bridge_last_files")
    passes = [each.name for each in load(folder).graphs[0].passes]
    assert passes == ["unmarked", "marked", "clustered", "declustered", "encapsulated"]
    (cluster,) = answer("report", drop(folder, "*marked*", "*clustered*"))["graphs"][0]["clusters"]
    assert sorted(cluster["nodes"]) == ["a", "b", "e"]


def test_an_old_log_has_no_line_between_its_graphs():
    dump = load(CASES / "bridge_old_log/log.txt")
    assert [len(each.final.graph.nodes) for each in dump.graphs] == [4, 4]
    assert (len(dump.warnings), dump.gaps) == (1, [])


def test_each_rank_has_its_own_original():
    for compiled in load(CASES / "bridge_ranks").graphs:
        own = load(CASES / f"bridge_ranks/precapture_0000_{compiled.id[-4:]}.pbtxt").graphs[0].final
        assert list(compiled.original.graph.nodes) == list(own.graph.nodes)


@pytest.mark.parametrize(
    "name",
    [
        "ngraphassigns_optimized_0001.pbtxt",
        "ngraphssigns_optimized_0001.dot",
        "ngraph_cluster__0007.pbtxt",
        "ngraph_cluster_7_executable.dot",
    ],
)
def test_capture_gathers_the_files_of_every_version(name):
    assert re.fullmatch(SCATTERED, name)


@pytest.mark.parametrize(
    "marker, said",
    [
        ("unmarked_0002.pbtxt", "does not mention unmarked_0002"),
        ("Size of nGraph Cluster[9]", "stops in its summary of graph 0002"),
        ("Compute starting for cluster 9", "cluster 9 was compiled"),
        ("Compute call done for cluster 9", "stops during a call of cluster 9"),
    ],
)
def test_a_cut_log_says_where_it_stops(copy_of, marker, said):
    folder = copy_of(TRAIN)
    cut_before(folder / "log.txt", marker)
    assert said in gaps(folder)
    assert gaps(folder / "log.txt") or marker == "unmarked_0002.pbtxt"
    run("report", folder, "--min-coverage", 0, status=1)


def test_a_log_that_is_cut_before_the_failing_call(copy_of):
    folder = copy_of(FAILS)
    cut_before(folder / "log.txt", "Compute starting for cluster 0")
    assert "stops before cluster 0 of graph 0001 was called" in gaps(folder)


def test_a_failed_run_passes_no_gate_without_its_log(copy_of):
    folder = drop(copy_of(FAILS), "log.txt")
    assert "cluster 0 has no compiled function" in gaps(folder)
    run("report", folder, "--min-coverage", 0, status=1)


@pytest.mark.parametrize(
    "lost, said",
    [
        (["log.txt", "*[cs][lu]*ed_0002*", "tracked_0002*"], "graph 0002 stops at `marked`"),
        (["log.txt", "tracked_0002*", "*cluster_9*"], "graph 0002 stops at `encapsulated`"),
        (["*_0002*"], "the log names marked_0002.pbtxt"),
    ],
)
def test_a_run_that_stopped_after_initialisation(copy_of, lost, said):
    assert said in gaps(drop(copy_of(TRAIN), *lost))


@pytest.mark.parametrize(
    "lost",
    [["log.txt"], ["[!dl]*"], ["[!d]*"], ["[!l]*"], ["tracked*", "encapsulated*"], ["*.json"], ["*.pbtxt"]],
)
def test_a_dump_that_is_partial_on_purpose_has_no_gap(copy_of, lost):
    assert not gaps(drop(copy_of(TRAIN), *lost))


@pytest.mark.parametrize("name", ["declustered_0001.pbtxt", "ngraph_cluster_0.pbtxt"])
def test_a_file_that_is_cut_between_nodes(copy_of, name):
    folder = copy_of(CNN)
    cut_last_node(folder / name)
    assert f"{name}: the file is truncated" in gaps(folder)
    assert f"{name}: the file is truncated" in gaps(folder / name)


def test_all_passes_are_cut(copy_of):
    folder = drop(copy_of(TRAIN), "[!d]*")
    for file in folder.iterdir():
        cut_last_node(file)
    assert len(load(folder).gaps) == 2


@pytest.mark.parametrize("name", ["declustered_0001.pbtxt", "log.txt", "ngraph_cluster_0.pbtxt"])
def test_a_cut_gzip_file_hides_no_other(copy_of, name):
    folder = copy_of(CNN)
    packed = gzip.compress((folder / name).read_bytes())
    (drop(folder, name) / f"{name}.gz").write_bytes(packed[: len(packed) // 2])
    assert f"{name}.gz" in gaps(folder)


@pytest.mark.parametrize("other, said", [("disabled", "bridge was disabled"), ("fails", "from another run")])
def test_another_runs_log_is_not_believed(copy_of, other, said):
    folder = copy_of(CNN)
    (folder / "log.txt").write_text(log_of(NGRAPH / other))
    dump = load(folder)
    assert said in dump.gaps[0]
    assert not (dump.disabled or dump.failure)


def test_a_log_of_other_graphs_is_not_believed(copy_of):
    folder = copy_of(SAMPLES / "openvino")
    (folder / "log.txt").write_text(log_of(FAILS))
    assert "names none of the graphs" in gaps(folder)
    assert not load(folder).failure


def test_the_log_that_fits_is_chosen(copy_of):
    folder = copy_of(CNN)
    (folder / "log.txt").rename(folder / "run2.log")
    (folder / "log.txt").write_text(log_of(FAILS))
    report = answer("report", folder)
    assert report["graphs"] == answer("report", CNN)["graphs"]
    assert "using run2.log as the log, and not log.txt" in report["warnings"][0]


def test_stdout_and_stderr_may_lie_apart(copy_of):
    folder = drop(copy_of(TRAIN), "log.txt")
    lines = log_of(TRAIN).splitlines(keepends=True)
    (folder / "err.txt").write_text("".join(line for line in lines if ".cc:" in line))
    (folder / "out.txt").write_text("".join(line for line in lines if ".cc:" not in line))
    assert answer("report", folder) == answer("report", TRAIN)


@pytest.mark.parametrize("earlier", [CNN, FAILS, NGRAPH / "disabled"])
def test_only_the_last_run_of_an_appended_log_counts(copy_of, earlier):
    folder = copy_of(CNN)
    (folder / "log.txt").write_text(log_of(earlier) + log_of(CNN))
    report = answer("report", folder)
    assert (report["graphs"], report["failure"]) == (answer("report", CNN)["graphs"], None)
    assert "holds 2 runs" in report["warnings"][0]


def test_appended_summaries_are_no_missing_graph(copy_of):
    folder = copy_of(CNN)
    stdout = "".join(line for line in log_of(CNN).splitlines(keepends=True) if ".cc:" not in line)
    (folder / "log.txt").write_text(stdout * 2)
    dump = load(folder)
    assert "summaries of another run" in dump.warnings[0]
    assert not dump.gaps


def test_the_times_of_interleaved_ranks_are_not_added(copy_of):
    folder = copy_of(CNN)
    (folder / "log.txt").write_text("".join(line * 2 for line in log_of(CNN).splitlines(keepends=True)))
    dump = load(folder)
    assert [(facts.ran, facts.compile_ms) for facts in dump.graphs[0].clusters.values()] == [
        ("yes", None)
    ] * 2
    assert "several processes" in dump.warnings[0]
    assert not dump.gaps


def test_passes_of_two_runs_are_noticed(copy_of):
    folder = drop(copy_of(CNN), "log.txt")
    shutil.copy(LOOP / "declustered_0001.pbtxt", folder)
    assert "from different runs" in gaps(folder)


def facts_of(path):
    """What the verdict rests on, or None if the dump says that it is incomplete."""
    try:
        dump = load(path)
    except NgtfViewerError:
        return None
    if dump.gaps or not all(each.settled or dump.disabled for each in dump.graphs):
        return None
    placed = [{node.name: node.cluster for node in each.final.graph} for each in dump.graphs]
    # `encapsulated` stands in for a lost `declustered`, with the same clusters.
    return bool(dump.failure), dump.disabled, [set(each.values()) for each in placed]


@pytest.mark.parametrize(
    "sample", [CNN, TRAIN, LOOP, FAILS, SAMPLES / "openvino"], ids=lambda path: path.name
)
def test_damage_to_one_file_changes_nothing_or_is_noticed(copy_of, sample):
    folder, choose, intact = copy_of(sample), random.Random(0), facts_of(sample)
    for file in sorted(folder.iterdir()):
        whole, foreign = file.read_bytes(), RECOMPILES / file.name
        ends = [match.end() for match in re.finditer(rb"\n", whole)] or [0]
        damaged = [whole[: choose.choice(ends)] for _ in range(12 if file.name == "log.txt" else 1)]
        for content in damaged + ([foreign.read_bytes()] if foreign.exists() else []):
            file.write_bytes(content)
            assert facts_of(folder) in (intact, None), (file.name, len(content))
        file.unlink()
        assert facts_of(folder) in (intact, None), file.name
        file.write_bytes(whole)
