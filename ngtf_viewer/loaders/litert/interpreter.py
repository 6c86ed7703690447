"""One graph for each model: its operators, their origins, and where they were placed."""

import re

from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.files.folder import Folder
from ngtf_viewer.files.foreign import not_a
from ngtf_viewer.files.source import Source
from ngtf_viewer.formats.tflite.model import ModelFile, Subgraph, is_tflite
from ngtf_viewer.formats.tflite.reader import read_model
from ngtf_viewer.loaders import agreement
from ngtf_viewer.loaders.litert.ending import failure_of
from ngtf_viewer.loaders.litert.graph import LOOPS_AND_BRANCHES, ModelGraph, model_graph
from ngtf_viewer.loaders.litert.log import read_logs
from ngtf_viewer.loaders.litert.log_forms import GPU, ON_CPU
from ngtf_viewer.loaders.litert.logged import add_to_listed, body_remarks, log_remarks, place_by_log
from ngtf_viewer.loaders.litert.matching import Account, account_of
from ngtf_viewer.loaders.litert.names import CONVERSIONS
from ngtf_viewer.loaders.litert.origins import add_origins
from ngtf_viewer.loaders.litert.partitions import is_operator_list, place, read_partitions
from ngtf_viewer.loaders.litert.remarks import model_remarks
from ngtf_viewer.loaders.litert.session import Session, read_session
from ngtf_viewer.loaders.producer import LoadContext
from ngtf_viewer.loaders.tensorflow.graph_file import lazy_pass
from ngtf_viewer.loaders.tensorflow.producer import find_original
from ngtf_viewer.model import (
    Basis,
    ClusterFacts,
    CompiledGraph,
    DumpContents,
    Evidence,
    Graph,
    GraphKind,
    HostReason,
    Node,
    Pass,
    Ran,
    Reason,
    Role,
)
from ngtf_viewer.words import UniqueNames, plural

_OTHER_LIST = re.compile(r"subgraph_(\d{1,9})_ops_details\.json")
_MOST_UNTRACED = 0.1


def _with_entry(model: ModelFile, index: int) -> ModelFile:
    """Return the model with another signature's subgraph as its main one, and only that signature."""
    subgraphs = list(model.subgraphs)
    subgraphs[0], subgraphs[index] = subgraphs[index], subgraphs[0]
    return ModelFile(
        subgraphs, [each._replace(subgraph=0) for each in model.signatures if each.subgraph == index]
    )


def _note_closed_bodies(compiled: CompiledGraph, nodes: list[Node]) -> None:
    """Mark the undelegated loops and branches as control flow whose bodies may still be delegated."""
    closed = [node.name for node in nodes if node.op in LOOPS_AND_BRANCHES and node.cluster is None]
    compiled.closed_bodies = tuple(closed)
    if compiled.log:
        compiled.log.node_reasons |= dict.fromkeys(closed, HostReason(Reason.CONTROL_FLOW))


