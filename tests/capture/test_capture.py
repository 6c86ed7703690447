import json
import os
import signal
import subprocess
import sys

import pytest

from tests.capture.support import CAPTURE, capture
from tests.support import CNN, SAMPLES, answer, error_of

# Stands in for the bridge, which needs Python 3.6: it writes a real dump where the bridge would.
REPLAY = """
import os, pathlib, shutil, sys
assert os.environ["NGRAPH_TF_DUMP_GRAPHS"] == "1" and os.environ["TF_CPP_MIN_LOG_LEVEL"] == "0"
print(open("relative.txt").read(), os.environ.get("NGRAPH_TF_DISABLE"), file=sys.stderr)
for file in pathlib.Path(sys.argv[1]).glob("*_[0-9]*"):
    shutil.copy(file, ".")
print(open(sys.argv[1] + "/log.txt").read())
open("weights.out", "w").close()
"""


def test_the_dump_is_gathered_and_older_files_are_untouched(tmp_path):
    (tmp_path / "relative.txt").write_text("found")
    (tmp_path / "marked_0001.pbtxt").write_text("older")
    result = capture(tmp_path, "--", sys.executable, "-c", REPLAY, CNN)
    assert result.returncode == 0
    assert "found None" in result.stderr and "found None" in (tmp_path / "dump/log.txt").read_text()
    assert "NGTF_SUMMARY" in result.stdout and "Partly accelerated" in result.stderr
    assert {path.name for path in tmp_path.iterdir()} == {
        "relative.txt",
        "marked_0001.pbtxt",
        "weights.out",
        "dump",
    }
    assert (tmp_path / "marked_0001.pbtxt").read_text() == "older"
    assert answer("report", tmp_path / "dump")["graphs"] == answer("report", CNN)["graphs"]


def test_disable_switches_the_bridge_off(tmp_path):
    result = capture(
        tmp_path, "--disable", sys.executable, "-c", "import os; print(os.environ['NGRAPH_TF_DISABLE'])"
    )
    assert (result.returncode, (tmp_path / "dump/log.txt").read_text()) == (0, "1\n")


def test_ctrl_c_reaches_the_command(tmp_path):
    code = (
        "import time\ntry: print('ready', flush=True); time.sleep(60)\n"
        "except KeyboardInterrupt: print('caught'); exit(5)"
    )
    command = [*CAPTURE, sys.executable, "-c", code]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        # A shell starts its background jobs with Ctrl-C ignored, and children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as child:
        child.stdout.readline()
        child.send_signal(signal.SIGINT)
        assert child.wait(30) == 5
    assert "caught" in (tmp_path / "dump/log.txt").read_text()


def test_refusals(copy_of):
    assert "no such program" in error_of("capture", "no-such-program")
    assert "from pytorch, xla, openvino" in error_of("capture", "--producer", "mxnet", sys.executable)
    assert "already holds a dump" in error_of("capture", "-o", copy_of(CNN), sys.executable)


@pytest.mark.parametrize("old", ["xla", "openvino", "mindspore", "mxnet", "cases/grappler_folder"])
def test_any_producers_old_dump_is_refused(copy_of, old):
    folder = copy_of(SAMPLES / old)
    (folder / "log.txt").unlink(missing_ok=True)
    assert "already holds a dump" in error_of("capture", "-o", folder, sys.executable)


def test_the_record_holds_the_run_and_no_other_variable(tmp_path, monkeypatch):
    monkeypatch.setenv("PRIVATE_SETTING", "not for others")
    (tmp_path / "dump").mkdir()
    (tmp_path / "dump/network.pb").write_bytes((CNN / "network.pb").read_bytes())
    command = [sys.executable, "-c", "print('hello'); exit(7)"]
    assert capture(tmp_path, *command).returncode == 7
    text = (tmp_path / "dump/ngtf_capture.json").read_text()
    record = json.loads(text)
    assert (record["format"], record["command"], record["exit_status"]) == (1, command, 7)
    assert record["files"] == {"log.txt": 6} and record["switches"]["NGRAPH_TF_DUMP_GRAPHS"] == "1"
    assert "PRIVATE_SETTING" not in text and "PATH" not in record["switches"]


