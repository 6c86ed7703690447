"""Tells the traces of `torch.compile` by their content, since their names are random."""

from ngtf_viewer.files.folder import Folder
from ngtf_viewer.files.source import Source
from ngtf_viewer.loaders.mixed import producers_in
from ngtf_viewer.loaders.producer import LoadContext, Producer, Recipe
from ngtf_viewer.loaders.registry import is_torch_trace
from ngtf_viewer.model import DumpContents

_CAPTURE = "`ngtf-viewer capture`"


def _load_folder(folder: Folder, context: LoadContext) -> DumpContents | None:
    traces = list(filter(is_torch_trace, folder.top_level()))
    if not traces and producers_in(folder).keys() <= {"pytorch"}:
        # Each rank may have a folder of its own. A single subfolder is tried by itself afterwards.
        traces = [file for _, file in folder.matching(r"dedicated_log_torch_trace_.*", nested=True)]
        traces = list(filter(is_torch_trace, traces))
    if not traces:
        return None
    from ngtf_viewer.formats.torch.profile import is_profile
    from ngtf_viewer.loaders.pytorch.dump import load

    return load(traces, list(filter(is_profile, folder.files)), folder.top_level(), context)


def _load_file(source: Source, context: LoadContext) -> DumpContents | None:
    if is_torch_trace(source):
        from ngtf_viewer.loaders.pytorch.dump import load

        return load([source], [], [], context)
    if b'"deviceProperties"' in source.text_head and b'"schemaVersion"' in source.text_head:
        raise source.error(
            "a profile of PyTorch's; put it in a folder with the TORCH_TRACE of that run, and name that"
        )
    return None


PRODUCER = Producer(
    "pytorch",
    _load_folder,
    _load_file,
    switches={
        "hook": _CAPTURE,
        "provenance": "INDUCTOR_PROVENANCE=1",
        "times": "`ngtf-viewer capture --profile`",
        "kernel times": "TORCHINDUCTOR_CPP_ENABLE_KERNEL_PROFILE=1",
    },
    recipe=Recipe(
        environment={"TORCH_TRACE": "{dir}/pytorch", "INDUCTOR_PROVENANCE": "1"},
        disable={"TORCH_COMPILE_DISABLE": "1"},
        defaults=("TORCH_TRACE", "INDUCTOR_PROVENANCE"),
    ),
    can_fall_back=False,
)
