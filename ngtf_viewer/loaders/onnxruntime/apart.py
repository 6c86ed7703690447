"""Sorts the files of several sessions that share a folder, as far as their node names allow."""

from ngtf_viewer.loaders.onnxruntime.graph import TensorGraph
from ngtf_viewer.loaders.onnxruntime.log import SessionLog
from ngtf_viewer.loaders.onnxruntime.rebuild import anchor_of
from ngtf_viewer.loaders.onnxruntime.session_parts import Session


def with_their_logs(models: list[Session], logs: list[SessionLog]) -> list[Session]:
    """Give a model the logged session that alone fits it, and fits no other. The rest stay apart."""
    fits = [[n for n, log in enumerate(logs) if each.model and _fits(log, each.model)] for each in models]
    joined = set()
    for session, found in zip(models, fits, strict=True):
        if len(found) == 1 and sum(found[0] in each for each in fits) == 1:
            session.add_log(logs[found[0]])
            joined.add(found[0])
    rest = [Session("").add_log(log) for number, log in enumerate(logs) if number not in joined]
    return models + rest


def _fits(log: SessionLog, model: TensorGraph) -> bool:
    """Whether the log names nodes of the model, and none in a scope that it lacks."""
    named = [(each.name, each.op) for each in log.nodes if not each.is_partition]
    named += [(each.name, each.op) for each in log.verdicts.found]
    nodes = model.graph.nodes
    is_foreign = (name for name, _ in named if "/" in name and not anchor_of(name, model))
    return any(name in nodes and nodes[name].op == op for name, op in named) and not any(is_foreign)
