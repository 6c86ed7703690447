"""A program for Grappler to optimise: a session with a function, and a tf.function with a call and a loop."""

import numpy as np
import tensorflow as tf

WEIGHTS, BIAS = np.arange(16, dtype="f").reshape(4, 4), np.arange(4, dtype="f")


def dense(x, name):
    product = tf.matmul(x, WEIGHTS, name=f"{name}_mm")
    return tf.nn.relu(tf.nn.bias_add(product, BIAS, name=f"{name}_bias"), name=f"{name}_act")


@tf.function(experimental_attributes={"_noinline": True})
def apart(x):
    return dense(x, "apart")


@tf.function
def looping(x, count):
    x = tf.function(dense)(x, "nested")
    for _ in tf.range(count):
        x = dense(x, "loop")
    return tf.nn.softmax(x)


with tf.Graph().as_default(), tf.compat.v1.Session() as session:
    fed = tf.compat.v1.placeholder(tf.float32, [4, 4])
    result = tf.negative(tf.sin(tf.tanh(apart(dense(fed * tf.Variable(2.0), "top")))))
    session.run(tf.compat.v1.global_variables_initializer())
    session.run(result, {fed: WEIGHTS})
looping(tf.constant(WEIGHTS), tf.constant(2))
