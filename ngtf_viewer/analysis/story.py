"""One node's story through the passes."""

import difflib
import re
from collections.abc import Collection, Iterable, Sequence
from fnmatch import translate
from typing import NamedTuple

from ngtf_viewer.analysis.diff import Diff
from ngtf_viewer.analysis.history import Step
from ngtf_viewer.analysis.origins import Became, Fate
from ngtf_viewer.analysis.study import Study
from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.model import Node, Reason, cluster_title
from ngtf_viewer.words import some

_MAX_SUGGESTION_CANDIDATES = 2000


class Story(NamedTuple):
    graph: str
    name: str
    op: str
    # The name of a pass, and what it did to the node.
    events: list[tuple[str, str]]
    fate: Fate
    reason: Reason | None
    ending: str


class Storyteller:
    def __init__(self, study: Study, steps: Sequence[Step]) -> None:
        self._study, self._steps = study, steps
        self._absorbed = [
            {each.name: each for each in step.diff.fusions} if step.diff else {} for step in steps
        ]
        self._encapsulated = [set(step.diff.encapsulated) if step.diff else set() for step in steps]

    def names(self) -> dict[str, None]:
        return {name: None for step in self._steps for name in step.graph.nodes}

    def members(self, stand_in: str) -> list[str]:
        """The nodes of the cluster that an encapsulating node of this name stands for."""
        found = (step.stage.graph.nodes.get(stand_in) for step in self._steps)
        cluster = next((node.cluster for node in found if node and node.cluster), "")
        return [node.name for node in self._study.clusters.get(cluster, ())]

    def tell(self, name: str, seen_at: int | None = None) -> Story:
        """The story of the node that has this name at a step, by default the first at which one has."""
        steps = self._steps
        if seen_at is None:
            seen_at = next(n for n, step in enumerate(steps) if name in step.graph.nodes)
        start, first = seen_at, steps[seen_at].graph.nodes[name]
        while (diff := steps[start].diff) is not None and (earlier := diff.earlier_name(first.name)):
            start, first = start - 1, diff.before.nodes[earlier]
        events, fate, node = self._follow(start, first)
        verdict = self._study.host.get(node.name) if node and self._study.dump.makes_clusters else None
        ending = self._ending(first, fate, node, str(verdict) if verdict else None)
        op = steps[seen_at].graph.nodes[name].op
        return Story(self._study.compiled.id, name, op, events, fate, verdict and verdict.reason, ending)

    def _follow(self, start: int, first: Node) -> tuple[list[tuple[str, str]], Fate, Node | None]:
        """What each pass did, and the fate and the node at the pass with the final assignment."""
        events = [(self._steps[start].stage.name, self._birth(start, first))]
        node: Node | None = first
        fate, own_op = Fate(Became.KEPT, first.name, first.cluster), first.op
        outcome = None
        for index, (stage, _, diff) in enumerate(self._steps[start + 1 :], start + 1):
            if self._steps[index - 1].stage is self._study.compiled.final:
                outcome = fate, node
            if not node or diff is None:
                break
            now, ops = diff.fates[node.name], node.ops_done()
            own_op = ops[0] if len(ops) == 1 else own_op
            later = diff.after.nodes.get(now.target or "")
            happened = self._events(index, diff, node, now, later)
            if len(ops) > 1 and own_op in ops and (part := _split_off(diff, own_op, later)):
                now, later, happened = (
                    Fate(Became.FUSED, part.name, part.cluster),
                    part,
                    [f"split off into {part.name}"],
                )
            if happened:
                events.append((stage.name, "; ".join(happened)))
            # These say the least, so they do not hide an earlier fusion.
            is_minor = now.became in (Became.REPLACED, Became.UNKNOWN) and fate.became is Became.FUSED
            became = fate.became if is_minor or now.became is Became.KEPT else now.became
            fate, node = Fate(became, now.target or (fate.target if is_minor else None), now.cluster), later
        return events, *(outcome or (fate, node))

    def tell_all(self) -> list[dict[str, Story]]:
        """For each step, the story of each of its nodes."""
        told: list[dict[str, Story]] = []
        for index, (_, graph, diff) in enumerate(self._steps):
            earlier = {name: diff.earlier_name(name) for name in graph.nodes} if diff is not None else {}
            told.append(
                {
                    name: told[-1][old] if (old := earlier.get(name)) else self.tell(name, index)
                    for name in graph.nodes
                }
            )
        return told

    def _birth(self, index: int, node: Node) -> str:
        fusion = self._absorbed[index].get(node.name)
        if fusion or node.absorbed:
            return f"{node.op}, made by fusing {some(fusion.absorbed if fusion else node.absorbed, 8)}"
        made = f"added as {node.op}" if index else node.op
        fused = f", a fusion of {some(node.fused_ops, 8)}" if node.fused_ops else ""
        return made + fused + (f", for {node.origin}" if node.origin else "")

    def _events(self, index: int, diff: Diff, node: Node, fate: Fate, later: Node | None) -> list[str]:
        events = []
        if fusion := self._absorbed[index].get(fate.target or "") if fate.became is Became.FUSED else None:
            others = some((name for name in fusion.absorbed if name != node.name), 8)
            events.append(f"fused into {fusion.name} ({fusion.op})" + (f", with {others}" if others else ""))
        elif fate.target in diff.renumbered:
            events += [f"renumbered to {fate.target}"] if index == len(self._steps) - 1 else []
        elif fate.became not in (Became.KEPT, Became.UNKNOWN) and not (later and later.name == node.name):
            events.append(str(fate))
        if later and fate.became is not Became.MERGED:
            events += [change.detail for change in diff.changed.get(later.name, ())]
        if fate.cluster in self._encapsulated[index]:
            events.append(f"encapsulated with {cluster_title(str(fate.cluster))}")
        return events

    def _ending(self, first: Node, fate: Fate, node: Node | None, verdict: str | None) -> str:
        is_itself = fate.became is Became.KEPT or (fate.became is Became.REPLACED and first.stem is not None)
        parts = [] if is_itself or (fate.became is Became.UNKNOWN and fate.cluster) else [str(fate)]
        if fate.became is Became.FUSED and fate.target == first.name and node:
            parts = [f"fused, as {node.op}"]
        if fate.cluster is not None:
            parts.append(f"runs in {cluster_title(fate.cluster)}")
        elif verdict and fate.became is not Became.FED:
            parts.append(f"on the host: {verdict}")
        if node and node.run_order is not None:
            parts.append(f"runs as kernel {node.run_order}")
        return "; ".join(parts) or "kept"


