"""The data of the page's Time, Memory and Source views. web/charts.js and the views' scripts describe it."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from ngtf_viewer.analysis.answers.cost_tree import MEASURES, CostTree, Part, PartKind, cost_tree, why_no_costs
from ngtf_viewer.analysis.answers.line_figures import line_figures
from ngtf_viewer.analysis.answers.memory_curve import MemoryCurve, memory_curves, why_no_memory
from ngtf_viewer.analysis.answers.recompiles import Recompile
from ngtf_viewer.analysis.provenance.chain import Chain
from ngtf_viewer.exporters import chart_looks
from ngtf_viewer.exporters.page.columns import Json
from ngtf_viewer.exporters.page.rows_data import Store
from ngtf_viewer.exporters.page.source_data import files_data, line_rows
from ngtf_viewer.files.code_folder import CodeFolder
from ngtf_viewer.views.kernels import KIND_NAMES
from ngtf_viewer.words import some


def charts_data(
    chains: Sequence[Chain],
    recompiles: Sequence[Recompile],
    store: Store,
    folder: CodeFolder | None = None,
    other_run: tuple[Chain, bool] | None = None,
) -> list[int]:
    """Store the charts of one dump's graphs, and return their chunks.

    In a diff, `other_run` is the graph to compare with, and whether that is the earlier one.
    """
    # A recompile counts in each version of its function.
    versions = {each.compiled.id: each.compiled.name or each.compiled.id for each in chains}
    by_function: dict[str | None, list[Recompile]] = {}
    for recompile in recompiles:
        by_function.setdefault(versions.get(recompile.graph), []).append(recompile)
    figures = [line_figures(each, by_function.get(versions[each.compiled.id], ())) for each in chains]
    known = (
        line
        for chain, own in zip(chains, figures, strict=True)
        if own
        for line in chain.compiled.code_lines()
    )
    files = store(files_data({line for own in figures for line in own}, known, folder, chains[0].dump.warn))
    found = []
    for chain, own in zip(chains, figures, strict=True):
        tree, curves = cost_tree(chain), list(memory_curves(chain))
        ops = chain.ops if tree.measures or curves or own else []
        numbers = {op.node.name: at for at, op in enumerate(ops)}
        data = {
            "ops": [list(dict.fromkeys([op.node.name, *(each.name for each in op.targets)])) for op in ops],
            "kernels": _kernels(chain, numbers) if tree.measures or curves or own else [],
            "time": _time(chain, tree, other_run) if tree.measures else f"This graph {why_no_costs(chain)}.",
            "memory": _memory(chain, curves) or f"This dump {why_no_memory(chain)}.",
            "lines": line_rows(own),
            "timeWithoutLine": chain.line_times_us.get(None) if own else None,
            "files": files,
        }
        found.append(store(data))
    return found


def diff_charts_data(before: Chain, after: Chain, store: Store) -> list[int]:
    """Store the charts of each side of a diff, and return their chunks."""
    earlier = charts_data([before], (), store, other_run=(after, False))
    return earlier + charts_data([after], (), store, other_run=(before, True))


def _kernels(chain: Chain, op_numbers: dict[str, int]) -> list[list[Any]]:
    views = {id: each.compiled for id, each in chain.compiled.clusters.items() if each.compiled}
    names = {id(pass_): name for name, (_, pass_) in chain.compiled.module_passes().items()}
    graphs = {cluster: pass_.try_graph(chain.dump.warn) for cluster, pass_ in views.items()}
    rows = []
    for kernel in chain.kernels:
        graph, view = graphs.get(kernel.cluster or ""), None
        if graph and kernel.name in graph.nodes:
            pass_ = views[kernel.cluster or ""]
            view = names.get(id(pass_), pass_.name)
        is_node = view is not None or kernel.name in chain.graph.nodes
        kind = KIND_NAMES[kernel.kind] if kernel.kind else None
        rows.append(
            [kernel.name, view, is_node, kernel.cluster, kind, list(map(op_numbers.get, kernel.origins))]
        )
    return rows


def _flat(root: Part) -> list[tuple[Part, int, str | int]]:
    """Return each part with its parent's position and its own key. Parents come first."""
    order: list[tuple[Part, int, str | int]] = [(root, -1, "")]
    for position, (part, _, _) in enumerate(order):
        if part.parts:
            order += [(each, position, key) for key, each in part.parts.items()]
    return order


