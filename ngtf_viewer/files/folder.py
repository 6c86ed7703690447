"""A dump folder, on disk or in an archive, as a list of sources."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from ngtf_viewer import limits
from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.files.source import Source, from_file, open_source
from ngtf_viewer.words import natural, some

# MindSpore's tensors lie deepest: dump/rank_0/Net/0/0/.
_MAX_DEPTH = 7
_CLUTTER = {"__MACOSX", "__pycache__", "node_modules", "site-packages"}
_ARCHIVE_NAME = re.compile(r"\.(zip|tar(\.\w+)?|tgz|tbz2?|txz|tzst)$", re.IGNORECASE)
# Zip, xz, bzip2, Zstandard with or without a skippable frame first, and tar.
_ARCHIVE_START = re.compile(
    rb"PK\x03\x04|\xfd7zXZ\x00|BZh[1-9]1AY&SY|\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18|.{257}ustar[\x00 ]",
    re.DOTALL,
)


@dataclass
class Folder:
    """`files` holds subfolders' files too, in natural order of their names."""

    label: str
    files: list[Source]
    # The archives that it lies in, outermost first.
    within: tuple[Source, ...] = ()

    def top_level(self) -> list[Source]:
        """Return the files that are in no subfolder. An archive counts as a subfolder."""
        return [file for file in self.files if "/" not in file.name and not _ARCHIVE_NAME.search(file.name)]

    def matching(self, pattern: str, nested: bool = False) -> Iterator[tuple[re.Match[str], Source]]:
        """The files whose base name, with or without `.gz`, is all of `pattern`."""
        compiled = re.compile(pattern)
        for file in self.files if nested else self.top_level():
            if match := compiled.fullmatch(file.basename.removesuffix(".gz")):
                yield match, file

    def only_subfolder(self) -> "Folder | None":
        """Return the one subfolder, or without any, the content of the one archive."""
        names = {file.name.partition("/")[0] for file in self.files if "/" in file.name}
        if not names:
            return self._only_archive()
        if len(names) != 1:
            return None
        prefix = names.pop() + "/"
        inside = [replace(f, name=f.name.removeprefix(prefix)) for f in self.files if "/" in f.name]
        return Folder(f"{self.label}/{prefix[:-1]}", inside, self.within)

    def _only_archive(self) -> "Folder | None":
        archives = [file for file in self.files if _ARCHIVE_NAME.search(file.name) and is_archive(file)]
        if len(archives) > 1:
            advice = "unpack it and name one" if self.within else "name one"
            names = some(file.name for file in archives)
            raise NgtfViewerError(f"{self.label}: holds several archives ({names}); {advice}")
        return _unpacked(archives[0], self.within) if archives else None


def open_path(location: str | os.PathLike[str]) -> Folder | Source:
    """A directory or an archive as a Folder, and anything else as a Source."""
    if os.path.isdir(location):
        return _folder(str(Path(location)), _walk(Path(location)))
    source = open_source(location)
    return _unpacked(source, ()) if is_archive(source) else source


def is_archive(source: Source) -> bool:
    return bool(_ARCHIVE_START.match(source.head))


def _unpacked(archive: Source, outer: tuple[Source, ...]) -> Folder:
    from ngtf_viewer.files.archive import archive_members

    if len(outer) >= limits.MAX_ARCHIVE_DEPTH:
        raise archive.error(f"lies within {len(outer)} other archives, the limit; unpack it yourself first")
    within = (*outer, archive)
    # The outermost size sets the limit, or each level would multiply it.
    members = archive_members(archive, limits.max_unpacked(within[0].size))
    return replace(_folder(archive.label, members), within=within)


def _is_clutter(name: str) -> bool:
    return name.startswith(".") or name in _CLUTTER


def _folder(label: str, files: Iterator[Source]) -> Folder:
    kept = []
    for count, file in enumerate(files):
        if count >= limits.MAX_FOLDER_FILES:
            raise NgtfViewerError(f"{label}: holds more than the limit of {count:,} files")
        if not any(map(_is_clutter, file.name.split("/"))):
            kept.append(file)
    return Folder(label, sorted(kept, key=lambda file: natural(file.name)))


def _walk(root: Path) -> Iterator[Source]:
    if not os.access(root, os.R_OK | os.X_OK):
        raise NgtfViewerError(f"{root}: cannot be read: Permission denied")
    for directory, subfolders, names in os.walk(root):
        inside = Path(directory).relative_to(root)
        too_deep = len(inside.parts) >= _MAX_DEPTH
        subfolders[:] = [name for name in subfolders if not too_deep and not _is_clutter(name)]
        for name in names:
            if os.path.isfile(path := root / inside / name):
                yield from_file(path, (inside / name).as_posix())
