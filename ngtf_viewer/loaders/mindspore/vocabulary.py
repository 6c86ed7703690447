"""What MindSpore's names mean to the analysis."""

import re

from ngtf_viewer.loaders.common_ops import may_keep_values, starts_with_underscore
from ngtf_viewer.model import Vocabulary

VOCABULARY = Vocabulary(
    op_family=lambda op: "Add" if op in ("BiasAdd", "AddN") else re.sub(r"V\d$", "", op),
    may_keep_values=may_keep_values,
    is_private_attr=starts_with_underscore,
    running_number=re.compile(r"-op\d+(?:_\d+)?(?![^/])"),
    has_global_names=True,
    call_wrapper=re.compile(r"^Default/"),
)
