"""Finds the files of a dump that could be logs. Users name those as they like."""

import re
from collections.abc import Iterable, Iterator, Sequence

from ngtf_viewer.files.log_lines import is_mostly_text, lines_with
from ngtf_viewer.files.source import Source
from ngtf_viewer.loaders.registry import ENTRIES, is_torch_trace

_COMMON_EXTENSIONS = "dot|json|np[yz]|pkl|pyc?|ipynb|sh|md|csv|html|svg|png|jpg|pdf|zip|tar|xz|so"
_EXTENSIONS = "|".join([_COMMON_EXTENSIONS, *(each.extensions for each in ENTRIES if each.extensions)])
_NOT_LOGS = re.compile(rf"\.({_EXTENSIONS})(\.gz)?$")


def possible_logs(files: Iterable[Source]) -> list[Source]:
    """Return the files that are mostly text and not named like something else, `log.txt` first."""
    logs = [file for file in files if not _NOT_LOGS.search(file.name) and is_mostly_text(file)]
    logs = [file for file in logs if not is_torch_trace(file)]
    return sorted(logs, key=lambda file: file.basename != "log.txt")


def log_lines_with(files: Iterable[Source], keywords: Sequence[bytes]) -> Iterator[str]:
    """Yield each line with a keyword, from all the files that could be logs."""
    for log in possible_logs(files):
        yield from lines_with(log, keywords)
