"""How a cluster's id is spelled as a name scope, in node maps and in TensorBoard."""


def scope_of(cluster: str) -> str:
    return cluster if cluster.endswith("/") else f"ngtf_{cluster}/"


def cluster_of(scope: str) -> str:
    """Undo `scope_of`. A scope of the user's own keeps its slash, by which `scope_of` knows to leave it."""
    name = scope.rstrip("/")
    return name.removeprefix("ngtf_") if name.startswith("ngtf_") and name != "ngtf_" else f"{name}/"


def cluster_title(cluster: str) -> str:
    return cluster if cluster.startswith("cluster") else f"cluster {cluster.rstrip('/')}"
