"""What a model shows by itself: quantisation, composites, fused activations, and custom ops."""

from collections import Counter
from collections.abc import Iterator

from ngtf_viewer.formats.tflite.model import ModelFile, Operator, Subgraph, TensorInfo
from ngtf_viewer.loaders import quantisation
from ngtf_viewer.loaders.common_ops import is_product_op
from ngtf_viewer.loaders.litert.graph import ACTIVATION, ModelGraph
from ngtf_viewer.loaders.litert.names import COMPOSITE, CONVERSIONS
from ngtf_viewer.loaders.quantisation import Precision
from ngtf_viewer.model import Node, Remark, Role
from ngtf_viewer.words import tally


def is_flex(operator: Operator) -> bool:
    return operator.is_custom and operator.op.startswith("Flex")


def model_remarks(model: ModelFile, built: ModelGraph) -> list[Remark]:
    shown = [(model.subgraphs[index], nodes) for index, nodes in built.operators.items()]
    pairs = [pair for subgraph, nodes in shown for pair in zip(subgraph.operators, nodes, strict=True)]
    remarks = list(_quantisation(shown))
    needs: dict[str, list[str]] = {}
    for operator, node in pairs:
        if is_flex(operator):
            needs.setdefault(f"{node.op}: a TensorFlow op, which needs the Flex delegate", []).append(
                node.name
            )
        elif operator.is_custom:
            needs.setdefault(f"{node.op}: a custom op, which needs a registered kernel", []).append(node.name)
    remarks += [
        Remark("Not built in", f"{len(names):,} {text}", tuple(names)) for text, names in needs.items()
    ]
    bodies: dict[str, list[str]] = {}
    for operator, node in pairs:
        for body in (model.subgraphs[at] for at in operator.calls if operator.op == COMPOSITE):
            ops = tally(Counter(each.op for each in body.operators), 6)
            bodies.setdefault(f"{operator.options.get('name')}, whose body is {ops}", []).append(node.name)
    remarks += [Remark("Composites", f"{len(n):,} {text}", tuple(n)) for text, n in bodies.items()]
    fused: dict[str, list[str]] = {}
    for _, node in pairs:
        if node.attrs.get(ACTIVATION, "NONE") != "NONE":
            fused.setdefault(f"{node.op} with {node.attrs[ACTIVATION]}", []).append(node.name)
    return remarks + [
        Remark("Fused activations", f"{len(n):,} {text}", tuple(n)) for text, n in fused.items()
    ]


def _is_float(tensor: TensorInfo) -> bool:
    return "float" in tensor.dtype.name


def _is_quantised(tensor: TensorInfo) -> bool:
    return bool(tensor.scale_count) and "int" in tensor.dtype.name


def _precision(operator: Operator, subgraph: Subgraph) -> Precision | None:
    """Return the type that an operator computes in, or None if it handles only indices and the like."""
    inputs = [subgraph.tensors[at] for at in operator.inputs if at >= 0]
    values = [subgraph.tensors[at] for at in operator.outputs] + [
        each for each in inputs if not each.has_data
    ]
    real = next((each for each in values if _is_float(each) or _is_quantised(each)), None)
    if real and _is_float(real) and (weights := next(filter(_is_quantised, inputs), None)):
        return Precision(real.dtype.name, weights.dtype.name)
    return Precision(real.dtype.name) if real else None


def _quantisation(shown: list[tuple[Subgraph, list[Node]]]) -> Iterator[Remark]:
    counted: list[tuple[Node, Precision]] = []
    islands: list[Remark] = []
    conversions: Counter[str] = Counter()
    widened: Counter[str] = Counter()
    for subgraph, nodes in shown:
        precisions: dict[str, Precision] = {}
        # The type of each constant before it was converted, by the tensor that it became.
        stored: dict[int, TensorInfo] = {}
        for operator, node in zip(subgraph.operators, nodes, strict=True):
            if operator.op in CONVERSIONS:
                inputs = [subgraph.tensors[at] for at in operator.inputs if at >= 0]
                if inputs and inputs[0].has_data:
                    widened[inputs[0].dtype.name] += 1
                    stored |= dict.fromkeys(operator.outputs if _is_quantised(inputs[0]) else (), inputs[0])
                else:
                    conversions[operator.op] += 1
            elif precision := _precision(operator, subgraph):
                if weights := next(filter(None, map(stored.get, operator.inputs[:2])), None):
                    precision = precision._replace(weights=weights.dtype.name)
                precisions[node.name] = precision
                counted += [(node, precision)] * (node.role is Role.COMPUTE)
        if not all(each.is_float for each in precisions.values()):
            islands += quantisation.float_islands(nodes, precisions)
    products = [(node, each) for node, each in counted if is_product_op(node.op)]
    floats = [node for node, each in products if not each.is_quantised]
    if conversions or widened or any(each != Precision("float32") for _, each in counted):
        yield quantisation.summary((each for _, each in counted), conversions, len(products) - len(floats))
    if any(each.is_quantised for _, each in counted):
        yield from quantisation.some_products(floats, len(products), "stayed float")
    yield from quantisation.stored_constants(widened)
    yield from islands
