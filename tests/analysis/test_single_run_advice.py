"""One cold run is no proof that a layer is large."""

import json
import shutil

import pytest

from tests.support import SAMPLES, answer


@pytest.mark.parametrize(("microseconds", "is_advised"), [(5_000, False), (50_000, True)])
def test_only_a_long_time_in_a_lone_run_makes_a_layer_large(tmp_path, microseconds, is_advised):
    dump = shutil.copytree(SAMPLES / "onnxruntime/cpu", tmp_path / "dump")
    events = json.loads((dump / "profile.json").read_text())
    run = next(each for each in events if each["name"] == "model_run")
    events = [each for each in events if each["ts"] <= run["ts"] + run["dur"]]
    kernels = [each for each in events if each["name"].endswith("_kernel_time")]
    last = [each for each in kernels if "/" in each["name"]][-1]
    for each in kernels[kernels.index(last) + 1 :]:
        each["ts"] += microseconds
    last["dur"] += microseconds
    run["dur"] += microseconds
    (dump / "profile.json").write_text(json.dumps(events))
    kinds = [each["kind"] for each in answer("report", dump)["advice"]]
    assert ("large_layer" in kinds) == is_advised
