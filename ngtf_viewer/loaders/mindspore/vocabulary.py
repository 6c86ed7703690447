"""What MindSpore's names mean to the analysis."""

import re

from ngtf_viewer.loaders.common_ops import is_product_op, may_keep_values, starts_with_underscore
from ngtf_viewer.model import Vocabulary

# The root scope, and the cells that MindSpore puts around a network to train it.
_WRAPPERS = re.compile(r"^(?:Default|Expand/[^/]+)/(?:(?:_?network|_backbone)-\w+/)*")


def _forward_path(label: str) -> str | None:
    """`Gradients/Default/fc-Dense/Grad_MatMul/MatMul-op1` differentiates `fc-Dense/MatMul`."""
    if not (found := re.fullmatch(r"(?:Gradients/)+(.+)", label)):
        return None
    return re.sub(r"(?<![^/])(?:Grad_|grad(?=[A-Z]))([^/]+)/.*", r"\1", _WRAPPERS.sub("", found[1]))


VOCABULARY = Vocabulary(
    is_product_op=is_product_op,
    op_family=lambda op: "Add" if op in ("BiasAdd", "AddN") else re.sub(r"V\d$", "", op),
    may_keep_values=may_keep_values,
    is_private_attr=starts_with_underscore,
    running_number=re.compile(r"-op\d+(?:_\d+)?(?![^/])"),
    has_global_names=True,
    call_wrapper=_WRAPPERS,
    forward_path=_forward_path,
    # Only cells have names that the author chose.
    has_default_name=lambda node: True,
)
