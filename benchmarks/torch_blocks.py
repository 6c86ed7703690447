"""Compiles and profiles a training step of N blocks. Usage: python torch_blocks.py N PROFILE"""

import sys
from importlib import import_module
from typing import Any

torch = import_module("torch")


def _block() -> object:
    nn = torch.nn
    return nn.Sequential(nn.LayerNorm(16), nn.Linear(16, 32), nn.GELU(), nn.Linear(32, 16))


blocks = torch.nn.ModuleList(_block() for _ in range(int(sys.argv[1])))


def _forward(x: Any) -> Any:
    for block in blocks:
        x = x + block(x)
    return x.sum()


forward = torch.compile(_forward)
forward(torch.ones(4, 16)).backward()
with torch.profiler.profile() as profile:
    for _ in range(3):
        forward(torch.ones(4, 16)).backward()
profile.export_chrome_trace(sys.argv[2])
