"""A model of PyTorch's own modules, whose lines a trace does not show, in a compiled loss function."""

import eager
import torch
import witness
from torch import nn
from torch.utils.checkpoint import checkpoint


class Swish(nn.Module):
    def forward(self, x):
        return x * torch.sigmoid(x)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(3, 8, 3),
            nn.BatchNorm2d(8),
            nn.ReLU(True),
            nn.MaxPool2d(2),
            nn.Conv2d(8, 16, 3),
            Swish(),
        )
        self.encoder = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True, dropout=0.0)
        self.mlp = nn.Sequential(nn.Linear(16, 32), nn.GELU(), nn.Linear(32, 16))
        self.head = nn.Linear(16, 4)

    def forward(self, x):
        x = self.encoder(self.stem(x).flatten(2).transpose(1, 2))
        x += checkpoint(self.mlp, x.clone(), use_reentrant=False)
        x[:, 0] = 0
        return self.head(x.mean(1))


def loss(pictures, classes):
    return nn.functional.cross_entropy(net(pictures), classes)


net = Net()
witness.watch(net)
compiled, batch = torch.compile(loss), (torch.randn(2, 3, 12, 12), torch.tensor([0, 1]))
for _ in range(2):
    compiled(*batch).backward()
witness.save()
eager.record(net, lambda: loss(*batch).backward())
