"""The names of the files that XLA's clustering passes and its profilers write."""

import re
from typing import NamedTuple

# Left out: `mark_for_compilation_annotated`, a side view with other names, and the files of single clusters.
PASSES = [
    "before_mark_for_compilation",
    "mark_for_compilation",
    "before_increase_dynamism_for_auto_jit_pass",
    "encapsulate_subgraphs_before",
    "encapsulate_subgraphs_after",
    "build_xla_ops",
]
BEFORE_MARKING, MARKING = PASSES[:2]
OWN_FILE = re.compile(
    r"(before_)?mark_for_compilation|before_increase_dynamism|encapsulate_|build_xla_ops|xla_compile_|module_\d"
)
MODULE_OR_FUNCTION_FILE = re.compile(r"(.*[._])?module_\d{4,}\.|xla_compile_function_")
XPLANE_FILE = re.compile(r".*xplane\.pb(\.gz)?")
TRACE_FILE = re.compile(r"(.*\.|perfetto_)trace\.json(\.gz)?")
# Where `capture` puts the files of each of several processes, and what it says of that process there.
PROCESS_FOLDER = re.compile(r"process_(\d{1,9})")
PROCESS_FILE = "process.json"
_PASS_FILE = re.compile(rf"({'|'.join(PASSES)})(?:_(\d{{1,9}}))?\.pb(?:txt)?(?:\.gz)?")


class PassFile(NamedTuple):
    """A pass's name and file number. Each pass numbers its files separately."""

    name: str
    number: int

    def __str__(self) -> str:
        return f"{self.name}_{self.number}" if self.number else self.name


def pass_file(file_name: str) -> PassFile | None:
    found = _PASS_FILE.fullmatch(file_name)
    return PassFile(found[1], int(found[2] or 0)) if found else None


def is_dumped(name: str) -> bool:
    """Return whether a file in a dump folder, or in one process's subfolder, is a pass or a module's."""
    folder, _, own = name.rpartition("/")
    is_in_place = not folder or PROCESS_FOLDER.fullmatch(folder)
    return bool(is_in_place and (pass_file(own) or MODULE_OR_FUNCTION_FILE.match(own)))
