"""The report's sections on placement: clusters, the host, splits and predictions."""

from ngtf_viewer.analysis.answers.report import ClusterSummary, GraphReport, HostGroup, joined_by_cure
from ngtf_viewer.analysis.placement.host_reasons import describe_reason, is_on_host
from ngtf_viewer.exporters.text.lines import Row, Section, item, row, short_names
from ngtf_viewer.model import Basis, Edge, Evidence, Reason, Role, cluster_title
from ngtf_viewer.words import Listed, Text, duration, plural, tallied


def cluster_section(graph: GraphReport, most: int, brief: bool) -> Section:
    def tensors(edges: dict[Edge, None]) -> Listed | str:
        nodes = graph.findings.graph.nodes
        state = (Role.VARIABLE, Role.VARIABLE_ACCESS, Role.CONSTANT)
        ordered = sorted(edges, key=lambda edge: edge.source in nodes and nodes[edge.source].role in state)
        labels = [str(Edge(graph.findings.users_label(source), port)) for source, port in ordered]
        return short_names(labels, 2) if labels else "nothing"

    def cluster_row(cluster: ClusterSummary) -> Row:
        title = cluster_title(cluster.id)
        backend = f" ({cluster.facts.backend})" if cluster.facts.backend else ""
        text: Text = ("its body was not dumped",)
        caption = text
        if cluster.members:
            ops, places = tallied(cluster.ops), short_names(graph.places_of(cluster))
            text = f"{plural(len(cluster.members), 'node')} (", ops, ") in ", places
            caption = ops, " in ", places
        below = [row("detail", each) for each in run_facts(graph, cluster)]
        if cluster.inputs or cluster.outputs:
            below.insert(
                0, row("detail", "takes ", tensors(cluster.inputs), "; gives ", tensors(cluster.outputs))
            )
        cells = ("Cluster", title + backend), ("Nodes", f"{len(cluster.members) or '?'}")
        return item(
            title, f"{backend}: ", *text, cluster=cluster.id, cells=cells, caption=caption, below=below
        )

    section = Section("Clusters", graph.clusters, most, "clusters", cluster_row)
    if brief and section.short_length < len(section.rows):
        section.rows = sorted(
            graph.clusters, key=lambda each: (-(each.facts.time_us or 0), -len(each.members))
        )
    return section


def run_facts(graph: GraphReport, cluster: ClusterSummary) -> list[str]:
    facts, parts = cluster.facts, []
    if facts.basis is Basis.INFERRED and cluster.members:
        parts.append("its members are inferred from the nodes left out of it")
    if facts.kernel_evidence is Evidence.FULL and not facts.function:
        parts.append(plural(len(facts.kernels), "kernel"))
    if facts.time_us is not None and not facts.function:
        timing = graph.findings.compiled.timing
        is_launch = timing and facts.backend in timing.launch_only
        parts.append(f"{duration(facts.time_us)} in {'launches' if is_launch else 'kernels'}")
    # The log counts whole milliseconds.
    if facts.compile_ms is not None:
        times = (
            f" {len(facts.compilations):,} times"
            if len(facts.compilations or ()) > 1 and facts.compilations
            else ""
        )
        parts.append(
            f"{duration(facts.compile_ms * 1000) if facts.compile_ms else 'under 1 ms'} to compile{times}"
        )
    if facts.steady_ms is not None:
        parts.append(
            f"then {duration(facts.steady_ms * 1000) if facts.steady_ms >= 1 else 'under 1 ms'} a call"
        )
    return list(filter(None, [graph.findings.cluster_trouble(cluster.id), ", ".join(parts)]))


def host_sections(graph: GraphReport, most: int, brief: bool) -> list[Section]:
    """List the ops on the host, and then those that only the user's map leaves out of the clusters."""

    def group_row(group: HostGroup) -> Row:
        reason, op, names = group
        shown, count = short_names(list(map(graph.findings.users_label, names))), f"{len(names):,}"
        cells, lead = [("Op", op), ("Count", count)], [f"{count} {op}"]
        if is_on_host(reason):
            cells, lead = (
                [("Reason", describe_reason(reason)), *cells],
                [describe_reason(reason), ": ", *lead],
            )
        return item(*lead, " (", shown, ")", node=names[0], cells=tuple(cells), caption=(shown,))

    compiled = graph.findings.compiled
    is_shown = compiled.settled or compiled.is_summarised
    on_host = [each for each in graph.host if is_on_host(each.reason) and is_shown]
    # The report's first line has said that.
    on_host = [each for each in on_host if each.reason.code is not Reason.NOT_LOADED]
    if brief:
        # One row for the many kinds of op that have the same cure, which would hide the other reasons.
        on_host = joined_by_cure(on_host)
    left_out = [each for each in graph.host if not is_on_host(each.reason)]
    return [
        Section("On the host", on_host, most, "kinds of op", group_row),
        Section("In no cluster", left_out, most, "kinds of op", group_row),
    ]


def split_rows(graph: GraphReport) -> list[Row]:
    rows, kept, label = [], graph.findings.clusters, graph.findings.users_label
    for split, edges in sorted(graph.splits, key=lambda each: -sum(end in kept for end in each[0][:2])):
        pair = " and ".join(end if end in kept else f"{end} (dropped)" for end in split[:2])
        places = Listed(
            edges,
            1,
            lambda edge: f"{label(edge.source)} → {label(edge.target)}",
            lambda count: f", and {plural(count, 'more edge')}",
        )
        node, below = (edges[0].target, [row("detail", "at ", places)]) if edges else (None, [])
        rows.append(item(pair, f": {split.explanation}", node=node, cluster=split.target, below=below))
    return rows


def what_if_rows(graph: GraphReport) -> list[Row]:
    now, held = len(graph.clusters), sum(len(each.members) for each in graph.clusters)
    examples = {group.op: group.names[0] for group in graph.host}
    rows = []
    for op, clusters, nodes in graph.what_if:
        if (clusters, nodes) != (now, held):
            gain = (
                f"join {now:,} clusters into {clusters:,}"
                if clusters < now
                else f"give {plural(clusters, 'cluster')}"
            )
            sizes = f", with {plural(nodes, 'node')} (now {held:,})"
            rows.append(item(f"supporting {op} would {gain}", sizes, node=examples.get(op)))
    return rows
