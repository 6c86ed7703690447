"""An archive gives the report of the folder that it was made from."""

import bz2
import gzip
import io
import sys
import tarfile
import zipfile
from importlib import import_module

import pytest

from tests.support import CNN, answer, error_of

zstd = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")


def tar_of(link=None):
    """With `link`, each file of the dump is a link of that type to a file in a hidden folder."""
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        for file in sorted(filter(lambda path: path.is_file(), CNN.iterdir())):
            archive.add(file, f"{'.store' if link else 'dump'}/{file.name}")
            if link:
                entry = tarfile.TarInfo(f"dump/{file.name}")
                entry.type, entry.linkname = link, f"{'../' * (link == tarfile.SYMTYPE)}.store/{file.name}"
                archive.addfile(entry)
    return packed.getvalue()


def zip_of(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


ARCHIVES = {
    "hard links": lambda: tar_of(tarfile.LNKTYPE),
    "symbolic links": lambda: tar_of(tarfile.SYMTYPE),
    "bzip2 -1": lambda: bz2.compress(tar_of(), 1),
    "zstd": lambda: zstd.compress(tar_of()),
    "tarball in a zip": lambda: zip_of({"out/dump.tgz": gzip.compress(tar_of()), "out/README.txt": "Hello"}),
    "zip in a zip": lambda: zip_of({"a.zip": zip_of({"dump.tar": tar_of()})}),
}


@pytest.mark.parametrize("kind", ARCHIVES)
def test_an_archive_reads_as_its_folder(tmp_path, kind):
    (tmp_path / "packed").write_bytes(ARCHIVES[kind]())
    assert answer("report", tmp_path / "packed")["graphs"] == answer("report", CNN)["graphs"]


def cut_between_members():
    with tarfile.open(fileobj=io.BytesIO(whole := tar_of())) as archive:
        return whole[: archive.getmembers()[-1].offset]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (cut_between_members, "truncated or damaged"),
        (lambda: zstd.compress(tar_of())[:-99], "truncated or damaged"),
        (lambda: zstd.compress(tar_of())[:4] + b"\xff" * 99, "truncated or damaged"),
        (lambda: zip_of({"a.tar": tar_of(), "b.tar": tar_of()}), "several archives (a.tar, b.tar)"),
        (
            lambda: zip_of({"a.zip": zip_of({"b.zip": zip_of({"c.tar": tar_of()})})}),
            "within 3 other archives",
        ),
    ],
)
def test_a_bad_archive_is_refused(tmp_path, make, cause):
    (tmp_path / "packed").write_bytes(make())
    assert cause in error_of("report", tmp_path / "packed")
