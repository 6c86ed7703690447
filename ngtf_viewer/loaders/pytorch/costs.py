"""The arithmetic of ATen's nodes. A product counts two operations for each pair that it multiplies."""

import math
import re

from ngtf_viewer.formats.torch.fx_text import FxGraph, FxNode
from ngtf_viewer.formats.torch.sizes import Sizes
from ngtf_viewer.loaders.pytorch.ops import VIEWS, is_product_op, is_reduction, is_scatter, rows_in_bags

# These move or make values, and compute nothing.
_FREE = VIEWS | frozenset(
    [
        "clone",
        "copy",
        "copy_",
        "cat",
        "embedding",
        "index",
        "_unsafe_index",
        "_unsafe_masked_index",
        "index_select",
        "gather",
        "full",
        "iota",
        "empty",
        "scalar_tensor",
        "constant_pad_nd",
        "slice_scatter",
        "select_scatter",
        "repeat",
        "as_strided_scatter",
        "diagonal_scatter",
        "diagonal",
        "unfold",
        "flip",
        "rev",
        "empty_permuted",
        "device_put",
        "inductor_force_stride_order",
        "inductor_seeds",
        "inductor_lookup_seed",
        "lift_fresh_copy",
        "get_attr",
    ]
)
_MATRIX_PRODUCT = re.compile(r"_?(?:add|b|badd|int_|scaled_)?mm|(?:add)?mv|dot")


class Arithmetic:
    def __init__(self, graph: FxGraph, sizes: Sizes) -> None:
        self._graph, self._sizes = graph, sizes

    def of(self, node: FxNode) -> int | None:
        """Return an op's arithmetic, or None if its sizes or its formula are unknown."""
        if node.op in _FREE or node.is_number:
            return 0
        if rows := rows_in_bags(self._graph, node):
            return self._sizes.count(rows)
        try:
            if is_product_op(node.op):
                return self._of_product(node)
            if is_scatter(node.op):
                return math.prod(self._shape(node.inputs[-1])) if _accumulates(node) else 0
            return math.prod(self._shape(node.inputs[0] if is_reduction(node.op) else node.name))
        except (LookupError, ValueError):
            # An op that gives a tuple has no sizes of its own.
            has_unknown_sizes = node.value or is_product_op(node.op) or is_reduction(node.op)
            return None if has_unknown_sizes else 0

    def _shape(self, name: str) -> list[int]:
        value = self._graph.nodes[name].value
        if not value or self._sizes.count(value) is None:
            raise ValueError("unknown sizes")
        return self._sizes.of(value.sizes) or []

    def _of_product(self, node: FxNode) -> int | None:
        op, inputs = node.op, [name for name in node.inputs if not self._graph.nodes[name].is_number]
        if _MATRIX_PRODUCT.fullmatch(op) or "linear" in op:
            return 2 * math.prod(self._shape(node.name)) * self._shape(inputs["add" in op])[-1]
        if op == "convolution_backward":
            wanted = node.arguments[-1].split(",")[:2]
            is_transposed = node.arguments[7] == "True"
            once = self._of_convolution(inputs[1 if is_transposed else 0], inputs[2])
            return once * sum("True" in each for each in wanted)
        if op == "convolution":
            return self._of_convolution(inputs[0] if node.arguments[6] == "True" else node.name, inputs[1])
        if op == "_convolution_transpose_pointwise":
            return self._of_convolution(inputs[0], inputs[1])
        if op.startswith("_convolution_pointwise"):
            weight = inputs[2] if ".binary" in node.expression else inputs[1]
            return self._of_convolution(node.name, weight)
        if op.startswith("_scaled_dot_product"):
            is_backward = op.endswith("backward")
            query, key, value = (self._shape(each) for each in inputs[is_backward : is_backward + 3])
            pairs = 2 * math.prod(query[:-1]) * key[-2]
            # The backward pass computes the scores again.
            return pairs * (3 * query[-1] + 2 * value[-1] if is_backward else query[-1] + value[-1])
        return None

    def _of_convolution(self, slid_over: str, weight: str) -> int:
        """Return a convolution's arithmetic.

        `slid_over` is the tensor with one position per filter placement.
        """
        batch, _, *places = self._shape(slid_over)
        return 2 * batch * math.prod(places) * math.prod(self._shape(weight))


def _accumulates(scatter: FxNode) -> bool:
    """Whether a scatter combines its values with those that are there, and does not just store them."""
    if "index_put" in scatter.op:
        return "accumulate" in scatter.op or scatter.arguments[3:4] == ("True",)
    return "add" in scatter.op or "reduce" in scatter.expression