def _time(chain: Chain, tree: CostTree, other_run: tuple[Chain, bool] | None) -> Json:
    parts = _flat(tree.root)
    rows = [
        [e.name, e.kind, parent, e.layer, e.cluster, key if e.kernel else None, e.costs]
        for e, parent, key in parts
    ]
    data = {"parts": rows, "notes": [tree.notes[each] for each in MEASURES], "changes": None}
    if other_run:
        other, is_earlier = other_run
        changes, absent = _changes(chain, tree, other)
        data["changes"] = changes if is_earlier else [pair[::-1] for pair in changes]
        note = f"Only {'before' if is_earlier else 'after'}: {some(absent)}."
        data["notes"] = [tree.notes[each] + [note] * bool(absent) for each in MEASURES]
    return data


def _changes(chain: Chain, tree: CostTree, other: Chain) -> tuple[list[list[Any]], list[str]]:
    """Return each part's costs in the other run and in this one, and the layers that only the other has."""
    their_tree = cost_tree(other)
    ours, theirs = _totals(chain, tree), _totals(other, their_tree)
    untimed = {each.name for each in other.layers if not each.is_timed}
    changes = []
    for part, keys in _keyed(chain, tree):
        known = [bool(total) for total in their_tree.root.costs]
        known[0] &= part.layer not in untimed
        own = zip(theirs.get(keys[-1], [0, 0, 0]), known, strict=True)
        changes.append([[cost if is_known else None for cost, is_known in own], ours[keys[-1]]])
    return changes, [each.name for each in other.layers if each.ops and each.name not in chain.layer_places]


def _totals(chain: Chain, tree: CostTree) -> dict[Hashable, list[float]]:
    found: dict[Hashable, list[float]] = {}
    for part, keys in _keyed(chain, tree):
        for key in keys:
            found[key] = [a + b for a, b in zip(found.get(key, [0, 0, 0]), part.costs, strict=True)]
    return found


def _keyed(chain: Chain, tree: CostTree) -> Iterator[tuple[Part, list[Hashable]]]:
    """Yield each part with what identifies it in another run, after the keys of scopes joined to it.

    A kernel's number changes from run to run, so it is known by its ops.
    """
    paths: list[tuple[str, ...]] = []
    for part, parent, _ in _flat(tree.root):
        outer = paths[parent] if paths else ()
        paths.append((*outer, *part.name.split("/")))
        if kernel := part.kernel:
            yield part, [(outer, frozenset(map(chain.label_of, kernel.origins)) or kernel.op)]
        elif part.kind is PartKind.CLUSTER:
            yield part, [(outer, part.name.partition(": ")[2] or part.name)]
        else:
            yield part, [paths[-1][:end] for end in range(len(outer) + 1, len(paths[-1]) + 1)]


def _memory(chain: Chain, curves: list[MemoryCurve]) -> list[Json]:
    positions = {(each.cluster, each.name): at for at, each in enumerate(chain.kernels)} if curves else {}
    found = []
    for curve in curves:
        colours = chart_looks.band_colours(curve)
        steps = enumerate(positions.get((curve.cluster, name)) for name in curve.lifetimes.order)
        found.append(
            {
                "cluster": curve.cluster,
                "title": chart_looks.memory_title(curve),
                "notes": chart_looks.memory_notes(curve),
                "allocated": curve.allocated_bytes,
                "length": len(curve.lifetimes.order),
                "steps": curve.steps,
                "peak": curve.peak,
                "peakWords": chart_looks.peak_words(curve),
                "keys": chart_looks.memory_keys(curve),
                "bands": [[name, colours.get(name), sizes] for name, sizes in curve.bands],
                "kernels": [(step, kernel) for step, kernel in steps if kernel is not None],
            }
        )
    return found
