"""Runs `planted.py` as two ranks. They meet through a file, and talk over the loopback interface."""

import os
import subprocess
import sys
from pathlib import Path

_TAG = "TORCH_COMPILE_CACHE_KEY_TAG"


def start(rank):
    # Each has a cache of its own, so that each one's witness sees its code being generated.
    own = {"RANK": rank, "GLOO_SOCKET_IFNAME": "lo", _TAG: os.environ.get(_TAG, "") + rank}
    command = [sys.executable, Path(__file__).with_name("planted.py"), *sys.argv[1:]]
    return subprocess.Popen(command, env={**os.environ, **own})


statuses = [each.wait() for each in [start("0"), start("1")]]
sys.exit(any(statuses))
