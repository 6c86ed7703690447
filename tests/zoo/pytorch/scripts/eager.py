"""Records each module's products in one eager step, in `eager.json`. The compiler has no part in this."""

import json
from collections import Counter
from pathlib import Path

import torch
from torch._inductor import config
from torch.utils._python_dispatch import TorchDispatchMode
from witness import arithmetic


def record(model, step):
    with _Products(model) as products:
        step()
    Path("eager.json").write_text(json.dumps([[*key, flops] for key, flops in products.flops.items()]))


class _Products(TorchDispatchMode):
    """A gradient's product belongs to the module that was running when autograd made its node."""

    def __init__(self, model):
        super().__init__()
        self.flops, self._running, self._makers = Counter(), [], {}
        for path, module in model.named_modules():
            module.register_forward_pre_hook(lambda *_, path=path: self._running.append(path))
            module.register_forward_hook(self._leave, always_call=True)

    def _leave(self, *_):
        self._running.pop()

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        result = op(*args, **kwargs or {})
        tensors = [each if each._base is None else each._base for each in args if torch.is_tensor(each)]
        # Freezing works out a product of weights beforehand.
        is_folded = config.freezing and all(isinstance(each, torch.nn.Parameter) for each in tensors)
        if not is_folded and (flops := arithmetic(op, args, result)):
            node = torch._C._current_autograd_node()
            # A checkpoint runs modules again during the backward pass.
            module = self._running[-1] if self._running else self._makers[node._sequence_nr()]
            self._makers.setdefault(torch.autograd._get_sequence_nr() - 1, module)
            self.flops[module, node is not None] += flops
        return result
