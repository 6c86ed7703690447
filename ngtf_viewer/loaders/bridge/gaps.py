"""Notices that a bridge's run stopped early, or that its files and log are not all of one run."""

import re
from collections.abc import Iterator, Mapping

from ngtf_viewer.files.source import Source
from ngtf_viewer.loaders.bridge import names
from ngtf_viewer.loaders.bridge.log import BridgeLog
from ngtf_viewer.model import CompiledGraph, DumpContents
from ngtf_viewer.words import natural, some

# By graph id and pass.
PassFiles = Mapping[str, Mapping[str, Source]]

_NODE_NAME = re.compile(rb'^node \{\n  name: "([^"\\\n]+)"', re.MULTILINE)


def pass_keys(files: PassFiles) -> list[tuple[str, str]]:
    """Return the pass and graph id of each file, in the order of writing."""
    order = {name: index for index, name in enumerate(names.SNAPSHOTS + names.PASSES)}
    return [
        (name, graph)
        for graph, passes in files.items()
        for name in sorted(passes, key=lambda name: order.get(name, len(order)))
    ]


def is_disabled_beside_passes(log: BridgeLog, files: PassFiles) -> bool:
    did_nothing = not (log.blocks or log.calls.clusters) and all(
        name in names.BEFORE_ANY_WORK for name, _ in log.dumped
    )
    return (
        log.disabled
        and did_nothing
        and any(name not in names.BEFORE_ANY_WORK for name, _ in pass_keys(files))
    )


def find_gaps(dump: DumpContents, log: BridgeLog, files: PassFiles, has_bodies: set[str]) -> Iterator[str]:
    """Yield a message for each gap. `has_bodies` holds the clusters that have a file of their own."""
    yield from _mixed_passes(dump, files)
    if files and log.dumped:
        yield from _log_against_files(dump, log, files)
    if not (dump.failure or dump.disabled):
        # One statement of where the run stopped is enough.
        stop = _early_stop(dump, log, files, has_bodies) or _open_summary(log)
        yield from filter(None, [stop])


def _file_names(keys: list[tuple[str, str]]) -> str:
    return some(f"{name}_{graph}.pbtxt" for name, graph in keys)


def _log_against_files(dump: DumpContents, log: BridgeLog, files: PassFiles) -> Iterator[str]:
    present = pass_keys(files)
    ranks = {names.rank(graph) for _, graph in log.dumped}
    unnamed = [
        (name, graph)
        for name, graph in present
        if (name, graph) not in log.dumped and name in names.PASSES and names.rank(graph) in ranks
    ]
    if unnamed:
        yield f"the log does not mention {_file_names(unnamed)}, so it is cut, or files of two runs are mixed"
    absent = [key for key in log.dumped if key[0] not in files.get(key[1], ()) and key[0] in names.PASSES]
    settled = {compiled.id for compiled in dump.graphs if compiled.settled}
    lost = [
        (name, graph) for name, graph in absent if graph not in settled and name not in names.BEFORE_ANY_WORK
    ]
    if gone := list(dict.fromkeys(graph for _, graph in lost if graph not in files)):
        dump.warn(f"{dump.label}: lacks the files of graph {some(gone)}; `report` on the log alone shows it")
    is_last_missing = absent == list(log.dumped)[-1:] and not log.calls.clusters
    if lost or is_last_missing:
        yield f"the log names {_file_names(lost or absent)}, which the folder lacks"


def _early_stop(dump: DumpContents, log: BridgeLog, files: PassFiles, has_bodies: set[str]) -> str | None:
    written: dict[str, set[str]] = {}
    for name, graph in [*pass_keys(files), *log.dumped]:
        written.setdefault(graph, set()).add(name)
    anywhere = {name for each in written.values() for name in each}
    # Nobody turns on these passes one by one, so the switch for all of them was on.
    if {"captured", "unmarked"} <= anywhere or {"unmarked", "marked"} <= {name for name, _ in log.dumped}:
        anywhere.add("encapsulated")
    reached = {
        graph: max(names.PASSES.index(name) for name in passes if name in names.PASSES)
        for graph, passes in written.items()
        if passes.intersection(names.PASSES)
    }
    graphs = {compiled.id: compiled for compiled in dump.graphs}
    last_of_rank = {names.rank(graph): graph for graph in sorted(reached, key=natural)}
    for graph, position in reached.items():
        missing = [name for name in names.PASSES[position + 1 :] if name in anywhere]
        compiled, is_last = graphs.get(graph), graph in last_of_rank.values()
        if not missing or (position == 0 and (not is_last or _was_skipped(compiled, log))):
            continue
        if compiled and compiled.settled and (not is_last or _has_any(compiled, has_bodies)):
            continue  # The run went on, so the later passes were only deleted.
        return f"graph {graph} stops at `{names.PASSES[position]}`, although `{missing[0]}` should follow"
    return None


def _has_any(compiled: CompiledGraph, clusters: set[str]) -> bool:
    return any(node.cluster in clusters for node in compiled.final.graph)


def _was_skipped(compiled: CompiledGraph | None, log: BridgeLog) -> bool:
    """Whether the bridge skipped a graph, as it does while disabled or if it has rewritten it before."""
    return log.skipped_last or bool(compiled and any(node.encapsulates for node in compiled.final.graph))


def _open_summary(log: BridgeLog) -> str | None:
    if block := log.unfinished_block:
        return "the log stops in its summary of " + (
            f"graph {block.graph_id}" if block.graph_id else "a graph"
        )
    return None


def _mixed_passes(dump: DumpContents, files: PassFiles) -> Iterator[str]:
    """Yield a gap for each graph whose passes have different nodes, and so are from different runs.

    Marking and clustering keep every node. Only the start of each file is read, for speed.
    """
    for compiled in dump.graphs:
        if compiled.final.name not in ("clustered", "declustered"):
            continue
        usable = {each.name for each in compiled.passes} - {compiled.final.name}
        for name, source in files.get(compiled.id, {}).items():
            if name in usable and name in ("unmarked", "marked", "clustered"):
                nodes = [each.decode(errors="replace") for each in _NODE_NAME.findall(source.text_head)]
                strangers = sum(node not in compiled.final.graph.nodes for node in nodes)
                # Some builds replace a few nodes before they mark any.
                if strangers > (len(nodes) // 2 if name == "unmarked" else 0):
                    yield (
                        f"`{name}` and `{compiled.final.name}` of graph {compiled.id} have different nodes, "
                        "so they are from different runs"
                    )
                    break
