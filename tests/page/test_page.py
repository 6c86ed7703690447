"""The page in Chromium."""

import base64
import gzip
import re
from itertools import combinations
from urllib.parse import quote
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from ngtf_viewer.classic import load_file
from ngtf_viewer.words import printable
from tests.page.support import box, every_width, press
from tests.support import CNN, NGRAPH, ODD_NAMES, answer, odd_graph, run, write_graph

RESNET = NGRAPH / "resnet50_without_add.tar.xz"


def selected(page):
    return page.locator("#panel h2")


@every_width
def test_a_group_opens_with_its_neighbours_and_history_works(visit):
    page = visit(RESNET, fragment="#by=cluster")
    expect(page.locator("#report")).to_contain_text("supporting Add would join 17 clusters into 1")
    press(box(page, "cluster 386"))
    expect(page.locator("#breadcrumbs")).to_contain_text("Overview›cluster 386")
    expect(page.locator(".neighbour[data-name='add_3/add']")).to_be_visible()
    page.go_back()
    expect(box(page, "cluster 386")).to_be_visible()
    page.go_forward()
    page.reload()
    expect(box(page, "activation_12/Relu")).to_be_visible()
    page.keyboard.press("Escape")
    expect(box(page, "cluster 386")).to_be_visible()


@every_width
def test_search_reveals_a_node_inside_a_closed_group(visit):
    page = visit(RESNET, fragment="#by=cluster")
    for query, count in [("cluster 386", 12), ("MatMul", 1), ("res3b_branch2a/Conv2D", 1)]:
        page.fill("#search", query)
        expect(page.locator("#hits p").first).to_contain_text(f"Exact matches: {count} node")
    expect(box(page, "cluster 386")).to_contain_text("1 found")
    page.keyboard.press("Enter")
    expect(selected(page)).to_have_text("res3b_branch2a/Conv2D")
    expect(page.locator(".box.selected")).to_be_in_viewport()


def test_the_panel_tells_what_why_tells_and_links_onward(visit):
    page = visit(CNN)
    press(box(page, "conv3"))
    (story,) = answer("why", CNN, "conv3/Relu")["nodes"]
    expect(page.get_by_label("Story").locator("dd")).to_have_text([step["event"] for step in story["steps"]])
    page.get_by_label("Absorbed").get_by_text("conv3/Conv2D").click()
    expect(page.get_by_label("Attributes")).to_contain_text("paddingSAME")
    page.get_by_label("Inputs").get_by_text("norm1").click()
    page.get_by_text("Show neighbourhood").click()
    expect(box(page, "conv2/Relu")).to_be_visible()
    expect(box(page, "gate")).to_have_count(0)


def test_the_selection_follows_a_fusion_through_the_passes_and_back(visit):
    page = visit(CNN, fragment="#node=conv1/Conv2D")
    page.click("#next-pass")
    expect(selected(page)).to_have_text("conv1/Relu")
    expect(box(page, "conv1/Relu").locator(".badge")).to_have_text("fused")
    page.select_option("#pass", label="5/7 declustered")
    expect(page.locator("#pass-changes")).to_contain_text("6 dropped from")
    expect(box(page, "flip").locator(".badge")).to_have_text("changed")
    page.select_option("#pass", index=0)
    expect(selected(page)).to_have_text("conv1/Conv2D")


def test_a_fragment_finds_its_node_in_any_pass_or_says_that_there_is_none(visit):
    page = visit(CNN, fragment="#node=_arg_input_0_0")
    expect(selected(page)).to_have_text("_arg_input_0_0")
    expect(visit(CNN, fragment="#node=nowhere").locator("#notice")).to_contain_text("nowhere is not in")


def test_a_fragment_with_an_unknown_place_says_so(visit):
    for fragment, notice in [
        ("#pass=nope", "no pass nope"),
        ("#graph=7", "no graph 7"),
        ("#cluster=99", "99 is not"),
    ]:
        expect(visit(CNN, fragment=fragment).locator("#notice")).to_contain_text(notice)
    expect(visit(CNN, fragment="#graph=1&pass=declus").locator("#pass")).to_have_value("4")


def test_quick_steps_add_up(visit):
    page = visit(CNN)
    page.evaluate("for (let n = 0; n < 4; n++) document.getElementById('next-pass').click()")
    expect(page.locator("#pass")).to_have_value("4")


def test_findings_lead_to_their_places_and_graphs_switch(visit):
    page = visit(RESNET)
    page.locator("#report a", has_text="cluster 381").click()
    expect(page.locator("#breadcrumbs b")).to_have_text("cluster 381")
    page.locator("#report a", has_text="unsupported op").click()
    expect(page.locator("#panel")).to_contain_text("on the host: unsupported op")
    page.keyboard.press("Escape")
    expect(page.locator("#panel")).to_be_hidden()
    page.select_option("#graph", "0001")
    expect(box(page, "cluster 381")).to_have_count(0)


