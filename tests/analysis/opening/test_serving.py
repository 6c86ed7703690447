"""A SavedModel is its serving function. TensorFlow's own frozen graph is the reference."""

from collections import Counter

import pytest

import ngtf_viewer
from tests.support import answer, error_of, run

LAYERS = ["embed", "position", "attention", "norm1", "up", "down", "norm2", "recurrent", "out"]


@pytest.fixture(scope="module")
def transformer(tf, tmp_path_factory):
    """The SavedModel's folder, and the frozen GraphDef."""
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    layers, tokens = tf.keras.layers, tf.keras.Input((6,), dtype="int32", name="tokens")
    x = layers.Conv1D(8, 3, padding="same", name="position")(layers.Embedding(20, 8, name="embed")(tokens))
    x = layers.LayerNormalization(name="norm1")(x + layers.MultiHeadAttention(2, 4, name="attention")(x, x))
    wide = layers.Dense(16, activation="gelu", name="up")(x)
    x = layers.LayerNormalization(name="norm2")(x + layers.Dense(8, name="down")(wide))
    output = layers.Dense(3, name="out")(layers.SimpleRNN(4, name="recurrent")(x))
    folder = tmp_path_factory.mktemp("transformer")
    tf.keras.Model(tokens, output, name="encoder").export(str(folder), verbose=False)
    loaded = tf.saved_model.load(str(folder))
    frozen = convert_variables_to_constants_v2(loaded.signatures["serving_default"], lower_control_flow=False)
    return folder, frozen.graph.as_graph_def()


def test_a_saved_model_has_the_ops_and_layers_of_its_frozen_graph(transformer):
    saved, frozen = (ngtf_viewer.load(each).report()["graphs"][0] for each in transformer)
    assert saved["ops"] == frozen["ops"]
    assert (
        saved["ops"]["MatMul"]
        == Counter(
            node.op
            for nodes in [transformer[1].node, *(f.node_def for f in transformer[1].library.function)]
            for node in nodes
        )["MatMul"]
    )
    rows = [{each["name"]: each["ops"] for each in graph["layers"]} for graph in (saved, frozen)]
    assert rows[0] == rows[1]
    assert [name.rpartition("/")[2].removesuffix("_1") for name in rows[0] if "/" in name] == LAYERS


def test_the_report_gives_the_signatures(transformer):
    (graph,) = answer("report", transformer[0])["graphs"]
    assert graph["signatures"][0] == {
        "name": "serving_default",
        "inputs": [{"name": "tokens", "dtype": "int32", "shape": [None, 6]}],
        "outputs": [{"name": "output_0", "dtype": "float32", "shape": [None, 3]}],
    }
    text = run("report", transformer[0]).stdout
    assert "takes tokens: int32, ?×6" in text and "PartitionedCall" not in text


def test_why_finds_a_layer_once_although_each_signature_has_it(transformer):
    stories = answer("why", transformer[0], "encoder/up")["nodes"]
    assert {story["fate"] for story in stories} == {"kept"}
    assert [story["op"] for story in stories].count("BiasAdd") == 1
    full_name = stories[0]["name"]
    assert "PartitionedCall" in full_name and answer("why", transformer[0], full_name)["nodes"] == stories[:1]


def test_another_signature_can_be_chosen(tf, tmp_path):
    module, spec = tf.Module(), [tf.TensorSpec([2], name="x")]
    module.weight = tf.Variable(2.0)
    signatures = {
        "serving_default": tf.function(lambda x: {"y": tf.sin(x) * module.weight}, spec),
        "other": tf.function(lambda x: {"y": tf.cos(x, name="cosine")}, spec),
    }
    tf.saved_model.save(module, str(tmp_path), signatures)
    assert answer("report", tmp_path)["graphs"][0]["ops"] == {"Sin": 1, "Mul": 1}
    assert answer("report", tmp_path, "--signature", "other")["graphs"][0]["ops"] == {"Cos": 1}
    assert (
        answer("why", tmp_path, "cosine")["nodes"][0]["summary"] == "not needed by signature serving_default"
    )
    assert "it has serving_default, other" in error_of("report", tmp_path, "--signature", "third")
