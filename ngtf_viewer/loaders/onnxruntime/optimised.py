"""Gives the nodes of an optimised model their origins. The runtime does not state what a node took in."""

from collections import Counter
from collections.abc import Callable, Container, Mapping
from os.path import commonprefix

from ngtf_viewer.loaders.common_ops import is_product_op
from ngtf_viewer.loaders.onnxruntime import ops
from ngtf_viewer.loaders.onnxruntime.anchors import Anchors
from ngtf_viewer.loaders.onnxruntime.dataflow import Dataflow, in_order
from ngtf_viewer.loaders.onnxruntime.graph import TensorGraph
from ngtf_viewer.loaders.onnxruntime.inlined import restorer
from ngtf_viewer.loaders.onnxruntime.members import Members
from ngtf_viewer.loaders.onnxruntime.remarks import DROPPED
from ngtf_viewer.loaders.onnxruntime.transposes import add_moved_transposes
from ngtf_viewer.loaders.onnxruntime.vocabulary import COPIES, DEVICE_COPIES, without_additions
from ngtf_viewer.model import Basis, CompiledGraph, Edge, Evidence, Graph, Node, Role
from ngtf_viewer.words import UniqueNames

# For each later node, the user's ops whose work it does. None where that is unknown.
Origins = dict[str, list[Node] | None]
# The end of the name of a nameless node that the user's model lacks.
NEW = " (new)"
MODULES_QUESTION = "which module each op is in"


def set_origins(node: Node, members: list[Node], shared: Container[str] = ()) -> None:
    """State whose work a node does. `shared` are the ops that other nodes do too."""
    names = tuple(each.name for each in members)
    node.origins = () if names == (node.name,) else names
    node.fused_ops = tuple(each.op for each in members) if len(members) > 1 else None
    if namesake := next((each for each in members if each.name == node.name), None):
        node.short_name = namesake.short_name
    elif len(members) == 1 and members[0].op == node.op and node.name.startswith(("_inlfunc_", "_if_")):
        node.short_name = members[0].label
    elif len(members) == 1 and "/" not in node.name:
        # Its scope was only a guess from its neighbours.
        node.short_name = "/".join([*members[0].scope, node.label.rpartition("/")[2]])
    elif len(members) > 1:
        # The runtime's own names for fusions are long, or say nothing of the layer.
        own = [each for each in members if each.name not in shared] or members
        products = [each for each in own if is_product_op(each.op) and not _adds_only_bias(node, each)]
        own = products if len(products) == 1 else own
        scopes = [without_additions(each.label).split("/")[:-1] for each in own]
        if scope := commonprefix(scopes) or scopes[0]:
            node.short_name = "/".join([*scope, node.op])


def _adds_only_bias(node: Node, product: Node) -> bool:
    return product.op == "Gemm" and not is_product_op(node.op)


def trace_optimised(own: TensorGraph, optimised: TensorGraph) -> None:
    """Give the optimised graph's nodes their origins, and its nameless ones their names in the user's."""
    names = (name for node in optimised.graph for name in (node.name, *node.output_names))
    origins = _origins(own.graph, optimised.graph, restorer(own, names))
    renamed = _names_in_original(own, optimised, origins)
    if renamed:
        for node in optimised.graph:
            if node.name in renamed:
                node.name = renamed[node.name]
                node.short_name = own.graph.label_of(node.name)
            node.inputs = tuple(Edge(renamed.get(source, source), port) for source, port in node.inputs)
        optimised.nameless = set(renamed.values())
    optimised.graph = optimised.graph.with_nodes(optimised.graph)
    _state(optimised.graph, {renamed.get(name, name): each for name, each in origins.items()})


def trace_to_original(original: Graph, compiled: CompiledGraph) -> None:
    """Trace a session, or a model that was optimised beforehand, to the model that the user wrote."""
    final = compiled.final.graph
    if final.fusion_evidence is Evidence.NONE and compiled.original is None:
        final.fusion_evidence = Evidence.FULL  # Only the user's model was missing.
    _state(final, _origins(original, final, lambda name: name))
    # The origins now skip the model that the session was given, so that is no step on the way.
    compiled.passes = [compiled.final]
    compiled.unanswered = {
        asked: key for asked, key in compiled.unanswered.items() if asked != MODULES_QUESTION
    }
    compiled.remarks = [each for each in compiled.remarks if each.topic != DROPPED]


def _state(graph: Graph, origins: Origins) -> None:
    uses = Counter(each.name for members in origins.values() if members and members[1:] for each in members)
    shared = {name for name, count in uses.items() if count > 1}
    for name, members in origins.items():
        set_origins(graph.nodes[name], members or [], shared)
    graph.traced_by = graph.traced_by or Basis.STRUCTURE
    graph.fusion_evidence = min(graph.fusion_evidence, Evidence.full_if(None not in origins.values()))


