"""What each of a session's files states, so that one from another run is noticed before they are joined."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from ngtf_viewer.loaders.agreement import Account
from ngtf_viewer.loaders.onnxruntime.account import CONTROL_FLOW, Placed
from ngtf_viewer.loaders.onnxruntime.dataflow import Dataflow
from ngtf_viewer.loaders.onnxruntime.graph import TensorGraph
from ngtf_viewer.loaders.onnxruntime.providers import CPU, DIRECTML
from ngtf_viewer.loaders.onnxruntime.session_parts import Session
from ngtf_viewer.loaders.onnxruntime.vocabulary import COPIES
from ngtf_viewer.model import Role

# No optimiser removes these ops.
_LASTING = {
    *(
        "LRN",
        "LSTM",
        "GRU",
        "RNN",
        "Sin",
        "Cos",
        "Tan",
        "Det",
        "CumSum",
        "TopK",
        "ArgMax",
        "Hardmax",
        "NonZero",
    ),
    *("NonMaxSuppression", "ScatterND", "ScatterElements", "GridSample", "RoiAlign"),
}
# Nor these, unless it makes a large fusion, or a node of a kind that the model lacks.
_FUSIBLE = {
    "Conv",
    "ConvTranspose",
    "MaxPool",
    "AveragePool",
    "GlobalAveragePool",
    "Softmax",
    "Erf",
    "Exp",
    "Log",
    "Abs",
    "Sqrt",
}
_LARGE_FUSION = re.compile(r"Gelu|LayerNorm|Attention|BiasSoftmax|QLinear|Integer")
_REWRITTEN = re.compile(r"^Q|Fused|Nhwc|Gemm|MatMul")
_SMALL_CHANGES = {*COPIES, "FusedConv", "FusedGemm", "Gemm", "Reshape", "Transpose", "Cast"}


def accounts_of(session: Session, files: Mapping[str, str]) -> list[Account]:
    """Return the runtime's own accounts first. `files` names the file of each of the session's parts."""
    log, assigned = session.log, [each for nodes in session.assignment for each in nodes]
    logged = log.nodes if log and len(log.nodes) >= log.stated_count else []
    listed = {"log": logged, "assignment": assigned, "profile": session.profile}
    listed = {part: nodes for part, nodes in listed.items() if nodes}
    return [*_about_placement(session, listed, files), *_about_models(session, listed, files)]


def _listing(file: str, topic: str, subjects: Iterable[str], is_whole: bool) -> Account:
    return Account(file, topic, dict.fromkeys(subjects, ""), is_whole)


def _about_placement(
    session: Session, listed: Mapping[str, list[Placed]], files: Mapping[str, str]
) -> Iterator[Account]:
    log = session.log
    # A branch that was never taken is in no profile.
    has_branches = any(each.op in CONTROL_FLOW for each in session.profile)
    if log and log.only_provider:
        yield _listing(files["log"], "the providers", {log.only_provider} - {CPU}, True)
        if log.only_count and session.profile and not has_branches:
            for part, count in (("log", log.only_count), ("profile", len(session.profile))):
                yield Account(files[part], "the graph's size", {"nodes": f"{count:,}"}, True)
    for part, nodes in listed.items():
        providers = sorted({each.provider for each in nodes} - {CPU})
        yield _listing(files[part], "the providers", providers, part != "profile" or not has_branches)
        # A name that is repeated tells nothing.
        counts = Counter(each.name for each in nodes)
        places = {each.name: each.provider for each in nodes if each.name and counts[each.name] == 1}
        yield Account(files[part], "where nodes ran", places, False)
        if part != "assignment":
            yield _listing(files[part], "the nodes", filter(None, counts), part == "log" and "" not in counts)
    compiled = Counter(each.provider for each in listed.get("log", ()) if each.is_partition)
    # DirectML is assigned single nodes, and fuses them later.
    del compiled[DIRECTML]
    assigned = Counter(nodes[0].provider for nodes in session.assignment if nodes)
    for part, counts in (("log", compiled), ("assignment", assigned)) if compiled and assigned else ():
        yield Account(files[part], "the partitions", {name: f"{n:,}" for name, n in counts.items()}, False)


def _about_models(
    session: Session, listed: Mapping[str, list[Placed]], files: Mapping[str, str]
) -> Iterator[Account]:
    own, optimised = session.model, session.optimised
    # The runtime may have been given either model, so one that fits is enough.
    models = [each for each in (optimised, own) if each]
    if models and not any(model.is_nested for model in models):
        known = {name.strip("/") for model in models for name in [*model.graph.nodes, *model.makers]}
        # The assignment is from before the later fusions, so the optimised model lacks its nodes.
        for part in (part for part in listed if own or part != "assignment"):
            names = (each.name for each in listed[part] if not each.is_partition)
            foreign = [name for name in names if "/" in name.strip("/") and not _has_part_in(name, known)]
            yield _listing(files[part], f"the {part}'s nodes", foreign, False)
            yield _listing(files["model" if own else "optimised"], f"the {part}'s nodes", (), True)
        if own and session.log:
            judged = (each.name for each in session.log.verdicts.found if "/" in each.name.strip("/"))
            yield _listing(
                files["log"], "the nodes judged", (n for n in judged if not _has_part_in(n, known)), False
            )
            yield _listing(files["model"], "the nodes judged", (), True)
        unused = session.log.removed_weights if session.log else []
        if own and unused and not any(_has_part_in(name, known) for name in unused):
            yield _listing(files["log"], "the weights", unused, False)
            yield _listing(files["model"], "the weights", (), True)
    if not own:
        return
    if session.profile:
        stated, expected = min(
            (_out_of_place(session.profile, each) for each in models), key=lambda x: len(x[0])
        )
        topic = f"the order of the model's {len(own.numbered):,} nodes"
        yield Account(files["profile"], topic, stated, False)
        yield Account(files["model"], topic, expected, False)
    for part, model in (("optimised", optimised), ("model", own)) if optimised else ():
        yield _listing(
            files[part], "the outputs", (each.name for each in model.graph.signatures[0].outputs), True
        )
    for part, nodes in listed.items():
        # A node that keeps its name keeps its op too, at most with a prefix, as FusedConv has.
        ops = {
            each.name: each.op
            for each in nodes
            if each.name in own.graph.nodes and each.name not in own.nameless
        }
        changed = {
            name: op for name, op in ops.items() if not any(_has_op(each, name, op) for each in models)
        }
        yield Account(files[part], f"the {part}'s op types", changed, False)
        yield Account(
            files["model"], f"the {part}'s op types", {n: own.graph.nodes[n].op for n in changed}, False
        )
        if not own.is_nested and not any(each.is_partition for each in nodes):
            running = {each.op.removeprefix("Fused") for each in nodes}
            yield _listing(files[part], f"the {part}'s ops", running, True)
            yield _listing(files["model"], f"the {part}'s ops", sorted(_lasting_ops(own, running)), False)


def _has_op(model: TensorGraph, name: str, op: str) -> bool:
    node = model.graph.nodes.get(name)
    return node is not None and (
        node.role is not Role.COMPUTE or node.op in op or bool(_REWRITTEN.search(op))
    )


def _has_part_in(name: str, known: set[str]) -> bool:
    """Whether some part of a name is a known name.

    The runtime names a new node or weight by adding to an old name, or else without any scope.
    """
    if name.strip("/") in known:
        return True
    cuts = [found.start() for found in re.finditer(r"[/_ ]", name)][:64]
    starts = [0, *(at + 1 for at in cuts)]
    return any(name[start:end].strip("/") in known for start in starts for end in [None, *cuts])


def _out_of_place(profile: list[Placed], model: TensorGraph) -> tuple[dict[str, str], dict[str, str]]:
    """Return the places at which the two differ, with the profile's node there and with the model's.

    The runtime numbers the model's nodes in order, and the nodes that it makes after those.
    """
    stated, expected = {}, {}
    for each in profile:
        if each.position is not None and each.position < len(model.numbered):
            name, op = model.numbered[each.position]
            if each.name != name if name else each.op != op:
                place = f"node {each.position:,}"
                stated[place], expected[place] = "a partition" if each.is_partition else each.name, name or op
    return stated, expected


def _lasting_ops(model: TensorGraph, running: set[str]) -> set[str]:
    """Return the model's ops that must still be there, given the ops that ran."""
    is_fused = running - _SMALL_CHANGES - {node.op for node in model.graph} or any(
        map(_LARGE_FUSION.search, running)
    )
    # What follows from constants and shapes alone may have been folded.
    varying = model.graph.once(Dataflow).varying
    return {model.graph.nodes[name].op for name in varying} & (_LASTING if is_fused else _LASTING | _FUSIBLE)
