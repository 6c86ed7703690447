"""Models that only predict. The first argument names one, and a second, `frozen`, freezes its weights."""

import sys

import eager
import torch
import witness
from torch import nn
from torch.nn import functional

torch.manual_seed(0)
torch._inductor.config.freezing = "frozen" in sys.argv[2:]


class Excited(nn.Module):
    """A residual block with squeeze and excitation."""

    def __init__(self, given, width, stride):
        super().__init__()
        self.conv1, self.norm1 = nn.Conv2d(given, width, 3, stride, 1, bias=False), nn.BatchNorm2d(width)
        self.conv2, self.norm2 = nn.Conv2d(width, width, 3, 1, 1, bias=False), nn.BatchNorm2d(width)
        self.squeeze, self.excite = nn.Linear(width, 4), nn.Linear(4, width)
        self.skip = nn.Identity()
        if given != width:
            self.skip = nn.Sequential(nn.Conv2d(given, width, 1, stride, bias=False), nn.BatchNorm2d(width))

    def forward(self, x):
        y = self.norm2(self.conv2(functional.relu(self.norm1(self.conv1(x)))))
        gate = torch.sigmoid(self.excite(functional.relu(self.squeeze(y.mean((2, 3))))))
        return functional.relu(y * gate[:, :, None, None] + self.skip(x))


class ExcitedUNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.large, self.small = nn.Conv2d(3, 8, 3, 1, 1), Excited(8, 8, 1), Excited(8, 16, 2)
        self.up = nn.Sequential(nn.ConvTranspose2d(16, 8, 2, 2), nn.BatchNorm2d(8), nn.ReLU())
        self.mix = nn.Sequential(nn.Conv2d(16, 8, 3, 1, 1), nn.BatchNorm2d(8))
        self.side, self.head = nn.Sequential(nn.Conv2d(8, 8, 1), nn.BatchNorm2d(8)), nn.Conv2d(8, 2, 1)

    def forward(self, x):
        large = self.large(self.stem(x))
        both = torch.cat([large, self.up(self.small(large))], 1)
        return self.head(functional.relu(self.mix(both) + self.side(large)))


class Conformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.norm = nn.Sequential(nn.Conv1d(20, 32, 3, 2, 1), nn.GELU()), nn.LayerNorm(32)
        self.q, self.k, self.v, self.o = (nn.Linear(32, width) for width in (32, 16, 16, 32))
        self.local = nn.Sequential(
            nn.Conv1d(32, 64, 1),
            nn.GLU(1),
            nn.Conv1d(32, 32, 7, 1, 3, groups=32),
            nn.BatchNorm1d(32),
            nn.SiLU(),
        )
        self.gate, self.up = nn.Linear(32, 48, bias=False), nn.Linear(32, 48, bias=False)
        self.down, self.head = nn.Linear(48, 32, bias=False), nn.Linear(32, 11)

    def forward(self, x):
        x = self.stem(x).transpose(1, 2)
        normed = self.norm(x)
        q, k, v = (each(normed).unflatten(2, (-1, 8)).transpose(1, 2) for each in (self.q, self.k, self.v))
        k, v = k.repeat_interleave(2, 1), v.repeat_interleave(2, 1)
        x = x + self.o(((q @ k.mT / 8**0.5).softmax(-1) @ v).transpose(1, 2).flatten(2))
        x = x + self.local(x.transpose(1, 2)).transpose(1, 2)
        x = x + self.down(functional.silu(self.gate(x)) * self.up(x))
        return self.head(x).log_softmax(-1)


class Siamese(nn.Module):
    """Its layers run on two pictures, and it passes a weight of its own to a layer."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3, 1, 1), nn.BatchNorm2d(8), nn.ReLU())
        self.again, self.cell = nn.Conv2d(8, 8, 3, 1, 1), nn.GRUCell(8, 12)
        self.queries, self.project = nn.Parameter(torch.randn(5, 12)), nn.Linear(12, 12)
        self.classes, self.boxes = nn.Linear(12, 3), nn.Linear(12, 4)

    def encode(self, x):
        x = self.stem(x)
        for _ in range(2):
            x = functional.relu(x + self.again(x))
        return x.mean((2, 3))

    def forward(self, first, second):
        state = self.cell(self.encode(second), self.cell(self.encode(first)))
        state = state[:, None] + self.project(self.queries)
        return self.classes(state), self.boxes(state).sigmoid()


class Cached(nn.Module):
    """One step of decoding, which writes two rows of a long cache."""

    def __init__(self):
        super().__init__()
        self.tokens, self.qkv, self.head = nn.Embedding(500, 16), nn.Linear(16, 48), nn.Linear(16, 50)
        for name in ("keys", "values"):
            self.register_buffer(name, torch.zeros(2, 256, 16))
        self.register_buffer("places", torch.randn(1024, 16))

    def forward(self, tokens, place):
        q, k, v = self.qkv(self.tokens(tokens) + self.places[:2]).chunk(3, -1)
        self.keys[:, place], self.values[:, place] = k, v
        return self.head((q @ self.keys.mT).softmax(-1) @ self.values)


class Messages(nn.Module):
    """One layer of a graph attention network."""

    def __init__(self):
        super().__init__()
        self.values, self.scores, self.act = nn.Linear(16, 16), nn.Linear(16, 1), nn.LeakyReLU()

    def forward(self, x, edges):
        source, target = edges
        x = self.values(x)
        score = self.act(self.scores(x[source] + x[target]))
        most = x.new_zeros(len(x), 1).scatter_reduce(0, target[:, None], score, "amax", include_self=False)
        weight = (score - most[target]).exp()
        weight = weight / x.new_zeros(len(x), 1).index_add_(0, target, weight)[target]
        return torch.zeros_like(x).index_add_(0, target, x[source] * weight)


class GraphNetwork(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.act, self.second, self.head = Messages(), nn.ELU(), Messages(), nn.Linear(16, 7)

    def forward(self, x, edges):
        return self.head(self.second(self.act(self.first(x, edges)), edges)).log_softmax(-1)


build, *batch = {
    "excited_unet": (ExcitedUNet, torch.randn(2, 3, 16, 16)),
    "conformer": (Conformer, torch.randn(2, 20, 48)),
    "siamese": (Siamese, torch.randn(2, 3, 8, 8), torch.randn(2, 3, 16, 16)),
    "graph_network": (GraphNetwork, torch.randn(50, 16), torch.randint(50, (2, 200))),
    "cached": (Cached, torch.randint(500, (2, 2)), torch.tensor([7, 8])),
}[sys.argv[1]]
model = build().eval()
witness.watch(model)
with torch.no_grad():
    compiled = torch.compile(model)
    for _ in range(2):
        compiled(*batch)
    witness.save()
    eager.record(model, lambda: model(*batch))
