"""The names of the files that a bridge writes."""

SNAPSHOTS = ["precapture", "captured"]
PASSES = ["unmarked", "replaced_modifier", "marked", "clustered", "declustered", "encapsulated", "tracked"]
# All that a disabled bridge dumps.
BEFORE_ANY_WORK = {"precapture", "unmarked"}
# The groups are the pass and the graph's id, which in a distributed build ends in the rank.
PASS_FILE = r"([a-z][a-z_]*)_(\d{4,}(?:_\d{4,})?)\.pb(?:txt)?"
# The last versions of the nGraph bridge write ngraph_cluster__0007.pbtxt.
BODY_FILE = r"(?:ngraph|ovtf)_cluster__?(\d+)\.pbtxt"

# Builds with variable support have these too. The bridge has spelt the last one in both ways.
_OTHER_PASSES = ["cataloged", "prefetch", "rewrite_var_synced", "ngrapha?ssigns_optimized"]
# What a bridge writes into the working directory.
SCATTERED = (
    rf"({'|'.join([*SNAPSHOTS, *PASSES, *_OTHER_PASSES])})(_\d{{4,}})+\.(pbtxt|dot)"
    r"|(ngraph|ovtf)_cluster__?\d+\w*\.(pbtxt|pb|dot|xml|bin)"
)
SCATTERED_SIGNS = (b"node {", b"versions {", b"digraph", b'"traceEvents"', b'"ops"', b"<net ")


def is_body(pass_name: str) -> bool:
    return pass_name.rstrip("_").endswith("_cluster")


def rank(graph_id: str) -> str:
    return graph_id.partition("_")[2]
