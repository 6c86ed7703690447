"""Records each node's outputs, by giving a call's inputs to a second session that returns them all."""

import json
import os
import re
import sys
import tempfile
import zipfile
from typing import Any

from . import dump, onnx_wire, ort_log, ort_options, ort_saturation, weights
from .onnx_wire import Node
from .ort_second_session import SecondSession

_KNOWN_DOMAINS = ("", "ai.onnx", "ai.onnx.ml", "com.microsoft", "com.microsoft.nchwc")
_STATEFUL = re.compile(
    r"Random|Multinomial|Bernoulli|Sampling|.Dropout|EPContext|^All[A-Z]|Distributed|Sharded"
)
_ITEM_BYTES = {"tensor(float)": 4, "tensor(float16)": 2, "tensor(double)": 8, "tensor(bool)": 1}
_ITEM_BYTES.update({f"tensor({sign}int{8 * size})": size for sign in ("", "u") for size in (1, 2, 4, 8)})
# Which input is the scale of an op's quantised output. The zero point follows it.
_SCALE_AT = {"QuantizeLinear": 1, "QGemm": 7, "QLinearConcat": 0}
_SCALE_AT.update({f"QLinear{op}": 6 for op in ("Conv", "MatMul", "Add", "Mul")})
_SCALE_AT.update(
    {f"QLinear{op}": 3 for op in ("Sigmoid", "LeakyRelu", "Softmax", "AveragePool", "GlobalAveragePool")}
)


class Tensors:
    def __init__(self, session: Any, folder: str, second: SecondSession) -> None:
        self._folder, self._name, self._second = folder, os.path.basename(folder), second
        self._model, self._model_folder = session._model_bytes, ""
        if session._model_path:  # The file may be gone by the first call.
            self._model_folder = os.path.dirname(os.path.abspath(os.fsdecode(session._model_path)))
            with open(session._model_path, "rb") as file:
                self._model = file.read()

    def record(self, session: Any, method: str, args: Any, kwargs: Any, results: Any) -> None:
        """Record the tensors of one call, given the session's method, its arguments and its results."""
        if method not in ("run", "run_async", "run_with_ort_values"):
            raise ValueError(f"the inputs of {method}() cannot be read back; call run() first")
        given = dict(zip(("output_names", "input_feed"), args), **kwargs)
        feed = given["input_feed"] if "input_feed" in given else given["input_dict_ort_values"]
        feed = {name: _array(value) for name, value in feed.items()}
        nodes = self._repeatable_nodes()
        with tempfile.TemporaryDirectory() as scratch, ort_log.diverted(os.path.join(scratch, "log.txt")):
            tensors, quantisation = self._compute(nodes, feed)
            lost: "dict[str, float]" = {}
            with dump.recording(f"the saturation of sums in {self._name}"):
                known = {**feed, **tensors}
                lost = ort_saturation.measure(self._model, nodes, known, quantisation, self._open_unsaturated)
        names = given["output_names"] or [each.name for each in session.get_outputs()]
        results = dict(zip(names, map(_array, results or ())))
        changed = _changed(tensors, results)
        # Quantised ops round another way when fused. `compare` says so if that matters.
        if changed and not any("Quantize" in node.op for node in nodes):
            dump.note(
                f"in {self._name}, the output {next(iter(changed))} changes when every tensor is returned, "
                "so the inner tensors may not be those of the script's run; suspect a fusion"
            )
        self._write("tensors.npz", {**feed, **tensors, **results})
        if changed:
            self._write("rerun.npz", changed)
        if quantisation:
            with open(os.path.join(self._folder, "quantisation.json"), "w") as file:
                json.dump(quantisation, file)
        with dump.recording(f"the weights' sizes in {self._name}"):
            figures = weights.of_onnx(self._model, nodes, self._model_folder)
            for name, share in lost.items():
                figures.setdefault(name, {})["saturation"] = share
            dump.write_json(os.path.join(self._folder, "weights.json"), figures)

    def _repeatable_nodes(self) -> "list[Node]":
        """Return the nodes that neither have state nor depend on one that has."""
        functions = onnx_wire.functions(self._model)

        def may_have_state(node: Node) -> bool:
            if (node.domain, node.op) in functions:
                return any(
                    may_have_state(each)
                    for inner in functions[node.domain, node.op]
                    for each in inner.all_nodes
                )
            may_train = node.op == "Dropout" and any(node.inputs[2:])
            return may_train or node.domain not in _KNOWN_DOMAINS or bool(_STATEFUL.search(node.op))

        graphs = onnx_wire.values(self._model, onnx_wire.MODEL_GRAPH)
        nodes = [Node(each) for graph in graphs for each in onnx_wire.values(graph, onnx_wire.GRAPH_NODE)]
        stateful = [node for node in nodes if any(map(may_have_state, node.all_nodes))]
        left_out = _downstream(nodes, {name for node in stateful for name in node.outputs})
        if stateful:
            ops = ", ".join(sorted({node.op for node in stateful}))
            dump.note(f"the tensors of {self._name} stop at {ops}, which may be random or have state")
        return [node for node in nodes if node not in stateful and left_out.isdisjoint(node.outputs)]

    def _compute(
        self, nodes: "list[Node]", feed: "dict[str, Any]"
    ) -> "tuple[dict[str, Any], dict[str, Any]]":
        varying = _downstream(nodes, set(feed))
        names = [name for node in nodes for name in node.outputs if name in varying]
        if not names:
            return {}, {}
        scales = {name: found for name, found in _scales(nodes).items() if name in varying}
        extra = [name for inputs, _ in scales.values() for name in inputs]
        session = self._open(nodes, names + extra)
        sizes = _sizes(session, feed)
        names = [name for name in names if name in sizes]
        fitting = self._within_limit(names, sizes)
        if len(fitting) < len(names):
            del session  # It would hold all of its outputs at once.
            session = self._open(nodes, fitting + extra) if fitting else None
        if not fitting:
            return {}, {}
        fetched = list(dict.fromkeys(fitting + [name for name in extra if name in sizes]))
        found = dict(zip(fetched, session.run(fetched, feed, None)))
        quantisation = {}
        for name, (inputs, axis) in scales.items():
            if name in found and all(each in found for each in inputs):
                scale = found[inputs[0]].ravel().tolist()
                zero_point = found[inputs[1]].ravel().tolist() if inputs[1:] else [0] * len(scale)
                quantisation[name] = {
                    "scale": scale,
                    "zero_point": zero_point,
                    "axis": axis if scale[1:] else 0,
                }
        return {name: found[name] for name in fitting}, quantisation

    def _options(self) -> Any:
        options = self._second.options()
        if self._model_folder:
            ort_options.set_default(
                options, "session.model_external_initializers_file_folder_path", self._model_folder
            )
        return options

    def _open(self, nodes: "list[Node]", outputs: "list[str]") -> Any:
        model = onnx_wire.with_graph(self._model, nodes, list(dict.fromkeys(outputs)))
        return self._second.create(self._options(), model)

    def _open_unsaturated(self, model: bytes) -> Any:
        options = self._options()
        ort_options.set_default(options, ort_saturation.SETTING, "1")
        # The setting takes effect from this level.
        options.graph_optimization_level = type(options.graph_optimization_level).ORT_ENABLE_EXTENDED
        return self._second.create(options, model)

    def _within_limit(self, names: "list[str]", sizes: "dict[str, int]") -> "list[str]":
        kept, room = [], dump.MAX_TENSOR_BYTES
        for name in names:
            if sizes[name] <= room:
                kept.append(name)
                room -= sizes[name]
        if len(kept) < len(names):
            dump.note(
                f"{len(names) - len(kept)} tensors of {self._name} are left out, to keep within "
                f"{dump.MAX_TENSOR_BYTES // 10**6} MB; use a smaller batch for the first call"
            )
        return kept

    def _write(self, file_name: str, tensors: "dict[str, Any]") -> None:
        numpy = sys.modules["numpy"]
        arrays = {
            name: each
            for name, each in tensors.items()
            if isinstance(each, numpy.ndarray) and each.dtype.kind in "biuf"
        }
        kept = self._within_limit(list(arrays), {name: each.nbytes for name, each in arrays.items()})
        partial = os.path.join(self._folder, ".tensors.partial")
        # Not numpy.savez, as a tensor may be named like one of its parameters.
        with zipfile.ZipFile(partial, "w") as archive:
            for name in kept:
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    numpy.save(member, arrays[name])
        os.replace(partial, os.path.join(self._folder, file_name))


