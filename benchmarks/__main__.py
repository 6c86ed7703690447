"""Measures everything, and prints each figure beside its target."""

import compileall
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import click

from benchmarks import (
    capture,
    commands,
    dot_files,
    hlo,
    inputs,
    onnx_model,
    page,
    peers,
    profile_peer,
    scale,
    speed,
    torch_trace,
)
from benchmarks.measure import ROOT

_PARTS = {
    each.__name__: each
    for each in (
        speed.reading,
        commands.commands,
        dot_files.dot,
        speed.weights,
        speed.start,
        scale.growth,
        scale.shapes,
        scale.producers,
        scale.compiled,
        page.page,
        hlo.modules,
        onnx_model.onnx,
        torch_trace.trace,
        profile_peer.xprof,
        capture.log,
        capture.loop,
        capture.session,
        peers.peers,
    )
}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(_PARTS)))
@click.option(
    "--dump",
    type=click.Path(exists=True, resolve_path=True, path_type=Path),
    help="An nGraph dump with its network.pbtxt: a folder or a tar.  [default: nine ResNet-50s]",
)
@click.option(
    "--modules",
    type=click.Path(exists=True, resolve_path=True, path_type=Path),
    help="An XLA dump of one large module: a folder or a tar.  [default: 48 layers, compiled with JAX]",
)
@click.option(
    "--onnx",
    type=click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path),
    help="An ONNX model, such as all-MiniLM-L6-v2.  [default: the onnx package's DenseNet-121]",
)
@click.option(
    "--litert",
    type=click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path),
    help="A LiteRT model for `peers`.  [default: the sample CNN]",
)
@click.option(
    "--trace",
    type=click.Path(exists=True, resolve_path=True, path_type=Path),
    help="A TORCH_TRACE of one process, such as GPT-2's: a folder or a tar.  [default: the sample `train`]",
)
@click.option(
    "--profile",
    type=click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path),
    help="An .xplane.pb file for `xprof`.  [default: that of the sample `jax_step`]",
)
@click.option(
    "--peers-python",
    type=click.Path(exists=True, dir_okay=False),
    default=sys.executable,
    help="A Python that has Netron, Model Explorer, tlparse and XProf.  [default: this one]",
)
def main(
    parts: tuple[str, ...],
    dump: Path | None,
    modules: Path | None,
    onnx: Path | None,
    litert: Path | None,
    trace: Path | None,
    profile: Path | None,
    peers_python: str,
) -> None:
    """Run the named parts, or all. It takes about 35 minutes and 4 GB of temporary space."""
    compileall.compile_dir(ROOT / "ngtf_viewer", quiet=1)  # As an installation does.
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        dump = (
            inputs.unpacked(dump, scratch)
            if dump and dump.is_file()
            else dump or inputs.towers(scratch, 24_000)
        )
        own_inputs: dict[str, Any] = {
            "modules": modules,
            "onnx": onnx,
            "trace": torch_trace.Choices(trace, peers_python),
            "compiled": os.environ.get("NGTF_TORCH_PYTHON"),
            "xprof": profile_peer.Choices(profile, peers_python),
            "peers": peers.Choices(onnx, litert, peers_python),
        }
        for name in parts or _PARTS:
            print(
                f"\n## {name.capitalize()}\n\n| Work | Measured | Target | |\n|---|---|---|---|", flush=True
            )
            for row in _PARTS[name](own_inputs.get(name, dump), scratch):
                print(row, flush=True)


main()
