"""A training step of a small recurrent network. Run under `capture --producer xla`."""

import tensorflow as tf

weights = tf.Variable([[0.1, 0.2], [0.3, -0.4]], name="weights")


@tf.function
def step(state: tf.Tensor) -> tf.Tensor:
    with tf.GradientTape() as tape:
        for turn in range(2):
            with tf.name_scope(f"cell{turn}"):
                state = tf.tanh(state @ weights + 0.1)
        text = tf.strings.as_string(tf.reduce_max(state), name="to_text")
        loss = tf.reduce_sum(tf.square(state - tf.strings.to_number(text)), name="loss")
    weights.assign_sub(0.1 * tape.gradient(loss, weights))
    return loss


for _ in range(3):
    print(float(step(tf.ones([1, 2]))))
