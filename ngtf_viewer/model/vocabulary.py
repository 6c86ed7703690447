"""What a framework's op names, attribute names and node names mean.

Analysis knows none of those. A loader gives each graph a Vocabulary, and analysis asks that. The defaults
claim nothing.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ngtf_viewer.model.node import Node

if TYPE_CHECKING:
    from ngtf_viewer.model.graph import Graph


def _unchanged(text: str) -> str:
    return text


def _never(*_: object) -> bool:
    return False


@dataclass(frozen=True)
class Vocabulary:
    # One name for all the ops that a fusion may list in place of each other, such as kinds of addition.
    op_family: Callable[[str], str] = _unchanged
    # An op's name without its version, and without the prefix of the backend that runs it.
    plain_op: Callable[[str], str] = _unchanged
    # Whether an op is one that only the runtime inserts.
    is_internal_op: Callable[[str], bool] = _never
    # Whether an op only moves data between devices, or changes its layout.
    is_copy_op: Callable[[str], bool] = _never
    # Whether a node writes its values in the runtime's own order, which lasts until a copy op.
    has_own_layout: Callable[[Node], bool] = _never
    # Whether an op only converts its first input to another number type, as quantising does.
    is_conversion_op: Callable[[str], bool] = _never
    # Whether an op is one that optimisers make out of several, even if that was before this run.
    is_fused_op: Callable[[str], bool] = _never
    # Whether an op is a convolution or a matrix product, which no optimiser drops or copies.
    is_product_op: Callable[[str], bool] = _never
    # Whether the compiler normally fuses the first node with the second, which consumes it.
    could_fuse: Callable[[Node, Node], bool] = _never
    # Whether a node can rightly give the very values of its input. The flag says if those hold a zero.
    may_keep_values: Callable[[Node, bool], bool] = _never
    # Whether the compiler assigns constants to the host or a cluster, as it does ops.
    places_constants: bool = True
    # Whether the clusters were traced from Python. What is between them is then eager code, whose ops and
    # devices are unknown, and a cluster's lower level is its kernels alone.
    is_traced: bool = False

    # Whether an attribute is a note of the compiler's, and not part of what a node computes.
    is_private_attr: Callable[[str], bool] = _never
    # Whether such a note holds node names or cluster ids, so that its value changes when those do.
    is_reference_attr: Callable[[str], bool] = _never
    # Whether an op's attribute has the value that it would have if it were absent.
    is_default_attr: Callable[[Node, str], bool] = _never

    # The part of a node's name that the compiler assigns anew between passes.
    running_number: re.Pattern[str] | None = None
    # Whether the loader made the names up, so that in two graphs one name may mean different ops.
    has_made_up_names: bool = False
    # The part of a name that two runs may number differently. If set, their graphs are paired by place.
    shifting_number: re.Pattern[str] | None = None
    # Whether nodes inside functions have names that are unique in the whole graph already.
    has_global_names: bool = False
    # A scope that the framework puts around a call, with its slash. Labels leave it out.
    call_wrapper: re.Pattern[str] | None = None
    # Substrings checked before running `call_wrapper`, for speed.
    wrapper_marks: tuple[str, ...] = ("",)
    # A scope that the framework puts around the parts of one composite op. It is never a layer.
    op_scope: re.Pattern[str] | None = None
    # For a gradient op's label, the path of the op that it differentiates. For any other, None.
    forward_path: Callable[[str], str | None] = lambda label: None
    # Whether an op hands each input on to an output of its own.
    is_side_by_side_op: Callable[[str], bool] = _never
    # Puts back into the labels of an opened graph the scopes that the framework left out of some names.
    restore_scopes: Callable[["Graph"], None] = lambda graph: None
    # Whether the framework, not the author, named a node that is in no scope.
    has_default_name: Callable[[Node], bool] = _never
    # The layer of each node, in a graph that states it. Otherwise layers are inferred from scopes.
    stated_layer: Callable[[Node], str] | None = None

    # How the framework's users cure each kind of finding, and avoid an op that is costly or on the host.
    remedy_for: Callable[[str], str | None] = lambda kind: None

    def lasting_name(self, name: str) -> str | None:
        """Return a name without its running numbers, or None if it has none and so lasts as it is."""
        if self.running_number is None:
            return None
        lasting, count = self.running_number.subn("", name)
        return lasting if count else None

    def without_wrappers(self, name: str) -> str:
        return self.call_wrapper.sub("", name) if self.call_wrapper else name
