"""What loaders share: the state of one load, and the description of a producer."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ngtf_viewer.files.folder import Folder
from ngtf_viewer.files.source import Source
from ngtf_viewer.model import ClusteringRules, CompiledGraph, DumpContents, Graph, GraphKind, Node
from ngtf_viewer.model.problems import CollectsProblems


class Recipe(NamedTuple):
    """How to make a producer dump. In values and file texts, {dir}/NAME is a fresh folder for it.

    After the run, what that folder holds is moved into the dump folder.
    """

    # Switches that only dump. A `capture` that names no producer sets those of all producers.
    environment: Mapping[str, str]
    disable: Mapping[str, str]
    # The names of what the producer can only write into the working directory.
    scattered: str | None = None
    # What the start of such a text file holds.
    scattered_signs: tuple[bytes, ...] = ()
    # Switches that change what runs, and their JSON settings files. Used only if the producer is named.
    enable: Mapping[str, str] = {}
    files: Mapping[str, str] = {}
    # Variables that hold several settings, and the separator with which to add to the user's own.
    lists: Mapping[str, str] = {}
    # Variables for which a value of the user's own stays.
    defaults: tuple[str, ...] = ()


class Convention(NamedTuple):
    """How a producer writes its decisions into a TensorFlow graph."""

    # Reads a node's attributes, and returns whether any of them were this producer's.
    annotate: Callable[[Node], bool]
    # Adds what needs the whole graph or the files beside it.
    finish: Callable[[Graph, "LoadContext"], None]
    # Adds what is known about a graph's clusters and host nodes, given the files of its folder.
    describe: Callable[[CompiledGraph, list[Source]], None] | None = None


@dataclass(frozen=True)
class Producer:
    """A producer's loaders and traits. Each `load` returns None for input that is not this producer's."""

    name: str
    load_folder: Callable[[Folder, "LoadContext"], DumpContents | None]
    load_file: Callable[[Source, "LoadContext"], DumpContents | None] | None = None
    convention: Convention | None = None
    makes_clusters: bool = False
    rules: ClusteringRules | None = None
    switches: Mapping[str, str] = field(default_factory=dict)
    recipe: Recipe | None = None
    # Whether a cluster can run on the host without any error.
    can_fall_back: bool = True
    # What its users call it, as in "The bridge was disabled".
    noun: str = "compiler"
    # Gives a graph's nodes their origins in an original that the user named, if that is this producer's too.
    trace_to: Callable[[Graph, CompiledGraph], None] | None = None
    # Has the last word on the dump's failure, given the run's files. Returns the other errors to quote,
    # each as its file and its words.
    judge_ending: Callable[[DumpContents, list[Source]], list[tuple[str, str]]] | None = None


@dataclass
class LoadContext(CollectsProblems):
    """What loaders need to know, and what they collect, while one dump is loaded."""

    producers: Callable[[], Iterator[Producer]]
    conventions: Callable[[], Mapping[str, Convention]]
    label: str
    # Finds a file beside the one being read.
    sibling: Callable[[str], Source | None] = lambda name: None
    has_original: bool = False
    warnings: list[str] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    # Whether the loader has followed its own run in the log to its end. If not, every log is checked.
    has_read_ending: bool = False
    # The producers whose attributes have been met.
    seen: dict[str, None] = field(default_factory=dict)
    # What each distinct op, device and attributes mean. Passes have most of those in common.
    node_kinds: dict[Any, Any] = field(default_factory=dict)
    # What the texts of nodes that were read already mean.
    node_texts: dict[Any, Any] = field(default_factory=dict)

    def dump(self, producer_name: str, graphs: list[CompiledGraph]) -> DumpContents:
        producer = next(each for each in self.producers() if each.name == producer_name)
        for compiled in graphs if producer.makes_clusters else ():
            compiled.kind = GraphKind.PARTITIONED
        return DumpContents(
            self.label,
            producer.name,
            graphs,
            producer.rules,
            noun=producer.noun,
            switches=producer.switches,
            warnings=self.warnings,
            gaps=self.gaps,
            can_fall_back=producer.can_fall_back,
        )
