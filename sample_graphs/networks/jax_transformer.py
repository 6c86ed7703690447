"""Compiles a transformer's training step with JAX. The argument is its number of layers."""

import sys

import jax
import jax.numpy as jnp

WIDTH = 32
Weights = dict[str, jax.Array]


def normalised(x: jax.Array) -> jax.Array:
    with jax.named_scope("norm"):
        return (x - x.mean(-1, keepdims=True)) * jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)


def layer(weights: Weights, x: jax.Array) -> jax.Array:
    with jax.named_scope("attention"):
        query, key, value = (normalised(x) @ weights[name] for name in ("query", "key", "value"))
        x += jax.nn.softmax(query @ key.mT / WIDTH**0.5) @ value @ weights["out"]
    with jax.named_scope("mlp"):
        return x + jax.nn.gelu(normalised(x) @ weights["up"]) @ weights["down"]


def loss(layers: list[Weights], x: jax.Array) -> jax.Array:
    for index, weights in enumerate(layers):
        with jax.named_scope(f"layer_{index}"):
            x = layer(weights, x)
    with jax.named_scope("loss"):
        return (x**2).mean()


@jax.jit
def train_step(layers: list[Weights], x: jax.Array) -> list[Weights]:
    gradients = jax.grad(loss)(layers, x)
    with jax.named_scope("sgd"):
        return jax.tree.map(lambda weight, gradient: weight - 0.01 * gradient, layers, gradients)


square = jax.ShapeDtypeStruct((WIDTH, WIDTH), jnp.float32)
one_layer = dict.fromkeys(["query", "key", "value", "out", "up", "down"], square)
batch = jax.ShapeDtypeStruct((4, 16, WIDTH), jnp.float32)
train_step.lower([one_layer] * int(sys.argv[1]), batch).compile()
