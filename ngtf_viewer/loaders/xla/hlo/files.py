"""The files of each module in a dump folder: `module_NNNN.NAME.WHAT.txt`."""

import re
from dataclasses import dataclass, field

from ngtf_viewer.files.folder import Folder
from ngtf_viewer.files.source import Source
from ngtf_viewer.words import UniqueNames

BEFORE = "before_optimizations"
# Some versions put a time stamp or a process's prefix first. Names and backends may hold dots.
_MODULE_FILE = r"(?:.*[._])?module_(\d{4,})\.(.+)"
_FIRST = re.compile(rf"(?:.*\.)?{BEFORE}\.txt")
_LAST = re.compile(r"(?:.*?\.)??((?:sm_\d+\.\d+\w*?_)?(?:[A-Za-z0-9]+_)*after_optimizations)\.txt")
_COMPANION = re.compile(r"_optimizations|\.hlo\.pb|\.debug_options|\.ir-(no|with)-opt|\.thunk_|obj-file")
_PASS = re.compile(r".*?\.(\d{4,})\.([^.]+)\.after_(.+?)(?:\.before_.+)?\.txt")


@dataclass
class ModuleFiles:
    id: str
    first: Source | None = None
    last: Source | None = None
    last_name: str = "after_optimizations"
    # The passes between those, in order, by name.
    passes: dict[str, Source] = field(default_factory=dict)
    # All other files, such as the buffer assignment.
    others: list[Source] = field(default_factory=list)
    # Whether files of two modules have this number.
    is_repeated: bool = False

    def all_passes(self) -> dict[str, Source]:
        named = [(BEFORE, self.first), *self.passes.items(), (self.last_name, self.last)]
        return {name: source for name, source in named if source}


def module_files(folder: Folder) -> list[ModuleFiles]:
    """Return the modules in order of their numbers, including any of which there is no text."""
    found: dict[str, ModuleFiles] = {}
    numbered: dict[str, list[tuple[int, str, Source]]] = {}
    for match, file in folder.matching(_MODULE_FILE):
        files, rest = found.setdefault(match[1], ModuleFiles(match[1])), match[2]
        if step := _PASS.fullmatch(rest):
            # A pipeline's start shows what the passes outside any pipeline did.
            name = step[2] if step[3] == "pipeline-start" else step[3]
            numbered.setdefault(files.id, []).append((int(step[1]), name, file))
        elif _FIRST.fullmatch(rest):
            files.is_repeated |= _are_different(files.first, file)
            files.first = file
        elif last := _LAST.fullmatch(rest):
            files.is_repeated |= _are_different(files.last, file)
            files.last, files.last_name = file, last[1]
        else:
            files.others.append(file)
    for module_id, passes in numbered.items():
        unique = UniqueNames({BEFORE, found[module_id].last_name})
        found[module_id].passes = {
            unique.claim(name): file for _, name, file in sorted(passes, key=lambda each: each[0])
        }
    # Other files only look like a module's, as a script's `module_0001.ckpt` does.
    modules = (found[module_id] for module_id in sorted(found, key=int))
    return [
        each
        for each in modules
        if each.all_passes() or any(_COMPANION.search(file.name) for file in each.others)
    ]


def _are_different(earlier: Source | None, file: Source) -> bool:
    return bool(earlier and earlier.name.removesuffix(".gz") != file.name.removesuffix(".gz"))
