"""Usage: convert.py MODEL TREATMENT...  Converts a model, and saves its TensorFlow nodes' values."""

import json
import sys
from pathlib import Path

import keras
import models
import numpy as np
import tensorflow as tf


def save_nodes(model, example):
    """Save the value and the inputs of each node that depends on the model's input."""
    inputs = {}

    @tf.function(autograph=False)
    def values(x):
        model(x, training=False)
        found = {x.op.name: x}
        for op in x.graph.get_operations():
            sources = [each.op.name for each in op.inputs if each.op.name in found]
            if sources and op.outputs and op.outputs[0].dtype not in (tf.variant, tf.resource):
                found[op.name], inputs[op.name] = op.outputs[0], sources
        return found

    np.savez("nodes.npz", **{name: value.numpy() for name, value in values(example).items()})
    Path("nodes.json").write_text(json.dumps(inputs))


def _calling(model):
    return lambda x: model(x)


def converter_of(signatures):
    if len(signatures) == 1:
        return tf.lite.TFLiteConverter.from_keras_model(*signatures.values())
    archive = keras.export.ExportArchive()
    for name, model in signatures.items():
        archive.track(model)
        archive.add_endpoint(name, _calling(model), [tf.TensorSpec((1, *model.input_shape[1:]))])
    archive.write_out("saved_model", verbose=False)
    return tf.lite.TFLiteConverter.from_saved_model("saved_model", signature_keys=list(signatures))


def main(name, *treatments):
    keras.utils.set_random_seed(0)
    built = getattr(models, name)()
    signatures = built if isinstance(built, dict) else {"serving_default": built}
    for model in signatures.values():
        models.as_if_trained(model)
    # The last signature is the one that runs.
    examples = models.examples(model, 8)
    np.save("input.npy", examples[:1])
    save_nodes(model, examples[:1])
    for treatment in treatments:
        converter = converter_of(signatures)
        if treatment != "float32":
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
        if treatment == "float16":
            converter.target_spec.supported_types = [tf.float16]
        if treatment == "int8":
            converter.representative_dataset = lambda: ([each[None]] for each in examples)
        Path(f"{treatment}.tflite").write_bytes(converter.convert())


main(*sys.argv[1:])
