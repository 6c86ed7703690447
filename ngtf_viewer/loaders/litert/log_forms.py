"""Every line of LiteRT's logs that is read, with the file of LiteRT's source that writes it.

The files are under `tflite/` (in TensorFlow, `tensorflow/lite/`) unless they start with another top folder.
"""

import re
from enum import Enum, auto
from typing import NamedTuple

GPU, XNNPACK, FLEX, NPU, EDGE_TPU = "GPU", "XNNPACK", "Flex", "NPU", "Edge TPU"
# The delegates that run on the CPU.
ON_CPU = (XNNPACK, FLEX, "YNNPACK")
UNNAMED = "A delegate"


class Kind(Enum):
    START = auto()  # A process first uses the runtime.
    BENCHMARK = auto()  # A benchmark starts.
    CREATED = auto()
    LIST = auto()  # The GPU's refusals follow, up to its counts.
    COUNTS = auto()  # What a delegate means to take.
    REPLACED = auto()  # What the interpreter gave it.
    APPLIED = auto()  # The benchmark's account of the same.
    KERNEL = auto()  # The GPU accelerator builds a partition.
    KERNELS = auto()  # The older GPU delegate has built all of its own.
    REFUSAL = auto()
    CAUSE = auto()  # An error that may explain the next failure.
    NOT_LOADED = auto()
    NOT_APPLIED = auto()
    FALLBACK = auto()
    FAILED = auto()  # A node's error, which ends the run unless something follows.
    RETRY = auto()
    THROWN = auto()  # The heading of Java's exception. Its meaning is the step that failed.
    SIGNATURE = auto()
    TIMING = auto()
    NOISE = auto()


class Form(NamedTuple):
    kind: Kind
    source: str
    pattern: str
    # The delegate, where the line does not name it.
    backend: str | None = None
    # What the line means, where its own words do not say.
    meaning: str | None = None


_SUBGRAPH, _GPU_LIST = "core/subgraph.cc", "delegates/gpu/common/model_builder.cc"
_TOOL, _TOOL_BASE = "tools/benchmark/benchmark_tflite_model.cc", "tools/benchmark/benchmark_model.cc"
_NEW_TOOL, _COMPILED = "litert/tools/benchmark_litert_model.h", "litert/runtime/compiled_model.cc"
_NNAPI, _XNNPACK = "delegates/nnapi/nnapi_delegate.cc", "delegates/xnnpack/xnnpack_delegate.cc"
_CORE_ML, _HEXAGON = "delegates/coreml/coreml_delegate.mm", "delegates/hexagon/hexagon_delegate.cc"
_GPU, _JAVA = "delegates/gpu/delegate.cc", "java/src/main/native/nativeinterpreterwrapper_jni.cc"
# Its source is not public, so these forms are from published logs.
_EDGE_TPU = "edgetpu_compiler"
_PROVIDER = "tools/delegates/{}_delegate_provider.cc".format

