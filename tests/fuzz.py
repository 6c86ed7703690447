"""Mutates the samples and feeds them to each parser. For a long run: python -m tests.fuzz SECONDS [NAME…]"""

import gzip
import io
import json
import pickle
import random
import re
import sys
import tarfile
import tempfile
import time
import traceback
import warnings
from functools import cache
from pathlib import Path

from google.protobuf import text_format
from tensorboard.compat.proto.graph_pb2 import GraphDef

from ngtf_viewer import NgtfViewerError
from ngtf_viewer.analysis.answers.cause_words import clauses, detail, remedy_for
from ngtf_viewer.analysis.answers.report import make_report
from ngtf_viewer.api import questions
from ngtf_viewer.api.choice import choose
from ngtf_viewer.api.inputs import LoadedDump
from ngtf_viewer.api.page import page
from ngtf_viewer.api.pictures import picture
from ngtf_viewer.export_options import ExportOptions
from ngtf_viewer.exporters.tensorboard import run_log
from ngtf_viewer.files.folder import Folder, open_path
from ngtf_viewer.files.source import Source, from_bytes
from ngtf_viewer.formats.graphdef.events import event_file
from ngtf_viewer.formats.graphdef.schema import is_repeated
from ngtf_viewer.formats.graphdef.text import text_to_wire
from ngtf_viewer.formats.hlo.proto_schema import classes
from ngtf_viewer.formats.profile.xplane import space_class
from ngtf_viewer.loaders import load_dump
from ngtf_viewer.loaders.node_map import read_node_map
from ngtf_viewer.loaders.run_record import RECORD_NAME, record_bytes
from ngtf_viewer.loaders.tensors import read_tensors
from ngtf_viewer.loaders.xla.cache_keys import key_causes, read_key
from ngtf_viewer.loaders.xla.jax_log import read_compilations
from ngtf_viewer.model import RunRecord
from tests.support import CNN, HLO, NGRAPH, PYTORCH, SAMPLES
from tests.xla_support import ASYNC_GPU, ASYNC_TPU, tpu_tracks, write_trace

SPLINTERS = [
    *(bytes([each]) for each in b"{}[]()<>\"'\\#:,;@%^$-/\n\r\t\0\xff "),
    *b"-1 1e999 nan 9999999999999 null true [] {} \\x \\777 \\ud800 \xed\xa0\x80 \xc2\xb2 node".split(),
    b"9" * 5000,
]


def mutate(data, choose):
    for _ in range(choose.choice([1, 1, 1, 2, 5])):
        pieces = re.split(choose.choice([rb"(?<=\n)", rb"\b", rb"(?<=[,}\]])"]), data)
        here, there = choose.randrange(len(pieces)), choose.randrange(len(pieces))
        at = choose.randrange(len(data) + 1)
        data = choose.choice(
            [
                data[:at],
                data[:at] + choose.randbytes(1) + data[at + 1 :],
                data[:at] + choose.choice(SPLINTERS) + data[at:],
                b"".join([*pieces[:here], choose.choice(SPLINTERS), *pieces[here + 1 :]]),
                b"".join([*pieces[:here], pieces[there], *pieces[here + 1 :]]),
                b"".join([*pieces[:here], pieces[there], *pieces[here:]]),
                b"".join([*pieces[:here], *pieces[here + choose.choice([1, 1, 4]) :]]),
            ]
        )
    return data


def use(opened):
    """Whatever loads must also get through every output."""
    opened = LoadedDump(load_dump(opened), [])
    report = questions.report(opened, None)
    json.dumps(report.json(), allow_nan=False)
    report.lines(True)
    make_report(opened.all_findings())
    picture(opened, "dot", ExportOptions())
    run_log(choose(opened).scene())
    page(opened, ExportOptions())


@cache
def _files(folder):
    if folder.is_file():
        return {file.name: file.read() for file in open_path(folder).only_subfolder().files}
    return {
        file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*") if file.is_file()
    }


def _source(name, data):
    return Source(f"sample/{name}", name, len(data), lambda: io.BytesIO(data))


def alone(*paths):
    return lambda choose: use(from_bytes("sample", mutate(choose.choice(paths).read_bytes(), choose)))


def in_folder(pattern, *folders):
    def attempt(choose):
        files = dict(_files(choose.choice(folders)))
        victim = choose.choice([name for name in sorted(files) if re.search(pattern, name)])
        files[victim] = mutate(files[victim], choose)
        use(Folder("sample", [_source(*each) for each in sorted(files.items())]))

    return attempt


