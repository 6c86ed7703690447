"""Runs the real PyTorch through `capture`. NGTF_TORCH_PYTHON has it."""

import json
import subprocess

import pytest

from tests.capture.support import capture_script
from tests.capture.torch_runs import BLOCKS, captured
from tests.support import answer, error_of, run

pytestmark = pytest.mark.live

TRAINING = """
compiled = torch.compile(net)
for _ in range(13):
    loss = compiled(x).sum()
    loss.backward()
print(loss.item(), net.blocks[0].up.weight.grad.tolist())
print(torch._dynamo.utils.counters["aot_autograd"]["autograd_cache_hit"])
"""


def line_of(script, mark):
    lines = (BLOCKS + script).lstrip("\n").splitlines()
    return f"script.py:{next(n for n, line in enumerate(lines, 1) if mark in line)}"


def test_results_and_the_cache_stay_as_they_are(tmp_path, python):
    def alone():
        done = subprocess.run([python, "-c", BLOCKS + TRAINING], capture_output=True, text=True, check=True)
        return done.stdout.splitlines()

    results, _ = alone()
    first, cold = captured(tmp_path / "first", python, TRAINING)
    second, warm = captured(tmp_path / "second", python, TRAINING)
    assert first.stdout.splitlines()[0] == results
    assert second.stdout.splitlines() == alone() == [results, "1"]
    assert warm["graphs"][0]["kernels"] == cold["graphs"][0]["kernels"]
    (cluster,) = warm["graphs"][0]["clusters"]
    assert (warm["verdict"], cluster["calls"], warm["warnings"]) == ("fully_accelerated", 13, [])
    # Each linear layer has one product forward and two backward. The first one's input needs no gradient.
    products = [each for each in warm["graphs"][0]["kernels"] if each["kind"] == "library"]
    assert sorted((each["origins"], each["backward"]) for each in products) == [
        ([f"blocks.{n}/up/linear"], is_backward)
        for n in range(3)
        for is_backward in (False, True, True)[: 3 if n else 2]
    ]


def test_a_profile_times_every_kernel(tmp_path, python):
    _, report = captured(tmp_path, python, TRAINING, "--profile")
    (graph,) = report["graphs"]
    assert all(each["time_us"] > 0 for each in graph["kernels"])
    assert graph["timing"]["steady_runs"] == 10
    assert 0 < graph["timing"]["eager_share"] < 1


@pytest.mark.parametrize("setting", ["outside", "default", "assigned"])
def test_the_users_own_trace_and_logs_go_on(tmp_path, python, monkeypatch, setting):
    monkeypatch.setenv("TORCH_LOGS", "graph_code")
    if setting == "outside":
        monkeypatch.setenv("TORCH_TRACE", "own")
    lead = {
        "default": "os.environ.setdefault('TORCH_TRACE', 'own')",
        "assigned": "os.environ['TORCH_TRACE'] = 'own'",
    }
    script = f"import os\n{lead.get(setting, '')}\n{BLOCKS}torch.compile(net, backend='eager')(x)"
    done = capture_script(tmp_path, script, python=python)
    assert "TRACED GRAPH" in done.stderr
    ours, theirs = (answer("report", tmp_path / name)["graphs"] for name in ("dump", "own"))
    assert ours[0]["ops"] == theirs[0]["ops"] == {"linear": 3, "tanh": 3, "add": 3}


def test_blocks_that_are_compiled_one_by_one_keep_their_names(tmp_path, python):
    script = """
for block in net.blocks:
    block.compile(backend="eager")
net(x), net(x)
torch.utils.swap_tensors(net.blocks[1].up.bias, nn.Parameter(torch.zeros(4)))
"""
    _, report = captured(tmp_path, python, script)
    (graph,) = report["graphs"]
    # Only the first block's input needs no gradient, so it has a graph of its own.
    assert [each["calls"] for each in graph["clusters"]] == [2, 4]
    names = {f"blocks.{n}{end}" for n in range(3) for end in ("", ".up", ".act")}
    assert {each["name"] for each in graph["layers"]} == names