# The first row that matches counts. In a pattern, <name> is a number.
FORMS = (
    Form(Kind.START, "core/interpreter.cc", r"Initialized TensorFlow Lite runtime"),
    Form(Kind.BENCHMARK, "tools/benchmark/benchmark_main.cc", r"STARTING!$"),
    Form(Kind.CREATED, _GPU, r"Created TensorFlow Lite delegate for (?P<backend>[\w ]+)"),
    Form(Kind.CREATED, _XNNPACK, r"Created TensorFlow Lite XNNPACK delegate", XNNPACK),
    Form(Kind.CREATED, "tools/delegates/delegate_provider.cc", r"\b(?P<backend>\w+) delegate created\.$"),
    Form(Kind.CREATED, "vx_delegate_adaptor.cc of VeriSilicon", r"Vx delegate: allowed_", "Vx"),
    # How much each delegate took.
    Form(Kind.LIST, _GPU_LIST, r"operations are not supported by GPU delegate", GPU),
    Form(
        Kind.COUNTS,
        _GPU_LIST,
        r"(?P<first>[Ff]irst )?\b(?:<taken>|No) op(?:eration)?s will run on the GPU, "
        r"and (?:the remaining|all) <rest> ",
        GPU,
    ),
    Form(
        Kind.COUNTS,
        _CORE_ML,
        r"CoreML delegate: <taken> nodes delegated out of <total> nodes, with <parts>",
        "Core ML",
    ),
    Form(
        Kind.COUNTS,
        "delegates/utils/simple_delegate.cc",
        r"\b(?P<backend>\w[\w -]{0,60}) delegate: <taken> nodes delegated out of <total> nodes"
        r"(?: with <parts>)?",
    ),
    Form(Kind.COUNTS, _EDGE_TPU, r"Number of operations that will run on Edge TPU: <taken>", EDGE_TPU),
    Form(Kind.COUNTS, _EDGE_TPU, r"Number of operations that will run on CPU: <rest>", EDGE_TPU),
    Form(
        Kind.COUNTS,
        "litert/compiler/plugin/compiler_plugin.cc",
        r"Partitioned subgraph\W<subgraph>\W, selected <taken> ops, "
        r"from a total of <total> ops. resulted in <parts>",
        NPU,
    ),
    Form(
        Kind.REPLACED,
        _SUBGRAPH,
        r"Replacing <taken> (?:out of <total> )?node\(s\) with delegate \((?P<backend>[^)]*)\) node"
        r"(?:, yielding <subsets> partitions(?: for subgraph <subgraph>)?)?",
    ),
    Form(
        Kind.APPLIED,
        _TOOL,
        r"pplied (?P<backend>\w+) delegate, and the model graph will be (?:(?P<all>completely)|partially)"
        r"(?: executed by the delegate w/ <parts>)?",
    ),
    Form(Kind.APPLIED, _TOOL, r"Though (?P<backend>\w+) delegate is explicitly applied(?P<none>,) the model"),
    Form(
        Kind.KERNEL,
        "ml_drift_delegate/delegate/delegate_kernel.cc",
        r"\] Initializing \w+-based API from",
        GPU,
    ),
    Form(Kind.KERNELS, _GPU, r"Created <parts> GPU delegate kernels", GPU),
    # Why not the rest.
    Form(
        Kind.REFUSAL,
        _NNAPI,
        r"Operator (?P<op>\w+) \(v\d+\) refused by NNAPI delegate: ?(?P<words>.*)",
        "NNAPI",
    ),
    Form(
        Kind.REFUSAL,
        _XNNPACK,
        r"(?P<words>\b(?:unsupported|invalid|unexpected|missing|mismatch\w*|failed to delegate) "
        r".{0,200}?node #<node>.*)",
        XNNPACK,
    ),
    Form(
        Kind.REFUSAL,
        _EDGE_TPU,
        r"\b(?P<op>[A-Z][A-Z0-9_]+) \d+ "
        r"(?P<words>(?:Operation|More than one subgraph|Tensor has|Filter, bias) .*)",
        EDGE_TPU,
    ),
    # A run that fails.
    Form(Kind.FAILED, _SUBGRAPH, r"Node number <node> \((?P<op>[^)]*)\) failed to (?P<step>prepare|invoke)"),
    Form(Kind.THROWN, _JAVA, r"(?:Failed to apply|Error applying) delegate:", meaning="apply"),
    Form(Kind.THROWN, _JAVA, r"Failed to run on the given Interpreter:", meaning="run"),
    Form(Kind.THROWN, _JAVA, r"Unexpected failure when preparing tensor allocations:", meaning="prepare"),
    Form(Kind.RETRY, "delegates/interpreter_utils.cc", r"failed in the presence of delegation. Retrying"),
    # These only follow from the error before them.
    Form(Kind.NOISE, _GPU, r"[Dd]elegate (?:is|kernel was) not initialized"),
    Form(Kind.NOISE, _SUBGRAPH, r"^See instructions: "),
    # A delegate that was asked for, and that the runtime went on without.
    Form(Kind.NOT_APPLIED, _SUBGRAPH, r"Restored \w+ execution plan after delegate application failure"),
    Form(Kind.NOT_APPLIED, _SUBGRAPH, r"(?P<cause>Cannot allow dynamic tensors due to previous delegation)"),
    Form(
        Kind.NOT_APPLIED,
        _SUBGRAPH,
        r"Attempting to use a delegate that only supports (?P<early>static-sized) tensors",
        meaning="it takes only tensors of a static size, and the model has dynamic ones",
    ),
    Form(Kind.NOT_APPLIED, _TOOL, r"Failed to apply (?P<backend>\w+) delegate\."),
    Form(Kind.NOT_APPLIED, _JAVA, r"(?:Failed to apply|Error applying) delegate"),
    Form(Kind.NOT_APPLIED, _GPU, r"(?:Gpu|Metal)Delegate (?:Init|Prepare)[^:]*: (?P<cause>.*)", GPU),
    Form(Kind.NOT_LOADED, "python/interpreter.py", r"Failed to load delegate from (?P<library>\S+)"),
    Form(
        Kind.NOT_LOADED,
        "delegates/external/external_delegate.cc",
        r"Unable to load external delegate from : (?P<library>\S+)(?: \((?P<cause>.*)\))?",
    ),
    Form(
        Kind.NOT_LOADED,
        _SUBGRAPH,
        r"(?:Select TensorFlow op\(s\), included in the given model, is\(are\)"
        r"|Regular TensorFlow ops are) not supp",
        FLEX,
        "the model has TensorFlow ops, and this interpreter is not linked with the delegate",
    ),
    Form(Kind.NOT_LOADED, _SUBGRAPH, r"(?P<cause>unresolved custom op: edgetpu-custom-op)", EDGE_TPU),
    Form(Kind.NOT_LOADED, _NNAPI, r"(?P<cause>Could not find the specified NNAPI accelerator.*)", "NNAPI"),
    Form(
        Kind.NOT_LOADED, _NNAPI, r"NNAPI delegate requested but (?P<cause>no accelerators available)", "NNAPI"
    ),
    Form(
        Kind.NOT_LOADED,
        _PROVIDER("nnapi"),
        r"NNAPI acceleration is (?P<cause>unsupported on this platform)",
        "NNAPI",
    ),
    Form(
        Kind.NOT_LOADED,
        _PROVIDER("nnapi"),
        r"load NNAPI support library from path: (?P<library>\S+)",
        "NNAPI",
    ),
    Form(
        Kind.NOT_LOADED,
        _PROVIDER("gpu"),
        r"The GPU delegate compile options are only supported|GPU acceleration is unsupported on this",
        GPU,
        "this build of the tool has no GPU delegate",
    ),
    Form(
        Kind.NOT_LOADED, _PROVIDER("hexagon"), r"Could not create Hexagon delegate: (?P<cause>.*)", "Hexagon"
    ),
    Form(
        Kind.NOT_LOADED,
        _HEXAGON,
        r"(?P<cause>Failed to fetch Hexagon NN version|Hexagon Delegate is not supported)",
        "Hexagon",
    ),
    Form(
        Kind.NOT_LOADED,
        _HEXAGON,
        r"(?P<cause>Incompatible versions between interface library and libhexagon_skel)",
        "Hexagon",
    ),
    Form(Kind.NOT_LOADED, _CORE_ML, r"(?P<cause>This device does not have Neural Engine)", "Core ML"),
    Form(
        Kind.NOT_LOADED,
        _CORE_ML,
        r"Core ML delegate is (?P<cause>not supported in this \S+ version)",
        "Core ML",
    ),
    Form(Kind.NOT_LOADED, _COMPILED, r"Failed to (?:apply|load) compiler plugins: (?P<cause>.*)", NPU),
    Form(
        Kind.NOT_LOADED,
        "litert/runtime/dispatch/dispatch_delegate.cc",
        r"Failed to create a dispatch delegate kernel: (?P<cause>.*)",
        NPU,
    ),
    Form(
        Kind.NOT_LOADED,
        "ml_drift_delegate/delegate/delegate_webgpu.cc",
        r"Failed to (?:initialize|create|get or create delegate) (?:WebGPU|Open[CG]L|Vulkan) environment"
        r"(?:: (?P<cause>.*))?",
        GPU,
    ),
    Form(Kind.CAUSE, _GPU, r"(?:Gpu|Metal)Delegate Invoke: (?P<cause>.*)", GPU),
    Form(
        Kind.CAUSE,
        "delegates/gpu/cl/opencl_wrapper.cc",
        r"(?P<cause>(?:Can not open OpenCL library|OpenCL library not loaded).*)",
        GPU,
    ),
    Form(Kind.CAUSE, _NNAPI, r"(?P<cause>NN API returned error \w+.*)", "NNAPI"),
    Form(
        Kind.CAUSE,
        "litert/cc/internal/litert_shared_library.h",
        r"Could not load shared library \S+: (?P<cause>(?P<library>[^\s:]+): cannot open.*)",
        NPU,
    ),
    Form(Kind.FALLBACK, _GPU, r"Falling back to OpenGL", GPU, "GPU fell back from OpenCL to OpenGL"),
    # Benchmarks. Their tables are read by `times.py`.
    Form(Kind.SIGNATURE, _TOOL, r"(?:Using signature|Signature name): (?P<name>.+)"),
    Form(
        Kind.TIMING,
        _TOOL_BASE,
        r"timings in us: .*First inference: <first_us>,.*Inference \(avg\): <mean_us>",
    ),
    Form(Kind.TIMING, _TOOL_BASE, r"Average inference timings in us: .*no stats: <mean_us>"),
    Form(Kind.TIMING, _TOOL_BASE, r"(?<!microseconds\): )\bcount=<runs> first=<first_us> curr="),
    Form(Kind.TIMING, _NEW_TOOL, r"Warmup \(first\): <first_ms> ms"),
    Form(Kind.TIMING, _NEW_TOOL, r"Inference \(avg\): <mean_ms> ms \(<runs> runs"),
    # These are logged whether or not anybody asked for the accelerator.
    Form(
        Kind.NOISE, "litert/runtime/accelerators/gpu_registry.cc", r"[GN]PU accelerator could not be loaded"
    ),
    Form(Kind.NOISE, "litert/compiler/plugin/compiler_plugin.cc", r"Failed to load plugin at: "),
    Form(Kind.NOISE, "glog", r"Logging before InitGoogle"),
)
# A line of the GPU's list, as in "ADD: Operation is not supported." The words may be missing.
LISTED_OP = re.compile(
    r"(?:^|\s)(?:CUSTOM (?P<custom>\S+)|(?P<op>DELEGATE \S+|(?!ERROR|INFO|WARN|VERBOSE)[A-Z][A-Z0-9_]+))"
    r":(?: (?P<words>.*)|$)"
)
# A log that has none of these has none of the forms that matter.
KEYWORDS = (
    *(b"elegate", b"Edge TPU", b"Run Order", b"node #", b"timings in us", b"BENCHMARK RES", b"NNAPI"),
    *(b"TensorFlow Lite", b"compiler plugins", b"ops, from a total", b" environment: ", b"edgetpu"),
    *(b"Hexagon", b"-based API", b"STARTING!", b" signature: ", b"GPU acceleration"),
    *(b"Node number", b"given Interpreter", b"tensor allocations", b"back to OpenGL"),
)
# The same for one line. It is checked first, for speed.
HINT = re.compile(
    "|".join(re.escape(each.decode()) for each in KEYWORDS)
    + r"|count=|Warmup |Inference |Signature name|[Oo]peration|subgraph|Tensor|Filter, bias|Open[CG]L|NN API"
    r"|shared library|libhexagon|compiled_model|Profiling Info|profile:"
    r"|ERROR|Error|unresolved|tflite|litert|\.cc:"
)


