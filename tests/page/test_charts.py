"""The Time, Memory and Source tabs, and how the selection links them with the graph."""

import re

import pytest
from playwright.sync_api import expect

from ngtf_viewer.words import byte_size
from tests.chart_support import STEP, edited_step, quoted_lines, step_file, step_kernel_times, write_model
from tests.support import HLO, SAMPLES, answer
from tests.torch_support import sample, truth_of
from tests.xla_support import live_memory


@pytest.fixture
def chart(visit):
    """Open a page at a place, and then one of its tabs."""

    def open_tab(tab, *arguments, **place):
        return switch(visit(*arguments, **place), tab)

    return open_tab


def switch(page, tab):
    page.get_by_role("tab", name=tab).click()
    expect(page.get_by_role("tab", name=tab)).to_have_attribute("aria-selected", "true")
    return page


def named(page, name, kind=""):
    return page.locator(f'#chart {kind}[data-name="{name}"]')


def marked(page, kind):
    return page.locator(f'#chart {kind}[aria-current="true"]')


def test_a_kernels_height_is_its_share_of_the_profile(chart):
    page, times = chart("Time", STEP), step_kernel_times()
    for name in sorted(times, key=times.get)[-3:]:
        share = named(page, name).bounding_box()["height"] / page.locator(".plot").bounding_box()["height"]
        assert share == pytest.approx(times[name] / sum(times.values()), abs=0.005)
    expect(page.locator("#canvas")).to_be_hidden()
    page.get_by_role("button", name="Arithmetic").click()
    flops = answer("report", STEP)["graphs"][0]["flops"]
    expect(page.locator(".crumb")).to_have_text(f"One run: {flops / 1e6:.1f} MFLOP")


def test_a_click_on_a_layer_zooms_and_selects_it_everywhere(chart):
    page = chart("Time", STEP)
    named(page, "attention").click()
    expect(page.locator(".crumb").last).to_contain_text("attention")
    expect(named(page, "mlp")).to_have_count(0)
    expect(page.locator("#layers tr[aria-current='true'] td").first).to_have_text("layer_0/attention")
    expect(marked(switch(page, "Memory"), ".band")).to_have_attribute("data-name", "layer_0/attention")
    expect(marked(switch(page, "Source"), "tr").first).to_be_visible()
    expect(named(page, "jax_models.py:25")).to_have_attribute("aria-current", "false")
    expect(switch(page, "Graph").locator("#canvas .box.selected").first).to_be_visible()
    switch(page, "Time").locator(".crumb").first.click()
    expect(named(page, "mlp")).to_be_visible()


def test_a_click_on_a_scope_selects_all_its_layers(chart):
    page = chart("Time", sample("train"))
    named(page, "blocks.1").click()
    expect(marked(page, ".layer").locator("b")).to_have_text(["up", "down", "norm", "(own ops)"])
    expect(marked(switch(page, "Source"), "tr")).to_have_attribute("data-name", "model.py:11")
    expect(switch(page, "Graph").locator("#canvas .box.selected").first).to_be_visible()


def test_a_click_on_a_kernel_selects_it_everywhere(chart):
    page = chart("Time", STEP)
    named(page, "dot.23").click()
    expect(page.locator("#panel h2")).to_contain_text("dot.23")
    expect(marked(page, ".part")).to_have_attribute("data-name", "dot.23")
    expect(marked(switch(page, "Source"), "tr")).to_have_attribute("data-name", "jax_models.py:25")
    expect(marked(switch(page, "Memory"), ".band")).to_have_attribute("data-name", "layer_0/mlp")
    expect(page.locator(".running")).to_be_visible()


def test_an_op_marks_its_kernel_and_its_layer(chart):
    page = chart("Time", HLO / "tf_profiled.tar.xz", fragment="#node=head/MatMul")
    expect(marked(page, ".part").locator("b")).to_have_text(["head", "ynn_fusion"])


def test_an_open_group_is_marked(visit):
    page = visit(STEP, fragment="#layer=layer_0/mlp")
    page.keyboard.press("Escape")
    page.locator('#canvas .box[data-name$="attention"]:not(.neighbour)').press("Enter")
    expect(page).to_have_url(re.compile("group=[1-9]"))
    expect(marked(switch(page, "Time"), ".layer")).to_have_attribute("data-name", "attention")


def test_a_selection_too_small_to_read_is_zoomed_to(chart):
    page = chart("Time", STEP, fragment="#layer=sgd")
    expect(page.locator(".crumb").last).to_contain_text("sgd")
    expect(marked(page, ".kernel.tall").first).to_be_visible()


