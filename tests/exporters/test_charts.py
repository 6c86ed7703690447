"""The time and memory charts: their figures, and their pictures."""

import re
from collections import Counter
from xml.etree import ElementTree

import pytest

import ngtf_viewer
from ngtf_viewer.analysis.answers import memory_curve
from ngtf_viewer.analysis.answers.cost_tree import CostTree, Part, PartKind, cost_tree
from ngtf_viewer.analysis.answers.memory_curve import STATE, memory_curves
from ngtf_viewer.api.inputs import open_dump
from ngtf_viewer.exporters.chart_looks import memory_keys
from ngtf_viewer.exporters.pictures.charts import time_chart
from ngtf_viewer.exporters.pictures.render import render
from ngtf_viewer.exporters.pictures.sheet import Sheet
from ngtf_viewer.words import byte_size, printable
from tests.chart_support import STEP, edited_step, step_file, step_kernel_times
from tests.support import CNN, HLO, NGRAPH, ODD_NAMES, SAMPLES, answer, error_of, run
from tests.torch_support import sample
from tests.xla_support import live_memory

OPENVINO = SAMPLES / "onnxruntime" / "openvino"
WITH_COSTS = [
    STEP,
    HLO / "keras_fit.tar.xz",
    HLO / "jax_scan.tar.xz",
    OPENVINO,
    NGRAPH / "loop",
    sample("train"),
]


def all_parts(findings):
    parts = [cost_tree(findings).root]
    for part in parts:
        parts += part.parts.values()
    return parts


def reported(dump, findings):
    return next(each for each in answer("report", dump)["graphs"] if each["id"] == findings.compiled.id)


def texts_of(tmp_path, *arguments):
    run("export", *arguments, "-o", tmp_path / "chart.svg")
    return [each.text for each in ElementTree.parse(tmp_path / "chart.svg").findall(".//{*}text")]


def test_a_scope_inside_a_layer_has_the_time_of_its_ops():
    findings = open_dump(STEP).findings(None)
    (norm,) = findings.grouped(
        {op: "norm" for op in findings.layer_of if "/mlp/norm/" in findings.label_of(op)}
    )
    (part,) = (each for each in all_parts(findings) if each.name == "norm" and each.layer == "layer_0/mlp")
    assert part.costs[0] == pytest.approx(norm.time_us) and norm.shared_time_us


def test_the_shares_of_each_kernel_add_up_to_the_profilers_time():
    times = Counter()
    for part in all_parts(open_dump(STEP).findings(None)):
        if part.kernel:
            times[part.name] += part.costs[0]
    assert dict(+times) == pytest.approx(step_kernel_times(), abs=0.01)


@pytest.mark.parametrize("dump", WITH_COSTS, ids=lambda path: path.name)
def test_each_layer_has_the_reports_figures(dump):
    findings = open_dump(dump).findings(None)
    parts, layers = all_parts(findings), reported(dump, findings)["layers"]
    own = {e.layer or e.name: e.costs for e in parts if e.kind in (PartKind.LAYER, PartKind.UNATTRIBUTED)}
    expected = {each["name"]: [each[key] or 0 for key in ("time_us", "flops", "bytes")] for each in layers}
    assert any(parts[0].costs)
    for name, costs in expected.items():
        assert own.get(name, (0, 0, 0)) == pytest.approx(costs), name
    assert parts[0].costs == pytest.approx([sum(each) for each in zip(*expected.values(), strict=True)])


def test_a_cluster_with_no_timed_kernel_counts_whole():
    findings = open_dump(CNN).findings(None)
    facts = findings.compiled.clusters["3"]
    facts.kernels = [each._replace(time_us=None) for each in facts.kernels]
    (whole,) = (each for each in all_parts(findings) if each.kind is PartKind.CLUSTER)
    assert (whole.cluster, whole.costs[0]) == ("3", facts.time_us)


def test_the_curve_follows_the_compilers_live_ranges():
    """Values at one place overwrite each other, so the bytes in use are those that any live value covers."""
    ranges = re.findall(r"(?m)^ +(\S+)\{\}:(\d+)-(\d+)$", step_file("live-range.txt"))
    places = {}
    for number, block in enumerate(step_file("buffer-assignment.txt").split("\nallocation ")):
        for name, size, offset in re.findall(r"value: <\d+ (\S+) .*?size=(\d+),offset=(\d+)", block):
            places[name.removesuffix("{}")] = number, offset, int(size)
    (curve,) = memory_curves(open_dump(STEP).findings(None))
    assert len(curve.steps) == 92
    for step, total in zip(curve.steps, curve.totals, strict=True):
        alive = {places[name] for name, first, last in ranges if int(first) <= step <= int(last)}
        assert total == sum(size for *_, size in alive), step
    assert curve.totals[curve.peak] == max(curve.totals)


@pytest.mark.parametrize(
    "name", ["jax_step", "keras_fit", "jax_gpu", "jax_passes", "tf_2_9", "auto_clustered"]
)
def test_at_the_peak_each_layer_has_what_the_report_lists(name):
    dump = HLO / f"{name}.tar.xz"
    findings = open_dump(dump).findings(None)
    clusters, curves = reported(dump, findings)["clusters"], list(memory_curves(findings))
    assert len(curves) == len(clusters)
    for curve in curves:
        cluster, listed = next(each for each in clusters if each["id"] == curve.cluster), Counter()
        for group in cluster["live_at_peak"]:
            listed[STATE if group["kind"] == "state" else group["layer"] or "(no layer)"] += group["bytes"]
        assert Counter({band: sizes[curve.peak] for band, sizes in curve.bands}) == listed
        assert max(curve.totals) <= curve.allocated_bytes == cluster["peak_memory_bytes"]


