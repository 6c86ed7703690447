"""The files of each module in a dump folder: `module_NNNN.NAME.WHAT.txt`."""

import re
from dataclasses import dataclass, field

from ngtf_viewer.files.folder import Folder
from ngtf_viewer.files.source import Source
from ngtf_viewer.loaders.xla.hlo.backend import Backend, named_backend
from ngtf_viewer.words import UniqueNames

BEFORE = "before_optimizations"
# A TPU's profile numbers a module with a 64-bit hash, which is larger than any count.
LEAST_FINGERPRINT = 1 << 32
# Some versions put a time stamp or a process's prefix first. Names and backends may hold dots.
_MODULE_FILE = r"(?:.*[._])?module_(\d{4,})\.(.+)"
_COMPILER = re.compile(r"module_\d+\.(?:(?P<tensorflow>a_[a-z]+_|cluster_\d)|(?P<jax>jit_|pmap_))")
_FIRST = re.compile(rf"(?:(.*)\.)?{BEFORE}\.txt")
_LAST = re.compile(r"(?:(.*?)\.)??((?:sm_\d+\.\d+)?(?:[^.]*_)?after_optimizations)\.txt")
# A TPU's compiler writes the optimised module again at these later points.
_LATER = re.compile(r"(?:(.*)\.)?(after_optimizations_(?:before|after)_buffer_assignment|after_codegen)\.txt")
_COMPANION = re.compile(r"_optimizations|\.hlo\.pb|\.debug_options|\.ir-(no|with)-opt|\.thunk_|obj-file")
_PASS = re.compile(r"(.*?)\.(\d{4,})\.([^.]+)\.after_(.+?)(?:\.before_.+)?\.txt")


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
    # The module's name, as its files have it.
    name: str = ""
    backend: Backend | None = None
    # The numbers under which its compilation went on.
    later_numbers: tuple[int, ...] = ()
    # The number in its files' names, if `id` had to be another.
    own_number: int | None = None
    # The number that its events have, if it is from a profile.
    program: int | None = None

    def all_passes(self) -> dict[str, Source]:
        named = [(BEFORE, self.first), *self.passes.items(), (self.last_name, self.last)]
        return {name: source for name, source in named if source}


# A pass's module number, its own number, its name and its file.
_Step = tuple[int, int, str, Source]


def module_files(folder: Folder) -> list[ModuleFiles]:
    """Return the modules in order of their numbers, including any of which there is no text."""
    found: dict[str, ModuleFiles] = {}
    steps: dict[str, list[_Step]] = {}
    matches = list(folder.matching(_MODULE_FILE))
    offset = _offset_for_tensorflow([match for match, _ in matches])
    for match, file in matches:
        is_moved = offset and compiler_of(match[0]) == "tensorflow"
        id = f"{int(match[1]) + offset:04d}" if is_moved else match[1]
        files = found.setdefault(id, ModuleFiles(id, own_number=int(match[1]) if is_moved else None))
        _add(files, steps.setdefault(id, []), match[2], file)
    modules = _joined([found[module_id] for module_id in sorted(found, key=int)], steps)
    for files in modules:
        unique = UniqueNames({BEFORE, files.last_name})
        in_order = sorted(steps[files.id], key=lambda each: each[:2])
        files.passes = {unique.claim(name): file for _, _, name, file in in_order}
    # Other files only look like a module's, as a script's `module_0001.ckpt` does.
    return [
        each
        for each in modules
        if each.all_passes() or any(_COMPANION.search(file.name) for file in each.others)
    ]


def compiler_of(file_name: str) -> str | None:
    """Return "tensorflow" or "jax", if the name of a module's file tells."""
    found = _COMPILER.search(file_name)
    return found and found.lastgroup


def _offset_for_tensorflow(matches: list[re.Match[str]]) -> int:
    """TensorFlow and JAX each have their own XLA, which counts from 0. Return what sets the two apart."""
    if {compiler_of(each[0]) for each in matches} >= {"tensorflow", "jax"}:
        return int(10 ** max(3, *(len(each[1].lstrip("0")) for each in matches)))
    return 0


def _add(files: ModuleFiles, steps: list[_Step], rest: str, file: Source) -> None:
    """`rest` is the file's name after the module's number."""
    if named := _PASS.fullmatch(rest):
        # A pipeline's start shows what the passes outside any pipeline did.
        name = named[3] if named[4] == "pipeline-start" else named[4]
        steps.append((int(files.id), int(named[2]), name, file))
    elif named := _FIRST.fullmatch(rest):
        files.is_repeated |= _are_different(files.first, file)
        files.first = file
    elif named := _LAST.fullmatch(rest):
        files.is_repeated |= not _LATER.fullmatch(f"{files.last_name}.txt") and _are_different(
            files.last, file
        )
        files.last, files.last_name = file, named[2]
        files.backend = named_backend(named[1] or "", named[2])
    elif not files.last and (named := _LATER.fullmatch(rest)):
        files.last, files.last_name, files.backend = file, named[2], Backend.TPU
    else:
        files.others.append(file)
    if named:
        files.name = named[1] or ""


def _joined(modules: list[ModuleFiles], steps: dict[str, list[_Step]]) -> list[ModuleFiles]:
    """Join each module that has no start to the last one of its name that has no end.

    A TPU's compiler copies a module midway, which gives it a new number. The CPU's and GPUs' do not.
    """
    kept: list[ModuleFiles] = []
    unfinished: dict[str, list[ModuleFiles]] = {}
    for files in modules:
        waiting = unfinished.setdefault(files.name, [])
        has_text = files.last or steps[files.id]
        if waiting and has_text and not files.first and files.backend in (None, Backend.TPU):
            start = waiting.pop() if files.last else waiting[-1]
            start.last, start.last_name, start.backend = files.last, files.last_name, files.backend
            start.later_numbers += (int(files.id),)
            start.is_repeated |= files.is_repeated
            start.others += files.others
            steps[start.id] += steps[files.id]
            continue
        kept.append(files)
        if files.first and not files.last:
            waiting.append(files)
    return kept


def _are_different(earlier: Source | None, file: Source) -> bool:
    return bool(earlier and earlier.name.removesuffix(".gz") != file.name.removesuffix(".gz"))
