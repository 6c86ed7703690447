"""Compares one session of two runs. If their models differ in precision, the outputs decide."""

from collections.abc import Sequence

from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.analysis.tensors.compare import Comparison, Output, Pairing
from ngtf_viewer.analysis.tensors.narrow_pairs import settled
from ngtf_viewer.analysis.tensors.outputs import judge_by_outputs, model_outputs
from ngtf_viewer.analysis.tensors.pairing import partners
from ngtf_viewer.analysis.tensors.quantised import narrow_types, real_values
from ngtf_viewer.analysis.tensors.steps import Run
from ngtf_viewer.loaders.float_lists import float_list
from ngtf_viewer.loaders.onnxruntime.qoperator import as_float_ops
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
                requantises=recording.onnx_file is not None,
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
        graphs, tensors = [run.graph for run in self._runs], [dict(run.tensors) for run in self._runs]
        narrow, made_up = 1 - self.exact_side, dict[str, str]()
        if self.differ_in_precision:
            graphs[narrow], made_up = as_float_ops(graphs[narrow])
            own = tensors[narrow]
            own |= {name: own[real] for name, real in made_up.items() if real in own}

        def comparable(first: str, second: str) -> bool:
            one, other = real_values(tensors[0][first]), real_values(tensors[1][second])
            return one.shape == other.shape and (one.dtype.kind == "f") == (other.dtype.kind == "f")

        # First the models as they were given to the runtime, and then as it ran them.
        stages, ran = [(graphs[0], graphs[1])], [each.whole_graph for each in self._findings]
        if any(run.graph is not graph for run, graph in zip(self._runs, ran, strict=True)):
            stages.append((ran[0], ran[1]))
        found = partners([list(each) for each in tensors], stages, comparable)
        if self.differ_in_precision:
            exact = self._runs[self.exact_side]
            found = self._turned(settled(exact, self._runs[narrow], self._turned(found), made_up))
        return Pairing(found, side, self.differ_in_precision)

    def _turned(self, pairs: dict[str, str]) -> dict[str, str]:
        """Turn pairs round if the float model is the second."""
        return {b: a for a, b in pairs.items()} if self.exact_side else pairs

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
            pairs = self._turned(dict(pairing.partners))
            found.float_list = float_list(unique, model, self._runs[narrow].graph, self._types[narrow], pairs)


def _as_given(findings: Findings) -> Graph:
    original = findings.original
    return original if original and any(node.output_names for node in original) else findings.whole_graph
