import gzip
import os
from pathlib import Path

import pygraphviz
import pytest

import ngtf_viewer
from tests.support import (
    CNN,
    SAMPLES,
    answer,
    dot_clusters,
    graph_def_of,
    logged_graph,
    run,
    truth,
    write_graph,
)

GRAPPLER = SAMPLES / "grappler"
CORPUS = Path(os.environ["NGTF_CORPUS"]) if "NGTF_CORPUS" in os.environ else None


def counts(path, **options):
    (graph,) = answer("report", path, **options)["graphs"]
    return graph["nodes"], graph["edges"], graph["functions"]


def counts_of(graph_def):
    return len(graph_def.node), sum(len(n.input) for n in graph_def.node), len(graph_def.library.function)


@pytest.mark.parametrize("as_text", [True, False])
@pytest.mark.parametrize("packed", [True, False])
def test_each_container_is_told_by_content(tf, tmp_path, as_text, packed):
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    saved = SavedModel.FromString((GRAPPLER / "saved_model/saved_model.pb").read_bytes())
    graph_def = saved.meta_graphs[0].graph_def
    function = graph_def.library.function[0]
    for message in (saved, saved.meta_graphs[0], graph_def, function):
        data = str(message).encode() if as_text else message.SerializeToString()
        (tmp_path / "file.dat").write_bytes(gzip.compress(data) if packed else data)
        if message is function:
            assert counts(tmp_path / "file.dat")[0] == len(function.node_def)
        else:
            assert counts(tmp_path / "file.dat") == counts_of(graph_def)


def test_a_saved_model_gives_one_graph_per_meta_graph(tf, tmp_path):
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    saved = SavedModel(saved_model_schema_version=1)
    for size in (2, 1):
        graph_def = saved.meta_graphs.add().graph_def
        for index in range(size):
            graph_def.node.add(name=f"n{index}", op="NoOp")
    (tmp_path / "saved_model.pb").write_bytes(saved.SerializeToString())
    assert [graph["nodes"] for graph in answer("report", tmp_path)["graphs"]] == [2, 1]


def test_a_tensorflow_1_event_file_holds_its_graph_once(tf, tmp_path):
    with tf.Graph().as_default() as graph:
        tf.constant(1.0) + 2
        tf.compat.v1.summary.FileWriter(str(tmp_path), graph).close()
    assert counts(tmp_path) == counts_of(graph.as_graph_def())


def test_standard_input_is_read():
    result = run("report", "-", "--json", stdin=gzip.compress((CNN / "declustered_0001.pbtxt").read_bytes()))
    assert f'"nodes": {truth(CNN)["graphs"]["0001"]["nodes"]}' in result.stdout


def test_what_a_newer_tensorflow_wrote_loads_with_warnings(tmp_path):
    (tmp_path / "g.pbtxt").write_text(
        'node { name: "a" op: "Future" input: "nowhere" hologram { x: 1 }\n'
        '  attr { key: "T" value { type: DT_FLOAT3 } } }'
    )
    report = answer("report", tmp_path / "g.pbtxt")
    assert report["graphs"][0]["nodes"] == 1
    assert all(word in " ".join(report["warnings"]) for word in ("hologram", "DT_FLOAT3", "nowhere"))


def test_function_bodies_open_at_their_calls(tf, tmp_path):
    @tf.function
    def inner(x):
        return tf.cond(x > 0, lambda: tf.sin(x), lambda: tf.cos(x))

    @tf.function
    def outer(x):
        return tf.while_loop(lambda y: y < 9, lambda y: [tf.exp(inner(y))], [x])

    graph_def = outer.get_concrete_function(tf.TensorSpec([])).graph.as_graph_def()
    run("export", write_graph(tmp_path / "g.pbtxt", graph_def), "-o", tmp_path / "g.dot")
    ops = [node.attr["label"].split("\\n")[-1] for node in pygraphviz.AGraph(str(tmp_path / "g.dot"))]
    assert [ops.count(op) for op in ("Sin", "Cos", "Exp", "Less")] == [1, 1, 1, 1]
    assert len(dot_clusters(tmp_path / "g.dot")) == 2


@pytest.mark.skipif(not CORPUS, reason="NGTF_CORPUS names no folder of graphs with a truth.json")
def test_the_corpus_loads_with_tensorflows_counts_and_exports(tmp_path):
    for name, expected in truth(CORPUS).items():
        dump = ngtf_viewer.load(CORPUS / name)
        graph = dump.report()["graphs"][0]
        assert all(graph[key] == expected[key] for key in ("nodes", "edges", "functions")), name
        dump.export(tmp_path / "g.dot")
        assert len(pygraphviz.AGraph(str(tmp_path / "g.dot"))) > 0, name
        dump.export(tmp_path / "log", graph=dump.graph_ids[0])
        assert logged_graph(tmp_path / "log").node, name


@pytest.mark.parametrize("as_text", [True, False])
def test_a_node_without_an_op_loads_with_a_warning(tmp_path, as_text):
    graph_def = graph_def_of("a Placeholder; b Relu a")
    graph_def.node[0].op = ""
    (tmp_path / "g").write_bytes(str(graph_def).encode() if as_text else graph_def.SerializeToString())
    report = answer("report", tmp_path / "g")
    assert report["graphs"][0]["nodes"] == 2
    assert "no op is given for 1 node (a)" in report["warnings"][0]
