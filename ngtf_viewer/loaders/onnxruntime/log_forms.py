"""Every form of line that is read from ONNX Runtime's log, with the source file that writes it."""

import re
from enum import Enum, auto
from typing import NamedTuple

from ngtf_viewer.loaders.onnxruntime.error_lines import LONGEST_LINE, has_error


class Says(Enum):
    """What a line tells. The comments name the groups that its pattern may have."""

    BEGUN = auto()
    INITIALISED = auto()
    REMOVED_WEIGHT = auto()  # name
    HEADING = auto()  # provider, count, all
    PLACED = auto()  # op, name
    PLACED_LIST = auto()  # provider, nodes
    SOME_ELSEWHERE = auto()
    COPIES = auto()  # count, graph, provider
    COPY = auto()  # op, tensor, provider
    COUNT = auto()  # provider, partitions, total, nodes, all
    TAKES_NOTHING = auto()  # provider, words
    NO_LIBRARY = auto()  # provider, words
    SOME_LIBRARY = auto()  # words
    NOT_CREATED = auto()  # provider, words
    NOT_BUILT = auto()  # provider
    PYTHON_ERROR = auto()  # words, asked, in_run
    FALLBACK = auto()  # left
    REFUSED = auto()  # provider, op, name, words, every
    REFUSED_LIST = auto()  # provider, nodes
    VERDICT = auto()  # is_taken, op, index, name, unit
    REASON_BEFORE = auto()  # words
    GROUP = auto()  # provider, is_taken
    MEMBER = auto()  # op, name, index
    REJECTED = auto()  # provider, name, words
    UNPARSED = auto()  # op, tensor
    REASON_AFTER = auto()  # provider, words
    NOTHING = auto()


class Form(NamedTuple):
    says: Says
    # Under onnxruntime/ in the runtime's repository, unless it starts with another project's name.
    source: str
    # Only lines that hold this are looked at, for speed.
    keyword: str
    # What must follow the keyword, or else the whole pattern with `@` in the keyword's place.
    pattern: str = ""
    # The values of groups that the pattern lacks.
    fixed: dict[str, str] = {}

    def read(self, line: str) -> dict[str, str] | None:
        """Return the groups that matched, if the line has this form."""
        if self.keyword not in line:
            return None
        pattern = self.pattern if "@" in self.pattern else f"@{self.pattern}"
        found = re.search(pattern.replace("@", re.escape(self.keyword)), line)
        return found and self.fixed | {key: text for key, text in found.groupdict().items() if text}


_SESSION, _STATE = "core/session/inference_session.cc", "core/framework/session_state.cc"
_MEMCPY, _BRIDGE = "core/optimizer/transformer_memcpy.cc", "core/session/provider_bridge_ort.cc"
_BINDING, _PYTHON = "python/onnxruntime_pybind_state.cc", "python/onnxruntime_inference_collection.py"
_CUDA = "core/providers/cuda/cuda_execution_provider.cc"
_TENSORRT = "core/providers/tensorrt/tensorrt_execution_provider.cc"
_PARSER = "onnx-tensorrt: ModelImporter.cpp"
_COREML = "core/providers/coreml/"
_NNAPI = "core/providers/nnapi/nnapi_builtin/"
_QNN = "core/providers/qnn/qnn_execution_provider.cc"
_OPENVINO = "core/providers/openvino/ov_versions/capability.cc"
_BY_TENSORRT, _BY_QNN, _BY_OPENVINO = ({"provider": name} for name in ("Tensorrt", "QNN", "OpenVINO"))

_ALL_FALL_BACK = "All ops will fallback to CPU EP, because "
_N = r"\d{1,9}"
_PROVIDER = r"(?P<provider>\w+ExecutionProvider)"
_LIBRARY = r"onnxruntime_providers_(?P<provider>\w+)\."
_NODE = r"(?P<op>\S+) node name: ?(?P<name>.*)"
_INDEXED = r"(?P<op>\w+)\] index: \[(?P<index>\d+)\] name: \[(?P<name>.*?)\]"
_MESSAGE = r":\d+ (?!\S*HasNeuralEngine)[^\]]*\] (?P<words>.+)"

