"""Works out which of Grappler's files belong together, and their order, where no log says so."""

from collections.abc import Callable, Sequence

from ngtf_viewer.loaders.grappler.files import MLIR_OPTIMISER, DumpFile, Item

# As MetaOptimizer::InitializeOptimizers adds them. Custom optimisers follow.
_DEFAULT_ORDER = (
    "model_pruner",
    MLIR_OPTIMISER,
    "implementation_selector",
    "function_optimizer",
    "common_subgraph_elimination",
    "debug_stripper",
    "constant_folding",
    "shape_optimizer",
    "auto_mixed_precision",
    "pin_to_host",
    "arithmetic_optimizer",
    "layout",
    "remapper",
    "loop_optimizer",
    "dependency_optimizer",
    "memory_optimizer",
    "autoparallel",
)
# Only the closing round's optimiser has this in its name.
_CLOSING = "functional-to-region"

NodeNames = Callable[[DumpFile], frozenset[str]]
# The files that differ only in their repeat number, by `is_before`, `iteration` and `optimiser`.
_Series = dict[tuple[bool, int | None, str | None], list[DumpFile]]


def inferred_items(files: list[DumpFile], node_names: NodeNames) -> list[Item]:
    addresses: dict[int, _Series] = {}
    for file in sorted(files, key=lambda each: (each.address, each.repeat)):
        if _CLOSING not in (file.optimiser or ""):
            key = file.is_before, file.iteration, file.optimiser
            addresses.setdefault(file.address, {}).setdefault(key, []).append(file)
    return [item for series in addresses.values() for item in _items_at_address(series, node_names)]


def _items_at_address(series: _Series, node_names: NodeNames) -> list[Item]:
    rounds = [Item(files=[start]) for start in series.get((True, 0, None), [])]
    items = _without_closing_rounds(rounds, series, node_names)
    optimised = (files for (_, _, optimiser), files in series.items() if optimiser)
    for files in sorted(optimised, key=lambda each: _rank(each[0])):
        for file, item in zip(files, _owners(files, items, node_names), strict=True):
            if item:
                item.files.append(file)
    ends = [file for files in series.values() for file in files if _is_end(file)]
    for item in items:
        _check_order(item, ends)
    results = series.get((False, None, None), [])
    alone = []
    for result, item in zip(results, _owners(results, items, node_names), strict=True):
        if item:
            item.result = result
        else:
            alone.append(Item(result=result))
    return alone + items


def _is_end(file: DumpFile) -> bool:
    return not file.is_before and file.iteration is not None and not file.optimiser


def _rank(file: DumpFile) -> tuple[int, int]:
    known = (at for at, name in enumerate(_DEFAULT_ORDER) if (file.optimiser or "").startswith(name))
    return file.iteration or 0, next(known, len(_DEFAULT_ORDER))


def _without_closing_rounds(rounds: list[Item], series: _Series, node_names: NodeNames) -> list[Item]:
    """Return only the main rounds.

    A closing round follows a main round, and starts with the nodes that the main round left.
    """
    counts = (len(files) for (_, _, name), files in series.items() if name and MLIR_OPTIMISER not in name)
    main_count = max(counts, default=len(rounds))
    if len(rounds) <= main_count:
        return rounds
    if len(rounds) == 2 * main_count:
        return rounds[::2]
    left = {node_names(file) for files in series.values() for file in files if _is_end(file)}
    kept: list[Item] = []
    for position, each in enumerate(rounds):
        follows_main = bool(kept) and kept[-1] is rounds[position - 1]
        is_spare = len(rounds) - position > main_count - len(kept)
        if not (follows_main and is_spare and node_names(each.files[0]) in left):
            kept.append(each)
    return kept


def _owners(files: list[DumpFile], items: list[Item], node_names: NodeNames) -> Sequence[Item | None]:
    """Return the item of each file. Both are in order, so only where the counts differ must content tell."""
    if len(files) == len(items):
        return items

    def likeness(file: DumpFile, item: Item) -> float:
        ours, theirs = node_names(file), node_names(item.files[-1])
        return len(ours & theirs) / (len(ours | theirs) or 1)

    owners: list[Item | None] = [None] * len(files)
    first = 0
    for position in range(min(len(files), len(items))):
        # Each of the fewer takes its best match among the more, and leaves enough for the rest.
        choices = range(first, position + abs(len(files) - len(items)) + 1)
        pairs = [(at, position) if len(files) > len(items) else (position, at) for at in choices]
        scores = [likeness(files[file], items[item]) for file, item in pairs]
        best = scores.index(max(scores))
        owners[pairs[best][0]] = items[pairs[best][1]]
        first += best + 1
    return owners


def _check_order(item: Item, ends: list[DumpFile]) -> None:
    """An iteration ends with what its last optimiser left. Where the default order breaks that, mend it."""

    def is_an_end(file: DumpFile) -> bool:
        alike = (
            end for end in ends if (end.iteration, end.source.size) == (file.iteration, file.source.size)
        )
        return any(end.source.read() == file.source.read() for end in alike)

    ordered = item.files[:1]
    for iteration in dict.fromkeys(file.iteration for file in item.files[1:]):
        files = [file for file in item.files[1:] if file.iteration == iteration]
        if not is_an_end(files[-1]):
            start = ordered[-1].source.read()
            files.sort(key=lambda file: 2 if is_an_end(file) else int(file.source.read() != start))
        ordered += files
    item.files = ordered
