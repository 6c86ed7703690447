"""Checks `what_if` against the real bridge. Usage: python -m benchmarks.what_if_accuracy BRIDGE_PYTHON"""

import subprocess
import sys
import tempfile
from pathlib import Path

import ngtf_viewer


def main(bridge_python: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            [bridge_python, "-W", "ignore", Path(__file__).parent / "networks/ngraph_pairs.py", folder],
            check=True,
            stderr=subprocess.DEVNULL,
        )
        print("| Network | Pairs | Exact | Misses (predicted, real) |\n|---|---|---|---|")
        for network in sorted(Path(folder).iterdir()):
            clusters = ngtf_viewer.load(network / "whole").report()["graphs"][-1]["clusters"]
            real = len(clusters), sum(len(cluster["nodes"]) for cluster in clusters)
            predicted = {}
            for run in sorted(set(network.iterdir()) - {network / "whole"}):
                (entry,) = (
                    each
                    for each in ngtf_viewer.load(run).report()["graphs"][-1]["what_if"]
                    if each["op"] == run.name
                )
                predicted[run.name] = entry["clusters"], entry["clustered_nodes"]
            misses = [f"{op}: {guess}, {real}" for op, guess in predicted.items() if guess != real]
            exact = len(predicted) - len(misses)
            print(f"| {network.name} | {len(predicted)} | {exact} | {'; '.join(misses)} |")


if __name__ == "__main__":
    main(sys.argv[1])
