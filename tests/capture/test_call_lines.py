"""The lines of each call are counted, and the log still reads the same."""

import sys
from dataclasses import replace

import pytest

from ngtf_viewer.capture.call_lines import CallLines
from ngtf_viewer.files.source import from_bytes
from ngtf_viewer.loaders.xla.log import read_log
from tests.capture.support import capture

NEW = "I0000 00:00:17.{time:06} {thread:7} {file}:51] {text}\n"
OLD = "2024-01-02 03:04:05.{time:06}: I tensorflow/compiler/jit/{file}:51] {text}\n"
PROFILER = "device_compilation_profiler.cc"
RUNTIME = "process_function_library_runtime.cc"


def run_log(steps, style=NEW):
    """Cluster 0 recompiles late, XLA has given up on cluster 1, and cluster 2 fails in the end."""
    lines = []

    def log(text, file="device_compiler.h"):
        lines.append(style.format(time=len(lines), thread=7 + step % 2, file=file, text=text))

    def call(name, count):
        log("num_inputs=4")
        log(f"Compilation cache entry hit: 2 signature: {name} with request count {count}")

    for step in range(1, steps + 1):
        call("cluster_0", step)
        if step in (1, steps - 300):
            call("cluster_0", 1)
            log("Compiled cluster_0 1 times, compile time: 5000 us", PROFILER)
        call("cluster_1", step)
        log("Not compiling cluster cluster_1 because it is megamorphic.", PROFILER)
        log("Not compiling for signature: cluster_1")
        log(f"Compilation of XLA executable time: {step % 17} us (#called: {step})")
        log("Running component function on device CPU:0 from cluster_1 with handle 12", RUNTIME)
        call("cluster_2", step)
        if step % 250 == 0:
            lines.append(f"step {step}\n")
    log("Compilation failed: no kernel.  Falling back to TF function call.", "xla_ops.cc")
    return "".join(lines).encode()


def folded(text, size):
    calls = CallLines()
    return b"".join(calls.fold(text[at : at + size]) for at in range(0, len(text), size)) + calls.finish()


def facts(text):
    return replace(read_log(from_bytes("log.txt", text)), source=None)


@pytest.mark.parametrize("style", [NEW, OLD])
@pytest.mark.parametrize("size", [61, 4095])
def test_a_folded_log_says_the_same(style, size):
    whole = run_log(1000, style)
    short = folded(whole, size)
    assert len(short) < len(whole) / 10
    assert facts(short) == facts(whole)
    first, second, third = facts(short).functions.values()
    assert (first.calls, len(first.compilations), second.host_calls, third.error) == (
        1002,
        2,
        1000,
        "no kernel",
    )
    assert [each for each in short.splitlines() if each.startswith(b"step")] == [
        b"step %d" % step for step in (250, 500, 750, 1000)
    ]


def test_the_log_stops_growing():
    assert len(folded(run_log(4000), 4095)) < 1.2 * len(folded(run_log(1000), 4095))


def test_a_prompt_among_calls_is_held_only_until_the_stream_is_idle():
    calls, line = CallLines(), run_log(1).splitlines(keepends=True)[0]
    assert calls.fold(line + b"Go on? ") == line
    assert calls.fold(b"") == b"Go on? "


@pytest.mark.parametrize("is_users_own", [False, True])
def test_capture_folds_only_the_lines_that_it_asked_for(tmp_path, monkeypatch, is_users_own):
    monkeypatch.setenv("TF_CPP_VMODULE", "device_compiler=2" if is_users_own else "")
    whole = run_log(3000).rpartition(b"I0000")[0]
    (tmp_path / "whole").write_bytes(whole)
    done = capture(tmp_path, "--", sys.executable, "-c", "open(2, 'wb').write(open('whole', 'rb').read())")
    logged = (tmp_path / "dump/log.txt").read_bytes()
    assert logged == whole if is_users_own else len(logged) < len(whole) / 4
    assert facts(logged) == facts(whole)
    assert "step 3000\n" in done.stderr and "such lines" not in done.stderr
