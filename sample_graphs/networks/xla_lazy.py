"""A function that gets a new shape in each call. Run under `capture --producer xla`."""

import numpy as np
import tensorflow as tf


@tf.function(input_signature=[tf.TensorSpec([None, 16])])
def g(x: tf.Tensor) -> tf.Tensor:
    return tf.nn.softmax(tf.tanh(x * 2.0 + 1.0) * x - 3.0)


for rows in range(1, 41):
    g(tf.constant(np.ones((rows, 16), "f")))
print("finished OK")
