"""Puts what a log says into a graph: its placement, the delegates' words, and the times."""

from collections import Counter
from collections.abc import Iterator

from ngtf_viewer.formats.tflite.model import ModelFile, Subgraph
from ngtf_viewer.loaders.litert.log_forms import FLEX, GPU, ON_CPU, XNNPACK, Kind
from ngtf_viewer.loaders.litert.matching import Account, account_of, host_positions
from ngtf_viewer.loaders.litert.names import COMPOSITE
from ngtf_viewer.loaders.litert.partitions import place
from ngtf_viewer.loaders.litert.plan import PRECOMPILED, Partition, Plan, is_unknown_op
from ngtf_viewer.loaders.litert.run_log import Delegation, RunLog
from ngtf_viewer.loaders.litert.times import Row
from ngtf_viewer.model import (
    Basis,
    ClusterFacts,
    ClusteringRules,
    CompiledGraph,
    Evidence,
    HostReason,
    Kernel,
    Node,
    PlacementLog,
    Ran,
    Reason,
    Remark,
    StatedCount,
    Timing,
)
from ngtf_viewer.words import UniqueNames, duration, plural

_ONE_PARTITION = ClusteringRules(1, frozenset(), {}, max_clusters=1, in_waves=True)
_DROPPED = HostReason(
    Reason.CLUSTER_DROPPED, True, "outside the largest partitions, which the delegate takes"
)
_AFTER_REFUSAL = HostReason(
    Reason.CLUSTER_DROPPED, detail="after the first refused operator, where this old delegate stops"
)
_WIDENING = HostReason(Reason.FEED_OR_FETCH, detail="widens float16 weights, which the GPU reads as they are")


def counts_of(account: Account) -> list[StatedCount]:
    table = account.table
    timed = {row.backend for row in table.rows} if table and table.is_whole else set()
    return [
        StatedCount(
            e.backend, e.taken, e.total, e.parts if e.taken != 0 else None, e.is_all or timed == {e.backend}
        )
        for e in account.standing
        if e.taken is not None or e.parts or e.is_all or e.backend in timed
    ]


def log_remarks(account: Account, nodes: list[Node]) -> list[Remark]:
    """Repeat the log, with the operators that each line may be about."""
    backends = {each.backend for each in account.turns}
    topic = f"The {min(backends)} delegate's log" if len(backends) == 1 else "The runtime's log"
    return [Remark(topic, text, names) for text, names in _log_lines(account, nodes)]


def _log_lines(account: Account, nodes: list[Node]) -> Iterator[tuple[str, tuple[str, ...]]]:
    log = account.log
    if account.out_of > 1:
        yield f"the log sets this model up {account.out_of:,} times; one of the last is shown", ()
    for turn in account.turns:
        if turn.taken is not None:
            share = f"{turn.taken:,}" + (f" of {turn.total:,}" if turn.total else "")
            text = f"{share} operators were given to {'the GPU' if turn.backend == GPU else turn.backend}"
            text += f", in {plural(turn.parts, 'partition')}" if turn.parts and turn.taken else ""
            yield text + (", but then the delegate failed" if turn.failure else ""), ()
        for what, said in turn.refusals.items():
            # Another delegate's partition is no loss.
            if not str(what).startswith("DELEGATE"):
                names = tuple(node.name for at, node in enumerate(nodes) if what in (at, node.op))
                subject = what if isinstance(what, str) else f"operator {what}"
                yield f"{turn.backend} refused {subject}: {_joined(said)}", names
    yield from ((note, ()) for note in log.notes)
    if log.mean_run_us is not None:
        first = "" if log.first_run_us is None else f"; the first took {duration(log.first_run_us)}"
        runs = f" over {plural(log.runs, 'run')}" if log.runs else ""
        yield f"the benchmark measured {duration(log.mean_run_us)} a run{runs}{first}", ()


def body_remarks(logs: list[RunLog], model: ModelFile, entry: int) -> list[Remark]:
    """Say what the delegates took of the loops, branches and composites that a signature calls."""
    taken, totals = Counter[str](), Counter[str]()
    for index in sorted(model.called_by(entry)) if any(log.delegations for log in logs) else ():
        account = account_of(logs, model, index)
        for turn in account.standing if account else ():
            taken[turn.backend] += turn.taken or 0
            totals[turn.backend] += turn.total or 0
    texts = (f"{backend} took {n:,} of {totals[backend]:,} nodes" for backend, n in taken.items() if n)
    return [
        Remark("Inside loops, branches and composites", f"{e} of the bodies that it logged") for e in texts
    ]


