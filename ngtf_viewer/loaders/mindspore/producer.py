"""MindSpore: a folder of `.ir` passes, with what fusion and the runtime wrote beside them."""

import json
import re
from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.files.folder import Folder
from ngtf_viewer.files.source import Source
from ngtf_viewer.formats.mindspore_ir import entry_of, is_failure
from ngtf_viewer.loaders.mindspore.failure import failure_of, read_failure
from ngtf_viewer.loaders.mindspore.graph import FusionSources, read_ir, stem_of
from ngtf_viewer.loaders.mindspore.members import is_kernel, name_members
from ngtf_viewer.loaders.mindspore.order import orders_in_logs, place_kernels, read_orders
from ngtf_viewer.loaders.mindspore.statements import code_lines
from ngtf_viewer.loaders.mindspore.vocabulary import VOCABULARY
from ngtf_viewer.loaders.producer import LoadContext, Producer, Recipe
from ngtf_viewer.model import CompiledGraph, DumpContents, Evidence, Graph, Node, Pass
from ngtf_viewer.words import UniqueNames

_OWN_PLACE = re.compile(r"([^/]+/)?(rank_\d+/)?(verbose_ir_files/.*|[^/]+)")
_FAILURE_PLACE = re.compile(r"(([^/]+/)?rank_\d+/om/)?[^/]+")
_FIRST_LINE_BYTES = 32
_KERNEL = re.compile(r"graph_kernel ?:")
_SOURCE_LINE = re.compile(r"^\s*(Source nodes of )?(\S+) = @([^\s:]+):([^\s{]*)", re.MULTILINE)
_DUMP_SETTINGS = {
    "common_dump_settings": {
        "op_debug_mode": 0,
        "dump_mode": 0,
        "path": "{dir}/mindspore/dump",
        "net_name": "Net",
        "iteration": "0",
        "saved_data": "tensor",
        "input_output": 2,
        "kernels": [],
        "support_device": list(range(8)),
    },
    "e2e_dump_settings": {"enable": True, "trans_flag": True},
}


def _fusion_sources(folder: Folder) -> dict[str, list[FusionSources]]:
    found: dict[str, list[FusionSources]] = {}
    for _, file in folder.matching(r"graph_kernel_cluster_\d+\.txt", nested=True):
        for is_head, name, graph, label in _SOURCE_LINE.findall(file.text()):
            fusions = found.setdefault(graph, [])
            if is_head:
                fusions.append(FusionSources(name, label, ()))
            elif fusions:
                fusions[-1] = fusions[-1]._replace(members=(*fusions[-1].members, name))
    return found


class _File(NamedTuple):
    name: str
    entry: str
    source: Source

    @property
    def kernel_graph(self) -> str | None:
        found = re.fullmatch(r"kernel_graph_?(\d+)(\.\d+)?", self.entry)
        return found[1] if found else None


def _pass_files(folder: Folder, context: LoadContext) -> list[_File]:
    """Return the first rank's pass files, sorted by trailing number. The leading numbers restart."""
    matches = reversed(list(folder.matching(r"(.*)_(\d{4,9})\.ir", nested=True)))
    numbered = {(int(match[2]), match[1]): source for match, source in matches}
    named = [(name, numbered[number, name]) for number, name in sorted(numbered)]
    # Passes that lie deeper belong to a dump of their own, in a subfolder.
    if not any(_OWN_PLACE.fullmatch(source.name) for _, source in named):
        named = [(match[1], source) for match, source in folder.matching(r"(.*)\.ir")]
    files = [_File(name, entry_of(source) or "", source) for name, source in named if not is_failure(source)]
    readable = [file for file in files if file.entry]
    for file in files if readable else ():
        if not file.entry:
            report = context.leave_out if _was_a_pass(file.source) else context.warn
            report(f"{file.source.label}, line 1: lacks its `# IR entry:`; it is left out")
    # Most passes are never parsed, so a cut in one would otherwise go unnoticed.
    for file in filter(_seems_cut, readable):
        Pass(file.name, partial(read_ir, file.source, {})).try_graph(context.leave_out)
    return readable


def _seems_cut(file: _File) -> bool:
    """Whether the last subgraph lacks its closing brace."""
    text = file.source.text()
    return text.rfind("\n}") <= text.rfind("\nsubgraph @")


def _was_a_pass(source: Source) -> bool:
    """Whether a file without an entry is a damaged pass, and not some other listing."""
    return len(source.text_head) < _FIRST_LINE_BYTES or b"subgraph @" in source.text_head


def _core(entry: str) -> str:
    """Return the entry graph's name without its number, which changes between passes."""
    return re.sub(r"^(\d+_)*|[_.]\d+$", "", entry)


def _main_line(files: list[_File]) -> Iterator[_File]:
    """Drop the files that show a side graph, or repeat the front end's after it has finished."""
    last = {file.entry: index for index, file in enumerate(files)}
    previous, finished = files[0], set()
    for index, file in enumerate(files):
        if previous.kernel_graph:
            is_aside = index < last[previous.entry] or file.entry in finished
        else:
            is_aside = file.name.startswith(("hwopt", "expand_")) and _core(file.entry) != _core(
                previous.entry
            )
        if file.kernel_graph or not is_aside:
            finished |= {previous.entry} if file.kernel_graph else set()
            previous = file
            yield file


