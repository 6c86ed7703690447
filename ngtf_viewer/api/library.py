"""The public functions. They import their work when called, so that importing the package is instant."""

import os
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast, overload

from ngtf_viewer.api.arguments import check_names, check_path, wrong_type
from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.export_options import ExportOptions, format_of
from ngtf_viewer.results import CompareResult, DiffResult, PassesResult, ReportResult, WhyResult
from ngtf_viewer.tolerances import ATOL, RTOL

if TYPE_CHECKING:
    from ngtf_viewer.api.inputs import LoadedDump

Location = str | os.PathLike[str]
Tensors = Location | Mapping[str, Any]


class Dump:
    """A loaded dump or graph; `load` makes one. Answers have the form of the commands' JSON.

    In a notebook it displays as its report and its page.
    """

    def __init__(self, loaded: "LoadedDump") -> None:
        self._loaded = loaded

    @property
    def producer(self) -> str:
        """What made the dump, such as "xla", or "tensorflow" for a plain graph."""
        return self._loaded.dump.producer

    @property
    def graph_ids(self) -> list[str]:
        """The ids that the `graph` arguments take."""
        return [compiled.id for compiled in self._loaded.dump.graphs]

    @property
    def warnings(self) -> list[str]:
        """What was skipped, repaired or guessed. Files are read when first needed, so this can grow."""
        return list(self._loaded.dump.warnings)

    def report(self, *, graph: str | None = None, pass_name: str | None = None) -> ReportResult:
        """Say what was accelerated or fused, and why not the rest. With `pass_name`, as of that pass."""
        from ngtf_viewer.api import questions

        check_names(pass_name=pass_name)
        return cast(ReportResult, questions.report(self._loaded.stopped_at(pass_name, graph), graph).json())

    def why(self, node: str, *, graph: str | None = None) -> WhyResult:
        """Say what became of the nodes that match a name, a layer or a pattern such as "conv*"."""
        from ngtf_viewer.api import questions

        if not isinstance(node, str):
            raise wrong_type("node", node, "the name of a node or a layer, as a str")
        return cast(WhyResult, questions.why(self._loaded, node, graph).json())

    @overload
    def diff(self, *, graph: str | None = None, output: Location | None = None) -> PassesResult: ...

    @overload
    def diff(
        self, *, graph: str | None = None, pass_name: str, output: Location | None = None
    ) -> DiffResult: ...

    @overload
    def diff(
        self,
        after: Any,
        *,
        graph: str | None = None,
        pass_name: str | None = None,
        output: Location | None = None,
    ) -> DiffResult: ...

    def diff(
        self,
        after: Any = None,
        *,
        graph: str | None = None,
        pass_name: str | None = None,
        output: Location | None = None,
    ) -> DiffResult | PassesResult:
        """Say how `after`, a Dump or anything that `load` takes, differs from this dump.

        Without it, say what the pass `pass_name` changed, or what each pass changed.
        With `output`, also draw the difference there, as a picture or a page.
        """
        from ngtf_viewer.api import differences

        check_names(pass_name=pass_name)
        if output is not None:
            check_path("output", output)
        later, is_one_diff = _as_loaded("after", after), after is not None or pass_name is not None
        if is_one_diff or output is not None:
            difference = differences.difference(self._loaded, later, graph, pass_name)
        if output is not None:
            from ngtf_viewer.api.pictures import write_diff

            write_diff(difference, output, [self._loaded, later or self._loaded])
        if not is_one_diff:
            return cast(PassesResult, differences.passes(self._loaded, graph).json())
        return cast(DiffResult, differences.changes(difference).json())

    def node_map(self, *, graph: str | None = None) -> dict[str, str]:
        """Return the cluster of each clustered node, as a scope such as "ngtf_3/"."""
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
        chart: str | None = None,
        source: Location | None = None,
    ) -> None:
        """Write a picture, a chart, a page or a TensorBoard log. By default `output`'s extension chooses.

        The options are those of `ngtf-viewer export`; `path` is the names of two nodes.
        """
        from ngtf_viewer.api.export import export

        check_path("output", output)
        check_names(format=format, pass_name=pass_name, detail=detail, focus=focus, chart=chart)
        if source is not None:
            check_path("source", source)
        is_pair = isinstance(path, tuple | list) and [isinstance(each, str) for each in path] == [True, True]
        if path is not None and not is_pair:
            raise wrong_type("path", path, 'the names of two nodes, such as ("input", "logits")')
        cluster = None if only_cluster is None else str(only_cluster)
        options = ExportOptions(
            graph, pass_name, detail, focus, radius, cluster, path, keep_scopes, chart=chart, source=source
        )
        export(self._loaded, output, format or format_of(output), options)

    def _repr_html_(self) -> str:
        from ngtf_viewer.api.notebook import notebook_html

        return notebook_html(self._loaded)

    def _repr_svg_(self) -> str | None:
        """The picture, for a front end without HTML. Notebooks ask for both, so this must not fail."""
        from ngtf_viewer.api.pictures import picture

        try:
            return picture(self._loaded, "svg", ExportOptions()).decode()
        except NgtfViewerError:
            return None

    def __repr__(self) -> str:
        return f"<Dump {self._loaded.dump.label!r}: {self.producer}, graphs {self.graph_ids}>"


