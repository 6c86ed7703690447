from ngtf_viewer.capture.quiet import DebugFilter, DebugLines
from tests.support import CNN


def filter_of(switches=None, quiet=False, level=0):
    return DebugFilter(DebugLines(switches or {}, quiet, lambda: level))


def test_a_bridges_log_leaves_only_warnings():
    shown = filter_of(quiet=True).shown((CNN / "log.txt").read_bytes())
    assert [line for line in shown.splitlines() if line and not (b"WARNING" in line or b": W " in line)] == []


def test_the_users_lines_are_shown_wherever_they_fall():
    stream = filter_of(quiet=True)
    assert stream.shown(b"I0000 00:00:1.9 22 pa") == b""
    assert stream.shown(b"ss.cc:13] clusters:\n  step 1\n\n") == b"  step 1\n\n"
    assert stream.shown(b"\r 1/5I0000 00:00:1.9 22 pass.cc:13] fuel\n") == b"\r 1/5"
    for own in (b"Name? ", b"\n", b"I1225 12:00:00.1 22 train.py:3] loss\n", b"12"):
        assert stream.shown(own) + stream.rest() == own


def test_by_default_only_the_lines_that_we_switched_on_are_hidden(monkeypatch):
    monkeypatch.setenv("TF_CPP_VMODULE", "xla_compiler=2")
    stream = filter_of({"TF_CPP_VMODULE": "xla_compiler=2,device_compiler=2"})
    ours = [
        b"I0000 00:00:1.9 22 device_compiler.h:13] num_inputs=1\n",
        b"2022-01-01 12:00:00.1: I tensorflow/core/util/dump_graph.cc:106] Dumped Graph to a\n",
        b"2022-01-01 12:00:00.1: I /src/ngraph_bridge/ngraph_builder.cc:9] Constructing op a\n",
        b"NGTF_SUMMARY: Number of nodes in the graph: 3\n",
    ]
    theirs = [
        b"I0000 00:00:1.9 22 xla_compiler.cc:825] XlaCompiler::CompileFunction\n",
        b"I0000 00:00:1.9 22 device_compiler.h:208] Compiled cluster using XLA!\n",
        b"W0000 00:00:1.9 22 device_compiler.h:13] careful\n",
        b"WARNING:jax._src.dispatch:Finished XLA compilation of jit(f) in 0.25 sec\n",
    ]
    assert stream.shown(b"".join(ours + theirs)) == b"".join(theirs)


def test_the_scripts_own_log_level_holds():
    lines = [b"%s0000 00:00:1.9 22 any.cc:1] text\n" % severity for severity in (b"I", b"W", b"E")]
    assert filter_of(level=2).shown(b"".join(lines)) == lines[2]
