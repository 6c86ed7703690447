"""`capture --tensors` makes calls of its own, whose graphs are dumped too. They are not the user's."""

import re

from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.files.folder import Folder
from ngtf_viewer.files.json_file import read_json
from ngtf_viewer.model import DumpContents, Role


def mark_recording_graphs(folder: Folder, dump: DumpContents) -> None:
    """Mark the graphs that only record tensors as setup, so that the verdict and the gates ignore them."""
    calls: list[set[str]] = []
    for file in (each for each in folder.files if re.fullmatch(r"tensorflow_\d+/session\.json", each.name)):
        try:
            calls += [set(map(str, fetches)) for fetches in read_json(file)["recording_calls"]]
        except (NgtfViewerError, KeyError, TypeError):
            dump.warn(f"{file.label}: is damaged, so the graph that recorded tensors may be taken for yours")
    for compiled in dump.graphs if calls else ():
        graph = compiled.final.try_graph(dump.leave_out)
        # TensorFlow names each result after its tensor and its position: `_retval_conv/Relu_0_3`.
        results = {node.name.rpartition("_")[0] for node in graph or () if node.role is Role.OUTPUT}
        if any(results == {f"_retval_{name.replace(':', '_')}" for name in call} for call in calls):
            compiled.setup = "records tensors for `capture --tensors`"
