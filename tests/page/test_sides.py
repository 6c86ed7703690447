"""Groups opened in place, the two sides, and the page of a diff, in Chromium."""

from itertools import combinations

import pytest
from playwright.sync_api import expect

import ngtf_viewer
from tests.page.support import arrangement, box, every_width, press
from tests.support import CNN, HLO, NGRAPH, SAMPLES, answer

RESNET = NGRAPH / "resnet50_without_add.tar.xz"
JAX = HLO / "jax_step.tar.xz"
GRAPPLER = SAMPLES / "grappler"


def names(found):
    return set(found.evaluate_all("boxes => boxes.map(box => box.dataset.name)"))


def rectangles(found):
    return found.evaluate_all("all => all.map(each => each.getBoundingClientRect().toJSON())")


def overlap(a, b):
    return (
        a["left"] < b["right"]
        and b["left"] < a["right"]
        and a["top"] < b["bottom"]
        and b["top"] < a["bottom"]
    )


@every_width
def test_a_cluster_opens_among_its_neighbours_and_the_link_keeps_it(visit):
    page = visit(RESNET, fragment="#by=cluster")
    closed = arrangement(page)
    box(page, "cluster 386").focus()
    page.keyboard.press("o")
    expect(page.locator(".frame text")).to_have_text("cluster 386")
    expect(page.locator(".frame text")).to_be_in_viewport()
    (frame,) = rectangles(page.locator(".frame rect"))
    for name, is_inside in [("activation_12/Relu", True), ("add_3/add", False), ("cluster 381", False)]:
        assert overlap(frame, *rectangles(box(page, name))) == is_inside
    assert not any(overlap(*pair) for pair in combinations(rectangles(page.locator(".box > .outline")), 2))
    opened = arrangement(page)
    page.reload()
    expect(page.locator(".frame")).to_have_count(1)
    assert arrangement(page) == opened
    page.get_by_label("Close cluster 386").press("Enter")
    expect(page.locator(".frame")).to_have_count(0)
    assert arrangement(page) == closed


def test_a_frame_stays_through_a_selection_and_a_change_of_pass(visit):
    page = visit(RESNET, fragment="#by=cluster")
    press(page.get_by_label("Open cluster 386 in place"))
    press(box(page, "activation_12/Relu"))
    expect(page.locator("#panel h2")).to_have_text("activation_12/Relu")
    expect(box(page, "cluster 381")).to_be_attached()
    page.select_option("#pass", label=page.locator("#pass option", has_text="declustered").inner_text())
    page.wait_for_url("**pass=declustered**")
    expect(page.locator(".frame text")).to_have_text("cluster 386")


def test_a_kernel_opens_in_place(visit):
    kernel = "multiply_subtract_fusion.2"
    page = visit(JAX, fragment=f"#pass=after_optimizations&node={kernel}")
    page.locator(".selected").wait_for()
    page.keyboard.press("Escape")
    expect(page.locator("#panel")).to_be_hidden()
    page.keyboard.press("Escape")
    page.locator(f'.group:not(.neighbour)[data-name$="{kernel}"]').press("o")
    expect(page.locator(f'.frame[data-name$="{kernel}"]')).to_be_visible()


@every_width
def test_two_sides_mirror_a_fusion_both_ways(visit, width):
    (story,) = answer("why", CNN, "conv3/Conv2D")["nodes"]
    page = visit(CNN, fragment="#node=conv3/Conv2D")
    page.click("#sides")
    mirrored = page.locator("#other .selected")
    expect(mirrored).to_be_in_viewport()
    assert names(mirrored) == {story["target"]}
    own, other = rectangles(page.locator("#canvas, #other-canvas"))
    assert own["bottom"] <= other["top"] if width == 390 else own["right"] <= other["left"]
    assert page.evaluate("document.documentElement.scrollWidth") == width
    mirrored.click()
    expect(page.locator("#panel h2")).to_have_text(story["target"])
    expect(page.locator("#other-caption")).to_contain_text("counterparts")
    # Their heights depend on the legend, which has the keys of the boxes now shown.
    for now, before in zip(rectangles(page.locator("#canvas, #other-canvas")), [other, own], strict=True):
        assert all(now[edge] == before[edge] for edge in ("left", "top", "right"))
    page.click("#sides")
    expect(page.locator("#other")).to_be_hidden()


def test_an_op_is_mirrored_in_each_of_its_kernels(visit):
    kernels = answer("report", JAX)["graphs"][0]["kernels"]
    ops = [op for kernel in kernels for op in kernel["origins"]]
    op = max(ops, key=ops.count)
    # Several ops share this name, and the first keeps it.
    namesakes = {each["name"]: set(each["targets"]) for each in answer("why", JAX, op)["nodes"]}
    # XLA gives a product the name of a transpose that it merged into it.
    transposed = [op.replace("dot_general", "transpose")]
    named = {
        k["name"] for k in kernels if op in k["origins"] or (k["op"], k["origins"]) == ("dot", transposed)
    }
    assert set().union(*namesakes.values()) == named
    page = visit(JAX, fragment=f"#side=usual&node={op}")
    expect(page.locator("#other .selected").first).to_be_in_viewport()
    marked = {name.rpartition("/")[2] for name in names(page.locator("#other .selected"))}
    assert marked == namesakes[op] and len(marked) > 1


@pytest.mark.parametrize("sample", ["onnxruntime/cpu", "litert/cnn", "mxnet", "grappler", "mindspore/ir"])
def test_each_producer_has_two_sides(visit, sample):
    page = visit(SAMPLES / sample)
    page.click("#sides")
    expect(page.locator("#other .box").first).to_be_visible()


def test_badges_show_only_beside_the_pass_that_they_compare_with(visit):
    page = visit(CNN, fragment="#pass=declustered&side=clustered")
    expect(box(page, "flip").locator(".badge")).to_have_text("changed")
    page.get_by_label("The other side", exact=True).select_option(index=0)
    expect(page.locator("#other-caption option:checked")).to_have_text("precapture (your graph)")
    expect(page.locator(".badge")).to_have_count(0)


def test_a_diff_marks_its_changes_and_draws_what_was_removed(visit):
    pair = GRAPPLER / "0_original.pbtxt", GRAPPLER / "2_remapped.pbtxt"
    diff = answer("diff", *pair)
    removed, fused = diff["removed"][0], diff["fused"][0]["name"]
    page = visit(*pair, fragment=f"#node={removed}", command="diff")
    expect(page.locator("#caption")).to_contain_text("before: 0_original")
    expect(page.locator("#other-caption")).to_contain_text("no counterpart")
    expect(page.locator("#canvas .selected")).to_contain_text("removed")
    page = visit(*pair, fragment=f"#node={fused}", command="diff")
    expect(page.locator("#caption")).to_contain_text("after: 2_remapped")
    expect(page.locator("#canvas .selected")).to_contain_text("fused")
    expect(page.locator("#other .selected").first).to_contain_text("fused")


def test_two_passes_and_the_library_give_the_same_page(visit, written, tmp_path):
    file = written("diff", CNN, "--from", "unmarked", "--to", "marked")
    page = visit(CNN, "--from", "unmarked", "--to", "marked", command="diff")
    expect(page.locator("#other-caption")).to_have_text("before: unmarked")
    expect(page.locator("#canvas .badge").first).to_contain_text("changed")
    ngtf_viewer.load(CNN).diff(pass_name="marked", output=tmp_path / "own.html")
    assert (tmp_path / "own.html").read_bytes() == file.read_bytes()