def _compiled(pattern: str) -> re.Pattern[str]:
    pattern = re.sub(r"(?<!\?P)<(\w+_[um]s)>", r"(?P<\1>\\d{1,12}(?:\\.\\d+)?(?:e\\+\\d\\d)?)", pattern)
    return re.compile(re.sub(r"(?<!\?P)<(\w+)>", r"(?P<\1>\\d{1,9})", pattern))


_PATTERNS = [(form, _compiled(form.pattern)) for form in FORMS]
_BACKENDS = {
    "gpu|metal|litert_(cl|opengl|vulkan|webgpu)": GPU,
    "xnnpack": XNNPACK,
    "ynnpack": "YNNPACK",
    "nnapi": "NNAPI",
    "core ?ml": "Core ML",
    "hexagon": "Hexagon",
    "flex|select tf": FLEX,
    "edge ?tpu": EDGE_TPU,
    "qnn": "QNN",
    "dispatch": NPU,
}


def match(line: str) -> tuple[Form, dict[str, str]] | None:
    """Return the form of a line whose spaces are single, and the groups that it has."""
    for form, pattern in _PATTERNS:
        if found := pattern.search(line):
            return form, {name: text for name, text in found.groupdict().items() if text}
    return None


def is_understood(text: str) -> bool:
    """Whether a warning or an error is told in other words."""
    found = match(" ".join(text.split()))
    return bool(found) or bool(LISTED_OP.match(text) and not text.startswith(("NNAPI", "GPU", "XNNPACK")))


def backend_of_node(op: str) -> str | None:
    """Return the delegate whose partition a node is, or None for an operator."""
    return backend_named(op) if re.search(r"(?i)delegate|^LITERT_", op) else None


def backend_named(name: str) -> str:
    """Return one name for a delegate, whose kernel, library and option each spell it differently."""
    known = (backend for pattern, backend in _BACKENDS.items() if re.search(pattern, name, re.IGNORECASE))
    return (
        next(known, None)
        or re.sub(r"(?i)^TfLite|[ _]?Delegate(V\d)?$", "", name).removeprefix("unknown")
        or UNNAMED
    )
