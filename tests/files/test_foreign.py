"""A format that is recognised but not read is named, alone or in a folder or a zip."""

import shutil
import zipfile

import pytest

from tests.support import error_of

FILES = {
    "m.h5": (b"\x89HDF\r\n\x1a\n\0\0", "an HDF5 file"),
    "m.weights.h5": (b"\x89HDF\r\n\x1a\n\0\0", "a Keras weights file"),
    "old.pth": (b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.", "a PyTorch file"),
    "m.pkl": (b"\x80\x02ctorch._utils\n_rebuild_tensor_v2\n", "a PyTorch file"),
    "m.safetensors": (b'\x08\0\0\0\0\0\0\0{"a":{}}', "a safetensors file"),
    "m.gguf": (b"GGUF\x03\0\0\0", "a GGUF model"),
    "m.mlmodel": (b"\x08\x01\x12\x07\x0a\x05\x0a\x01x\x1a\x00", "a Core ML model"),
    "renamed": (b"\x08\x04\x12\x07\x0a\x05\x0a\x01x\x1a\x00", "a Core ML model"),
    "m.xml": (b'<?xml version="1.0"?>\n<net name="m" version="11">', "an OpenVINO IR model"),
    "m.bin": (b"ftrt\0\0\0\0", "a TensorRT engine"),
    "m.engine": (b"\x05\0\0\0other", "a TensorRT engine"),
    "m.txt": (b"// A comment\nmodule @jit_f attributes {} {\n", "MLIR"),
    "m.bc": (b"ML\xefR\x01StableHLO", "MLIR"),
    "checkpoint": (b'model_checkpoint_path: "m"\n', "part of a checkpoint"),
    "m.data-00000-of-00001": (b"\1\2\3", "part of a checkpoint"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_format_is_named_with_advice(tmp_path, name):
    data, kind = FILES[name]
    (folder := tmp_path / "model").mkdir()
    (folder / name).write_bytes(data)
    for path in (folder / name, folder, shutil.make_archive(tmp_path / "packed", "zip", tmp_path, "model")):
        assert "; " in error_of("report", path).partition(kind)[2]


@pytest.mark.parametrize(
    ("members", "kind"),
    [
        (["m/data.pkl", "m/data/0", "m/version"], "a PyTorch file"),
        (["Manifest.json", "Data/com.apple.CoreML/model.mlmodel"], "a Core ML model"),
    ],
)
def test_a_package_is_named_as_a_whole(tmp_path, members, kind):
    with zipfile.ZipFile(path := tmp_path / "model", "w") as archive:
        for member in members:
            archive.writestr(member, b"\0")
    assert error_of("report", path).startswith(f"error: {path}: is {kind}")
