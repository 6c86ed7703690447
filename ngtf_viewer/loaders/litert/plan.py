"""Works out which operators each delegate took, by applying them in turn as the interpreter does.

A log counts nodes and names types of op. A placement is kept only if it gives the log's counts.
"""

from collections.abc import Iterator, Sequence, Set
from itertools import chain, compress, product, zip_longest
from typing import NamedTuple

from ngtf_viewer.analysis.placement.waves import clusters_in_waves
from ngtf_viewer.analysis.traversal import reachable
from ngtf_viewer.formats.tflite.model import Subgraph
from ngtf_viewer.loaders.litert.log_forms import EDGE_TPU, FLEX, GPU, NPU
from ngtf_viewer.loaders.litert.remarks import is_flex
from ngtf_viewer.loaders.litert.run_log import Delegation
from ngtf_viewer.loaders.litert.times import Row
from ngtf_viewer.model import Edge, Node

# The custom op that a compiler leaves in a model for each of its partitions.
PRECOMPILED = {EDGE_TPU: "edgetpu-custom-op", NPU: "DISPATCH_OP"}
# How many operators to visit in all while trying which ones of a type were refused.
_MOST_WORK = 100_000


class Partition(NamedTuple):
    backend: str
    # The positions of its operators.
    members: list[int]
    is_inferred: bool


