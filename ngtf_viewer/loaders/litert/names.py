"""Names for operators, which have none in the file.

The converter names a tensor after the TensorFlow nodes that went into it, joined by semicolons.
"""

import re

from ngtf_viewer.formats.tflite.model import Operator, Subgraph
from ngtf_viewer.words import UniqueNames

CONVERSIONS = ("QUANTIZE", "DEQUANTIZE")
COMPOSITE = "STABLEHLO_COMPOSITE"
# Operators that take in the bias, the normalisation and the activation after them.
CONTRACTIONS = ("CONV_2D", "CONV_3D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED")
_CONTRACTION_NAME = re.compile(r"(?i)(^|/)(conv[23]d(_transpose)?|convolution|depthwise|matmul)[\d_]*$")
# What the converter calls its own tensors, and the model's outputs.
_MADE_UP = re.compile(r"(tfl|arith|std|tf)\.[\w.]+$|((Stateful)?PartitionedCall|Identity)[\d_]*(:\d+)?$")


def listed_names(operator: Operator, subgraph: Subgraph) -> list[str]:
    """Return the nodes that an operator's output is named after. The last may have digits added."""
    if not operator.outputs:
        return []
    return _parts(subgraph.tensors[operator.outputs[0]].name)


def _parts(tensor_name: str) -> list[str]:
    return [part for part in tensor_name.split(";") if part and not _MADE_UP.match(part)]


def name_in(tensor_name: str) -> str | None:
    """Return the node that a tensor is named after, for an operator of which nothing else is known."""
    parts = _parts(tensor_name)
    return next(filter(_CONTRACTION_NAME.search, parts), None) or next(iter(parts), None)


def operator_names(subgraph: Subgraph, names: UniqueNames) -> list[str]:
    """Name each operator after the node that does its main work, or else by its op and position."""
    operators, writers = subgraph.operators, subgraph.writers()
    found = {
        at: names.claim(_own_name(operator, subgraph) or f"{operator.op}_{at}")
        for at, operator in enumerate(operators)
        if operator.op not in CONVERSIONS
    }
    readers = {tensor: at for at in reversed(found) for tensor in operators[at].inputs}
    for at, operator in enumerate(operators):
        if at not in found:
            # A conversion is named after the operator that it serves, which puts it in the same layer.
            around = [writers.get(each) for each in operator.inputs]
            around += [readers.get(each) for each in operator.outputs]
            served = next((found[each] for each in around if each in found), None)
            found[at] = names.claim(
                part_name(served, operator.op.lower()) if served else f"{operator.op}_{at}"
            )
    return [found[at] for at in range(len(operators))]


def part_name(owner: str, part: str) -> str:
    """Name a helper of an operator so that it is in the operator's scope, or under it if there is none."""
    return f"{owner}.{part}" if "/" in owner else f"{owner}/{part}"


def _own_name(operator: Operator, subgraph: Subgraph) -> str | None:
    parts = listed_names(operator, subgraph)
    if operator.op not in CONTRACTIONS:
        return next(iter(parts), None)
    if not parts and len(operator.inputs) > 1 and operator.inputs[1] >= 0:
        # An output of the model has lost its name, but the weights are named after the same node.
        parts = list(filter(_CONTRACTION_NAME.search, _parts(subgraph.tensors[operator.inputs[1]].name)))
    main = list(filter(_CONTRACTION_NAME.search, parts))
    # Equal constants are shared, and bring the names of other layers with them.
    name = max(main, key=lambda each: shared_start(each, parts[0])) if main else next(iter(parts), None)
    return name and re.sub(r"(?i)(?<=matmul|conv2d|lution|thwise)\d+$", "", name)


def shared_start(first: str, second: str) -> int:
    """Return how many characters two names have in common at their start."""
    pairs = enumerate(zip(first, second, strict=False))
    return next((at for at, (ours, theirs) in pairs if ours != theirs), min(len(first), len(second)))
