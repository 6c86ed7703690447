import shutil

import pytest
from tensorboard.compat.proto.config_pb2 import RunMetadata

from ngtf_viewer.files.folder import open_path
from ngtf_viewer.loaders import load_dump
from ngtf_viewer.model import Role
from tests.support import CNN, SAMPLES, answer, error_of, run

DEVICES = SAMPLES / "cases/devices"


def only_graph(path):
    (compiled,) = load_dump(open_path(path)).graphs
    return compiled.final.graph


def recorded():
    return RunMetadata.FromString((DEVICES / "run_metadata.pb").read_bytes())


@pytest.mark.parametrize("name", ["run_metadata.pb", "run_metadata.pbtxt", "partitions"])
def test_partitions_open_as_one_graph_whose_edges_cross_devices(name):
    graph = only_graph(DEVICES / name)
    chain = [graph.nodes["_retval_third_0_0"]]
    while chain[-1].inputs:
        chain.append(graph.nodes[chain[-1].inputs[0].source])
    assert [(node.op, node.device[-1]) for node in reversed(chain) if node.role is not Role.PLUMBING] == [
        ("_Arg", "0"),
        ("Sin", "0"),
        ("MatMul", "1"),
        ("Tanh", "0"),
        ("_Retval", "0"),
    ]
    assert "CPU:1" in run("why", DEVICES / name, "second").stdout
    assert "CPU:0" in run("why", DEVICES / name, "third").stdout


def test_partitions_of_two_runs_stay_apart(tmp_path):
    for file in (DEVICES / "partitions").iterdir():
        shutil.copy(file, tmp_path)
        shutil.copy(file, tmp_path / f"again_{file.name}")
    assert len(answer("report", tmp_path)["graphs"]) == 4


def test_a_run_with_a_cost_graph_and_no_times_is_not_a_meta_graph(tmp_path):
    metadata = recorded()
    metadata.ClearField("step_stats")
    metadata.cost_graph.node.add(name="first", device="/device:CPU:0")
    (tmp_path / "run.pb").write_bytes(metadata.SerializeToString())
    assert len(only_graph(tmp_path / "run.pb").nodes) == 9


@pytest.mark.parametrize("as_text", [False, True])
def test_a_run_without_graphs_says_how_to_get_them(tmp_path, as_text):
    metadata = RunMetadata(step_stats=recorded().step_stats)
    (tmp_path / "run").write_bytes(str(metadata).encode() if as_text else metadata.SerializeToString())
    assert "output_partition_graphs=True" in error_of("report", tmp_path / "run")


def test_an_eager_run_gives_its_functions(tf, tmp_path):
    from tensorflow.python.eager import context

    value = tf.ones(2)
    context.enable_run_metadata()
    try:
        context.export_run_metadata()  # Drops what other tests of this process left in the record.
        tf.function(lambda x: tf.sin(x) * x)(value)
        tf.function(lambda x: tf.cos(x) + x)(value)
        (tmp_path / "run.pb").write_bytes(context.export_run_metadata().SerializeToString())
    finally:
        context.disable_run_metadata()
    ops = [graph["ops"] for graph in answer("report", tmp_path)["graphs"]]
    assert ops == [{"Sin": 1, "Mul": 1}, {"Cos": 1, "AddV2": 1}]


def test_a_run_is_not_taken_for_the_users_graph(tmp_path):
    shutil.copytree(CNN, tmp_path, dirs_exist_ok=True)
    shutil.copy(DEVICES / "run_metadata.pb", tmp_path)
    assert answer("report", tmp_path)["warnings"] == answer("report", CNN)["warnings"]


def test_a_run_is_not_rewritten(tmp_path):
    assert "cannot be rewritten" in error_of(
        "sanitize", DEVICES / "run_metadata.pb", "-o", tmp_path / "out.pb"
    )
