"""A node as the runtime lists it, and the reader of its assignment."""

from typing import NamedTuple

from ngtf_viewer.files.json_file import read_json, well_formed
from ngtf_viewer.files.source import Source

CONTROL_FLOW = ("If", "Loop", "Scan", "BeamSearch", "WhisperBeamSearch", "GreedySearch", "Sampling")


class Placed(NamedTuple):
    """A node as the runtime knows it. `time_us` is its mean per run."""

    name: str
    op: str
    provider: str
    time_us: float | None = None
    # Its place among the main graph's nodes, where a profile gives that.
    position: int | None = None

    @property
    def is_partition(self) -> bool:
        """Whether a compiling provider made this node out of several."""
        return self.name.startswith(f"{self.provider}_") or self.op.startswith("DmlFusedNode_")


def read_assignment(source: Source) -> list[list[Placed]]:
    """Return the nodes of each partition."""
    content = read_json(source)
    with well_formed(source, "an ONNX Runtime assignment"):
        return [
            [Placed(str(name), str(op), str(each["provider"])) for name, op in each["nodes"]]
            for each in content["assignment"]
        ]
