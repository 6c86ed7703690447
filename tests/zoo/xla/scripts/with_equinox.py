"""A transformer and a residual CNN in Equinox."""

from training import CLASSES, DEPTH, MODEL, TREATMENT, WIDTH, batch, cross_entropy  # isort: skip
import equinox as eqx
import jax
import optax
import twin


class Block(eqx.Module):
    ln1: eqx.nn.LayerNorm
    attn: eqx.nn.MultiheadAttention
    ln2: eqx.nn.LayerNorm
    fc1: eqx.nn.Linear
    fc2: eqx.nn.Linear

    def __init__(self, key):
        self.ln1, self.ln2 = eqx.nn.LayerNorm(WIDTH), eqx.nn.LayerNorm(WIDTH)
        self.attn = eqx.nn.MultiheadAttention(4, WIDTH, key=key)
        self.fc1, self.fc2 = (
            eqx.nn.Linear(WIDTH, 4 * WIDTH, key=key),
            eqx.nn.Linear(4 * WIDTH, WIDTH, key=key),
        )

    def __call__(self, x):
        y = jax.vmap(self.ln1)(x)
        x = x + self.attn(y, y, y)
        return x + jax.vmap(self.fc2)(jax.nn.gelu(jax.vmap(self.fc1)(jax.vmap(self.ln2)(x))))


class Transformer(eqx.Module):
    embed: eqx.nn.Embedding
    blocks: list
    head: eqx.nn.Linear

    def __init__(self, key):
        self.embed = eqx.nn.Embedding(CLASSES, WIDTH, key=key)
        self.blocks = [Block(each) for each in jax.random.split(key, DEPTH)]
        self.head = eqx.nn.Linear(WIDTH, CLASSES, key=key)

    def __call__(self, tokens):
        x = jax.vmap(self.embed)(tokens)
        for block in self.blocks:
            x = jax.checkpoint(lambda x, block=block: block(x))(x) if TREATMENT == "remat" else block(x)
        return jax.vmap(self.head)(x)


class Residual(eqx.Module):
    conv1: eqx.nn.Conv2d
    norm: eqx.nn.GroupNorm
    conv2: eqx.nn.Conv2d

    def __init__(self, key):
        self.conv1, self.conv2 = (eqx.nn.Conv2d(16, 16, 3, padding=1, key=key) for _ in range(2))
        self.norm = eqx.nn.GroupNorm(4, 16)

    def __call__(self, x):
        return jax.nn.relu(x + self.conv2(jax.nn.relu(self.norm(self.conv1(x)))))


class ResNet(eqx.Module):
    stem: eqx.nn.Conv2d
    enc: tuple
    head: eqx.nn.Linear

    def __init__(self, key):
        self.stem, self.head = eqx.nn.Conv2d(3, 16, 3, key=key), eqx.nn.Linear(16, CLASSES, key=key)
        self.enc = tuple(Residual(each) for each in jax.random.split(key, DEPTH))

    def __call__(self, image):
        x = self.stem(image.transpose(2, 0, 1))
        for stage in self.enc:
            x = stage(x)
        return self.head(x.mean((1, 2)))


def train_step(model, state, inputs, labels):
    def loss_fn(model):
        return cross_entropy(jax.vmap(twin.label(model))(inputs), labels)

    loss, gradients = eqx.filter_value_and_grad(loss_fn)(model)
    updates, state = optimiser.update(gradients, state)
    return eqx.apply_updates(model, updates), state, loss


model = eqx.filter_jit(Transformer if MODEL == "transformer" else ResNet)(jax.random.key(0))
optimiser = optax.sgd(0.1, momentum=0.9)
# The CNN holds only arrays, so JAX's own jit takes it, and names each parameter by its path.
jit = eqx.filter_jit if MODEL == "transformer" else jax.jit
jax.block_until_ready(jit(train_step)(model, optimiser.init(eqx.filter(model, eqx.is_array)), *batch()))