def test_a_long_run_keeps_its_peak_and_its_fullest_step(monkeypatch):
    findings = open_dump(STEP).findings(None)
    (whole,) = memory_curves(findings)
    monkeypatch.setattr(memory_curve, "_MOST_SAMPLES", 7)
    (short,) = memory_curves(findings)
    assert len(short.steps) <= 8
    assert (max(short.totals), short.totals[short.peak]) == (max(whole.totals), whole.totals[whole.peak])


@pytest.mark.parametrize("line", [r"(?m)^    30:.*\n", r"(?m)^    params_0___up__\.1\{\}:0-91\n"])
def test_damaged_live_ranges_give_no_curve(tmp_path, line):
    dump = edited_step(tmp_path, "live-range.txt", lambda text: re.sub(line, "", text))
    findings = open_dump(dump).findings(None)
    assert list(memory_curves(findings)) == []
    assert "memory over the run is left out" in findings.dump.warnings[-1]


def test_the_time_chart_has_a_title_layers_kernels_and_a_legend(tmp_path):
    texts, times = texts_of(tmp_path, STEP, "--chart", "time"), step_kernel_times()
    assert f"Time by layer and kernel: {sum(times.values()) / 1000:.1f} ms a run" in texts
    assert {"jax_step: graph 0000 (train_step)", "mlp", max(times, key=times.get), "library call"} <= set(
        texts
    )


def test_the_memory_chart_marks_the_fullest_step(tmp_path):
    texts = texts_of(tmp_path, STEP, "--chart", "memory")
    _, fullest = live_memory(step_file("live-range.txt"), step_file("buffer-assignment.txt"))
    assert f"Peak: {byte_size(fullest)} in use" in texts
    assert any(each.startswith("layer_0/mlp: ") for each in texts)


def test_a_long_outline_is_drawn():
    sheet = Sheet()
    sheet.area([(x, x % 50) for x in range(5000)], "#56b4e9")
    polygons = ElementTree.fromstring(render(sheet.source("", 5000, 50), "svg", 20, pytest.fail))
    assert len(polygons.find(".//{*}polygon[@fill='#56b4e9']").get("points").split()) > 5000


def test_only_cluster_chooses_whose_memory(tmp_path):
    dump = HLO / "auto_clustered.tar.xz"
    assert "cluster_1" in " ".join(texts_of(tmp_path, dump, "--chart", "memory"))
    assert "cluster_0" in " ".join(texts_of(tmp_path, dump, "--chart", "memory", "--only-cluster", "0"))


def test_a_name_stays_text():
    parts = {name: Part(name, PartKind.LAYER, costs=(1, 0, 0)) for name in ODD_NAMES}
    tree = CostTree(Part("", PartKind.SCOPE, costs=(len(parts), 0, 0), parts=parts), {"time": []})
    picture = render(time_chart("<&>", tree, "time"), "svg", 20, pytest.fail)
    texts = {each.text for each in ElementTree.fromstring(picture).findall(".//{*}text")}
    assert texts >= {"<&>", *map(printable, ODD_NAMES)}


@pytest.mark.parametrize(
    ("chart", "name", "start"), [("time", "a.png", b"\x89PNG"), ("memory", "a.pdf", b"%PDF")]
)
def test_the_library_writes_each_format(tmp_path, chart, name, start):
    ngtf_viewer.load(STEP).export(tmp_path / name, chart=chart)
    assert (tmp_path / name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("arguments", "name", "words"),
    [
        ([SAMPLES / "xla", "--chart", "time"], "a.svg", "has no times"),
        ([SAMPLES / "xla", "--chart", "memory"], "a.svg", "--xla_dump_to"),
        ([CNN, "--chart", "memory"], "a.svg", "does not show when each buffer is in memory"),
        ([HLO / "keras_fit.tar.xz", "--chart", "time"], "a.svg", "use --chart arithmetic"),
        ([STEP, "--chart", "time"], "a.html", ".svg, .png or .pdf"),
        ([STEP, "--chart", "time", "--focus", "x"], "a.svg", "of a whole graph"),
        ([STEP, "--chart", "memory", "--only-cluster", "9"], "a.svg", "it has that of train_step"),
        ([STEP, "--source", "."], "a.svg", "needs html"),
        ([STEP, "--source", "nowhere"], "a.html", "is not a folder"),
    ],
)
def test_what_cannot_be_drawn_gets_one_error(tmp_path, arguments, name, words):
    assert words in error_of("export", *arguments, "-o", tmp_path / name)
    assert not (tmp_path / name).exists()


def test_the_legend_has_each_bands_most_and_its_size_at_the_peak():
    curve = next(iter(memory_curves(open_dump(STEP).findings())))
    band = type(curve.bands[0])
    bands = [band("early", [9000, 12]), band("late", [0, 2000])]
    keys = memory_keys(curve._replace(bands=bands, steps=[0, 1], peak=0))
    assert [text for text, _ in keys] == [
        "early: up to 9.0 kB, 9.0 kB at the peak",
        "late: up to 2.0 kB, 0 bytes at the peak",
    ]
