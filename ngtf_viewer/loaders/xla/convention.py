"""How XLA's clusters are written into a TensorFlow graph."""

from ngtf_viewer.loaders.producer import LoadContext
from ngtf_viewer.model import Graph, Node, Role


def annotate(node: Node) -> bool:
    if isinstance(cluster := node.attrs.get("_XlaCluster"), str) and cluster:
        node.cluster = cluster
    elif node.attrs.get("_XlaCompiledKernel") is True:
        node.cluster, node.encapsulates, node.role = node.op, True, Role.COMPUTE
    else:
        return node.op == "_XlaCompile"
    return True


def finish(graph: Graph, context: LoadContext) -> None:
    """Mark the nodes that launch each cluster, and attach the clusters' bodies.

    Each `_XlaCompile` shares its scope with the nodes that run its cluster, compiled or not.
    """
    compilers = {node.name.rpartition("/")[0]: node for node in graph if node.op == "_XlaCompile"}
    runners: dict[str, Node] = {}
    for node in graph:
        if (scope := node.name.rpartition("/")[0]) and scope in compilers:
            node.role, node.cluster = Role.LAUNCHER, str(compilers[scope].attrs.get("function"))
            # The fallback call is what the merges take first.
            if node.op.endswith("PartitionedCall") or (node.op == "_XlaRun" and scope not in runners):
                runners[scope] = node
    for runner in runners.values():
        runner.role, runner.encapsulates = Role.COMPUTE, True
    for node in graph:
        if node.encapsulates and node.cluster in graph.functions and node.cluster:
            graph.bodies[node.cluster] = graph.functions[node.cluster]


def cluster_jit_calls(graph: Graph) -> Graph:
    """Make a cluster of each call to a jit_compile function, since XLA compiles those whole."""
    for node in graph:
        if node.cluster is None and node.calls and node.attrs.get("_XlaMustCompile") is True:
            node.cluster = node.calls[0]
    return graph
