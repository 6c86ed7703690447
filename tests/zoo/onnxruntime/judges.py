"""Marks our claims about a session by the values of tensors, PyTorch's notes and the runtime's own API."""

import json
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnx

import ngtf_viewer
from tests.zoo.exhibit import claim
from tests.zoo.onnxruntime.values import Evaluated, are_equal

FUSION, FATE, AWAY = "A fusion's members", "The node that does an op's work", "An op is optimised away"
LAYER, PARTITION, SCRAMBLED = "An op's layer", "A node's partition", "The same under scrambled names"
_GONE = ("folded", "removed", "unneeded")


class Rewrite:
    """A model before and after optimisation, both run on the same inputs."""

    def __init__(self, folder):
        feeds = dict(np.load(folder / "inputs.npz"))
        self.before, self.after = (Evaluated(folder / name, feeds) for name in ("before.onnx", "after.onnx"))
        # A quantised value may round the other way in a fused kernel.
        is_quantised = any("Quantize" in node.op_type for node in self.before.nodes.values())
        self._tolerance = 2e-2 if is_quantised else 1e-3
        # The runtime gives a tensor a new scale when it merges two quantisers.
        self._real = {id(own): real for each in (self.before, self.after) for own, real in each.real_values()}

    def _is_among(self, value, others):
        real = self._real.get(id(value))
        return any(
            are_equal(value, other, self._tolerance)
            or are_equal(real, self._real.get(id(other)), self._tolerance)
            for other in others
        )

    def _later(self, name):
        """A nameless node's index changes, so it may be any nameless node of its op."""
        node = self.after.nodes.get(name)
        if node is not None and node.name:
            return [node]
        nameless = (each for each in self.after.nodes.values() if not each.name)
        return [each for each in nameless if name.startswith(f"{each.op_type}_")]

    def _sources(self, node):
        """Yield, for each input of a later node, the values that it may stand for.

        A value that the original never has, such as a mask's lengths, stands for those it is made from.
        """
        biases = [self.after.values[each] for each in node.input if each and each not in self.after.varying]
        for tensor in filter(self.after.varying.__contains__, node.input):
            value = self.after.values[tensor]
            known = [self.before.values[each] for each in self.before.varying]
            if tensor in self.before.values or self._is_among(value, known):
                yield [value]
                continue
            # A Gemm may be split, so that its bias is added by the next node.
            sums = (value + each for each in biases if each.shape == value.shape[-1:])
            biased = [each for each in sums if self._is_among(each, known)]
            yield biased or [each for group in self._sources(self.after.makers[tensor]) for each in group]

    def adds_only_bias(self, name, member):
        """Whether a later node takes a Gemm's bias, but not its weights."""
        gemm, taken = self.before.nodes[member], {e for each in self._later(name) for e in each.input}
        return gemm.op_type == "Gemm" and [each in taken for each in gemm.input] == [False, False, True]

    def fusion_error(self, name, members):
        """Cut the members out and run them. They must take and give what the fused node does."""
        # Of a Gemm that was split, the node may do only the bias, which `_sources` checks.
        nodes = [self.before.nodes[each] for each in members if not self.adds_only_bias(name, each)]
        # An identity computes nothing, so it is never listed, but it may join two members.
        given = {tensor for node in nodes for tensor in node.output}
        sources = {tensor: self.before.makers.get(tensor) for node in nodes for tensor in node.input}
        nodes += [
            each
            for tensor, each in sources.items()
            if each and each.op_type == "Identity" and each.input[0] in given and tensor not in given
        ]
        taken, made = self.before.run_cut(nodes)
        needs = [self.before.values[each] for each in taken if each in self.before.varying]
        used = {tensor for node in nodes for tensor in node.input}
        ends = [node.output[0] for node in nodes if not used.intersection(node.output)]
        ends = [
            own if np.array_equal(own := self.before.values[each], made[each]) else made[each]
            for each in ends
        ]

        def error(node):
            if self._reproduces(nodes, taken, node):
                return ""
            gives, takes = (
                [self.after.values[each] for each in node.output if each],
                list(self._sources(node)),
            )
            if not all(self._is_among(each, gives) for each in ends):
                return "the members give a value that the node does not"
            unused = sum(not any(self._is_among(each, needs) for each in group) for group in takes)
            # A further output that the original lacks may have an input of its own.
            if unused > sum(bool(each) and each not in self.before.values for each in node.output[1:]):
                return "the node takes a value that the members do not"
            if not all(any(self._is_among(each, group) for group in takes) for each in needs):
                return "the members take a value that the node does not"
            return ""

        return min(map(error, self._later(name)), default="there is no such node")

    def _reproduces(self, members, taken, node):
        """Whether the members, fed the node's own inputs, give its output. Rounding adds up along a model."""
        fed = self.after.varying.intersection(node.input)
        if fed != self.before.varying.intersection(taken) or node.output[1:]:
            return False
        own = {name: self.after.values[name] for name in fed}
        if any(
            (each.shape, each.dtype) != (self.before.values[name].shape, self.before.values[name].dtype)
            for name, each in own.items()
        ):
            return False
        made = self.before.run_cut(members, self.before.values | own)[1]
        ends = made.keys() - {tensor for each in members for tensor in each.input}
        return ends == {node.output[0]} and np.array_equal(
            made[node.output[0]], self.after.values[node.output[0]]
        )

    def is_done_by(self, name, targets):
        """Whether a target gives the op's value. For an op that works on constants, its type must do."""
        node, later = self.before.nodes[name], [each for target in targets for each in self._later(target)]
        given = [self.after.values[tensor] for each in later for tensor in each.output if tensor]
        if node.op_type == "Gemm" and [each.op_type for each in later] == ["MatMul"]:
            given = [each + self.before.values[bias] for each in given for bias in node.input[2:]] or given
        value = self.before.values[node.output[0]]
        if value.dtype.kind == "f" and [each.op_type for each in later] == [node.op_type]:
            given = [_dequantised(each, value) for each in given]
        is_same_op = any(each.op_type == node.op_type for each in later)
        if is_same_op and node.output[0] not in self.before.varying:
            return True
        return self._is_among(value, given) or any(self._repeats(node, each) for each in later)

    def _repeats(self, node, later):
        """Whether a later node takes the op's inputs, and gives exactly what the op makes of its own.

        An op such as a square enlarges the rounding by which the two models' inputs differ.
        """
        if (node.op_type, len(node.input)) != (later.op_type, len(later.input)):
            return False
        fed = {
            ours: self.after.values.get(theirs)
            for ours, theirs in zip(node.input, later.input, strict=True)
            if ours
        }
        for name, value in fed.items():
            own = self.before.values[name]
            if not self._is_among(own, [value]) or (own.shape, own.dtype) != (value.shape, value.dtype):
                return False
        made = self.before.run_cut([node], fed)[1][node.output[0]]
        return np.array_equal(made, self.after.values[later.output[0]])

    def _is_bypassed(self, quantiser):
        """Whether the ops on a quantiser's float side are still there, and now give quantised values."""
        if quantiser.op_type == "QuantizeLinear":
            near = [self.before.makers.get(quantiser.input[0])]
        else:
            near = [each for each in self.before.nodes.values() if quantiser.output[0] in each.input]
        later = [
            each and self.after.nodes.get(each.name) for each in near if not each or each.op_type != "Shape"
        ]
        return all(
            each and "Q" not in each.op_type and self.after.values[each.output[0]].itemsize == 1
            for each in later
        )

    def has_twin(self, name, running):
        node = self.before.nodes[name]
        twins = (
            self.before.nodes[each] for each in running if self.before.nodes[each].op_type == node.op_type
        )
        values = (self.before.values[each.output[0]] for each in twins)
        return self._is_among(self.before.values[node.output[0]], values)

    def is_spare(self, name, running, gone):
        """Whether an op's consumers are served without it: by a constant, its own input or an equal op."""
        node, values = self.before.nodes[name], self.before.values
        value = values[node.output[0]]
        if node.output[0] not in self.before.varying or self._is_among(value, map(values.get, node.input)):
            return True
        users = [key for key, each in self.before.nodes.items() if set(node.output).intersection(each.input)]
        # A later op that is gone too is judged itself, and may undo this one.
        if gone.issuperset(users) and node.output[0] not in self.before.outputs:
            return True
        if "uantizeLinear" in node.op_type and self._is_bypassed(node):
            return True
        earlier = (self.before.makers[each].input for each in node.input[:1] if each in self.before.makers)
        undone = (values.get(each) for inputs in earlier for each in inputs[:1])
        return self._is_among(value, undone) or self.has_twin(name, running)


