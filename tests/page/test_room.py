"""How the header, the report, the panel and the picture share the window."""

import pytest
from playwright.sync_api import expect

from tests.support import CNN, NGRAPH


def size_of(page, selector):
    found = page.locator(selector).bounding_box()
    return found["width"], found["height"]


@pytest.mark.parametrize(("width", "report_share", "picture_share"), [(1280, 1, 0.73), (1024, 0.6, 1)])
def test_the_panel_leaves_the_report_and_the_picture_their_room(visit, report_share, picture_share):
    page = visit(CNN)
    report, picture = size_of(page, "#report"), size_of(page, "#canvas")
    page.evaluate("location.hash = '#node=conv1/Conv2D'")
    expect(page.locator("#panel h2")).to_have_text("conv1/Conv2D")
    assert size_of(page, "#report")[0] == report[0]
    assert size_of(page, "#report")[1] >= report_share * report[1]
    assert size_of(page, "#canvas")[0] >= picture_share * picture[0]
    assert min(size_of(page, "#panel")) >= 250
    expect(page.locator("#canvas .box.selected")).to_be_in_viewport(ratio=1)


@pytest.mark.parametrize("width", [390, 1024])
def test_the_header_fits_and_its_pass_menu_is_readable(visit, width):
    page = visit(NGRAPH / "train_then_predict")
    assert size_of(page, "#pass")[0] >= 135
    assert size_of(page, "#graph")[0] >= 125
    for control in page.locator("header :is(button, select, input):visible").all():
        expect(control).to_be_in_viewport(ratio=1)
    assert size_of(page, "header")[1] <= (50 if width == 1024 else 120)
    assert page.evaluate("document.documentElement.scrollWidth") == width
