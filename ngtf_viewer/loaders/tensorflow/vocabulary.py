"""What TensorFlow's names mean to the analysis."""

import re
from functools import cache

from ngtf_viewer.loaders.common_ops import is_product_op, may_keep_values, starts_with_underscore
from ngtf_viewer.loaders.tensorflow.recomputation import AGAIN, restore_scopes
from ngtf_viewer.model import Node, Vocabulary

_BACKEND_OR_VERSION = re.compile(r"^(_Mkl(Native)?|_Zen|_ITEX|NGraph)|V\d$")
_CALL_WRAPPER = re.compile(
    r"(?<![^/])(?:(?:Func/)?(?:Stateful)?PartitionedCall(?:_\d+)?|__(?:inference|forward|backward)_[^/]*)/"
    # A loop or branch that was lowered has its body's nodes, which repeat its scope, under `body/_4/`.
    r"|^(?:.*/)?(?:body|cond|then|else)/_\d+/"
)
_OP_SCOPE = re.compile(
    r"(Tensordot|einsum|moments|batchnorm|Gelu|l2_normalize|clip_by_(value|norm)|embedding_lookup|Repeat"
    r"|logistic_loss|(Sparse)?SoftmaxCrossEntropyWithLogits|ReduceLogSumExp|(stateless_)?random_(uniform|normal)"
    r"|ArithmeticOptimizer)(_\d+)?"
)
# TensorFlow 2 repeats the forward op's name after gradient_tape/. TensorFlow 1 also appends _grad to it.
_GRADIENT = re.compile(r"(?:.*/)?gradient(?:_tape|s)(?:_\d+)?/(?:(.+?)_grad(?:_\d+)?/|(.+)/)")
# Python's operators and some functions name their nodes otherwise than their ops.
_OPERATOR_NAMES = frozenset({"truediv", "div", "floordiv", "mod", "stack", "unstack", "and", "or", "dot"})

# The chains that Grappler's remapper fuses on every kind of processor.
_CONTRACTIONS = frozenset({"Conv2D", "Conv3D", "DepthwiseConv2dNative", "MatMul"})
_ACTIVATIONS = frozenset({"Relu", "Relu6", "Elu", "LeakyRelu"})


@cache
def _plain_op(op: str) -> str:
    return _BACKEND_OR_VERSION.sub("", op)


def _op_family(op: str) -> str:
    """Return one name for ops that fusions do not tell apart, such as BiasAdd and AddV2."""
    return "Add" if (plain := _plain_op(op)) in ("BiasAdd", "AddN") else plain


def _could_fuse(first: Node, second: Node) -> bool:
    done, following = [_plain_op(op) for op in first.ops_done()], _plain_op(second.op)
    if len(done) == 2 and done[0] in _CONTRACTIONS:
        return following in _ACTIVATIONS
    if done == ["Conv2D"] and following == "FusedBatchNorm":
        return second.attrs.get("is_training") is False
    return len(done) == 1 and done[0] in _CONTRACTIONS and following == "BiasAdd"


def _forward_path(label: str) -> str | None:
    if label.endswith(AGAIN):
        return label.removesuffix(AGAIN)
    found = _GRADIENT.match(label) if "gradient" in label else None
    return found and (found[1] or found[2])


def _has_default_name(node: Node) -> bool:
    word = re.sub(r"_\d+$|_", "", node.label).lower()
    return word in _OPERATOR_NAMES or word in node.op.lower()


VOCABULARY = Vocabulary(
    is_product_op=is_product_op,
    op_family=_op_family,
    plain_op=_plain_op,
    is_internal_op=starts_with_underscore,
    could_fuse=_could_fuse,
    may_keep_values=may_keep_values,
    is_private_attr=starts_with_underscore,
    is_reference_attr=lambda key: key == "_class" or "cluster" in key.lower(),
    call_wrapper=_CALL_WRAPPER,
    wrapper_marks=(
        "PartitionedCall",
        "__inference_",
        "__forward_",
        "__backward_",
        "body/_",
        "cond/_",
        "then/_",
        "else/_",
    ),
    op_scope=_OP_SCOPE,
    forward_path=_forward_path,
    # It follows a custom gradient's result, with the arguments as further, unread outputs.
    is_side_by_side_op=lambda op: op == "IdentityN",
    restore_scopes=restore_scopes,
    has_default_name=_has_default_name,
)
