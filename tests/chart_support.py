"""Samples for the charts, with what their producers' own files say."""

import json
import re
import tarfile
from functools import cache

from tests.support import HLO
from tests.torch_support import trace_of

STEP = HLO / "jax_step.tar.xz"


@cache
def step_file(ending):
    with tarfile.open(STEP) as archive:
        return next(
            archive.extractfile(each).read() for each in archive if each.name.endswith(ending)
        ).decode()


def step_kernel_times():
    """Return each kernel's mean microseconds, as XProf gave them."""
    profile = json.loads(step_file("truth.json"))["profile"]
    return {name: total / profile["runs"] for name, total in profile["total_us"].items()}


def edited_step(folder, ending, edit):
    """Unpack the sample, and change one of its files."""
    with tarfile.open(STEP) as archive:
        archive.extractall(folder, filter="data")
    for file in folder.glob(f"*/*{ending}"):
        file.write_text(edit(file.read_text(encoding="utf-8")), encoding="utf-8")
    return folder / "jax_step"


def quoted_lines():
    """Return the lines of /srv/project/model.py that the trace `train` quotes for its ops."""
    found = re.findall(r"File: /srv/project/model\.py:(\d+) in \w+, code: (.*)", trace_of("train").decode())
    return {int(number): text for number, text in found}


def write_model(path, mark="unquoted", shift=0):
    """Write a file that agrees with the trace `train`, unless its lines are shifted."""
    quotes = quoted_lines()
    lines = [f"    {quotes[n]}" if n in quotes else f"{mark}_{n} = {n}" for n in range(1 + shift, 60)]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines), encoding="utf-8")
    return path
