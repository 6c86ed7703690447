"""What MXNet's names mean to the analysis."""

from ngtf_viewer.loaders.common_ops import may_keep_values, starts_with_underscore
from ngtf_viewer.model import Vocabulary

_ACTIVATIONS = ("relu", "LeakyReLU", "clip")

VOCABULARY = Vocabulary(
    op_family=lambda op: "Activation" if op in _ACTIVATIONS else op,
    may_keep_values=may_keep_values,
    is_private_attr=starts_with_underscore,
)