def load(
    source: Any,
    *,
    original: Any = None,
    node_map: Location | Mapping[str, str | int] | None = None,
    cluster_attr: str | None = None,
    signature: str | None = None,
) -> Dump:
    """Load a dump or a graph.

    `source` is the path of a dump folder, an archive or a graph file; or a GraphDef, a tf.Graph, a concrete
    function, a tf.function with an input signature, or a built Keras model; or JAX's `Lowered` or `Compiled`,
    or an HLO module's text. `original`, your own graph from before the compiler saw it, is any of those too.
    `node_map` or `cluster_attr` gives the clusters, and `signature` picks one of a SavedModel's.
    """
    from ngtf_viewer.api.inputs import open_dump

    return Dump(open_dump(source, original, node_map, cluster_attr, signature))


def _as_loaded(argument: str, value: Any) -> "LoadedDump | None":
    from ngtf_viewer.api.inputs import open_dump

    if value is None:
        return None
    return value._loaded if isinstance(value, Dump) else open_dump(value, argument=argument)


def compare(
    a: Tensors,
    b: Tensors | None = None,
    *,
    on: Any = None,
    graph: str | None = None,
    rtol: float = RTOL,
    atol: float = ATOL,
) -> CompareResult:
    """Compare the per-node tensors of two runs, or describe those of one.

    A run is a dump made by `capture --tensors`, a dict from node names to arrays, an .npz file or a folder
    of .npy files. For the last three, `on`, a Dump or anything that `load` takes, gives the order of the
    nodes and their clusters.
    """
    from ngtf_viewer.api import comparing, questions

    runs = {"a": a} if b is None else {"a": a, "b": b}
    for name, run in runs.items():
        if not isinstance(run, Mapping):
            check_path(name, run, "a dict of arrays by node name, or the path of an .npz file or a folder")
    found = comparing.comparison(list(runs.values()), _as_loaded("on", on), graph, rtol, atol)
    for warning in found.warnings:
        warnings.warn(warning, stacklevel=2)
    return cast(CompareResult, questions.tensors(found).json())


def sanitize(
    source: Location, output: Location, *, strip_class: bool = False, strip_weights: bool = False
) -> None:
    """Rewrite a graph file so that TensorFlow can import it."""
    from ngtf_viewer.api.sanitize import file_output, rewrite_files

    check_path("source", source)
    check_path("output", output)
    outputs = file_output(os.fspath(source), os.fspath(output))
    rewrite_files(outputs, warnings.warn, names=True, colocations=strip_class, weights=strip_weights)
