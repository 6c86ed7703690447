"""Traces from other versions and machines, such as tlparse's own test inputs."""

import gzip
import os
import re
from pathlib import Path

import pytest

import ngtf_viewer
from tests.support import answer, run

CORPUS = Path(os.environ["NGTF_TORCH_CORPUS"]) if "NGTF_TORCH_CORPUS" in os.environ else None
pytestmark = pytest.mark.skipif(not CORPUS, reason="NGTF_TORCH_CORPUS names no folder of gzipped traces")


def listed_ids(file):
    """Return the ids that tlparse lists. It puts records without one under "-/-"."""
    heads = b"\n".join(re.findall(rb"(?m)^[^\t].*", gzip.decompress(file.read_bytes()))).decode()
    return set(map("/".join, re.findall(r'"frame_id": (\d+), "frame_compile_id": (\d+)', heads))) or {"-/-"}


def test_each_trace_opens_with_its_compilations(tmp_path):
    files = sorted(CORPUS.rglob("*.gz"))
    assert files
    for file in files:
        report = answer("report", file)
        assert {e["id"] for graph in report["graphs"] for e in graph["clusters"]} == listed_ids(file), file
        assert report["incomplete"] == [], file
        assert "No change." in run("diff", file, file).stdout, file
        for id in listed_ids(file):
            assert {each["cluster"] for each in ngtf_viewer.load(file).why(id)["nodes"]} == {id}
        for suffix in ("dot", "html", "logs"):
            run(
                "export",
                file,
                "-o",
                tmp_path / f"{file.name}.{suffix}",
                *["-f", "tensorboard"] * (suffix == "logs"),
            )


def test_a_folder_of_ranks_opens_as_one_dump():
    for folder in filter(Path.is_dir, CORPUS.iterdir()):
        processes = {graph["process"] for graph in answer("report", folder)["graphs"]}
        assert processes == {f"rank {n}" for n, _ in enumerate(folder.glob("*.gz"))}