class Plan:
    """The interpreter's nodes in running order. Operators have their positions, and partitions follow."""

    def __init__(self, subgraph: Subgraph) -> None:
        self._subgraph, self._writers = subgraph, subgraph.writers()
        self.order = list(range(len(subgraph.operators)))
        self.partitions: list[Partition] = []
        # For each operator, the node that runs it.
        self._owners = list(self.order)
        # The operators that a delegate would have taken, had they been in its largest partitions.
        self.dropped: set[int] = set()
        # The operators that widen float16 weights, which the GPU reads without them.
        self.widening = {
            at
            for at, each in enumerate(subgraph.operators)
            if each.op == "DEQUANTIZE" and each.inputs[:1] > (-1,)
            if (stored := subgraph.tensors[each.inputs[0]]).has_data and stored.dtype.name == "float16"
        }

    @property
    def left(self) -> list[int]:
        """The operators that no delegate has taken."""
        return [at for at in self.order if at < len(self._owners)]

    def apply(self, turn: Delegation, rows: Sequence[Row] = (), on_host: Set[int] | None = None) -> bool:
        """Apply one delegate's turn, or return False if what it took is unknown.

        `on_host` is from a table with these `rows`.
        """
        if turn.total not in (None, len(self.order)):
            return False
        for taken, is_inferred in self._candidates(turn, rows, on_host):
            if turn.taken in (None, len(taken)) and taken.isdisjoint(on_host or ()):
                self._replace(taken, turn.backend, is_inferred)
                return True
        return False

    def _candidates(
        self, turn: Delegation, rows: Sequence[Row], on_host: Set[int] | None
    ) -> Iterator[tuple[set[int], bool]]:
        operators, left = self._subgraph.operators, self.left
        if turn.is_all or turn.taken == 0:
            yield (
                set(self.order if turn.is_all else ()),
                turn.is_all and turn.taken is None and not turn.parts,
            )
        if turn.backend == FLEX:
            yield {at for at in left if is_flex(operators[at])}, False
        if compiled := {at for at in left if operators[at].op == PRECOMPILED.get(turn.backend)}:
            yield compiled, False
        # The table's rows of this delegate and of those that come after it.
        done = {None, FLEX, *(each.backend for each in self.partitions)}
        later = [row for row in rows if row.backend not in done]
        own = [row for row in later if row.backend == turn.backend]
        if on_host is not None and own == later:
            yield {at for at in left if not is_flex(operators[at])} - on_host, False
        # Without a count to confirm it, all that comes before a partition's outputs must be known.
        elif on_host is not None and own and (turn.taken or own == later[: len(own)]):
            yield from ((each, False) for each in [self._upstream_of(own, on_host)] if each)
        if turn.taken is None:
            return
        if turn.takes_first:
            yield set(self.order[: turn.taken]), True
        elif turn.refusals and turn.backend != EDGE_TPU:
            yield from ((each, True) for each in self._by_refusals(turn, on_host or set()))

    def _by_refusals(self, turn: Delegation, on_host: Set[int]) -> Iterator[set[int]]:
        """Yield the sets of operators that a delegate may have taken, given the refusals that it logged.

        A refusal that is about operands may apply to only some operators of its type.
        """
        operators = self._subgraph.operators
        by_type: dict[str, list[int]] = {}
        # Float16 weights are refused without words.
        explained = {operators[at].op for at in self.widening}
        refused = {
            at for at in self.left if at in turn.refusals or (turn.backend == GPU and at in self.widening)
        }
        for at in self.left:
            words = list(filter(None, turn.refusals.get(operators[at].op, ())))
            if any(map(is_unknown_op, words)):
                refused.add(at)
            elif (
                at not in refused
                and operators[at].op in turn.refusals
                and (words or operators[at].op not in explained)
            ):
                by_type.setdefault(operators[at].op, []).append(at)
        doubtful = list(chain.from_iterable(by_type.values()))
        accepted = set(self.left) - refused - set(doubtful)
        # Unless told otherwise, the GPU takes one partition.
        most = turn.parts or (1 if turn.backend == GPU else None)
        fitting = {self._largest(accepted, turn.taken, most)} - {frozenset()}
        if not fitting and len(doubtful) < 20 and 2 ** len(doubtful) * len(self.order) <= _MOST_WORK:
            for choice in product((False, True), repeat=len(doubtful)):
                more = set(compress(doubtful, choice))
                if more.isdisjoint(on_host) and not any(map(more.issuperset, by_type.values())):
                    fitting.add(self._largest(accepted | more, turn.taken, most))
            fitting.discard(frozenset())
        if not (fitting or doubtful):
            fitting = {self._largest(accepted, turn.taken, None)} - {frozenset()}
        if len(fitting) == 1:
            self.dropped = accepted - (taken := set(fitting.pop()))
            yield taken

    def _largest(self, accepted: Set[int], count: int | None, most: int | None) -> frozenset[int]:
        """Return the largest partitions, if some number of them up to `most` has `count` nodes."""
        taken: set[int] = set()
        for wave in sorted(self._waves(accepted), key=len, reverse=True)[:most]:
            taken.update(wave)
            if len(taken) == count:
                return frozenset(taken)
        return frozenset()

    def _upstream_of(self, rows: Sequence[Row], on_host: Set[int]) -> set[int]:
        """Return the operators behind the rows' outputs, back to those that the host ran."""
        free, names = set(self.left) - on_host, {name for row in rows for name in row.outputs}
        ends = [at for tensor, at in self._writers.items() if self._subgraph.tensors[tensor].name in names]
        if len(ends) != len(names):
            return set()
        return set(reachable(free.intersection(ends), lambda at: free.intersection(self._sources(at))))

    def _sources(self, node: int) -> set[int]:
        count = len(self._owners)
        members = [node] if node < count else self.partitions[node - count].members
        read = (tensor for at in members for tensor in self._subgraph.operators[at].inputs)
        return {self._owners[self._writers[tensor]] for tensor in read if tensor in self._writers} - {node}

    def _waves(self, accepted: Set[int]) -> list[list[int]]:
        nodes = [Node(str(at), "", tuple(Edge(str(each)) for each in self._sources(at))) for at in self.order]
        return [list(map(int, wave)) for wave in clusters_in_waves(nodes, set(map(str, accepted)))]

    def _replace(self, taken: Set[int], backend: str, is_inferred: bool) -> None:
        count, own, others = len(self._owners), self._waves(taken), self._waves(set(self.order) - taken)
        made = []
        for wave in own:
            inner = (self.partitions[at - count].members if at >= count else [at] for at in wave)
            members = sorted(chain.from_iterable(inner))
            made.append([count + len(self.partitions)])
            self.partitions.append(Partition(backend, members, is_inferred))
            for at in members:
                self._owners[at] = made[-1][0]
        turns = (made, others) if taken & set(self.order[:1]) else (others, made)
        self.order = [at for pair in zip_longest(*turns, fillvalue=()) for wave in pair for at in wave]

    def running(self) -> list[Partition]:
        """Return the partitions in the order in which they run."""
        return [self.partitions[at - len(self._owners)] for at in self.order if at >= len(self._owners)]


def is_unknown_op(words: str) -> bool:
    """Whether a refusal is of the op itself, whatever its operands."""
    known = ("Operation is not supported", "Operation not supported", "Not supported op", "nsupported operat")
    return any(each in words for each in known)
