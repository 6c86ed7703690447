"""A small model, and log lines about it in the forms that ONNX Runtime's source gives them."""

import onnx
import onnx.parser

OPS = {"/enc/Abs": "Abs", "/enc/Sin": "Sin", "/mid/Det": "Det", "/dec/Cos": "Cos", "/dec/Exp": "Exp"}
BEGUN = ("I", "inference_session.cc", "Initializing session.")
DONE = ("I", "inference_session.cc", "Session successfully initialized.")
SOME = ("W", "session_state.cc", "Some nodes were not assigned to the preferred execution providers which")
RERUN = ("W", "session_state.cc", "Rerunning with verbose output on a non-minimal build will show node")


def write_model(path, names=tuple(OPS), batch="3"):
    text = f'<ir_version: 8, opset_import: ["" : 17]> g (float[{batch},2,2] x) => (float[{batch}] y) '
    model = onnx.parser.parse_model(text + "{ a = Abs(x) b = Sin(a) c = Det(b) d = Cos(c) y = Exp(d) }")
    for node, name in zip(model.graph.node, names, strict=True):
        node.name = name
    onnx.save(model, path)


def line(entry):
    """An entry is a severity, a source file and a message, or else a line without the runtime's header."""
    if isinstance(entry, str):
        return entry
    level, file, message = entry
    function = "VerifyEachNodeIsAssignedToAnEp" if file == "session_state.cc" else "operator()"
    return f"2026-01-05 10:00:00.1234 [{level}:onnxruntime:, {file}:12 {function}] {message}"


def text_of(*entries):
    return "".join(f"{line(each)}\n" for each in entries)


def dump_of(folder, *entries, names=tuple(OPS)):
    """Without `names`, there is no model."""
    if names:
        write_model(folder / "model.onnx", names)
    (folder / "log.txt").write_text(text_of(*entries))
    return folder


def placed(**providers):
    messages = ["Node placements"]
    for name, nodes in providers.items():
        messages.append(f" Node(s) placed on [{name}ExecutionProvider]. Number of nodes: {len(nodes)}")
        messages += [f"  {OPS[each]} ({each})" if each in OPS else f"  {each}" for each in nodes]
    return [("V", "session_state.cc", each) for each in messages]


def around_det(provider, op="77_X", **others):
    """The placements of a compiling provider that takes all but the determinant."""
    parts = [f"{op}_{n} ({provider}ExecutionProvider_{op}_{n}_{n})" for n in (0, 1)]
    return placed(**{provider: parts}, **(others or {"CPU": ["/mid/Det"]}))


def all_on(provider):
    return (
        "V",
        "session_state.cc",
        f" All nodes placed on [{provider}ExecutionProvider]. Number of nodes: 5",
    )


def copies(count, graph="main graph"):
    words = f"{count} Memcpy nodes are added to the graph {graph} for CUDAExecutionProvider. It might have"
    return ("W", "transformer_memcpy.cc", words)


def summary(provider, word, partitions=2, total=5, nodes=4):
    return (
        "W",
        "provider.cc",
        f"{provider}ExecutionProvider::GetCapability, number of partitions supported by {word}: {partitions} "
        f"number of nodes in the graph: {total} number of nodes supported by {word}: {nodes}",
    )
