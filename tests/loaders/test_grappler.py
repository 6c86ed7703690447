import numpy as np

from tests.support import SAMPLES, answer, truth, write_graph

GRAPPLER = SAMPLES / "grappler"


def absorbed(diff):
    return {each["name"]: each["absorbed"] for each in diff["fused"]}


def test_each_fusion_absorbed_what_the_remapper_logged():
    diff = answer("diff", GRAPPLER / "1_constfold.pbtxt", GRAPPLER / "2_remapped.pb")
    assert absorbed(diff) == {name: each["absorbed"] for name, each in truth(GRAPPLER)["fused_nodes"].items()}
    assert diff["added"] == diff["removed"] == diff["changed"] == []


def test_constant_folding_shows_as_such():
    diff, real = answer("diff", GRAPPLER, "--pass", "constfold"), truth(GRAPPLER)["constfold"]
    assert (sorted(diff["removed"]), diff["folded"], diff["fused"]) == (
        real["removed"],
        real["became_const"],
        [],
    )


def test_a_onednn_rename_is_no_fusion():
    diff = answer("diff", GRAPPLER / "2_remapped.pbtxt", GRAPPLER / "3_runtime_partition.pbtxt")
    assert "pool" in diff["changed"] and not diff["fused"]


def test_the_installed_remapper(tf, tmp_path):
    from tensorflow.python.grappler import tf_optimizer

    with tf.Graph().as_default() as graph, tf.device("/CPU:0"):
        image = tf.compat.v1.placeholder(tf.float32, [1, 4, 4, 2])
        convolved = tf.nn.conv2d(image, np.ones([1, 1, 2, 2], "f"), 1, "SAME", name="conv")
        result = tf.nn.elu(tf.nn.bias_add(convolved, [1.0, 2.0], name="bias"), name="act")
        graph.add_to_collection("train_op", tf.negative(result))
        meta_graph = tf.compat.v1.train.export_meta_graph()
    config = tf.compat.v1.ConfigProto()
    config.graph_options.rewrite_options.optimizers.append("remap")
    config.graph_options.rewrite_options.min_graph_nodes = -1
    before = write_graph(tmp_path / "before.pbtxt", meta_graph.graph_def)
    after = write_graph(tmp_path / "after.pbtxt", tf_optimizer.OptimizeGraph(config, meta_graph))
    assert absorbed(answer("diff", before, after)) == {"act": ["conv", "bias", "act"]}


def test_a_tensorflow_2_trace_loads(tf, tmp_path):
    function = tf.function(lambda x: tf.nn.relu(x, name="traced"))
    tf.summary.trace_on(graph=True)
    function(tf.ones(2))
    with tf.summary.create_file_writer(str(tmp_path)).as_default() as writer:
        tf.summary.trace_export("trace", step=0)
        writer.close()
    assert answer("why", tmp_path, "traced")["nodes"][0]["op"] == "Relu"
