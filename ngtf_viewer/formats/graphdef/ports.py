"""Numbers an op's outputs. Function bodies name them, and only the op's definition has their order."""

from collections.abc import Mapping, Sequence
from functools import cache

from ngtf_viewer.model import AttrValue


@cache
def outputs_by_op() -> dict[str, list[str]]:
    """Return the outputs of each of TensorFlow's ops that has several, spelled as in the table."""
    from ngtf_viewer.formats.graphdef.output_table import OUTPUTS

    entries = (entry.partition(":") for entry in OUTPUTS.split(";"))
    return {op: outputs.split() for ops, _, outputs in entries for op in ops.split()}


def first_port(outputs: Sequence[str], wanted: str, attrs: Mapping[str, AttrValue]) -> int | None:
    """Return the port at which the wanted output starts, or None if it is not among the outputs."""
    port = 0
    for output in outputs:
        name, _, length = output.partition("*")
        if name == wanted:
            return port
        port += _length(length, attrs) if length else 1
    return None


def _length(spelled: str, attrs: Mapping[str, AttrValue]) -> int:
    key, _, default = spelled.partition("=")
    value = attrs.get(key)
    if isinstance(value, tuple):
        return len(value)
    return max(value, 0) if isinstance(value, int) else int(default or 0)
