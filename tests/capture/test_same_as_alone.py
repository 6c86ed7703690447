"""Each command runs alone and under `capture`. What it does alone is the expected value."""

import fcntl
import json
import os
import re
import shutil
import signal
import struct
import subprocess
import sys
import termios
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.capture.support import CAPTURE
from tests.support import SAMPLES, answer

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs bash and Linux's terminals")

# The report, or the reason for none, is all that `capture` may add.
OUR_WORDS = re.compile(
    rb"((Fully accelerated|Graph \d+: |\d+ fused nodes)(?s:.*?)|\r?\n)"
    rb"The dump and the log are in .*\n(warning: .*\n)*"
)
STAMP = re.compile(rb"(?m)^I\d{4} [\d:.]+ +\d+")
JIT = "import jax, numpy\nprint(jax.jit(lambda x: x * x + 1)(numpy.ones(2, 'f')))\n"
SESSION = "import onnxruntime\ndef session(): return onnxruntime.InferenceSession('model.onnx')\n"


class Case(NamedTuple):
    """`shell` has RUN where `capture` goes. The dump folder is `results`."""

    script: str = ""
    shell: str = "RUN python script.py"


CASES = {
    "files named like XLA's": Case(
        JIT
        + """import os
for name in "module_0001.ckpt", "lightning_module_2026.12.29", "xla", "ir":
    os.makedirs(f"results/{name}"), open(f"results/{name}/weights.o", "w").write(name)
for name in "module_0002.best.o", "module_0003.txt", "mark_for_compilation.txt", "log.txt":
    open(f"results/{name}", "w").write(name)"""
    ),
    "files named like a bridge's": Case(
        """import os
print(open("marked_0001.pbtxt").read())
os.mkdir("graph_kernel_dump")
for name in "marked_0001.pbtxt", "clustered_0002.pbtxt", "graph_kernel_dump/mine":
    open(name, "w").write("new")""",
        "echo older | tee marked_0001.pbtxt > tracked_0001.dot; RUN python script.py",
    ),
    "a script that clears its output folder": Case(
        "import os, shutil\nprint('first')\nshutil.rmtree('results', True), os.mkdir('results')\n" + JIT
    ),
    "other threads and processes while sessions are made": Case(
        SESSION
        + """import os, subprocess, threading
def make():
    for n in range(40):
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("distinct", str(n))
        onnxruntime.InferenceSession("model.onnx", options)
(thread := threading.Thread(target=make)).start()
for n in range(100):
    os.write(2, b"  indented %d\\n" % n)
    subprocess.run(["sh", "-c", f"sleep 0.002; echo child {n} >&2"])
thread.join()"""
    ),
    "the script's own jax_log_compiles": Case(
        "import jax\njax.config.update('jax_log_compiles', True)\n" + JIT,
        "RUN python script.py 2> err; grep -c 'Finished XLA compilation' err; rm err",
    ),
    "caplog": Case(
        f"def test_quiet(caplog, capfd):\n    exec({JIT!r})\n"
        "    assert not caplog.records and not capfd.readouterr().err",
        "RUN python -m pytest -q -p no:cacheprovider script.py | grep -o '1 [a-z]*'",
    ),
    "a script that silences TensorFlow's log": Case(
        "import os\nos.environ['TF_CPP_MIN_LOG_LEVEL'] = '3'\n" + JIT
    ),
    "a script that silences it by default": Case(
        "import os\nos.environ.setdefault('TF_CPP_MIN_LOG_LEVEL', '3')\n"
        "os.environ['TF_ENABLE_ONEDNN_OPTS'] = '1'\nimport tensorflow as tf\n"
        "print(tf.function(tf.sin, jit_compile=True)(tf.ones(2)))"
    ),
    "data into a file": Case(JIT, "RUN python script.py > out.json"),
    "a writer that seeks": Case(
        "import numpy, sys\nnumpy.save(sys.stdout.buffer, numpy.arange(9))", "RUN python script.py > out.npy"
    ),
    "binary data through a pipe": Case(
        "import random, sys\n"
        "sys.stdout.buffer.write(random.Random(0).randbytes(10**6) + b'\\nOP_placement:')",
        "RUN python script.py | cksum",
    ),
    "both streams in one file": Case(
        "import os\nfor n in range(500): os.write(1 + n % 2, b'%d\\n' % n)\n"
        "print('buffered'), os.write(2, b'x\\n')",
        "RUN python script.py 2>&1",
    ),
    "input": Case(shell="seq 5 | { RUN sh -c 'read a; echo $a'; cat; }"),
    "open descriptors": Case(
        shell="RUN cat <(echo one) /dev/fd/7 7< <(echo two); RUN2 sh -c 'echo 3 >&3' 3> out"
    ),
    "closed streams": Case(shell="RUN sh -c 'echo a || echo closed >&2' >&- <&-"),
    "a background job": Case(shell="RUN sh -c '(sleep 3; echo late; echo late >&2; touch done) &'"),
    "an endless command into head": Case(shell="RUN yes | head -1; echo ${PIPESTATUS[0]}"),
    "the program's own name": Case(shell="RUN ls missing"),
    "a script without a #! line": Case("echo $1", "chmod +x script.py; RUN ./script.py word"),
    "an exit status": Case("exit(42)"),
    "death by a signal": Case("import os\nos.kill(os.getpid(), 15)", "exec RUN python script.py"),
    "an ignored signal": Case(
        "import os\nos.kill(os.getpid(), 1)\nprint('alive')", "nohup RUN python script.py"
    ),
    "two at once": Case(
        "import os, sys, time\nopen(sys.argv[1], 'w')\n"
        "for _ in range(2000): os.path.exists(sys.argv[2]) and exit(); time.sleep(0.01)\nexit(1)",
        "RUN python script.py a b 2>/dev/null & RUN2 python script.py b a; echo $?; wait $!",
    ),
    "a log that cannot be written": Case(
        "for n in range(20000): print(n)",
        "ulimit -f 8; RUN python script.py | tail -1; echo ${PIPESTATUS[0]}; RUN2 true",
    ),
}


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in ("PYTHONUNBUFFERED", "TF_CPP_MIN_LOG_LEVEL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


def prepared(folder, case, is_captured):
    """Return the command that runs a case in a new folder."""
    folder.mkdir()
    (folder / "script.py").write_text(case.script)
    shutil.copy(SAMPLES / "onnxruntime/cpu/model.onnx", folder)
    prefix = " ".join(CAPTURE[:-1]) + r" results\1 --" if is_captured else ""
    return ["bash", "-c", re.sub(r"RUN(\d?)", prefix, case.shell)]


def files_left(folder):
    """Every file's content, apart from those that a record lists as the dump's."""
    ours = set()
    for record in folder.glob("*/ngtf_capture.json"):
        ours |= {record, *(record.parent / name for name in json.loads(record.read_text())["files"])}
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and path not in ours
    }


