"""The arguments that only a graph after a break reads."""

import pytest

from ngtf_viewer.api.inputs import open_dump
from ngtf_viewer.formats.torch.bytecode import assigned_before_break
from ngtf_viewer.model import Role
from tests.torch_support import trace_of, written


@pytest.mark.parametrize(("name", "inputs"), [("labels", ["tokens", "labels"]), ("x", ["tokens"])])
def test_a_variable_that_nothing_assigned_is_an_input(tmp_path, name, inputs):
    """The model's last graph reads `name` in place of the result of the call that broke. It assigns `x`."""
    trace = trace_of("train").replace(b"L['___stack0']", f"L['{name}']".encode())
    graph = open_dump(written(tmp_path, trace.replace(b"_stack0_", f"_{name}_".encode()))).findings().graph
    assert [node.name for node in graph if node.role is Role.INPUT] == inputs
    assert all(graph.consumers()[node.name] for node in graph if node.op == "graph break")


RESUMED = """
  7           STORE_FAST               5 (__is_tracing_resume_prologue)
              JUMP_FORWARD            11 (to L2)
      L1:     STORE_FAST_STORE_FAST   18 (a, b)
              STORE_FAST_LOAD_FAST    52 (c, labels)
      L2:     STORE_FAST               6 (later)
"""


def test_only_stores_that_may_have_run_count():
    assert assigned_before_break(RESUMED) == {"a", "b", "c"}
    assert assigned_before_break(RESUMED + "  JUMP_BACKWARD 9 (to L1)") == {"a", "b", "c", "later"}
    assert assigned_before_break(RESUMED.replace("L2:", "")) is None