def may_inline(account: Account) -> bool:
    """A CompiledModel puts a refused composite's body in its place, and applies the delegates again."""
    return account.log.is_compiled_model and any(COMPOSITE in each.refusals for each in account.standing)


def _joined(said: list[str]) -> str:
    return "; ".join(filter(None, said)) or "no reason given"


def _plan(account: Account, subgraph: Subgraph) -> Plan | None:
    """Replay the delegates' turns, or return None unless the log tells what each one that counts took."""
    table, plan, turns = account.table, Plan(subgraph), account.standing
    rows = table.rows if table and table.is_whole else []
    on_host = {at for at in host_positions(table, subgraph) if at is not None} if table and rows else None
    for turn in turns:
        if PRECOMPILED.get(turn.backend) in {each.op for each in subgraph.operators}:
            turn = Delegation(turn.backend)
        # Beside an accelerator, what XNNPACK takes is on the CPU either way.
        is_needed = turn.backend not in ON_CPU or not account.has_accelerator
        if not plan.apply(turn, rows, on_host) and is_needed:
            return None
    return None if may_inline(account) or not (rows or turns or account.not_loaded) else plan


def place_by_log(compiled: CompiledGraph, account: Account, subgraph: Subgraph, nodes: list[Node]) -> None:
    """Place the operators, or as few as the log shows."""
    plan, counts = _plan(account, subgraph), counts_of(account)
    if not plan:
        positions = host_positions(account.table, subgraph) if account.table else []
        timed = {nodes[at].name: HostReason(Reason.UNKNOWN) for at in positions if at is not None}
        compiled.log = summarised(account, timed, "The log does not tell which.")
        compiled.placement_evidence = Evidence.PARTIAL
        _add_refusals(compiled.log, account, nodes, None)
        add_times(compiled, account, positions, nodes, [])
    else:
        hosts = ON_CPU if account.has_accelerator else (FLEX,)
        partitions = [each for each in plan.running() if each.backend not in hosts]
        compiled.log = place(subgraph, nodes, [each.members for each in partitions])
        compiled.placement_evidence = Evidence.FULL
        has_run = bool(account.table) or account.log.mean_run_us is not None
        for id, each in enumerate(partitions):
            facts = compiled.clusters[str(id)] = ClusterFacts(
                each.backend, Ran.YES if has_run else Ran.UNKNOWN
            )
            facts.basis = Basis.INFERRED if each.is_inferred else Basis.STATED
        if any(each.takes_first for each in account.standing):
            compiled.rules = _ONE_PARTITION._replace(is_simulated=False)
        elif len(partitions) == 1 and partitions[0].backend == GPU:
            compiled.rules = _ONE_PARTITION
        if account.not_loaded and not partitions:
            compiled.log = PlacementLog()
        else:
            _add_refusals(compiled.log, account, nodes, plan)
        positions = host_positions(account.table, subgraph) if account.table else []
        add_times(compiled, account, positions, nodes, partitions)
    compiled.log.counts = [] if account.not_loaded else counts


def add_to_listed(compiled: CompiledGraph, account: Account, subgraph: Subgraph, nodes: list[Node]) -> None:
    """Add the log's reasons and times to a placement that the interpreter listed."""
    if compiled.log:
        _add_refusals(compiled.log, account, nodes, None)
    members = {id: [at for at, node in enumerate(nodes) if node.cluster == id] for id in compiled.clusters}
    plan = _plan(account, subgraph)
    logged = {tuple(each.members): each for each in (plan.running() if plan else ())}
    partitions = [logged[own] for own in map(tuple, members.values()) if own in logged]
    for id, own in members.items():
        if tuple(own) in logged:
            compiled.clusters[id].backend = logged[tuple(own)].backend
    if account.table and len(partitions) == len(members):
        add_times(compiled, account, host_positions(account.table, subgraph), nodes, partitions)


