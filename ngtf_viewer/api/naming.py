"""What outputs call a dump, in their titles and their file names."""

import os
import re
from pathlib import Path

_MAX_PART = 40


def dump_name(path: str) -> str:
    """Name a dump by the last part of its path only, since outputs are made to be passed on."""
    name = "stdin" if path == "-" else Path(os.path.abspath(path)).name
    return re.sub(r"(\.(tar|zip|gz|xz|bz2|zst|tgz|pbtxt|pb|json))+$", "", name) or "dump"


def file_stem(path: str, *choices: str | None) -> str:
    """Join the dump's name and the graph, pass and scope that were asked for."""
    parts = (re.sub(r"[^\w-]+", "_", each).strip("_")[-_MAX_PART:] for each in choices if each)
    return ".".join([dump_name(path), *filter(None, parts)])
