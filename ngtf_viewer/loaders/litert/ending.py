"""The error in which a log ends, and where in the model that is."""

from contextlib import suppress

from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.files.source import Source
from ngtf_viewer.loaders.failure_log import failure_in
from ngtf_viewer.loaders.litert.log import read_logs
from ngtf_viewer.loaders.litert.log_forms import backend_of_node
from ngtf_viewer.loaders.litert.run_log import RunLog
from ngtf_viewer.loaders.litert.session import read_session
from ngtf_viewer.model import CompiledGraph, DumpContents, Failure, Node, Ran


def judge_caught_error(dump: DumpContents, files: list[Source]) -> list[tuple[str, str]]:
    """Judge an error that a captured script printed before it ended well.

    If an interpreter did run, return the error to be quoted. Otherwise it becomes the dump's failure.
    """
    if dump.failure or not dump.record or not (failure := failure_of(read_logs(files), files, [])):
        return []
    for file in (each for each in files if each.basename == "session.json"):
        with suppress(NgtfViewerError):  # The loader has reported it.
            if read_session(file).ran is Ran.YES:
                return [("the log", failure.message)]
    dump.failure = failure
    return []


def failure_of(
    logs: list[RunLog], files: list[Source], graphs: list[tuple[CompiledGraph, list[Node]]]
) -> Failure | None:
    """Return the error that ends the last log, with its node or cluster if only one fits.

    Each graph comes with its operators' nodes.
    """
    if not (stop := logs[-1].stop if logs else None):
        return None
    if not stop.is_final:
        # The app may still have died of the exception, which starts with whatever was logged first.
        crash = failure_in(files)
        return Failure(stop.message) if crash and "apply" in crash.message else None
    backend, places = backend_of_node(stop.op), []
    for compiled, nodes in graphs if stop.number is not None else ():
        at = stop.number or 0
        if at < len(nodes) and nodes[at].op == stop.op:
            places.append(Failure(stop.message, node=nodes[at].name))
        # A delegate's nodes are numbered after the model's, in running order.
        ids = [id for id, each in compiled.clusters.items() if backend and each.backend == backend]
        if len(ids) == len(compiled.clusters) and 0 <= at - len(nodes) < len(ids):
            places.append(Failure(stop.message, ids[at - len(nodes)]))
    return places[0] if len(places) == len(graphs) == 1 else Failure(stop.message)
