"""The picture with which the page opens, and its colours."""

import pytest

from tests.first_picture import SCREEN, page_boxes, verdicts
from tests.page.support import box
from tests.support import CNN, HLO, NGRAPH, PYTORCH, SAMPLES, answer

RESNET = NGRAPH / "resnet50_without_add.tar.xz"


@pytest.fixture
def width():
    return 1280


@pytest.mark.parametrize(
    "dump",
    [
        CNN,
        RESNET,
        HLO / "keras_fit.tar.xz",
        HLO / "jax_step.tar.xz",
        PYTORCH / "train.tar.xz",
        SAMPLES / "onnxruntime/cpu",
        SAMPLES / "litert/cnn",
    ],
    ids=lambda path: path.name,
)
def test_it_is_whole_in_order_and_marks_the_costliest(browser, dump, tmp_path):
    page = browser.new_page(viewport=SCREEN)
    found = dict(verdicts(page, dump, tmp_path))
    page.close()
    assert len(found) == 11 and not any(found.values()), found


@pytest.mark.parametrize(
    ("dump", "colour"),
    [(HLO / "jax_step.tar.xz", "time"), (RESNET, "cluster"), (HLO / "keras_fit.tar.xz", "arithmetic")],
)
def test_it_opens_by_time_or_placement_or_arithmetic(visit, dump, colour):
    assert visit(dump).locator("#colour").input_value() == colour


def test_findings_are_pinned_and_the_panel_has_the_rest(visit):
    page, report = visit(HLO / "tf_profiled.tar.xz"), answer("report", HLO / "tf_profiled.tar.xz")
    first = report["advice"][0]
    assert box(page, first["layer"]).locator(".pin text").first.text_content() == "1"
    box(page, first["layer"]).click()
    panel = page.locator("#panel")
    panel.get_by_text(first["text"][:40]).wait_for()
    ops = next(
        e["ops"]
        for graph in report["graphs"]
        for e in graph["layers"]
        if e["name"] == first["layer"] and e["time_us"]
    )
    assert panel.locator("dt:text-is('ops') + dd").inner_text() == str(ops)


def test_a_node_that_only_waits_orders_no_layers(visit):
    page = visit(HLO / "keras_fit.tar.xz")
    box(page, "metrics").click()
    page.locator("#breadcrumbs b", has_text="metrics").wait_for()
    names = page.locator("#canvas .neighbour").evaluate_all("all => all.map(each => each.dataset.name)")
    # Keras's tally reads the loss, and only the step's result reads the tally.
    assert names == ["loss"]
    assert {"Add", "Add_1", "div_no_nan"} <= {each.name for each in page_boxes(page)}


def test_a_link_leads_to_the_clusters_and_back(visit):
    page = visit(RESNET)
    page.get_by_text("Group by cluster").click()
    box(page, "cluster 381").wait_for()
    page.get_by_text("Group by layer").click()
    box(page, "images").wait_for()
    assert not box(page, "cluster 381").count()


@pytest.mark.parametrize("fragment", ["", "#by=cluster&colour=time&open=cluster_0,cluster_1"])
def test_a_cluster_timed_as_a_whole_looks_hottest(visit, fragment):
    dump = SAMPLES / "onnxruntime/openvino"
    slowest = max(answer("report", dump)["graphs"][0]["clusters"], key=lambda each: each["time_us"])
    hottest = min(page_boxes(visit(dump, fragment=fragment)), key=lambda each: each.lightness)
    assert f"cluster {slowest['id']}" in " ".join(hottest.lines)


def test_the_first_node_to_differ_stands_out(visit):
    runs = NGRAPH / "tensors/tensorflow.npz", NGRAPH / "tensors/planted_fault.npz"
    page = visit(NGRAPH / "tensors", "--compare", *runs, fragment="#node=body/mul&focus=3")
    assert page.locator("#canvas .marked").evaluate_all("all => all.map(each => each.dataset.name)") == [
        "body/mul"
    ]
    fills = {each.name: each.fill for each in page_boxes(page) if "differs" in " ".join(each.lines)}
    assert len(fills) > 1 and list(fills.values()).count(fills["body/mul"]) == 1
