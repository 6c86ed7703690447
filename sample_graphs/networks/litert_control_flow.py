"""Converts two signatures with a loop, a branch and a Flex op, into the working directory.

truth.json has the ops of each subgraph, as LiteRT's own analyser lists them.
"""

import contextlib
import io
import json
import re
from pathlib import Path

import tensorflow as tf


class Flow(tf.Module):
    @tf.function(input_signature=[tf.TensorSpec([2, 2], name="x")])
    def loop(self, x: tf.Tensor) -> dict[str, tf.Tensor]:
        with tf.name_scope("pre"):
            x = tf.tanh(x)
        _, x = tf.while_loop(lambda i, x: i < 3, lambda i, x: (i + 1, tf.sin(x) * 2), [0, x], name="repeat")
        x = tf.cond(tf.reduce_sum(x) > 0, lambda: tf.exp(x) + 1, lambda: tf.abs(x), name="choose")
        return {"y": tf.nn.softmax(x)}

    @tf.function(input_signature=[tf.TensorSpec([2, 2], name="x")])
    def invert(self, x: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"z": tf.nn.relu(tf.linalg.inv(x, name="inverse") + 1)}


flow = Flow()
tf.saved_model.save(flow, ".", signatures={"loop": flow.loop, "invert": flow.invert})
converter = tf.lite.TFLiteConverter.from_saved_model(".")
converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]
Path("model.tflite").write_bytes(converter.convert())

with contextlib.redirect_stdout(io.StringIO()) as listing:
    tf.lite.experimental.Analyzer.analyze("model.tflite")
subgraphs = re.split(r"^Subgraph#", listing.getvalue(), flags=re.MULTILINE)[1:]
ops = [re.findall(r"^  Op#\d+ (\w+)", subgraph, flags=re.MULTILINE) for subgraph in subgraphs]
Path("truth.json").write_text(json.dumps({"ops": ops}, indent=1) + "\n")