def _marked(name):
    is_live = re.search("import (jax|tensorflow|onnxruntime)", CASES[name].script)
    return pytest.param(name, marks=[pytest.mark.live] if is_live else [])


@pytest.mark.parametrize("name", list(map(_marked, CASES)))
def test_output_status_and_files(tmp_path, name):
    def outcome(folder, is_captured):
        command = prepared(folder, CASES[name], is_captured)
        done = subprocess.run(command, cwd=folder, capture_output=True, stdin=subprocess.DEVNULL, timeout=120)
        stdout = OUR_WORDS.sub(b"", done.stdout) if "2>&1" in CASES[name].shell else done.stdout
        assert b"killed" not in done.stderr
        return done.returncode, stdout, STAMP.sub(b"", OUR_WORDS.sub(b"", done.stderr)), files_left(folder)

    alone = outcome(tmp_path / "alone", False)
    assert outcome(tmp_path / "captured", True) == alone
    if "threads" in name:
        assert (
            alone[2].count(b"\n") == 200 and alone[2] == (tmp_path / "captured/results/log.txt").read_bytes()
        )
    if "XLA's" in name or "clears" in name:
        assert answer("report", tmp_path / "captured/results")["verdict"] == "fully_accelerated"
    if "log that" in name:
        assert "could not be written" in (tmp_path / "captured/results/ngtf_capture.json").read_text()


