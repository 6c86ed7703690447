"""Runs a script with the real PyTorch through `capture`."""

from tests.capture.support import capture_script
from tests.support import answer

BLOCKS = """
import torch
from torch import nn

class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.act = nn.Linear(4, 4), nn.Tanh()
    def forward(self, x):
        return x + self.act(self.up(x))

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList(Block() for _ in range(3))
    def forward(self, x):
        for block in self.blocks:
            x = block(x)
        return x

torch.manual_seed(0)
net, x = Net(), torch.randn(2, 4)
"""


def captured(folder, python, script, *options, status=0):
    folder.mkdir(exist_ok=True)
    done = capture_script(folder, BLOCKS + script, *options, python=python)
    assert done.returncode == status, done.stderr
    return done, answer("report", folder / "dump")
