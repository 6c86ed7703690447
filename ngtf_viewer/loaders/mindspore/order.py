"""The order in which MindSpore ran a graph's kernels, from its csv files or from a log."""

import re
from collections.abc import Iterable

from ngtf_viewer.errors import NgtfViewerError, Warn
from ngtf_viewer.files.folder import Folder
from ngtf_viewer.files.source import Source
from ngtf_viewer.loaders.log_files import log_lines_with
from ngtf_viewer.loaders.mindspore.graph import VIRTUAL_OPS, stem_of
from ngtf_viewer.model import Graph, Node, Role

_HEADER = re.compile(r"node.?execution.?order", re.IGNORECASE)
_LOG_LINE = re.compile(
    r"Index\[(\d{1,9})\], node name\[(.*?)\], logic id(?:.*?node info\[@?kernel_graph_?(\d+))?"
)


def orders_in_logs(files: Iterable[Source]) -> dict[str, list[str]]:
    """Return each graph's kernel order. If the log lists a graph twice, the last counts."""
    listings: dict[str, dict[int, str]] = {}
    graph_id = "0"
    for line in log_lines_with(files, [b"], node name["]):
        if found := _LOG_LINE.search(line):
            graph_id, index = found[3] or graph_id, int(found[1])
            if index in listings.setdefault(graph_id, {}):
                listings[graph_id] = {}
            listings[graph_id][index] = found[2]
    return {graph_id: [name for _, name in sorted(listing.items())] for graph_id, listing in listings.items()}


def _csv_order(source: Source) -> list[str]:
    """Return the kernel names in a csv file. Their column need not be first if a spreadsheet saved it."""
    lines = (line for line in source.text().split("\n") if not line.startswith(("#", "```")))
    rows = [[cell.strip(' "') for cell in re.split("[,;\t]", line)] for line in lines]
    cells = ((down, across, cell) for down, row in enumerate(rows) for across, cell in enumerate(row))
    header = next((found for found in cells if _HEADER.match(found[2])), None)
    if header is None:
        raise source.error("lacks the header NodeExecutionOrder-FullNameWithScope", 1)
    down, across, _ = header
    return [row[across] for row in rows[down + 1 :] if any(row[across : across + 1])]


def read_orders(folder: Folder, warn: Warn) -> dict[str, list[str]]:
    """Return each graph's kernel order, from the first rank."""
    orders: dict[str, list[str]] = {}
    for match, file in folder.matching(r"ms_execution_order_graph_(\d+)\.csv", nested=True):
        try:
            orders.setdefault(match[1], _csv_order(file))
        except NgtfViewerError as error:
            warn(f"{error}; it is left out")
    return orders or orders_in_logs(folder.top_level())


def _kernels(graph: Graph) -> list[Node]:
    return [node for node in graph if node.op != "Parameter" and node.op not in VIRTUAL_OPS]


def place_kernels(order: list[str], final: Graph, before_renumbering: Graph | None) -> dict[str, str]:
    """Give each kernel its place in the order. Returns the kernels' names, by their names in the order."""
    kernels, listed = _kernels(final), set(order)
    earlier = _kernels(before_renumbering) if before_renumbering else []
    if [stem_of(node.name) for node in earlier] == [stem_of(node.name) for node in kernels]:
        spellings = [[node.name for node in nodes] for nodes in (earlier, kernels)]
        # Swapped suffixes give both spellings the same names, and then the order file's is the earlier.
        names = max(spellings, key=lambda spelling: len(listed.intersection(spelling)))
    else:
        names = _paired_by_stem(order, kernels)
    places = {name: place for place, name in reversed(list(enumerate(order)))}
    for name, node in zip(names, kernels, strict=True):
        node.run_order = places.get(name)
        if earlier_node := before_renumbering and before_renumbering.nodes.get(name):
            earlier_node.run_order = node.run_order
    # Control flow is in the order only where it runs as a kernel.
    pairs = zip(names, kernels, strict=True)
    return {name: node.name for name, node in pairs if node.role is Role.COMPUTE or name in listed}


def _paired_by_stem(order: list[str], kernels: list[Node]) -> list[str]:
    """Match kernels without their unreliable suffixes, assuming that namesakes run in graph order."""
    waiting: dict[str | None, list[str]] = {}
    for name in reversed(dict.fromkeys(order)):
        waiting.setdefault(stem_of(name), []).append(name)
    listed = set(order)
    return [
        waiting[stem_of(node.name)].pop()
        if waiting.get(stem_of(node.name))
        else node.name + " (renumbered)" * (node.name in listed)
        for node in kernels
    ]