SIGNAL_SCRIPT = """
import signal, sys, time
got = []
signal.signal(int(sys.argv[1]), lambda number, frame: got.append(number))
print("ready", flush=True)
while not got: time.sleep(0.01)
time.sleep(0.5)
print(got), exit(3)
"""


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("name", ["USR1", "USR2", "INT", "TERM", "HUP", "QUIT", "ALRM", "RTMIN"])
def test_a_signal_arrives_once(tmp_path, name, send):
    number = int(getattr(signal, f"SIG{name}"))

    def outcome(folder, is_captured):
        command = prepared(folder, Case(SIGNAL_SCRIPT, f"exec RUN python script.py {number}"), is_captured)
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, cwd=folder, start_new_session=True, **pipes) as child:
            child.stdout.readline()
            send(child.pid, number)
            return child.communicate(timeout=60)[0], child.returncode

    assert (
        outcome(tmp_path / "captured", True) == outcome(tmp_path / "alone", False) == (b"[%d]\n" % number, 3)
    )


# The script, and what to do on the terminal whenever it shows "?".
TERMINAL_CASES = {
    "size and progress": (
        "import os\n"
        "print([os.isatty(n) for n in (0, 1, 2)], os.get_terminal_size(), os.get_terminal_size(2))\n"
        "for n in range(3): os.write(2, b'\\r%d/3' % n), os.write(1, b'.')\nprint()",
        [],
    ),
    "a prompt": ("print(input('Name?').upper())", [b"ada\n"]),
    "a password": ("import getpass\nprint(len(getpass.getpass('Secret?')))", [b"abc\n"]),
    "Ctrl-C": (
        "import time\ntry: print('?', end='', flush=True), time.sleep(60)\n"
        "except KeyboardInterrupt: time.sleep(0.5), exit(5)",
        [b"\x03"],
    ),
    "single keys, set through stdout": (
        "import os, termios, tty\nold = termios.tcgetattr(1)\ntty.setcbreak(1), os.write(1, b'?')\n"
        "key = os.read(0, 1)\ntermios.tcsetattr(1, termios.TCSANOW, old), print(key)",
        [b"q"],
    ),
    "a resized window": (
        "import os, time\nprint('?', flush=True)\n"
        "while os.get_terminal_size().columns == 97: time.sleep(0.01)\nprint(os.get_terminal_size())",
        [(40, 120)],
    ),
}


@pytest.mark.parametrize("name", TERMINAL_CASES)
def test_on_a_terminal(tmp_path, name):
    script, actions = TERMINAL_CASES[name]

    def outcome(folder, is_captured):
        screen, device = os.openpty()
        fcntl.ioctl(screen, termios.TIOCSWINSZ, struct.pack("4H", 31, 97, 0, 0))
        command = [
            "setsid",
            "--ctty",
            *prepared(folder, Case(script, "exec RUN python script.py"), is_captured),
        ]
        shown, waiting = b"", list(actions)
        environment = {**os.environ, "NO_COLOR": "1"}
        with subprocess.Popen(
            command, cwd=folder, env=environment, stdin=device, stdout=device, stderr=device
        ) as child:
            os.close(device)
            with suppress(OSError):
                while data := os.read(screen, 4096):
                    shown += data
                    if b"?" in data and waiting and isinstance(action := waiting.pop(0), bytes):
                        os.write(screen, action)
                    elif b"?" in data and actions:
                        fcntl.ioctl(screen, termios.TIOCSWINSZ, struct.pack("4H", *actions[0], 0, 0))
        modes = termios.tcgetattr(screen)
        os.close(screen)
        return child.returncode, OUR_WORDS.sub(b"", shown), modes

    assert outcome(tmp_path / "captured", True) == outcome(tmp_path / "alone", False)
