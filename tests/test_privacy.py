"""Records, reports and pages get shared, so they carry no secret and no home folder."""

import base64
import gzip
import json
import re
import shlex
import sys

import pytest

from ngtf_viewer.privacy import public_command, public_message
from tests.capture.support import capture
from tests.support import SAMPLES, answer, run


@pytest.mark.parametrize(
    "command",
    [
        "env API_KEY=hunter2 python x.py",
        "env 'DATABASE=two hunter2 words' python x.py",
        "python x.py --hf-token hunter2 --password=hunter2 --apiKey hunter2 --client_secret 'a hunter2'",
        "python x.py db.password=hunter2 +wandb.key=hunter2 --env=ANY=hunter2",
        "sh -c 'export ANY=hunter2; B=\"a hunter2\" python x.py --token hunter2'",
        "python x.py postgres://me:hunter2@host/db https://host/m.onnx?sig=hunter2&a=1",
        "python x.py data.customer=hunter2 +model/name=hunter2 'postgres://me:p@hunter2@host/db'",
        "sh -c 'python x.py --api-key \\\n  hunter2 a.b=hunter2'",
        "curl -u me:hunter2 -H 'Authorization: Bearer hunter2' -H 'X-Api-Key: hunter2'",
        """python x.py --config '{"api_key": "hunter2"}' hf_hunter2hunter2hunter2""",
        "python -c \"import os; os.environ['HF_TOKEN'] = 'hunter2'\"",
    ],
)
def test_secrets_leave_the_command(command):
    public = public_command(shlex.split(command))
    assert "hunter2" not in " ".join(public) and len(public) == len(shlex.split(command))
    assert public_command(public) == public


def test_the_rest_of_a_command_stays():
    words = (
        "python",
        "-u",
        "train.py",
        "--lr=0.1",
        "--max-tokens",
        "5",
        "--tokenizer",
        "bert",
        "--no-auth",
        "--fast",
    )
    assert public_command(words) == words
    assert public_command(["sh", "-c", "A=1 python x.py"])[2] == "A=*** python x.py"


@pytest.mark.parametrize(
    "home",
    [
        "/home/ada",
        "/Users/ada",
        "/root",
        "/mnt/nfs/home/ada",
        "C:\\Users\\Ada L",
        "C:\\\\Users\\\\ada",
        "/data/ada",
    ],
)
def test_a_home_folder_is_shortened(home, monkeypatch):
    monkeypatch.setenv("HOME", "/data/ada")
    assert public_message(f"No such file: '{home}/m.onnx'") == "No such file: '~/m.onnx'"


def test_other_paths_and_names_stay():
    text = "/usr/lib/x.so, /rootfs/a, model/root/conv and /encoder/layer.0/key/MatMul failed"
    assert public_message(text) == text


def test_a_captured_failure(tmp_path):
    model = SAMPLES / "onnxruntime/cpu/model.onnx"
    (tmp_path / "x.py").write_text(
        f"import onnxruntime as ort\nort.InferenceSession({str(model)!r})\n"
        "ort.InferenceSession('/home/ada/m.onnx')"
    )
    capture(tmp_path, "env", "API_KEY=hunter2", sys.executable, "x.py")
    report = answer("report", tmp_path / "dump")
    assert "~/m.onnx" in report["failure"]["message"] and report["run"]["command"][1] == "API_KEY=***"
    page = run("view", tmp_path / "dump", "-o", "-").stdout
    chunks = [gzip.decompress(base64.b64decode(each)) for each in re.findall(r'id="chunk\d+">([^<]*)', page)]
    shared = json.dumps(report) + page + str(chunks) + (tmp_path / "dump/ngtf_capture.json").read_text()
    assert "m.onnx" in page + str(chunks) and "hunter2" not in shared and "/home/ada" not in shared


def test_a_stored_record_leaks_nothing_into_a_report(copy_of):
    dump = copy_of(SAMPLES / "onnxruntime/cpu")
    record = {"format": 1, "command": ["env", "KEY=hunter2"], "switches": {}, "exit_status": 0, "files": {}}
    (dump / "ngtf_capture.json").write_text(json.dumps(record))
    assert answer("report", dump)["run"]["command"] == ["env", "KEY=***"]
