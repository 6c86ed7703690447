import signal
import subprocess
import sys

from tests.support import CNN, answer, error_of

CAPTURE = [sys.executable, "-m", "ngtf_viewer", "capture", "-o", "dump"]
# Stands in for the bridge, which needs Python 3.6: it writes a real dump where the bridge would.
REPLAY = """
import os, pathlib, shutil, sys
assert os.environ["NGRAPH_TF_DUMP_GRAPHS"] == "1" and os.environ["TF_CPP_MIN_LOG_LEVEL"] == "0"
print(open("relative.txt").read(), os.environ.get("NGRAPH_TF_DISABLE"), file=sys.stderr)
for file in pathlib.Path(sys.argv[1]).glob("*_[0-9]*"):
    shutil.copy(file, ".")
print(open(sys.argv[1] + "/log.txt").read())
open("weights.out", "w").close()
sys.exit(7)
"""


def capture(folder, *arguments):
    return subprocess.run(
        [*CAPTURE, *arguments], cwd=folder, capture_output=True, text=True, stdin=subprocess.DEVNULL
    )


def test_the_dump_is_gathered_and_older_files_are_untouched(tmp_path):
    (tmp_path / "relative.txt").write_text("found")
    (tmp_path / "marked_0001.pbtxt").write_text("older")
    result = capture(tmp_path, "--", sys.executable, "-c", REPLAY, CNN)
    assert result.returncode == 7
    assert "found None" in result.stderr and "found None" in (tmp_path / "dump/log.txt").read_text()
    assert "NGTF_SUMMARY" in result.stdout and "Partly accelerated" in result.stdout
    assert {path.name for path in tmp_path.iterdir()} == {
        "relative.txt",
        "marked_0001.pbtxt",
        "weights.out",
        "dump",
    }
    assert (tmp_path / "marked_0001.pbtxt").read_text() == "older"
    assert answer("report", tmp_path / "dump") == answer("report", CNN)


def test_disable_switches_the_bridge_off(tmp_path):
    result = capture(
        tmp_path, "--disable", sys.executable, "-c", "import os; print(os.environ['NGRAPH_TF_DISABLE'])"
    )
    assert (result.returncode, (tmp_path / "dump/log.txt").read_text()) == (0, "1\n")


def test_ctrl_c_reaches_the_command(tmp_path):
    code = (
        "import time\ntry: print('ready'); time.sleep(60)\nexcept KeyboardInterrupt: print('caught'); exit(5)"
    )
    command = [*CAPTURE, sys.executable, "-c", code]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        child.send_signal(signal.SIGINT)
        assert child.wait(30) == 5
    assert "caught" in (tmp_path / "dump/log.txt").read_text()


def test_refusals(copy_of):
    assert "no such program" in error_of("capture", "no-such-program")
    assert "choose from xla, openvino, ngraph" in error_of("capture", "--producer", "mxnet", sys.executable)
    assert "already holds a dump" in error_of("capture", "-o", copy_of(CNN), sys.executable)
