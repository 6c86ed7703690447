"""Makes a sample again with the real producer, with neutral paths.

Usage: python sample_graphs/networks/make.py SAMPLE OUT_DIR [--python PRODUCER_PYTHON]
"""

import gzip
import os
import shutil
import socket
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import NamedTuple

import click

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent


class Recipe(NamedTuple):
    script: str  # With its arguments.
    kept: str  # Patterns of the files that make up the sample.
    capture: str = ""  # The options of `capture`, unless the script sets the switches itself.


_XLA = "--producer xla"
_XLA_FILES = "log.txt *before*.pbtxt mark*.pbtxt build*.pbtxt encapsulate*.pbtxt"
RECIPES = {
    "cases/ngraph_branches.tar.xz": Recipe(
        "ngraph_branches.py",
        "declustered_*.pbtxt tf_function_*.json *.timeline.json",
        "--producer ngraph --profile",
    ),
    "cases/openvino_calls": Recipe("openvino_cases.py healthy", "log.txt"),
    "cases/openvino_capped.tar.xz": Recipe("openvino_cases.py capped", "log.txt *clustered_*.pbtxt"),
    "cases/openvino_healthy.tar.xz": Recipe("openvino_cases.py healthy", "log.txt declustered_*.pbtxt *.xml"),
    "cases/openvino_large.tar.xz": Recipe("openvino_cases.py large", "log.txt *clustered_*.pbtxt"),
    "cases/xla/functions.tar.xz": Recipe("xla_functions.py", _XLA_FILES, _XLA),
    "cases/xla/keras_fit.tar.xz": Recipe("xla_keras_fit.py", _XLA_FILES, _XLA),
    "cases/xla/lazy_captured.tar.xz": Recipe("xla_lazy.py", _XLA_FILES, _XLA),
    "hlo/jax_scan.tar.xz": Recipe(
        "jax_scan.py",
        "*jit_step*optimizations.txt *lambda*optimizations.txt *jit_step*-assignment.txt "
        "*lambda*-assignment.txt *jit_step*-report.txt *lambda*-report.txt profile/* truth.json",
    ),
    "keras/nested_2.json": Recipe("keras_nested.py tf_keras", "nested_2.json"),
    "keras/nested_3.json": Recipe("keras_nested.py keras", "nested_3.json"),
    "litert/control_flow": Recipe("litert_control_flow.py", "model.tflite saved_model.pb truth.json"),
    "more/mindspore_branches.tar.xz": Recipe(
        "mindspore_branches.py",
        "ir/*.ir dump/**/*.csv dump/**/*.npy graph_kernel_dump/*",
        "--producer mindspore",
    ),
    "more/mxnet_residual.tar.xz": Recipe("mxnet_residual.py", "*.json *.npz debug_str.txt"),
    "more/openvino_attention.tar.xz": Recipe(
        "openvino_attention.py", "log.txt *.pbtxt *.pb *.xml", "--producer openvino"
    ),
    "more/xla_training.tar.xz": Recipe("xla_training.py", _XLA_FILES, _XLA),
}


def produce(recipe: Recipe, python: str, scratch: Path) -> Path:
    """Run the script, and return the folder that has its files and its log."""
    script, *arguments = recipe.script.split()
    command = [python, str(HERE / script), *arguments]
    folder = scratch / "run"
    folder.mkdir()
    if recipe.capture:
        options = [*recipe.capture.split(), "-o", str(scratch / "dump")]
        command = [sys.executable, "-m", "ngtf_viewer", "capture", *options, "--", *command]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "benchmarks/networks")])}
    with (folder / "log.txt").open("wb") as log:
        status = subprocess.call(command, cwd=folder, env=environment, stdout=log, stderr=log)
    if status:
        ending = (folder / "log.txt").read_text(encoding="utf-8", errors="replace")[-2000:]
        raise click.ClickException(f"{script} failed:\n{ending}")
    if recipe.capture:
        shutil.copytree(scratch / "dump", folder, dirs_exist_ok=True)
    return folder


def neutral(file: Path, places: dict[str, str]) -> bytes:
    """Return the file's content with each place renamed. Binary formats store lengths, so those are kept."""
    is_packed = file.suffix == ".gz"
    content = gzip.decompress(file.read_bytes()) if is_packed else file.read_bytes()
    for place in sorted(places, key=len, reverse=True):
        old, new = os.fsencode(place), places[place].encode()
        if file.suffix in (".pb", ".tflite"):
            new = new[: len(old)].ljust(len(old), b"_")
        content = content.replace(old, new)
    return gzip.compress(content, mtime=0) if is_packed else content


def _without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = member.mtime = 0
    member.uname = member.gname = ""
    return member


def store(folder: Path, sample: str, out: Path) -> None:
    """Write the files as the committed sample has them: an archive, one file or a folder."""
    target = out / sample
    target.parent.mkdir(parents=True, exist_ok=True)
    if sample.endswith(".tar.xz"):
        top = "" if sample.startswith("cases/xla/") else target.name.removesuffix(".tar.xz")
        with tarfile.open(target, "w:xz") as archive:
            for entry in sorted(folder.iterdir()):
                archive.add(entry, Path(top, entry.name).as_posix(), filter=_without_owner)
    elif target.suffix:
        shutil.copy(folder / target.name, target)
    else:
        shutil.copytree(folder, target)


@click.command()
@click.argument("sample", type=click.Choice(list(RECIPES)), metavar="SAMPLE")
@click.argument("out_dir", type=click.Path(file_okay=False, path_type=Path))
@click.option("--python", default=sys.executable, help="The producer's Python.  [default: this one]")
def main(sample: str, out_dir: Path, python: str) -> None:
    """Make SAMPLE, a path below sample_graphs, at the same path below OUT_DIR."""
    if (out_dir / sample).exists():
        raise click.ClickException(f"{out_dir / sample} exists already.")
    if not (found := shutil.which(python)):
        raise click.ClickException(f"{python} is not a program.")
    python, recipe = os.path.abspath(found), RECIPES[sample]
    asked = [python, "-c", "import sys; print(sys.base_prefix); print(sys.prefix)"]
    base, environment = subprocess.check_output(asked, text=True).splitlines()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        folder = produce(recipe, python, scratch)
        places = {
            f"{base}/lib": "/home/user/python/lib",
            f"{environment}/lib": "/home/user/venv/lib",
            str(ROOT): "/home/user/project",
            str(scratch): "/home/user",
            f"host ({socket.gethostname()})": "host (host)",  # In TensorFlow's line about a missing GPU.
        }
        for file in {file for pattern in recipe.kept.split() for file in folder.glob(pattern)}:
            copy = scratch / "kept" / file.relative_to(folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(neutral(file, places))
        store(scratch / "kept", sample, out_dir)
    click.echo(f"Wrote {out_dir / sample}")


if __name__ == "__main__":
    main()
