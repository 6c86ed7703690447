"""One node's story through the passes."""

from functools import cached_property

from ngtf_viewer.analysis.answers.endings import Story, with_ending
from ngtf_viewer.analysis.answers.missed_fusions import missed_fusions
from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.analysis.provenance.diff import Diff
from ngtf_viewer.analysis.provenance.fate_words import describe_fate
from ngtf_viewer.analysis.provenance.history import OpenedPass
from ngtf_viewer.analysis.provenance.links import followed
from ngtf_viewer.model import (
    Fate,
    FateKind,
    Graph,
    GraphKind,
    Node,
    Role,
    cluster_title,
)
from ngtf_viewer.words import some


class Storyteller:
    def __init__(
        self, findings: Findings, lists_kernels: bool = True, passes: list[OpenedPass] | None = None
    ) -> None:
        """`lists_kernels` gives each of an op's kernels an event. For all ops, that takes quadratic time."""
        self._lists_kernels = lists_kernels
        self._findings, self._passes = findings, passes or findings.history
        diffs = [each.diff for each in self._passes]
        self._fusions = [{each.name: each for each in diff.fusions} if diff else {} for diff in diffs]
        self._encapsulated = [set(diff.encapsulated) if diff else set() for diff in diffs]

    def nodes(self) -> dict[str, Node]:
        """Return each node of any pass, as it is in the first that has its name."""
        found: dict[str, Node] = {}
        for each in self._passes:
            found.update((name, node) for name, node in each.graph.nodes.items() if name not in found)
        return found

    def members(self, stand_in: str) -> list[str]:
        """Return the nodes of the cluster that an encapsulating node of this name stands for."""
        found = (
            part.nodes.get(stand_in) for each in self._passes for part in each.pass_.graph.with_functions()
        )
        cluster = next((node.cluster for node in found if node and node.encapsulates and node.cluster), "")
        return [node.name for node in self._findings.clusters.get(cluster, ())]

    def tell(self, name: str, seen_at: int | None = None) -> Story:
        """Explain a node. `seen_at` is the index of its pass, by default the first pass with that name."""
        passes, findings = self._passes, self._findings
        if seen_at is None:
            seen_at = next(n for n, each in enumerate(passes) if name in each.graph.nodes)
            if renamed := _renamed_behind(passes[seen_at].graph, name):
                return self._tell_as(name, self.tell(renamed, seen_at))
        start, first = seen_at, passes[seen_at].graph.nodes[name]
        while (diff := passes[start].diff) is not None and (earlier := diff.earlier_name(first.name)):
            start, first = start - 1, diff.before.nodes[earlier]
        events, fate = self._follow(start, first)
        fate = self._agreed_fate(start, first, fate)
        if fate.kind is FateKind.UNKNOWN and not findings.has_closed_clusters:
            events = events[:1]  # The original is another model's, so the passes say nothing of its nodes.
        final = findings.graph.nodes.get(fate.target or "")
        story = Story(
            findings.compiled.id,
            passes[seen_at].graph.nodes[name],
            events,
            fate,
            reason=findings.host.get(final.name) if final and findings.compiled.makes_clusters else None,
            device=findings.device_names.get(final.device) if final else None,
            not_fused=self.not_fused_reasons.get(final.name) if final else None,
            basis=findings.basis_of(fate),
        )
        return with_ending(findings, story, first, self._lists_kernels)

    def _tell_as(self, name: str, story: Story) -> Story:
        """Return a story under the node's old name. It was renamed before the first pass."""
        node = story.node.copy()
        node.name = name
        kind = FateKind.REPLACED if story.fate.kind is FateKind.KEPT else story.fate.kind
        ending = f"renamed {story.node.name}" + ("" if story.ending == "kept" else f"; {story.ending}")
        return story._replace(node=node, fate=story.fate._replace(kind=kind), ending=ending)

    @cached_property
    def not_fused_reasons(self) -> dict[str, str]:
        """Why each op missed a usual fusion. Empty for a model that has not been compiled."""
        findings = self._findings
        is_compiled = findings.compiled.kind is not GraphKind.MODEL or any(
            n.fused_ops for n in findings.graph
        )
        return {**(missed_fusions(findings.graph) if is_compiled else {}), **findings.compiled.not_fused}

    def _agreed_fate(self, start: int, first: Node, told: Fate) -> Fate:
        """Return the node's fate from the provenance chain, or else `told`, the fate found pass by pass.

        Preferring the chain makes `why` agree with the other outputs.
        """
        findings = self._findings
        if findings.trace and self._passes[start].pass_ is findings.compiled.original:
            traced = findings.trace.fates[first.name]
            # An earlier pass may show what a cluster without its body hides.
            return told if traced.kind is FateKind.UNKNOWN and findings.has_closed_clusters else traced
        if told.kind is FateKind.REPLACED and told.targets == (first.name,):
            told = told._replace(kind=FateKind.KEPT)  # It was renumbered, and later got its name back.
        is_outside = told.target in findings.whole_graph.nodes and told.target not in findings.graph.nodes
        return Fate(FateKind.UNNEEDED) if is_outside else told

    def _follow(self, start: int, first: Node) -> tuple[list[tuple[str, str]], Fate]:
        """Return what each pass did to a node, and its fate in the pass with the final assignment."""
        events = [(self._passes[start].pass_.name, self._birth(start, first))]
        node: Node | None = first
        fate, own_op = Fate(FateKind.KEPT, (first.name,), first.cluster), first.op
        final_fate = None
        for index, (pass_, _, diff) in enumerate(self._passes[start + 1 :], start + 1):
            if self._passes[index - 1].pass_ is self._findings.compiled.final:
                final_fate = fate
            if not node or diff is None:
                break
            now, ops = diff.fates[node.name], node.ops_done()
            own_op = ops[0] if len(ops) == 1 else own_op
            later = diff.after.nodes.get(now.target or "")
            if now == fate and len(ops) == 1 and self._is_left_alone(index, diff, node.name, now):
                node = later
                continue
            if len(ops) > 1 and own_op in ops and (part := _split_off(diff, own_op, later)):
                happened, later = [f"split off into {part.label}"], part
                fate = Fate(FateKind.FUSED, (part.name,), part.cluster)
            else:
                happened, fate = self._events(index, diff, node, now, later), followed(fate, diff.fates)
            if happened:
                events.append((pass_.name, "; ".join(happened)))
            node = later or diff.after.nodes.get(fate.target or "")
        return events, final_fate or fate

    def _is_left_alone(self, index: int, diff: Diff, name: str, fate: Fate) -> bool:
        is_kept = fate.kind is FateKind.KEPT and fate.targets == (name,) and name not in diff.changed
        return is_kept and fate.cluster not in self._encapsulated[index] and fate.cluster not in diff.launched

    def _birth(self, index: int, node: Node) -> str:
        label_of, fusion = self._findings.label_of, self._fusions[index].get(node.name)
        if fusion or (node.origins and node.fused_ops is not None):
            members = map(label_of, fusion.absorbed if fusion else node.origins)
            return f"{node.op}, made by fusing {some(members, 8)}"
        made = f"added as {node.op}" if index else node.op
        fused = f", a fusion of {some(node.fused_ops, 8)}" if node.fused_ops else ""
        origins = node.origins or ([node.named_after] if node.named_after else [])
        return made + fused + (f", for {some(map(label_of, origins))}" if origins else "")

    def _events(self, index: int, diff: Diff, node: Node, fate: Fate, later: Node | None) -> list[str]:
        events = []
        fusion = self._fusions[index].get(fate.target or "") if fate.kind is FateKind.FUSED else None
        if fusion and len(fate.targets) == 1:
            others = some((diff.before.label_of(name) for name in fusion.absorbed if name != node.name), 8)
            into = f"fused into {diff.after.label_of(fusion.name)} ({fusion.op})"
            events.append(into + (f", with {others}" if others else ""))
        elif later and later.name in diff.renumbered:
            events += [f"renumbered to {later.label}"] if index == len(self._passes) - 1 else []
        elif fate.kind not in (FateKind.KEPT, FateKind.UNKNOWN) and fate.targets != (node.name,):
            events.append(describe_fate(fate, diff.after.label_of))
        if later and fate.kind is not FateKind.MERGED:
            events += [change.detail for change in diff.changed.get(later.name, ())]
        if fate.cluster in self._encapsulated[index]:
            events.append(f"encapsulated with {cluster_title(str(fate.cluster))}")
        if fate.cluster in diff.launched:
            events.append(
                f"{cluster_title(str(fate.cluster))} is now run by {diff.launched[str(fate.cluster)]}"
            )
        return events


def _renamed_behind(graph: Graph, name: str) -> str | None:
    """If the compiler renamed a node and left a stand-in under its name, return the new name."""
    if graph.nodes[name].role is not Role.PLUMBING:
        return None
    return next((node.name for node in graph if node.named_after == name and node.name != name), None)


def _split_off(diff: Diff, op: str, rest: Node | None) -> Node | None:
    """Where a fused node has lost an op, find the new fused node that has it. A neighbour is preferred."""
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