def summarised(account: Account, reasons: dict[str, HostReason], ending: str) -> PlacementLog:
    """Say what a log shows that does not place every operator. `reasons` has the host's rows of its table."""
    found, table = PlacementLog(node_reasons=reasons), account.table
    texts = [str(each) for each in counts_of(account) if each.backend != FLEX]
    if not table and any(each.told_by == {Kind.KERNELS} for each in account.standing):
        texts = [each.replace("part of", "part or all of") for each in texts]
    texts = ["; then ".join(texts)] if texts else []
    if table and table.is_whole and not table.is_cumulative:
        texts += [f"{plural(len(reasons), 'operator')} ran outside any delegate"] * bool(reasons)
        hosts = ON_CPU if account.has_accelerator else (FLEX,)
        rows = [row for row in table.rows if row.backend and row.backend not in hosts]
        found.partitions = None if any(row.is_inner for row in rows) else len(rows)
    ending = "It may have taken more once the composites were inlined." if may_inline(account) else ending
    found.summary = (
        f"{'. '.join(texts)}. {ending}" if texts else "The log does not tell what the delegates took."
    )
    return found


def _add_refusals(log: PlacementLog, account: Account, nodes: list[Node], plan: Plan | None) -> None:
    turns = [each for each in account.standing if each.backend not in ON_CPU or not account.has_accelerator]
    for at, node in enumerate(nodes):
        if node.cluster is not None:
            continue
        said = [words for each in turns for key in (at, node.op) for words in each.refusals.get(key, ())]
        is_unknown = any(map(is_unknown_op, said))
        if plan and at in plan.widening and any(each.backend == GPU and each.taken for each in turns):
            log.node_reasons[node.name] = _WIDENING
        elif plan and at in plan.dropped and node.name in log.node_reasons and not any(said):
            log.node_reasons[node.name] = _DROPPED
        elif said and (node.name in log.node_reasons or (is_unknown and len(turns) == 1)):
            # Words about operands may be about another operator of the type.
            is_alone = any(at in each.refusals for each in turns) or sum(n.op == node.op for n in nodes) == 1
            code = Reason.UNSUPPORTED_OP if is_unknown or node.op == COMPOSITE else Reason.FAILED_CONFIRMATION
            words = _joined(said) if any(said) else "refused with no reason given"
            log.node_reasons[node.name] = HostReason(code, not (is_unknown or is_alone), words)
        elif node.name in log.node_reasons and any(each.takes_first and each.refusals for each in turns):
            log.node_reasons[node.name] = _AFTER_REFUSAL


def add_times(
    compiled: CompiledGraph,
    account: Account,
    positions: list[int | None],
    nodes: list[Node],
    partitions: list[Partition],
) -> None:
    """Set times from the log's table.

    `positions` has the node of each host row, and `partitions` are the graph's clusters.
    """
    table, log = account.table, account.log
    if not table or not table.is_whole:
        return
    compiled.time_evidence = Evidence.FULL
    runs = log.runs or 1 if table.runs is None else table.runs
    first = (log.first_run_us or table.first_run_us) if runs else None
    compiled.timing = Timing(runs, first)
    # Each delegate's rows, in stretches that no other row interrupts. A delegate's own node is one.
    stretches: dict[str, list[list[Row]]] = {}
    before = None
    for row, at in zip(table.rows, positions, strict=True):
        if at is not None:
            nodes[at].time_us = row.time_us
        elif row.is_inner and before and before.is_inner:
            stretches[XNNPACK][-1].append(row)
        else:
            stretches.setdefault(row.backend or row.op, []).append([row])
        before = row
    names = UniqueNames({node.name for node in nodes})
    for backend, groups in stretches.items():
        ids = [str(id) for id, each in enumerate(partitions) if each.backend == backend]
        # XNNPACK's kernels of one name and place share a row, even across partitions.
        is_matched = len(ids) == len(groups) and (not ids[1:] or all(r.calls == 1 for g in groups for r in g))
        for number, rows in enumerate(groups):
            id = ids[number] if is_matched else None
            kernels = [Kernel(names.claim(row.op), row.op, id, (), row.time_us) for row in rows]
            if id is not None:
                compiled.clusters[id].time_us = sum(row.time_us for row in rows)
            if id is None or rows[0].is_inner:
                compiled.loose_kernels += [each._replace(cluster=id) for each in kernels]
            else:
                members = tuple(nodes[at].name for at in partitions[int(id)].members)
                compiled.clusters[id].kernels = [kernels[0]._replace(origins=members)]
                compiled.clusters[id].kernel_evidence = Evidence.PARTIAL
    for facts, each in zip(compiled.clusters.values(), partitions, strict=True):
        # The table does not show how a partition's time divides among its operators.
        if len(each.members) > 1 or not facts.kernels:
            facts.partly_timed = {nodes[at].name for at in each.members}