# The first that fits a line reads it.
# fmt: off
FORMS = (
    # A session, and where its nodes are. Early versions have one line for each provider.
    Form(Says.BEGUN, _SESSION, "Initializing session.", r"(?:\] |^)@"),
    Form(Says.INITIALISED, _SESSION, "Session successfully initialized"),
    Form(Says.REMOVED_WEIGHT, "core/graph/graph.cc", "Removing initializer '", r"(?P<name>.+)'\. It is no l"),
    Form(Says.HEADING, _STATE, " placed on [",
         rf"(?:Node\(s\)|(?P<all>All) nodes(?: have been)?)@(?P<provider>\w+)\]"
         rf"(?:\. Number of nodes: (?P<count>{_N}))?"),
    Form(Says.PLACED_LIST, _STATE, " Provider: [", rf"{_PROVIDER}\]: \[(?P<nodes>.*)\]"),
    Form(Says.SOME_ELSEWHERE, _STATE, "Some nodes were not assigned to the preferred"),
    Form(Says.NOTHING, _STATE, "Rerunning with verbose output"),
    # A partition's op holds the graph's name, which may have spaces and brackets.
    Form(Says.PLACED, _STATE, "IsAssignedToAnEp] ", r" *(?P<op>\S.*?) \((?P<name>\w+Provider_.*)\)$"),
    Form(Says.PLACED, _STATE, "IsAssignedToAnEp] ", r" *(?P<op>\S+) \((?P<name>.*)\)$"),
    Form(Says.COPIES, _MEMCPY, " Memcpy nodes are added to the graph ",
         rf"(?P<count>{_N})@(?P<graph>.*) for {_PROVIDER}"),
    Form(Says.COPY, _MEMCPY, "Add Memcpy",
         rf"(?P<op>From|To)Host (?:after|before) (?P<tensor>.*) for {_PROVIDER}"),

    # A provider that does not load.
    Form(Says.PYTHON_ERROR, _PYTHON, "EP Error",
         r"(?P<in_run>:)? (?!\*)(?P<words>.*?)(?: ?(?:when )?using (?P<asked>[\[(]\(?'.*))?$"),
    Form(Says.PYTHON_ERROR, _PYTHON, " using [", r"@(?P<asked>\(?'\w+ExecutionProvider'.*)"),
    Form(Says.PYTHON_ERROR, _PYTHON, " using (", r"@(?P<asked>\(?'\w+ExecutionProvider'.*)"),
    Form(Says.FALLBACK, _PYTHON, "Falling back to [", r"(?P<left>.*)\] and retrying"),
    Form(Says.NOT_BUILT, _PYTHON, "Specified provider '", r"(?P<provider>\w+)' is not in available provider"),
    Form(Says.NOT_CREATED, _QNN, "QNN SetupBackend failed", r" ?(?P<words>.*)", _BY_QNN),
    Form(Says.NO_LIBRARY, "core/platform/posix/env.cc", "Failed to load library ",
         rf"(?P<words>@.*?{_LIBRARY}.*)"),
    Form(Says.NO_LIBRARY, "core/platform/windows/env.cc", "LoadLibrary failed with error ",
         rf"(?P<words>@.*?{_LIBRARY}.*)"),
    Form(Says.NO_LIBRARY, "core/platform/windows/dll_load_error.cc", 'Error loading "',
         rf"(?P<words>@.*?{_LIBRARY}.*)"),
    # Early versions name the provider only in the next line, and the library nowhere.
    Form(Says.SOME_LIBRARY, _BRIDGE, "Failed to load library, error code: ", r"(?P<words>@\d+)"),
    Form(Says.NOT_CREATED, _BRIDGE, ": Failed to load shared library",
         r"AppendExecutionProvider_(?P<provider>[A-Za-z]+)\w*@", {"words": "its library failed to load"}),
    Form(Says.NOT_BUILT, "core/session/provider_registration.cc", " execution provider is not ",
         r"\b(?P<provider>\w+)@(?:enabled|supported) in this build"),
    Form(Says.NOT_CREATED, "ort: src/execution_providers/mod.rs", "when attempting to register `",
         rf"{_PROVIDER}`: (?P<words>.*)"),
    Form(Says.NOT_CREATED, _BINDING, "Failed to create ",
         rf"{_PROVIDER}\.? ?(?P<words>Require.*?\*(?=\. |\.$))?"),

    # What a provider says of the whole graph. NNAPI, WebNN and others write CoreML's summary too.
    Form(Says.COUNT, f"{_COREML}coreml_execution_provider.cc", "::GetCapability, number of partitions",
         rf"\b{_PROVIDER}@[^:]+: (?P<partitions>{_N})[^:]+: (?P<total>{_N})[^:]+: (?P<nodes>{_N})"),
    Form(Says.COUNT, _QNN, "Number of partitions supported by QNN EP: ",
         rf"(?P<partitions>{_N})(?:,[^:]+: (?P<total>{_N}),[^:]+: (?P<nodes>{_N}))?", _BY_QNN),
    Form(Says.COUNT, _TENSORRT, "No graph will run on TensorRT", "", _BY_TENSORRT | {"partitions": "0"}),
    Form(Says.COUNT, _TENSORRT, "Whole graph will run on TensorRT", "", _BY_TENSORRT | {"all": "1"}),
    Form(Says.COUNT, _TENSORRT, "subgraphs running on TensorRT",
         rf".* is (?P<partitions>{_N})", _BY_TENSORRT),
    Form(Says.COUNT, _OPENVINO, "Supported subgraphs on OpenVINO: ", rf"(?P<partitions>{_N})", _BY_OPENVINO),
    Form(Says.COUNT, _OPENVINO, "Model is fully supported by OpenVINO", "", _BY_OPENVINO | {"all": "1"}),
    Form(Says.TAKES_NOTHING, f"{_NNAPI}nnapi_execution_provider.cc", _ALL_FALL_BACK,
         r"(?P<words>.*NNAPI.*|Android.*)", {"provider": "Nnapi"}),
    Form(Says.TAKES_NOTHING, f"{_COREML}builders/helper.cc", _ALL_FALL_BACK,
         r"(?P<words>.*)", {"provider": "CoreML"}),

    # Providers that have a kernel for each node. ROCm and WebGPU write CUDA's lines, and DirectML the last.
    Form(Says.REFUSED, _CUDA, " kernel not found in registries for Op type: ",
         rf"\b(?P<provider>\w+)@{_NODE}", {"words": "no kernel for this op, opset and type"}),
    Form(Says.REFUSED, _CUDA, " kernel not supported. Fallback to CPU",
         rf"\b(?P<provider>\w+)@.*? type: {_NODE}", {"words": "its kernel refuses these attributes"}),
    Form(Says.REFUSED, "core/framework/fallback_cpu_capability.cc", "Force fallback to CPU execution ",
         r"for node: ?(?P<name>.*?)(?: because the CPU .*)?$",
         {"words": "kept on the CPU on purpose, as faster there"}),

    # TensorRT's parser, through the runtime's logger. It names a node, or its output, or only its op.
    Form(Says.REFUSED, "onnx-tensorrt: Status.hpp", " and operator: ",
         r"In node \d+ with name: (?P<name>.*)@(?P<op>\S+) \(\w+\): (?P<words>.*)", _BY_TENSORRT),
    Form(Says.UNPARSED, _PARSER, "While parsing node number ", r'\d+ \[(?P<op>\S+) -> "(?P<tensor>.*)"\]'),
    Form(Says.NOTHING, _PARSER, " node ---", r"--- (?:Begin|End)@"),
    Form(Says.NOTHING, _PARSER, " In function ", r"ERROR: .*@\w+:$"),
    *(Form(Says.REASON_AFTER, _PARSER, f"[{code}] ", r"(?:^|[ \t])@(?P<words>[A-Zc].*)", _BY_TENSORRT)
      for code in (4, 5, 6, 7, 8, 9)),
    Form(Says.REFUSED, "TensorRT: its plugin registry", " find plugin",
         r"(?:could not|Cannot)@:? (?P<op>\w+),? version",
         _BY_TENSORRT | {"words": "no importer and no plugin for this op", "every": "1"}),

    # QNN gives a group's verdict, its members and then the reason. Early versions warn of each node.
    Form(Says.REJECTED, "core/providers/qnn/builder/qnn_model_wrapper.cc", "ValidateOpConfig() failed for ",
         r"node `(?P<name>.*)` of type (?P<words>.*)", _BY_QNN),
    Form(Says.GROUP, _QNN, "Validation PASSED for ", rf"{_N} nodes in", _BY_QNN | {"is_taken": "1"}),
    Form(Says.GROUP, _QNN, "Validation FAILED for ", rf"{_N} nodes in", _BY_QNN),
    Form(Says.MEMBER, _QNN, " Node index: ",
         r"Operator type: (?P<op>\S+) Node name: ?(?P<name>.*)@(?P<index>\d+)"),
    Form(Says.REASON_AFTER, _QNN, "REASON : ", r"(?P<words>.*)", _BY_QNN),
    Form(Says.REFUSED_LIST, _QNN, "Unsupported nodes in QNN EP: ", r"(?P<nodes>\{ name: .*)", _BY_QNN),
    Form(Says.REFUSED, _QNN, " are not supported by QNN EP.",
         r"(?P<words>Operators of type `(?P<op>\w+)`@)\w+ node `(?P<name>.*)`", _BY_QNN),
    Form(Says.REFUSED, _QNN, "` is not supported: ",
         r"\b(?P<op>\w+) node `(?P<name>.*)@(?P<words>.*)", _BY_QNN),

    # CoreML and NNAPI give their reasons first, and then the node with its verdict.
    Form(Says.VERDICT, f"{_COREML}builders/helper.cc", "] supported: [",
         rf"Operator type: \[{_INDEXED[:-2]}@(?:(?P<is_taken>1)|0)\]"),
    Form(Says.VERDICT, f"{_NNAPI}nnapi_execution_provider.cc", "Node supported: [",
         rf"(?:(?P<is_taken>1)|0)\] Operator type: \[{_INDEXED}(?: as part of (?P<unit>.*))?$"),
    Form(Says.REASON_BEFORE, f"{_COREML}builders/impl/*_op_builder.cc", "_builder.cc", _MESSAGE),
    Form(Says.REASON_BEFORE, f"{_COREML}builders/impl/builder_utils.cc", " builder_utils.cc", _MESSAGE),
    Form(Says.REASON_BEFORE, f"{_NNAPI}builders/helper.cc", " helper.cc", _MESSAGE),
    Form(Says.REASON_BEFORE, f"{_NNAPI}builders/op_builder_helpers.cc", " op_builder_helpers.cc", _MESSAGE),
    Form(Says.REASON_BEFORE, f"{_NNAPI}builders/op_support_checker.cc", " op_support_checker.cc", _MESSAGE),
    Form(Says.REASON_BEFORE, "core/providers/shared/utils/utils.cc", " utils.cc", _MESSAGE),
)
# fmt: on
KEYWORDS = list({form.keyword.encode(): None for form in FORMS})
_LISTS = (Says.PLACED_LIST, Says.REFUSED_LIST)


def read_line(line: str) -> tuple[Says, dict[str, str]] | None:
    # Only a list of nodes is longer, and other patterns are slow on such a line.
    start = line[:LONGEST_LINE]
    for form in FORMS:
        if (found := form.read(line if form.says in _LISTS else start)) is not None:
            return form.says, found
    return None


def is_understood(line: str) -> bool:
    """A reason is not, since its verdict is logged only at the verbose level. So a warning is quoted."""
    read = read_line(line)
    return has_error(line) or (read is not None and read[0] not in (Says.REASON_BEFORE, Says.SOME_LIBRARY))


def is_about_loading(line: str) -> bool:
    """Whether the line names a provider that did not load."""
    read = read_line(line)
    return read is not None and read[0] in (Says.NO_LIBRARY, Says.NOT_CREATED, Says.NOT_BUILT)