class Interpreters:
    """Collects the graphs of a dump. Its folder, if it has one, may hold a log and a SavedModel."""

    def __init__(self, context: LoadContext, folder: Folder | None = None) -> None:
        self._files = folder.top_level() if folder else []
        self._context, self._logs = context, read_logs(self._files)
        saved = folder.matching(r"saved_model\.pb(txt)?", nested=True) if folder else ()
        self._saved_models = [file for _, file in saved if file.name.count("/") == 1]
        self._ids = UniqueNames()
        self._used_logs: list[Account] = []
        self._is_placed_by_log = False
        self.graphs: list[CompiledGraph] = []
        self._operators: list[tuple[CompiledGraph, list[Node]]] = []

    def add(self, source: Source, beside: list[Source], number: str | None, is_alone: bool) -> None:
        """Add a model's graphs. If its folder has other models, use only operator lists that fit it."""
        if not is_tflite(source):
            raise not_a(source, "a LiteRT (TensorFlow Lite) model")
        model, session = read_model(source), Session()
        others = [file for file in beside if not is_tflite(file)]
        # By subgraph.
        partitions: dict[int, list[list[int]]] = {}
        for file in others:
            index = int(named[1]) if (named := _OTHER_LIST.match(file.basename)) else 0
            try:
                if is_alone and file.basename.removesuffix(".gz") == "session.json":
                    session = read_session(file)
                elif index not in partitions and index < len(model.subgraphs) and is_operator_list(file):
                    partitions[index] = read_partitions(file, model.subgraphs[index])
            except NgtfViewerError as error:
                if is_alone:
                    self._context.leave_out(f"{error}; it is left out")
        name = session.name or re.sub(r"\.gz$", "", source.basename)
        original = find_original(others, self._context) if is_alone else None
        if is_alone and not (original or self._context.has_original) and len(self._saved_models) == 1:
            original = lazy_pass("original", self._saved_models[0], self._context)
        entries = {each.subgraph: each.name for each in model.signatures}
        found = {index: account_of(self._logs, model, index) for index in sorted({0, *entries})}
        accounts = {index: each for index, each in found.items() if each}
        self._used_logs += [each for each in accounts.values() if each.turns or each.table]
        ran = [index for index in session.subgraphs or () if index == 0 or index in entries]
        unseen = []
        if session.subgraphs is None and partitions:
            # An interpreter's list is only of the first signature, which may not be the one that ran.
            unseen = sorted(entries.keys() - {0})
            session = session._replace(ran=Ran.UNKNOWN) if unseen else session
        elif session.subgraphs is None and accounts:
            benchmarked = [
                at for at, e in accounts.items() if e.table or e.log.signature == entries.get(at, 0)
            ]
            ran = benchmarked or list(accounts)
            is_placed = any(each.turns for each in accounts.values())
            unseen = sorted(entries.keys() - accounts.keys()) if is_placed and not benchmarked else []
        for index in ran or [0]:
            own = session._replace(name=f"{name}: {entries[index]}" if index else name, subgraphs=tuple(ran))
            entered = _with_entry(model, index) if index else model
            compiled = self._add(entered, partitions.get(index), accounts.get(index), own, number)
            compiled.remarks += body_remarks(self._logs, model, index)
            compiled.original = original
            compiled.unplaced_parts = tuple(f"signature {entries[each]}" for each in unseen)

    def add_listed(self, subgraph: Subgraph, listing: Source) -> None:
        self._add(ModelFile([subgraph], []), read_partitions(listing, subgraph), None, Session(), None)

    def _add(
        self,
        model: ModelFile,
        partitions: list[list[int]] | None,
        account: Account | None,
        session: Session,
        number: str | None,
    ) -> CompiledGraph:
        main, built = model.subgraphs[0], model_graph(model)
        remarks = model_remarks(model, built)
        is_placed = partitions is not None or bool(account and account.tells_placement)
        built = model_graph(model, only_main=True) if is_placed else built
        nodes = built.operators[0]
        final = Pass("converted", lambda: self._traced(model, built, compiled.original))
        graph_id = self._ids.claim(number or str(len(self.graphs)))
        compiled: CompiledGraph = CompiledGraph(graph_id, [final], final, name=session.name, remarks=remarks)
        compiled.placement_evidence = Evidence.FULL if is_placed else Evidence.NONE
        compiled.not_loaded = list(session.not_loaded)
        if partitions is not None:
            compiled.log = place(main, nodes, partitions)
            clusters = (node.cluster for node in nodes if node.cluster is not None)
            compiled.clusters = {id: ClusterFacts(session.backend, session.ran) for id in clusters}
        if account:
            compiled.remarks = [*log_remarks(account, nodes), *remarks]
            compiled.not_loaded += account.not_loaded
            if account.table and not account.table.is_whole:
                self._context.leave_out(f"{session.name}: the table of times is cut, so it is left out")
            if partitions is not None:
                self._compare_counts(account, partitions)
                add_to_listed(compiled, account, main, nodes)
            elif is_placed:
                place_by_log(compiled, account, main, nodes)
                self._is_placed_by_log = True
        if is_placed:
            self._warn_of_other_subgraphs(model, session)
            _note_closed_bodies(compiled, nodes)
        self.graphs.append(compiled)
        self._operators.append((compiled, nodes))
        return compiled

    def _compare_counts(self, account: Account, partitions: list[list[int]]) -> None:
        """Add a gap unless the log's count for the GPU is the size of one listed partition, or of all."""
        listed = [*map(len, partitions), sum(map(len, partitions))]
        for taken in (each.taken for each in account.standing if each.backend == GPU and each.taken):
            sizes = {"the log": taken, "the list": taken if taken in listed else listed[-1]}
            claims = (
                agreement.Account(file, "the GPU", {"operators": f"{n:,}"}, True) for file, n in sizes.items()
            )
            agreement.disagreeing_files(claims, self._context.add_gap)

    def _warn_of_other_subgraphs(self, model: ModelFile, session: Session) -> None:
        inner = model.called_by(0) if session.subgraphs else range(len(model.subgraphs))
        if count := sum(len(model.subgraphs[index].operators) for index in inner if index):
            self._context.warn(
                f"{session.name}: partitions are known only for the main subgraph, so an op with a "
                f"body counts as one op; open the model alone to see the {plural(count, 'other operator')}"
            )

    def _traced(self, model: ModelFile, built: ModelGraph, original: Pass | None) -> Graph:
        """Return the graph with its origins.

        They are added this late since --original applies after loading.
        """
        if original and (graph := original.try_graph(self._context.leave_out)):
            add_origins(graph, model, built)
            built.graph.traced_by = Basis.STRUCTURE
            own = [node for nodes in built.operators.values() for node in nodes if node.op not in CONVERSIONS]
            untraced = sum(
                not node.origins for node in own if node.role is Role.COMPUTE and node.op != "RESHAPE"
            )
            has_closed_body = len(model.subgraphs) > len(built.operators) and any(
                each.calls and each.op != "CALL_ONCE" for each in model.subgraphs[0].operators
            )
            if untraced or has_closed_body:
                built.graph.fusion_evidence = Evidence.PARTIAL
            if untraced > _MOST_UNTRACED * len(own):
                self._context.warn(
                    f"{untraced:,} of {plural(len(own), 'operator')} come from no node of the original "
                    "graph, which may be cut or another model's"
                )
        return built.graph

    def dump(self) -> DumpContents:
        placed = [each for log in self._logs for each in log.delegations if each.backend not in ON_CPU]
        is_listed = any(each.settled for each in self.graphs)
        has_more = any(log.tables or (log.delegations and not is_listed) for log in self._logs)
        if (placed or has_more) and not self._used_logs:
            label = self._context.label
            self._context.leave_out(f"{label}: the delegates' log fits no model here, so it is left out")
        elif any(log.tables for log in self._logs) and not any(each.table for each in self._used_logs):
            self._context.warn(
                f"{self._context.label}: the table of times fits no model here, so it is left out"
            )
        dump = self._context.dump("litert", self.graphs)
        dump.failure = failure_of(self._logs, self._files, self._operators)
        if not any(each.placement_evidence for each in self.graphs):
            dump.rules = None
            for compiled in self.graphs:
                compiled.kind = GraphKind.REWRITTEN
        elif self._is_placed_by_log:
            # `capture` cannot run on a phone.
            dump.switches = {**dump.switches, **dict.fromkeys(["clusters", "ran"], dump.switches["times"])}
        return dump
