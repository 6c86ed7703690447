"""What MXNet's names mean to the analysis."""

import re

from ngtf_viewer.loaders.common_ops import is_product_op, may_keep_values, starts_with_underscore
from ngtf_viewer.model import Node, Vocabulary

_ACTIVATIONS = ("relu", "LeakyReLU", "clip")


def _family(op: str) -> str:
    return "Activation" if op in _ACTIVATIONS else op


def _could_fuse(first: Node, second: Node) -> bool:
    """Whether the MKLDNN backend could fuse two ops.

    Only its own ops count as `first`, since a plain Convolution shows that the backend did not run.
    """
    last, following = _family(first.ops_done()[-1]), _family(second.op)
    if first.op == "_sg_mkldnn_conv":
        return last != "Activation" and (
            following == "Activation" or (last, following) == ("Convolution", "BatchNorm")
        )
    return first.op == "_sg_mkldnn_fully_connected" and (last, following) == ("FullyConnected", "Activation")


def _has_default_name(node: Node) -> bool:
    """True for arithmetic such as `_plus0` or `exp0`. An unnamed `convolution0` is still a layer."""
    is_operator = re.search(r"(^|_)_[a-z]+\d+$", node.name)
    return bool(is_operator or re.fullmatch(rf"(.*_)?{re.escape(node.op)}\d+", node.name))


VOCABULARY = Vocabulary(
    is_product_op=is_product_op,
    op_family=_family,
    could_fuse=_could_fuse,
    has_default_name=_has_default_name,
    may_keep_values=may_keep_values,
    is_private_attr=starts_with_underscore,
)
