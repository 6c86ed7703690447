import subprocess
import sys

import pytest

from ngtf_viewer.files.source import from_bytes
from ngtf_viewer.loaders.failure_log import failure_in
from tests.support import CNN, NGRAPH, answer, run

WORK = "I0000 00:00:1.9 22 mark_for_compilation_pass.cc:1335] Starting fuel: infinity\n"
NOISE = "2026-01-01 05:39:40.800474: I ngraph_backend_manager.cc:86] Deleted Backend CPU\n"
COMPILE_ERROR = """\
W0000 00:00:1.9 22 op_kernel.cc:1934] OP_REQUIRES failed at xla_ops.cc:602 : INVALID_ARGUMENT: No AsString
The op is created at:
File "user/caught.py", line 3, in f
\ttf2xla conversion failed while converting f
=== Source Location Trace: ===
tensorflow/compiler/tf2xla/xla_compiler.cc:1401

"""
TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 2, in <module>\nValueError: bad\n'
HANDLED = "import traceback\ndef f():\n try: 1/0\n except Exception: traceback.print_exc()\nf()\n"
IGNORED = "class A:\n def __del__(self): 1/0\na = A()\n"


def ending(text):
    return failure_in([from_bytes("log.txt", text.encode())])


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("print('step 1')\nassert False", ("AssertionError", "model.py:2")),
        ("raise KeyboardInterrupt", ("KeyboardInterrupt", "model.py:1")),
        ("class Stop(Exception): pass\nraise Stop('now')", ("Stop: now", "model.py:2")),
        ("try: 1/0\nexcept Exception: raise KeyError(1)", ("KeyError: 1", "model.py:2")),
        ("import ipaddress\ndef f():\n ipaddress.v4_int_to_packed(-1)\nf()", ("ValueError", "model.py:3")),
        (IGNORED + "assert False", ("AssertionError", "model.py:4")),
        (HANDLED + "assert False", ("AssertionError", "model.py:6")),
        (HANDLED + "print('finished')", None),
        (IGNORED, None),
        ("import threading\nthreading.Thread(target=lambda: 1/0).start()", None),
    ],
)
def test_the_log_agrees_with_pythons_exit_status(tmp_path, code, expected):
    (tmp_path / "model.py").write_text(code)
    result = subprocess.run(
        [sys.executable, "-m", "model"], cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    failure = ending(result.stdout.decode() + NOISE)
    assert bool(failure) == bool(result.returncode) == bool(expected)
    assert not failure or (failure.message.startswith(expected[0]) and failure.source == expected[1])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("F0000 00:00:1.9 22 a.cc:3] Check failed: n > 0\nAborted (core dumped)\n", "Check failed: n > 0"),
        ("2026-01-01 05:39:40.8: F a.cc:3] Non-OK-status: Run()\n", "Non-OK-status: Run()"),
        ("terminate called after 'E'\n  what():  no\nAborted\n", "terminate called after 'E': no"),
        ("Fatal Python error: Aborted\n\nCurrent thread 0x1:\n", "Fatal Python error: Aborted"),
        (
            "run.sh: line 3:  71 Segmentation fault      (core dumped) python\n",
            "Segmentation fault (core dumped)",
        ),
        (COMPILE_ERROR + WORK + TRACEBACK, "ValueError: bad"),
        (COMPILE_ERROR + TRACEBACK, "ValueError: bad"),
        (TRACEBACK + "step 1\n" + NOISE + "Segmentation fault\n", "ValueError: bad"),
        (TRACEBACK + WORK + "Aborted\n", "Aborted"),
        ("".join(f"[1,0]<stderr>:{line}\n" for line in TRACEBACK.splitlines()), "ValueError: bad"),
        (COMPILE_ERROR + WORK, None),
        (COMPILE_ERROR + "finished OK\n", None),
        (TRACEBACK + WORK, None),
        ("Aborted 3 of 5 trials\nKilled the worker\n", None),
    ],
)
def test_only_the_fatal_error_is_blamed(text, message):
    failure = ending(WORK + text)
    assert (failure and failure.message) == message


def test_no_cut_after_a_compilers_error_looks_healthy():
    bridge = (NGRAPH / "fails/log.txt").read_text()
    for log in (bridge[bridge.index("OP_REQUIRES") - 80 :], COMPILE_ERROR + TRACEBACK):
        start = log.index("\n", log.index("OP_REQUIRES"))
        assert [cut for cut in range(start, len(log), 3) if not ending(log[:cut])] == []


def test_the_users_line_is_named():
    assert answer("report", NGRAPH / "fails")["failure"]["source"] == "run_TF_network.py:23"


def test_an_earlier_run_and_stray_notes_are_no_failure(copy_of):
    dump, failed = copy_of(CNN), (NGRAPH / "fails/log.txt").read_text()
    log = (dump / "log.txt").read_text()
    (dump / "log.txt").write_text(failed + log)
    assert answer("report", dump)["failure"] is None
    (dump / "log.txt").unlink()
    (dump / "notes.txt").write_text(TRACEBACK)
    assert answer("report", dump)["failure"] is None


def test_after_a_caught_error_a_terse_log_does_not_show_what_ran(copy_of):
    dump = copy_of(NGRAPH / "fails")
    before = (dump / "log.txt").read_text().partition("Traceback")[0]
    kept = [line for line in before.splitlines() if ": I " not in line]
    (dump / "log.txt").write_text("\n".join([*kept, "finished\n"]))
    headline = run("report", dump).stdout.splitlines()[0]
    assert "clustered" in headline and "does not show what ran" in headline
