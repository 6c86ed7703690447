"""Checks `what_if` against a real bridge.

Usage: python -m benchmarks.what_if_accuracy BRIDGE_PYTHON [ngraph|openvino]
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import ngtf_viewer


def _main_graph(run: Path) -> Any:
    """A run may also dump graphs that only initialise variables."""
    return max(ngtf_viewer.load(run).report()["graphs"], key=lambda graph: graph["nodes"])


def print_accuracy(folder: Path) -> None:
    print("| Network | Pairs | Exact | Misses (predicted, real) |\n|---|---|---|---|")
    for network in sorted(folder.iterdir()):
        clusters = _main_graph(network / "whole")["clusters"]
        real = len(clusters), sum(len(cluster["nodes"]) for cluster in clusters)
        predicted = {}
        for run in sorted(set(network.iterdir()) - {network / "whole"}):
            entries = {each["op"]: each for each in _main_graph(run)["what_if"]}
            entry = entries.get(run.name)
            predicted[run.name] = entry and (entry["clusters"], entry["clustered_nodes"])
        misses = [f"{op}: {guess}, {real}" for op, guess in predicted.items() if guess != real]
        exact = len(predicted) - len(misses)
        print(f"| {network.name} | {len(predicted)} | {exact} | {'; '.join(misses)} |")


def main(bridge_python: str, producer: str = "ngraph") -> None:
    script = Path(__file__).parent / f"networks/{producer}_pairs.py"
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([bridge_python, "-W", "ignore", script, folder], check=True, stderr=subprocess.DEVNULL)
        print_accuracy(Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
