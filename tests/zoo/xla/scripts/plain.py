"""A transformer and a CNN as plain classes, with their weights in a dict."""

from training import CLASSES, DEPTH, DTYPE, MODEL, TREATMENT, WIDTH, batch, cross_entropy  # isort: skip
import jax
import jax.numpy as jnp
import numpy as np
import twin


def weights(*shape):
    return np.random.default_rng(0).normal(0, 0.1, shape).astype("f")


class Dense:
    def __call__(self, p, x):
        return x.astype(DTYPE) @ p["w"].astype(DTYPE) + p["b"]


class Norm:
    def __call__(self, p, x):
        return p["scale"] * (x - x.mean(-1, keepdims=True)) * jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)


class Attention:
    def __init__(self):
        self.qkv, self.out = Dense(), Dense()

    def __call__(self, p, x):
        q, k, v = jnp.split(self.qkv(p["qkv"], x), 3, -1)
        scores = jax.nn.softmax(jnp.einsum("btd,bsd->bts", q, k) / WIDTH**0.5)
        return self.out(p["out"], jnp.einsum("bts,bsd->btd", scores, v))


class Block:
    def __init__(self):
        self.norm, self.attn, self.fc1, self.fc2 = Norm(), Attention(), Dense(), Dense()

    def __call__(self, p, x):
        x = x + self.attn(p["attn"], self.norm(p["norm"], x))
        return x + self.fc2(p["fc2"], jax.nn.gelu(self.fc1(p["fc1"], x)))


class Transformer:
    def __init__(self):
        self.blocks = Block() if TREATMENT == "scan" else [Block() for _ in range(DEPTH)]
        self.head = Dense()

    def __call__(self, p, tokens):
        x = p["embed"][tokens]
        if TREATMENT == "scan":
            stacked = jax.tree.map(lambda *each: jnp.stack(each), *p["blocks"])
            x, _ = jax.lax.scan(jax.checkpoint(lambda x, own: (self.blocks(own, x), None)), x, stacked)
        else:
            for block, own in zip(self.blocks, p["blocks"], strict=True):
                x = block(own, x)
        return self.head(p["head"], x)


class Conv:
    def __call__(self, p, x):
        layout = "NHWC", "HWIO", "NHWC"
        return jax.nn.relu(jax.lax.conv_general_dilated(x, p["w"], (2, 2), "SAME", dimension_numbers=layout))


class Cnn:
    def __init__(self):
        self.stem, self.enc, self.head = Conv(), Conv(), Dense()

    def __call__(self, p, x):
        return self.head(p["head"], self.enc(p["enc"], self.stem(p["stem"], x)).mean((1, 2)))


def dense(inputs, outputs):
    return {"w": weights(inputs, outputs), "b": weights(outputs)}


def block():
    attention = {"qkv": dense(WIDTH, 3 * WIDTH), "out": dense(WIDTH, WIDTH)}
    hidden = {"fc1": dense(WIDTH, 4 * WIDTH), "fc2": dense(4 * WIDTH, WIDTH)}
    return {"norm": {"scale": weights(WIDTH)}, "attn": attention, **hidden}


if MODEL == "transformer":
    model, params = (
        Transformer(),
        {"embed": weights(CLASSES, WIDTH), "blocks": [block() for _ in range(DEPTH)]},
    )
else:
    model, params = Cnn(), {"stem": {"w": weights(3, 3, 3, 16)}, "enc": {"w": weights(3, 3, 16, WIDTH)}}
params["head"] = dense(WIDTH, CLASSES)


@jax.jit
def train_step(params, inputs, labels):
    gradients = jax.grad(lambda p: cross_entropy(twin.label(model)(p, inputs), labels))(params)
    return jax.tree.map(lambda value, gradient: value - 0.1 * gradient, params, gradients)


jax.block_until_ready(train_step(params, *batch()))
