"""Finds the nodes of the TensorFlow graph that each operator was made from."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable
from functools import partial

from ngtf_viewer.analysis.opening.passes import open_graph
from ngtf_viewer.analysis.opening.serving import serving_part
from ngtf_viewer.analysis.traversal import reachable, topological
from ngtf_viewer.formats.graphdef.node_rows import parse_input
from ngtf_viewer.formats.tflite.model import ModelFile, Subgraph
from ngtf_viewer.loaders.common_ops import is_product_op
from ngtf_viewer.loaders.litert.graph import ACTIVATION, ModelGraph, has_bias
from ngtf_viewer.loaders.litert.kinds import CONTRACTION_KINDS, REARRANGING, kinds_of, plain
from ngtf_viewer.loaders.litert.leftovers import fold_weights, has_lost_work
from ngtf_viewer.loaders.litert.names import CONTRACTIONS, CONVERSIONS, listed_names, shared_start
from ngtf_viewer.model import ARGUMENT, Evidence, Graph, Node, Role, Shape, Signature, TensorSpec

_PASSING_ON = (Role.PLUMBING, Role.CONTROL_FLOW)
_FOLDED_INTO_WEIGHTS = ("biasadd", "add", "sub", "mul", "fusedbatchnorm")
# Ops that a later convolution, product or sum can take in.
_FOLDED_INTO_READER = (*_FOLDED_INTO_WEIGHTS, "realdiv", "neg", "pad", "spacetobatchnd")
# How many unnamed nodes may lie between two operators' nodes.
_MOST_BETWEEN = 64
# The converter reorders a few ops. With a larger share of edges that do not fit, the names are not its own.
_MOST_UNFITTING = 0.3


def add_origins(original: Graph, model: ModelFile, built: ModelGraph) -> None:
    """Give `origins` to each subgraph's operators, and `fused_ops` to those that have several."""
    opened, operators = open_graph(original, lambda warning: None), built.operators
    for node in (node for node in built.graph if node.role is Role.INPUT):
        # An input has its signature's key as its name, but its tensor is named after the placeholder.
        fed = opened.nodes.get(parse_input(node.output_names[0]).source)
        if fed and fed.role is Role.INPUT and fed.name != node.name:
            node.origins = (fed.name,)

    def callees(index: int) -> list[int]:
        return [at for operator in model.subgraphs[index].operators for at in operator.calls]

    for entry, name in ({0: None} | {each.subgraph: each.name for each in model.signatures}).items():
        chosen = [each for each in opened.signatures if each.name == name] or opened.signatures
        part = serving_part(
            opened, next(iter(chosen), None) or _ends_as_signature(model.subgraphs[entry], opened)
        )
        indices = list(filter(operators.__contains__, reachable([entry], callees)))
        for index in indices:
            found = _Finder(part, model.subgraphs[index], operators[index]).run()
            for at, (node, members) in enumerate(zip(operators[index], found, strict=True)):
                node.origins = tuple(each.name for each in members)
                node.fused_ops = tuple(each.op for each in members) if _is_fusion(members) else None
                products = [each for each in members if is_product_op(each.op)]
                # A product may have the name of the layer before it, whose last op it took in.
                if products and products[0].scope != node.scope and members[0].label == node.label:
                    node.short_name = products[0].label
                elif members and node.name == f"{node.op}_{at}":
                    is_part = len(members) == 1 and plain(members[0].op) not in kinds_of(node.op)
                    node.short_name = members[0].label + f"/{node.op}" * is_part
        done = {name for index in indices for node in operators[index] for name in node.origins}
        if has_lost_work(part, done):
            built.graph.fusion_evidence = Evidence.PARTIAL
        if not any(node.role is Role.VARIABLE for node in built.graph):
            fold_weights(part, done, operators[entry], built.graph)


def _is_fusion(members: list[Node]) -> bool:
    """Whether an operator's nodes count as a fusion. Parallel reshapes that the converter merged do not."""
    names = {node.name for node in members}
    is_chain = any(edge.source in names for node in members for edge in node.inputs)
    return len(members) > 1 and (is_chain or any(plain(node.op) not in REARRANGING for node in members))


