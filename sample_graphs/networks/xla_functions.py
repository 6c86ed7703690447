"""Functions that XLA treats in different ways. Its dump is cases/xla/functions.tar.xz."""

import numpy as np
import tensorflow as tf

weights = tf.Variable(np.ones((3, 3), "f"))


def ones(*shape: int) -> tf.Tensor:
    return tf.constant(np.ones(shape, "f"))


def chain(x: tf.Tensor) -> tf.Tensor:
    return tf.tanh(tf.sin(x) * tf.cos(x) + x)


@tf.function(jit_compile=True)
def score(x: tf.Tensor, shape: tf.Tensor) -> tf.Tensor:
    return tf.reshape(tf.tanh(x @ weights), shape)


@tf.function
def branch(x: tf.Tensor, condition: tf.Tensor) -> tf.Tensor:
    y = chain(x @ weights)
    return chain(tf.cond(condition, lambda: chain(y), lambda: tf.exp(y, name="alone")))


@tf.function
def first(x: tf.Tensor) -> tf.Tensor:
    return chain(tf.linalg.inv(chain(x), name="same"))


@tf.function
def second(x: tf.Tensor) -> tf.Tensor:
    return chain(tf.linalg.inv(tf.tanh(tf.linalg.inv(x), name="same")))


@tf.function(input_signature=[tf.TensorSpec([None, 2])])
def varied(x: tf.Tensor) -> tf.Tensor:
    return chain(x)


@tf.function
def outer(x: tf.Tensor) -> tf.Tensor:
    return tf.exp(score(x, tf.constant([-1])))


for rows in (2, 4, 4):
    score(ones(rows, 3), tf.constant([-1]))
branch(ones(2, 3), tf.constant(True))
first(tf.constant([[1.0, 2], [3, 5]]))
second(tf.constant([[1.0, 2], [3, 5]]))
for rows in [2] * 20 + [3] * 20:
    varied(ones(rows, 2))
outer(ones(5, 3))