def _changed(tensors: "dict[str, Any]", results: "dict[str, Any]") -> "dict[str, Any]":
    """Return the outputs that are unlike the script's. Returning every tensor prevents fusions."""
    numpy, found = sys.modules["numpy"], {}
    for name, real in results.items():
        if name in tensors and real.size:
            ours = tensors[name]
            margin = 1e-2 * numpy.abs(real[numpy.isfinite(real)].astype(float)).max(initial=0)
            if ours.shape != real.shape or not numpy.allclose(ours, real, 0, margin, equal_nan=True):
                found[name] = ours
    return found


def _array(value: Any) -> Any:
    return value.numpy() if type(value).__name__ == "OrtValue" and value.is_tensor() else value


def _downstream(nodes: "list[Node]", names: "set[str]") -> "set[str]":
    """Return these tensors and all that are computed from them. The nodes may be in any order."""
    found, count = names - {""}, -1
    while len(found) > count:
        count = len(found)
        for node in nodes:
            if not found.isdisjoint(node.reads):
                found.update(filter(None, node.outputs))
    return found


def _scales(nodes: "list[Node]") -> "dict[str, tuple[list[str], int]]":
    """Return, for each quantised tensor, the names of its scale and any zero point, and its axis."""
    found: "dict[str, tuple[list[str], int]]" = {}
    for node in nodes:
        if node.op in _SCALE_AT and node.op not in ("QuantizeLinear", "QLinearConcat"):
            # An op that only moves values, such as a pooling, leaves their scale to its reader to state.
            found.setdefault(node.inputs[0], (list(filter(None, node.inputs[1:3])), 1))
        if node.op == "DequantizeLinear":
            name, inputs = node.inputs[0], node.inputs[1:3]
        elif node.op in _SCALE_AT:
            name, inputs = node.outputs[0], node.inputs[_SCALE_AT[node.op] :][:2]
        else:
            continue
        if inputs and inputs[0] and not node.integer("block_size", 0):
            found[name] = list(filter(None, inputs)), node.integer("axis", 1)
    return found


def _sizes(session: Any, feed: "dict[str, Any]") -> "dict[str, int]":
    """Estimate the bytes of each output that NumPy can hold. A dimension that nothing fixes counts as 1."""
    symbols: "dict[Any, int]" = {}
    for each in session.inputs_meta:
        symbols.update(zip(each.shape or (), getattr(feed.get(each.name), "shape", ())))
    symbols.pop(None, None)
    sizes = {}
    for each in session.outputs_meta:
        if each.type in _ITEM_BYTES:
            sizes[each.name] = _ITEM_BYTES[each.type]
            for length in each.shape or ():
                sizes[each.name] *= length if isinstance(length, int) else symbols.get(length, 1)
    return sizes
