"""Why two ops that a compiler normally fuses stayed apart, where the graph shows it."""

from ngtf_viewer.model import CONTROL, Graph, Node, Role
from ngtf_viewer.words import some


def missed_fusions(graph: Graph) -> dict[str, str]:
    """Return an explanation for both ops of each such pair.

    A fused kernel never stores the value between its ops, so anything else that needs it prevents fusion.
    """
    could_fuse, nodes = graph.vocabulary.could_fuse, graph.nodes
    pairs = [
        (first, second)
        for second in graph
        if second.role is Role.COMPUTE and second.inputs
        if (first := nodes.get(second.inputs[0].source)) and could_fuse(first, second)
    ]
    if not pairs:
        return {}
    consumers = graph.consumers()
    results = {edge.source for each in graph.signatures for output in each.outputs for edge in output.edges}
    results.update(edge.source for edge in graph.results if edge.port != CONTROL)
    found = {}
    for first, second in pairs:
        others = [node for node in consumers[first.name] if node is not second and node.role is not Role.CALL]
        if obstacle := _obstacle(first, second, others, first.name in results):
            found[first.name] = (
                f"not fused with {second.label}, because {obstacle.replace('{}', 'its output', 1)}"
            )
            whose = f"the output of {first.label}"
            found.setdefault(
                second.name, f"not fused with {first.label}, because {obstacle.replace('{}', whose, 1)}"
            )
    return found


def _obstacle(first: Node, second: Node, others: list[Node], is_result: bool) -> str | None:
    """Return the cause, with {} in place of the first op's output."""
    readers = [
        node for node in others if any(e.source == first.name and e.port != CONTROL for e in node.inputs)
    ]
    if is_result or any(node.role is Role.OUTPUT for node in readers):
        return "{} is fetched"
    if readers:
        return f"{{}} has a second consumer, {some((node.label for node in readers), 2)}"
    if others:
        return f"{others[0].label} has a control edge that waits for {{}}"
    if first.device and second.device and first.device != second.device:
        return "{} goes to another device"
    return None
