"""The zoo's cache, and the Python environments that it installs there."""

import os
import subprocess
import sys
from pathlib import Path

CACHE = Path(os.environ.get("NGTF_ZOO_CACHE") or Path.home() / ".cache/ngtf-viewer-zoo")
_REQUIREMENTS = {
    "frameworks": ["jax", "flax", "equinox", "optax", "keras", "tensorflow", "ai-edge-litert"],
    "pytorch": ["torch==2.13.0", "transformers", "onnx", "onnxscript", "onnxruntime"],
    # It replaces onnxruntime, so it cannot share that environment.
    "openvino": ["onnxruntime-openvino", "onnx"],
}


def python_of(environment):
    folder, wanted = CACHE / "environments" / environment, " ".join(_REQUIREMENTS[environment])
    python, installed = folder / "bin/python", folder / "installed.txt"
    if not installed.exists() or installed.read_text() != wanted:
        if not python.exists():
            subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *wanted.split()], check=True)
        installed.write_text(wanted)
    return python


def run_script(environment, script, *arguments, folder, capture=None, variables=None):
    """Run a script in `folder`. `capture` is None, or the options of `ngtf-viewer capture`."""
    command = [python_of(environment), script, *map(str, arguments)]
    if capture is not None:
        command = [sys.executable, "-m", "ngtf_viewer", "capture", *capture, "--", *command]
    done = subprocess.run(
        command,
        cwd=folder,
        env={**os.environ, **(variables or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(f"{script} failed with status {done.returncode}:\n{done.stderr[-3000:]}")
    return done.stdout