def _dequantised(value, like):
    """Map 8-bit values to the range of a float tensor. An op that only moves values may run on either."""
    if value.dtype not in (np.int8, np.uint8):
        return value
    return np.interp(value, (value.min(), value.max()), (like.min(), like.max()))


def provenance(folder, dump, assigned=()):
    """`assigned` are the nodes that the runtime says it gave to providers."""
    rewrite, fused = Rewrite(folder), dump.report()["graphs"][0]["fused"]
    for each in fused:
        error = each["absorbed"] and rewrite.fusion_error(each["name"], each["absorbed"])
        yield claim(
            FUSION, each["name"], not error if each["absorbed"] else None, f"{error}: {each['absorbed']}"
        )
    members = {each["name"]: each["absorbed"] for each in fused}
    stories = {each["name"]: each for each in dump.why("*")["nodes"] if each["name"] in rewrite.before.nodes}
    gone = {name for name, each in stories.items() if each["fate"] in _GONE}
    running = [name for name, each in stories.items() if each["fate"] not in (*_GONE, "merged")]
    for name, story in stories.items():
        fate, targets = story["fate"], story["targets"]
        if adders := [each for each in members if rewrite.adds_only_bias(each, name)]:
            others = [each for each in targets if each not in adders]
            is_whole = set(adders) < set(targets) and rewrite.is_done_by(name, others)
            yield claim(FATE, name, None if fate == "unknown" else is_whole, f"{fate} as {targets}")
            continue
        if fate in _GONE:
            yield claim(AWAY, name, rewrite.is_spare(name, running, gone), fate)
        elif fate == "merged":
            yield claim(AWAY, name, rewrite.has_twin(name, running), fate)
        elif fate == "fused":
            yield claim(FATE, name, any(name in members.get(each, ()) for each in targets), f"in {targets}")
        elif name in assigned and name not in rewrite.after.nodes and fate != "unknown":
            # The CPU, whose session saved the later model, expands some ops that a provider takes whole.
            yield claim(FATE, name, targets == [name], f"{fate} as {targets}")
        else:
            is_right = None if fate == "unknown" else rewrite.is_done_by(name, targets)
            yield claim(FATE, name, is_right, f"{fate} as {targets}")
    yield from layers(rewrite.before.nodes, stories)


