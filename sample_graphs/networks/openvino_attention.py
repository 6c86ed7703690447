"""Two attention blocks around ops that OpenVINO lacks. Run under `capture --producer openvino`."""

import numpy as np
import openvino_tensorflow
import tensorflow.compat.v1 as tf

openvino_tensorflow.set_backend("CPU")
tf.disable_eager_execution()
random = np.random.default_rng(0)


def attend(x: tf.Tensor, name: str) -> tf.Tensor:
    with tf.name_scope(name):
        query, key, value = (tf.matmul(x, random.normal(size=(4, 4)).astype("f"), name=n) for n in "qkv")
        scores = tf.nn.softmax(tf.matmul(query, key, transpose_b=True) * 0.5)
        mixed = tf.nn.relu(tf.nn.bias_add(tf.matmul(scores, value), random.normal(size=4).astype("f")))
        return tf.tanh(mixed + x) * x - tf.square(x)


tokens = tf.placeholder(tf.float32, [3, 4], name="tokens")
gated = tf.digamma(tf.abs(tf.lgamma(attend(tokens, "first"), name="gate")), name="shape")
output = attend(gated, "second")
with tf.Session() as session:
    tf.io.write_graph(session.graph, ".", "network.pbtxt")
    for _ in range(2):
        print(session.run(output, {tokens: np.ones((3, 4))}).shape)
