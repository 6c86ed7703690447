"""Finding one's way on the page: search, widths, the camera, history, the keyboard and saving."""

import re
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from tests.page.support import arrangement, box, every_width, press
from tests.support import CNN, NGRAPH, SAMPLES

RESNET = NGRAPH / "resnet50_without_add.tar.xz"
FIRST_PICTURES = [
    "ngraph/cnn",
    "ngraph/loop",
    "ngraph/resnet50_without_add.tar.xz",
    "openvino",
    "xla",
    "grappler",
    "mxnet",
    "mindspore/ir",
    "hlo/keras_fit.tar.xz",
    "hlo/jax_step.tar.xz",
    "onnxruntime/cpu",
    "litert/cnn",
]
CONVOLUTION = "res3b_branch2a/Conv2D"


def camera(page):
    return page.locator("#canvas > g")


def pick(page, query):
    page.fill("#search", query)
    page.keyboard.press("Enter")


def smallest_label(page):
    return page.locator("#canvas text").evaluate_all(
        "all => Math.min(...all.map(text => parseFloat(getComputedStyle(text).fontSize) * text.getCTM().a))"
    )


def test_search_ranks_exact_ops_first_and_lists_every_hit(visit):
    page = visit(RESNET)
    page.fill("#search", "Conv2D")
    expect(page.locator("#hits p").first).to_have_text("Exact matches: 53 nodes")
    expect(page.locator("#hits a").first).to_contain_text("conv1/Conv2DConv2D")
    page.locator("#hits a").last.scroll_into_view_if_needed()
    expect(page.locator("#hits a")).to_have_count(106)
    page.fill("#search", "bn_conv1/")
    expect(page.locator("#hits p")).to_contain_text(["In this scope", "Not needed"])
    expect(page.locator("#hits a").first).to_contain_text("FusedBatchNorm")


def test_search_and_links_accept_a_tensors_name(visit):
    page = visit(CNN, fragment="#node=gate:0")
    expect(page.locator("#panel h2")).to_have_text("gate")
    pick(page, "pool1:0")
    expect(page.locator("#panel h2")).to_have_text("pool1")


