"""Rewrites a model with one of the runtime's offline tools: treat.py TOOL MODEL INPUTS OUTPUT [KIND]."""

import sys

import numpy as np


def transformers(model, inputs, output, kind):
    from onnxruntime.transformers.optimizer import optimize_model

    optimize_model(model, kind, opt_level=0).save_model_to_file(output)


def basic(model, inputs, output, kind):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = output
    onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def dynamic(model, inputs, output, kind):
    from onnxruntime import quantization

    quantization.quantize_dynamic(model, output, weight_type=quantization.QuantType.QUInt8)


def static(model, inputs, output, kind):
    from onnxruntime import quantization

    class Reader(quantization.CalibrationDataReader):
        batches = iter([dict(np.load(inputs))])

        def get_next(self):
            return next(self.batches, None)

    # Without a reduced range, sums saturate on some CPUs, and no two kernels agree.
    quantization.quantize_static(
        model, output, Reader(), activation_type=quantization.QuantType.QUInt8, reduce_range=True
    )


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
