"""Finds the part of a log that is about one subgraph. An app may load several models, several times."""

from dataclasses import dataclass, field, replace

from ngtf_viewer.formats.tflite.model import ModelFile, Subgraph
from ngtf_viewer.loaders.litert.log_forms import FLEX, ON_CPU, XNNPACK
from ngtf_viewer.loaders.litert.plan import PRECOMPILED, Plan
from ngtf_viewer.loaders.litert.run_log import Delegation, RunLog
from ngtf_viewer.loaders.litert.times import Table
from ngtf_viewer.model import NotLoaded


@dataclass
class Account:
    """What one log says of one subgraph."""

    log: RunLog
    # The delegates, in the order in which they were applied.
    turns: list[Delegation] = field(default_factory=list)
    table: Table | None = None
    # How many accounts in the logs fit the subgraph, of which this is the one that is shown.
    out_of: int = 1

    @property
    def not_loaded(self) -> list[NotLoaded]:
        failed = {each.backend: each.failure for each in self.turns if each.failure}
        return list((self.log.not_loaded | failed).values())

    @property
    def standing(self) -> list[Delegation]:
        """The delegates' turns that are in effect at the end.

        A failure undoes the earlier delegates too. A table may show some that logged nothing.
        """
        last = max((at for at, each in enumerate(self.turns) if each.failure), default=-1)
        turns = self.turns[last + 1 :]
        rows = sorted(
            self.table.rows if self.table else (), key=lambda row: (row.is_inner, row.position or 0)
        )
        timed = list(dict.fromkeys(filter(None, (row.backend for row in rows))))
        silent = [each for each in timed if all(turn.backend != each for turn in turns)]
        # A vendor's delegate may give its kernel another name than it logs under.
        renamed = [each for each in silent if each not in ON_CPU]
        turns = [
            replace(each, backend=renamed.pop(0))
            if renamed and each.backend not in timed and each.taken != 0
            else each
            for each in turns
        ]
        turns += [Delegation(each) for each in timed if all(turn.backend != each for turn in turns)]
        if self.table and self.table.is_whole:
            turns = [_with_table(each, self.table) for each in turns]
        return sorted(turns, key=lambda each: each.backend != FLEX or each.total is not None)

    @property
    def tells_placement(self) -> bool:
        """Whether the log says anything about placement.

        Flex alone does not: it only runs TensorFlow's ops.
        """
        backends = {each.backend for each in self.turns} | self.log.not_loaded.keys()
        return bool(self.table) or bool(backends - {FLEX})

    @property
    def has_accelerator(self) -> bool:
        """Whether a delegate was asked for that does not run on the CPU."""
        backends = [each.backend for each in (*self.turns, *self.standing)] + list(self.log.not_loaded)
        return not set(backends) <= set(ON_CPU)


def _with_table(turn: Delegation, table: Table) -> Delegation:
    """Return the turn with its number of partitions taken from the table.

    Each partition has a row, unless XNNPACK times its kernels instead.
    """
    parts = sum(row.backend == turn.backend and not row.is_inner for row in table.rows)
    return replace(turn, parts=parts or turn.parts)


def account_of(logs: list[RunLog], model: ModelFile, index: int) -> Account | None:
    """Return the last account that fits a subgraph. In one process, prefer one with an accelerator."""
    subgraph = model.subgraphs[index]
    names = {each.name for each in model.signatures if each.subgraph == index}
    others = {each.name for each in model.signatures} - names
    found: list[Account] = []
    for log in (log for log in logs if log.signature not in others):
        own = [Account(log, chain) for chain in _own_chains(log, model, index)]
        own.sort(
            key=lambda each: (each.turns[0].start, each.has_accelerator, each.turns[0].total is not None)
        )
        table = log.tables.get(0 if log.signature in names and index not in log.tables else index)
        if table and (table.is_cumulative or index in log.tables) and _table_fits(table, subgraph):
            own = own or [Account(log)]
            own[-1].table = table
        is_about_any = not (log.tables or any(each.backend != FLEX for each in log.delegations))
        if not own and (is_about_any or log.not_loaded) and (index == 0 or log.signature in names):
            own = [Account(log)]
        found += own
    if found:
        # Java's exception repeats what the delegate logged.
        found[-1].out_of = max(1, sum(not each.not_loaded for each in found))
    return found[-1] if found else None


