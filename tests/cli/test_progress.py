import os
import pty
import subprocess
import sys

from ngtf_viewer import progress
from tests.support import CNN


def test_a_terminal_is_told_of_work_that_takes_long(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    terminal, stderr = pty.openpty()
    command = [sys.executable, "-m", "ngtf_viewer", "report", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=stderr) as child:
        os.close(stderr)
        # It waits for its input for as long as we wait for its word.
        shown = b""
        while b"Working" not in shown:
            shown += os.read(terminal, 1024)
        assert child.communicate((CNN / "network.pb").read_bytes())[0].startswith(b"35 nodes")
    os.close(terminal)


def test_nested_loops_say_how_far_they_are():
    progress.announce("Outlining")
    seen = [
        progress.current() for _ in progress.counted("ab", "graph") for _ in progress.counted("xyz", "pass")
    ]
    assert seen[4] == "Outlining (graph 2 of 2, pass 2 of 3)"
    assert progress.current() == "Outlining"
