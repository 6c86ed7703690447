"""Models as people write them, often with several layers on a line. The argument names one."""

import sys

import eager
import torch
import witness
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

torch.manual_seed(0)


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.c_attn, self.c_proj = nn.Linear(16, 48), nn.Linear(16, 16)

    def forward(self, x):
        q, k, v = (each.unflatten(2, (2, 8)).transpose(1, 2) for each in self.c_attn(x).split(16, 2))
        y = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        return self.c_proj(y.transpose(1, 2).contiguous().view(x.shape))


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.ln_1, self.attn, self.ln_2 = nn.LayerNorm(16), Attention(), nn.LayerNorm(16)
        self.mlp = nn.Sequential(nn.Linear(16, 64), nn.GELU(), nn.Linear(64, 16), nn.Dropout(0.1))

    def forward(self, x):
        x = x + self.attn(self.ln_1(x))
        return x + self.mlp(self.ln_2(x))


class NanoGpt(nn.Module):
    def __init__(self):
        super().__init__()
        self.wte, self.wpe = nn.Embedding(50, 16), nn.Embedding(32, 16)
        self.h = nn.ModuleList(Block() for _ in range(2))
        self.ln_f, self.lm_head = nn.LayerNorm(16), nn.Linear(16, 50, bias=False)
        self.lm_head.weight = self.wte.weight

    def forward(self, tokens):
        x = self.wte(tokens) + self.wpe(torch.arange(tokens.size(1)))
        for block in self.h:
            x = block(x)
        return functional.cross_entropy(self.lm_head(self.ln_f(x)).view(-1, 50), tokens.view(-1))


