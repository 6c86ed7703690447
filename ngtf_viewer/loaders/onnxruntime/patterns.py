"""Infers what each of the runtime's nodes took in, from its name and op alone.

This is for a session without its optimised model. Each rule is a rewrite that the runtime is known to make.
"""

from collections.abc import Container, Mapping

from ngtf_viewer.loaders.common_ops import is_product_op
from ngtf_viewer.loaders.onnxruntime import ops
from ngtf_viewer.loaders.onnxruntime.account import Placed
from ngtf_viewer.loaders.onnxruntime.dataflow import Dataflow
from ngtf_viewer.model import Node, Role

_SCALES = ("Mul", "Div")


def is_explained(placed: Placed, anchor: Node) -> bool:
    """Whether some rule makes a node of this op that is named after `anchor`."""
    if ops.family(placed.op) == ops.family(anchor.op) or anchor.role is not Role.COMPUTE:
        return True
    return "_nchwc" in placed.name or ops.is_composite_op(placed.op) or is_product_op(placed.op)


class Patterns:
    """Assigns the user's ops to the runtime's nodes, by rules.

    `anchors` has the listed node that is named after each of the user's. If the list is complete, the user's
    other ops have vanished. Otherwise they may be in a partition.
    """

    def __init__(self, flow: Dataflow, anchors: Mapping[str, Placed], is_complete: bool) -> None:
        self._flow, self._anchors, self._is_complete = flow, anchors, is_complete
        # For each of the user's ops, the anchor of the one node that does its work.
        self.owners = {name: name for name in anchors}
        # For each anchor, the ops that it does as other nodes may too.
        self.copied: dict[str, list[Node]] = {}
        self._last = {name: flow.nodes[name] for name in anchors}
        self._first = dict(self._last)
        for step in (self._take_own_ops, self._take_sum, self._take_ending, self._take_operands):
            for anchor, placed in anchors.items():
                step(anchor, placed)
        for anchor, placed in anchors.items():
            if is_complete and placed.name != anchor and ops.is_composite_op(placed.op):
                self._take_all_before(anchor)

    def has_unexplained(self) -> bool:
        """Whether an op vanished that no node is known to do, and that the model needs."""
        flow = self._flow
        done = {*self.owners, *(each.name for copies in self.copied.values() for each in copies)}
        twins = {flow.twins[name] for name in done}
        gone = (n for n in flow.order if n.name in flow.varying and flow.twins[n.name] not in twins)
        return any(
            node.role is Role.COMPUTE and node.op not in ops.MAY_DO_NOTHING and not flow.does_nothing(node)
            for node in gone
        )

    def _is_free(self, node: Node) -> bool:
        return node.role is Role.COMPUTE and node.name not in self.owners and node.name in self._flow.fusible

    def _sources(self, node: Node) -> list[Node]:
        return [self._flow.nodes[source] for source, _ in node.inputs if source in self._flow.nodes]

    def _users(self, node: Node) -> list[Node]:
        return [each for each in self._flow.consumers[node.name] if each.op != "Shape"]

    def _has_one_operand(self, node: Node) -> bool:
        return sum(source in self._flow.varying for source, _ in node.inputs) < 2

    def _follow(self, anchor: str, kinds: Container[str], is_unary: bool = True) -> bool:
        """Give a node the only op that takes its result, if that is of one of these kinds."""
        users = self._users(self._last[anchor])
        if len(users) != 1 or not self._is_free(users[0]) or users[0].op not in kinds:
            return False
        if is_unary and not self._has_one_operand(users[0]):
            return False
        self.owners[users[0].name], self._last[anchor] = anchor, users[0]
        return True

    def _take_own_ops(self, anchor: str, placed: Placed) -> None:
        """Take the ops that the node's name or op vouches for."""
        node = self._flow.nodes[anchor]
        if "_nchwc" in placed.name and not ("_bn_nchwc" in placed.name or "_mul_nchwc" in placed.name):
            # It is named after its output, which may be that of an activation or a folded op.
            chain = [node]
            while chain[-1].op != placed.op and not is_product_op(chain[-1].op):
                before = [each for each in self._sources(chain[-1]) if each.name in self._flow.varying]
                if len(before) != 1 or not self._is_free(before[0]):
                    break
                chain += before
            if chain[-1].op == placed.op:
                self.owners.update((each.name, anchor) for each in chain)
                self._first[anchor] = chain[-1]
        elif placed.op in ("Conv", "FusedConv", "NhwcFusedConv"):
            while self._follow(anchor, ops.AFFINE):
                pass
        elif node.op == "MatMulInteger" != placed.op and self._follow(anchor, ("Cast",)):
            if self._follow(anchor, ("Mul",), is_unary=False):
                scales = filter(self._is_free, self._sources(self._last[anchor]))
                self.owners.update((each.name, anchor) for each in scales if each.op == "Mul")
                self._follow(anchor, ("Add",))
        elif "MatMulAddFusion" in placed.name and placed.name != anchor:
            self._follow(anchor, ops.SUMS, is_unary=False)
        elif "LayerNorm" in placed.op and "Simplified" not in placed.op and node.op == "Mul":
            self._follow(anchor, ops.SUMS)
        elif node.op == placed.op == "Div" and self._is_complete:
            numerator = self._flow.constant(node.inputs[0].source) if node.inputs else None
            if numerator and numerator.values == (1,):
                self._follow(anchor, ("Mul",), is_unary=False)

    def _take_sum(self, anchor: str, placed: Placed) -> None:
        """Give a convolution the sum that follows it.

        A sum of two convolutions goes into the one that gives its first operand.
        """

        def can_sum(node: Node) -> bool:
            owner = self._anchors.get(self.owners.get(node.name, ""))
            is_fusing = owner and (owner.op == "FusedConv" or (owner.op == "Conv" and "_nchwc" in owner.name))
            return bool(is_fusing) and node.op not in ops.ACTIVATIONS and len(self._users(node)) == 1

        last = self._last[anchor]
        operands = self._sources(self._users(last)[0]) if can_sum(last) else []
        # In the blocked layout it takes only what the CPU made. Any other operand may be in a partition.
        is_apart = "_nchwc" in placed.name and any(each.name not in self.owners for each in operands)
        if next(filter(can_sum, operands), None) is last and (self._is_complete or not is_apart):
            self._follow(anchor, ops.SUMS, is_unary=False)

    def _take_ending(self, anchor: str, placed: Placed) -> None:
        if "MatMulScaleFusion" in placed.name and placed.name != anchor:
            self._follow(anchor, _SCALES)
        is_fusing = placed.op in ("FusedConv", "FusedGemm", "NhwcFusedConv") or (
            placed.op == "Conv" and "_nchwc" in placed.name
        )
        if is_fusing and self._last[anchor].op not in ops.ACTIVATIONS:
            self._follow(anchor, ops.ACTIVATIONS)
        if placed.op.startswith(("QLinear", "QGemm")) and placed.op != self._flow.nodes[anchor].op:
            self._follow(anchor, ("Relu", "Clip"))
            self._follow(anchor, ("QuantizeLinear",))

    def _take_operands(self, anchor: str, placed: Placed) -> None:
        """Take the ops that prepare the node's inputs."""
        first, kinds = self._first[anchor], set[str]()
        # A quantised kernel skips its quantisers even if they stay for other nodes.
        certain = {"DequantizeLinear"} if placed.op.startswith(("QLinear", "QGemm")) else set()
        if placed.op == "MatMulIntegerToFloat" and first.op == "MatMul":
            certain = {"DequantizeLinear"}
        if placed.op == "DynamicQuantizeMatMul":
            certain = {"DynamicQuantizeLinear"}
        if (
            placed.op.removeprefix("Nhwc") == first.op
            and placed.op not in ops.QUANTISERS
            and self._is_complete
        ):
            is_bare = any(
                each.op == "DequantizeLinear" and self._is_free(each) for each in self._sources(first)
            )
            if is_bare and self._follow(anchor, ("QuantizeLinear",)):
                kinds.add("DequantizeLinear")
        if self._is_complete and first.op in ("Conv", "MaxPool", "AveragePool"):
            kinds.add("Pad")
        if self._is_complete and placed.op == "FusedMatMul" != first.op:
            kinds.update(["Transpose"] * ("TransposeFusion" in placed.name))
            kinds.update(_SCALES * ("ScaleFusion" in placed.name))
        queue = [first]
        for node in queue:
            for source in {each.name: each for each in self._sources(node)}.values():
                is_gone = source.op in kinds and self._is_free(source) and self._has_one_operand(source)
                if is_gone or (node is first and first.op != placed.op and source.op in certain):
                    if self._is_free(source) and len({n.name for n in self._users(source)}) < 2:
                        self.owners[source.name] = anchor
                    elif self.owners.get(source.name) != anchor:
                        self.copied.setdefault(anchor, []).append(source)
                    queue.append(source)

    def _take_all_before(self, anchor: str) -> None:
        """Give a composite, which is named after its last op, the vanished ops that feed only it."""
        queue = [self._flow.nodes[anchor]]
        for node in queue:
            for source in filter(self._is_free, self._sources(node)):
                if all(self.owners.get(each.name) == anchor for each in self._users(source)):
                    self.owners[source.name] = anchor
                    queue.append(source)
