"""`load` on JAX's objects and on a module's text. JAX runs in a process of its own, as its dump needs."""

import json
import os
import subprocess
import sys

import pytest

import ngtf_viewer
from ngtf_viewer import NgtfViewerError
from tests.formats.hlo.test_pasted import MODULE, STABLE_HLO
from tests.support import ROOT, answer

SCRIPT = """import json, jax, jax.numpy as jnp, numpy as np, ngtf_viewer
from ngtf_viewer.api.inputs import open_dump
TABLE = np.arange(64 * 64, dtype="f").reshape(64, 64)
def step(params, x):
    with jax.named_scope("dense"):
        y = jnp.tanh(x @ params["w"])
    return {"w": params["w"] + 1}, y @ TABLE
def example(rows):
    return {"w": np.ones((64, 64), "f")}, np.ones((rows, 64), "f")
jitted = jax.jit(step, donate_argnums=0)
lowered = jitted.lower(*example(8))
compiled = lowered.compile()
def outcome(value):
    try:
        dump = ngtf_viewer.load(value)
        lines = {node.op: node.source for node in open_dump(value).findings().graph}
        return {"report": dump.report(), "lines": lines, "warnings": dump.warnings}
    except ngtf_viewer.NgtfViewerError as error:
        return str(error)
objects = dict(jitted=jitted, traced=jitted.trace(*example(8)), lowered=lowered, compiled=compiled)
found = {name: outcome(each) for name, each in {**objects, "stablehlo": lowered.as_text()}.items()}
found["same"] = ngtf_viewer.load(compiled).diff(compiled.as_text())
found["other"] = ngtf_viewer.load(lowered).diff(jitted.lower(*example(9)))
print(json.dumps(found))
"""


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jax")
    (folder / "model.py").write_text(SCRIPT)
    variables = {**os.environ, "XLA_FLAGS": "--xla_dump_to=dump", "PYTHONPATH": str(ROOT)}
    result = subprocess.run([sys.executable, "model.py"], cwd=folder, env=variables, capture_output=True)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout) | {"dumped": answer("report", folder / "dump")["graphs"][0]}


@pytest.mark.parametrize("name", ["traced", "lowered", "compiled"])
@pytest.mark.live
def test_an_object_keeps_its_layers_and_lines(loaded, name):
    (graph,) = loaded[name]["report"]["graphs"]
    assert graph["name"] == "step" and "dense" in [each["name"] for each in graph["layers"]]
    assert loaded[name]["lines"]["tanh"] == "model.py:6" and not loaded[name]["warnings"]
    assert bool(graph["kernels"]) == (name == "compiled")


@pytest.mark.live
def test_a_compiled_has_the_kernels_and_the_memory_of_its_dump(loaded):
    own, dumped = loaded["compiled"]["report"]["graphs"][0], loaded["dumped"]
    assert [each["name"] for each in own["kernels"]] == [each["name"] for each in dumped["kernels"]]
    parts = own["clusters"][0]["memory_bytes"]
    assert parts == dumped["clusters"][0]["memory_bytes"] | {"scalars": 0}
    assert parts["constants"] == 64 * 64 * 4 and parts["outputs"] < 64 * 64 * 4


@pytest.mark.live
def test_what_is_not_compiled_gets_the_next_call(loaded):
    assert "step.lower(example).compile()" in loaded["jitted"]
    assert "call .compile() first" in loaded["stablehlo"]
    assert "load(lowered.compile())" in json.dumps(loaded["lowered"]["report"])


@pytest.mark.live
def test_diff_takes_objects_and_text(loaded):
    assert not loaded["same"]["changed"] and loaded["other"]["changed"]


@pytest.mark.parametrize(
    "text", [MODULE, repr(MODULE), f"Out[1]:\n{MODULE}"], ids=["plain", "repr", "prompt"]
)
def test_a_text_is_its_file(tmp_path, text):
    (tmp_path / "module.txt").write_text(MODULE, encoding="utf-8")
    dump = ngtf_viewer.load(text)
    assert dump.report() == ngtf_viewer.load(tmp_path / "module.txt").report()
    dump.export(tmp_path / "page.html")
    assert (tmp_path / "page.html").stat().st_size


@pytest.mark.parametrize(
    ("text", "message"),
    [(STABLE_HLO, r"\.compile\(\)"), ("some\nwords " * 999, "not a"), (MODULE[:-40], "line 23: .*truncated")],
    ids=["stablehlo", "words", "cut"],
)
def test_an_error_does_not_repeat_the_text(text, message):
    with pytest.raises(NgtfViewerError, match=message) as raised:
        ngtf_viewer.load(text)
    assert len(str(raised.value)) < 200