def test_quiet_keeps_debug_lines_in_the_log(tmp_path):
    lines = ["I0000 00:00:1.9 22 pass.cc:13] fuel", "W0000 00:00:1.9 22 pass.cc:14] careful", "mine"]
    result = capture(tmp_path, "--quiet", sys.executable, "-c", f"print(*{lines}, sep='\\n')")
    assert result.stdout.splitlines()[:2] == lines[1:]
    assert (tmp_path / "dump/log.txt").read_text().splitlines() == lines


def test_the_next_capture_restores_what_a_killed_one_overwrote(tmp_path):
    (tmp_path / "marked_0001.pbtxt").write_text("older")
    code = "import time\nprint('new', file=open('marked_0001.pbtxt', 'w')); print(flush=True); time.sleep(60)"
    command = [*CAPTURE[:-1], "killed", sys.executable, "-c", code]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        child.kill()
    assert "an earlier capture did not finish" in capture(tmp_path, sys.executable, "-c", "").stderr
    assert {path.name for path in tmp_path.iterdir()} == {"marked_0001.pbtxt", "killed", "dump"}
    assert (tmp_path / "marked_0001.pbtxt").read_text() == "older"
    assert (tmp_path / "killed/marked_0001.pbtxt").read_text() == "new\n"
    assert json.loads((tmp_path / "killed/ngtf_capture.json").read_text())["exit_status"] is None


@pytest.mark.live
def test_a_killed_captures_folder_shows_what_was_dumped_until_then(tmp_path):
    code = "import jax, os; jax.jit(lambda x: x * x + 1)(2.0); os.kill(os.getppid(), 9)"
    assert capture(tmp_path, sys.executable, "-c", code).returncode == -9
    report = answer("report", tmp_path / "dump")
    assert "was killed" in report["incomplete"][0] and report["graphs"][0]["clusters"][0]["compile_ms"]


def test_a_file_that_is_only_in_a_killed_captures_shelter_comes_back(tmp_path):
    (shelter := tmp_path / "set-aside-during-capture-x").mkdir()
    (shelter / ".note.json").write_text(json.dumps({"dump": str(tmp_path / "killed")}))
    (shelter / "marked_0001.pbtxt").write_text("older")
    capture(tmp_path, sys.executable, "-c", "")
    assert (tmp_path / "marked_0001.pbtxt").read_text() == "older" and not shelter.exists()


def test_a_scripts_own_file_stays_beside_a_bridge(tmp_path):
    (tmp_path / "relative.txt").touch()
    own = ["Function_99.timeline.json", "clustered_2026.pbtxt", "ovtf_cluster_55.xml"]
    capture(tmp_path, sys.executable, "-c", REPLAY + f"for name in {own}: open(name, 'w').write('mine')", CNN)
    assert sorted(path.name for path in tmp_path.glob("*_*")) == own
    assert answer("report", tmp_path / "dump")["verdict"] == "partly_accelerated"


