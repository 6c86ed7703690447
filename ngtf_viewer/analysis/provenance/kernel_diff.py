"""Which kernels came and went between two runs. A kernel is known by what it does, since names change."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple

from ngtf_viewer.analysis.provenance.chain import Chain
from ngtf_viewer.analysis.provenance.layers import UNATTRIBUTED
from ngtf_viewer.model import Kernel, KernelKind, TensorSpec
from ngtf_viewer.words import natural


class LabelledKernel(NamedTuple):
    """A kernel, with the labels of the user's ops in it and the names of their layers."""

    kernel: Kernel
    ops: tuple[str, ...]
    layers: tuple[str, ...]


def labelled(chain: Chain, kernel: Kernel) -> LabelledKernel:
    ops = dict.fromkeys(map(chain.label_of, kernel.origins))
    return LabelledKernel(kernel, tuple(ops), tuple(chain.layers_of(kernel)) or (UNATTRIBUTED,))


class KernelCounts(NamedTuple):
    kernels: int
    library_calls: int
    copies: int


class RunKernels(NamedTuple):
    kernels: list[LabelledKernel]
    # Of the cluster that needs the most.
    peak_bytes: int | None
    # Empty unless the graph is one function.
    inputs: tuple[TensorSpec, ...]

    def counts(self, layer: str | None = None) -> KernelCounts:
        kinds = Counter(each.kernel.kind for each in self.kernels if layer is None or layer in each.layers)
        return KernelCounts(kinds.total(), kinds[KernelKind.LIBRARY], kinds[KernelKind.COPY])


def run_kernels(chain: Chain) -> RunKernels | None:
    """Return None unless the kernels of every cluster are known."""
    clusters, function = chain.lowered_clusters, chain.compiled.whole_function
    if not clusters or {node.cluster for node in chain.graph} - {None, *clusters}:
        return None
    return RunKernels(
        [labelled(chain, each) for each in chain.kernels if each.cluster in clusters],
        max((facts.memory.peak_bytes for facts in clusters.values() if facts.memory), default=None),
        function.compilations[0].inputs if function and function.compilations else (),
    )


class KernelDiff(NamedTuple):
    before: RunKernels
    after: RunKernels
    added: list[LabelledKernel]
    removed: list[LabelledKernel]

    @property
    def layers(self) -> list[str]:
        """The layers that gained or lost a kernel, most changes first."""
        changes = Counter(layer for each in self.added + self.removed for layer in each.layers)
        return [layer for layer, _ in changes.most_common()]

    @property
    def changed_inputs(self) -> list[tuple[TensorSpec, TensorSpec]]:
        """The inputs whose type or shape differs. They go by position, if both runs have as many."""
        old, new = self.before.inputs, self.after.inputs
        # A wrapper may pass the same inputs in another order, under other names.
        types = [Counter((each.dtype, each.shape) for each in run) for run in (old, new)]
        if types[0] == types[1] and [each.name for each in old] != [each.name for each in new]:
            return []
        if len(old) != len(new):
            by_name = {each.name: each for each in new}
            old = tuple(each for each in old if each.name in by_name)
            new = tuple(by_name[each.name] for each in old)
        return [(a, b) for a, b in zip(old, new, strict=True) if (a.dtype, a.shape) != (b.dtype, b.shape)]

    @property
    def has_changes(self) -> bool:
        peaks = {self.before.peak_bytes, self.after.peak_bytes} - {None}
        return bool(self.added or self.removed or self.changed_inputs or len(peaks) > 1)


def diff_kernels(before: RunKernels, after: RunKernels, renamed: Mapping[str, str]) -> KernelDiff:
    """`renamed` has the later label of each op whose label changed, as tracing a function again may do."""
    old = [_identity(each.kernel, (renamed.get(op, op) for op in each.ops)) for each in before.kernels]
    new = [_identity(each.kernel, each.ops) for each in after.kernels]
    return KernelDiff(before, after, _unpaired(after, new, old), _unpaired(before, old, new))


def _unpaired(run: RunKernels, identities: list[Hashable], others: list[Hashable]) -> list[LabelledKernel]:
    """Return the kernels that the other run lacks. Among equal kernels, the highest numbered are chosen."""
    left, found = Counter(others), set()
    for place in sorted(range(len(identities)), key=lambda place: natural(run.kernels[place].kernel.name)):
        left[identities[place]] -= 1
        if left[identities[place]] < 0:
            found.add(place)
    return [run.kernels[place] for place in sorted(found)]


def _identity(kernel: Kernel, ops: Iterable[str]) -> Hashable:
    """Return a key to match a kernel across runs: its kind and ops, or else its base name and result."""
    return (
        kernel.op,
        kernel.kind,
        kernel.library,
        kernel.is_backward,
        frozenset(ops) or (kernel.name.rstrip("0123456789."), kernel.result),
    )
