"""Finds each attention, layer norm and GELU that was left as separate ops, and says why."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ngtf_viewer.loaders.onnxruntime import fusion_forms
from ngtf_viewer.loaders.onnxruntime.dataflow import Dataflow
from ngtf_viewer.loaders.onnxruntime.form_matcher import Departure, Match, Matcher, Pattern
from ngtf_viewer.loaders.onnxruntime.ops import family
from ngtf_viewer.loaders.onnxruntime.vocabulary import WIDENED
from ngtf_viewer.model import Graph, Node, Remark, Role
from ngtf_viewer.words import plural

_TOPIC = "Not fused (inferred)"
_OPTIMISER = "onnxruntime.transformers.optimizer"
_MOST_DEPARTURES = 4
_SDPA = "; export with dynamo=True and opset_version=23, which writes it as one Attention op"
_WIDENED = (
    "the optimiser first ran this float16 model on the CPU, which put casts between its ops; "
    "give it opt_level=0, or the float32 model"
)


class Unfused(NamedTuple):
    remarks: list[Remark]
    # Why, for each node of the optimised graph that is part of such a block.
    reasons: dict[str, str]


class _Cause(NamedTuple):
    node: str
    text: str


class _Kind(NamedTuple):
    noun: str
    # What the types of its fused ops contain.
    fused: str
    # Whether a node of the centre's type is in such a block, however that is written.
    is_centre: Callable[[Matcher, Node], bool]
    patterns: Sequence[Pattern]


def find_unfused(model: Graph, optimised: Graph, is_offline: bool) -> Unfused:
    """Return the unfused patterns with their reasons.

    `optimised` has what is left of `model`. `is_offline` says that the offline optimiser had its turn.
    """
    if is_offline and (casts := tuple(name for name in model.nodes if name.startswith(WIDENED))):
        # The runtime may also have split each softmax into an Exp and other ops.
        ops = (node.name for node in optimised if node.op in (*_KINDS, "Exp"))
        reasons = dict.fromkeys(ops, f"not fused: {_WIDENED}")
        return Unfused([Remark(_TOPIC, _WIDENED, casts)] * bool(reasons), reasons)
    left: dict[str, list[Node]] = {}
    for node in optimised:
        for name in node.origins if node.origins and optimised is not model else (node.name,):
            left.setdefault(name, []).append(node)
    centres = [
        node
        for node in model
        if node.op in _KINDS and any(_KINDS[node.op].fused not in each.op for each in left.get(node.name, ()))
    ]
    if not centres:
        return Unfused([], {})
    matcher, reasons = Matcher(model.once(Dataflow)), {}
    groups: dict[tuple[str, str], list[str]] = {}
    for centre in (matcher.flow.nodes[each.name] for each in centres):
        kind = _KINDS[centre.op]
        if not kind.is_centre(matcher, centre):
            continue
        is_sdpa = centre.op == "Softmax" and _is_sdpa(matcher, centre)
        match = matcher.best(centre, [*kind.patterns, *fusion_forms.SCALED_DOT_PRODUCT * is_sdpa])
        causes = list(_causes(matcher, centre, match, is_offline))
        places = "; ".join(f"at {model.label_of(node)}, {text}" for node, text in causes)
        remedy = _SDPA * (is_sdpa and bool(match.departures))
        for name in [*(node.name for node in match.nodes), *(node for node, _ in causes)]:
            for node in left.get(name, ()):
                reasons.setdefault(node.name, f"this {kind.noun} was not fused: {places}{remedy}")
        groups.setdefault((kind.noun, causes[0].text + remedy), []).append(causes[0].node)
    remarks = [
        Remark(_TOPIC, f"{plural(len(nodes), noun)}: {text}", tuple(dict.fromkeys(nodes)))
        for (noun, text), nodes in groups.items()
    ]
    return Unfused(remarks, reasons)


def _causes(matcher: Matcher, centre: Node, match: Match, is_offline: bool) -> Iterator[_Cause]:
    is_attention = centre.op == "Softmax"
    if match.departures:
        # Outside attention a form is one chain, so what follows its first departure shows nothing.
        shown = match.departures[: _MOST_DEPARTURES if is_attention else 1]
        yield from (_Cause(each.node, _describe(each, is_attention)) for each in shown)
    elif not is_attention and (shared := _shared_value(matcher, match)):
        yield shared
    elif is_attention and [e.op for e in matcher.sources(match.nodes[1])] == ["Mul", "Mul"]:
        text = "the optimiser cannot tell this Mul from the mask's; divide the scores instead"
        yield _Cause(match.nodes[2].name, text)
    elif is_attention and (add := _mistaken_for_bias(matcher, match)):
        text = "the optimiser takes this Add for the bias, as it is first in the residual sum; swap the two"
        yield _Cause(add.name, text)
    elif is_attention and (reshape := _hides_heads(matcher, match)):
        run = "give" if is_offline else "run"
        text = f"the shape does not state the number of heads: {run} {_OPTIMISER} "
        yield _Cause(reshape.name, text + "with " * (not is_offline) + "num_heads and hidden_size")
    elif is_offline:
        yield _Cause(
            centre.name, "the form is an accepted one, so check the optimiser's model_type and options"
        )
    else:
        yield _Cause(centre.name, f"the form is one that {_OPTIMISER} accepts, so run that first")


def _is_sdpa(matcher: Matcher, softmax: Node) -> bool:
    """Whether a softmax is from PyTorch's scaled_dot_product_attention.

    That tests its softmax for NaN, or scales queries and keys alike.
    """
    product = next(filter(_is_product, _nearby(softmax, matcher.sources, 2)), softmax)
    scaled = [
        each for each in matcher.sources(product) if each.op == "Mul" and not _joins_values(matcher, each)
    ]
    return len(scaled) == 2 or any(each.op == "IsNaN" for each in matcher.readers(softmax))


def _describe(departure: Departure, is_attention: bool) -> str:
    """Say what the optimiser needs and what it found.

    For attention this names the BERT pattern, since other model types have other forms.
    """
    subject = "the optimiser's BERT pattern" if is_attention else "the optimiser"
    *others, last = departure.accepted
    wanted = f"{', '.join(others)} or {last}" if others else last
    return f"{subject} needs {wanted}{departure.part and ' '}{departure.part}, not {departure.found}"


def _shared_value(matcher: Matcher, match: Match) -> _Cause | None:
    """Return a cause if an op outside the match reads an inner value, which a fused op would not store."""
    inside = {matcher.flow.twins[node.name] for node in match.nodes}
    last = max(match.nodes, key=lambda node: matcher.flow.positions[node.name])
    for node in match.nodes:
        readers = (each for each in matcher.readers(node) if matcher.flow.twins[each.name] not in inside)
        if node is not last and (other := next(readers, None)):
            use = (
                "is an output of the model" if other.role is Role.OUTPUT else f"is also read by a {other.op}"
            )
            return _Cause(node.name, f"the value of its {node.op} {use}")
    return None


def _mistaken_for_bias(matcher: Matcher, match: Match) -> Node | None:
    """Return an Add of fixed values, such as positions, if it is the residual sum's first input.

    A sum of two computed values is no obstacle, as it is fused with the layer norm after it first.
    """
    last = match.nodes[-1]
    residual_sum = last if last.op == "SkipLayerNormalization" else match.nodes[-2]
    first = next(iter(matcher.sources(residual_sum)), last)
    return (
        first
        if first.op == "Add" and first not in match.nodes and not _joins_values(matcher, first)
        else None
    )


def _hides_heads(matcher: Matcher, match: Match) -> Node | None:
    """Return the queries' reshape, unless it states both the number of heads and their size."""
    reshape = next((node for node in match.nodes if node.op == "Reshape"), match.nodes[0])
    sizes: list[object] = []
    for shape in matcher.sources(reshape)[1:2]:
        for part in matcher.sources(shape) if shape.op == "Concat" else [shape]:
            part = next(iter(matcher.sources(part)), part) if part.op == "Unsqueeze" else part
            tensor = matcher.flow.constant(part.name)
            sizes += tensor.values if tensor else [None]
    return None if len(sizes) == 4 and all(isinstance(e, int) and e > 0 for e in sizes[2:]) else reshape


