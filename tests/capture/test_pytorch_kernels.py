"""The ops and costs of the kernels that the real Inductor makes. NGTF_TORCH_PYTHON has it."""

import json

import pytest

from tests.capture.torch_runs import captured
from tests.support import run

pytestmark = pytest.mark.live

ATTENTION = """
import json
from torch._inductor import config
from torch.utils.flop_counter import FlopCounterMode

class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.q, self.k, self.v = nn.Linear(32, 32), nn.Linear(32, 32), nn.Linear(32, 32)
        self.soft, self.gate, self.up = nn.Softmax(-1), nn.Linear(32, 16, False), nn.Linear(32, 48, False)
    def forward(self, x):
        q, k, v = (each(x).view(2, 8, 2, 16).permute(0, 2, 1, 3) for each in (self.q, self.k, self.v))
        y = torch.matmul(self.soft(torch.matmul(q, k.transpose(-2, -1)) / 4.0), v)
        y = y.transpose(1, 2).reshape(2, 8, 32)
        return self.gate(y).sin(), self.up(y).cos()

def step(model):
    with torch.set_grad_enabled(not config.freezing):
        loss = sum(each.sum() for each in model(torch.ones(2, 8, 32, requires_grad=not config.freezing)))
    if loss.requires_grad:
        loss.backward()

{}
net = Attention().eval()
with FlopCounterMode(display=False) as counter:
    net(torch.ones(2, 8, 32))
print(json.dumps({{name: sum(each.values()) for name, each in counter.get_flop_counts().items()}}))
step(torch.compile(net))
"""


@pytest.mark.parametrize(
    ("settings", "products"),
    [
        ("config.freezing = True", 6),
        ("config.freezing = config.cpp.enable_concat_linear = True", 3),
        ("", 17),
    ],
    ids=["frozen", "joined", "training"],
)
def test_products_that_inductor_replaces_count_for_their_own_modules(tmp_path, python, settings, products):
    done, report = captured(tmp_path, python, ATTENTION.format(settings))
    (graph,), eager = report["graphs"], json.loads(done.stdout)
    calls = [each for each in graph["kernels"] if each["kind"] == "library"]
    assert len(calls) == products
    said = {each["name"]: each["flops"] for each in graph["layers"]}
    for name in ("q", "k", "v", "gate", "up"):
        forward = eager[f"Attention.{name}"]
        # Training adds a product for each factor's gradient, and a few sums.
        assert said[name] == (forward if settings else pytest.approx(3 * forward, rel=0.02)), name
    for kernel in (each for each in calls if "attention" in each["name"]):
        assert set(kernel["origins"]) - {"div"} == {"matmul", "matmul_1", "soft/softmax"}
    assert not any("soft/softmax" in each["origins"] for each in graph["kernels"] if each not in calls)
    if products == 6:
        # It reads its input and its weights, and writes its result.
        (up,) = (each for each in calls if each["origins"] == ["up/linear"])
        assert up["bytes"] == 4 * (16 * 32 + 32 * 48 + 16 * 48)


def test_freezing_changes_none_of_the_users_ops(tmp_path, python):
    for name in ("False", "True"):
        setting = f"import torch._inductor.config as config\nconfig.freezing = {name}\n"
        captured(tmp_path / name, python, setting + "with torch.no_grad():\n    torch.compile(net.eval())(x)")
    assert "Your ops: no change" in run("diff", tmp_path / "False/dump", tmp_path / "True/dump").stdout


RESIDUAL = """
import json
from torch._inductor import config
from torch.utils.flop_counter import FlopCounterMode

def unit(*sizes, act=nn.ReLU):
    return nn.Sequential(nn.Conv2d(*sizes, padding="same"), nn.BatchNorm2d(sizes[1]), act())

class Residual(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.stem, self.main = unit(width, 32, 3), nn.Conv2d(32, 32, 3, padding=1)
        self.skip, self.act = unit(width, 32, 1, act=nn.Identity), nn.ReLU()
    def forward(self, x):
        return self.act(self.main(self.stem(x)) + self.skip(x))

class Branches(nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b, self.c = unit(32, 8, 1), unit(32, 8, 3), unit(32, 8, 5)
    def forward(self, x):
        c, b = self.c(x), self.b(x)
        return torch.cat([self.a(x), b, c], 1)

config.freezing = True
net, x = nn.Sequential(Residual(16), Residual(32), Residual(32), Branches()).eval(), torch.ones(1, 16, 4, 4)
with torch.no_grad():
    with FlopCounterMode(display=False) as counter:
        net(x)
    print(json.dumps({name: sum(each.values()) for name, each in counter.get_flop_counts().items()}))
    torch.compile(net)(x)
"""


def test_frozen_convolutions_keep_their_work_and_their_activations(tmp_path, python):
    done, report = captured(tmp_path, python, RESIDUAL)
    eager = json.loads(done.stdout)
    layers = {each["name"]: each for each in report["graphs"][0]["layers"]}
    names = [f"{block}.{each}" for block in range(3) for each in ("stem.0", "main", "skip.0")]
    for name in [*names, "3.a.0", "3.b.0", "3.c.0"]:
        assert layers[name]["flops"] == eager[f"Sequential.{name}"], name
    stem, main, skip, *_ = (each for each in report["graphs"][0]["kernels"] if each["kind"] == "library")
    ops = [[name.rpartition("/")[2] for name in each["origins"]] for each in (stem, skip)]
    assert ops == [["conv2d", "batch_norm", "relu"], ["conv2d", "batch_norm", "add", "relu"]]
    # The input is laid out anew for the two convolutions that read it.
    first = report["graphs"][0]["kernels"][0]
    assert (first["kind"], first["origins"]) == ("copy", ["0/stem.0/conv2d", "0/skip.0/conv2d"])
    # Its input, its weights, its bias and its result.
    assert main["bytes"] == 4 * (32 * 16 + 32 * 32 * 9 + 32 + 32 * 16)


MASKED = """
def attend(picture, weight):
    scores = nn.functional.conv2d(picture, weight)
    places = torch.arange(scores.size(-1))
    return torch.where(places[:, None] >= places, scores, -1e9).softmax(-1)

with torch.no_grad():
    torch.compile(attend, dynamic=True)(torch.ones(2, 3, 9, 9), torch.ones(16, 3, 1, 1))
"""


def test_a_mask_is_in_its_kernel_and_symbolic_sizes_have_bytes(tmp_path, python):
    _, report = captured(tmp_path, python, MASKED)
    *_, product, softmax = report["graphs"][0]["kernels"]
    assert product["bytes"] == 4 * (2 * 3 * 81 + 16 * 3 + 2 * 16 * 81)
    assert {"ge", "where", "softmax"} <= set(softmax["origins"])
    # It reads the scores and writes as many, and perhaps stores what it reduces.
    assert 2 <= softmax["bytes"] / (4 * 2 * 16 * 81) < 4
