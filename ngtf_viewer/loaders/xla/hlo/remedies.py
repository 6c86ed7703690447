"""How users of JAX and TensorFlow cure each kind of finding, and avoid each kind of collective."""

_RESHARD = "give the op's operands and its result one sharding, as with_sharding_constraint does"
_SPLIT_ANOTHER = "the op sums over an axis that is split; split one that it keeps, or use a larger batch"
# By default the CPU does all recomputing first. With the flag it may still do the weights' gradients last.
_ON_CPU = "the CPU needs a scan for that, or at times --xla_cpu_enable_concurrency_optimized_scheduler=false"
_WIDE_ANYWAY = "cast every operand there down; that pays on an accelerator, as the CPU multiplies in float32"

JAX = {
    "eager": "wrap your whole step in jax.jit",
    "donation": "unless you use the old values again, give jit donate_argnums (in Equinox, donate)",
    "activations": "wrap each block in jax.checkpoint or your library's remat, to compute them again",
    "recomputed": "wrap each block in a jax.checkpoint of its own",
    "constants": "pass them as arguments, so that each compilation does not hold a copy of its own",
    "all-gather": "an operand is split along an axis that the op needs whole; split the batch instead",
    "all-reduce": _SPLIT_ANOTHER,
    "reduce-scatter": _SPLIT_ANOTHER,
    "all-to-all": _RESHARD,
    "collective-permute": _RESHARD,
}
JAX_ON_CPU = JAX | {
    "upcast from bfloat16": _WIDE_ANYWAY,
    "upcast from float16": _WIDE_ANYWAY,
    "activations": f"wrap each block in jax.checkpoint or your library's remat; {_ON_CPU}",
    "recomputed": f"checkpoint each block by itself; {_ON_CPU}",
}
TENSORFLOW = {
    "activations": "wrap each block, or a recurrent layer's cell, in keras.remat or tf.recompute_grad"
}