def _nearby(node: Node, step: Callable[[Node], list[Node]], depth: int) -> Iterator[Node]:
    """Yield the nodes within some steps, without passing through a product."""
    level, seen = [node], {node.name}
    for _ in range(depth):
        reached = {each.name: each for last in level for each in step(last) if each.name not in seen}
        seen.update(reached)
        yield from reached.values()
        level = [each for each in reached.values() if not _is_product(each)]


def _is_product(node: Node) -> bool:
    return family(node.op) in ("MatMul", "Einsum", "Conv")


def _joins_values(matcher: Matcher, node: Node) -> bool:
    return sum(edge.source in matcher.flow.varying for edge in node.inputs) > 1


def _is_attention(matcher: Matcher, softmax: Node) -> bool:
    """A softmax between two products that have no weights."""
    return all(
        any(_is_product(each) and _joins_values(matcher, each) for each in _nearby(softmax, step, depth))
        for step, depth in ((matcher.sources, 12), (matcher.readers, 8))
    )


def _is_gelu(matcher: Matcher, node: Node) -> bool:
    """An error function, or a tanh with GELU's cubic term, that gates a value."""
    constants = (matcher.flow.constant(each.name) for each in _nearby(node, matcher.sources, 6))
    numbers = (value for each in constants if each for value in each.values if isinstance(value, float))
    is_curve = node.op == "Erf" or any(round(each, 4) in (0.0447, 0.0357) for each in numbers)
    return is_curve and any(
        e.op == "Mul" and _joins_values(matcher, e) for e in _nearby(node, matcher.readers, 4)
    )


def _is_layer_norm(matcher: Matcher, root: Node) -> bool:
    """The root of a variance along one axis, beside the subtraction of a mean, and then a division by it."""
    before = [each for each in _nearby(root, matcher.sources, 7) if each.name in matcher.flow.varying]
    means = [each for each in before if each.op == "ReduceMean"]
    names = {each.name for each in means}
    is_centred = any(
        each.op == "Sub" and any(e.name in names for e in matcher.sources(each)[1:]) for each in before
    )
    axes = _axes(matcher, means[0]) if means else ()
    is_divided = any(each.op in ("Div", "Reciprocal") for each in _nearby(root, matcher.readers, 2))
    return is_centred and len(means) > 1 and is_divided and len(axes) == 1 and axes != (0,)


def _axes(matcher: Matcher, mean: Node) -> tuple[object, ...]:
    """Return a mean's axes, which are an attribute up to opset 17, and then an input."""
    if isinstance(stated := mean.attrs.get("axes"), tuple):
        return stated
    tensors = (matcher.flow.constant(each.name) for each in matcher.sources(mean)[1:])
    return next((each.values for each in tensors if each), ())


_KINDS = {
    "Softmax": _Kind("attention block", "Attention", _is_attention, fusion_forms.ATTENTION),
    "Sqrt": _Kind("layer norm", "Norm", _is_layer_norm, fusion_forms.LAYER_NORM),
    "Erf": _Kind("GELU", "Gelu", _is_gelu, fusion_forms.GELU),
    "Tanh": _Kind("GELU", "Gelu", _is_gelu, fusion_forms.TANH_GELU),
}