def test_small_parts_open_when_clicked(chart):
    page = chart("Time", STEP)
    run = page.locator(".part.run.tall").first
    count = int(run.locator("b").inner_text().split()[0])
    run.click()
    expect(page.locator(".crumb").last).to_contain_text(f"{count} smaller")
    assert page.locator(".part.kernel").count() > count / 2


def test_a_cluster_that_is_timed_whole_is_shown_and_leads_to_the_graph(chart):
    dump = SAMPLES / "onnxruntime" / "openvino"
    page, cluster = chart("Time", dump), answer("report", dump)["graphs"][0]["clusters"][0]
    part = page.locator(".part.cluster").first
    expect(part).to_contain_text(f"cluster 0: stem, block{cluster['time_us']:.0f} µs")
    part.click()
    expect(page).to_have_url(re.compile("cluster=0"))


def test_a_diff_is_coloured_by_the_change(chart, tmp_path):
    """The profile knows a kernel by its name, so two that swap names swap their times."""
    swap = {"dot.23": "dot.24", "dot.24": "dot.23"}
    after = edited_step(
        tmp_path,
        "after_optimizations.txt",
        lambda text: re.sub(r"\bdot\.2[34]\b", lambda m: swap[m[0]], text),
    )
    page, times = chart("Time", STEP, after, command="diff"), step_kernel_times()
    assert times["dot.23"] > 10 * times["dot.24"]
    expect(named(page, "attention")).to_contain_text("×2.")
    expect(named(page, "mlp")).to_contain_text("−")
    colours = [named(page, name).evaluate("e => e.style.background") for name in ("attention", "mlp")]
    (red, _, blue), (less_red, _, less_blue) = (map(int, re.findall(r"\d+", each)) for each in colours)
    assert red > blue and less_red < less_blue
    page.keyboard.press("[")
    expect(named(page, "mlp")).to_contain_text("4.1 ms")


def test_memory_marks_the_peak_and_a_layer_can_be_chosen(chart):
    page = chart("Memory", STEP)
    _, fullest = live_memory(step_file("live-range.txt"), step_file("buffer-assignment.txt"))
    expect(page.locator("text.peak").first).to_contain_text(f"{byte_size(fullest)} in use")
    named(page, "sgd", "tr").press("Enter")
    expect(page).to_have_url(re.compile("layer=sgd"))
    expect(named(page, "sgd", "tr")).to_be_focused()


def test_memory_follows_the_selection_to_its_cluster(chart):
    page = chart("Memory", HLO / "auto_clustered.tar.xz", fragment="#layer=encoder")
    expect(page.get_by_label("Cluster", exact=True)).to_have_value("cluster_0")
    page.get_by_label("Cluster", exact=True).select_option("cluster_1")
    expect(named(page, "head", "tr")).to_be_visible()


def test_source_has_the_quoted_lines_and_the_break(chart):
    page = chart("Source", sample("train"))
    expect(page.locator(".code code")).to_have_text([text for _, text in sorted(quoted_lines().items())])
    expect(named(page, "model.py:19").locator(".remark")).to_contain_text("break Data-dependent branching")
    named(page, "model.py:30").click()
    expect(page.locator("#panel h2")).to_have_text("embed/embedding")
    expect(marked(page, "tr")).to_have_attribute("data-name", "model.py:30")
    expect(marked(switch(page, "Time"), ".layer")).to_have_attribute("data-name", "embed")


def test_source_counts_recompiles(chart):
    count = sum(each["function"] == "describe" for each in truth_of("recompiles")["graphs"]) - 1
    page = chart("Source", sample("recompiles"), fragment="#graph=4")
    expect(page.locator(".remark")).to_contain_text(f"{count} recompiles describe")


def test_source_shows_a_whole_file_as_text(chart, tmp_path):
    write_model(tmp_path / "project/model.py", "<img src=x>")
    page = chart("Source", sample("train"), "--source", tmp_path)
    expect(page.locator(".code code")).to_have_count(59)
    expect(page.locator(".code code").first).to_have_text("<img src=x>_1 = 1")
    expect(named(page, "model.py:11").locator(".figure").first).to_contain_text("ms")


def test_a_tab_without_data_says_why(chart):
    page = chart("Time", SAMPLES / "xla")
    expect(page.locator(".lack")).to_contain_text("has no times")
    expect(switch(page, "Memory").locator(".lack")).to_contain_text("--xla_dump_to")
    expect(switch(page, "Source").locator(".lack")).to_contain_text("names no line")


def test_arrow_keys_move_between_tabs_and_back_returns(chart):
    page = chart("Time", STEP)
    page.keyboard.press("ArrowRight")
    expect(page.locator(".band").first).to_be_attached()
    page.go_back()
    expect(named(page, "mlp")).to_be_visible()
