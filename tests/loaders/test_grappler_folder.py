import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from ngtf_viewer.files.folder import open_path
from ngtf_viewer.loaders import load_dump
from tests.support import SAMPLES, answer, run

CASE = SAMPLES / "cases/grappler_folder"


def passes_of(folder):
    return [[each.name for each in graph.passes] for graph in load_dump(open_path(folder)).graphs]


def fusions_of(folder):
    graphs = answer("report", folder)["graphs"]
    return sorted(
        [name.rpartition("/")[2] for name in each["absorbed"]] for graph in graphs for each in graph["fused"]
    )


def test_a_folder_is_one_graph_with_a_pass_per_optimiser():
    (passes,) = passes_of(CASE)
    assert passes[:2] == ["original", "model_pruner"] and passes[-1] == "result"
    assert passes.index("arithmetic_optimizer") < passes.index("remapper") < passes.index("remapper_2")
    assert fusions_of(CASE) == [["mm", "bias", "act"]]
    result = run("diff", CASE)
    assert re.findall(r"(\w+) +3 fused into 1", result.stdout) == ["remapper"]
    assert "inferred" in result.stderr


def test_content_corrects_the_default_order(tmp_path):
    for name in ("before_*_0_*632", "*_0_model_pruner_*", "*_0_memory_optimizer_*", "after_*_0_1*632"):
        (file,) = CASE.glob(f"{name}.pbtxt")
        shutil.copy(file, tmp_path / file.name.replace("model_pruner", "custom"))
    assert passes_of(tmp_path) == [["original", "custom", "memory_optimizer"]]
    assert "result for graph 0 is missing" in run("report", tmp_path).stderr


def test_grapplers_files_change_nothing_in_an_xla_dump(tmp_path):
    folder = shutil.copytree(SAMPLES / "xla", tmp_path / "xla")
    alone = answer("report", folder)
    shutil.copytree(CASE, folder, dirs_exist_ok=True)
    assert answer("report", folder) == alone


def test_a_real_run_with_and_without_its_log(tf, tmp_path):
    switches = {"TF_CPP_VMODULE": "meta_optimizer=4,remapper=2", "TF_CPP_MIN_LOG_LEVEL": "0"}
    log = subprocess.run(
        [sys.executable, Path(__file__).with_name("grappler_models.py")],
        env={**os.environ, **switches, "TF_DUMP_GRAPH_PREFIX": str(tmp_path)},
        capture_output=True,
        text=True,
        check=True,
    ).stderr
    logged = re.findall(r"activation=\S*?(\w+) bias_add=\S*?(\w+) contraction=\S*?(\w+)$", log, re.MULTILINE)
    assert len(logged) == 4
    inferred = sorted(passes_of(tmp_path)), fusions_of(tmp_path)
    (tmp_path / "log.txt").write_text(log, encoding="utf-8")
    assert (sorted(passes_of(tmp_path)), fusions_of(tmp_path)) == inferred
    result = run("report", tmp_path)
    assert "inferred" not in result.stderr
    assert result.stdout.count("(_FusedMatMul)") == len(logged)
    assert all(list(reversed(each)) in inferred[1] for each in logged)
    assert ["Tanh", "Sin"] in inferred[1]