def layers(nodes, stories):
    """The dynamo exporter notes each node's `nn_module_stack` as its namespace, and ends that with the op."""
    for name, node in nodes.items():
        noted = {each.key: each.value for each in node.metadata_props}.get("namespace", "")
        modules = [each.partition(":")[0] for each in noted.split("/")[:-1]]
        if "batch_norm" in noted.rpartition("/")[2] and node.op_type != "BatchNormalization":
            # It took in the norm after it, and the norm's notes. Its weight is named after its own module.
            modules = [node.input[1].rpartition(".weight")[0]]
        if modules and modules[-1]:
            layer = stories[name]["label"].rpartition("/")[0].replace("/", ".")
            yield claim(LAYER, name, layer == modules[-1] if layer else None, f"{modules[-1]}, not {layer}")


def online(folder):
    return provenance(folder, ngtf_viewer.load(folder / "dump"))


def profiled(folder):
    """Judge what is inferred without the optimised model, from the names in the profile."""
    with tempfile.TemporaryDirectory() as bare:
        for name in ("model.onnx", "profile.json"):
            shutil.copy(folder / "dump/onnxruntime_0" / name, bare)
        yield from provenance(folder, ngtf_viewer.load(Path(bare)))


def offline(folder):
    return provenance(folder, ngtf_viewer.load(folder / "after.onnx", original=folder / "before.onnx"))


def scrambled(folder):
    """Each op must have the same fate, and the same fellow members, under both sets of names."""

    def structure(each):
        place = {node.name: at for at, node in enumerate(onnx.load(each / "before.onnx").graph.node)}
        dump = ngtf_viewer.load(each / "dump")
        fused = dump.report()["graphs"][0]["fused"]
        members = {each["name"]: sorted(map(place.get, each["absorbed"])) for each in fused}
        return {
            place[each["name"]]: (each["fate"], sorted(members.get(name, []) for name in each["targets"]))
            for each in dump.why("*")["nodes"]
            if each["name"] in place and each["op"] != "Constant"
        }

    yield from online(folder)
    expected = structure(folder / "plain")
    for at, found in structure(folder).items():
        is_right = None if found[0] == "unknown" else found == expected[at]
        yield claim(SCRAMBLED, f"node {at}", is_right, f"{expected[at]}, not {found}")


def partitioned(folder):
    """Judge the whole dump, then the partitions that are inferred from the model and the log alone."""
    dump = ngtf_viewer.load(folder / "dump")
    stated = json.loads((folder / "partitions.json").read_text())
    yield from provenance(folder, dump, {name for each in stated for name in each["nodes"]})
    compiled = [each["nodes"] for each in stated if each["provider"] != "CPUExecutionProvider"]
    expected = {name: None for each in stated for name in each["nodes"] if name}
    expected |= {name: number for number, nodes in enumerate(compiled) for name in nodes if name}
    yield from _partitions(dump, expected, expected)
    with tempfile.TemporaryDirectory() as bare:
        for name in ("model.onnx", "log.txt"):
            shutil.copy(folder / "dump/onnxruntime_0" / name, bare)
        own = {node.name for node in onnx.load(folder / "before.onnx").graph.node}
        yield from _partitions(ngtf_viewer.load(Path(bare)), expected, own.intersection(expected))


def _partitions(dump, expected, names):
    graph = dump.report()["graphs"][0]
    found = {each["name"]: None for each in graph["host"]}
    for cluster in graph["clusters"]:
        # Numbers are ours to choose, so a cluster stands for the partition that has most of its nodes.
        votes = Counter(expected[name] for name in cluster["nodes"] if expected.get(name) is not None)
        found |= dict.fromkeys(cluster["nodes"], max(votes, key=votes.get, default="none"))
    for name in sorted(names):
        is_right = found[name] == expected[name] if name in found else None
        yield claim(PARTITION, name, is_right, f"{expected[name]}, not {found.get(name)}")
