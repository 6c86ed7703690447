"""Records the tensors of a LiteRT interpreter's first call.

The script's interpreter is only read. A second one, which keeps every tensor, gets the same inputs and runs
the model up to its first stateful operator.
"""

import os
import sys
import warnings
import zipfile
from contextlib import suppress
from typing import Any

from . import dump, litert_folder, weights
from .litert_model import Subgraph


def ops_details(interpreter: Any) -> "list[dict[str, Any]]":
    """Return the first subgraph's operators, followed by one DELEGATE for each partition."""
    native = interpreter._interpreter
    return [
        {
            "index": index,
            "op_name": native.NodeName(index),
            "inputs": [int(each) for each in native.NodeInputs(index)],
            "outputs": [int(each) for each in native.NodeOutputs(index)],
        }
        for index in range(native.NumNodes())
    ]


class FirstCall:
    """Records the tensors of an interpreter's first call.

    Create it before the script's call, which may overwrite the inputs, and call `record` afterwards.
    """

    def __init__(self, session: Any, interpreter: Any, runner: Any, named: "dict[str, Any]") -> None:
        self._session, self._interpreter = session, interpreter
        self._label = os.path.basename(session.folder)
        self._index = getattr(runner, "_subgraph_index", 0)
        with open(os.path.join(session.folder, "model.tflite"), "rb") as file:
            self._graph = Subgraph(file.read(), self._index)
        if runner:
            self._inputs = {runner._inputs[name]: value.copy() for name, value in named.items()}
        else:
            self._inputs = {each: self._ask(interpreter, "GetTensor", each) for each in self._graph.inputs}

    def _ask(self, interpreter: Any, method: str, *arguments: Any) -> Any:
        """Call a native method for this subgraph. In older releases some know only the first one."""
        try:
            return getattr(interpreter._interpreter, method)(*arguments, self._index)
        except TypeError:
            if self._index:
                raise
            return getattr(interpreter._interpreter, method)(*arguments)

    def record(self) -> None:
        own = self._read(self._interpreter, self._graph.outputs)
        values: "dict[int, Any]" = {}
        with dump.recording(f"the inner tensors of {self._label}"):
            values = self._run_again(own)
        self._save({**self._inputs, **values, **own})

    def _read(self, interpreter: Any, tensors: "list[int]") -> "dict[int, Any]":
        values = {}
        for tensor in tensors:
            with suppress(ValueError):  # It has no data, or a type that NumPy lacks.
                values[tensor] = self._ask(interpreter, "GetTensor", tensor)
        return values

    def _plan(self) -> "tuple[int, list[int]]":
        """Return how many operators to run again, and their outputs that are not constant."""
        numpy, graph = sys.modules["numpy"], self._graph
        varying, total = set(graph.inputs), 0
        wanted: "list[int]" = []
        used = set(graph.outputs).union(*(inputs for inputs, _ in graph.operators))
        for count, ((inputs, outputs), stateful) in enumerate(zip(graph.operators, graph.stateful_ops())):
            if stateful:
                dump.note(
                    f"`--tensors` left out the inner tensors of {self._label} from operator {count} "
                    f"({stateful}) on, since that must not run a second time"
                )
                return count, wanted
            if varying.intersection(inputs):
                for tensor in outputs:
                    dtype = numpy.dtype(self._ask(self._interpreter, "TensorType", tensor))
                    shape = self._ask(self._interpreter, "TensorSize", tensor)
                    total += dtype.itemsize * int(numpy.prod(shape, dtype="int64"))
                if total > dump.MAX_TENSOR_BYTES:
                    dump.note(
                        f"`--tensors` stopped before operator {count} of {self._label}, at its limit of "
                        f"{dump.MAX_TENSOR_BYTES // 10**6} MB; use a smaller batch"
                    )
                    return count, wanted
                varying.update(outputs)
                # The interpreter never writes a loop's unused results, so those hold stale memory.
                wanted += [each for each in outputs if each in used or len(outputs) == 1]
        return len(graph.operators), wanted

    def _run_again(self, own: "dict[int, Any]") -> "dict[int, Any]":
        count, wanted = self._plan()
        if not wanted:
            return {}
        session, model = self._session, self._graph.model_cut_to(count)
        values, is_delegated = self._run(model, wanted, session.arguments)
        if is_delegated and len(values) < len(wanted):
            # Some releases keep no tensor inside a partition.
            plain = session.module.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
            values, is_delegated = self._run(
                model, wanted, dict(session.arguments, experimental_op_resolver_type=plain)
            )
        if len(values) < len(wanted):
            dump.note(
                f"`--tensors` could not read {len(wanted) - len(values)} of the tensors of {self._label}"
            )
        missing = session.given_delegates or (
            "XNNPACK" in session.delegates and not is_delegated and ["XNNPACK"]
        )
        if missing:
            dump.note(
                f"the inner tensors of {self._label} are not the delegate's own: they come from a second run "
                f"without {' and '.join(missing)}. Only the inputs and outputs are those of the script's call"
            )
        elif any(values[each].tobytes() != own[each].tobytes() for each in own if each in values):
            dump.note(
                f"the inner tensors of {self._label} are not exactly those of the script's call: they come "
                "from a second run, one operator at a time, which gave other outputs"
            )
        return values

    def _run(
        self, model: bytes, wanted: "list[int]", arguments: "dict[str, Any]"
    ) -> "tuple[dict[int, Any], bool]":
        """Return the tensors, and whether a delegate took part."""
        arguments = dict(arguments, model_content=model, experimental_preserve_all_tensors=True)
        with litert_folder.paused(), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            second = self._session.module.Interpreter(**arguments)
        for tensor, value in self._inputs.items():
            self._ask(
                second, "ResizeInputTensor", tensor, sys.modules["numpy"].array(value.shape, "int32"), False
            )
        if self._index:
            self._ask(second, "AllocateTensors")
        else:
            second.allocate_tensors()
        for tensor, value in self._inputs.items():
            self._ask(second, "SetTensor", tensor, value)
        self._ask(second, "Invoke")
        return self._read(second, wanted), any(op["op_name"] == "DELEGATE" for op in ops_details(second))

    def _save(self, values: "dict[int, Any]") -> None:
        """A tensor whose name is empty or taken gets `#` and its index after it."""
        numpy, folder = sys.modules["numpy"], self._session.folder
        taken, names, quantisation = {""}, {}, {}
        with zipfile.ZipFile(os.path.join(folder, "tensors.npz"), "w") as archive:
            for tensor, value in values.items():
                if value.dtype.kind not in "biufc":
                    continue
                name = self._graph.name(tensor)
                name += f"#{tensor}" if name in taken else ""
                taken.add(name)
                names[tensor] = name
                with archive.open(name + ".npy", "w", force_zip64=True) as file:
                    numpy.lib.format.write_array(file, value, allow_pickle=False)
                if value.dtype.kind in "iu" and self._graph.quantisation(tensor):
                    quantisation[name] = self._graph.quantisation(tensor)
        if quantisation:
            litert_folder.save_json(folder, "quantisation.json", quantisation)
        with dump.recording(f"the weights' sizes in {self._label}"):
            litert_folder.save_json(folder, "weights.json", weights.of_litert(self._graph, names))
