"""The page of a diff between two runs, which opens on the models' layers."""

import re
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from tests.chart_support import STEP, edited_step
from tests.first_picture import page_boxes
from tests.page.support import box
from tests.support import SAMPLES, graph_def_of, write_graph

MODEL = """x Placeholder
first/w Const
first/MatMul MatMul x first/w
first/Relu Relu first/MatMul
second/w Const
second/MatMul MatMul first/Relu second/w
second/act {} second/MatMul"""


@pytest.fixture
def width():
    return 1280


@pytest.fixture
def pair(tmp_path):
    texts = MODEL.format("Relu") + "\nspare Const", MODEL.format("Tanh")
    return [write_graph(tmp_path / f"{n}.pbtxt", graph_def_of(text)) for n, text in enumerate(texts)]


def saved_title(page):
    with page.expect_download() as download:
        page.click("#save-svg")
    return ElementTree.fromstring(download.value.path().read_bytes())[0].text


def test_only_the_changed_layer_has_a_colour_and_a_badge(visit, pair):
    page = visit(*pair, command="diff")
    for side in ("#canvas", "#other"):
        expect(box(page, "second", side).locator(".badge")).to_contain_text("changed")
        expect(box(page, "first", side).locator(".badge")).to_have_count(0)
    fills = {each.name: each.fill for each in page_boxes(page)}
    assert fills["first"] == fills["x"] != fills["second"]
    assert "1 removed" in saved_title(page)


def test_a_removed_node_that_did_not_run_can_be_reached(visit, pair):
    page = visit(*pair, command="diff")
    page.locator("#report").get_by_role("link", name="spare").click()
    expect(page.locator("#panel h2")).to_have_text("spare")
    expect(page.locator("#canvas .selected .badge")).to_contain_text("removed")


def test_a_training_step_opens_whole_on_the_boxes_of_its_own_page(visit, tmp_path):
    own = {each.name: each.percent for each in page_boxes(visit(STEP))}
    page = visit(STEP, edited_step(tmp_path, "truth.json", str), command="diff")
    assert {each.name: each.percent for each in page_boxes(page)} == own and any(own.values())
    expect(page.locator("#other .box")).to_have_count(len(own))
    expect(page.locator("#out-of-sight")).to_be_hidden()
    assert re.search(r"time stayed at [\d.]+ ms", saved_title(page))


def test_compiled_graphs_have_the_users_layers_and_can_be_grouped_by_cluster(visit):
    page = visit(SAMPLES / "ngraph/cnn", SAMPLES / "ngraph/loop", command="diff")
    expect(box(page, "conv1", "#other")).to_be_visible()
    page.click("#regroup")
    expect(page.locator("#canvas").get_by_text(re.compile(r"^cluster \d")).first).to_be_attached()
