"""What a model shows by itself: quantisation, fused activations, and ops that need more than the runtime."""

from collections import Counter
from collections.abc import Iterator

from ngtf_viewer.analysis.traversal import reachable
from ngtf_viewer.formats.tflite.model import ModelFile, Operator, Subgraph, TensorInfo
from ngtf_viewer.loaders.litert.graph import ACTIVATION, ModelGraph
from ngtf_viewer.loaders.litert.names import CONVERSIONS
from ngtf_viewer.model import Node, Remark, Role
from ngtf_viewer.words import plural, tally

_QUANTISATION = "Quantisation"


def is_flex(operator: Operator) -> bool:
    return operator.is_custom and operator.op.startswith("Flex")


def model_remarks(model: ModelFile, built: ModelGraph) -> list[Remark]:
    shown = [(model.subgraphs[index], nodes) for index, nodes in built.operators.items()]
    pairs = [pair for subgraph, nodes in shown for pair in zip(subgraph.operators, nodes, strict=True)]
    remarks = list(_quantisation(shown))
    for subgraph, nodes in shown:
        remarks += _float_islands(subgraph, nodes)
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


def _precision(operator: Operator, subgraph: Subgraph) -> str | None:
    """Return the type that an operator computes in, or None if it handles only indices and the like."""
    inputs = [subgraph.tensors[at] for at in operator.inputs if at >= 0]
    values = [subgraph.tensors[at] for at in operator.outputs] + [
        each for each in inputs if not each.has_data
    ]
    real = next((each for each in values if _is_float(each) or _is_quantised(each)), None)
    if real and _is_float(real) and (weights := next(filter(_is_quantised, inputs), None)):
        return f"{real.dtype} with {weights.dtype} weights"
    return real.dtype.name if real else None


def _quantisation(shown: list[tuple[Subgraph, list[Node]]]) -> Iterator[Remark]:
    precisions: Counter[str] = Counter()
    conversions: Counter[str] = Counter()
    widened: Counter[str] = Counter()
    for subgraph, nodes in shown:
        for operator, node in zip(subgraph.operators, nodes, strict=True):
            if operator.op in CONVERSIONS:
                stored = [subgraph.tensors[at] for at in operator.inputs if at >= 0]
                if stored and stored[0].has_data:
                    widened[stored[0].dtype.name] += 1
                else:
                    conversions[operator.op] += 1
            elif node.role is Role.COMPUTE and (precision := _precision(operator, subgraph)):
                precisions[precision] += 1
    if conversions or widened or precisions.keys() - {"float32"}:
        parts = [f"{plural(count, 'op')} in {precision}" for precision, count in precisions.most_common()]
        yield Remark(_QUANTISATION, ", ".join(parts + [tally(conversions)] * bool(conversions)) or "no ops")
    for dtype, count in widened.items():
        yield Remark(_QUANTISATION, f"{plural(count, 'constant')} stored as {dtype}, and converted to float")


def _float_islands(subgraph: Subgraph, nodes: list[Node]) -> Iterator[Remark]:
    """Find each group of connected float operators, in a subgraph that also has quantised ones."""
    operators, writers = subgraph.operators, subgraph.writers()
    sources = [[writers[at] for at in each.inputs if at in writers] for each in operators]
    readers: list[list[int]] = [[] for _ in operators]
    for at, own in enumerate(sources):
        for source in own:
            readers[source].append(at)
    working = (at for at, each in enumerate(operators) if each.op not in CONVERSIONS)
    precisions = {at: _precision(operators[at], subgraph) or "" for at in working}
    if not any(each.startswith(("int", "uint")) for each in precisions.values()):
        return
    floats = {at for at, precision in precisions.items() if "float" in precision}
    for start in sorted(floats):
        if start in floats:
            island = sorted(reachable([start], lambda at: floats.intersection(sources[at] + readers[at])))
            floats.difference_update(island)
            ops = tally(Counter(operators[at].op for at in island))
            text = f"float island in an integer model: {ops}"
            yield Remark(_QUANTISATION, text, tuple(nodes[at].name for at in island))