def _ends_as_signature(subgraph: Subgraph, original: Graph) -> Signature | None:
    """Return the part that was converted, found from the nodes that the subgraph's outputs are named after.

    For a Keras model the converter is given a graph that holds the model twice, and no signature.
    """
    edges = tuple(parse_input(subgraph.tensors[at].name) for at in subgraph.outputs)
    if not edges or any(edge.source not in original.nodes for edge in edges):
        return None
    return Signature("", (), (TensorSpec("", None, Shape(None), edges),))


def _value_numbers(order: list[Node], varying: Collection[str]) -> dict[str, int]:
    """Give one number to the nodes that apply one op to the same values. The converter may merge those."""
    numbers: dict[Hashable, int] = {}
    found: dict[str, int] = {}
    for node in order:
        inputs = [(found.get(source, source), port) for source, port in node.inputs if source in varying]
        # Products of one value differ in their weights.
        is_own = not inputs or plain(node.op) in CONTRACTION_KINDS
        found[node.name] = numbers.setdefault(node.name if is_own else (node.op, *inputs), len(numbers))
    return found


class _Finder:
    """Finds each operator's TensorFlow nodes.

    Tensors' names propose each operator's nodes, and the two graphs' edges confirm and complete those.
    """

    def __init__(self, original: Graph, subgraph: Subgraph, nodes: list[Node]) -> None:
        self._original, self._subgraph, self._nodes = original, subgraph, nodes
        self._readers = original.consumers()
        self._inputs = [node.name for node in original if node.role is Role.INPUT]
        # What does not depend on an input is folded into weights, though tensors are named after it too.
        self._varying = reachable(self._inputs, lambda name: (node.name for node in self._readers[name]))
        order = topological(original)
        self._values = _value_numbers(order, self._varying)
        ops = [node for node in order if node.role in (Role.COMPUTE, Role.CONTROL_FLOW)]
        self._order = {node.name: at for at, node in enumerate(ops)}
        self._by_label: dict[str, list[Node]] = {}
        for node in original:
            self._by_label.setdefault(node.label, []).append(node)
        self._claimed: set[str] = set()
        # For each operator, the operators whose results it reads, seen through conversions.
        self._writers: list[list[int]] = []
        writers = subgraph.writers()
        for at, operator in enumerate(subgraph.operators):
            direct = [writers[each] for each in operator.inputs if writers.get(each, at) < at]
            behind = (self._writers[w] if nodes[w].op in CONVERSIONS else [w] for w in direct)
            self._writers.append(list(dict.fromkeys(each for some in behind for each in some)))

    def run(self) -> list[list[Node]]:
        members = self._confirmed(self._by_names())
        self._release_moved(members)
        self._claim(members)
        self._trace_unnamed(members)
        for at, own in enumerate(members):
            before, after = partial(self._unnamed_before, at, members), partial(self._unnamed_bias, at)
            for complete in (self._unnamed_within, before, after):
                own += complete(own)
                self._claimed.update(node.name for node in own)
            own.sort(key=lambda node: self._order[node.name])
        return members

    def _claim(self, members: Iterable[list[Node]]) -> None:
        self._claimed = {node.name for each in members for node in each}

    def _confirmed(self, members: list[list[Node]]) -> list[list[Node]]:
        """Drop the names that fit no edge of their operator, and all names if many do not fit."""
        self._claim(members)
        misplaced = self._misplaced_products(members)
        fitting, unfitting = Counter[int](), Counter(misplaced)
        for at, own in enumerate(members):
            behind = {self._values[name] for name in self._behind(own, self._claimed)}
            # A loop's inputs lie behind its whole body.
            for writer in self._writers[at] if own and own[-1].role is Role.COMPUTE else ():
                if members[writer]:
                    fits = any(self._values[node.name] in behind for node in members[writer])
                    (fitting if fits else unfitting).update((at, writer))
        if unfitting.total() > _MOST_UNFITTING * (fitting + unfitting).total():
            return [[] for _ in members]
        refuted = misplaced | {at for at, count in unfitting.items() if count > 1 and not fitting[at]}
        return [[] if at in refuted else own for at, own in enumerate(members)]

    def _misplaced_products(self, members: list[list[Node]]) -> set[int]:
        """Return the operators named after a convolution or product that none of them can compute."""
        owners: dict[str, list[int]] = {}
        for at, own in enumerate(members):
            for node in own:
                if plain(node.op) in CONTRACTION_KINDS:
                    owners.setdefault(node.name, []).append(at)
        wrong = (ats for ats in owners.values() if not any(is_product_op(self._nodes[at].op) for at in ats))
        return {at for ats in wrong for at in ats}

    def _unnamed_within(self, own: list[Node]) -> list[Node]:
        """Return the nodes that join an operator's nodes into one result, which is all that it has."""
        grown = {node.name: node for node in own}
        while len(grown) < _MOST_BETWEEN:
            ends = [name for name in grown if any(each.name not in grown for each in self._readers[name])]
            if len(ends) < 2:
                return list(grown.values())[len(own) :]
            onward = [n for n in self._next_ops(ends) if n.name not in grown and self._reads_only(n, grown)]
            if not onward:
                break
            first = min(onward, key=lambda node: self._order[node.name])
            grown[first.name] = first
        return []

    def _unnamed_bias(self, at: int, own: list[Node]) -> list[Node]:
        """Return the sum after an operator's product. The converter names no bias that is all zero."""
        operator = self._nodes[at]
        last = max(own, key=lambda node: self._order[node.name], default=None)
        if not (last and plain(last.op) in CONTRACTION_KINDS and operator.op in CONTRACTIONS):
            return []
        readers = self._readers[last.name]
        if len(readers) != 1 or readers[0].name in self._claimed or not has_bias(operator):
            return []
        (bias,), kind = readers, plain(readers[0].op)
        is_bias = kind == "biasadd" or (kind == "add" and bias.scope == last.scope)
        return [bias] if is_bias and self._count_varying(bias) == 1 else []

    def _reads_only(self, node: Node, names: Collection[str]) -> bool:
        return all(source in names for source, _ in node.data_inputs() if source in self._varying)

    def _behind(self, nodes: list[Node], stops: Collection[str]) -> dict[str, None]:
        """Return these nodes, and the varying ones upstream as far as the first `stops`."""
        found, graph = dict.fromkeys(node.name for node in nodes), self._original.nodes
        queue = list(nodes)
        for node in queue:
            for source, _ in node.data_inputs():
                if source in self._varying and source not in found:
                    found[source] = None
                    if source not in stops and len(queue) < _MOST_BETWEEN and graph[source].op != ARGUMENT:
                        queue.append(graph[source])
        return found

    def _unnamed_before(self, at: int, members: list[list[Node]], own: list[Node]) -> list[Node]:
        """Return the nodes that an operator took in, though the converter left them out of its name."""
        op, graph = self._nodes[at].op, self._original.nodes
        if op not in (*CONTRACTIONS, "ADD", "MUL", "SUB"):
            return []
        found: list[Node] = []
        # A sum or product of two results has no constant to fold anything into.
        foldable = _FOLDED_INTO_READER if op in CONTRACTIONS or len(self._writers[at]) < 2 else ("neg",)
        needs_product = op in CONTRACTIONS and not any(plain(n.op) in CONTRACTION_KINDS for n in own)
        # A node whose twin is a writer's was merged with that twin, and so were those before it.
        written = {self._values[node.name] for writer in self._writers[at] for node in members[writer]}
        between = self._behind(own, self._claimed)
        twins = [
            graph[name] for name in between if name not in self._claimed and self._values[name] in written
        ]
        merged = self._behind(twins, self._claimed)
        for name in between:
            kind = plain(graph[name].op)
            is_free = name not in self._claimed and name not in merged and name in self._order
            if is_free and needs_product and kind in CONTRACTION_KINDS:
                needs_product = False
                found.append(graph[name])
            elif is_free and kind in foldable and self._count_varying(graph[name]) == 1:
                found.append(graph[name])
        # An unnamed writer may have done that work instead.
        return found if all(members[writer] for writer in self._writers[at]) else []

    def _count_varying(self, node: Node) -> int:
        return sum(edge.source in self._varying for edge in node.data_inputs())

    def _trace_unnamed(self, members: list[list[Node]]) -> None:
        """Trace each operator whose tensor lost its name, if all that it reads is traced."""
        from_input, is_lost = set(self._subgraph.inputs), [False] * len(members)
        # For each operator, the last nodes that are known to lie on the way to its result.
        reached: list[list[str]] = []
        for at, (operator, node) in enumerate(zip(self._subgraph.operators, self._nodes, strict=True)):
            before = [name for writer in self._writers[at] for name in reached[writer]]
            if not from_input.isdisjoint(operator.inputs):
                before += self._inputs
                from_input.update(operator.outputs if operator.op in CONVERSIONS else ())
            is_lost[at] = not members[at] and any(is_lost[writer] for writer in self._writers[at])
            if not (members[at] or is_lost[at]) and node.role is Role.COMPUTE and node.op not in CONVERSIONS:
                members[at] = self._by_structure(node, before) or self._lowered_last(at, members)
                self._claimed.update(each.name for each in members[at])
                # The converter adds reshapes of its own.
                is_lost[at] = not members[at] and bool(before) and node.op != "RESHAPE"
            reached.append([each.name for each in members[at]] or ([] if is_lost[at] else [*{*before}]))

    def _lowered_last(self, at: int, members: list[list[Node]]) -> list[Node]:
        """Trace an output's operator to the last op, if the operator before it does only a part of that."""
        writers = self._writers[at]
        if len(writers) != 1 or len(own := members[writers[0]]) != 1 or self._next_ops([own[0].name]):
            return []
        is_part = plain(own[0].op) not in kinds_of(self._nodes[writers[0]].op)
        is_output = set(self._subgraph.operators[at].outputs) <= set(self._subgraph.outputs)
        return list(own) if is_part and is_output and plain(self._nodes[at].op) not in REARRANGING else []

    def _named(self, name: str, op: str | None) -> Node | None:
        """Return the one node that a tensor is named after, or None.

        The converter adds digits to a name that is taken, so add_11 may be add_1. `op` helps to tell.
        """
        name = self._original.vocabulary.without_wrappers(name)
        cuts = range(min(3, len(name) - len(name.rstrip("0123456789"))) + 1 if op else 1)
        found = [self._by_label.get(name[: len(name) - cut], []) for cut in cuts]
        fitting = [each for each in found if each and op and plain(each[0].op) in kinds_of(op)]
        best = next(filter(None, fitting + found), [])
        return best[0] if len(best) == 1 else None

    def _by_names(self) -> list[list[Node]]:
        claims: dict[str, dict[int, int]] = {}
        for at, operator in enumerate(self._subgraph.operators):
            names = [] if operator.op in CONVERSIONS else listed_names(operator, self._subgraph)
            for name in names:
                node = self._named(name, operator.op if name == names[-1] else None)
                if not node or node.name not in self._order:
                    continue
                # The converter names its helpers for a loop after the loop.
                if node.role is Role.CONTROL_FLOW and plain(node.op) not in kinds_of(operator.op):
                    continue
                # A loop's counter depends on no input, but is an operator all the same.
                if node.name in self._varying or (
                    len(names) == 1 and plain(node.op) in kinds_of(operator.op)
                ):
                    claims.setdefault(node.name, {})[at] = shared_start(node.label, names[0])
        members: list[list[Node]] = [[] for _ in self._nodes]
        has_contraction: set[int] = set()
        for name in sorted(claims, key=self._order.__getitem__):
            node, owners = self._original.nodes[name], claims[name]
            # A constant that layers share brings all their names to each of them.
            if plain(node.op) in CONTRACTION_KINDS:
                owners = {at: score for at, score in owners.items() if at not in has_contraction}
            # A reshape that a sum was moved past has the sum's name too, but cannot do its work.
            if plain(node.op) in _FOLDED_INTO_WEIGHTS:
                computing = {
                    at: n for at, n in owners.items() if plain(self._nodes[at].op) not in REARRANGING
                }
                owners = computing or owners
            closest = [at for at, score in owners.items() if score == max(owners.values())]
            for at in closest:
                members[at].append(node)
            if plain(node.op) in CONTRACTION_KINDS:
                has_contraction.update(closest)
        # When the converter moves a reshape, the ops that it passes inherit the names of earlier ones.
        done: set[str] = set()
        for at, own in enumerate(members):
            kinds = kinds_of(self._nodes[at].op)
            # A scaling that several products read is folded into each of them.
            read = {edge.source for node in own if is_product_op(node.op) for edge in node.inputs}
            read -= {node.name for writer in self._writers[at] for node in members[writer]}
            folded = {
                node.name for node in own if node.name in read and plain(node.op) in _FOLDED_INTO_READER
            }
            members[at] = [
                n for n in own if n.name not in done or n.name in folded or plain(n.op) in kinds
            ] or own
            done.update(node.name for node in own)
        return members

    def _release_moved(self, members: list[list[Node]]) -> None:
        """Take a node from an operator that the converter moved it past, as the next operator does it."""
        for at, own in enumerate(members):
            moved = {node.name for node in own if plain(node.op) in kinds_of(self._nodes[at].op)}
            for writer in self._writers[at]:
                earlier, kinds = members[writer], kinds_of(self._nodes[writer].op)
                names = {node.name for node in earlier}
                members[writer] = [
                    node
                    for node in earlier
                    if node.name not in moved
                    or plain(node.op) in kinds
                    or any(edge.source in names for edge in node.inputs)
                ] or earlier

    def _next_ops(self, names: list[str]) -> list[Node]:
        """Return the unclaimed ops that read these nodes, directly or through plumbing or control flow."""

        def plumbing(name: str) -> list[str]:
            return [node.name for node in self._readers[name] if node.role in _PASSING_ON]

        found = {node.name: node for name in reachable(names, plumbing) for node in self._readers[name]}
        return [
            node for name, node in found.items() if node.role is Role.COMPUTE and name not in self._claimed
        ]

    def _by_structure(self, operator: Node, before: list[str]) -> list[Node]:
        """Trace an operator whose tensor lost its name, if just one op of its kind comes next."""
        kinds = kinds_of(operator.op)
        droppable = {*_FOLDED_INTO_READER, *REARRANGING}.difference(kinds)

        def dropped(name: str) -> list[str]:
            """The ops that the converter may have dropped or folded on the way to this one."""
            return [node.name for node in self._next_ops([name]) if plain(node.op) in droppable]

        following = self._next_ops(list(reachable(before, dropped)))
        members = [node for node in following if plain(node.op) in kinds]
        if len(members) != 1:
            return []
        while len(onward := self._next_ops([members[-1].name])) == 1 and onward[0] not in members:
            if operator.op in CONTRACTIONS and has_bias(operator):
                onward = self._reshape_and_bias(onward[0], members) or onward
            kind = plain(onward[-1].op)
            if kind == plain(str(operator.attrs.get(ACTIVATION))):
                return members + onward
            varying = self._count_varying(onward[-1])
            if operator.op not in CONTRACTIONS or kind not in _FOLDED_INTO_WEIGHTS or varying > 1:
                break
            if kind != "mul" and not has_bias(operator):
                break
            members += onward
        return members

    def _reshape_and_bias(self, node: Node, members: list[Node]) -> list[Node]:
        """Return a reshape and the bias sum after it, if they follow a lone product.

        Keras reshapes a product of more than two dimensions before it adds the bias.
        """
        is_after_product = plain(node.op) == "reshape" and len(members) == 1
        following = self._next_ops([node.name]) if is_after_product else []
        return [node, *following] if [plain(each.op) for each in following] == ["biasadd"] else []