@cache
def _profiled_module():
    with tarfile.open(SAMPLES / "hlo/jax_scan.tar.xz") as archive:
        members = [each for each in archive if each.isfile() and re.search("0008|profile", each.name)]
        files = {each.name.rpartition("/")[2]: archive.extractfile(each).read() for each in members}
    files["host.trace.json"] = gzip.decompress(files.pop("host.trace.json.gz"))
    return files


def module_costs(choose):
    files = dict(_profiled_module())
    victim = choose.choice([name for name in sorted(files) if re.search("host|assignment|report", name)])
    files[victim] = mutate(files[victim], choose)
    if "trace" in victim:
        del files["host.xplane.pb"]
    use(Folder("sample", [_source(*each) for each in sorted(files.items())]))


def costs_and_live_values(choose):
    """Wrong shapes, attributes and live values that still parse must give figures or "unknown"."""
    sample = _files(HLO / f"{choose.choice(['jax_step', 'jax_scan', 'keras_fit'])}.tar.xz")
    files = {name: data for name, data in sample.items() if name.endswith(".txt") and "module_" in name}
    victim = choose.choice(
        [name for name in sorted(files) if re.search("optimizations.txt|live-range", name)]
    )
    words = re.split(rb"(\d+|%[\w.-]+|(?<= )[a-z-]+(?=\())", files[victim])
    for _ in range(choose.choice([1, 3, 10])):
        here = choose.randrange(1, len(words), 2)
        alike = [each for each in words[1:here:2] if each[:1].isalpha() == words[here][:1].isalpha()]
        numbers = [b"0", b"1", b"7", b"9" * 18] if words[here].isdigit() else []
        words[here] = choose.choice(numbers or [e for e in alike if not e.isdigit()] or [words[here]])
    files[victim] = b"".join(words)
    loaded = LoadedDump(load_dump(Folder("sample", [_source(*each) for each in sorted(files.items())])), [])
    report = questions.report(loaded, None)
    json.dumps(report.json(), allow_nan=False)
    report.lines(True), report.lines(False)


def _profile(sample):
    return next(
        data for name, data in _files(HLO / f"{sample}.tar.xz").items() if name.endswith(".xplane.pb")
    )


def profile_alone(choose):
    """Most damage to the bytes breaks the file's outer lengths, so fields of a module are changed too."""
    space = space_class().FromString(_profile(choose.choice(["jax_step", "tf_profiled", "tf_profiled"])))
    if choose.random() < 0.2:
        return use(_source("host.xplane.pb", mutate(space.SerializeToString(), choose)))
    stat = next(each for each in space.planes[0].kinds[0].value.stats if each.data)
    proto = classes()["Proto"].FromString(stat.data)
    for _ in range(choose.choice([1, 2, 5])):
        _change_a_field(proto, choose)
    stat.data = proto.SerializeToString()
    return use(_source("host.xplane.pb", space.SerializeToString()))


def _change_a_field(message, choose):
    """Go down through the fields that are set, mostly to the instructions, and change any field there."""
    while choose.random() < 0.95 and (
        inner := [each for each in message.ListFields() if each[0].message_type]
    ):
        large = [each for each in inner if each[0].name in ("module", "computations", "instructions")]
        field, value = choose.choice(inner + 2 * large)
        message = choose.choice(value) if is_repeated(field) else value
    field = choose.choice([*message.DESCRIPTOR.fields, *(each for each, _ in 3 * message.ListFields())])
    old = getattr(message, field.name)
    words = [
        "while",
        "call",
        "fusion",
        "async-start",
        "async-done",
        "conditional",
        "tuple",
        "constant",
        "é\n",
        "",
    ]
    new = {
        field.TYPE_INT64: choose.choice([-1, 0, 1, 2, 3, 13, 2**32 + 1, 2**62]),
        field.TYPE_STRING: choose.choice(words),
        field.TYPE_BYTES: mutate(old if isinstance(old, bytes) else b"{}", choose),
    }.get(field.type)
    if new is None or choose.random() < 0.2:
        message.ClearField(field.name)
    elif is_repeated(field):
        old.insert(choose.randrange(len(old) + 1), new)
    else:
        setattr(message, field.name, new)


def other_devices(choose):
    with tempfile.TemporaryDirectory() as folder:
        write_trace(path := Path(folder, "trace"), {"/device:TPU:0": tpu_tracks()})
        files = {"host.trace.json": path.read_bytes()}
    files["module_0001.jit_step.cl_1.after_optimizations.txt"] = choose.choice(
        [ASYNC_TPU, ASYNC_GPU]
    ).encode()
    victim = choose.choice(sorted(files))
    files[victim] = mutate(files[victim], choose)
    use(Folder("sample", [_source(*each) for each in sorted(files.items())]))


