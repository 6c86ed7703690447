"""Runs of OpenVINO-TensorFlow that dump into the working directory. The argument names one."""

import os
import sys

import numpy as np
import openvino_pairs  # From benchmarks/networks. It sets the dump switches and loads the bridge.
import tensorflow as tf


def chain(x: tf.Tensor) -> tf.Tensor:
    for op in (tf.tanh, tf.sin, tf.abs, tf.cos, tf.exp, tf.sigmoid, tf.square):
        x = op(x) + x
    return x


def three_chains(x: tf.Tensor) -> tf.Tensor:
    for length in (2, 4, 6):
        for index in range(length):
            x = (tf.sin, tf.cos)[index % 2](x)
        x = tf.math.digamma(x)
    return x


def healthy() -> None:
    """One cluster, called eight times with three shapes."""
    function = tf.function(chain, input_signature=[tf.TensorSpec([None, 4])])
    for rows in (2, 2, 2, 2, 2, 3, 3, 5):
        function(np.ones((rows, 4), "f"))


def capped() -> None:
    """One chain is too short, and one is over the limit on the number of clusters."""
    os.environ.update(OPENVINO_TF_MAX_CLUSTERS="1", OPENVINO_TF_MIN_NONTRIVIAL_NODES="3")
    tf.function(three_chains)(np.ones((2, 4), "f"))


def large() -> None:
    openvino_pairs.run(openvino_pairs.large, without="Exp")


# Grappler would fuse each chain into one op.
tf.config.optimizer.set_experimental_options({"arithmetic_optimization": False})
{"healthy": healthy, "capped": capped, "large": large}[sys.argv[1]]()
