"""Finds graph files that were cut between two nodes, which would otherwise pass for smaller graphs."""

import re
from typing import TypeVar

from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.files.source import Source
from ngtf_viewer.loaders.producer import LoadContext

Key = TypeVar("Key")
_FOOTER = re.compile(rb"versions:?\s*[{<][^}>]*[}>]")
_PLACED = re.compile(rb'device: "/job:|name: "ngraph_input_\d')


def is_whole(source: Source) -> bool:
    """Whether a text graph has the `versions` block that TensorFlow ends each with."""
    try:
        with source.open() as stored:
            stored.seek(max(0, source.size - 256))
            if _FOOTER.search(stored.read()):
                return True
        previous = b""
        for chunk in source.text_chunks():
            if _FOOTER.search(previous[-256:] + chunk):
                return True
            previous = chunk
    except (NgtfViewerError, OSError):
        pass  # Reading it as a graph will say what is wrong.
    return False


def is_cut(source: Source) -> bool:
    """Whether a text graph is truncated, judged without its neighbours.

    One written by hand lacks the versions too, but also the marks of a real run.
    """
    if ".pbtxt" not in source.name or is_whole(source):
        return False
    try:
        return not source.text_head or bool(_PLACED.search(source.text_head))
    except NgtfViewerError:
        return True


def cut_message(source: Source) -> str:
    return f"{source.label}: the file is truncated"


def without_cut_files(files: dict[Key, Source], context: LoadContext) -> dict[Key, Source]:
    """Leave out the text graphs that stop early, unless none shows that such files have a footer."""
    texts = {key: source for key, source in files.items() if ".pbtxt" in source.name}
    cut = [key for key, source in texts.items() if not is_whole(source)]
    if len(cut) == len(texts):
        return files
    for key in cut:
        context.leave_out(f"{files[key].label}: is cut short; it is left out")
    return {key: source for key, source in files.items() if key not in cut}
