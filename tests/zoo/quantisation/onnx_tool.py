"""Plants a fault in an ONNX model, quantises it, or runs it. Each public function is a command."""

import json
import logging
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnxruntime import quantization


def _product(model):
    """Return the middle one of the products that have weights of their own and feed the output fully."""
    weights = {each.name: each for each in model.graph.initializer}
    reads = [name for node in model.graph.node for name in node.input]
    products = [
        node
        for node in model.graph.node
        if node.op_type in ("MatMul", "Conv", "Gemm")
        and node.input[1] in weights
        and reads.count(node.input[1]) == 1
        and all(each.i == 1 for each in node.attribute if each.name == "group")
    ]
    node = products[len(products) // 2 - 1]
    return node, weights[node.input[1]]


def _plant(source, target, fault):
    """The float model computes what it did before. Returns the node's name."""
    model = onnx.load(source)
    graph = model.graph
    node, stored = _product(model)
    values, position = numpy_helper.to_array(stored), list(graph.node).index(node)

    def before(op, *constants):
        names = [f"planted_{at}" for at in range(len(constants))]
        graph.initializer.extend(map(numpy_helper.from_array, constants, names))
        added = helper.make_node(op, [node.input[0], *names], ["planted_out"], "planted")
        node.input[0] = "planted_out"
        return added

    added = []
    if fault == "outlier_weight":
        # Three new input features are equal, and their huge weights cancel.
        is_transposed = any(each.name == "transB" and each.i for each in node.attribute)
        axis, x = int(node.op_type == "Conv" or is_transposed), _value(source, node.input[0])
        for share in (1, -0.7, -0.3):
            values = np.insert(values, 0, share * 2000 * values.take(-1, axis).std(), axis)
        pads = np.zeros(2 * x.ndim, np.int64)
        pads[1 if node.op_type == "Conv" else x.ndim - 1] = 3
        added = [before("Pad", pads, np.float32(x.std()))]
    elif fault == "underflow":
        # The input gets large, and the weights too small for float16.
        values = values / 2**12 / 2**12
        added = [before("Mul", np.float32(2**12))]
        graph.initializer.append(numpy_helper.from_array(np.float32(2**12), "planted_back"))
        output, node.output[0] = node.output[0], "planted_small"
        if len(node.input) > 2:
            bias = next(each for each in graph.initializer if each.name == node.input[2])
            graph.initializer.append(
                numpy_helper.from_array(numpy_helper.to_array(bias) / 2**12, "planted_bias")
            )
            node.input[2] = "planted_bias"
        graph.node.insert(
            position + 1, helper.make_node("Mul", ["planted_small", "planted_back"], [output], "back")
        )
    stored.CopyFrom(numpy_helper.from_array(values, stored.name))
    del graph.value_info[:]
    for each in added:
        graph.node.insert(position, each)
    onnx.save(model, target)
    return node.name


def _value(path, tensor):
    model = onnx.load(path)
    model.graph.output.append(onnx.ValueInfoProto(name=tensor))
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return session.run([tensor], _feed(session, "inputs.npz"))[0]


def _feed(session, inputs):
    given = np.load(inputs)
    return {each.name: given[each.name] for each in session.get_inputs()}


def _quantise(source, target, kind, fault="", excluded=None):
    model = onnx.load(source)
    if kind == "default":
        quantization.quantize_dynamic(source, target, nodes_to_exclude=excluded)
    elif kind == "dynamic":
        # Signed weights saturate on some CPUs.
        unsigned = quantization.QuantType.QUInt8
        quantization.quantize_dynamic(source, target, nodes_to_exclude=excluded, weight_type=unsigned)
    elif kind == "float16":
        from onnxruntime.transformers.float16 import convert_float_to_float16

        onnx.save(convert_float_to_float16(model, keep_io_types=True, node_block_list=excluded), target)
    elif kind == "weights":
        from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

        quantiser = MatMulNBitsQuantizer(model, bits=8, block_size=64, nodes_to_exclude=excluded)
        quantiser.process()
        quantiser.model.save_model_to_file(target)
    else:
        _static(source, target, kind, fault, excluded)


def _static(source, target, kind, fault, excluded):
    class Reader(quantization.CalibrationDataReader):
        batches = iter([_feed(onnxruntime.InferenceSession(source), "inputs.npz")])

        def get_next(self):
            return next(self.batches, None)

    model, overrides = onnx.load(source), {}
    if factor := {"clipping": 0.05, "coarse_scale": 150}.get(fault):
        tensor = _product(model)[0].output[0]
        values = _value(source, tensor)
        overrides[tensor] = [
            {"rmin": np.array(values.min() * factor), "rmax": np.array(values.max() * factor)}
        ]
    # Users quantise only a transformer's products, since its masks have no useful range.
    has_attention = any(node.op_type == "Softmax" for node in model.graph.node)
    quantization.quantize_static(
        source,
        target,
        Reader(),
        quantization.QuantFormat.QDQ if kind == "qdq" else quantization.QuantFormat.QOperator,
        op_types_to_quantize=["MatMul", "Gemm", "Conv"] if has_attention or overrides else None,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QUInt8,
        nodes_to_exclude=excluded,
        extra_options={"TensorQuantOverrides": overrides},
    )


def prepare(source, kind, *faults):
    """Write CASE.float.onnx and CASE.narrow.onnx, and each planted node's name to CASE.txt."""
    _quantise(source, "good.narrow.onnx", kind)
    for fault in faults:
        Path(f"{fault}.txt").write_text(_plant(source, f"{fault}.float.onnx", fault))
        _quantise(f"{fault}.float.onnx", f"{fault}.narrow.onnx", kind, fault)


def cure(source, kind, fault, names, inputs, result):
    _quantise(source, "cured.onnx", kind, fault, json.loads(names))
    run("cured.onnx", inputs, result)


def run(model, inputs, result):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    np.save(result, session.run(None, _feed(session, inputs))[0])


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    globals()[sys.argv[1]](*sys.argv[2:])
