"""The text that is printed from an `HloProto`, against XLA's own for the same module."""

import re

import pytest

from ngtf_viewer import NgtfViewerError, limits
from ngtf_viewer.files.folder import open_path
from ngtf_viewer.files.source import from_bytes
from ngtf_viewer.formats.hlo.buffers import read_assignment
from ngtf_viewer.formats.hlo.module import Module
from ngtf_viewer.formats.hlo.proto import read_proto
from ngtf_viewer.formats.hlo.proto_schema import classes
from ngtf_viewer.formats.hlo.proto_text import Room
from ngtf_viewer.formats.profile.xplane import read_xplane
from tests.support import HLO
from tests.xla_support import ASYNC_GPU, ASYNC_TPU, proto_of

# Metadata is compared as it is read, since XLA's parser renumbers stack frames. The rest are not printed.
NOT_COMPARED = ("metadata", "parameter_replication", "api_version", "operand_layout_constraints")


def printed(proto, warn=pytest.fail):
    return read_proto(from_bytes("proto", proto), Room(len(proto)), warn)


def content(text):
    module = Module(from_bytes("text", text.encode()))
    names = re.findall(r"(?m)^(?:ENTRY )?%(\S+) \(", text)
    assert module.entry in names
    return (module.name, module.is_scheduled, module.aliased, module.device_count), {
        name: [
            (
                # The values of complex constants are not printed.
                each._replace(tail="", literal="" if each.shape.startswith("c64") else each.literal),
                {key: value for key, value in each.attributes().items() if key not in NOT_COMPARED},
                module.metadata.of_text(each.tail),
            )
            for each in module.instructions(name)
        ]
        for name in names
    }


def files_and_texts(folder):
    """Return the dumped files and the printed texts of the last module in a folder's profile."""
    (profile,) = (file for file in folder.files if file.name.endswith(".xplane.pb"))
    stored = max(read_xplane(profile).modules, key=lambda each: each.program)
    own = (file for file in folder.files if f"module_{stored.program:04d}." in file.name)
    return {file.name.rpartition("after_optimizations")[2]: file for file in own}, printed(stored.proto)


@pytest.fixture(params=["jax_step", pytest.param("sharded", marks=pytest.mark.live)])
def pair(request):
    is_live = request.param == "sharded"
    path = request.getfixturevalue("sharded_run") if is_live else HLO / f"{request.param}.tar.xz"
    return files_and_texts(open_path(path))


def test_instructions_are_printed_as_xla_prints_them(pair):
    files, texts = pair
    assert content(texts.module) == content(files[".txt"].text())


def test_the_buffer_assignment_is_xlas(pair):
    files, texts = pair
    ours = read_assignment(from_bytes("printed", texts.memory["buffer-assignment.txt"].encode()))
    assert ours[0] == read_assignment(files["-buffer-assignment.txt"])[0]


def test_the_live_ranges_and_the_peak_are_xlas(pair):
    files, texts = pair
    assert texts.memory["live-range.txt"] == files["-live-range.txt"].text().partition("  Stack trace")[0]


@pytest.mark.parametrize("name", ["gpu sample", "gpu pairs", "tpu pairs"])
@pytest.mark.live
def test_modules_of_other_devices_come_back_from_xlas_parser(name):
    files = open_path(HLO / "jax_gpu.tar.xz").files
    sample = next(file for file in files if file.name.endswith("gpu_after_optimizations.txt"))
    text = {"gpu pairs": ASYNC_GPU, "tpu pairs": ASYNC_TPU}.get(name) or sample.text()
    ours, xlas = content(printed(proto_of(text)).module), content(text)
    assert ours[1] == xlas[1]


def edited(edit):
    proto = classes()["Proto"].FromString(proto_of(ASYNC_GPU))
    edit(proto, proto.module.computations[-1])
    return proto.SerializeToString()


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (
            lambda _, entry: entry.instructions[1].operands.append(999),
            "refers to something that is not defined",
        ),
        (lambda _, entry: setattr(entry.instructions[0], "name", "x\n}"), "is not a name"),
        (lambda _, entry: setattr(entry, "root_id", 999), "computation main has no root"),
        (lambda _, entry: setattr(entry.instructions[0], "shape", b"\xff"), "truncated or damaged"),
        (lambda proto, _: proto.module.computations.pop(), "no entry computation"),
    ],
)
@pytest.mark.live
def test_a_damaged_module_is_refused_with_its_cause(edit, cause):
    with pytest.raises(NgtfViewerError, match=f"^proto: the module cannot be read: .*{cause}"):
        printed(edited(edit))


@pytest.mark.live
def test_a_long_name_cannot_be_repeated_without_end():
    def repeat(_, entry):
        entry.instructions[0].name = "x" * limits.MB
        entry.instructions[1].operands.extend([entry.instructions[0].id] * 10_000)

    with pytest.raises(NgtfViewerError, match="over the limit of 64 MB"):
        printed(edited(repeat))


@pytest.mark.live
def test_a_damaged_assignment_costs_only_the_memory():
    warnings = []
    texts = printed(edited(lambda proto, _: proto.assignment.allocations.add().slots.add()), warnings.append)
    assert (texts.memory, "ENTRY" in texts.module) == ({}, True)
    assert warnings == ["proto: an allocation holds a buffer that is not defined; its memory is left out"]