def test_only_one_bridge_at_a_time_dumps_into_a_folder(tmp_path):
    (tmp_path / "ngraph_bridge.py").touch()
    code = "import os, ngraph_bridge; print(os.getenv('NGRAPH_TF_DUMP_GRAPHS'), flush=True); os.read(0, 1)"
    command = [*CAPTURE[:-1], "first", sys.executable, "-c", code]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as first:
        assert first.stdout.readline() == b"1\n"
        second = capture(tmp_path, sys.executable, "-c", code)
    assert (second.returncode, second.stdout) == (0, "None\n") and "another capture's bridge" in second.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_output_that_cannot_be_passed_on_is_an_error(tmp_path):
    with open("/dev/full", "w") as full:
        done = subprocess.run([*CAPTURE, "echo", "data"], cwd=tmp_path, stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 2 and b"No space left" in done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows a process's folder")
def test_a_dump_in_another_folder_is_gathered_or_named(tmp_path):
    (tmp_path / "sub").mkdir()
    (older := tmp_path / "sub/marked_0000.pbtxt").touch()
    os.utime(older, (1, 1))
    code = (
        "import os, time; os.chdir('sub'); open('marked_0001.pbtxt', 'w'); time.sleep(1)\n"
        "for n in 1, 2: print(f'Dumping main graph to marked_000{n}.pbtxt')"
    )
    result = capture(tmp_path, sys.executable, "-c", code)
    assert list((tmp_path / "sub").iterdir()) == [older] and (tmp_path / "dump/marked_0001.pbtxt").exists()
    assert "warning: marked_0002.pbtxt could not be gathered" in result.stderr


def test_mindspore_gets_a_valid_config_and_a_fresh_folder(tmp_path):
    (here := tmp_path / 'a "b" \\c').mkdir()
    code = """import json, os
path = json.load(open(os.environ["MINDSPORE_DUMP_CONFIG"]))["common_dump_settings"]["path"]
os.mkdir(path), open(path + "/tensor.npy", "w")
os.mkdir("graph_kernel_dump"), open("graph_kernel_dump/fusions.txt", "w")"""
    capture(here, "--producer", "mindspore", sys.executable, "-c", code)
    assert (here / "dump/dump/tensor.npy").exists() and (here / "dump/graph_kernel_dump/fusions.txt").exists()
    assert [path.name for path in here.iterdir()] == ["dump"]


def switches_of(folder, *options):
    capture(folder, *options, sys.executable, "-c", "")
    return json.loads((folder / "dump/ngtf_capture.json").read_text())["switches"]


def test_by_default_nothing_changes_what_runs_and_the_users_flags_stay(tmp_path, monkeypatch):
    (tmp_path / "flags").write_text("--xla_cpu_enable_fast_math=true\n")
    monkeypatch.setenv("XLA_FLAGS", str(tmp_path / "flags"))
    monkeypatch.setenv("TF_XLA_FLAGS", "--tf_xla_min_cluster_size=2")
    monkeypatch.setenv("TF_CPP_VMODULE", "mine=1,xla_compiler=10,device_compiler=1")
    switches = switches_of(tmp_path)
    assert switches["XLA_FLAGS"].startswith(f"--xla_cpu_enable_fast_math=true --xla_dump_to={tmp_path}/dump/")
    assert switches["TF_XLA_FLAGS"] == "--tf_xla_min_cluster_size=2 --tf_xla_clustering_debug"
    assert switches["TF_CPP_VMODULE"].startswith("mine=1,xla_compiler=10,device_compiler=2,")
    assert {"NGRAPH_TF_DUMP_GRAPHS", "OPENVINO_TF_DUMP_GRAPHS", "MS_DEV_SAVE_GRAPHS"} <= switches.keys()
    assert not {"MS_DEV_GRAPH_KERNEL_FLAGS", "MINDSPORE_DUMP_CONFIG"} & switches.keys()


def test_naming_xla_turns_on_auto_clustering(tmp_path):
    switches = switches_of(tmp_path, "--producer", "xla")
    assert "--tf_xla_auto_jit=2" in switches["TF_XLA_FLAGS"] and "NGRAPH_TF_DUMP_GRAPHS" not in switches


def test_a_run_without_a_compiler_is_said_to_be_one(tmp_path):
    result = capture(tmp_path, sys.executable, "-c", "")
    assert result.returncode == 0 and "no compiler ran" in result.stderr


@pytest.mark.parametrize("made_clusters", [False, True])
def test_xlas_passes_do_not_spoil_a_bridges_dump(tmp_path, made_clusters):
    (tmp_path / "relative.txt").touch()
    marked = (SAMPLES / "xla/mark_for_compilation_1.pbtxt").read_text()
    assert "_XlaCluster" in marked
    (tmp_path / "marked").write_text(marked if made_clusters else marked.replace("_XlaCluster", "_other"))
    dump_pass = "shutil.copy('marked', os.environ['TF_DUMP_GRAPH_PREFIX'] + '/mark_for_compilation.pbtxt')"
    result = capture(tmp_path, sys.executable, "-c", REPLAY + dump_pass, CNN)
    assert answer("report", tmp_path / "dump")["graphs"] == answer("report", CNN)["graphs"]
    assert ("XLA ran too" in result.stderr) == (tmp_path / "dump/xla").exists() == made_clusters
