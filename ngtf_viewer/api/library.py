"""The public functions. They import their work when called, so that importing the package is instant."""

import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ngtf_viewer.export_options import ExportOptions, format_of
from ngtf_viewer.tolerances import ATOL, RTOL

if TYPE_CHECKING:
    from ngtf_viewer.api.inputs import LoadedDump

Location = str | os.PathLike[str]
Json = dict[str, Any]


class Dump:
    """A loaded dump or graph; `load` makes one. Answers have the form of the commands' JSON.

    In a notebook it displays as its picture.
    """

    def __init__(self, loaded: "LoadedDump") -> None:
        self._loaded = loaded

    @property
    def producer(self) -> str:
        return self._loaded.dump.producer

    @property
    def graph_ids(self) -> list[str]:
        return [compiled.id for compiled in self._loaded.dump.graphs]

    @property
    def warnings(self) -> list[str]:
        """Files are read when first needed, so this list can grow with each call."""
        return list(self._loaded.dump.warnings)

    def report(self, *, graph: str | None = None, pass_name: str | None = None) -> Json:
        from ngtf_viewer.api import questions

        return questions.report(self._loaded.stopped_at(pass_name, graph), graph).json()

    def why(self, node: str, *, graph: str | None = None) -> Json:
        from ngtf_viewer.api import questions

        return questions.why(self._loaded, node, graph).json()

    def diff(
        self,
        after: "Dump | Location | None" = None,
        *,
        graph: str | None = None,
        pass_name: str | None = None,
    ) -> Json:
        """How `after` differs from this dump. Without it, what one pass or each pass changed."""
        from ngtf_viewer.api import questions

        if after is None and pass_name is None:
            return questions.passes(self._loaded, graph).json()
        other = _as_loaded(after)
        return questions.changes(questions.difference(self._loaded, other, graph, pass_name)).json()

    def node_map(self, *, graph: str | None = None) -> dict[str, str]:
        from ngtf_viewer.api.export import node_map

        return node_map(self._loaded, graph)

    def export(
        self,
        output: Location,
        *,
        format: str | None = None,
        graph: str | None = None,
        pass_name: str | None = None,
        detail: str | None = None,
        focus: str | None = None,
        radius: int = 2,
        only_cluster: str | int | None = None,
        path: tuple[str, str] | None = None,
        keep_scopes: bool = False,
    ) -> None:
        from ngtf_viewer.api.export import export

        cluster = None if only_cluster is None else str(only_cluster)
        options = ExportOptions(graph, pass_name, detail, focus, radius, cluster, path, keep_scopes)
        export(self._loaded, output, format or format_of(output), options)

    def _repr_svg_(self) -> str:
        from ngtf_viewer.api.pictures import picture

        return picture(self._loaded, "svg", ExportOptions()).decode()

    def __repr__(self) -> str:
        return f"<Dump {self._loaded.dump.label!r}: {self.producer}, graphs {self.graph_ids}>"


def load(
    source: Any,
    *,
    original: Location | None = None,
    node_map: Location | Mapping[str, str | int] | None = None,
    cluster_attr: str | None = None,
    signature: str | None = None,
) -> Dump:
    """Load a dump folder, an archive of one, a graph file, or a GraphDef object."""
    from ngtf_viewer.api.inputs import open_dump

    return Dump(open_dump(source, original, node_map, cluster_attr, signature))


def _as_loaded(dump: Dump | Location | None) -> "LoadedDump | None":
    return None if dump is None else (dump if isinstance(dump, Dump) else load(dump))._loaded


def compare(
    a: Location,
    b: Location | None = None,
    *,
    on: Dump | Location | None = None,
    graph: str | None = None,
    rtol: float = RTOL,
    atol: float = ATOL,
) -> Json:
    """Compare the per-node tensors of two runs, or describe those of one."""
    from ngtf_viewer.api import questions

    loaded = _as_loaded(on)
    return questions.tensors(
        questions.comparison([a] if b is None else [a, b], loaded, graph, rtol, atol)
    ).json()


def sanitize(
    source: Location, output: Location, *, strip_class: bool = False, strip_weights: bool = False
) -> None:
    """Rewrite a graph file so that TensorFlow can import it."""
    from ngtf_viewer.api.sanitize import rewrite_files

    outputs = {os.fspath(source): Path(output)}
    rewrite_files(outputs, warnings.warn, names=True, colocations=strip_class, weights=strip_weights)
