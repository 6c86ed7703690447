"""OpenVINO-TensorFlow, which took over the nGraph bridge's layout."""

import re

from ngtf_viewer.files.folder import Folder
from ngtf_viewer.files.log_lines import lines_with, possible_logs
from ngtf_viewer.files.source import Source
from ngtf_viewer.formats.graphdef.containers import text_kind
from ngtf_viewer.loaders.bridge import layout
from ngtf_viewer.loaders.bridge.log_facts import cluster_ids
from ngtf_viewer.loaders.producer import LoadContext, Producer, Recipe
from ngtf_viewer.loaders.tensorflow.producer import SHOW_INFO_LINES
from ngtf_viewer.model import ClusteringRules, DumpContents, cluster_title
from ngtf_viewer.words import natural

BRIDGE = layout.Bridge("openvino", "ovtf")

# As version 2.3 has them. Its least size grows with graphs of about a thousand nodes and more.
RULES = ClusteringRules(
    min_size=6,
    uncounted_ops=frozenset({"Const"}),
    static_inputs=layout.by_op(
        {
            (0,): "Conv2DBackpropInput Conv3DBackpropInputV2 Split",
            (1,): "All Any ArgMax ArgMin BatchToSpaceND ExpandDims Max Mean Min MirrorPad Pad PadV2 Prod "
            "Reshape SpaceToBatchND Sum Tile",
            (2,): "GatherV2 ScatterNd",
            (-1,): "ConcatV2",
            (1, 2): "Slice SplitV",
            (1, 2, 3): "CropAndResize StridedSlice",
        }
    ),
    variable_ops=frozenset({"VarHandleOp", "Variable", "VariableV2"}),
)
_CLUSTER_FILE = r"ovtf_cluster_(\d+)\.(\w+)"
_ATTRIBUTE = re.compile(rb"""["']_?(ovtf|ngraph)_(?:marked_for_clustering|cluster)["']""")
_OUR_LINES = (b"OVTF_SUMMARY", b"openvino-tensorflow is", b"/openvino_tensorflow/")
_NGRAPH_LINES = (b"NGTF_SUMMARY", b"/ngraph_bridge/")


def _is_our_log(file: Source) -> bool:
    first = next(lines_with(file, _OUR_LINES + _NGRAPH_LINES), "").encode()
    return any(sign in first for sign in _OUR_LINES)


def _is_ours(folder: Folder) -> bool:
    if any(folder.matching(_CLUSTER_FILE)):
        return True
    for _, file in folder.matching(r"(marked|clustered|declustered|encapsulated)(_\d+)+\.pbtxt"):
        for chunk in file.text_chunks():
            if found := _ATTRIBUTE.search(chunk):
                return found[1] == b"ovtf"
    return any(map(_is_our_log, possible_logs(folder.top_level())))


def _load_folder(folder: Folder, context: LoadContext) -> DumpContents | None:
    dump = layout.load_folder(folder, context, BRIDGE) if _is_ours(folder) else None
    translated = {match[1] for match, _ in folder.matching(_CLUSTER_FILE) if match[2] == "xml"}
    for compiled in dump.graphs if dump and translated else ():
        for cluster in sorted(cluster_ids(compiled) - translated, key=natural):
            context.warn(
                f"{cluster_title(cluster)} has no OpenVINO IR (ovtf_cluster_{cluster}.xml) beside its "
                "siblings', so it probably fell back to TensorFlow, although it counts as accelerated; "
                "with OPENVINO_TF_VLOG_LEVEL=1 the log tells"
            )
    return dump


def _load_file(source: Source, context: LoadContext) -> DumpContents | None:
    is_ours = not text_kind(source) and any(map(_is_our_log, possible_logs([source])))
    return layout.load_log_file(source, context, BRIDGE) if is_ours else None


PRODUCER = Producer(
    BRIDGE.producer,
    _load_folder,
    _load_file,
    BRIDGE.convention(),
    makes_clusters=True,
    noun="bridge",
    rules=RULES,
    switches={
        "passes": "OPENVINO_TF_DUMP_GRAPHS=1",
        "reasons": "OPENVINO_TF_LOG_PLACEMENT=1",
        "splits": "OPENVINO_TF_LOG_PLACEMENT=1",
        "bodies": "OPENVINO_TF_DUMP_CLUSTERS=1",
        "compilation": "OPENVINO_TF_VLOG_LEVEL=1",
        "enable": "no call of openvino_tensorflow.disable(), and OPENVINO_TF_DISABLE unset",
    },
    recipe=Recipe(
        environment={
            "OPENVINO_TF_DUMP_GRAPHS": "1",
            "OPENVINO_TF_DUMP_CLUSTERS": "1",
            "OPENVINO_TF_LOG_PLACEMENT": "1",
            "OPENVINO_TF_VLOG_LEVEL": "1",
            **SHOW_INFO_LINES,
        },
        disable={"OPENVINO_TF_DISABLE": "1"},
        scattered=layout.SCATTERED,
    ),
)
