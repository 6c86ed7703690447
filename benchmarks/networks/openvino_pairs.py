"""Dumps networks with the real OpenVINO-TensorFlow: once whole, and once without each op.

Runs under Python 3.9 with TensorFlow 2.9 and openvino-tensorflow 2.3. Usage: openvino_pairs.py OUT_DIR
"""

import os
import sys
from typing import Any

os.environ.update(OPENVINO_TF_DUMP_GRAPHS="1", OPENVINO_TF_LOG_PLACEMENT="1", OPENVINO_TF_VLOG_LEVEL="1")

import openvino_tensorflow
import pairs
import tensorflow as tf


def blocks(x: Any, lengths: Any) -> Any:
    """Chains of the given lengths, cut apart by an op that OpenVINO lacks."""
    for length in lengths:
        for index in range(length):
            x = (tf.tanh, tf.sin, tf.abs, tf.cos)[index % 4](x)
        x = tf.math.digamma(tf.floor(tf.exp(x)))
    return x


def large(x: Any) -> Any:
    """So large that the least size of a cluster is more than six, and depends on what is supported."""
    return blocks(x, [500, 400, 4, 5, 6, 7, 9, 200])


def capped(x: Any) -> Any:
    """Run with OPENVINO_TF_MAX_CLUSTERS=2."""
    return blocks(x, [9, 20, 12, 16])


def keras_convolutions() -> Any:
    layers = tf.keras.layers
    image = x = tf.keras.Input([8, 8, 4])
    for _ in range(3):
        wide = layers.Conv2D(4, 3, padding="same", activation="relu")(x)
        x = layers.MaxPool2D(2, 1, "same")(tf.tanh(wide + x))
    return tf.keras.Model(image, layers.Dense(3, "softmax")(layers.GlobalAveragePooling2D()(x)))


def keras_attention() -> Any:
    layers = tf.keras.layers
    tokens = x = tf.keras.Input([4, 8])
    for _ in range(2):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 4)(x, x))
        x = layers.Dense(8, "tanh")(x)
    return tf.keras.Model(tokens, x)


NETWORKS = {
    pairs.branches: "Conv2D MaxPool ConcatV2 Tanh AddV2 Mean Reshape",
    pairs.attention: "MatMul Softmax Mul AddV2 Mean Rsqrt Sub",
    pairs.training: "MatMul Sigmoid Mul Sub",
    pairs.while_loop: "MatMul Sigmoid Tanh Mul AddV2 Abs Less Sub",
    pairs.nested_conditions: "Tanh Sigmoid Mul AddV2 Abs Exp Sum Greater Sub",
    pairs.computed_shapes: "Abs Cast Reshape Tile Sub Mul Sigmoid",
    large: "Exp Floor Sin",
    capped: "Exp Floor Sin",
    keras_convolutions: "MaxPool Tanh AddV2 Mean Softmax",
    keras_attention: "Softmax Mul AddV2 Reshape Tanh",
}


def run(network: Any, without: str) -> None:
    openvino_tensorflow.set_disabled_ops(without)
    os.environ["OPENVINO_TF_MAX_CLUSTERS"] = "2" if network is capped else "-1"
    if network.__name__.startswith("keras"):
        model = network()
        tf.function(model)(tf.ones([2, *model.input_shape[1:]]))
    else:
        # Grappler would fuse each chain into one op.
        pairs.run_in_session(network, optimise=network not in (large, capped))


if __name__ == "__main__":
    pairs.dump_all(os.path.abspath(sys.argv[1]), NETWORKS, run)
