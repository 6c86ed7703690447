"""The SVG and PNG buttons on the charts' tabs, and the memory's table."""

import struct
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from tests.chart_support import STEP, step_kernel_times
from tests.support import SAMPLES


@pytest.fixture
def width():
    return 1280


def open_tab(page, tab, content):
    page.get_by_role("tab", name=tab).click()
    page.locator(f"#chart {content}").first.wait_for()
    return page


def saved(page, format="svg"):
    with page.expect_download() as download:
        page.click(f"#save-{format}")
    return download.value.path().read_bytes()


def test_the_time_chart_is_saved_with_its_title_and_legend(visit):
    page, times = open_tab(visit(STEP), "Time", ".part"), step_kernel_times()
    root = ElementTree.fromstring(saved(page))
    assert root[0].text.endswith(f"Time of one run: {sum(times.values()) / 1000:.1f} ms")
    texts = {each.text for each in root.findall(".//{*}text")}
    assert {max(times, key=times.get), *page.locator(".keys > span").all_inner_texts()} <= texts
    size = struct.unpack(">II", saved(page, "png")[16:24])
    assert size == (2 * int(root.get("width")), 2 * int(root.get("height")))


def test_the_saved_memory_chart_has_the_bands_that_lead_its_table(visit):
    page = open_tab(visit(STEP), "Memory", ".band")
    root = ElementTree.fromstring(saved(page))
    assert len(root.findall(".//{*}polygon")) == page.locator(".band").count()
    keys = [text for text in root.itertext() if text.endswith("at the peak")]
    for key, row in zip(keys, page.locator(".bands tbody tr").all(), strict=True):
        name, *_, at_peak, most = row.locator("td").all_inner_texts()
        assert key == f"{name}: up to {most}, {at_peak or '0 bytes'} at the peak"


def test_a_tab_without_a_chart_saves_nothing(visit):
    page = open_tab(visit(SAMPLES / "xla"), "Time", ".lack")
    expect(page.locator("#save-svg")).to_be_disabled()
    page.get_by_role("tab", name="Graph").click()
    expect(page.locator("#save-svg")).to_be_enabled()