def _origins(before: Graph, after: Graph, restore: Callable[[str], str]) -> Origins:
    flow, order = before.once(Dataflow), in_order(after)
    anchors = Anchors(flow, order, restore)
    work = [node for node in order if node.role is Role.COMPUTE]
    origins = Members(flow, anchors).of_all([node for node in work if node.op not in COPIES])
    _add_moved_quantisers(work, flow, anchors, origins)
    _add_helpers(work, after.consumers(), origins)
    _add_moved_biases(work, origins)
    add_moved_transposes(flow, anchors, work, origins)
    for node in order:
        earlier = before.nodes.get(anchors.values.get(Edge(node.name), ""))
        if node.role is Role.CONTROL_FLOW and earlier and earlier.op == node.op:
            origins[node.name] = [earlier]
    return origins


def _add_moved_quantisers(work: list[Node], flow: Dataflow, anchors: Anchors, origins: Origins) -> None:
    """Give a new quantiser the user's one of the same values, which the runtime moved past a reshape.

    One that was moved past another op, such as a pooling, gets no origin.
    """
    done = {each.name for members in origins.values() for each in members or ()}
    free: dict[tuple[str, str], list[Node]] = {}
    for each in flow.order:
        if each.op in ops.QUANTISERS and each.name in flow.varying and each.name not in done:
            free.setdefault((each.op, flow.roots[each.name]), []).append(each)
    for node in work:
        if node.op in ops.QUANTISERS and node.name not in origins:
            sources = anchors.sources(node)[:1]
            found = [each for name in sources for each in free.get((node.op, flow.roots[name]), ())]
            if len(found) == 1 or any(name in flow.varying for name in sources):
                origins[node.name] = found if len(found) == 1 else []


def _add_moved_biases(work: list[Node], origins: Origins) -> None:
    """Give a `Gemm` that became a `MatMul` to the fusion after it too, if that adds the `Gemm`'s bias."""
    products = {node.name for node in work if node.op == "MatMul"}
    for node in (each for each in work if origins.get(each.name)):
        members, taken = origins[node.name] or [], {edge.source for edge in node.inputs}
        before = (each for name in sorted(taken & products) for each in origins.get(name) or ())
        split = [e for e in before if e.op == "Gemm" and e.inputs[2:] and e.inputs[2].source in taken]
        origins[node.name] = [each for each in split if each not in members] + members


def _add_helpers(work: list[Node], consumers: Mapping[str, list[Node]], origins: Origins) -> None:
    """Give each new node that replaces no op, such as a cast, to the op that it serves."""
    placed = set(origins)
    helpers = [node for node in work if node.name not in placed and node.op not in DEVICE_COPIES]
    # The node with a place of its own that each helper serves.
    served: dict[str, str] = {}

    def serve(helper: Node, neighbours: list[str]) -> None:
        found = (served.get(name) or (name if name in placed else None) for name in neighbours)
        if helper.name not in served and (first := next(filter(None, found), None)):
            served[helper.name] = first

    def finishes_previous(helper: Node) -> bool:
        """Whether it gives a result back in the user's layout, or adds a bias that the op before it had."""
        if helper.op in ops.CARRIERS:
            return "output" in helper.name.rpartition("/")[2].lower()
        previous = (origins.get(helper.inputs[0].source) or ()) if helper.inputs else ()
        return any(edge in each.inputs for each in previous for edge in helper.inputs[1:])

    for node in helpers:
        if finishes_previous(node):
            serve(node, [edge.source for edge in node.inputs[:1]])
    for node in reversed(helpers):
        serve(node, [each.name for each in consumers[node.name]])
    for node in helpers:
        serve(node, [edge.source for edge in node.inputs[:1]])
    for node in helpers:
        members = origins.get(served.get(node.name, "")) or []
        main = [each for each in members if is_product_op(each.op)]
        # Only a product needs helpers that compute. Before another node, they may be an op that was expanded.
        is_foreign = not (main or finishes_previous(node) or ops.is_composite(node))
        is_alike = any(ops.family(each.op) == ops.family(node.op) for each in members)
        if node.op not in ops.CARRIERS and (is_product_op(node.op) or is_alike or is_foreign) and members[1:]:
            # The helper may do some of those members, so neither node's are known.
            origins[node.name] = origins[served[node.name]] = None
        elif ops.is_composite(node):
            # It replaced several ops, which a neighbour may have been given.
            near = [*(edge.source for edge in node.inputs), *(each.name for each in consumers[node.name])]
            origins.update((name, None) for name in near if len(origins.get(name) or ()) > 1)
            origins[node.name] = None
        elif members:
            origins[node.name] = (
                main or [each for each in members if each.op not in ops.CARRIERS] or members
            )[:1]
        else:
            origins[node.name] = [] if node.op in ops.CARRIERS else None


def _names_in_original(own: TensorGraph, optimised: TensorGraph, origins: Origins) -> dict[str, str]:
    """Name each nameless node as in the user's model, where its position was another."""
    renamed: dict[str, str] = {}
    free, names = set(own.nameless), UniqueNames(set(optimised.graph.nodes))
    for node in optimised.graph:
        if node.name not in optimised.nameless:
            continue
        members = origins.get(node.name) or []
        maker = own.graph.nodes.get(own.maker_of(next(iter(node.output_names), "")) or "")
        fitting = (each.name for each in [*members, maker] if each and each.op == node.op)
        name = next(filter(free.__contains__, fitting), None)
        free.discard(name or "")
        renamed[node.name] = name or names.claim(node.name + NEW)
    return renamed
