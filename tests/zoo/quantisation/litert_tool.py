"""Converts a Keras model with and without a planted fault, or runs it. Each public function is a command."""

import json
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "litert"))
PLANTED = "planted"


def _planted(model, fault):
    """Return a model that computes the same, in which one product is hard to quantise."""
    import keras
    from keras import layers, ops

    products = [each for each in model.layers if type(each) in (layers.Dense, layers.Conv2D)]
    # The converter leaves smaller weights in float.
    products = [each for each in products if np.prod(each.kernel.shape) >= 1024] or products
    chosen = products[(len(products) - 1) // 2]

    def call(layer, *arguments, **options):
        if layer is not chosen:
            return layer(*arguments, **options)
        (x,), (kernel, *bias) = arguments, layer.get_weights()
        if fault == "outlier_weight":
            # Three new input features are equal, and their huge weights cancel.
            x, size = ops.pad(x, [(0, 0)] * (len(x.shape) - 1) + [(3, 0)], constant_values=1), kernel.std()
            for share in (1, -0.7, -0.3):
                kernel = np.insert(kernel, 0, share * 5000 * size, -2)
        else:
            # The weights get too small for float16. Negating keeps the converter from folding that back.
            x, kernel = ops.negative(ops.negative(x * 2**12) * 2**12), kernel / 2**24
        twin = type(layer).from_config({**layer.get_config(), "name": PLANTED})
        y = twin(x)
        twin.set_weights([kernel, *bias])
        return y

    return keras.models.clone_model(model, clone_function=lambda layer: layer, call_function=call)


def _models(name, fault):
    import keras
    import models

    keras.utils.set_random_seed(0)
    model = getattr(models, name)()
    models.as_if_trained(model)
    return model, _planted(model, fault), models.examples(model, 8)


def _converter(model, kind, examples):
    import tensorflow as tf

    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    if kind != "float32":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if kind == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if kind == "int8":
        converter.representative_dataset = lambda: ([each[None]] for each in examples)
    return converter


def convert(name, kind, fault):
    good, bad, examples = _models(name, fault)
    np.save("inputs.npy", examples[:1])
    for label, model in (("good", good), (fault, bad)):
        for version, treatment in (("float", "float32"), ("narrow", kind)):
            Path(f"{label}.{version}.tflite").write_bytes(_converter(model, treatment, examples).convert())


def deny(name, fault, target, names):
    import tensorflow as tf

    _, model, examples = _models(name, fault)
    converter = _converter(model, "int8", examples)
    options = tf.lite.experimental.QuantizationDebugOptions(denylisted_nodes=json.loads(names))
    debugger = tf.lite.experimental.QuantizationDebugger(
        converter=converter, debug_dataset=converter.representative_dataset, debug_options=options
    )
    Path(target).write_bytes(debugger.get_nondebug_quantized_model())


def run(model, inputs, result):
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model)
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], np.load(inputs))
    interpreter.invoke()
    np.save(result, interpreter.get_tensor(interpreter.get_output_details()[0]["index"]))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