def test_two_models_behind_one_wrapper_are_not_a_recompile(tmp_path, python):
    script = """
first, second = nn.Sequential(nn.Linear(4, 4)), nn.Sequential(nn.Linear(4, 2), nn.ReLU())
torch.compile(second, backend="eager")(torch.compile(first, backend="eager")(x))
"""
    _, report = captured(tmp_path, python, script)
    assert [[each["name"] for each in graph["layers"]] for graph in report["graphs"]] == [["0"], ["0", "1"]]
    assert report["recompiles"] == []


def test_a_failure_names_the_users_line_and_module(tmp_path, python):
    script = """
class Odd(nn.Module):
    def forward(self, x):
        return x if x.sum() > 0 else -x  # here

class Outer(nn.Module):
    def __init__(self):
        super().__init__()
        self.odd = Odd()
    def forward(self, x):
        return self.odd(x + 1)

torch.compile(Outer(), fullgraph=True)(x)
"""
    _, report = captured(tmp_path, python, script, status=1)
    assert report["failure"]["source"] == line_of(script, "# here")
    assert [(each["source"], each["layer"]) for each in report["breaks"]] == [
        (line_of(script, "# here"), "odd")
    ]


def test_a_private_text_in_a_guard_is_not_repeated(tmp_path, python):
    script = """
@torch.compile(backend="eager")
def score(x, prompt, api_key):
    return x + len(prompt) + len(api_key)

for prompt, key in (("my own diary", "k1"), ("more of my diary", "k1"), ("more of my diary", "k22")):
    score(x, prompt, key)
"""
    _, report = captured(tmp_path, python, script)
    assert {each["input"] for each in report["recompiles"][0]["causes"]} == {"prompt", "api_key"}
    shown = json.dumps(report) + run("report", tmp_path / "dump", "--all").stdout
    assert "diary" not in shown and "k22" not in shown


def test_an_export_is_no_compilation(tmp_path, python):
    done = capture_script(tmp_path, BLOCKS + "torch.export.export(net, (x,))", python=python)
    assert "no compiler ran" in done.stderr


def test_a_break_is_in_every_module_that_runs_it(tmp_path, python):
    script = """
class Loud(nn.Module):
    def forward(me, x):
        x = x.relu()
        print("here")
        return x.sin()

for block in net.blocks[1:]:
    block.act = Loud()
torch.compile(net, backend="eager")(x)
"""
    _, report = captured(tmp_path, python, script)
    assert [each["layers"] for each in report["breaks"]] == [["blocks.1.act", "blocks.2.act"]]
    for module, status in {"blocks.0": 0, "blocks.1": 1, "blocks.2.act": 1, "blocks.2.up": 0}.items():
        run("report", tmp_path / "dump", "--require", module, status=status)


def test_models_of_one_class_share_the_recompile_limit(tmp_path, python):
    script = """
class Numbered(nn.Module):
    def __init__(self, number):
        super().__init__()
        self.number = number
    def forward(self, x):
        return x + self.number

for each in [torch.compile(Numbered(n), backend="eager") for n in range(12)]:
    each(x)
"""
    (found,) = captured(tmp_path, python, script)[1]["recompiles"]
    assert (found["name"], found["count"], found["gave_up"]) == ("Numbered.forward", 8, True)
    assert [each["input"] for each in found["causes"]] == ["self.number"]


def test_other_weights_are_the_cause_and_not_the_input_that_shows_it(tmp_path, python):
    script = """
stages = nn.Sequential(Block(), Block())
stages[1].up = nn.Linear(1, 1)
for stage in stages:
    stage.compile(backend="eager")
stages[0](x), stages[1](x[:, :1])
"""
    (found,) = captured(tmp_path, python, script)[1]["recompiles"]
    assert ["weights differ" in each["detail"] for each in found["causes"]] == [True]


def test_a_hidden_error_of_the_backend_is_no_break_and_passes_no_gate(tmp_path, python):
    script = """
def backend(graph, inputs):
    raise RuntimeError("no tanh here")

torch._dynamo.config.suppress_errors = True
torch.compile(net, backend=backend)(x)
"""
    _, report = captured(tmp_path, python, script)
    assert (report["breaks"], report["failure"], report["verdict"]) == ([], None, "not_accelerated")
    assert "no tanh here" in run("report", tmp_path / "dump", "--max-breaks", 0, status=1).stderr


