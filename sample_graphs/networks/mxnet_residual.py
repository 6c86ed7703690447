"""A residual block with a split head. It writes its symbols and tensors into the working directory."""

import os
from pathlib import Path

import mxnet as mx
import numpy as np

data = mx.sym.var("data")
stem = mx.sym.relu(mx.sym.Convolution(data, kernel=(1, 1), num_filter=2, name="stem"), name="stem_relu")
branch = mx.sym.BatchNorm(
    mx.sym.Convolution(stem, kernel=(3, 3), pad=(1, 1), num_filter=2, name="conv"), name="bn"
)
joined = mx.sym.Activation(mx.sym.elemwise_add(branch, data, name="skip"), act_type="relu", name="relu")
left, right = mx.sym.split(joined, num_outputs=2, name="halves")
plain = mx.sym.Group([mx.sym.FullyConnected(left, num_hidden=2, name="fc"), mx.sym.tanh(right, name="tanh")])
fused = plain.get_backend_symbol("MKLDNN")
plain.save("plain-symbol.json")
fused.save("fused-symbol.json")

shapes, _, aux_shapes = plain.infer_shape(data=(1, 2, 3, 3))
random = np.random.RandomState(0)
args = {name: mx.nd.array(random.randn(*shape)) for name, shape in zip(plain.list_arguments(), shapes)}  # noqa: B905
aux = {name: mx.nd.ones(shape) for name, shape in zip(plain.list_auxiliary_states(), aux_shapes)}  # noqa: B905
Path("debug_str.txt").write_text(plain.bind(mx.cpu(), args, aux_states=aux, grad_req="null").debug_str())
os.environ["MXNET_SUBGRAPH_BACKEND"] = "NONE"
for name, symbol in (("plain", plain), ("fused", fused)):
    layers = symbol.get_internals()
    keys = [key for key in layers.list_outputs() if "_output" in key]
    bound = mx.sym.Group([layers[key] for key in keys]).bind(mx.cpu(), args, aux_states=aux, grad_req="null")
    np.savez(f"{name}.npz", **{key: bound.forward()[n].asnumpy() for n, key in enumerate(keys)})
