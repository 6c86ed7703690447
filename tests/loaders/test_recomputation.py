"""The ops that `tf.recompute_grad` runs again, by the chain that its source builds."""

import pytest

from ngtf_viewer.loaders.tensorflow.recomputation import repeated_ops
from tests.support import graph_of

SKETCH = """x Placeholder; block/dense/MatMul MatMul x; gradient_tape/loss/mul Mul block/dense/MatMul
    slice StridedSlice {}; Max Max slice; Cast Cast Max; Equal Equal Cast Cast; SelectV2 SelectV2 Equal
    add AddV2 x SelectV2; dense/MatMul MatMul add
    gradient_tape/dense/MatMul/MatMul MatMul dense/MatMul gradient_tape/loss/mul
    sgd/mul Mul gradient_tape/dense/MatMul/MatMul"""


@pytest.mark.parametrize(
    ("source", "repeated"), [("gradient_tape/loss/mul", {"SelectV2", "add", "dense/MatMul"}), ("x", set())]
)
def test_only_a_chain_from_a_gradient_starts_repeated_ops(source, repeated):
    assert repeated_ops(graph_of(SKETCH.format(source))) == repeated