def _sequences(files: list[_File]) -> dict[str, list[_File]]:
    """The files of each graph. A front end with only one kernel graph after it is that graph's start."""
    runs: list[dict[str, list[_File]]] = []
    for file in _main_line(files):
        if not runs or (not file.kernel_graph and runs[-1].keys() != {"front"}):
            runs.append({})
        runs[-1].setdefault(file.kernel_graph or "front", []).append(file)
    sequences, ids = {}, UniqueNames()
    for run in runs:
        front = run.pop("front") if "front" in run and len(run) == 2 else []
        sequences.update({ids.claim(graph_id): front + own for graph_id, own in run.items()})
    return sequences


def _passes(files: list[_File], fusions: dict[str, list[FusionSources]], context: LoadContext) -> list[Pass]:
    @cache
    def unfused() -> Graph | None:
        """The last pass before the first kernel is made."""
        start = next((n for n, file in enumerate(files) if _KERNEL.search(file.source.text())), 0)
        return passes[start - 1].try_graph(context.leave_out) if start else None

    def read(source: Source) -> Graph:
        graph = read_ir(source, fusions)
        return name_members(graph, unfused()) if any(map(is_kernel, graph)) else graph

    names = UniqueNames()
    passes = [Pass(names.claim(file.name), partial(read, file.source)) for file in files]
    return passes


def _load_folder(folder: Folder, context: LoadContext) -> DumpContents | None:
    files = _pass_files(folder, context)
    records = (file for _, file in folder.matching(r".*analyze_fail.*\.ir", nested=True))
    record = next(
        (each for each in records if _FAILURE_PLACE.fullmatch(each.name) and is_failure(each)), None
    )
    if not files:
        return _load_file(record, context) if record else None
    fusions, orders, graphs = _fusion_sources(folder), read_orders(folder, context.leave_out), []
    for graph_id, sequence in _sequences(files).items():
        passes = _passes(sequence, fusions, context)
        final = next((each for each in reversed(passes) if each.try_graph(context.leave_out)), None)
        if final:
            graphs.append(compiled := CompiledGraph(graph_id, passes, final))
            compiled.code_lines = partial(code_lines, [each.source for each in sequence])
            compiled.placement_evidence = Evidence.full_if(final is passes[-1])
        if final is not passes[-1]:
            # The order is that of the last pass's kernels, so it says nothing about an earlier pass.
            orders.pop(graph_id, None)
            if final:
                context.leave_out(f"graph {graph_id} is shown as of {final.name}, which is not its last pass")
        elif graph_id in orders:
            earlier = (each.try_graph(context.leave_out) for each in passes if "before_reset_id" in each.name)
            compiled.run_order = orders.pop(graph_id)
            compiled.expected_kernels = place_kernels(
                compiled.run_order, compiled.final.graph, next(earlier, None)
            )
    for graph_id in orders:
        context.warn(
            f"{folder.label}: has the execution order of kernel graph {graph_id}, but no .ir file of it"
        )
    if record:
        try:
            failed, failure = read_failure(record, "failed")
            graphs.append(failed)
        except NgtfViewerError as error:
            context.leave_out(f"{error}; it is left out")
            failure = failure_of(record)
    if not graphs:
        raise NgtfViewerError(context.gaps[-1].removesuffix("; it is left out"))
    dump = context.dump("mindspore", graphs)
    dump.failure = failure if record else None
    return dump


def _from_order(graph_id: str, order: list[str]) -> CompiledGraph:
    nodes = {
        name: Node(name, stem_of(name).rpartition("/")[2], run_order=at) for at, name in enumerate(order)
    }
    compiled = CompiledGraph.of_one_pass(graph_id, "log", Graph(nodes, vocabulary=VOCABULARY))
    compiled.run_order, compiled.expected_kernels = order, {name: name for name in nodes}
    return compiled


def _load_file(source: Source, context: LoadContext) -> DumpContents | None:
    if is_failure(source):
        failed, failure = read_failure(source, "0")
        dump = context.dump("mindspore", [failed])
        dump.failure = failure
        return dump
    if entry := entry_of(source):
        file, graph = (
            _File(re.sub(r"(_\d{4,})?\.ir$", "", source.basename), entry, source),
            name_members(read_ir(source, {}), None),
        )
        compiled = CompiledGraph.of_one_pass(file.kernel_graph or "0", file.name, graph)
        compiled.code_lines = partial(code_lines, [source])
        return context.dump("mindspore", [compiled])
    if orders := orders_in_logs([source]):
        context.warn(f"{source.label}: lists kernels but no edges; put it in the folder with the .ir files")
        return context.dump("mindspore", [_from_order(*each) for each in orders.items()])
    return None


PRODUCER = Producer(
    "mindspore",
    _load_folder,
    _load_file,
    switches={
        "passes": "MS_DEV_SAVE_GRAPHS=2",
        "order": "a MINDSPORE_DUMP_CONFIG that enables e2e_dump_settings",
    },
    recipe=Recipe(
        environment={
            "MS_DEV_SAVE_GRAPHS": "2",
            "MS_DEV_SAVE_GRAPHS_PATH": "{dir}/mindspore/ir",
        },
        enable={
            "MS_DEV_GRAPH_KERNEL_FLAGS": "--opt_level=2 --dump_as_text",
            "MINDSPORE_DUMP_CONFIG": "{dir}/mindspore/dump_config.json",
        },
        disable={"MS_DEV_GRAPH_KERNEL_FLAGS": "--opt_level=0"},
        scattered="graph_kernel_dump",
        files={"mindspore/dump_config.json": json.dumps(_DUMP_SETTINGS, indent=2)},
        lists={"MS_DEV_GRAPH_KERNEL_FLAGS": " "},
    ),
)