def against_the_reference(choose):
    text = mutate(
        choose.choice([CNN / "encapsulated_0001.pbtxt", CNN / "ngraph_cluster_0.pbtxt"]).read_bytes(), choose
    )
    source, lost = from_bytes("sample", text), {}
    try:
        expected = text_format.Parse(
            b"".join(source.text_chunks()).decode(errors="backslashreplace"), GraphDef()
        )
    except (text_format.ParseError, ValueError):
        expected = None
    try:
        wire = text_to_wire(source, GraphDef, True, lost)
    except NgtfViewerError:
        assert expected is None, "refused what the reference reads"
        raise
    assert expected is not None or lost, "read what the reference refuses"
    assert expected is None or str(GraphDef.FromString(wire)) == str(expected)


def event_payload(choose):
    """With right checksums, so that the damage gets past them."""
    use(from_bytes("sample", event_file(mutate((CNN / "network.pb").read_bytes(), choose), [])))


def node_map(choose):
    mapping = {"conv1/Relu": "ngtf_3/", "pool1": 3}
    forms = [json.dumps(mapping).encode(), (NGRAPH / "cnn_nodemap_python2.pkl").read_bytes()]
    forms += [pickle.dumps(mapping, protocol) for protocol in (0, 2, 5)]
    found = read_node_map(from_bytes("sample", mutate(choose.choice(forms), choose)))
    assert all(isinstance(each, str) for pair in found.items() for each in pair)


def run_record(choose):
    files = _files(SAMPLES / "openvino")
    sizes = {name: len(data) for name, data in files.items()}
    record = mutate(record_bytes(RunRecord(("python",), {"A": "1"}, 1), sizes), choose)
    use(Folder("sample", [_source(*each) for each in sorted({**files, RECORD_NAME: record}.items())]))


def jax_log(choose):
    line = b"WARNING:jax._src.dispatch:Finished XLA compilation of jit(score) in 0.097411156 sec\n"
    line = b"Compiling jit(score) with global shapes and types (ShapedArray(int32[], weak_type=True),). " + (
        b"Argument mapping: (UnspecifiedValue,).\n" + line
    )
    read_compilations([_source("log.txt", mutate(line * 3, choose))])


def cache_keys(choose):
    text = (
        ' with key {"process":7,"objects":[1],"code":5,"line":"a.py:3","is_users":true,'
        '"arrays":{"x[0]":["float32",[2,4],false,"uncommitted"]},"statics":{"step":"1","a.b#2":"<f #3>"},'
        '"nodes":{"x":"list of 1"},"closure":{"rate":"0.5"},"settings":{"length":"3"}}'
    )
    if other := read_key(mutate(text.encode(), choose).decode(errors="ignore")):
        causes = key_causes(read_key(text), other)
        clauses(causes), list(map(detail, causes)), list(map(remedy_for, causes))


def hlo_pass(choose):
    files = _files(HLO / "jax_passes.tar.xz")
    data = choose.choice([data for _, data in sorted(files.items()) if data.startswith(b"HloModule")])
    use(from_bytes("sample", mutate(data, choose)))


def tensor(choose):
    data = choose.choice(
        [data for name, data in sorted(_files(SAMPLES / "mindspore").items()) if ".npy" in name]
    )
    for each in read_tensors(from_bytes("sample", mutate(data, choose))):
        each.load()


def tflite(choose):
    """Bytes are changed in place, since a FlatBuffer is all offsets and would not survive an insertion."""
    files = dict(_files(SAMPLES / "litert" / choose.choice(["cnn", "cnn_int8", "control_flow", "phone"])))
    data = bytearray(files["model.tflite"])
    for _ in range(choose.choice([1, 3, 10])):
        data[choose.randrange(len(data))] = choose.choice([0, 1, 2, 255, choose.randrange(256)])
    files["model.tflite"] = bytes(data[: choose.choice([None, None, None, choose.randrange(len(data))])])
    use(Folder("sample", [_source(*each) for each in sorted(files.items())]))


