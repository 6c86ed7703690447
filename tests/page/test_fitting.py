"""What has too little room says so: the table of layers, warnings, breadcrumbs and names."""

import re
from itertools import combinations

import pytest
from playwright.sync_api import expect

from ngtf_viewer.analysis.answers.cost_tree import CostTree, Part, PartKind
from ngtf_viewer.exporters.pictures.charts import time_chart
from ngtf_viewer.exporters.pictures.render import render
from tests.chart_support import STEP
from tests.support import CNN, HLO, NGRAPH, answer

FITS = "all => all.every(each => each.scrollWidth <= each.clientWidth)"


@pytest.fixture
def width():
    return 1280


def test_the_table_counts_the_rows_below_and_scrolls_to_them(visit):
    page = visit(NGRAPH / "resnet50_without_add.tar.xz")
    below, rows = page.locator("#layers .below"), page.locator("#layers tbody tr")
    count = int(re.search(r"\d+", below.inner_text())[0])
    total = len(answer("report", NGRAPH / "resnet50_without_add.tar.xz")["graphs"][-1]["layers"])
    assert 5 < total - count < 15
    expect(rows.nth(total - count + 1)).not_to_be_in_viewport()
    below.click()
    expect(below).not_to_contain_text(f" {count} ")


@pytest.mark.parametrize("sample", ["keras_fit", "auto_clustered"])
def test_without_times_the_table_has_arithmetic(visit, sample):
    page = visit(HLO / f"{sample}.tar.xz")
    expect(page.locator("#layers th").last).to_have_text("FLOP")
    assert page.locator("#report, #layers .scroller").evaluate_all(FITS)


def test_a_long_warning_is_folded(visit, copy_of):
    folder = copy_of(CNN)
    (folder / "marked_0001.pbtxt").write_text('node {\n  name: "a"\n')
    deep = folder / ("run" * 40) / "dump"
    files = list(folder.iterdir())
    deep.mkdir(parents=True)
    for file in files:
        file.rename(deep / file.name)
    warning = visit(folder).locator("#report .warning", has_text="marked_0001.pbtxt, line 2").first
    expect(warning).to_contain_text("/…/marked_0001.pbtxt")
    warning.get_by_role("button", name="more").click()
    expect(warning).to_contain_text("run" * 40)


def test_breadcrumbs_fit_between_the_tabs_and_the_panel(visit):
    page = visit(STEP, fragment="#layer=layer_0/attention")
    page.get_by_role("tab", name="Memory").click()
    page.locator(".band").first.wait_for()
    expect(page.locator("#panel")).to_be_visible()
    assert page.locator("#breadcrumbs").evaluate_all(FITS)


def test_a_name_that_loses_its_middle_shows_that(visit):
    layers = answer("report", HLO / "keras_fit.tar.xz")["graphs"][0]["layers"]
    layer = max((each for each in layers if "/" in each["name"]), key=lambda each: each["flops"] or 0)["name"]
    page = visit(HLO / "keras_fit.tar.xz", fragment=f"#layer={layer}")
    gradient = page.locator(f'#canvas .box[data-name^="gradient_tape/{layer}/"]').first
    expect(gradient).to_contain_text("gradient_tape/…/")


def test_the_texts_of_an_exported_chart_do_not_overlap(browser):
    names = ("cpp_fused_add_mean_native_layer_norm_backward_" * 3, "WM" * 60, *"abcdefghijklmnopqr")
    parts = {name: Part(name, PartKind.LAYER, costs=(1000, 0, 0)) for name in names}
    root = Part("", PartKind.SCOPE, costs=(20_000, 0, 0), parts=parts)
    source = time_chart("wide", CostTree(root, {"time": []}), "time")
    page = browser.new_page()
    page.set_content(render(source, "svg", 60, pytest.fail).decode())
    boxes = page.locator("text").evaluate_all("all => all.map(each => each.getBoundingClientRect().toJSON())")
    page.close()
    assert len(boxes) > 40
    for a, b in combinations(boxes, 2):
        assert abs(a["y"] - b["y"]) > 5 or a["right"] < b["left"] or b["right"] < a["left"]
