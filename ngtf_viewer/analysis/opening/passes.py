"""The one opened form of each pass, which every command shares."""

from ngtf_viewer.analysis.opening.calls import open_calls
from ngtf_viewer.analysis.opening.clusters import open_clusters
from ngtf_viewer.analysis.opening.written import WrittenGraph, find_stand_ins, with_closed_clusters
from ngtf_viewer.errors import Warn
from ngtf_viewer.model import DumpContents, Graph, Pass, Role


def open_graph(graph: Graph, warn: Warn) -> Graph:
    """Return the graph flat and labelled, with its clusters and calls opened. A flat one is not copied."""
    return _with_calls_opened(open_clusters(graph), warn)


def _with_calls_opened(flat: Graph, warn: Warn) -> Graph:
    wrapper, names = flat.vocabulary.call_wrapper, "\n".join(flat.nodes)
    if wrapper and any(mark in names for mark in flat.vocabulary.wrapper_marks):
        # A graph that was frozen or optimised has its calls inlined already, but still has their names.
        for node in flat:
            if "/" in node.name and node.short_name is None and wrapper.search(node.name):
                node.short_name = wrapper.sub("", node.name)
    opened = open_calls(flat, warn)
    opened.vocabulary.restore_scopes(opened)
    return opened


def _has_clusters_to_open(graph: Graph) -> bool:
    launcher, bodies = Role.LAUNCHER, graph.bodies
    nodes = (node for part in graph.with_functions() for node in part)
    return any(node.role is launcher or (node.encapsulates and node.cluster in bodies) for node in nodes)


class OpenedPasses:
    """Opens each pass once. Several graphs of a dump may share one original."""

    def __init__(self, dump: DumpContents) -> None:
        self._dump = dump
        # By the identity of the graph as it was read, which equal passes may share.
        self._graphs: dict[int, tuple[Graph, Graph]] = {}
        self._written: dict[int, WrittenGraph] = {}

    def get(self, pass_: Pass) -> Graph:
        graph = pass_.graph
        if id(graph) not in self._graphs:
            self._graphs[id(graph)] = graph, open_graph(graph, self._dump.warn)
        return self._graphs[id(graph)][1]

    def as_written(self, pass_: Pass) -> WrittenGraph | None:
        """Return the pass with its clusters closed, or None if opening them changes nothing."""
        graph = pass_.graph
        if not graph.once(_has_clusters_to_open):
            return None
        if id(graph) not in self._written:
            written = _with_calls_opened(with_closed_clusters(graph), self._dump.warn)
            self._written[id(graph)] = WrittenGraph(written, find_stand_ins(written, self.get(pass_)))
        return self._written[id(graph)]

    def try_get(self, pass_: Pass | None) -> Graph | None:
        """Return the opened pass, or None if there is no pass or it is damaged. Damage gets a warning."""
        return self.get(pass_) if pass_ and pass_.try_graph(self._dump.leave_out) else None
