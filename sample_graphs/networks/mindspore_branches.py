"""A convolution with a branch and a loop. Run under `capture --producer mindspore`."""

import mindspore as ms
import numpy as np
from mindspore import nn, ops


class Branches(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(1, 2, 3)
        self.calls = ms.Parameter(ms.Tensor(0.0), name="calls")

    def construct(self, x: ms.Tensor, turns: ms.Tensor) -> ms.Tensor:
        y = ops.exp(ops.neg(ops.abs(self.conv(x))))
        y = ops.tanh(y * y) + y if turns > 1 else ops.sqrt(y) - y
        while turns > 0:
            y, turns = ops.neg(y) * y + y, turns - 1
        ops.assign_add(self.calls, 1.0)
        return y


ms.set_context(mode=ms.GRAPH_MODE, jit_config={"jit_level": "O1"})
print(Branches()(ms.Tensor(np.ones((1, 1, 3, 3), "f")), ms.Tensor(2.0)).shape)
