"""What passes and nodes share on the page must equal what each would get alone."""

import json
import re

import pytest

from ngtf_viewer.analysis.answers.story import Storyteller
from ngtf_viewer.analysis.provenance import diff
from ngtf_viewer.api import page
from ngtf_viewer.api.inputs import open_dump
from ngtf_viewer.exporters.page import content
from ngtf_viewer.exporters.page.stories import numbered_stories
from tests.support import NGRAPH, SAMPLES, answer, run

DUMPS = [
    "ngraph/train",
    "ngraph/loop",
    "ngraph/fails",
    "ngraph/resnet50_without_add.tar.xz",
    "openvino",
    "xla",
    "grappler",
    "mindspore",
    "onnxruntime/openvino",
    "litert/cnn",
    "hlo/auto_clustered.tar.xz",
]


@pytest.mark.parametrize("dump", DUMPS)
def test_each_node_of_the_first_pass_has_its_own_story(dump):
    for findings in open_dump(SAMPLES / dump).all_findings():
        (texts, numbers), teller = numbered_stories(findings), Storyteller(findings, lists_kernels=False)
        for name in findings.history[0].graph.nodes:
            story = teller.tell(name, 0)
            assert texts[numbers[0][name]] == (story.ending, tuple(story.events))


@pytest.mark.parametrize("dump", DUMPS)
def test_the_shortcuts_for_similar_passes_change_nothing(dump, tmp_path, monkeypatch):
    def outputs():
        run("view", SAMPLES / dump, "-o", tmp_path / "page.html", "--no-open")
        return (tmp_path / "page.html").read_bytes(), answer("diff", SAMPLES / dump)

    shared = outputs()
    monkeypatch.setattr(content, "looks_the_same", lambda *_: False)
    monkeypatch.setattr(diff, "trace_in_place", lambda *_: None)
    assert outputs() == shared


def test_a_large_setup_keeps_only_its_final_pass_and_says_how_to_see_the_rest(tmp_path, monkeypatch):
    def manifest(*options):
        run("view", NGRAPH / "train", "-o", tmp_path / "page.html", "--no-open", *options)
        return json.loads(re.search(r'id="manifest">([^<]*)', (tmp_path / "page.html").read_text("utf-8"))[1])

    assert [graph["passCount"] for graph in manifest()["graphs"]] == [7, 7]
    monkeypatch.setattr(page, "_MAX_SETUP_NODES", 5)
    assert [graph["passCount"] for graph in manifest()["graphs"]] == [1, 7]
    assert manifest()["omissions"][0].endswith("ngtf-viewer view DUMP --graph 0001")
    assert [graph["passCount"] for graph in manifest("--graph", "0001")["graphs"]] == [7]
