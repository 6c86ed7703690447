"""The graphs in a RunMetadata, which is TensorFlow's record of one run."""

from functools import cache
from typing import Any

from ngtf_viewer.formats.graphdef.schema import declare

NO_GRAPH = "this RunMetadata holds no graph; run with RunOptions(output_partition_graphs=True)"


@cache
def _view_class() -> Any:
    messages = {
        "Function": ["repeated bytes partition_graphs 1", "bytes before 2", "bytes after 3"],
        "Run": ["repeated bytes partition_graphs 3", "repeated Function function_graphs 4"],
    }
    return declare("ngtf_viewer_run_metadata", messages, [])["Run"]


def partitions_of_graphs(wire: bytes) -> list[tuple[bytes, ...]]:
    """Return each graph that ran, as one GraphDef per device.

    A session's run has one graph. Eager execution has one per function, and may have only its whole form.
    It also repeats the partitions of all functions in the session's field, so its own field comes first.
    """
    run = _view_class().FromString(wire)
    graphs = [tuple(each.partition_graphs) or (each.after or each.before,) for each in run.function_graphs]
    return list(dict.fromkeys(filter(any, graphs or [tuple(run.partition_graphs)])))
