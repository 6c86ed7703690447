"""Dumps small networks with the real nGraph bridge: once whole, and once without each op.

Runs under Python 3.6 with TensorFlow 1.14 and the bridge 0.18. Usage: ngraph_pairs.py OUT_DIR
"""

import os
import sys
from typing import Any

os.environ.update(NGRAPH_TF_DUMP_GRAPHS="1", NGRAPH_TF_LOG_PLACEMENT="1")

import ngraph_bridge
import pairs


def run(network: Any, without: str) -> None:
    ngraph_bridge.set_disabled_ops(without)
    pairs.run_in_session(network)


if __name__ == "__main__":
    pairs.dump_all(os.path.abspath(sys.argv[1]), pairs.NETWORKS, run)
