"""What boxes say on the page: times, repeats, names and passes, at each width."""

import re

import pytest
from playwright.sync_api import expect

from tests.page.support import box, every_width, press
from tests.support import CNN, NGRAPH, SAMPLES, answer, write_graph


def test_a_fused_node_has_the_time_of_all_its_kernels(visit):
    layers = {each["name"]: each["time_us"] for each in answer("report", CNN)["graphs"][0]["layers"]}
    page = visit(CNN, fragment="#by=cluster&colour=time")
    expect(box(page, "conv1/Relu")).to_contain_text(f"{layers['conv1']:.0f} µs")
    assert layers["conv1"] >= 25 + 5  # Its convolution and its Relu, in nGraph's timeline.


def test_a_closed_cluster_has_the_reports_time(visit):
    expect(box(visit(NGRAPH / "loop", fragment="#by=cluster"), "cluster 7")).to_contain_text("24 µs")


def test_repeats_fold_and_the_odd_block_stands_out(visit, tmp_path):
    rows, source = ["x Placeholder"], "x"
    for block in range(17):
        for op in ("MatMul", "Tanh", "Exp", "Erf" if block == 16 else "Relu"):
            rows.append(f"block_{block}/{op} {op} {source}")
            source = f"block_{block}/{op}"
    page = visit(write_graph(tmp_path / "g.pbtxt", ";".join(rows)), fragment="#by=cluster")
    expect(box(page, "block_16")).to_contain_text("differs from the repeated ones")
    press(box(page, "block_# \N{MULTIPLICATION SIGN} 16"))
    expect(page.locator(".box.group:not(.neighbour)")).to_have_count(16)


def test_a_saved_model_shows_no_call_wrappers_and_its_bodies_as_groups(visit):
    page = visit(SAMPLES / "grappler/saved_model")
    page.get_by_text("Show the ops").click()
    press(page.locator(".box.group", has_text=re.compile("while: .*body")))
    press(page.locator(".box.node", has_text="MatMul"))
    page.get_by_text("Show neighbourhood").click()
    expect(page.locator("#breadcrumbs")).to_contain_text("Within 2 edges")
    assert "StatefulPart" not in "".join(page.locator("#canvas text, #breadcrumbs").all_text_contents())


def test_encapsulation_is_seen_as_a_change(visit):
    page = visit(CNN, fragment="#pass=encapsulated")
    expect(box(page, "ngraph_cluster_3")).to_contain_text("NGraphEncapsulate")
    page = visit(SAMPLES / "xla", fragment="#pass=build_xla_ops")
    expect(page.locator("#pass-changes")).to_contain_text("_XlaRun")


@pytest.mark.parametrize(
    ("sample", "name"), [("grappler", "fc1"), ("mxnet", "c2_conv"), ("onnxruntime/cpu", "hidden")]
)
def test_the_page_opens_on_the_users_own_graph(visit, sample, name):
    page = visit(SAMPLES / sample, fragment="#colour=cluster")
    expect(page.locator("#pass option:checked")).to_contain_text("(your graph)")
    expect(box(page, name)).to_contain_text("fused: ")


def test_without_the_users_graph_clusters_are_not_badged_as_changes(visit):
    page = visit(SAMPLES / "xla")
    expect(page.locator("#pass-changes")).to_contain_text("put in 2 clusters")
    expect(page.locator(".badge")).to_have_count(0)


@every_width
def test_a_long_name_wraps_between_its_words(visit):
    cell = visit(NGRAPH / "train").locator("#layers a", has_text="SparseSoftmax")
    assert cell.inner_html() == "Sparse<wbr>Softmax<wbr>Cross<wbr>Entropy<wbr>With<wbr>Logits"


@pytest.mark.parametrize("width", [1280])
def test_boxes_move_their_details_into_tooltips_if_that_makes_the_level_fit(visit, tmp_path):
    rows, source = ["x Placeholder"], "x"
    for block in range(13):
        left, right, both = (f"block_number_{block}_{part}" for part in ("left", "right", "sum"))
        rows += [f"{left} Op{block} {source} @1", f"{right} Tanh {source} @1", f"{both} Add {left} {right}"]
        source = both
    page = visit(write_graph(tmp_path / "declustered_0000.pbtxt", ";".join(rows)), fragment="#by=cluster")
    expect(page.locator("#out-of-sight")).to_be_hidden()
    first = box(page, "block_number_0_left")
    expect(first.locator("text")).to_have_count(1)
    expect(first.locator("title")).to_contain_text("Op0")
