"""Rewrites of graph files, written all or not at all."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from ngtf_viewer.errors import NgtfViewerError, Warn
from ngtf_viewer.files.folder import Folder, open_path
from ngtf_viewer.files.output import write_files
from ngtf_viewer.files.source import open_source
from ngtf_viewer.formats.graphdef.containers import is_run_metadata, looks_like_graph
from ngtf_viewer.formats.graphdef.rewrite_file import rewritten
from ngtf_viewer.words import plural


def rewrite_files(
    outputs: Mapping[str, Path], warn: Warn, *, names: bool, colocations: bool, weights: bool
) -> Counter[str]:
    """`outputs` has the place for each input. Returns a count of each kind of change."""
    contents, changes = {}, Counter[str]()
    for location, output in outputs.items():
        source = open_source(location)
        data, changed = rewritten(source, output, warn, names=names, colocations=colocations, weights=weights)
        changes += changed
        if changed or not (source.path and output.exists() and output.samefile(source.path)):
            contents[output] = data
    write_files(contents)
    return changes


def describe(changes: Counter[str]) -> str:
    verbs = (
        ("changed" if kind == "name" else "removed", plural(count, kind)) for kind, count in changes.items()
    )
    return ", ".join(map(" ".join, verbs)) or "nothing had to change"


def file_output(file: str, output: Path | None) -> dict[str, Path]:
    if output is None and file == "-":
        raise NgtfViewerError("stdin: cannot be rewritten in place; name an output")
    return {file: output / Path(file).name if output and output.is_dir() else output or Path(file)}


def folder_outputs(directory: str, output: Path | None) -> dict[str, Path]:
    """A place for each graph in the folder and below, other than earlier results."""
    folder = open_path(directory)
    if not isinstance(folder, Folder) or not Path(directory).is_dir():
        raise NgtfViewerError(f"{directory}: is not a folder")
    target = output or Path(directory)
    is_inside = Path(directory).resolve() in target.resolve().parents
    outputs = {
        str(file.path): target / file.name
        for _, file in folder.matching(r"(?s).*\.pb(txt)?", nested=True)
        if file.path
        and looks_like_graph(file)
        and not is_run_metadata(file)
        and not (is_inside and target.resolve() in file.path.resolve().parents)
    }
    if not outputs:
        raise NgtfViewerError(f"{directory}: holds no .pbtxt or .pb graph")
    return outputs
