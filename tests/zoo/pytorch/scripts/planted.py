"""A plain model with planted breaks and recompiles. A break's line ends with its name and its module.

The argument is "alone", or "alike" or "differing" for one of two ranks. With "without", it counts the graphs
that are left when each break is removed.
"""

import json
import os
import re
import sys
from pathlib import Path

import torch
import witness
from torch import nn

MODE, RANK = sys.argv[1], int(os.environ.get("RANK", 0))
REMOVED = None
torch.manual_seed(0)


class Gate(nn.Module):
    def __init__(self):
        super().__init__()
        self.score = nn.Linear(8, 8)

    def forward(self, x):
        score = self.score(x)
        if REMOVED != "branch" and score.sum() > 1e9:  # break: branch, gate
            return x
        return x * score


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.gate, self.second, self.head = (
            nn.Linear(8, 8),
            Gate(),
            nn.Linear(8, 8),
            nn.Linear(8, 8),
        )

    def forward(self, x):
        x = self.gate(self.first(x))
        x = self.second(x)
        if REMOVED != "print":
            print("halfway")  # break: print,
        x = self.head(x)
        if REMOVED != "log":
            print("done")  # break: log,
        if MODE == "differing" and RANK == 1:
            return x.relu()
        return x * x


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.mix = nn.Linear(8, 8)

    def forward(self, x):
        return self.mix(x).relu()


class Tower(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList(Block() for _ in range(3))

    def forward(self, x):
        for block in self.blocks:
            x = block(x)
            if REMOVED != "loop":
                print("block")  # break: loop,
        return x


class Moody(nn.Module):
    def forward(self, x):
        return x * x if self.training else x.relu()


def score(rows):
    return rows.relu()


def describe(x, label):
    return x.relu() if label.startswith("step") else x


def planted_breaks():
    lines = enumerate(Path(__file__).read_text().splitlines(), 1)
    found = ((number, re.search(r"# break: (\w+), ?(\w*)$", line)) for number, line in lines)
    return {f"planted.py:{number}": each.groups() for number, each in found if each}


def count_graphs(model):
    graphs = []
    torch.compiler.reset()
    torch.compile(model, backend=lambda graph, _: graphs.append(graph) or graph)(x)
    return len(graphs)


net, tower, moody, x = Net(), Tower(), Moody(), torch.randn(4, 8)
if MODE == "without":
    counts = {}
    for place, (REMOVED, _) in planted_breaks().items():
        counts[place] = count_graphs(tower if REMOVED == "loop" else net)
    Path("without.json").write_text(json.dumps(counts))
    sys.exit()

witness.watch(net, tower, moody)
if MODE != "alone":
    store = torch.distributed.FileStore("store", 2)
    torch.distributed.init_process_group("gloo", store=store, rank=RANK, world_size=2)
    net = nn.parallel.DistributedDataParallel(net)
net, tower, moody, score, describe = map(torch.compile, (net, tower, moody, score, describe))
for _ in range(3):
    net(x).sum().backward()
with torch.no_grad():
    tower(x.requires_grad_(False))
    for rows in (4, 5, 6):
        score(torch.randn(rows, 8))
    for step in range(10):
        describe(x, f"step {step}")
    for is_training in (True, False, True):
        moody.train(is_training)(x)
witness.save(
    break_modules={place: module for place, (_, module) in planted_breaks().items()},
    causes={
        "score": ["shape", "rows", False],
        "describe": ["guard", "label", True],
        "Moody.forward": ["guard", "self.training", False],
    },
)
if MODE != "alone":
    torch.distributed.destroy_process_group()
