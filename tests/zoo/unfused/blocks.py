"""Exports an encoder with each obstacle to fusion in turn, and with none: blocks.py FOLDER.

The obstacle is in a module called `obstacle`, so the names of its nodes say so.
"""

import math
import sys
from pathlib import Path

import torch
from torch import nn

WIDTH, HEADS = 32, 4


class Step(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *values):
        return self.function(*values)


def same(x):
    return x


# For each step of the encoder, its usual form. Then each obstacle, with the step that it replaces.
USUAL = {
    "queries": same,
    "scale": lambda scores: scores / math.sqrt(WIDTH // HEADS),
    "mask": lambda scores, mask: scores + (1.0 - mask[:, None, None, :].float()) * -10000.0,
    "scores": same,
    "weights": same,
    "values": same,
    "context": same,
    "square": lambda centred: centred.pow(2),
    "deviation": lambda variance: torch.sqrt(variance + 1e-5),
    "normed": same,
    "argument": lambda x: x / math.sqrt(2),
    "curve": same,
    "cube": lambda x: x.pow(3.0),
}
OBSTACLES = {
    "normed_queries": ("queries", lambda q: q * q.abs().amax(-1, keepdim=True).reciprocal()),
    "capped_scores": ("scale", lambda scores: scores.tanh()),
    "multiplied_scores": ("scale", lambda scores: scores * 0.35),
    "masked_fill": ("mask", lambda scores, mask: scores.masked_fill(mask[:, None, None, :] == 0, -1e4)),
    "logarithmic_mask": ("mask", lambda scores, mask: scores + mask[:, None, None, :].float().log()),
    "clamped_scores": ("scores", lambda scores: scores.clamp(max=50.0)),
    "head_mask": ("weights", lambda weights: weights * torch.tensor([1.0, 0, 1, 1])[:, None, None]),
    "squashed_values": ("values", torch.sigmoid),
    "squashed_context": ("context", torch.relu),
    "absolute_square": ("square", lambda centred: centred.abs().pow(2)),
    "epsilon_outside": ("deviation", lambda variance: torch.sqrt(variance.relu()) + 1e-5),
    "clamped_norm": ("normed", lambda x: x.clamp(-5, 5)),
    "other_slope": ("argument", lambda x: x / 1.5),
    "clamped_curve": ("curve", lambda x: x.clamp(min=-0.99)),
    "absolute_cube": ("cube", lambda x: x.abs().pow(3.0)),
}


class Block(nn.Module):
    def __init__(self, obstacle):
        super().__init__()
        self.replaced, function = OBSTACLES.get(obstacle, (None, None))
        self.obstacle = Step(function)
        linear = (nn.Linear(WIDTH, WIDTH) for _ in range(6))
        self.query, self.key, self.value, self.out, self.up, self.down = linear
        self.gains, self.shifts = (nn.ParameterList(torch.randn(WIDTH) for _ in range(2)) for _ in range(2))

    def step(self, name, *values):
        return (self.obstacle if name == self.replaced else USUAL[name])(*values)

    def attend(self, x, mask):
        def heads(linear):
            return linear(x).view(x.shape[0], x.shape[1], HEADS, WIDTH // HEADS).transpose(1, 2)

        scores = self.step("queries", heads(self.query)) @ heads(self.key).transpose(2, 3)
        scores = self.step("scores", self.step("mask", self.step("scale", scores), mask))
        context = self.step("weights", scores.softmax(-1)) @ self.step("values", heads(self.value))
        return self.out(self.step("context", context).transpose(1, 2).reshape(x.shape[0], x.shape[1], WIDTH))

    def norm(self, x, index):
        centred = x - x.mean(-1, keepdim=True)
        deviation = self.step("deviation", self.step("square", centred).mean(-1, keepdim=True))
        return self.step("normed", centred / deviation) * self.gains[index] + self.shifts[index]

    def forward(self, x, mask):
        x = self.up(
            nn.functional.layer_norm(self.attend(x, mask) + x, [WIDTH], self.gains[0], self.shifts[0])
        )
        x = self.down(x * 0.5 * (1.0 + self.step("curve", torch.erf(self.step("argument", x)))))
        x = 0.5 * x * (1.0 + torch.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * self.step("cube", x))))
        return self.norm(x, 1)


class Encoder(nn.Module):
    def __init__(self, obstacle):
        super().__init__()
        self.embed, self.block = nn.Embedding(60, WIDTH), Block(obstacle)

    def forward(self, ids, mask):
        return self.block(self.embed(ids), mask)


if __name__ == "__main__":
    inputs, names = (torch.randint(60, (2, 7)), torch.ones(2, 7, dtype=torch.int64)), ["ids", "mask"]
    for obstacle in ["none", *OBSTACLES]:
        torch.onnx.export(
            Encoder(obstacle).eval(),
            inputs,
            Path(sys.argv[1]) / f"{obstacle}.onnx",
            input_names=names,
            dynamic_axes={name: {0: "batch", 1: "tokens"} for name in names},
            dynamo=False,
            opset_version=17,
        )
