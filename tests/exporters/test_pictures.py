import struct
from xml.etree import ElementTree

import pytest

import ngtf_viewer
from ngtf_viewer.exporters.pictures.render import render
from ngtf_viewer.words import printable
from tests.support import CNN, NGRAPH, ODD_NAMES, SAMPLES, error_of, odd_graph, run, write_graph


def texts(*arguments):
    return set(
        ElementTree.fromstring(run("export", *arguments, "-f", "svg", "-o", "-").stdout_bytes).itertext()
    )


@pytest.mark.parametrize(("format", "start"), [("svg", b"<?xml"), ("png", b"\x89PNG"), ("pdf", b"%PDF")])
def test_pictures_need_no_program_and_are_the_same_each_time(tmp_path, monkeypatch, format, start):
    monkeypatch.setenv("PATH", "")
    first, second = (run("export", CNN, "-f", format, "-o", "-").stdout_bytes for _ in range(2))
    assert first.startswith(start) and first == second


def test_a_machine_without_fonts_still_gets_letters(tmp_path, monkeypatch):
    monkeypatch.setenv("FONTCONFIG_FILE", str(tmp_path / "none.conf"))
    assert b"SourceSans" in render("digraph { a }", "pdf", 60, pytest.fail)


def test_a_png_that_must_shrink_says_so():
    warnings = []
    png = render('digraph { a [width=500, label="wide"] }', "png", 60, warnings.append)
    assert struct.unpack(">I", png[16:20])[0] < 32_767
    assert "too large for a PNG" in warnings[0]


def test_detail_runs_from_clusters_to_nodes():
    assert {"cluster 3 · 108 µs", "host"} <= texts(CNN, "--detail", "clusters")
    assert "pool1" in texts(CNN, "--detail", "layers") - texts(CNN, "--detail", "clusters")
    assert "conv1/w" in texts(CNN, "--detail", "nodes") - texts(CNN, "--detail", "layers")


@pytest.mark.parametrize(
    ("options", "inside", "stub", "outside"),
    [
        (["--focus", "flip", "--radius", 1], "gate", "head/Reshape", "pool1"),
        (["--only-cluster", 3], "conv1/Conv2D", "norm1", "gate"),
        (["--path", "upsample", "pool1"], "norm1", "flip", "gate"),
        (["--focus", "_arg_input_0_0", "--radius", 1], "conv1/Relu", "conv2/Relu", "gate"),
    ],
)
def test_a_part_is_drawn_with_stubs(options, inside, stub, outside):
    assert {inside, stub} <= texts(CNN, *options) and outside not in texts(CNN, *options)
    lines = run("export", CNN, *options, "-f", "dot", "-o", "-").stdout.splitlines()
    assert ["dotted" in line for name in (inside, stub) for line in lines if f'label="{name}\\n' in line] == [
        False,
        True,
    ]


def test_a_part_that_does_not_exist_is_refused(tmp_path):
    assert "it has 0, 3" in error_of("export", CNN, "--only-cluster", 7, "-o", tmp_path / "x.svg")
    assert "no path joins" in error_of(
        "export", CNN, "--path", "conv1/w", "conv2/w", "-o", tmp_path / "x.svg"
    )


def test_a_slow_layout_falls_back_and_says_so(tmp_path):
    result = run("export", NGRAPH / "loop", "--detail", "nodes", "--timeout", 0.001, "-o", tmp_path / "x.svg")
    assert "so this shows --detail overview" in result.stderr
    assert "cluster 7" in (tmp_path / "x.svg").read_text(encoding="utf-8")


def test_any_name_is_drawn_as_text(tmp_path):
    assert set(map(printable, ODD_NAMES)) <= texts(odd_graph(tmp_path), "--detail", "overview")
    assert {printable(name).split("/")[0] for name in ODD_NAMES} <= texts(odd_graph(tmp_path))
    assert any(
        ODD_NAMES[4] in text and "within" in text
        for text in texts(odd_graph(tmp_path), "--focus", ODD_NAMES[4])
    )


def test_a_diff_draws_its_changed_region(tmp_path):
    tail = "; c Sin b; d Cos c; far Tan d; farther Exp far"
    before = write_graph(tmp_path / "a.pbtxt", "x Placeholder; old Abs x; b Neg old" + tail)
    after = write_graph(tmp_path / "b.pbtxt", "x Placeholder; new Erf x; b Neg new" + tail)
    run("diff", before, after, "-o", tmp_path / "diff.svg")
    drawn = set(ElementTree.parse(tmp_path / "diff.svg").getroot().itertext())
    assert {"old", "removed", "new", "added", "inputs old → new"} <= drawn and "farther" not in drawn


def test_a_notebook_shows_the_picture():
    assert "conv1" in ElementTree.fromstring(ngtf_viewer.load(CNN)._repr_svg_().encode()).itertext()


def test_a_fused_member_names_a_box_of_the_picture(tmp_path):
    run("export", SAMPLES / "onnxruntime/cpu", "-o", tmp_path / "g.dot")
    text = (tmp_path / "g.dot").read_text(encoding="utf-8")
    assert "fused with stem/Relu" in text and "fused into" not in text
