import inspect
import subprocess
import sys

import numpy as np
import pytest

import ngtf_viewer
from ngtf_viewer import classic
from ngtf_viewer.classic import load_file
from tests.support import CNN, NGRAPH, ROOT, answer, graph_def_of, run


def test_the_public_names():
    results = {"CompareResult", "DiffResult", "PassesResult", "ReportResult", "WhyResult"}
    assert set(ngtf_viewer.__all__) == {"Dump", "NgtfViewerError", "compare", "load", "sanitize", *results}


def test_every_public_name_has_a_docstring_and_is_in_the_manual():
    manual = (ROOT / "docs/python.md").read_text() + (ROOT / "docs/classic-scripts.md").read_text()
    public = {name: getattr(module, name) for module in (ngtf_viewer, classic) for name in module.__all__}
    public |= {name: each for name, each in vars(ngtf_viewer.Dump).items() if name[0] != "_"}
    assert [name for name, each in public.items() if not each.__doc__ or name not in manual] == []


def test_the_version_is_written_once():
    assert "version = attr: ngtf_viewer.__version__" in (ROOT / "setup.cfg").read_text()
    assert run("--version").stdout.split()[-1] == ngtf_viewer.__version__


def test_importing_the_package_imports_nothing_slow():
    slow = {"numpy", "google.protobuf", "tensorflow", "click", "importlib.metadata", "ngtf_viewer.model"}
    code = "import sys; old = set(sys.modules); import ngtf_viewer; print(*set(sys.modules) - old)"
    assert not slow & set(subprocess.check_output([sys.executable, "-c", code], text=True, cwd=ROOT).split())


def test_a_report_as_of_one_pass():
    dump = ngtf_viewer.load(CNN)
    assert dump.report(pass_name="clustered") == answer("report", CNN, "--pass", "clustered")
    early, final = (dump.report(pass_name=name)["graphs"][0]["clusters"] for name in ("clustered", None))
    assert len(early) > len(final) == 2


def test_dicts_compare_as_their_files_do():
    paths = NGRAPH / "tensors/tensorflow.npz", NGRAPH / "tensors/planted_fault.npz"
    a, b = (dict(np.load(path)) for path in paths)
    expected = ngtf_viewer.compare(*paths, on=NGRAPH / "tensors")
    assert expected["first_divergence"]
    assert ngtf_viewer.compare(a, b, on=NGRAPH / "tensors") == expected
    assert ngtf_viewer.compare(paths[0], b, on=NGRAPH / "tensors") == expected
    assert ngtf_viewer.compare({"x:0": [1, 3]})["tensors"][0]["a"]["mean"] == 2


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({}, "no tensor"),
        ({1: [1]}, "key of type int"),
        ({"x": None}, "objects"),
        ({"x": [[1], [1, 2]]}, "'x'"),
        ({"y": 1}, "in common"),
    ],
)
def test_a_bad_dict_is_named(arrays, cause):
    with pytest.raises(ngtf_viewer.NgtfViewerError, match=f"the dict b.*{cause}"):
        ngtf_viewer.compare({"x": [1]}, arrays)


@pytest.mark.parametrize("wrong", [None, 3, b"graph.pb", ["graph.pb"], "a\0b", object(), dict])
def test_a_wrong_type_gets_advice(tmp_path, wrong):
    dump, file, graph, out = (
        ngtf_viewer.load(CNN),
        CNN / "network.pb",
        graph_def_of("a Abs"),
        tmp_path / "out",
    )
    calls = {
        ngtf_viewer.load: {"source": file, "original": file, "node_map": {}},
        ngtf_viewer.compare: {"a": {"a": 1}, "b": {"a": 1}, "on": dump},
        ngtf_viewer.sanitize: {"source": file, "output": out},
        dump.diff: {"after": file},
        dump.export: {"output": out, "path": ("input", "gate")},
        classic.load_file: {"graph_file": file},
        classic.modify_node_names: {"graph_def": graph, "node_map": {}},
        classic.prepend_to_name: {"graph_def": graph, "node_map": {}},
        classic.sanitize_node_names: {"graph_def": graph},
        classic.preprocess: {"input_filename": file, "out_dir": out, "node_map": {}},
        classic.graphdef_to_dot: {"gdef": graph, "dot_output": out},
        classic.graphdef_to_tensorboard: {"gdef": graph, "tensorboard_output": out},
        classic.protobuf_to_dot: {"input_filename": file, "dot_dir": out, "node_map": {}},
        classic.protobuf_to_grouped_tensorboard: {
            "input_filename": file,
            "tensorboard_dir": out,
            "node_map": {},
        },
        classic.create_node_encapsulate_map_pkl: {"input_dir": CNN, "output_pkl_name": out},
    }
    for function, arguments in calls.items():
        for name in arguments:
            if wrong is not None or "None" not in str(inspect.signature(function).parameters[name]):
                with pytest.raises(ngtf_viewer.NgtfViewerError, match=f"^{name}: .*; pass "):
                    function(**arguments | {name: wrong})
    assert not out.exists()


def test_answers_are_the_commands_json():
    dump, tensors = ngtf_viewer.load(CNN), NGRAPH / "tensors"
    assert (dump.producer, dump.graph_ids, dump.warnings) == ("ngraph", ["0001"], [])
    assert dump.report() == dump.report(graph=1) == answer("report", CNN)
    assert dump.why("gate") == answer("why", CNN, "gate")
    assert dump.diff() == answer("diff", CNN)
    assert dump.diff(pass_name="marked") == answer("diff", CNN, "--pass", "marked")
    assert dump.diff(ngtf_viewer.load(tensors)) == dump.diff(tensors) == answer("diff", CNN, tensors)
    runs = tensors / "tensorflow.npz", tensors / "ngraph.npz"
    assert ngtf_viewer.compare(*runs, on=tensors) == answer("compare", *runs, "--on", tensors)


def test_a_graph_def_and_a_dict_load():
    dump = ngtf_viewer.load(graph_def_of("a Abs; b Neg a"), node_map={"b": 4})
    assert dump.node_map() == {"b": "ngtf_4/"}


def test_sanitize(tmp_path):
    ngtf_viewer.sanitize(CNN / "declustered_0001.pbtxt", tmp_path / "clean.pb")
    assert "arg_input_0_0" in [node.name for node in load_file(tmp_path / "clean.pb").node]


def test_bad_input_raises_the_one_error(tmp_path):
    with pytest.raises(ngtf_viewer.NgtfViewerError, match="no such file"):
        ngtf_viewer.load(tmp_path / "nowhere")
    with pytest.raises(ngtf_viewer.NgtfViewerError, match="unknown detail"):
        ngtf_viewer.load(CNN).export(tmp_path / "g.svg", detail="all")
