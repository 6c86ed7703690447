"""The manual's examples run, and print what it says.

In a `console` block, "..." stands for any output, and a command that fails says so with "# exits with N".
A `py` block that starts with "# NAME.py" is saved under that name for the commands of its page.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from ngtf_viewer.cli import main
from tests.support import CNN, ROOT, SAMPLES, run

PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    *sorted(ROOT.glob("docs/**/*.md")),
    SAMPLES / "README.md",
    ROOT / "tests/zoo/README.md",
]
# The bridge needs Python 3.6, so this leaves the files that it would.
TRAIN = f"""
import pathlib, shutil
for file in pathlib.Path({str(CNN)!r}).glob("*_[0-9]*"):
    shutil.copy(file, ".")
print(pathlib.Path({str(CNN)!r}, "log.txt").read_text())
"""
PREDICT = """
import sys, numpy, onnxruntime
x = numpy.random.default_rng(1).normal(size=(8, 64)).astype("float32")
onnxruntime.InferenceSession(sys.argv[1]).run(None, {"x": x})
"""


def text_of(page):
    return page.read_text(encoding="utf-8")


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def sections_with_commands():
    """Each section runs in a fresh folder, since a reader may start at any heading."""
    for page in PAGES:
        for section in re.split(r"(?m)^## ", text_of(page)):
            if blocks(section, "console"):
                yield pytest.param(section, id=f"{page.stem}: {section.splitlines()[0].lstrip('# ')}")


def save_model_with_outlier(path):
    """Three dense layers. The second has one huge weight, on an input that is always zero."""
    import numpy as np
    import onnx

    model = onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["" : 17]>
        net (float[8, 64] x) => (float[8, 64] y) {
            a = MatMul(x, w1)
            b = Relu(a)
            c = MatMul(b, w2)
            d = Relu(c)
            y = MatMul(d, w3)
        }
    """)
    weights = np.random.default_rng(0).normal(scale=0.1, size=(3, 64, 64)).astype("float32")
    weights[0, :, 0] = 0
    weights[1, 0, 0] = 12
    for number, values in enumerate(weights, 1):
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, f"w{number}"))
    for position, node in enumerate(model.graph.node):
        node.name = f"fc{position // 2 + 1}/{node.op_type}"
    onnx.save(model, path)


@pytest.fixture
def clone(tmp_path, monkeypatch):
    (tmp_path / "sample_graphs").symlink_to(SAMPLES)
    (tmp_path / "train.py").write_text(TRAIN)
    (tmp_path / "predict.py").write_text(PREDICT)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


@pytest.mark.parametrize("section", list(sections_with_commands()))
def test_commands(clone, section):
    if "float.onnx" in section:
        save_model_with_outlier("float.onnx")
    for script in blocks(section, "py"):
        if name := re.match(r"# (\w+\.py)\n", script):
            Path(name[1]).write_text(script)
    for example in re.split(r"(?m)^\$ ", "".join(blocks(section, "console")))[1:]:
        command, *shown = example.splitlines()
        result = subprocess.run(command, shell=True, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        status = re.search(r"# exits with (\d+)", command)
        assert result.returncode == (int(status[1]) if status else 0), (command, result.stderr)
        # `capture` reports on stderr, and so does a gate that fails.
        on_stderr = " capture " in command or (status and " report " in command)
        output = result.stderr if on_stderr else result.stdout
        position = 0
        for part in (part for line in shown for part in line.split("...")):
            assert part in output[position:], f"{command} did not print {part!r} in its place:\n{output}"
            position = output.index(part, position) + len(part)


def test_the_python_example(clone):
    exec(*blocks(text_of(ROOT / "docs/python.md"), "python"), {})
    assert "norm1" in Path("near.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", text_of(target))
            anchors = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            assert anchor in anchors, f"{path}#{anchor}"


@pytest.mark.parametrize("command", main.commands)
def test_help_has_an_example(command):
    assert f"ngtf-viewer {command} " in run(command, "--help").stdout.partition("Example")[2]