def torch_records(choose):
    """Most of a trace is never read, so the damage goes to a record that is."""
    sample = choose.choice(["cached", "captured", "break_in_loop", "recompiles", "fails"])
    files = dict(_files(PYTORCH / f"{sample}.tar.xz"))
    name = next(name for name in files if name.endswith(".log"))
    records = re.split(rb"(?m)^(?=V\d{4} )", files[name])
    records = [each for each in records if not re.search(rb"chromium_event|describe_[ts][et]", each[:200])]
    read = rb"_graph|output_code|mappings|guards_str|reason|metrics|dynamo_start|symbol|ngtf_viewer_"
    for at in choose.choices([at for at, each in enumerate(records) if re.search(read, each[:200])], k=3):
        records[at] = mutate(records[at], choose).removesuffix(b"\n") + b"\n"
    files[name] = b"".join(records)
    use(Folder("sample", [_source(*each) for each in sorted(files.items())]))


TARGETS = {
    "jax_log": jax_log,
    "cache_keys": cache_keys,
    "pbtxt": against_the_reference,
    "graphs": alone(SAMPLES / "xla/build_xla_ops_1.pbtxt", CNN / "declustered_0001.pbtxt"),
    "binary": alone(CNN / "network.pb", SAMPLES / "grappler/saved_model/saved_model.pb"),
    "runs": alone(*sorted((SAMPLES / "cases/devices").glob("run_metadata.*"))),
    "json_graphs": alone(*sorted((SAMPLES / "cases/json_graphs").iterdir())),
    "records": alone(*(SAMPLES / "grappler/events").iterdir()),
    "events": event_payload,
    "logs": in_folder("log.txt", NGRAPH / "fails", SAMPLES / "openvino", SAMPLES / "xla"),
    "lone_logs": alone(NGRAPH / "loop/log.txt", SAMPLES / "openvino/log.txt"),
    "openvino_calls": alone(SAMPLES / "cases/openvino_calls/log.txt"),
    "functions": in_folder(r"\d\.(timeline\.)?json", CNN),
    "ir": alone(*sorted((SAMPLES / "mindspore/ir").glob("*.ir"))),
    "orders": in_folder(r"\.(csv|txt)|graph_b", SAMPLES / "mindspore"),
    "symbols": in_folder(r"symbol|debug", SAMPLES / "mxnet"),
    "grappler": in_folder("MetaOptimizer", SAMPLES / "cases/grappler_folder"),
    "engines": alone(SAMPLES / "cases/tensorrt/frozen.pbtxt"),
    "keras": alone(*sorted((SAMPLES / "keras").glob("*.json"))),
    "modules": in_folder(
        r"optimizations\.txt", *(HLO / f"{name}.tar.xz" for name in ("jax_passes", "tf_2_9"))
    ),
    "tflite": tflite,
    "litert": in_folder(r"ops_details|logcat", SAMPLES / "litert/cnn", SAMPLES / "litert/phone"),
    "litert_alone": alone(SAMPLES / "litert/cnn/ops_details.json", SAMPLES / "litert/phone/logcat.txt"),
    "hlo_passes": hlo_pass,
    "onnx_models": alone(*sorted(SAMPLES.glob("onnxruntime/cpu/*.onnx"))),
    "onnx_sessions": in_folder(".", SAMPLES / "onnxruntime/cpu", SAMPLES / "onnxruntime/openvino"),
    "run_records": run_record,
    "maps": node_map,
    "tensors": tensor,
    "module_costs": module_costs,
    "live_values": costs_and_live_values,
    "profiles": profile_alone,
    "other_devices": other_devices,
    "torch_records": torch_records,
    "torch_folders": in_folder(r"\.log|profile", PYTORCH / "cached.tar.xz", PYTORCH / "captured.tar.xz"),
}


def attempt(name, seed):
    """Whether the input was accepted. Anything but that or an error naming the file is raised."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            TARGETS[name](random.Random(seed))
    except NgtfViewerError as error:
        assert str(error).startswith("sample"), error
        return False
    return True


def main(seconds, *names):
    faults = set()
    for name in names or TARGETS:
        deadline, seed = time.monotonic() + float(seconds), 0
        while time.monotonic() < deadline:
            try:
                attempt(name, seed := seed + 1)
            except Exception as error:
                place = traceback.extract_tb(error.__traceback__)[-1]
                if (kind := (type(error), place.filename, place.lineno)) not in faults:
                    faults.add(kind)
                    print(
                        f"{name}, seed {seed}: {error!r:.200} at {place.filename}:{place.lineno}", flush=True
                    )
        print(f"{name}: {seed:,} inputs", flush=True)
    sys.exit(bool(faults))


if __name__ == "__main__":
    main(*sys.argv[1:])
