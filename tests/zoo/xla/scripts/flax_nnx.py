"""A transformer and a residual CNN in Flax NNX."""

from training import CLASSES, DEPTH, DTYPE, MODEL, TREATMENT, WIDTH, batch, cross_entropy  # isort: skip
import jax
import optax
import twin
from flax import nnx


class Block(nnx.Module):
    def __init__(self, rngs):
        self.ln1, self.ln2 = (nnx.LayerNorm(WIDTH, dtype=DTYPE, rngs=rngs) for _ in range(2))
        self.attn = nnx.MultiHeadAttention(4, WIDTH, decode=False, dtype=DTYPE, keep_rngs=False, rngs=rngs)
        self.fc1 = nnx.Linear(WIDTH, 4 * WIDTH, dtype=DTYPE, rngs=rngs)
        self.fc2 = nnx.Linear(4 * WIDTH, WIDTH, dtype=DTYPE, rngs=rngs)

    def __call__(self, x):
        x = x + self.attn(self.ln1(x))
        return x + self.fc2(nnx.gelu(self.fc1(self.ln2(x))))


def recomputed(path):
    return nnx.remat(lambda block, x: twin.label(block, path)(x))


class Transformer(nnx.Module):
    def __init__(self, rngs):
        self.embed = nnx.Embed(CLASSES, WIDTH, dtype=DTYPE, rngs=rngs)
        if TREATMENT == "scan":
            self.blocks = nnx.vmap(lambda key: Block(nnx.Rngs(key)))(jax.random.split(rngs(), DEPTH))
        else:
            self.blocks = nnx.List([Block(rngs) for _ in range(DEPTH)])
        self.head = nnx.Linear(WIDTH, CLASSES, rngs=rngs)

    def __call__(self, tokens):
        x = self.embed(tokens)
        if TREATMENT == "scan":
            step = nnx.scan(
                lambda block, x: twin.label(block, "root.blocks")(x),
                in_axes=(0, nnx.Carry),
                out_axes=nnx.Carry,
            )
            return self.head(step(self.blocks, x))
        for index, block in enumerate(self.blocks):
            x = recomputed(f"root.blocks.{index}")(block, x) if TREATMENT == "remat" else block(x)
        return self.head(x)


class Residual(nnx.Module):
    def __init__(self, rngs):
        self.conv1, self.conv2 = (nnx.Conv(16, 16, (3, 3), dtype=DTYPE, rngs=rngs) for _ in range(2))
        self.norm = nnx.BatchNorm(16, rngs=rngs)

    def __call__(self, x):
        return nnx.relu(x + self.conv2(nnx.relu(self.norm(self.conv1(x)))))


class ResNet(nnx.Module):
    def __init__(self, rngs):
        self.stem = nnx.Conv(3, 16, (3, 3), rngs=rngs)
        self.enc = nnx.Sequential(*(Residual(rngs) for _ in range(DEPTH)))
        self.head = nnx.Linear(16, CLASSES, rngs=rngs)

    def __call__(self, x):
        return self.head(self.enc(nnx.max_pool(self.stem(x), (2, 2), (2, 2))).mean((1, 2)))


@nnx.jit
def create():
    model = (Transformer if MODEL == "transformer" else ResNet)(nnx.Rngs(0))
    return model, nnx.Optimizer(model, optax.adamw(1e-3), wrt=nnx.Param)


@nnx.jit
def train_step(model, optimiser, inputs, labels):
    def loss_fn(model):
        return cross_entropy(twin.label(model)(inputs), labels)

    loss, gradients = nnx.value_and_grad(loss_fn)(model)
    optimiser.update(model, gradients)
    return loss


train_step(*create(), *batch()).block_until_ready()
