from ngtf_viewer.capture.quiet import DebugFilter, xla_lines
from tests.support import CNN


def test_a_bridges_log_leaves_only_warnings():
    shown = DebugFilter().shown((CNN / "log.txt").read_bytes())
    assert [line for line in shown.splitlines() if line and not (b"WARNING" in line or b": W " in line)] == []


def test_the_users_lines_are_shown_as_they_come():
    stream = DebugFilter()
    assert stream.shown(b"I0000 00:00:1.9 22 pa") == b""
    assert stream.shown(b"ss.cc:13] clusters:\n  cluster_0\n") == b""
    for own in (b"  step 1\n", b"Name? ", b"\n", b"I1225 12:00:00.1 22 train.py:3] loss\n", b"\r 1/5"):
        assert stream.shown(own) == own
    assert (stream.shown(b"\n12"), stream.shown(b"")) == (b"\n", b"12")


def test_by_default_only_the_lines_that_we_switched_on_are_hidden(monkeypatch):
    monkeypatch.setenv("TF_CPP_VMODULE", "xla_compiler=2")
    hidden = xla_lines({"TF_CPP_VMODULE": "xla_compiler=2,device_compiler=2"})
    ours = [
        b"I0000 00:00:1.9 22 device_compiler.h:13] num_inputs=1\n",
        b"2022-01-01 12:00:00.1: I tensorflow/core/util/dump_graph.cc:106] Dumped Graph to a\n",
        b"WARNING:jax._src.dispatch:Finished XLA compilation of jit(f) in 0.25 sec\n",
    ]
    theirs = [
        b"I0000 00:00:1.9 22 xla_compiler.cc:825] XlaCompiler::CompileFunction\n",
        b"W0000 00:00:1.9 22 device_compiler.h:13] careful\n",
        b"Compiling the model\n",
    ]
    assert DebugFilter(hidden).shown(b"".join(ours + theirs)) == b"".join(theirs)
