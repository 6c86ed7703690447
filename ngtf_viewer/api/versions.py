"""Compares one session of two runs. If their models differ in precision, the outputs decide."""

from collections.abc import Iterator, Sequence

from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.analysis.tensors.compare import Comparison, Output, Pairing
from ngtf_viewer.analysis.tensors.outputs import judge_by_outputs, model_outputs
from ngtf_viewer.analysis.tensors.pairing import partners
from ngtf_viewer.analysis.tensors.quantised import narrow_types, real_values
from ngtf_viewer.analysis.tensors.steps import Run
from ngtf_viewer.loaders.float_lists import float_list
from ngtf_viewer.loaders.recordings import Recording
from ngtf_viewer.model import Graph


class Versions:
    """Two versions of a model, each with its own graph and tensors."""

    def __init__(self, findings: Sequence[Findings], pair: Sequence[Recording], has_tolerance: bool) -> None:
        self._findings, self._pair = findings, pair
        first, second = (
            Run(
                _as_given(each),
                {tensor.name: tensor for tensor in recording.tensors},
                recording.weights,
                {tensor.name: tensor for tensor in recording.rerun},
            )
            for each, recording in zip(findings, pair, strict=True)
        )
        self._runs = first, second
        self._types = [narrow_types(run.graph) for run in self._runs]
        # A tolerance that the user gives is a fair test of float16, though not of integers.
        self.differ_in_precision = bool(
            (self._types[0] ^ self._types[1]) - ({"float16"} if has_tolerance else set())
        )
        # The run whose model is the float one.
        self.exact_side = int(self._types[1] < self._types[0])

    def pairing(self, side: int) -> Pairing:
        ours, theirs = (run.tensors for run in self._runs)

        def comparable(first: str, second: str) -> bool:
            one, other = real_values(ours[first]), real_values(theirs[second])
            return one.shape == other.shape and (one.dtype.kind == "f") == (other.dtype.kind == "f")

        return Pairing(
            partners([list(ours), list(theirs)], self._stages(), comparable), side, self.differ_in_precision
        )

    def _stages(self) -> Iterator[tuple[Graph, Graph]]:
        """Yield the two models as they were given to the runtime, and then as it ran them."""
        (ours, theirs), (first, second) = (run.graph for run in self._runs), self._findings
        yield ours, theirs
        if ours is not first.whole_graph or theirs is not second.whole_graph:
            yield first.whole_graph, second.whole_graph

    def complete(self, found: Comparison, pairing: Pairing) -> None:
        """Add the outputs and, if precision spoils those, the culprits and their cure."""
        rows, reference = {row.name: row for row in found.rows}, self._runs[0]
        for tensor, name in model_outputs(reference.graph).items():
            if tensor in rows:
                found.outputs.append(Output(name, rows[tensor]))
            elif tensor in reference.tensors:
                found.lone_outputs.append(name)
        if not found.is_lossy:
            return
        judge_by_outputs(found, self._runs, pairing.partners, self.exact_side)
        narrow = 1 - self.exact_side
        found.has_rerun = bool(self._runs[narrow].rerun)
        if found.blame and (nodes := [node for each in found.blame.worst for node in each.cure]):
            unique = list({node.name: node for node in nodes}.values())
            model = self._pair[self.exact_side].onnx_file
            found.float_list = float_list(unique, model, self._runs[narrow].graph, self._types[narrow])


def _as_given(findings: Findings) -> Graph:
    original = findings.original
    return original if original and any(node.output_names for node in original) else findings.whole_graph
