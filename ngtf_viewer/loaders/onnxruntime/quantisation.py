"""Which convolutions and products stayed float, and where values go back and forth.

A QDQ model only marks ops for integers. Which of them ran so is known only from a session.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from ngtf_viewer.loaders import quantisation as shared
from ngtf_viewer.loaders.common_ops import is_product_op
from ngtf_viewer.loaders.onnxruntime.account import Placed
from ngtf_viewer.loaders.onnxruntime.graph import TensorGraph
from ngtf_viewer.loaders.onnxruntime.ops import QUANTISERS
from ngtf_viewer.loaders.onnxruntime.precisions import (
    DYNAMIC,
    STATIC,
    WEIGHTS_ONLY,
    Precisions,
    is_integer_op,
)
from ngtf_viewer.model import Graph, Node, Remark

_UNFUSED = "are quantised in the model, but the runtime left them in float"
_QUANTISED_LATE = "are float in the model, but the runtime quantised them"
_ONLY_MARKED = "a marked op runs in integers only if the runtime fuses it, which the model does not show"


def quantisation_remarks(
    own: TensorGraph | None, optimised: TensorGraph | None, final: Graph, listed: Sequence[Placed]
) -> list[Remark]:
    """Return the report's remarks on quantisation.

    `final` is the graph that ran, as far as it is known, and `listed` the nodes of a log or a profile.
    """
    shown = optimised or own
    if not shown or not any(_may_be_reduced(each.graph) for each in (own, optimised) if each):
        return []
    # Quantisers start from a model that the runtime saved, so a saved one alone need not have run.
    has_run = bool(optimised and (own or listed))
    found = Precisions(shown.graph, has_run)
    if has_run:
        before = Precisions(own.graph, False) if own else found
        remarks = list(_remarks(found, _not_as_asked(found, before)))
        # A product goes by the user's name for it, which is what a quantiser's options take.
        users = {node.name for node in _products(before)}
        names = {node.name: name for node in _products(found) for name in node.origins[::-1] if name in users}
        return [each._replace(nodes=tuple(names.get(name, name) for name in each.nodes)) for each in remarks]
    is_qdq = any(node.name in found.marked for node in _products(found))
    if not is_qdq and any(STATIC.match(node.op) for node in found.nodes):
        # In the QOperator format, what is not an integer op already is meant to run in float.
        found = Precisions(shown.graph, True)
        found.marked.clear()
    # Without the optimised model, the op that a product is listed as tells whether it ran in integers.
    in_integers = {each.name: is_integer_op(each.op) for each in listed if not each.is_partition}
    ran = {n: in_integers[e.name] for e in final if e.name in in_integers for n in (e.name, *e.origins)}
    products = [node for node in _products(found) if node.name in ran]
    fates = {
        _UNFUSED: [node for node in products if node.name in found.marked and not ran[node.name]],
        _QUANTISED_LATE: [n for n in products if ran[n.name] and not found.of[n.name].is_quantised],
    }
    remarks = list(_remarks(found, fates))
    if listed:
        remarks[0] = remarks[0]._replace(text=f"in the model, {remarks[0].text}")
    if found.marked and (not listed or any(each.is_partition for each in listed)):
        remarks.insert(1, Remark(shared.TOPIC, _ONLY_MARKED))
    return remarks


def _may_be_reduced(graph: Graph) -> bool:
    """A quick test for quantised or 16-bit ops, so that a float32 model skips the analysis."""
    ops = {node.op for node in graph}
    return (
        any(op in QUANTISERS or is_integer_op(op) or WEIGHTS_ONLY.search(op) for op in ops)
        or any(node.attrs.get("to") in (10, 16) for node in graph if node.op == "Cast")
        or any(each.name.endswith("float16") for node in graph for each in node.dtypes)
    )


def _products(found: Precisions) -> list[Node]:
    return [node for node in found.nodes if node.name in found.of and is_product_op(node.op)]


def _not_as_asked(found: Precisions, before: Precisions) -> dict[str, list[Node]]:
    """Return the products that ran in a wider type than the model has for them, by what to say of them."""
    asked = {node.name: before.of[node.name] for node in _products(before)}
    wider: dict[str, list[Node]] = {}
    for node in (node for node in _products(found) if found.of[node.name].is_float):
        ran, own = found.of[node.name], [asked[n] for n in node.origins or (node.name,) if n in asked]
        if node.name in found.marked or any(each.is_marked for each in own):
            wider.setdefault(_UNFUSED, []).append(node)
        elif own and own[0].values.endswith("float16") and ran.values == "float32":
            wider.setdefault(f"are {own[0].values} in the model, but ran in float32", []).append(node)
    return wider


def _remarks(found: Precisions, changed: dict[str, list[Node]]) -> Iterator[Remark]:
    """Yield the remarks on precision.

    `changed` has the products that did not run in the model's type, by what to say of them.
    """
    precisions, products = found.of, _products(found)
    quantised = {node.name for node in products if precisions[node.name].is_quantised}
    quantised -= {node.name for node in changed.get(_UNFUSED, ())}
    quantised |= {node.name for node in changed.get(_QUANTISED_LATE, ())}
    yield shared.summary(precisions.values(), Counter(node.op for node in found.conversions), len(quantised))
    for fate, nodes in changed.items():
        yield from shared.some_products(nodes, len(products), fate)
    told = {node.name for nodes in changed.values() for node in nodes}
    rest = [node for node in products if node.name not in told and not precisions[node.name].is_quantised]
    is_static = any(STATIC.match(node.op) for node in found.nodes) or any(
        each.is_marked for each in precisions.values()
    )
    halves = {each.values for each in precisions.values() if each.values.endswith("float16")}
    if found.marked or any(each.is_quantised for each in precisions.values()):
        # Dynamic and weight-only quantisation leave out a product of two activations by design.
        bare = {n.name for n in rest if not (is_static or found.marked or found.has_weights(n))}
        for fate, is_bare in (("stayed float", False), ("have no weights, and stayed float", True)):
            yield from shared.some_products(
                [n for n in rest if (n.name in bare) == is_bare], len(products), fate
            )
    elif halves or told:
        single = [node for node in rest if precisions[node.name].values == "float32"]
        yield from shared.some_products(single, len(products), "stayed float32")
    if dynamic := [node for node in products if DYNAMIC.search(node.op)]:
        yield from shared.some_products(dynamic, len(products), "take integers, and go back to float")
    if is_static:
        yield from shared.float_islands(found.nodes, precisions)
    elif halves and (not told or any(precisions[node.name].values in halves for node in products)):
        members = (name for name, each in precisions.items() if each.values == "float32")
        yield from shared.islands(found.nodes, members, "float32", f"a {min(halves)}")
    if not (is_static or found.marked):
        yield from shared.stored_constants(Counter(found.widened))
