"""Pictures without pygraphviz."""

import shutil
import struct
import sys
from xml.etree import ElementTree

import pytest

from ngtf_viewer.exporters.pictures.render import render
from tests.support import CNN, error_of, run, write_graph

needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz's dot on PATH")


@pytest.fixture(autouse=True)
def without_pygraphviz(monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)


@needs_dot
@pytest.mark.parametrize(("format", "start"), [("svg", b"<?xml"), ("png", b"\x89PNG"), ("pdf", b"%PDF")])
def test_each_format_is_drawn(format, start):
    assert run("export", CNN, "-f", format, "-o", "-").stdout_bytes.startswith(start)


@needs_dot
def test_a_tall_graph_keeps_every_edge_whole(tmp_path):
    chain = "; ".join(["x0 Placeholder", *(f"x{n + 1} Abs x{n}" for n in range(40))])
    graph = write_graph(tmp_path / "chain.pbtxt", chain)
    svg = ElementTree.fromstring(
        run("export", graph, "--detail", "nodes", "-f", "svg", "-o", "-").stdout_bytes
    )
    edges = {edge[0].text for edge in svg.iterfind(".//*[@class='edge']")}
    assert edges == {f"n{n}->n{n + 1}" for n in range(40)}


@needs_dot
def test_a_png_that_must_shrink_says_so():
    warnings = []
    png = render('digraph { a [width=500, label="wide"] }', "png", 60, warnings.append)
    assert 30_000 < struct.unpack(">I", png[16:20])[0] < 32_767
    assert "too large for a PNG" in warnings[0]


def test_without_dot_only_pictures_are_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "install your system's graphviz" in error_of("export", CNN, "-o", tmp_path / "x.svg")
    for name in ("x.html", "x.dot"):
        run("export", CNN, "-o", tmp_path / name)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["x.dot", "x.html"]


def test_a_dot_without_cairo_is_explained(tmp_path, monkeypatch):
    dot = tmp_path / "dot"
    dot.write_text("""#!/bin/sh\necho 'Format: "pdf" not recognized. Use one of: svg' >&2; exit 1""")
    dot.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert f"{dot} cannot write PDF" in error_of("export", CNN, "-o", tmp_path / "x.pdf")
