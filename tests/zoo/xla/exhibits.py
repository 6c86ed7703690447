"""Training steps in six styles, each built twice: as written, and as a twin with explicit scopes."""

import re
from functools import partial
from math import prod
from pathlib import Path
from unittest.mock import patch

from ngtf_viewer.analysis.answers.search import scope_pattern
from ngtf_viewer.loaders.xla.hlo.live_values import Describer
from tests.zoo.environments import run_script
from tests.zoo.exhibit import LAWS_HOLD, Exhibit, Fault
from tests.zoo.xla import costs, judges

_SCRIPTS = Path(__file__).with_name("scripts")
# A style's script, and the treatments of its transformer and of its CNN. Every JAX style jits its `init`.
_STYLES = {
    "linen": ("linen.py", ["plain", "scan", "remat", "bfloat16"], ["plain", "sharded"]),
    "nnx": ("flax_nnx.py", ["plain", "scan", "remat", "sharded", "no_capture"], ["plain", "bfloat16"]),
    "equinox": ("with_equinox.py", ["plain", "remat", "no_capture"], ["plain", "no_capture"]),
    "classes": ("plain.py", ["plain", "scan", "bfloat16", "no_capture"], ["plain", "no_capture"]),
    "keras_jax": ("with_keras.py", ["plain"], ["plain", "bfloat16"]),
    "keras_tensorflow": ("with_keras.py", ["plain"], ["plain"]),
}
# Other architectures, with their scripts and treatments.
_OTHERS = {
    "linen_seq2seq": ("linen_seq2seq.py", ["plain", "remat", "bfloat16", "sharded"]),
    "nnx_experts": ("nnx_experts.py", ["plain", "scan", "remat", "no_capture"]),
    "equinox_diffusion": ("equinox_diffusion.py", ["plain", "remat", "sharded", "no_capture"]),
    "classes_graph": ("graph_ode.py", ["plain", "remat", "no_capture"]),
    "linen_mixer": ("linen_mixer.py", ["plain", "remat", "bfloat16"]),
    "nnx_states": ("nnx_states.py", ["plain", "sharded", "no_capture"]),
    "nnx_gan": ("nnx_gan.py", ["plain", "bfloat16", "sharded", "no_capture"]),
    "equinox_flow": ("equinox_flow.py", ["plain", "remat", "no_capture"]),
    "linen_agent": ("linen_agent.py", ["plain", "bfloat16", "sharded"]),
    "classes_radiance": ("radiance.py", ["plain", "remat", "no_capture"]),
    "nnx_meta": ("nnx_meta.py", ["plain", "bfloat16", "no_capture"]),
    "equinox_physics": ("equinox_physics.py", ["plain", "sharded", "no_capture"]),
    "keras_jax_vae": ("with_keras.py", ["plain", "bfloat16"]),
}
_QUICK = {
    ("nnx", "transformer", "remat"),
    ("classes", "transformer", "no_capture"),
    ("linen", "transformer", "plain"),
}


def _build(script, style, model, treatment, folder):
    backend = {"KERAS_BACKEND": style.removeprefix("keras_")}
    run = partial(run_script, "frameworks", _SCRIPTS / script, model, treatment, folder=folder)
    run(variables={**backend, "ZOO_TWIN": "1", "XLA_FLAGS": "--xla_dump_to=twin"})
    if treatment == "no_capture":
        run(variables={**backend, "XLA_FLAGS": "--xla_dump_to=dump"})
    else:
        run(variables=backend, capture=["-o", "dump"])


def _models():
    for style, (script, *treatments) in _STYLES.items():
        for model, own in zip(("transformer", "cnn"), treatments, strict=True):
            yield script, style, model, own
    for name, (script, own) in _OTHERS.items():
        yield script, *name.rsplit("_", 1), own


EXHIBITS = [
    Exhibit(
        "xla",
        f"{style}_{model}",
        treatment,
        partial(_build, script, style, model, treatment),
        partial(judges.judge, has_names=treatment != "no_capture"),
        is_quick=(style, model, treatment) in _QUICK,
    )
    for script, style, model, own in _models()
    for treatment in own
]
_HLO = "ngtf_viewer.loaders.xla.hlo"


def _first_product(describer, kernel):
    return next(node.name for node in describer._graph if node.op == "dot_general")


FAULTS = [
    *(
        Fault(
            "a product is counted without its additions",
            "xla/linen_transformer/plain",
            kind,
            lambda: patch(
                "ngtf_viewer.formats.hlo.arithmetic._product", lambda op, a, b, result: prod(result)
            ),
        )
        for kind in (costs.PRODUCTS, costs.ARITHMETIC)
    ),
    Fault(
        "a live value is lost",
        "xla/linen_transformer/plain",
        costs.LIVE_SET,
        lambda: patch.object(Describer, "together", lambda *given, real=Describer.together: real(*given)[1:]),
    ),
    Fault(
        "every live value is the first op's",
        "xla/linen_transformer/plain",
        costs.LIVE_LAYER,
        lambda: patch(f"{_HLO}.live_values.Describer._last_op", _first_product),
    ),
    Fault(
        "ops of one name are one op, whatever their stacks",
        "xla/classes_transformer/no_capture",
        judges.LAYERS,
        lambda: patch(f"{_HLO}.op_identity.is_jax_path", lambda name: False),
    ),
    Fault(
        "an op gets a source line that is not its own",
        "xla/classes_transformer/no_capture",
        LAWS_HOLD,
        lambda: patch(f"{_HLO}.names.source_of", lambda stack: "plain.py:1" if stack else None),
    ),
    Fault(
        "a scope's kernels are only those of its products",
        "xla/nnx_transformer/remat",
        judges.MODULE_KERNELS,
        lambda: patch(
            "ngtf_viewer.analysis.answers.kernel_stories.scope_pattern",
            lambda query: re.compile(scope_pattern(query).pattern + r"(?=.*dot_general)"),
        ),
    ),
    Fault(
        "the step is taken for the initialiser",
        "xla/linen_transformer/plain",
        judges.MAIN_GRAPH,
        lambda: patch(f"{_HLO}.to_model._is_initialiser", lambda module: "step" in module.function),
    ),
]
