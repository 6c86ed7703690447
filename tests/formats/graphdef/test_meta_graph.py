import pytest

from ngtf_viewer.files.folder import open_path
from ngtf_viewer.loaders import load_dump
from tests.support import answer


def graph_in(path):
    return load_dump(open_path(path)).graphs[0].final.graph


@pytest.mark.parametrize("as_text", [False, True])
def test_signatures_have_their_names_types_and_shapes(tf, tmp_path, as_text):
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    module = tf.Module()
    module.scale = tf.Variable(2.0)
    serve = tf.function(lambda x10, x9: {"y": x10 * module.scale, "n": x9 + 1})
    other = tf.function(lambda text: {"size": tf.strings.length(text)})
    signatures = {
        "a": other.get_concrete_function(tf.TensorSpec(None, tf.string)),
        "serving_default": serve.get_concrete_function(
            tf.TensorSpec([None, 2]), tf.TensorSpec([], tf.float64)
        ),
    }
    tf.saved_model.save(module, str(tmp_path), signatures)
    binary = tmp_path / "saved_model.pb"
    saved = SavedModel.FromString(binary.read_bytes())
    if as_text:
        binary.write_text(str(saved))

    graph = graph_in(tmp_path)
    default, second = graph.signatures
    assert (default.name, second.name) == ("serving_default", "a")
    assert [(each.name, each.dtype, each.shape.dims) for each in default.inputs + second.inputs] == [
        ("x9", "float64", ()),
        ("x10", "float32", (-1, 2)),
        ("text", "string", None),
    ]
    meta = saved.meta_graphs[0]
    assert str(default.outputs[1].edges[0]) == meta.signature_def["serving_default"].outputs["y"].name
    assert {meta.saver_def.restore_op_name, "NoOp"} < set(graph.setup_nodes)
    assert answer("report", tmp_path)["graphs"][0]["ops"] == {"Mul": 1, "AddV2": 1}


def test_a_model_without_a_signature_shows_its_traced_functions(tf, tmp_path):
    module = tf.Module()
    module.scale = tf.Variable(2.0)
    module.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer([1], [2]), 0)
    module.inner = tf.function(lambda x: tf.sin(x))
    module.outer = tf.function(lambda x: module.inner(x) * module.scale)
    module.outer(tf.ones(2))
    tf.saved_model.save(module, str(tmp_path), signatures={})
    report = answer("report", tmp_path)
    assert report["graphs"][0]["ops"] == {"Sin": 1, "Mul": 1}
    (warning,) = report["warnings"]
    assert warning.endswith("has no signature; showing its traced functions instead: outer")


def test_a_training_graph_stays_whole_until_it_has_a_signature(tf, tmp_path):
    v1 = tf.compat.v1
    with tf.Graph().as_default():
        sparse = v1.sparse_placeholder(tf.float16)
        v1.get_variable("weight", [2])
        meta = v1.train.Saver().export_meta_graph(str(tmp_path / "plain.meta"))
        meta.signature_def["s"].inputs["x"].CopyFrom(v1.saved_model.build_tensor_info(sparse))
    assert graph_in(tmp_path / "plain.meta").setup_nodes == ()

    (tmp_path / "served.meta").write_bytes(meta.SerializeToString())
    graph = graph_in(tmp_path / "served.meta")
    (spec,) = graph.signatures[0].inputs
    parts = (sparse.values, sparse.indices, sparse.dense_shape)
    assert (spec.dtype, [edge.source for edge in spec.edges]) == ("float16", [each.op.name for each in parts])
    assert "save/restore_all" in graph.setup_nodes
