"""A profiled scan with a branch and a loop, in two shapes, and a function that donates its argument.

It dumps into the working directory. truth.json has JAX's own memory analysis of each compilation, in order.
"""

import json
import os
import socket
from pathlib import Path

os.environ["XLA_FLAGS"] = f"--xla_dump_to={Path.cwd()}"

import jax
import jax.numpy as jnp


def cell(state: jax.Array, x: jax.Array, weights: jax.Array) -> jax.Array:
    with jax.named_scope("cell"):
        return jnp.tanh(state @ weights + x)


@jax.jit
def step(w: jax.Array, xs: jax.Array, flag: bool) -> tuple[jax.Array, jax.Array]:
    last, states = jax.lax.scan(lambda state, x: (cell(state, x, w),) * 2, jnp.zeros_like(xs[0]), xs)
    with jax.named_scope("head"):
        head = jax.lax.cond(flag, lambda y: jax.nn.softmax(y @ w), lambda y: jnp.sin(y), states)
    grown = jax.lax.fori_loop(0, 50, lambda _, value: value * 1.01 + 1, 0.0)
    return head.sum() + grown, jnp.sort(last)


donating = jax.jit(
    lambda p, x: (p + x @ x, jnp.arange(1000.0) * jnp.array(list(range(1000)))), donate_argnums=0
)
weights, long, short = jnp.ones((256, 256)), jnp.ones((6, 64, 256)), jnp.ones((3, 32, 256))
calls = [(step, weights, long, True), (step, weights, short, True), (donating, jnp.ones((256, 256)), weights)]
memory = []
for function, *arguments in calls:
    analysis = function.lower(*arguments).compile().memory_analysis()
    parts = ("argument", "output", "alias", "temp")
    memory.append({part: getattr(analysis, f"{part}_size_in_bytes") for part in parts})
    jax.block_until_ready(function(*arguments))
Path("truth.json").write_text(json.dumps({"memory_bytes": memory}, indent=1) + "\n")

with jax.profiler.trace("traced"):
    for turn in range(4):
        jax.block_until_ready(step(weights, long, turn > 0))
    for _ in range(2):
        jax.block_until_ready(step(weights, short, True))

# The profiler names its files after the host. The protobuf holds the name too, after its length.
Path("profile").mkdir()
host = socket.gethostname().encode()
(trace,), (planes,) = Path("traced").rglob("*.trace.json.gz"), Path("traced").rglob("*.xplane.pb")
length = bytes([len(host)])
Path("profile/host.xplane.pb").write_bytes(
    planes.read_bytes().replace(length + host, length + b"h" * len(host))
)
trace.rename("profile/host.trace.json.gz")
