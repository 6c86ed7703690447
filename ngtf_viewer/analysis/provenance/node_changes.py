"""What changed in a node itself: its op, attributes, outputs and device."""

from typing import NamedTuple

from ngtf_viewer.analysis.provenance.skeleton import plain_shapes
from ngtf_viewer.model import AttrValue, Node, Role, Tensor, Vocabulary, format_value
from ngtf_viewer.model.devices import may_be_same

# Cache of the attributes that differ, by the identity of two mappings. Many nodes share theirs.
KnownAttributes = dict[tuple[int, int], dict[str, tuple[AttrValue, AttrValue]]]


class Change(NamedTuple):
    """`kind` is op, folded, attribute, rewired, device, marked, unmarked, moved or function."""

    kind: str
    detail: str


def own_changes(earlier: Node, later: Node, vocabulary: Vocabulary, known: KnownAttributes) -> list[Change]:
    if later.role is not earlier.role and later.role is Role.CONSTANT:
        return [Change("folded", f"folded into a constant (was {earlier.op})")]
    if earlier.op != later.op:
        # Another op has other attributes, and listing them would only hide this.
        return [Change("op", f"op {earlier.op} → {later.op}")]
    differences = {} if later.encapsulates else _differences(earlier, later, vocabulary, known)
    changes = [
        Change("attribute", f"{key} has other values" if old == new else f"{key} {old} → {new}")
        for key, (old, new) in differences.items()
    ]
    if not changes and earlier.fused_ops and later.fused_ops and earlier.fused_ops != later.fused_ops:
        old, new = (", ".join(node.ops_done()) for node in (earlier, later))
        changes.append(Change("attribute", f"fused ops {old} → {new}"))
    if (
        earlier.device != later.device
        and earlier.device
        and later.device
        and not may_be_same(earlier.device, later.device)
    ):
        changes.append(Change("device", f"device {earlier.device} → {later.device}"))
    return changes


def _differences(
    earlier: Node, later: Node, vocabulary: Vocabulary, known: KnownAttributes
) -> dict[str, tuple[str, str]]:
    """Return the old and new text of each attribute, output type and output shape that differs."""
    ours, theirs = earlier.attrs, later.attrs
    if (values := known.get((id(ours), id(theirs)))) is None:
        keys = sorted({*ours, *theirs}) if ours != theirs else []
        pairs = ((key, ours.get(key), theirs.get(key)) for key in keys)
        values = known[id(ours), id(theirs)] = {
            key: (old, new)
            for key, old, new in pairs
            if old is not new and not _is_bookkeeping(key, old, new, vocabulary) and _differ(old, new)
        }
    if not values and earlier.shapes == later.shapes and earlier.dtypes == later.dtypes:
        return {}
    # A constant's value shows its own type and shape.
    has_new_value = later.role is Role.CONSTANT and any(isinstance(new, Tensor) for _, new in values.values())
    outputs = {} if has_new_value else _output_differences(earlier, later)
    return {
        key: (_text(old), _text(new))
        for key, (old, new) in values.items()
        if not (outputs and (key == "shape" or new == later.shapes))
        # A runtime may write out the defaults.
        and not (None in (old, new) and vocabulary.is_default_attr(later if old is None else earlier, key))
    } | outputs


def _differ(old: AttrValue, new: AttrValue) -> bool:
    """Return whether two attribute values differ. Unread weights are compared by type and shape only."""
    if isinstance(old, Tensor) and isinstance(new, Tensor) and not (old.is_read and new.is_read):
        return (old.dtype, old.shape) != (new.dtype, new.shape)
    return old != new and repr(old) != repr(new)


def _text(value: AttrValue) -> str:
    return "absent" if value is None else format_value(value)


def _output_differences(earlier: Node, later: Node) -> dict[str, tuple[str, str]]:
    """Return the old and new output types and shapes, where both graphs state them and they differ."""
    found = {}
    if earlier.dtypes and later.dtypes and earlier.dtypes != later.dtypes:
        found["type"] = ", ".join(map(str, earlier.dtypes)), ", ".join(map(str, later.dtypes))
    shapes = zip(plain_shapes(earlier), plain_shapes(later), strict=False)
    if any(old != new and None not in (old.dims, new.dims) for old, new in shapes):
        found["shape"] = ", ".join(map(str, earlier.shapes)), ", ".join(map(str, later.shapes))
    return found


def _is_bookkeeping(key: str, old: AttrValue, new: AttrValue, vocabulary: Vocabulary) -> bool:
    """Return whether a change is only to a note that compilers add, drop or renumber at every pass."""
    return vocabulary.is_private_attr(key) and (
        old is None or new is None or vocabulary.is_reference_attr(key)
    )
