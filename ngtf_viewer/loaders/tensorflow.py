"""Plain TensorFlow: one graph file, a SavedModel, or a folder of graphs such as Grappler's stages."""

import os
import re
from collections.abc import Iterable

from ngtf_viewer.files.folder import Folder
from ngtf_viewer.files.source import Source, open_source
from ngtf_viewer.graphdef.containers import looks_like_graph
from ngtf_viewer.loaders.graph_file import lazy_pass, read_all
from ngtf_viewer.loaders.reading import Producer, Reading
from ngtf_viewer.model import CompiledGraph, Dump, Graph, Pass
from ngtf_viewer.words import some

# Many users silence TensorFlow, which would silence the compiler's verbose lines too.
SHOW_INFO_LINES = {"TF_CPP_MIN_LOG_LEVEL": "0"}
_EXTENSION = re.compile(r"(\.(pbtxt|pb|txt|meta))?(\.gz)?$")


def _stem(source: Source) -> str:
    return _EXTENSION.sub("", source.basename) or source.basename


def _single(graph_id: str, name: str, graph: Graph) -> CompiledGraph:
    compiled = CompiledGraph.of_one_pass(graph_id, name, graph)
    # Nodes that are marked but in no cluster show that clustering has yet to happen.
    if any(node.marked and node.cluster is None for node in graph):
        compiled.marks, compiled.settled = compiled.final, False
    return compiled


def _dump(graphs: list[CompiledGraph], reading: Reading) -> Dump:
    return reading.dump(next(iter(reading.seen), "tensorflow"), graphs)


def load_file(source: Source, reading: Reading) -> Dump:
    graphs = read_all(source, reading)
    numbered = re.fullmatch(r"([a-z_]+)_(\d{4}(?:_\d{4})?)", _stem(source))
    if numbered and len(graphs) == 1:
        return _dump([_single(numbered[2], numbered[1], graphs[0])], reading)
    return _dump([_single(str(index), _stem(source), graph) for index, graph in enumerate(graphs)], reading)


def _graph_files(files: Iterable[Source]) -> dict[str, Source]:
    """By stem, so that a graph saved both as text and as binary counts once."""
    found: dict[str, Source] = {}
    for file in files:
        if _stem(file) not in found and (file.basename.endswith(".meta") or looks_like_graph(file)):
            found[_stem(file)] = file
    return found


def graph_source(location: str | os.PathLike[str]) -> Source:
    """A graph's file, which may be named by its SavedModel's folder."""
    inside = (os.path.join(location, name) for name in ("saved_model.pb", "saved_model.pbtxt"))
    return open_source(next(filter(os.path.isfile, inside), location))


def load_folder(folder: Folder, reading: Reading) -> Dump | None:
    for _, saved_model in folder.matching(r"saved_model\.pb(txt)?"):
        return load_file(saved_model, reading)
    files = _graph_files(folder.top_level())
    if len(files) <= 1:
        return load_file(next(iter(files.values())), reading) if files else None
    stages = [lazy_pass(stem, file, reading) for stem, file in files.items() if re.match(r"\d+[_-]", stem)]
    if len(stages) > 1:
        final = next((each for each in reversed(stages) if each.try_graph(reading.warn)), stages[-1])
        return _dump([CompiledGraph("0", stages, final, original=stages[0])], reading)
    # Event files without a graph are common, so one unreadable file is no reason to stop.
    passes = [lazy_pass(stem, file, reading) for stem, file in files.items()]
    readable = [each for each in passes if each.try_graph(reading.warn)] or passes
    return _dump([_single(each.name, each.name, each.graph) for each in readable], reading)


def find_original(files: Iterable[Source], reading: Reading) -> Pass | None:
    """The user's own graph, if it is the only one among the files that the producer did not write."""
    if reading.has_original:
        return None
    found = _graph_files(files)
    plain = {stem: file for stem, file in found.items() if not re.search(r"\.meta$|tfevents", file.name)}
    candidates = list((plain or found).values())
    if len(candidates) > 1:
        names = some(file.name for file in candidates)
        reading.warn(f"{reading.label}: cannot tell which of {names} is your graph; name it with --original")
    return lazy_pass("original", candidates[0], reading) if len(candidates) == 1 else None


PRODUCER = Producer("tensorflow", load_folder, load_file)
