"""The legend, the table of layers and the bars say only what the dump shows."""

import pytest
from playwright.sync_api import expect

from tests.page.support import box
from tests.support import NGRAPH, SAMPLES, answer, run

LOOP = NGRAPH / "loop"


def test_long_reasons_differ_in_the_legend(visit):
    page = visit(SAMPLES / "hlo/auto_clustered.tar.xz", fragment="#colour=reason&by=cluster")
    for op in ("AsString", "StringToNumber"):
        expect(page.locator("#legend span", has_text=op)).to_have_count(1)
    with page.expect_download() as saved:
        page.get_by_role("button", name="SVG").click()
    legend = [text for text in page.locator("#legend span").all_text_contents() if "unsupported" in text]
    assert len(legend) == 2 and all(text in saved.value.path().read_text("utf-8") for text in legend)


def test_a_layer_that_was_fused_away_leads_to_its_fused_node(visit):
    page = visit(SAMPLES / "mindspore", fragment="#pass=graph_build_0&by=cluster")
    page.locator("#layers").get_by_role("link", name="relu-ReLU").click()
    expect(page.locator(".box.selected")).to_have_attribute(
        "data-name", "GraphKernel_BiasAdd_ReLU_Neg_fusion-op0"
    )


@pytest.mark.parametrize(
    ("sample", "has_kernels"),
    [
        *((each, False) for each in ("xla", "grappler", "mxnet", "litert/cnn", "openvino")),
        *((each, True) for each in ("mindspore", "onnxruntime/cpu", "ngraph/cnn", "pytorch/train.tar.xz")),
    ],
)
def test_fused_nodes_are_not_counted_as_kernels(visit, sample, has_kernels):
    titles = visit(SAMPLES / sample).locator("#layers th").all_text_contents()
    assert "Layer" in titles and ("Kernels" in titles) == has_kernels
    lines = run("report", SAMPLES / sample, "--layers").stdout.splitlines()
    assert ("Kernels" in next(line for line in lines if line.startswith("  Layer "))) == has_kernels


def test_a_branch_that_was_not_taken_is_not_shown_as_accelerated(visit):
    page = visit(LOOP, fragment="#pass=declustered&by=cluster")
    expect(box(page, "cluster 1")).to_contain_text("3 ops in a cluster that did not run")
    expect(box(page, "cluster 0")).to_contain_text("3 ops accelerated")
    share = page.locator("#layers tr", has_text="skip").locator("span[title]")
    expect(share).to_have_attribute("title", "3 ops accelerated, 3 in a cluster that did not run")
    expect(page.locator("#report")).to_contain_text("1 cluster did not run: 1")
    assert "1 cluster did not run: 1" in run("report", LOOP).stdout


def test_control_flow_is_not_called_unsupported(visit):
    page = visit(LOOP, fragment="#node=rnn/Merge")
    expect(page.locator("#panel dt:text('on the host') + dd")).to_have_text("control flow")
    host = answer("report", LOOP)["graphs"][0]["host"]
    # The bridge's summary counts 4 Switch, 3 Merge, 3 Enter, 2 NextIteration, 1 Exit and 1 LoopCond.
    reasons = [each["reason"] for each in host]
    assert reasons.count("control_flow") == 14 and "unsupported_op" not in reasons
