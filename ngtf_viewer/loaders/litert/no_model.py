"""A log, or an interpreter's list of operators, without the model that it is about."""

from ngtf_viewer.files.source import Source
from ngtf_viewer.formats.graphdef.containers import looks_like_graph
from ngtf_viewer.loaders.litert.ending import failure_of
from ngtf_viewer.loaders.litert.graph import VOCABULARY
from ngtf_viewer.loaders.litert.log import read_logs
from ngtf_viewer.loaders.litert.logged import add_times, counts_of, log_remarks, summarised
from ngtf_viewer.loaders.litert.matching import Account
from ngtf_viewer.loaders.litert.names import name_in
from ngtf_viewer.loaders.litert.partitions import is_operator_list, listed_subgraph
from ngtf_viewer.loaders.litert.run_log import RunLog
from ngtf_viewer.loaders.producer import LoadContext
from ngtf_viewer.model import (
    CompiledGraph,
    DumpContents,
    Evidence,
    Graph,
    HostReason,
    Node,
    Reason,
)
from ngtf_viewer.words import UniqueNames


def dump_without_model(files: list[Source], context: LoadContext) -> DumpContents | None:
    if listing := next(filter(is_operator_list, files), None):
        from ngtf_viewer.loaders.litert.interpreter import Interpreters

        context.warn(f"{context.label}: has no model, which would add names, types, shapes and quantisation")
        interpreters = Interpreters(context)
        interpreters.add_listed(listed_subgraph(listing), listing)
        return interpreters.dump()
    logs = [] if any(map(looks_like_graph, files)) else read_logs(files)
    accounts = [each for log in logs for each in _accounts(log)]
    if not accounts:
        return None
    if any(each.table and not each.table.is_whole for each in accounts):
        context.leave_out(f"{context.label}: the table of times is cut, so it is left out")
    dump = context.dump("litert", [_graph(str(number), each) for number, each in enumerate(accounts)])
    dump.failure = failure_of(logs, files, [])
    dump.switches = {"model": "the .tflite file in one folder with the log"}
    return dump


def _accounts(log: RunLog) -> list[Account]:
    """Return an account for each subgraph that a delegate had a turn on. An app's repeats count once."""
    distinct = {
        repr([(e.backend, e.subgraph, e.taken, e.total, e.failure) for e in c]): c for c in log.chains
    }
    found = [Account(log, chain) for chain in distinct.values()] or [Account(log)]
    # A loop's row includes the time of its body, which has a table too.
    index = min(log.tables, default=0)
    own = [each for each in found if all(turn.subgraph in (None, index) for turn in each.turns)]
    if log.tables and not own:
        found += (own := [Account(log)])
    if log.tables:
        own[0].table = log.tables[index]
    return found


def _graph(id: str, account: Account) -> CompiledGraph:
    """Build a graph of the operators that a table of times shows on the host."""
    names, nodes = UniqueNames(), list[Node]()
    positions: list[int | None] = []
    for at, row in enumerate(account.table.rows if account.table else ()):
        positions.append(None if row.backend else len(nodes))
        if not row.backend:
            name = (
                name_in(next(iter(row.outputs), ""))
                or f"{row.op}_{at if row.position is None else row.position}"
            )
            nodes.append(Node(names.claim(name), row.op))
    compiled = CompiledGraph.of_one_pass(id, "log", Graph({n.name: n for n in nodes}, vocabulary=VOCABULARY))
    compiled.placement_evidence, compiled.not_loaded = Evidence.PARTIAL, account.not_loaded
    compiled.remarks, compiled.has_final_ops = log_remarks(account, nodes), False
    compiled.unanswered = {"which operators each delegate took": "model"}
    reasons = {node.name: HostReason(Reason.UNKNOWN, detail="not taken by a delegate") for node in nodes}
    compiled.log = summarised(account, reasons, "The dump has no model.")
    compiled.log.counts = counts_of(account)
    add_times(compiled, account, positions, nodes, [])
    return compiled
