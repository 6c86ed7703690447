"""Convolutions on parallel branches and in a row, for the time of each kernel. Runs under Python 3.6."""

import ngraph_bridge  # noqa: F401
import numpy as np
import tensorflow as tf

random = np.random.RandomState(0)


def weights(*shape: int) -> np.ndarray:
    return random.rand(*shape).astype("f")


def convolve(x: tf.Tensor, name: str, size: int, relu: bool = True) -> tf.Tensor:
    with tf.name_scope(name):
        x = tf.nn.bias_add(tf.nn.conv2d(x, weights(size, size, 16, 16), [1] * 4, "SAME"), weights(16))
        return tf.nn.relu(x) if relu else x


image = tf.placeholder(tf.float32, [4, 32, 32, 16], name="x")
x = convolve(image, "a", 7)
x = tf.nn.relu(convolve(convolve(x, "b", 1), "c", 5, relu=False) + x, name="res")
x = tf.add(convolve(x, "l", 1, relu=False), convolve(x, "r", 7, relu=False), name="join")
x = tf.reduce_mean(x, [1, 2], name="mean")
for name in "de":
    with tf.name_scope(name):
        x = tf.matmul(x, weights(16, 16)) + weights(16)
with tf.Session() as session:
    for _ in range(3):
        session.run(x, {image: np.ones([4, 32, 32, 16])})