def test_each_colouring_has_a_legend_and_words(visit):
    page = visit(CNN)
    for colouring, name, words, key in [
        ("reason", "gate", "unsupported op", "too small"),
        ("time", "pool1", "9 µs", "41% of the time"),
    ]:
        page.select_option("#colour", colouring)
        expect(page.locator("#legend")).to_contain_text(key)
        expect(box(page, name)).to_contain_text(words)
    tensors = NGRAPH / "tensors"
    page = visit(tensors, "--compare", tensors / "tensorflow.npz", tensors / "planted_fault.npz")
    expect(box(page, "body")).to_contain_text("differs")
    expect(page.locator("#report")).to_contain_text("First divergence: body/mul")


@every_width
def test_the_view_zooms_turns_dark_and_saves(visit):
    page = visit(CNN)
    width = box(page, "gate").bounding_box()["width"]
    page.keyboard.press("+")
    assert box(page, "gate").bounding_box()["width"] > width
    page.keyboard.press("d")
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    saved = {}
    for format in ("svg", "png"):
        with page.expect_download() as download:
            page.click(f"#save-{format}")
        saved[format] = download.value.path().read_bytes()
    assert {"gate", "time unknown"} <= set(ElementTree.fromstring(saved["svg"]).itertext())
    assert saved["png"].startswith(b"\x89PNG")


def test_any_name_stays_text(visit, tmp_path):
    graph = odd_graph(tmp_path)
    for name in ODD_NAMES:
        page = visit(graph, fragment=f"#node={quote(name)}")
        expect(selected(page)).to_have_text(printable(name))
        expect(page.locator(".box.selected text").first).to_have_text(printable(name).split("/")[0])
        page = visit(graph, fragment=f"#by=cluster&node={quote(name)}")
        expect(page.locator(".box.selected text").first).to_have_text(printable(name))
    page.fill("#search", "<img")
    expect(page.locator("#hits a")).to_have_count(1)
    expect(page.locator("img")).to_have_count(0)


@pytest.mark.parametrize("width", [1440])
@pytest.mark.parametrize("dump", [CNN, NGRAPH / "loop", RESNET], ids=lambda path: path.name)
def test_the_overview_is_whole_and_readable_on_first_opening(visit, dump):
    page = visit(dump)
    boxes = page.locator(".box").evaluate_all(
        "all => all.map(box => [...box.querySelectorAll('.outline, :scope > text')]"
        ".map(part => part.getBoundingClientRect()))"
    )
    for outline, *texts in boxes:
        assert outline["left"] >= 320 and outline["right"] <= 1440 and outline["bottom"] <= 800
        assert all(text["right"] < outline["right"] and text["height"] >= 10 for text in texts)
    for (a, *_), (b, *_) in combinations(boxes, 2):
        assert min(a["right"], b["right"]) < max(a["x"], b["x"]) or min(a["bottom"], b["bottom"]) < max(
            a["y"], b["y"]
        )


def test_the_page_holds_no_weights_and_no_path(written, tmp_path):
    graph_def = load_file(CNN / "network.pb")
    tensor = next(node for node in graph_def.node if node.name == "conv1/w").attr["value"].tensor
    tensor.ClearField("tensor_content")
    tensor.float_val.extend([0.123456] * 108)
    text = written("view", write_graph(tmp_path / "g.pbtxt", graph_def)).read_text(encoding="utf-8")
    data = b"".join(
        gzip.decompress(base64.b64decode(each)) for each in re.findall(r'id="chunk\d+">([^<]*)', text)
    )
    assert b"conv1/w" in data and b"0.1234" not in data and str(tmp_path) not in text


@pytest.mark.parametrize(("spelling", "shown"), [(".", ""), ("{}", "d/"), ("../d/", "d/"), ("../d", "d/")])
def test_a_warning_loses_the_dumps_path_and_nothing_else(copy_of, tmp_path, monkeypatch, spelling, shown):
    monkeypatch.chdir(folder := copy_of(CNN).rename(tmp_path / "d"))
    (folder / "marked_0001.pbtxt").write_text('node {\n  name: "a"\n')
    run("view", spelling.format(folder), "-o", tmp_path / "page.html", "--no-open")
    text = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert f'"{shown}marked_0001.pbtxt, line 2: the file is truncated' in text


def test_the_default_page_is_not_written_into_the_dump(copy_of, monkeypatch):
    monkeypatch.chdir(folder := copy_of(CNN))
    run("view", ".", "--no-open")
    assert (folder.parent / "cnn.view.html").exists()


def test_an_op_leads_to_its_kernel_and_back(visit):
    page = visit(NGRAPH.parent / "hlo" / "auto_clustered.tar.xz", fragment="#node=encoder/Tanh")
    expect(
        page.locator("#panel").get_by_role("link", name="cluster_0/cpu_after_optimizations")
    ).to_be_visible()
    page.get_by_label("Kernels").get_by_role("link", name="divide_multiply_fusion").click()
    expect(page.locator("#legend")).to_contain_text("generated loop")
    expect(page.locator("#breadcrumbs b")).to_have_text("encoder/divide_multiply_fusion")
    page.get_by_label("Your ops").get_by_role("link", name="encoder/Sigmoid").click()
    expect(selected(page)).to_have_text("encoder/Sigmoid")