class SwiGlu(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.w1, self.w3 = nn.Linear(16, width, bias=False), nn.Linear(16, width, bias=False)
        self.w2 = nn.Linear(width, 16, bias=False)

    def forward(self, x):
        return self.w2(functional.silu(self.w1(x)) * self.w3(x))


class Stack(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.head = nn.Linear(8, 16), nn.Linear(16, 4)
        self.ff = nn.ModuleList([SwiGlu(32), SwiGlu(64)])

    def forward(self, x):
        x = self.first(x)
        x = x + self.ff[0](x)
        x = x + checkpoint(self.ff[1], x, use_reentrant=False)
        return self.head(x)


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.down1 = nn.Sequential(nn.Conv2d(3, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU())
        self.down2, self.down3 = nn.Conv2d(4, 8, 3, padding=1), nn.Conv2d(8, 8, 3, 2, 1)
        self.up2, self.mix = nn.ConvTranspose2d(8, 8, 2, 2), nn.Conv2d(16, 8, 1)
        self.up1, self.out = nn.ConvTranspose2d(8, 4, 2, 2), nn.Conv2d(8, 2, 1)

    def forward(self, x):
        large = self.down1(x)
        small = self.down2(functional.max_pool2d(large, 2))
        x = self.mix(torch.cat([small, self.up2(self.down3(small))], 1))
        return self.out(torch.cat([large, self.up1(x)], 1))


class Experts(nn.Module):
    """Each expert chooses its tokens, so all sizes are fixed."""

    def __init__(self):
        super().__init__()
        self.first, self.router = nn.Linear(8, 16), nn.Linear(16, 2, bias=False)
        self.experts, self.shared = nn.ModuleList([SwiGlu(24), SwiGlu(40)]), SwiGlu(32)

    def forward(self, x):
        x = self.first(x)
        gates, chosen = self.router(x).softmax(-1).topk(4, dim=0)
        y = self.shared(x)
        for n, expert in enumerate(self.experts):
            y = y.index_add(0, chosen[:, n], expert(x[chosen[:, n]]) * gates[:, n, None])
        return y


class Dlrm(nn.Module):
    def __init__(self):
        super().__init__()
        self.bags = nn.ModuleList(nn.EmbeddingBag(20, 8, mode="sum") for _ in range(2))
        self.bottom = nn.Sequential(nn.Linear(6, 16), nn.ReLU(), nn.Linear(16, 8))
        self.top = nn.Sequential(nn.Linear(17, 12), nn.ReLU(), nn.Linear(12, 2))

    def forward(self, dense, sparse):
        x = self.bottom(dense)
        features = torch.stack([x, *(bag(sparse[n]) for n, bag in enumerate(self.bags))], 1)
        return self.top(torch.cat([x, torch.bmm(features, features.mT).flatten(1)], 1))


class Lora(nn.Module):
    def __init__(self, rank):
        super().__init__()
        self.base = nn.Linear(16, 16).requires_grad_(False)
        self.a, self.b = nn.Linear(16, rank, bias=False), nn.Linear(rank, 16, bias=False)

    def forward(self, x):
        return self.base(x) + self.b(self.a(x))


class Adapted(nn.Module):
    def __init__(self):
        super().__init__()
        self.q, self.k, self.v, self.ff = Lora(2), Lora(4), Lora(6), SwiGlu(32)

    def forward(self, x):
        return self.ff((self.q(x) @ self.k(x).mT).softmax(-1) @ self.v(x))


class Looped(nn.Module):
    """Its layers run twice, and it multiplies by views of its own weights."""

    def __init__(self):
        super().__init__()
        self.table, self.mix = nn.Parameter(torch.randn(12, 16)), nn.Parameter(torch.randn(16, 16))
        self.inner, self.outer = nn.Linear(16, 16, bias=False), nn.Linear(16, 16, bias=False)
        self.cell, self.head = nn.GRUCell(16, 16), nn.Linear(12, 4)

    def forward(self, x):
        for _ in range(2):
            x = x + self.outer(self.inner(self.inner(x)))
        x = torch.tanh(self.cell(x, x)) + torch.einsum("bi,oi->bo", x, self.mix.t())
        return self.head(x @ self.table.T)


class Product(torch.autograd.Function):
    @staticmethod
    def forward(context, x, weight):
        context.save_for_backward(x, weight)
        return x @ weight

    @staticmethod
    def backward(context, gradient):
        x, weight = context.saved_tensors
        return gradient @ weight.T, x.flatten(0, 1).T @ gradient.flatten(0, 1)


class Custom(nn.Module):
    def __init__(self, *sizes):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(sizes))

    def forward(self, x):
        return Product.apply(x, self.weight)


class Decoder(nn.Module):
    """It has a gradient of its own, and a weight that is computed anew on each call."""

    def __init__(self):
        super().__init__()
        self.depthwise = nn.Conv1d(16, 16, 3, padding=1, groups=16)
        self.normed = nn.utils.parametrizations.weight_norm(nn.Linear(16, 16))
        self.layer = nn.TransformerDecoderLayer(16, 2, 32, dropout=0.0, batch_first=True)
        self.left, self.right = nn.Sequential(Custom(16, 8), Custom(8, 6)), nn.Linear(16, 6)

    def forward(self, x):
        x = self.layer(x, self.normed(self.depthwise(x.transpose(1, 2)).transpose(1, 2)))
        return self.left(x) @ self.right(x).transpose(1, 2)


def train(model, *batch, autocast=False, **options):
    def step(run):
        with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
            result = run(*batch)
        result.sum().backward()

    witness.watch(model)
    compiled = torch.compile(model, **options)
    for _ in range(2):
        step(compiled)
    witness.save()
    eager.record(model, lambda: step(model))


{
    "nanogpt": lambda: train(NanoGpt(), torch.randint(50, (4, 8))),
    "swiglu": lambda: train(Stack(), torch.randn(10, 8)),
    "unet": lambda: train(UNet(), torch.randn(2, 3, 16, 16)),
    "experts": lambda: train(Experts(), torch.randn(10, 8)),
    "dlrm": lambda: train(Dlrm(), torch.randn(5, 6), torch.randint(20, (2, 5, 3))),
    "looped": lambda: train(Looped(), torch.randn(10, 16)),
    "decoder": lambda: train(Decoder(), torch.randn(3, 10, 16)),
    "lora_autocast": lambda: train(Adapted(), torch.randn(3, 10, 16), autocast=True),
    "lora_dynamic": lambda: train(Adapted(), torch.randn(3, 10, 16), dynamic=True),
}[sys.argv[1]]()
