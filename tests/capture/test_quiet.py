from ngtf_viewer.capture.quiet import DebugFilter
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
