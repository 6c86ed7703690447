"""Several processes under one `capture`. Each numbers its modules from 0."""

import json
import shutil
import socket
import sys

import pytest

from ngtf_viewer.api.inputs import open_dump
from tests.capture.support import capture, capture_script
from tests.support import answer, run

pytestmark = pytest.mark.live

POOL = """
import multiprocessing, sys
import jax, numpy as np

def work(rows):
    @jax.jit
    def step(x):
        return jax.numpy.tanh(x @ x.T)
    for size, runs in rows:
        for _ in range(runs):
            step(np.ones((size, 64), "f")).block_until_ready()

if __name__ == "__main__":
    jobs = {"fork": [(40, 3)], "spawn": [(50, 5), (60, 7)]}
    workers = [multiprocessing.get_context(how).Process(target=work, args=[jobs[how]]) for how in jobs]
    [each.start() for each in workers]
    [each.join() for each in workers]
    work([(30, 2)])
"""
RANK = """
import sys, time
rank = int(sys.argv[1])
time.sleep(1 - rank)
import jax, numpy as np
jax.distributed.initialize(sys.argv[2], 2, rank, coordinator_bind_address=sys.argv[2])
def step(x):
    return x + 1
step.__name__ = f"step_of_rank_{rank}"
jax.jit(step)(np.ones(3))
"""
CLUSTERED = """
import sys, tensorflow as tf
@tf.function
def step(x):
    return tf.reduce_sum(tf.tanh(x @ x) * 2 + x)
for _ in range(int(sys.argv[1])):
    step(tf.ones((8, 8)))
"""
FORKED = """
import multiprocessing, tensorflow as tf
def work(size):
    @tf.function(jit_compile=True)
    def score(x):
        return tf.tanh(x @ x)
    score(tf.ones((size, size)))
workers = [multiprocessing.get_context("fork").Process(target=work, args=[size]) for size in (3, 5)]
[each.start() for each in workers]
[each.join() for each in workers]
"""


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a pool")
    result = capture_script(folder, POOL, "--profile")
    assert result.returncode == 0 and "Fully accelerated" in result.stderr, result.stderr
    return folder / "dump"


def test_each_module_is_kept_and_has_its_own_times(pool):
    report = answer("report", pool)
    assert report["verdict"] == "fully_accelerated"
    # A busy machine stalls kernels.
    assert not [each for each in report["warnings"] if ": the times of step " not in each]
    runs = {each.id: each.whole_function.profiled_runs for each in open_dump(pool).dump.graphs}
    assert sorted(runs.values()) == [2, 3, 5, 7]
    for id, count in runs.items():
        process, _, module = id.removeprefix("p").partition(".")
        (file,) = (pool / f"process_{process}").glob(f"module_{module}.*before_optimizations.txt")
        assert f"f32[{ {2: 30, 3: 40, 5: 50, 7: 60}[count] },64]" in file.read_text()
    assert all(each.whole_function.compile_ms for each in open_dump(pool).dump.graphs)


def test_only_one_process_recompiled(pool):
    assert [(each["name"], each["count"]) for each in answer("report", pool)["recompiles"]] == [("step", 2)]


def test_the_answer_names_the_process(pool):
    first = answer("report", pool)["graphs"][0]["id"]
    assert f"Graph {first} (step in process 0 of script.py)" in run("report", pool, "--graph", first).stdout
    assert [each["id"] for each in answer("report", pool / "process_0")["graphs"]] == [first[3:]]


def test_a_missing_module_and_a_loose_profile_are_noticed(pool, tmp_path):
    copy = shutil.copytree(pool, tmp_path / "dump")
    (copy / "ngtf_capture.json").unlink()
    next(copy.glob("process_0/profile_*")).rename(copy / "mine")
    (copy / "process_0/process.json").write_text("[")
    next(copy.glob("process_0/*after_optimizations.txt")).unlink()
    result = run("report", copy)
    assert "The dump is incomplete: in process 0, module" in result.stdout
    assert "the profile in mine is left out" in result.stderr and "process.json" in result.stderr


def test_the_only_process_that_compiles_gets_the_whole_folder(tmp_path):
    child = "import jax, numpy; jax.jit(lambda x: x + 1)(numpy.ones(3))"
    script = f"import jax, subprocess, sys; jax.devices(); subprocess.run([sys.executable, '-c', {child!r}])"
    assert "warning:" not in capture_script(tmp_path, script).stderr
    (graph,) = open_dump(tmp_path / "dump").dump.graphs
    assert graph.id.isdigit() and graph.whole_function.compile_ms
    assert not list((tmp_path / "dump").glob("process_*"))


def test_a_rank_is_its_process_number(tmp_path):
    (tmp_path / "rank.py").write_text(RANK)
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{free.getsockname()[1]}"
    capture(
        tmp_path,
        "--",
        "sh",
        "-c",
        f'"$0" rank.py 0 {address} & "$0" rank.py 1 {address}; wait',
        sys.executable,
    )
    graphs = answer("report", tmp_path / "dump")["graphs"]
    assert {each["id"][:2]: each["name"] for each in graphs} == {
        "p0": "step_of_rank_0",
        "p1": "step_of_rank_1",
    }


def test_tensorflow_processes_keep_their_clusters_and_calls_apart(tmp_path):
    (tmp_path / "run.py").write_text(CLUSTERED)
    both = '"$0" run.py 30 & "$0" run.py 50; wait'
    capture(tmp_path, "--producer", "xla", "--", "sh", "-c", both, sys.executable)
    report = answer("report", tmp_path / "dump")
    clusters = [
        facts for each in open_dump(tmp_path / "dump").dump.graphs for facts in each.clusters.values()
    ]
    assert sorted(each.calls for each in clusters) == [30, 50]
    assert report["verdict"] == "fully_accelerated" and not report["recompiles"] and not report["warnings"]
    assert json.loads((tmp_path / "dump/process_1/process.json").read_text()) == {"script": "run.py"}


def test_forked_tensorflow_processes_keep_their_modules_but_not_their_log(tmp_path):
    capture_script(tmp_path, FORKED)
    report = answer("report", tmp_path / "dump")
    assert [each["name"] for each in report["graphs"]] == ["score", "score"]
    assert report["verdict"] == "fully_accelerated" and not report["recompiles"]
    assert ["forked processes log alike" in each for each in report["warnings"]] == [True]
