"""Keras's own files. The expected connections are those in sample_graphs/networks/keras_nested.py."""

import json
import zipfile

import numpy as np
import pytest

from ngtf_viewer import limits, load
from ngtf_viewer.api.inputs import open_dump
from tests.support import SAMPLES, answer, error_of

KERAS = SAMPLES / "keras"


def connections(path):
    return {node.name: list(map(str, node.inputs)) for node in open_dump(path).findings().graph}


@pytest.mark.parametrize(("version", "product"), [(2, "tf.math.multiply"), (3, "multiply")])
def test_shared_layers_op_layers_and_nested_models(version, product):
    path = KERAS / f"nested_{version}.json"
    assert connections(path) == {
        "a": [],
        "b": [],
        "shared": ["a"],
        "pair/left": ["b"],
        "pair/right": ["shared"],
        "shared@2": ["pair/right"],
        product: ["pair/left", "pair/right"],
        "pair@2/left": ["shared@2"],
        "pair@2/right": [product],
        "tail/relu": ["pair@2/left"],
        "tail/end": ["tail/relu"],
    }
    report = answer("report", path)
    (graph,) = report["graphs"]
    assert report["producer"] == "tensorflow" and "model.export" in report["warnings"][0]
    calls = {"shared": 2, "pair/left": 2, "pair/right": 2, product: 1, "tail/relu": 1, "tail/end": 1}
    assert {each["name"]: each["ops"] for each in graph["layers"]} == calls
    (signature,) = graph["signatures"]
    assert signature["inputs"] == [{"name": name, "dtype": "float32", "shape": [None, 4]} for name in "ab"]
    assert [each["name"] for each in signature["outputs"]] == ["extra", "score"]


def test_a_saved_file_and_a_callbacks_log(tf, tmp_path):
    layers = tf.keras.layers
    tokens = tf.keras.Input((3,), dtype="int32", name="tokens")
    _, _, state = layers.LSTM(2, return_state=True, name="lstm")(layers.Embedding(5, 2, name="emb")(tokens))
    model = tf.keras.Model(tokens, layers.Dense(1, name="head")(state))
    model.save(tmp_path / "m.keras")
    model.compile("sgd", "mse", run_eagerly=True)
    data = np.ones((2, 3), "int32"), np.ones(2)
    for _ in range(2):
        callback = tf.keras.callbacks.TensorBoard(tmp_path / "logs")
        model.fit(*data, validation_data=data, callbacks=[callback], verbose=0)
    expected = {"tokens": [], "emb": ["tokens"], "lstm": ["emb"], "head": ["lstm:2"]}
    for path in ("m.keras", "logs", "logs/train", min((tmp_path / "logs/train").iterdir())):
        assert connections(tmp_path / path) == expected
        assert load(tmp_path / path).graph_ids == ["0"]
    assert answer("diff", tmp_path / "m.keras", tmp_path / "logs")["changed"] == []


def test_the_mask_of_a_nested_model_stays_in_the_graph(tf, tmp_path):
    values, tokens = tf.keras.Input((3, 2), name="values"), tf.keras.Input((3,), name="tokens")
    inner = tf.keras.Sequential([tf.keras.Input((3, 2)), tf.keras.layers.GRU(2, name="gru")], name="inner")
    mask = tf.keras.layers.Lambda(lambda x: x > 0, name="mask")(tokens)
    tf.keras.Model([values, tokens], inner(values, mask=mask)).save(tmp_path / "m.keras")
    assert connections(tmp_path / "m.keras")["inner/gru"] == ["values", "^mask"]


def test_the_weights_are_not_unpacked(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "m.keras", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(KERAS / "nested_3.json", "config.json")
        archive.writestr("model.weights.h5", bytes(2 * limits.MB))
    monkeypatch.setattr(limits, "max_unpacked", lambda size: limits.MB)
    assert connections(tmp_path / "m.keras") == connections(KERAS / "nested_3.json")


def test_a_tensorflow_js_model_with_an_old_sequential_config(tmp_path):
    first = {"name": "first", "batch_input_shape": [None, 3], "dtype": "float32"}
    layers = [{"class_name": "Dense", "config": each} for each in (first, {"name": "second"})]
    topology = {"model_config": {"class_name": "Sequential", "config": layers}}
    (tmp_path / "model.json").write_text(json.dumps({"format": "layers-model", "modelTopology": topology}))
    assert connections(tmp_path) == {"first_input": [], "first": ["first_input"], "second": ["first"]}


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (
            '"input_layers"',
            '"other"',
            "subclassed Keras model, whose config has no graph of layers; for the ops",
        ),
        ('["a", 0, 0]', '["gone", 0, 0]', "no layer gives 'gone'"),
        ('"class_name": "Dense", ', "", "'class_name' is missing"),
    ],
)
def test_a_config_without_a_graph_is_refused(tmp_path, old, new, cause):
    (path := tmp_path / "config.json").write_text((KERAS / "nested_3.json").read_text().replace(old, new))
    assert cause in error_of("report", path)