def _split_off(diff: Diff, op: str, rest: Node | None) -> Node | None:
    """Where a fused node has lost an op, the new fused node that has it: by preference, a neighbour."""
    if rest and op in (rest.fused_ops or (op,)):
        return None
    made = (diff.after.nodes[each.name] for each in diff.fusions if diff.earlier_name(each.name) is None)
    parts = [node for node in made if op in (node.fused_ops or ())]
    near = {rest.name, *(edge.source for edge in rest.inputs)} if rest else set()
    return max(
        parts,
        key=lambda part: not near.isdisjoint([part.name, *(e.source for e in part.inputs)]),
        default=None,
    )


def find_names(query: str, names: Collection[str], label: str) -> list[str]:
    """The nodes that a name, a tensor's name, a scope or a glob stands for."""
    for exact in (query, re.sub(r"^\^|:\d+$", "", query)):
        if exact in names:
            return [exact]
    glob = re.compile(translate(query))
    scope = query.rstrip("/") + "/"
    if found := [name for name in names if name.startswith(scope) or glob.match(name)]:
        return found
    similar = _suggestions(query, names)
    advice = f"; did you mean {', '.join(similar)}?" if similar else ""
    raise NgtfViewerError(f"{label}: has no node, scope or match for {query!r}{advice}")


def _suggestions(query: str, names: Iterable[str]) -> list[str]:
    wanted = query.lower()[:200]
    by_lower = {name.lower(): name for name in names}
    # difflib is slow, so it sees only the names that share the most pieces with the query.
    pieces = {wanted[at : at + 3] for at in range(max(1, len(wanted) - 2))}
    likely = sorted(by_lower, key=lambda name: (-sum(piece in name for piece in pieces), len(name)))
    likely = likely[:_MAX_SUGGESTION_CANDIDATES]
    close = difflib.get_close_matches(wanted, likely, 3, 0.7)
    ends = {name.rpartition("/")[2]: name for name in reversed(likely)}
    partial = [name for name in likely if wanted in name] + [
        ends[end] for end in difflib.get_close_matches(wanted, ends)
    ]
    return [by_lower[name] for name in dict.fromkeys(close + partial)][:3]
