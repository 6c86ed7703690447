"""Gives a max-pool's gradient back its kernels. XLA expands it into several, and names only the last."""

import re

from ngtf_viewer.analysis.traversal import reachable
from ngtf_viewer.formats.hlo.module import Module
from ngtf_viewer.loaders.xla.hlo.writers import Writers
from ngtf_viewer.model import Kernel

_POOL_GRADIENT = re.compile(r"(select[_-]and[_-]scatter\w*|MaxPool\w*Grad\w*)$")
# A fusion is named after the instructions in it.
_SEARCH = re.compile("iota|reduce-window|concatenate")


def with_pool_gradients(module: Module, kernels: list[Kernel]) -> list[Kernel]:
    """Attribute to a max-pool's gradient the nameless kernels before its scatter, which find the maxima."""
    ends = [e for e in kernels if "scatter" in e.name and any(map(_POOL_GRADIENT.search, e.written_origins))]
    if not ends:
        return kernels
    writers, found = Writers(module), {each.name: each for each in kernels}
    nameless = {each.name for each in kernels if not each.origins and _SEARCH.search(each.name)}

    def nameless_before(name: str) -> list[str]:
        return [each.name for each in writers.operands(name) if each.name in nameless]

    for end in ends:
        ops = end.origins[-1:]
        for name in nameless.intersection(reachable([end.name], nameless_before)):
            own = found[name]
            sources = tuple(dict.fromkeys([*own.sources, *end.sources[:1]]))
            found[name] = own._replace(origins=own.origins + ops, written=(), sources=sources)
    return list(found.values())
