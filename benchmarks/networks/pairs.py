"""Small networks, and a way to dump each with a real bridge: once whole, and once without each op."""

import os
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow

tf = tensorflow.compat.v1


def weights(*shape: int) -> Any:
    return tf.constant(np.random.rand(*shape).astype("float32"))


def branches(x: Any) -> Any:
    image = tf.reshape(x, [2, 2, 2, 2])
    for _ in range(3):
        wide = tf.nn.relu(tf.nn.conv2d(image, weights(1, 1, 2, 1), [1] * 4, "SAME"))
        pooled = tf.nn.max_pool(tf.nn.conv2d(image, weights(1, 1, 2, 1), [1] * 4, "SAME"), 2, 1, "SAME")
        image = tf.tanh(tf.concat([wide, tf.nn.lrn(pooled)], 3)) + image
    return tf.reduce_mean(image, [1, 2])


def attention(x: Any) -> Any:
    for _ in range(2):
        query, key, value = (tf.matmul(x, weights(8, 8)) for _ in range(3))
        scores = tf.nn.softmax(tf.matmul(query, key, transpose_b=True) * 0.3)
        x = x + tf.matmul(scores, value)
        centred = x - tf.reduce_mean(x, 1, keepdims=True)
        x = centred * tf.rsqrt(tf.reduce_mean(tf.square(centred), 1, keepdims=True) + 1e-5)
        x = x * (1 + tf.erf(x))
    return x


def training(x: Any) -> Any:
    hidden = tf.layers.dense(tf.layers.dense(x, 6, tf.tanh), 4, tf.nn.relu)
    loss = tf.reduce_sum(tf.square(tf.sigmoid(hidden) - 1))
    return tf.train.GradientDescentOptimizer(0.1).minimize(loss)


def while_loop(x: Any) -> Any:
    def body(step: Any, state: Any) -> Any:
        gate = tf.sigmoid(tf.matmul(state, weights(8, 8)) + weights(8))
        return step + 1, tf.tanh(gate * state) - tf.abs(state)

    start = tf.tanh(tf.matmul(x, weights(8, 8)))
    return tf.exp(tf.while_loop(lambda step, _: step < 3, body, [0, start])[1]) * start + 1


def nested_conditions(x: Any) -> Any:
    start = tf.tanh(tf.matmul(x, weights(8, 8)))
    total = tf.reduce_sum(start)

    def inner() -> Any:
        shared = tf.sigmoid(start * 2) + 1
        chosen = tf.cond(total > 1, lambda: tf.exp(tf.abs(shared)) * 3, lambda: tf.tanh(shared - 2) * shared)
        return tf.nn.relu(chosen + shared) * 5

    chosen = tf.cond(total > 0, inner, lambda: tf.sigmoid(tf.abs(start) + 3) * start)
    return tf.exp(chosen - start) * 2


def computed_shapes(x: Any) -> Any:
    shape = tf.abs(tf.cast(x[0, :2], tf.int32) * tf.constant([-4, 4]))
    square = tf.reshape(tf.tanh(x) * 2, shape)
    tiled = tf.tile(tf.sigmoid(square + weights(4, 4)), shape - 2)
    return tf.exp(tiled) + 1


NETWORKS = {
    branches: "Conv2D Relu MaxPool ConcatV2 Tanh Add Mean Reshape",
    attention: "MatMul Softmax Mul Add Mean Rsqrt Sub",
    training: "MatMul TanhGrad ReluGrad Sigmoid Mul BiasAddGrad",
    while_loop: "MatMul Sigmoid Tanh Mul Add Abs Less Sub",
    nested_conditions: "Tanh Sigmoid Mul Add Abs Exp Sum Greater Sub",
    computed_shapes: "Abs Cast Reshape Tile Sub Mul Sigmoid",
}


def run_in_session(network: Any, optimise: bool = True) -> None:
    config = tf.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = not optimise
    np.random.seed(0)
    with tf.Graph().as_default(), tf.Session(config=config) as session:
        x = tf.placeholder(tf.float32, [2, 8], "x")
        result = network(x)
        if tf.global_variables():
            session.run(tf.global_variables_initializer())
        session.run(result, {x: np.ones((2, 8))})


# The types are quoted for Python 3.6.
def dump_all(root: str, networks: "dict[Any, str]", run: "Callable[[Any, str], None]") -> None:
    """Call `run` with each network and the op to leave out, in a folder of its own that also gets the log."""
    for network, ops in networks.items():
        for op in ["", *ops.split()]:
            folder = os.path.join(root, network.__name__, op or "whole")
            os.makedirs(folder)
            os.chdir(folder)
            sys.stdout.flush()
            with open("log.txt", "w") as log:
                os.dup2(log.fileno(), 1)
                os.dup2(log.fileno(), 2)
            run(network, op)
