"""`capture --tensors` on real TensorFlow 1 sessions."""

import json
import re

import numpy as np
import pytest

from tests.capture.support import capture_script
from tests.support import CNN, answer

pytestmark = pytest.mark.live

SCRIPT = """
import numpy as np, tensorflow.compat.v1 as tf
tf.disable_v2_behavior()
batches = tf.data.Dataset.from_tensor_slices(np.arange(96, dtype="f").reshape(3, 1, 4, 4, 2))
x = tf.data.make_one_shot_iterator(batches).get_next()
training = tf.placeholder_with_default(False, ())
scale = tf.Variable([1.0, 2.0])
with tf.name_scope("norm"):
    x = tf.nn.fused_batch_norm(x, scale, [0.0, 1.0], [1.0, 1.0], [4.0, 4.0], is_training=False, name="bn")[0]
x = tf.cond(training, lambda: tf.nn.dropout(x, rate=0.5), lambda: x)
with tf.name_scope("body"):
    x = tf.multiply(x, FACTOR, name="mul")
y = tf.reduce_sum(tf.nn.relu(x, name="head"), name="total")
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    session.run(tf.assign_add(scale, [1.0, 1.0]))
    np.save("outputs.npy", [session.run(y) for _ in range(3)])
"""


def test_a_planted_fault_is_found_and_no_batch_is_lost(tmp_path):
    for name, factor, options in [("plain", 2, []), ("good", 2, ["--tensors"]), ("bad", 2.5, ["--tensors"])]:
        (tmp_path / name).mkdir()
        result = capture_script(tmp_path / name, SCRIPT.replace("FACTOR", f"{factor:.1f}"), *options)
        assert "could not record" not in result.stderr and "left out" not in result.stderr
    plain, recorded = (np.load(tmp_path / name / "outputs.npy") for name in ("plain", "good"))
    assert plain.tobytes() == recorded.tobytes()
    tensors = np.load(tmp_path / "good/dump/tensorflow_0/tensors.npz")
    expected = (np.arange(32).reshape(1, 4, 4, 2) - 1) / np.sqrt(4.001) * [2, 3] + [0, 1]
    np.testing.assert_allclose(tensors["norm/bn:0"], expected, rtol=1e-5)
    compared = answer("compare", tmp_path / "good/dump", tmp_path / "bad/dump", status=1)
    assert compared["first_divergence"]["node"] == "body/mul"


def test_the_graph_that_recorded_tensors_is_not_the_users(copy_of):
    (user,) = (graph for graph in answer("report", CNN)["graphs"] if not graph["setup"])
    results = re.findall(
        r'name: "_retval_(.*)_(\d+)_\d+"', (CNN / f"unmarked_{user['id']}.pbtxt").read_text()
    )
    (session := copy_of(CNN) / "tensorflow_0").mkdir()
    (session / "session.json").write_text(json.dumps({"recording_calls": [list(map(":".join, results))]}))
    assert all(graph["setup"] for graph in answer("report", session.parent)["graphs"])
