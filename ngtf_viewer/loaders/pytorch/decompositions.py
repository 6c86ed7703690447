"""Tells where the ATen nodes of a user's op end, for common ops whose nodes have other names."""

from ngtf_viewer.formats.torch.fx_text import FxNode

# For each kind of node, the ops that end with the first one of that kind.
_ENDING_WITH = {
    "full": "zeros ones new_zeros new_ones new_full zeros_like ones_like full_like",
    "index": "getitem index_select",
    "index_put": "index_add index_copy",
    "convert_element_type": "to float long int bool half bfloat16 double type type_as",
    "where": "masked_fill leaky_relu elu selu softplus",
    "div": "silu softmax hardswish hardsigmoid",
    "clamp_max": "relu6 hardtanh",
    "minimum": "min",
    "maximum": "max",
    "iota": "arange",
    "clone": "repeat_interleave",
    "cat": "stack concat",
    "mul": "mish glu",
}
_LAST_NODES = {
    **{op: (kind, 1) for kind, ops in _ENDING_WITH.items() for op in ops.split()},
    "log_softmax": ("sub", 2),
    "dropout": ("mul", 2),
    "gelu": ("mul", 3),
    "gru_cell": ("add", 4),
    "lstm_cell": ("mul", 3),
}
_GELU_BY_TANH = ("mul", 6)


def last_node(op: FxNode) -> tuple[str, int] | None:
    """Return the kind of an op's last node, and how many of that kind it has. None if unknown."""
    if op.op == "gelu" and "tanh" in op.expression:
        return _GELU_BY_TANH
    # Only tensors as indices need work.
    if op.op == "getitem" and not op.inputs[1:] or op.op == "dropout" and not is_dropping(op):
        return None
    return _LAST_NODES.get(op.op.strip("_"))


def is_dropping(op: FxNode) -> bool:
    return op.op == "dropout" and op.arguments[1:2] != ("0.0",) and op.arguments[2:3] == ("True",)