def _own_chains(log: RunLog, model: ModelFile, index: int) -> list[list[Delegation]]:
    subgraph, every = model.subgraphs[index], log.chains
    fitting = [at for at, chain in enumerate(every) if _fits(chain, subgraph, index)]
    # Old releases do not name the subgraph. Those of one size come in the model's order.
    alike = [at for at, each in enumerate(model.subgraphs) if len(each.operators) == len(subgraph.operators)]
    if len(alike) > 1 and all(each.subgraph is None for at in fitting for each in every[at]):
        fitting = fitting[alike.index(index) :: len(alike)]
    found = []
    for at in fitting:
        chain = _after_flex(every[at], subgraph)
        # A failure on any other subgraph undoes the delegate on this one too.
        for later in every[at + 1 : at + len(model.subgraphs) - index]:
            is_same_model = any(_fits(later, each, n) for n, each in enumerate(model.subgraphs) if n > index)
            failed = {each.backend: each.failure for each in later if each.failure and is_same_model}
            chain = [replace(each, failure=each.failure or failed.get(each.backend)) for each in chain]
        found.append(chain)
    return found


def _after_flex(chain: list[Delegation], subgraph: Subgraph) -> list[Delegation]:
    """Flex logs only its first turn in a process, so add that turn if the next delegate's counts show it."""
    first, plan = chain[0], Plan(subgraph)
    if first.backend == FLEX or not plan.apply(Delegation(FLEX)) or not plan.partitions:
        return chain
    has_met_flex = any("Flex" in op and op.startswith("DELEGATE") for op in map(str, first.refusals))
    is_shorter = first.total == len(plan.order) != len(subgraph.operators)
    return (
        [Delegation(FLEX), *chain]
        if first.total == len(plan.order) and (has_met_flex or is_shorter)
        else chain
    )


def _fits(chain: list[Delegation], subgraph: Subgraph, index: int) -> bool:
    count, ops = len(subgraph.operators), {each.op for each in subgraph.operators}
    first = chain[0]
    if {each.subgraph for each in chain} - {None, index}:
        return False
    # A compiler's log counts the operators that it replaced, which the compiled model no longer has.
    if PRECOMPILED.get(first.backend) in ops and first.taken:
        return first.total is None or first.total - first.taken < count
    refused = {op for each in chain for op in each.refusals if not str(op).startswith("DELEGATE")}
    if not refused <= ops | set(range(count)):
        return False
    if first.total is None:
        return index == 0 and (first.taken or 0) <= count
    return first.total == count or len(_after_flex(chain, subgraph)) > len(chain)


def host_positions(table: Table, subgraph: Subgraph) -> list[int | None]:
    """Return the operator that each row times, or None for a delegate's row or one that fits no operator."""
    operators = subgraph.operators
    by_output = {subgraph.tensors[tensor].name: at for tensor, at in subgraph.writers().items()}
    found: list[int | None] = []
    for row in table.rows:
        at = by_output.get(next(iter(row.outputs), "\0")) if row.position is None else row.position
        fits = at is not None and at < len(operators) and operators[at].op == row.op and not row.is_inner
        found.append(at if fits else None)
    return found


def _table_fits(table: Table, subgraph: Subgraph) -> bool:
    count, positions = len(subgraph.operators), host_positions(table, subgraph)
    pairs = list(zip(table.rows, positions, strict=True))
    if any(at is None and not row.backend for row, at in pairs):
        return False
    nodes = [
        row.position for row, at in pairs if at is None and row.position is not None and not row.is_inner
    ]
    if any(row.backend == XNNPACK and row.is_inner for row in table.rows):
        return min(nodes, default=count) >= count
    if all(at is not None for at in positions):
        return len(set(positions)) == count or not table.is_whole
    return min(nodes, default=count) == count or not table.is_whole
