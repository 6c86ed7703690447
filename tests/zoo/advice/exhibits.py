"""Six planted performance faults. The first finding must name each, and following it must help."""

import json
import re
from functools import partial
from pathlib import Path
from unittest.mock import patch

import ngtf_viewer
from ngtf_viewer.analysis.provenance.chain import Chain
from ngtf_viewer.analysis.provenance.shares import Work
from tests.zoo.environments import run_script
from tests.zoo.exhibit import LAWS_HOLD, Exhibit, Fault, claim

NAMED, HELPS = "The first finding names the fault", "Following it helps by a tenth or more"
CURED = "A cured fault is no finding"
_SCRIPT = Path(__file__).with_name("train.py")
# For each fault: the kind of finding, a word that it must have, and the measure that its cure lowers.
_FAULTS = {
    "recompile": ("recompile", "tokens", "run"),
    "donation": ("donation", "state", "memory"),
    "upcast": ("upcast", "train.py:{}", "step"),
    "sharding": ("collectives", "all-gather", "step"),
    "activations": ("activations", "block_", "memory"),
    "large_layer": ("large_layer", "block_1", "step"),
}


def _build(fault, options, folder):
    for variant in ("faulty", "cured"):
        run = partial(run_script, "frameworks", _SCRIPT, fault, variant, folder=folder)
        (folder / f"{variant}.json").write_text(run(capture=["-o", variant, *options]).splitlines()[-1])


def _judge(fault, folder):
    kind, word, measure = _FAULTS[fault]
    upcast = next(n for n, line in enumerate(_SCRIPT.read_text().splitlines(), 1) if 'has("upcast")' in line)
    (first, *_), cured = (
        ngtf_viewer.load(folder / e).report()["advice"] or [None] for e in ("faulty", "cured")
    )
    is_named = bool(first) and first["kind"] == kind and word.format(upcast) in first["text"]
    yield claim(NAMED, fault, is_named, str(first))
    # Only what the first finding advises counts, so its gain is nil if it names something else.
    followed = "cured" if first and first["kind"] == kind else "faulty"
    before, after = (json.loads((folder / f"{e}.json").read_text())[measure] for e in ("faulty", followed))
    yield claim(HELPS, fault, after <= 0.9 * before, f"{measure} went from {before:g} to {after:g}")
    # Splitting the batch has collectives too, which may lead where all devices share a few cores.
    if fault != "sharding":
        kinds = [each["kind"] for each in cured if each]
        yield claim(CURED, fault, kind not in kinds, str(cured))


EXHIBITS = [
    Exhibit(
        "advice",
        fault,
        treatment,
        partial(_build, fault, options),
        partial(_judge, fault),
        dumps=("faulty", "cured"),
        is_quick=(fault, treatment) == ("donation", "plain"),
    )
    for fault in _FAULTS
    for treatment, options in {"plain": [], "profiled": ["--profile"]}.items()
]
_MEMORY = "ngtf_viewer.loaders.xla.hlo.memory"
FAULTS = [
    Fault(
        "the optimiser's state is not seen to be updated",
        "advice/donation/plain",
        NAMED,
        lambda: patch(f"{_MEMORY}.updated_inputs", lambda module: {n: n for n in range(40)}),
    ),
    Fault(
        "no input is seen to be updated",
        "advice/donation/plain",
        HELPS,
        lambda: patch(f"{_MEMORY}.updated_inputs", lambda module: {}),
    ),
    Fault(
        "donated inputs are not seen to be",
        "advice/donation/plain",
        CURED,
        lambda: patch("ngtf_viewer.formats.hlo.module._ALIAS", re.compile("no (alias)")),
    ),
    Fault(
        "the arithmetic by line is lost",
        "advice/donation/plain",
        LAWS_HOLD,
        lambda: patch.object(Chain, "line_work", {"train.py:1": Work()}),
    ),
]
