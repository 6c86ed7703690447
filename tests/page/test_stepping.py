"""Stepping through the passes keeps the reader's place, and a search looks in the other passes."""

import json
import tarfile

from playwright.sync_api import expect

from tests.page.support import box, press
from tests.support import CNN, HLO, NGRAPH, SAMPLES

RESNET = NGRAPH / "resnet50_without_add.tar.xz"


def step(page, key):
    """Press [ or ], and wait for that pass."""
    wanted = int(page.input_value("#pass")) + (1 if key == "]" else -1)
    page.keyboard.press(key)
    expect(page.locator("#pass")).to_have_value(str(wanted))


def choose(page, name):
    value = page.locator("#pass option", has_text=name).first.get_attribute("value")
    page.select_option("#pass", value)
    expect(page.locator("#pass")).to_have_value(value)
    page.wait_for_url(lambda url: f"pass={name}" in url)


def selected(page):
    return page.locator("#panel h2")


def test_stepping_from_inside_a_cluster_stays_in_it(visit):
    with tarfile.open(RESNET) as archive:
        truth = json.load(archive.extractfile("resnet50_without_add/truth.json"))
    clusters = truth["graphs"]["0002"]["clusters"]
    assert len(clusters) == 17
    page = visit(RESNET)
    for id in clusters:
        page.evaluate("location.hash = 'by=cluster'")
        expect(page.locator("#breadcrumbs b")).to_have_text("Overview")
        press(box(page, f"cluster {id}"))
        expect(page.locator("#breadcrumbs b")).to_have_text(f"cluster {id}")
        for _ in range(4):
            step(page, "]")
        expect(page.locator("#breadcrumbs b")).to_have_text(f"cluster {id}")
        step(page, "]")
        expect(page.locator("#canvas .selected")).to_contain_text(f"cluster {id}")


def test_stepping_does_not_select_a_node_that_was_left(visit):
    page = visit(CNN, fragment="#pass=unmarked")
    step(page, "]")
    press(box(page, "gate"))
    expect(selected(page)).to_have_text("gate")
    page.go_back()
    expect(page.locator("#panel")).to_be_hidden()
    step(page, "]")
    expect(page.locator("#panel")).to_be_hidden()


def test_choosing_the_fused_node_forgets_the_member_that_led_to_it(visit):
    page = visit(CNN, fragment="#node=conv1/Conv2D")
    step(page, "]")
    press(box(page, "conv1/Relu"))
    step(page, "[")
    expect(selected(page)).to_have_text("conv1/Relu")


def test_an_op_is_followed_to_its_instruction_and_kernel_and_back(visit):
    page = visit(HLO / "keras_fit.tar.xz", fragment="#pass=ops&node=block/norm/Rsqrt")
    step(page, "]")
    expect(selected(page)).to_contain_text("block/norm/Rsqrt.")
    step(page, "]")
    expect(selected(page)).to_contain_text("/add_rsqrt_fusion")
    for _ in range(2):
        step(page, "[")
    expect(selected(page)).to_have_text("block/norm/Rsqrt")


def test_a_kernel_is_followed_to_its_op_and_not_to_a_namesake(visit):
    place = "#pass=cluster_0/cpu_after_optimizations&node=ynn_fusion"
    page = visit(HLO / "auto_clustered.tar.xz", fragment=place)
    for _ in range(2):
        step(page, "]")
    expect(page.locator("#panel")).to_be_hidden()
    choose(page, "before_mark_for_compilation")
    expect(selected(page)).to_have_text("encoder/MatMul")


def test_an_op_is_followed_into_its_compiled_cluster(visit):
    page = visit(CNN, fragment="#node=pool1")
    choose(page, "cluster_3")
    expect(page.get_by_label("Your ops")).to_contain_text("pool1")
    expect(selected(page)).to_contain_text("MaxPool")


def test_an_open_cluster_keeps_its_frame_in_a_pass_without_groups(visit):
    page = visit(CNN, fragment="#pass=declustered&open=cluster_3")
    expect(page.locator(".frame text")).to_have_text("cluster 3")
    step(page, "[")
    expect(page.locator(".frame text")).to_have_text("cluster 3")


def test_a_search_that_fails_offers_the_pass_that_has_the_name(visit):
    page = visit(CNN, fragment="#pass=declustered")
    page.fill("#search", "conv1/BiasAdd")
    expect(page.locator("#hits p")).to_contain_text(["No node in this pass", "In precapture"])
    page.keyboard.press("Enter")
    expect(selected(page)).to_have_text("conv1/BiasAdd")
    expect(page.locator("#pass")).to_have_value("0")
    page = visit(SAMPLES / "xla")
    page.fill("#search", "_XlaRun")
    page.locator("#hits a").first.click()
    expect(page.locator("#panel")).to_contain_text("_XlaRun")


def test_an_open_layer_stays_marked_in_a_pass_that_has_no_group_for_it(visit):
    page = visit(CNN)
    press(page.locator('#canvas .group[data-name="head"]'))
    expect(page.locator("#breadcrumbs b")).to_have_text("head")
    step(page, "]")
    expect(page.locator('.selected[data-name="head/MatMul"]')).to_be_visible()
    expect(page.locator('.selected:not([data-name^="head/"])')).to_have_count(0)
