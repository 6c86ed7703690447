"""Finds where each node of an optimised graph stands in the user's: the last ops whose work it does.

Most tensors keep their names. A new one, as in another layout, is placed by its node's op and inputs.
"""

import re
from collections.abc import Callable, Container, Iterator

from ngtf_viewer.loaders.common_ops import is_product_op
from ngtf_viewer.loaders.onnxruntime import ops
from ngtf_viewer.loaders.onnxruntime.dataflow import Dataflow
from ngtf_viewer.loaders.onnxruntime.graph import Makers
from ngtf_viewer.loaders.onnxruntime.inlined import BRANCH_PREFIX
from ngtf_viewer.loaders.onnxruntime.vocabulary import BLOCKED_LAYOUT, COPIES, WIDENED, without_additions
from ngtf_viewer.model import Edge, Node, Role

# The most nodes that one search visits.
_SEARCH_LIMIT = 256


class Anchors:
    """Each optimised node's place in the user's graph. `restore` undoes the renaming of what was inlined."""

    def __init__(self, before: Dataflow, after: list[Node], restore: Callable[[str], str]) -> None:
        self._before, self._after, self._restore = before, {node.name: node for node in after}, restore
        self._makers = Makers(before.order)
        # For each later tensor, the user's node that gives the same values, perhaps in another layout.
        self.values: dict[Edge, str] = {}
        # For each later node, the user's nodes from which its members are traced back.
        self.ends: dict[str, list[str]] = {}
        # The user's nodes that are some later node's end.
        self._placed: set[str] = set()
        # For each `If` that the runtime replaced by one of its branches, that branch's results.
        self.taken_branches: dict[str, list[Edge]] = {}
        # The inputs that a node only prepares for others, in a further output, such as an attention mask.
        self.passed_on: dict[str, list[str]] = {}
        # Each later node, with the op of each node that takes its result.
        self._uses = {(source, node.op) for node in after for source, _ in node.inputs}
        work = [node for node in after if node.role is Role.COMPUTE]
        self._by_tensor_names(after)
        named = {n.name for n in work if Edge(n.name) not in self.values and self._by_node_name(n)}
        for node in reversed(after):
            self._by_outputs(node)
        self._given = set(self.values.values())
        for node in work:
            if node.name in named:
                self._extend(node)
            elif Edge(node.name) not in self.values and node.op not in COPIES:
                if ops.is_composite(node):
                    self._by_closure(node)
                elif node.name not in self.ends and self._by_inputs(node):
                    self._extend(node)
            if node.output_names[1:] and node.name in self.ends:
                self._extend_outputs(node)
        for node in reversed(work):
            self._by_consumer(node)

    def _place(self, node: Node, name: str) -> bool:
        self.ends[node.name], self.values[Edge(node.name)] = [name], name
        self._placed.add(name)
        return True

    def _maker(self, tensor: str) -> Edge | None:
        # The runtime renames a tensor when it puts a quantiser or a cast after it.
        own = BRANCH_PREFIX.sub("", self._restore(tensor.removeprefix(WIDENED))).removesuffix("_pre_q")
        return self._makers.get(tensor) or self._makers.get(own)

    def _by_tensor_names(self, after: list[Node]) -> None:
        named = {
            Edge(node.name, port): maker
            for node in after
            for port, tensor in enumerate(node.output_names)
            if tensor and (maker := self._maker(tensor))
        }
        if any(node.op == "If" for node in self._before.order):
            self._find_taken_branches(named)
        for edge, maker in named.items():
            while maker.port < len(results := self.taken_branches.get(maker.source, ())):
                maker = results[maker.port]
            self.values[edge] = maker.source

    def _find_taken_branches(self, named: dict[Edge, Edge]) -> None:
        nodes, givers = self._before.nodes, {maker.source: edge.source for edge, maker in named.items()}
        inlined = (name for name in self._after if BRANCH_PREFIX.search(name))
        survivors = [*givers, *(without_additions(BRANCH_PREFIX.sub("", name)) for name in inlined)]
        alive = {_subgraph_of(nodes[name]) for name in survivors if name in nodes}
        for node in self._before.order:
            giver = self._after.get(givers.get(node.name, ""))
            if node.op != "If" or not node.inputs or (giver and giver.op == "If" and giver.inputs):
                continue
            results: dict[str, list[Edge]] = {}
            for edge in node.inputs[1:]:
                if edge.source in nodes:
                    results.setdefault(_subgraph_of(nodes[edge.source]), []).append(edge)
            condition, prefix = self._before.constant(node.inputs[0].source), None
            if condition and condition.values:
                prefix = "then_branch" if condition.values[0] else "else_branch"
            elif giver and (found := BRANCH_PREFIX.search(giver.name)):
                prefix = found[1]
            taken = [each for each in results if (each.endswith(prefix) if prefix else each in alive)]
            # A branch that only passes a value on leaves no trace.
            taken = taken or [
                place
                for place, edges in results.items()
                if all(nodes[e.source].op == "Identity" for e in edges)
            ]
            if len(taken) == 1:
                self.taken_branches[node.name] = results[taken[0]]

    def _hinted(self, node: Node) -> Node | None:
        """Return the user's node of the same kind that a node is named after."""
        name = BRANCH_PREFIX.sub("", self._restore(node.name))
        nodes = self._before.nodes
        earlier = nodes.get(name) or nodes.get(without_additions(name, nodes))
        return earlier if earlier and ops.family(earlier.op) == ops.family(node.op) else None

    def _by_node_name(self, node: Node) -> bool:
        if (blocked := BLOCKED_LAYOUT.fullmatch(node.name)) and (maker := self._maker(blocked[1])):
            return self._place(node, maker.source)
        earlier = self._hinted(node)
        # A name such as `Relu_3` may be only a position, which differs between the two graphs.
        is_position = re.fullmatch(rf"(.*/(body|\w+_branch)/)?{re.escape(node.op)}_\d+", node.name)
        return bool(earlier and not is_position and self._place(node, earlier.name))

    def _by_outputs(self, node: Node) -> None:
        """Place a node by the tensors that it gives, unless it only carries them from a new tensor."""
        outputs = (Edge(node.name, port) for port in range(len(node.output_names)))
        given = [self.values[edge] for edge in outputs if edge in self.values]
        if not given:
            return
        if node.op in ops.CARRIERS and node.inputs and node.name not in self.ends:
            is_own = ops.family(self._before.nodes[given[0]].op) == ops.family(node.op) or self._hinted(node)
            source = self._after.get(node.inputs[0].source)
            if not is_own and source and (node.inputs[0] not in self.values or source.name in self.ends):
                if source.name not in self.ends:
                    self.values[node.inputs[0]] = given[0]
                elif source.op not in ops.CARRIERS:
                    self.ends[source.name].append(given[0])
                    self.values[node.inputs[0]] = given[0]
                    self._placed.add(given[0])
                else:
                    self._place(node, given[0])
                return
            if node.op in COPIES:
                return
        self.ends[node.name] = list(dict.fromkeys([*self.ends.get(node.name, ()), *given]))
        self._placed.update(given)

    def sources(self, node: Node) -> list[str]:
        """Return the user's nodes whose values a later node takes, looking through nodes without a place."""
        found, queue, seen = [], list(node.inputs), set(node.inputs)
        for edge in queue:
            source = self._after.get(edge.source)
            if edge in self.values:
                found.append(self.values[edge])
            elif edge.source in self.ends:
                found += self.passed_on.get(edge.source, self.ends[edge.source])
            elif source and source.op not in ("Shape", "Size") and len(queue) < _SEARCH_LIMIT:
                fresh = [each for each in source.inputs if each not in seen]
                seen.update(fresh)
                queue += fresh
        return found

    def _downstream(self, starts: list[str], may_pass: Callable[[Node], bool]) -> Iterator[Node]:
        """Yield the vanished ops after these nodes, each after its inputs, as far as `may_pass` allows."""
        before, queue, seen = self._before, list(starts), set(starts)
        roots = {before.roots[name] for name in starts}
        for name in queue:
            for each in before.consumers.get(name, ())[:_SEARCH_LIMIT]:
                if each.name in seen or each.name in self._placed or len(seen) > _SEARCH_LIMIT:
                    continue
                needs = (source for source, _ in each.inputs if source in before.varying)
                is_served = all(source in seen or before.roots[source] in roots for source in needs)
                if is_served and each.name in before.fusible:
                    seen.add(each.name)
                    yield each
                    if may_pass(each):
                        queue.append(each.name)
                    else:
                        seen.remove(each.name)

    def _by_inputs(self, node: Node) -> bool:
        """Place a node at the one vanished op of its kind that follows its inputs."""
        before, taken, kind = self._before, self.sources(node), ops.family(node.op)

        def is_prelude(each: Node) -> bool:
            if ops.family(each.op) == kind:
                return False
            is_scale = is_product_op(node.op) and each.op in ("Pad", "Mul", "Div")
            return each.op in ops.CARRIERS or is_scale or before.does_nothing(each)

        starts = [name for name in taken if name in before.varying] or taken[:1]
        fitting = [
            each
            for each in self._downstream(starts, is_prelude)
            if ops.family(each.op) == kind and each.attrs.get("to") == node.attrs.get("to")
        ]
        roots, hinted = {before.roots[name] for name in taken}, self._hinted(node)

        def shared_inputs(each: Node) -> int:
            return sum(before.roots.get(edge.source) in roots for edge in each.inputs)

        scores: list[Callable[[Node], int]] = [
            shared_inputs,
            lambda each: all(node.attrs.get(key, value) == value for key, value in each.attrs.items()),
            lambda each: each is hinted,
        ]
        for score in scores:
            best = max(map(score, fitting), default=0)
            fitting = [each for each in fitting if score(each) == best]
        return len({before.twins[each.name] for each in fitting}) == 1 and self._place(node, fitting[0].name)

    def _by_closure(self, node: Node) -> None:
        """Place a composite node at the last vanished op that needs only its inputs and weights."""
        before, taken = self._before, self.sources(node)
        # The ops behind its further outputs are on the way to the first.
        self._placed.difference_update(self.ends.get(node.name, ()))
        own = {before.twins[name] for name in taken}

        def is_within(each: Node) -> bool:
            weights = (source for source, _ in each.inputs if (c := before.constant(source)) and not c.values)
            has_foreign = any(name in self._given and before.twins[name] not in own for name in weights)
            return not has_foreign and (is_product_op(node.op) or not is_product_op(each.op))

        starts = [name for name in taken if name in before.varying]
        depths: dict[str, int] = {}
        for each in filter(is_within, self._downstream(starts, is_within)):
            depth = max((depths.get(edge.source, 0) for edge in each.inputs), default=0)
            depths[each.name] = depth + (each.op not in ops.CARRIERS)
        self._placed.update(self.ends.get(node.name, ()))
        if not (depth := max(depths.values(), default=0)):
            return
        last = [
            name for name in depths if depths[name] == depth and before.nodes[name].op not in ops.CARRIERS
        ]
        if len(last) == 1:
            others = self.ends.get(node.name, [])
            self._place(node, last[0])
            self.ends[node.name] += others
            inside = {last[0]}
            for name in reversed(depths):
                if name in inside:
                    inside.update(edge.source for edge in before.nodes[name].inputs)
            if any(node.output_names[1:]):
                used = {before.roots.get(name) for name in inside}
                self.passed_on[node.name] = [name for name in starts if before.roots[name] not in used]

    def _extend(self, node: Node) -> None:
        """Move a node's end past the vanished ops that a kernel of its kind applies to its result."""
        if len(self.ends[node.name]) > 1:
            return
        before, last = self._before, self._before.nodes[self.ends[node.name][0]]
        kind, activation = ops.family(node.op), ops.activation_of(node)

        def take(kinds: Container[str | None], varying_inputs: int = 1) -> bool:
            nonlocal last
            users = [each for each in before.consumers[last.name] if each.op != "Shape"]
            while len(users) == 1 and (users[0].op == "Identity" or before.does_nothing(users[0])):
                users = before.consumers[users[0].name]
            if len({before.twins[each.name] for each in users}) != 1 or users[0].name in self._placed:
                return False
            user = users[0]
            if user.op not in kinds or sum(e.source in before.varying for e in user.inputs) > varying_inputs:
                return False
            # The op may still be there, with a new tensor of its own.
            if (node.name, user.op) in self._uses and user.op != activation and varying_inputs == 1:
                return False
            last = user
            return True

        if last.op != activation:
            while kind == "Conv" and not BLOCKED_LAYOUT.fullmatch(node.name) and take(ops.AFFINE):
                pass
            if node.op.endswith("Gemm") and last.op == "MatMul":
                take(ops.AFFINE, 2)
            if node.op == "FusedMatMul" and node.attrs.get("alpha", 1) != 1:
                take(("Mul", "Div"))
            if kind == "Conv" and sum(name in before.varying for name in self.sources(node)) > 1:
                take(ops.SUMS, 2)
            take((activation,))
        if node.op.startswith(("QLinear", "QGemm")):
            take(("Relu", "Clip"))
        if node.op not in ops.QUANTISERS:
            take(("QuantizeLinear",))
        self._place(node, last.name)

    def _extend_outputs(self, node: Node) -> None:
        """Move each output of a node such as a split past the vanished quantiser that followed it."""
        own = self._before.roots[self.ends[node.name][0]]
        if self._before.nodes[own].op != node.op or (node.name, "QuantizeLinear") in self._uses:
            return
        for user in self._before.consumers[own]:
            source, port = user.inputs[0]
            is_new = any(not self._maker(tensor) for tensor in node.output_names[port : port + 1])
            if user.op == "QuantizeLinear" and source == own and is_new and user.name not in self._placed:
                self.values[Edge(node.name, port)] = user.name
                self.ends[node.name].append(user.name)
                self._placed.add(user.name)

    def _by_consumer(self, node: Node) -> None:
        """Place the maker of a new tensor by the carrier that takes it, whose own work starts after it."""
        if node.op not in ops.CARRIERS or not node.inputs or node.name not in self.ends:
            return
        source = self._after.get(node.inputs[0].source)
        while source and source.op in ops.CARRIERS and source.inputs and source.name not in self.ends:
            source = self._after.get(source.inputs[0].source)
        if source and source.role is Role.COMPUTE and source.name not in self.ends:
            root = self._before.roots[self.ends[node.name][0]]
            if root not in self._placed and self._before.nodes[root].role is Role.COMPUTE:
                self._place(source, root)


def _subgraph_of(node: Node) -> str:
    return next(iter(node.output_names), "").partition("\0")[2]
