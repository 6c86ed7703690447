import pytest

from tests.support import answer, run
from tests.torch_support import sample, with_break_moved, without_break

TRAIN = sample("train")


def refusal(*arguments):
    return run("report", *arguments, status=1).stderr


def baseline(folder, dump):
    (folder / "baseline.json").write_text(run("report", dump, "--json").stdout, encoding="utf-8")
    return folder / "baseline.json"


def test_max_breaks(tmp_path):
    run("report", TRAIN, "--max-breaks", 1)
    run("report", without_break(tmp_path), "--max-breaks", 0)
    assert "model.py:19" in refusal(TRAIN, "--max-breaks", 0)


def test_a_baseline_fails_on_a_new_break(tmp_path):
    assert "model.py:19" in refusal(TRAIN, "--baseline", baseline(tmp_path, without_break(tmp_path)))


def test_a_baseline_fails_on_another_break_in_place_of_its_own(tmp_path):
    assert "model.py:21" in refusal(sample("captured"), "--baseline", baseline(tmp_path, TRAIN))


def test_a_baseline_allows_a_moved_break_and_a_warm_cache(tmp_path):
    moved = with_break_moved(tmp_path)
    assert [each["source"] for each in answer("report", moved)["breaks"]] == ["model.py:119"]
    for dump in (moved, sample("cached")):
        run("report", dump, "--baseline", baseline(tmp_path, TRAIN))


def test_require():
    run("report", TRAIN, "--require", "blocks.0", "--require", "head")
    assert "model.py:19" in refusal(TRAIN, "--require", "gate")
    # The head runs after the loop, in the function that the break left eager.
    refusal(sample("captured"), "--require", "head")


def test_coverage_is_not_assumed_beside_eager_code():
    refusal(TRAIN, "--min-coverage", 1)


GATES = ["--max-breaks 9", "--max-clusters 99", "--min-coverage 0", "--require relu", "--expect softmax=1"]


@pytest.mark.parametrize("gate", [*GATES, "--baseline"])
@pytest.mark.parametrize(("name", "reason"), [("recompiles", "recompile limit"), ("fails", "the run failed")])
def test_the_recompile_limit_and_a_failure_pass_no_gate(tmp_path, name, reason, gate):
    flags = gate.split() if gate in GATES else [gate, baseline(tmp_path, sample("cached"))]
    assert reason in refusal(sample(name), *flags)
