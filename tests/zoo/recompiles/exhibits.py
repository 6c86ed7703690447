"""Small models with planted causes of recompiles, and controls that have none."""

from functools import partial
from pathlib import Path
from unittest.mock import patch

from tests.zoo.environments import run_script
from tests.zoo.exhibit import Exhibit, Fault
from tests.zoo.recompiles import judges

_SCRIPTS = {
    "plain": "plain.py",
    "linen": "linen.py",
    "nnx": "flax_nnx.py",
    "equinox": "with_equinox.py",
    "keras_jax": "with_keras.py",
    "keras_tensorflow": "with_keras.py",
    "tensorflow": "with_tensorflow.py",
}
_QUICK = ("plain", "equinox")


def _build(style, treatment, folder):
    script = Path(__file__).with_name("scripts") / _SCRIPTS[style]
    backend = {"KERAS_BACKEND": style.removeprefix("keras_")}
    if treatment == "capture":
        run_script("frameworks", script, folder=folder, variables=backend, capture=["-o", "dump"])
    else:
        run_script(
            "frameworks", script, folder=folder, variables={**backend, "XLA_FLAGS": "--xla_dump_to=dump"}
        )


EXHIBITS = [
    Exhibit(
        "xla",
        f"recompiles_{style}",
        treatment,
        partial(_build, style, treatment),
        partial(judges.judge, has_hook=treatment == "capture"),
        is_quick=style in _QUICK and treatment == "capture",
    )
    for style in _SCRIPTS
    for treatment in ("capture", "no_capture")
]
FAULTS = [
    Fault(
        "every call has a new function",
        "xla/recompiles_plain/capture",
        judges.NOT_WRONG,
        lambda: patch("ngtf_viewer.loaders.xla.cache_keys.CacheKey.is_same_object", lambda *keys: False),
    ),
    Fault(
        "all modules of one name are one function",
        "xla/recompiles_plain/capture",
        judges.COUNTS,
        lambda: patch("ngtf_viewer.loaders.xla.hlo.functions._look_alike", lambda *versions: True),
    ),
    Fault(
        "cache keys never differ",
        "xla/recompiles_plain/capture",
        judges.NAMED,
        lambda: patch("ngtf_viewer.loaders.xla.hlo.recompile_causes.key_causes", lambda *keys: []),
    ),
]
