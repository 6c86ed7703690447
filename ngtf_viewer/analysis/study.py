"""What is known about one compiled graph, each fact worked out when first asked for."""

from functools import cached_property

from ngtf_viewer import progress
from ngtf_viewer.analysis.flatten import open_clusters
from ngtf_viewer.analysis.fusion import Fusion
from ngtf_viewer.analysis.origins import Became, Trace, trace
from ngtf_viewer.analysis.placement import Verdict, host_verdicts
from ngtf_viewer.analysis.traversal import reachable
from ngtf_viewer.model import CompiledGraph, Dump, Graph, Node, Pass, Role
from ngtf_viewer.words import natural, plural, some


class Study:
    def __init__(self, dump: Dump, compiled: CompiledGraph) -> None:
        self.dump, self.compiled = dump, compiled

    @cached_property
    def graph(self) -> Graph:
        """The final assignment, with encapsulated clusters opened."""
        return open_clusters(self.compiled.final.graph)

    @cached_property
    def original(self) -> Graph | None:
        stage = self.compiled.original
        return stage.try_graph(self.dump.warn) if stage else None

    @property
    def main_stage(self) -> Pass:
        """What to show first: the user's own graph if the dump has it, else the final assignment."""
        original = self.compiled.original
        is_apart = original and original not in self.compiled.passes and self.original is not None
        return original if original and is_apart else self.compiled.final

    @cached_property
    def marks(self) -> Graph | None:
        return self.compiled.marks.try_graph(self.dump.warn) if self.compiled.marks else None

    @cached_property
    def trace(self) -> Trace | None:
        if self.original is None:
            return None
        progress.announce(f"Tracing your nodes to graph {self.compiled.id}")
        found = trace(self.original, self.graph)
        traced = sum(fate.target is not None for fate in found.fates.values())
        visible = sum(not node.encapsulates and node.role is Role.COMPUTE for node in self.graph)
        if traced * 2 < visible:
            self.dump.warn(
                f"graph {self.compiled.id} has only {plural(traced, 'node')} in common with the original "
                "graph; name the right one with --original"
            )
        return found

    @cached_property
    def fusions(self) -> list[Fusion]:
        fused = [node for node in self.graph if node.fused_ops is not None]
        needs_tracing = any(not node.absorbed for node in fused)
        traced = {each.name: each for each in self.trace.fusions} if needs_tracing and self.trace else {}
        fusions = [traced.get(node.name) or Fusion(node.name, node.op, node.absorbed) for node in fused]
        if untraced := sum(not each.absorbed for each in fusions):
            advice = "" if self.original else "; name your own graph with --original"
            count = plural(untraced, "fused node")
            self.dump.warn(f"graph {self.compiled.id}: the members of {count} could not be traced{advice}")
        return fusions

    @cached_property
    def clusters(self) -> dict[str, list[Node]]:
        """The members of each cluster, in order of id. Empty for one whose body is unknown."""
        members: dict[str, list[Node]] = {}
        for node in self.graph:
            if node.cluster is not None:
                members.setdefault(node.cluster, []).extend(() if node.encapsulates else (node,))
        return {cluster: members[cluster] for cluster in sorted(members, key=natural)}

    @cached_property
    def has_closed_clusters(self) -> bool:
        return any(node.encapsulates for node in self.graph)

    @cached_property
    def split_reasons(self) -> dict[str, dict[str, set[str]]]:
        """For each cluster, why the log says that each one before it stayed apart."""
        found: dict[str, dict[str, set[str]]] = {}
        for split in self.compiled.log.splits if self.compiled.log else ():
            found.setdefault(split.target, {})[split.source] = set(split.reasons)
        return found

    @cached_property
    def _users_names(self) -> dict[str, str]:
        fates = self.trace.fates if self.trace else {}
        renamed = (Became.REPLACED, Became.FED)
        return {fate.target: name for name, fate in fates.items() if fate.target and fate.became in renamed}

    def users_name(self, name: str) -> str:
        """The name that a compiled node has in the user's own graph, if it has one."""
        node = self.graph.nodes.get(name)
        return self._users_names.get(name) or (node and node.origin) or name

    @cached_property
    def host(self) -> dict[str, Verdict]:
        return host_verdicts(
            self.graph, self.marks, self.compiled.log, self.dump.rules, self.compiled.settled
        )

    @cached_property
    def is_setup(self) -> bool:
        """True for a graph that only initialises, checks or saves variables, or computes nothing."""
        if self.compiled.setup:
            return True
        roles = {node.role for node in self.graph}
        if Role.COMPUTE not in roles:
            return bool(roles)
        if Role.VARIABLE not in roles or Role.INPUT in roles:
            return False
        if not self.graph.edge_count():
            return Role.OUTPUT not in roles and Role.VARIABLE_ACCESS in roles
        consumers = self.graph.consumers()
        variables = [node.name for node in self.graph if node.role is Role.VARIABLE]
        after_variables = reachable(variables, lambda name: (node.name for node in consumers[name]))
        return all(self.graph.nodes[name].role is not Role.COMPUTE for name in after_variables)

    def _behind_packing(self, name: str) -> str:
        """Plumbing that the compiler named says nothing, so the op before it stands in."""

        def sources(each: str) -> list[str]:
            node = self.graph.nodes.get(each)
            return (
                [edge.source for edge in node.data_inputs()[:1]]
                if node and node.stem and node.role is Role.PLUMBING
                else []
            )

        return list(reachable([name], sources))[-1]

    @cached_property
    def purpose(self) -> str:
        """What the graph is for, in a few words."""
        if self.compiled.setup:
            return self.compiled.setup
        fetched = [edge.source for node in self.graph if node.role is Role.OUTPUT for edge in node.inputs[:1]]
        fetched += [edge.source for edge in self.graph.results]
        if self.is_setup:
            has_variables = any(node.role is Role.VARIABLE for node in self.graph)
            return ("variable lookup" if fetched else "initialisation") if has_variables else "no computation"
        used = {edge.source for node in self.graph for edge in node.inputs} | set(fetched)
        ends = [node for node in self.graph if node.name not in used and node.inputs]
        targets = [node.name for node in ends if node.role is not Role.OUTPUT]
        parts = [f"fetches {some(dict.fromkeys(map(self._behind_packing, fetched)), 2)}"] if fetched else []
        return ", ".join(parts + ([f"runs {some(targets, 2)}"] if targets else [])) or "graph"
