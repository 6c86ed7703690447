"""The sample traces of `torch.compile`, and edited copies of them."""

import json
import re
import tarfile
from functools import cache

from tests.support import PYTORCH


def sample(name):
    return PYTORCH / f"{name}.tar.xz"


@cache
def _member(name, ending):
    with tarfile.open(sample(name)) as archive:
        return next(archive.extractfile(each).read() for each in archive if each.name.endswith(ending))


def truth_of(name):
    """Return what PyTorch's own API said in that run."""
    return json.loads(_member(name, "truth.json"))


def trace_of(name):
    return _member(name, ".log")


def records_of(name):
    return re.split(rb"(?m)^(?=V\d{4} )", trace_of(name))[1:]


def written(folder, content, name="trace.log"):
    (folder / name).write_bytes(content)
    return folder / name


def with_break_moved(folder):
    """`train`, as if the script had a hundred more lines above the gate's `if`."""
    moved = re.sub(rb'(model\.py:|, line |"line": |_at_)(19|[23]\d)\b', rb"\g<1>1\2", trace_of("train"))
    return written(folder, moved, "moved.log")


def without_break(folder):
    """The first graph of `train` alone, as a function that ends before the gate would give."""
    own = [
        each for each in records_of("train") if not re.search(rb'"frame_id": [1-9]', each.partition(b"\n")[0])
    ]
    whole = b"".join(each for each in own if b"dynamo_graph_break_reason" not in each[:200])
    return written(
        folder, re.sub(rb'"restart_reasons": \[".*?"\]', b'"restart_reasons": []', whole), "whole.log"
    )
