"""TensorFlow and Keras objects in place of files."""

from collections import Counter

import numpy as np
import pytest

from ngtf_viewer import NgtfViewerError, compare, load


def graph_report(source, **options):
    return load(source, **options).report()["graphs"][0]


def tensors(report, side):
    return [tuple(each.values()) for each in report["signatures"][0][side]]


def test_graphs_and_functions(tf):
    function = tf.function(lambda x: tf.nn.relu(-x, name="top"), input_signature=[tf.TensorSpec([None, 2])])
    concrete = function.get_concrete_function()
    with tf.Graph().as_default() as graph:
        function(tf.compat.v1.placeholder(tf.float32, [1, 2]))
        meta_graph = tf.compat.v1.train.export_meta_graph()
    for source in (function, concrete, concrete.graph, graph, graph.as_graph_def(), meta_graph):
        assert graph_report(source)["ops"] == {"Neg": 1, "Relu": 1}
    difference = load(concrete.graph.as_graph_def(), original=function).diff(concrete)
    assert difference["added"] == difference["removed"] == difference["changed"] == []
    a = {"top": tf.ones(2, tf.bfloat16), "Neg": tf.ones(2)}
    found = compare(a, {name: 2 * each for name, each in a.items()}, on=function)
    assert found["first_divergence"]["node"] == "Neg"
    assert [row["max_abs_error"] for row in found["tensors"]] == [1, 1]


def test_a_functional_model_has_the_ops_and_signature_of_inference(tf):
    keras = tf.keras
    inputs = {"b": keras.Input((3,), name="b"), "a": keras.Input((), dtype="int32", name="a")}
    hidden = keras.layers.Dropout(0.5)(keras.layers.Dense(4, activation="relu", name="hidden")(inputs["b"]))
    report = graph_report(keras.Model(inputs, {"y": hidden, "x": keras.layers.Embedding(9, 2)(inputs["a"])}))
    assert Counter(report["ops"]) >= Counter(MatMul=1, Relu=1) and "RandomUniform" not in str(report["ops"])
    assert tensors(report, "inputs") == [("a", "int32", [None]), ("b", "float32", [None, 3])]
    assert tensors(report, "outputs") == [("x", "float32", [None, 2]), ("y", "float32", [None, 4])]


def test_sequential_and_subclassed_models(tf):
    class Own(tf.keras.Model):
        def __init__(self):
            super().__init__()
            self.dense = tf.keras.layers.Dense(2)

        def call(self, x):
            return self.dense(x)

    for model in (tf.keras.Sequential([tf.keras.layers.Dense(2)]), Own()):
        with pytest.raises(NgtfViewerError, match="not built; call it"):
            load(model)
        model(np.ones((5, 3), "float32"))
        report = graph_report(model)
        assert report["ops"]["MatMul"] == 1
        assert tensors(report, "outputs")[0][2][1:] == [2]
    assert "float32 is assumed" in load(model).warnings[0]


def test_a_function_that_cannot_be_traced_gets_advice(tf):
    with pytest.raises(NgtfViewerError, match="no input signature.*get_concrete_function"):
        load(tf.function(lambda x: x))
    with pytest.raises(NgtfViewerError, match="cannot be traced.*ValueError"):
        load(tf.function(lambda x: x @ x, input_signature=[tf.TensorSpec([2, 3])]))


def test_an_unknown_signature_is_refused(tf):
    model = tf.keras.Sequential([tf.keras.Input((3,)), tf.keras.layers.Dense(2)])
    assert graph_report(model, signature="serving_default")["signature"] == "serving_default"
    with pytest.raises(NgtfViewerError, match="no signature 'train'; it has serving_default"):
        load(model, signature="train")