@pytest.mark.parametrize("options", [(), ("--no-hook",)])
def test_a_later_recompile_is_not_one_more_graph_of_the_step(tmp_path, python, options):
    script = """
from torch.utils.checkpoint import checkpoint

def checked(x):
    return x * x.sum().item()

optimizer = torch.optim.Adam(net.parameters())

@torch.compile(backend="eager")
def step():
    checkpoint(checked, net(x), use_reentrant=False).sum().backward()
    optimizer.step()

counts = []
for rate in (0.1, 0.2):
    optimizer.param_groups[0]["lr"] = rate
    step()
    counts.append(torch._dynamo.utils.counters["stats"]["unique_graphs"])
print(counts[0], counts[1] - counts[0])
"""
    done, report = captured(tmp_path, python, script, *options)
    assert " ".join(str(len(each["clusters"])) for each in report["graphs"]) == done.stdout.strip()
    assert "Tensor.item()" in next(e["reason"] for e in report["breaks"] if ".item()" in e["code"])


def test_a_profile_times_the_graphs_of_any_backend(tmp_path, python):
    script = "compiled = torch.compile(net, backend='eager')\nfor _ in range(4):\n    compiled(x)"
    _, report = captured(tmp_path, python, script, "--profile")
    assert report["graphs"][0]["clusters"][0]["time_us"] > 0
    assert (report["graphs"][0]["timing"]["steady_runs"], report["warnings"]) == (3, [])


def test_a_decorator_is_no_module(tmp_path, python):
    script = """
def logged(method):
    def wrapper(*args):
        return method(*args)
    return wrapper

class Decorated(Block):
    @logged
    @logged
    def forward(self, x):
        x = self.up(x)
        print("here")
        return x.sin()

decorated = Decorated()
torch.compile(lambda x: decorated(x.cos()), backend="eager")(x)
"""
    (found,) = captured(tmp_path, python, script, "--no-hook")[1]["breaks"]
    assert "wrapper" not in str(found["layers"])


def test_a_break_under_a_sequential_leaves_it_eager(tmp_path, python):
    script = """
def note(module, inputs, output):
    if IS_NOTING:
        output.std().item()

model = nn.Sequential(nn.Linear(4, 4), nn.ReLU(), nn.Linear(4, 4), nn.ReLU(), nn.Linear(4, 2))
for layer in model[::2]:
    layer.register_forward_hook(note)
compiled = torch.compile(model, backend="eager")
for _ in range(3):
    compiled(x)
print(torch._dynamo.utils.counters["stats"]["unique_graphs"])
"""
    _, report = captured(tmp_path / "with", python, "IS_NOTING = True" + script)
    without, _ = captured(tmp_path / "without", python, "IS_NOTING = False" + script)
    text = run("report", tmp_path / "with" / "dump", "--all").stdout
    assert without.stdout.splitlines()[0] == "1"
    assert "leaves all of Sequential.forward eager; without it, Sequential.forward should be 1 graph" in text
    # The hook is compiled twice, and both graphs come to serve the first two layers.
    assert "Ops: 3 linear, 3 std" in text
    assert "keep requires_grad" not in text
    assert "may run eagerly, because of the break at" in error_of(
        "why", tmp_path / "with" / "dump", "model.3"
    )


def test_models_side_by_side_go_by_their_variables(tmp_path, python):
    script = """
teacher, student = Block(), Block()
torch.compile(lambda x: student(x) - teacher(x), backend="eager")(x)
"""
    for options in ((), ("--no-hook",)):
        _, report = captured(folder := tmp_path / str(len(options)), python, script, *options)
        layers = {each["name"] for each in report["graphs"][0]["layers"]}
        assert {"teacher.up", "student.up"} <= layers
        missing = run("report", folder / "dump", "--require", "student", "--require", "tutor", status=1)
        assert "--require student" not in missing.stderr
        assert ("--require tutor: unknown" in missing.stderr) == bool(options)


def test_a_graph_that_its_backend_refused_is_not_counted(tmp_path, python):
    script = """
def backend(graph, inputs):
    if "cumsum" in graph.code:
        raise NotImplementedError("cumsum")
    return graph.forward

def shifted(x):
    return x.relu() + 1

torch._dynamo.config.suppress_errors = True
torch.compile(lambda x: shifted(x).cumsum(0), backend=backend)(x)
"""
    captured(tmp_path, python, script)
    text = run("report", tmp_path / "dump").stdout
    assert "is 1 graph in all, with 2 ops" in text and "run without suppressing errors" in text


