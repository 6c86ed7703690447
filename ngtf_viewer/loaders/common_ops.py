"""What the names of ops suggest in any framework."""

import re

from ngtf_viewer.model import Node

_MAY_CHANGE_NOTHING = re.compile(
    r"abs|add|bias|cast|clip|copy|div|drop|expand|flatten|max|min|mul|reshape|select|slice|squeeze|sub|transpose|where"
)
_ALWAYS_CHANGES = re.compile(r"softmax|matmul|pool|arg")
_PRODUCT = re.compile(
    r"(depthwise_?)?conv(_?\dd|olution)?(native)?|(batch_?)?matmul(v\d)?|gemm|fully_?connected", re.IGNORECASE
)


def is_product_op(op: str) -> bool:
    return bool(_PRODUCT.fullmatch(op))


def may_keep_values(node: Node, has_zeros: bool) -> bool:
    op = node.op.lower()
    if "relu" in op or "relu" in node.attrs.values():
        # Exact zeros before a ReLU were put there by the ReLU.
        return not has_zeros
    distinct_inputs = len(set(node.inputs)) == len(node.inputs)
    return distinct_inputs and bool(_MAY_CHANGE_NOTHING.search(op)) and not _ALWAYS_CHANGES.search(op)


def starts_with_underscore(name: str) -> bool:
    return name.startswith("_")