@every_width
def test_the_page_fits_its_width_and_stays_readable(visit, width):
    page = visit(RESNET)
    assert smallest_label(page) >= 11
    page.fill("#search", "conv")
    expect(page.locator("#hits")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") == width
    pick(page, CONVOLUTION)
    expect(page.locator(".box.selected")).to_be_in_viewport(ratio=0.99)
    expect(page.locator("#panel h2")).to_be_in_viewport()
    canvas = page.locator("#canvas").bounding_box()
    assert canvas["width"] >= 0.6 * width and canvas["height"] >= 300 and smallest_label(page) >= 11


@pytest.mark.parametrize("width", [1280])
@pytest.mark.parametrize("sample", FIRST_PICTURES)
def test_the_first_picture_is_whole_on_a_laptop(visit, sample):
    page = visit(SAMPLES / sample)
    assert page.locator("header").bounding_box()["height"] < 60
    expect(page.locator("#out-of-sight")).to_be_hidden()
    assert smallest_label(page) >= 11


@pytest.mark.parametrize("width", [390])
def test_boxes_out_of_sight_are_counted_and_can_be_shown(visit):
    page = visit(RESNET)
    expect(page.locator(".box").last).not_to_be_in_viewport()
    page.get_by_text("out of sight").click()
    expect(page.locator(".box").last).to_be_in_viewport()
    expect(page.locator("#out-of-sight")).to_be_hidden()


@every_width
def test_the_panel_moves_nothing_and_a_link_gives_the_same_arrangement(visit, width):
    page = visit(CNN)
    before = arrangement(page), page.locator("#canvas").bounding_box()
    before[1]["width"] -= 250 * (width == 1440)  # There the panel has a column of its own.
    pick(page, "gate")
    expect(page.locator("#panel")).to_be_visible()
    assert (arrangement(page), page.locator("#canvas").bounding_box()) == before
    assert arrangement(visit(CNN, fragment="#node=gate")) == before[0]


@every_width
def test_back_and_a_resize_keep_the_zoom(visit):
    page = visit(RESNET)
    page.keyboard.press("+")
    zoomed, boxes = camera(page).get_attribute("transform"), arrangement(page)
    pick(page, CONVOLUTION)
    expect(page.locator("#panel")).to_be_visible()
    page.go_back()
    expect(camera(page)).to_have_attribute("transform", zoomed)
    page.evaluate("addEventListener('resize', () => setTimeout(() => (window.isResized = true), 100))")
    page.set_viewport_size({"width": 900, "height": 700})
    page.wait_for_function("window.isResized")
    assert (camera(page).get_attribute("transform"), arrangement(page)) == (zoomed, boxes)


@every_width
def test_picking_the_selected_node_again_brings_it_into_view(visit):
    page = visit(CNN, fragment="#pass=precapture&node=gate")
    for _ in range(14):
        page.keyboard.press("ArrowDown")
    expect(box(page, "gate")).not_to_be_in_viewport()
    pick(page, "gate")
    expect(box(page, "gate")).to_be_in_viewport()


def test_a_double_click_only_opens_the_group(visit):
    page = visit(RESNET, fragment="#by=cluster")
    press(box(page, "cluster 386"))
    inner = box(page, "activation_12/Relu")
    inner.hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    assert "node=" not in page.evaluate("location.hash")
    inner.click()
    expect(page.locator("#panel")).to_be_visible()


def test_the_pass_survives_a_change_of_graph_and_the_theme_a_reload(visit):
    page = visit(NGRAPH / "train", fragment="#pass=marked")
    page.select_option("#graph", "0001")
    page.wait_for_url("**graph=0001*")
    expect(page.locator("#pass option:checked")).to_contain_text(" marked")
    page.click("#theme")
    page.reload()
    expect(page.locator("html")).to_have_css("color-scheme", "dark")


def test_a_neighbourhood_counts_constants_and_says_when_it_is_cut(visit):
    page = visit(RESNET, fragment=f"#focus=2&node={CONVOLUTION}")
    expect(box(page, CONVOLUTION)).to_contain_text("1 more input")
    expect(page.locator(".box", has_text="ReadVariableOp")).to_have_count(0)
    expect(page.locator("#breadcrumbs")).not_to_contain_text("only the nearest")
    page = visit(RESNET, fragment=f"#focus=90&node={CONVOLUTION}")
    expect(page.locator("#breadcrumbs")).to_contain_text("only the nearest 100 nodes")


def test_a_folded_node_names_the_box_that_is_highlighted(visit):
    page = visit(RESNET, fragment=f"#by=cluster&node={CONVOLUTION}/ReadVariableOp")
    name = page.locator(".box.selected").get_attribute("data-name")
    expect(page.locator("#panel")).to_contain_text(f"folded into the highlighted box, {name}")
    expect(page.locator(".box.selected")).to_contain_text(re.compile(r"with \d+ variables?"))


def test_a_dashed_neighbour_leads_to_the_node_at_the_end_of_its_edge(visit):
    page = visit(NGRAPH / "resnet50.tar.xz", fragment=f"#node={CONVOLUTION}")
    left = page.locator("#breadcrumbs b").inner_text()
    page.locator(".neighbour.group").last.dispatch_event("click")
    expect(page.locator("#breadcrumbs b")).not_to_have_text(left)
    expect(page.locator(".box.node.selected")).to_be_in_viewport()
    expect(page.locator("#panel")).to_be_visible()


@every_width
def test_the_focus_follows_the_selection_and_the_panel_is_one_tab_away(visit):
    page = visit(RESNET, fragment="#by=cluster")
    box(page, "cluster 386").press("Enter")
    expect(box(page, "activation_12/Relu")).to_be_visible()
    page.keyboard.press("Escape")
    expect(box(page, "cluster 386")).to_be_focused()
    pick(page, "add_3/add")
    expect(box(page, "add_3/add")).to_be_focused()
    page.keyboard.press("Tab")
    expect(page.locator("#panel :focus")).to_have_count(1)
    page.keyboard.press("Shift+Tab")
    expect(box(page, "add_3/add")).to_be_focused()


def test_a_saved_file_carries_its_dump_graph_pass_and_scope(visit):
    page = visit(RESNET, fragment="#pass=declustered&cluster=386")
    with page.expect_download() as download:
        page.click("#save-svg")
    assert download.value.suggested_filename == "resnet50_without_add-graph_0002-declustered-cluster_386.svg"
    texts = list(ElementTree.parse(download.value.path()).getroot().itertext())
    assert texts[:2] == ["resnet50_without_add · graph 0002 · declustered · cluster 386"] * 2


@pytest.mark.parametrize("width", [1440])
def test_the_first_box_and_the_report_are_a_few_keys_away(visit):
    page = visit(RESNET)
    page.keyboard.press("Tab")
    expect(page.get_by_text("Skip to the picture")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#canvas .box").first).to_be_focused()
    page = visit(RESNET)
    for key in ("Tab", "Tab", "Enter", "Tab"):
        page.keyboard.press(key)
    expect(page.locator("#report :focus")).to_have_count(1)