def test_two_breaks_on_a_line_of_another_function_reach_diff(tmp_path, python):
    script = """
def logged(x):
    x = x.sin()
    if IS_LOGGING:
        print(x.mean().item())
    return x.cos()

compiled = torch.compile(logged, backend="eager")
for step in range(3):
    compiled(x + step)
torch.compile(net, backend="eager")(x)
"""
    captured(tmp_path / "old", python, "IS_LOGGING = False" + script)
    _, report = captured(tmp_path / "new", python, "IS_LOGGING = True" + script)
    (found,) = report["breaks"]
    assert "Tensor.item()" in found["reason"] and "builtin" in found["reason"]
    assert "1 break came" in run("diff", tmp_path / "old" / "dump", tmp_path / "new" / "dump").stdout
    assert "Nothing was compiled" not in run("report", tmp_path / "new" / "dump", "--all").stdout


def test_dynamic_shapes_are_not_advised_where_they_are_on(tmp_path, python):
    script = """
compiled = torch.compile(net, backend="eager", dynamic=True)
for rows in (4, 6):
    batch = torch.ones(rows, 4)
    if IS_MARKED:
        torch._dynamo.mark_dynamic(batch, 0)
    compiled(batch)
print(torch._dynamo.utils.counters["stats"]["unique_graphs"])
"""
    tied, _ = captured(tmp_path / "tied", python, "IS_MARKED = False" + script)
    marked, _ = captured(tmp_path / "marked", python, "IS_MARKED = True" + script)
    assert [each.stdout.splitlines()[0] for each in (tied, marked)] == ["2", "1"]
    text = run("report", tmp_path / "tied" / "dump", "--all").stdout
    assert "mark_dynamic" in text and "dynamic=True" not in text


def test_a_size_of_one_is_expected_to_recompile_and_diff_counts_every_compilation(tmp_path, python):
    script = (
        "compiled = torch.compile(net, backend='eager')\nfor rows in ROWS:\n    compiled(torch.ones(rows, 4))"
    )
    _, report = captured(tmp_path / "old", python, "ROWS = 5, 1\n" + script)
    captured(tmp_path / "new", python, "ROWS = 5, 5\n" + script)
    text = run("report", tmp_path / "old" / "dump", "--all").stdout
    assert "a size of 0 or 1 always gets a graph of its own" in text and "pad" not in text
    costs = answer("diff", tmp_path / "old" / "dump", tmp_path / "new" / "dump")["costs"]
    (both,) = report["recompiles"]
    assert costs["compile_ms"][0] == pytest.approx(both["time_ms"], abs=1)


def test_a_module_that_waits_for_a_break_keeps_its_name(tmp_path, python):
    script = """
class Loud(Block):
    def forward(self, x):
        print("here")
        return self.up(x)

class Outer(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.out = Loud(), nn.Linear(4, 2)
    def forward(self, x):
        return self.out(self.body(x))

torch.compile(Outer(), backend="eager")(x)
"""
    _, report = captured(tmp_path, python, script, "--no-hook")
    names = {each["name"] for each in report["graphs"][0]["layers"]}
    assert names in ({"out", "body.up"}, {"out", "(Loud).up"})


def test_a_weight_that_is_passed_to_a_module_stays_its_owners(tmp_path, python):
    script = """
class Queries(Block):
    def __init__(self):
        super().__init__()
        self.queries, self.places = nn.Parameter(torch.ones(4)), nn.Parameter(torch.ones(4))
    def forward(self, x):
        return x + self.up(self.queries) + self.act(self.places)

torch.compile(Queries(), backend="eager")(x)
"""
    captured(tmp_path, python, script)
    for name in ("queries", "places"):
        assert run("why", tmp_path / "dump", name).stdout.startswith(f"{name} (weight)")


def test_calls_before_a_reset_are_counted(tmp_path, python):
    script = """
for count in (3, 5, 2):
    torch._dynamo.reset()
    compiled = torch.compile(net, backend="eager")
    for _ in range(count):
        compiled(x)
"""
    _, report = captured(tmp_path, python, script)
    assert [each["calls"] for graph in report["graphs"] for each in graph["clusters"]] == [3, 5, 2]
