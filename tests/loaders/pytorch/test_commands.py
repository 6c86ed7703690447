"""`why`, `diff`, `map` and the exporters on traces."""

import pytest

from tests.support import answer, dot_clusters, error_of, logged_graph, members, run
from tests.torch_support import records_of, sample, truth_of, with_break_moved, without_break, written

TRAIN = sample("train")
GRAPHS = {each["id"]: each["layer_of_op"] for each in truth_of("train")["graphs"]}


def why(query, dump=TRAIN):
    return answer("why", dump, query)


@pytest.mark.parametrize("module", ["blocks.0.up", "blocks.0", "blocks", "head"])
def test_why_a_module_gives_it_and_those_within(module):
    stated = {
        layer for ops in GRAPHS.values() for layer in ops.values() if f"{layer}.".startswith(f"{module}.")
    }
    assert {each["name"] for each in why(module)["layers"]} == stated


def test_why_a_module_has_both_directions():
    # A linear layer is one product forward, and one each for the gradients of its input and its weight.
    kernels = why("blocks.1.up")["layers"][0]["kernels"]
    directions = sorted(each["direction"] for each in kernels if each["kind"] == "library")
    assert directions == ["backward", "backward", "forward"]


@pytest.mark.parametrize("id", GRAPHS)
def test_why_a_compile_id(id):
    assert [each["cluster"] for each in why(id)["nodes"]] == [id] * len(GRAPHS[id])


def test_why_a_compile_id_is_of_one_version():
    assert [each["cluster"] for each in why("1/3", sample("recompiles"))["nodes"]] == ["1/3"]
    assert "'4/0'" in error_of("why", TRAIN, "4/0")


@pytest.mark.parametrize("query", ["model.py:19", "gate/break", "gate"])
def test_why_leads_with_a_break(query):
    text = run("why", TRAIN, query).stdout
    assert text.startswith("gate/break (graph break): Data-dependent branching, at model.py:19")
    assert "if g.mean() > 0.1:" in text and "torch.cond" in text


def test_why_a_weight_by_its_name_in_the_state_dict():
    assert [each["summary"] for each in why("blocks.0.up.bias")["nodes"]] == ["an input of cluster 0/0"]


def test_why_a_kernel_lists_each_call():
    linear = [layer for ops in GRAPHS.values() for op, layer in ops.items() if op.startswith("linear")]
    assert [each["layers"] for each in why("addmm")["kernels"]] == [[layer] for layer in linear]


@pytest.mark.parametrize("command", ["why * --all", "why gate --all", "why addmm", "diff"])
def test_no_answer_speaks_of_a_host_or_of_instructions(command):
    name, *rest = command.split()
    text = run(name, TRAIN, *rest).stdout
    assert text and not [word for word in ("host", "instruction", "in module") if word in text]


def test_a_warm_cache_and_a_moved_break_are_no_change(tmp_path):
    for other in (sample("cached"), with_break_moved(tmp_path)):
        assert "No change." in run("diff", TRAIN, other).stdout


def test_diff_shows_a_new_break(tmp_path):
    whole = without_break(tmp_path)
    place = {"source": "model.py:19", "reason": "Data-dependent branching", "layer": "gate"}
    assert answer("diff", whole, TRAIN)["traced"] == {
        "added_breaks": [place],
        "removed_breaks": [],
        "recompiles": [],
    }
    assert answer("diff", TRAIN, whole)["traced"]["removed_breaks"] == [place]
    assert run("diff", whole, TRAIN).stdout.startswith("1 compiled graph became 4; 1 break came.")


def test_diff_shows_new_recompiles(tmp_path):
    records = records_of("recompiles")
    end = next(at for at, each in enumerate(records) if b'"frame_id": 1, "frame_compile_id": 1' in each)
    once = written(tmp_path, b"".join(records[:end]))
    assert "No change." not in run("diff", once, sample("recompiles"), "--graph", "describe").stdout
    (change,) = answer("diff", once, sample("recompiles"))["traced"]["recompiles"]
    assert change == {"name": "describe", "count": [1, 8], "gave_up": [False, True]}


def test_diff_warns_if_only_one_run_had_the_hook():
    assert (
        "recorded without `ngtf-viewer capture`"
        in run("diff", sample("captured"), sample("break_in_loop")).stderr
    )


@pytest.mark.parametrize("name", ["map.json", "map.pkl"])
def test_a_map_gives_the_same_clusters_back(tmp_path, name):
    run("map", TRAIN, tmp_path / name)
    found = members(answer("report", TRAIN, "--cluster", tmp_path / name)["graphs"][0])
    assert found == members(answer("report", TRAIN)["graphs"][0])
    assert {id: len(nodes) for id, nodes in found.items()} == {id: len(ops) for id, ops in GRAPHS.items()}


def test_a_picture_has_each_graph_and_the_break(tmp_path):
    run("export", TRAIN, "-o", tmp_path / "g.dot")
    sizes = {title: len(nodes) for title, nodes in dot_clusters(tmp_path / "g.dot").items()}
    assert sizes == {f"cluster {id}": len(ops) for id, ops in GRAPHS.items()}
    text = (tmp_path / "g.dot").read_text(encoding="utf-8")
    assert "at model.py:19" in text and "eager: Data-dependent" in text and "host" not in text


def test_a_break_that_raised_is_not_drawn_as_eager(tmp_path):
    run("export", sample("fails"), "-o", tmp_path / "g.dot")
    text = (tmp_path / "g.dot").read_text(encoding="utf-8")
    assert "the run failed here" in text and "eager" not in text


@pytest.mark.parametrize("flags", ["--pass 3/0", "--pass 3/0/kernels", "--only-cluster 3/0"])
def test_a_compile_id_chooses_what_to_draw(tmp_path, flags):
    run("export", TRAIN, "-o", tmp_path / "g.dot", *flags.split())
    text = (tmp_path / "g.dot").read_text(encoding="utf-8")
    assert "head/" in text and "blocks.0" not in text


def test_a_pass_of_kernels_leaves_the_report_as_it_is():
    assert answer("report", TRAIN, "--pass", "1/0") == answer("report", TRAIN)


def test_diff_compares_the_kernels_of_one_graph():
    found = answer("diff", TRAIN, sample("break_in_loop"), "--pass", "1/0")
    assert "cpp_fused_gelu_1" in [*found["added"], *found["changed"]]
    assert "No change." in run("diff", TRAIN, sample("cached"), "--pass", "0/0").stdout


def test_tensorboard_has_one_scope_for_each_graph(tmp_path):
    run("export", TRAIN, "-o", tmp_path)
    first, *kernels = sorted(tmp_path.iterdir())
    nodes = logged_graph(first).node
    scopes = {node.name.partition("/")[0] for node in nodes if "_XlaCluster" in node.attr}
    assert scopes == {"ngtf_" + id.replace("/", "_") for id in GRAPHS}
    assert {node.name.partition("/")[0] for node in nodes if "/" in node.name} == scopes
    assert [node.name for node in nodes if node.op == "graph break"] == ["gate.break"]
    assert not [node.name for node in nodes if "CPU" in node.device]
    assert len(kernels) == len(GRAPHS) and all(logged_graph(each).node for each in kernels)
