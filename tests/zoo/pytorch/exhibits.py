"""Models under torch.compile, each with less and less evidence in its dump."""

import re
from dataclasses import replace
from functools import partial
from unittest.mock import patch

from ngtf_viewer.loaders.pytorch.clusters import cluster_facts
from ngtf_viewer.loaders.pytorch.functions import group
from ngtf_viewer.model import KernelKind
from tests.zoo.exhibit import Exhibit, Fault
from tests.zoo.pytorch import builds, judges

_EVERYWHERE = (builds.capture, builds.provenance, builds.stripped)
_ALSO = {"planted": (builds.trace, builds.warm), "gpt2": (builds.trace, builds.warm)}

EXHIBITS = [
    Exhibit(
        "pytorch",
        model,
        build.__name__,
        partial(build, model),
        partial(judges.judge, has_hook=build in (builds.capture, builds.warm), is_frozen="frozen" in model),
        is_quick=model == "planted" and build in _EVERYWHERE,
    )
    for model in builds.COMMANDS
    for build in (*_EVERYWHERE, *_ALSO.get(model, ()))
]


def _first_versions(compiles):
    return [replace(each, versions=each.versions[:1]) for each in group(compiles)]


def _called_once(*arguments):
    return replace(cluster_facts(*arguments), calls=1)


def _fault(description, kind, target, replacement, exhibit="planted/capture"):
    target = f"ngtf_viewer.loaders.pytorch.{target}"
    return Fault(description, f"pytorch/{exhibit}", kind, lambda: patch(target, replacement))


FAULTS = [
    _fault("only a function's first version is shown", judges.GRAPHS, "process.group", _first_versions),
    _fault("every graph ran once", judges.CALLS, "process.cluster_facts", _called_once),
    _fault("a sum is taken for a number", judges.OPS, "ops._NUMBERS", ("sum",)),
    _fault(
        "the hook's modules lose their last name",
        judges.OP_MODULE,
        "modules._Locator._path",
        lambda _, module: module.path[:-1],
    ),
    _fault(
        "every inferred op is in one module",
        judges.OP_MODULE,
        "modules.infer_modules",
        lambda ops, *_: [("head",)] * len(ops),
        "planted/stripped",
    ),
    _fault("every call is of the library", judges.KERNELS, "kernels.KernelCall.kind", KernelKind.LIBRARY),
    _fault(
        "every node is from the first op",
        judges.KERNEL_MODULES,
        "lowering.Lowering.ops_of",
        lambda _, graph, *rest: dict.fromkeys(graph.nodes, 0),
    ),
    *(
        _fault(
            "a product that is joined to a sum goes with the sum",
            kind,
            "lowering.replaced_nodes",
            lambda *_: {},
            "swiglu/capture",
        )
        for kind in (judges.KERNEL_MODULES, judges.PRODUCTS, judges.MULTIPLIES)
    ),
    _fault("a product is one operation", judges.FLOPS, "costs.Arithmetic._of_product", lambda *_: 1),
    _fault("a kernel touches all of a cache", judges.BYTES, "traffic._UPDATES", (), "cached/capture"),
    _fault(
        "a kernel has all that the provenance states",
        judges.KERNEL_MODULES,
        "kernel_nodes.without_inherited",
        lambda graph, code, stated: stated,
        "cached_frozen/capture",
    ),
    _fault("breaks are not read", judges.BREAKS, "breaks.cuts_in", lambda *_: []),
    _fault("every break is in one module", judges.BREAK_MODULE, "breaks.modules_of", lambda *_: [("head",)]),
    _fault(
        "removing any break leaves one graph",
        judges.WITHOUT,
        "breaks.graphs_without",
        lambda cuts, *_: dict.fromkeys(cuts, 1),
    ),
    _fault("recompiles are not read", judges.RECOMPILES, "process.repeated", lambda *_: {}),
    _fault("a shape's guard is not understood", judges.CAUSE, "recompiles._MISMATCH", re.compile("")),
    _fault(
        "ranks never differ", judges.RANKS, "dump.differences", lambda ranks: [], "ranks_differing/capture"
    ),
]
