"""Rewrites of graph files, written all or not at all."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from ngtf_viewer.api.outputs import refuse_replacing_a_graph
from ngtf_viewer.errors import NgtfViewerError, Warn
from ngtf_viewer.files.folder import Folder, open_path
from ngtf_viewer.files.output import check_name, names_a_folder, write_file, write_files
from ngtf_viewer.files.source import open_source
from ngtf_viewer.formats.graphdef.containers import is_run_metadata, looks_like_graph
from ngtf_viewer.formats.graphdef.rewrite_file import rewritten
from ngtf_viewer.words import plural


def rewrite_files(
    outputs: Mapping[str, Path | str], warn: Warn, *, names: bool, colocations: bool, weights: bool
) -> Counter[str]:
    """Write each input to its place in `outputs`, and return a count of each kind of change.

    The string `-` is standard output.
    """
    contents, changes = {}, Counter[str]()
    for location, output in outputs.items():
        source, path = open_source(location), Path(output)
        data, changed = rewritten(source, path, warn, names=names, colocations=colocations, weights=weights)
        changes += changed
        if output == "-":
            write_file(output, data)
        elif not (source.path and path.exists() and path.samefile(source.path)):
            refuse_replacing_a_graph(path, by_graph_def=True)
            contents[path] = data
        elif changed:
            contents[path] = data
    write_files(contents)
    return changes


def describe(changes: Counter[str]) -> str:
    verbs = (
        ("changed" if kind == "name" else "removed", plural(count, kind)) for kind, count in changes.items()
    )
    return ", ".join(map(" ".join, verbs)) or "nothing had to change"


def file_output(file: str, output: str | None) -> dict[str, Path | str]:
    """Return the place for one input: itself by default, or its name within an output that is a folder."""
    if output is None:
        if file == "-":
            raise NgtfViewerError("stdin: cannot be rewritten in place; name an output")
        return {file: Path(file)}
    check_name(output)
    if output == "-":
        return {file: output}
    if not names_a_folder(output):
        return {file: Path(output)}
    if file == "-":
        raise NgtfViewerError(f"{output}: names a folder, but stdin has no name to take there; name a file")
    return {file: Path(output, Path(file).name)}


def folder_outputs(directory: str, output: str | None) -> dict[str, Path | str]:
    """A place for each graph in the folder and below, other than earlier results."""
    if output == "-":
        raise NgtfViewerError("standard output cannot take a folder of graphs; name a folder")
    if output is not None:
        check_name(output)
    folder = open_path(directory)
    if not isinstance(folder, Folder) or not Path(directory).is_dir():
        raise NgtfViewerError(f"{directory}: is not a folder")
    target = Path(output or directory)
    is_inside = Path(directory).resolve() in target.resolve().parents
    outputs: dict[str, Path | str] = {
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
