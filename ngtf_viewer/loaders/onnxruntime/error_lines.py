"""How the runtime and its bindings word an error, and the cause that is left without their wrappings."""

import re

_CODES = (
    "FAIL|INVALID_ARGUMENT|NO_SUCHFILE|NO_MODEL|ENGINE_ERROR|RUNTIME_EXCEPTION|INVALID_PROTOBUF"
    "|NOT_IMPLEMENTED|INVALID_GRAPH|EP_FAIL"
)
_RUST_CODES = (
    "GenericFailure|InvalidArgument|NoSuchFile|NoModel|EngineError|RuntimeException|InvalidProtobuf"
    "|NotImplemented|InvalidGraph|ExecutionProviderFailure"
)
# An uncaught exception, as GCC's and Clang's libraries report it.
_CPP = r"(?:instance of '|exception of type ){}(?:':?|:)(?: +what\(\):)?"
# What stands before the message, by a keyword that is searched for first.
_WRAPPINGS = {
    "[ONNXRuntimeError]": r"\[ONNXRuntimeError\] : \d+ : \w+ :",  # core/common/status.cc
    "FAIL : ": rf"^(?:{_CODES}) :(?= \S+\.(?:cc|h|mm):\d)",  # The same without its start.
    "[ErrorCode:": r"\[ErrorCode:[A-Z][A-Za-z]+\]",  # C#
    "Error code - ORT_": r"Error code - ORT_\w+ - message:",  # Java
    "ERROR_MESSAGE:": r"ERROR_CODE: \d+, ERROR_MESSAGE:",  # JavaScript
    "Domain=onnxruntime": r'Domain=onnxruntime Code=\d+ "',  # Objective-C and Swift
    "Error { code: ": rf'Error {{ code: (?:{_RUST_CODES}), msg: "',  # Rust's `ort`
    "Ort::Exception": _CPP.format("Ort::Exception"),
    "onnxruntime::OnnxRuntimeException": _CPP.format("onnxruntime::OnnxRuntimeException"),
}
# The runtime logs these as it gives up, in inference_session.cc and sequential_executor.cc.
_GIVING_UP = (
    "Exception during initialization:",
    "Exception during loading:",
    "Encountered unknown exception in ",
    "Non-zero status code returned while running ",
    "This session contains graph nodes that are assigned to the default CPU EP",
    "Failed to finalize QNN graph",  # core/providers/qnn/builder/qnn_model.cc
)
KEYWORDS = [each.encode() for each in (*_WRAPPINGS, *_GIVING_UP)]
_WRAPPING = re.compile("|".join(_WRAPPINGS.values()))
_GIVES_UP = re.compile("|".join(_GIVING_UP))
# The severity of a line from the runtime's logger, or from the one that Rust's `ort` puts in its place.
_SEVERITY = re.compile(r"\[([VIWEF]):onnxruntime|\b(?=[TDIWE])(\w)(?:RACE|EBUG|NFO|ARN|RROR) +ort\b")
_FAILED_NODE = re.compile(r"while running (.+?) node\.\s*Name:'(.*?)' ?Status Message:")
# A place in the runtime's source, with its function as GCC, MSVC or a release build names it.
_PLACE = re.compile(
    r"(?:\S+\.(?:cc|cpp|cu|h|mm):\d+ (?:"
    r"(?=void |bool |[^(]*::)(?:[\w:<>,*&]+ ){0,6}?[\w:<>,~*&]+\((?:[^()]|\([^()]*\))*\)(?! was false)"
    r"(?: const)?(?:::<lambda\S*>)?(?: \[with .*?\])?|\S+(?: \(\))?)"
    r"|\S+\.cpp\(\d+\)\S+ \(caller: \w+\) \w+\(\d+\) tid\(\w+\))(?: +|$)"  # DirectML
)
# The machine and the call of a CUDA error, and what a binding puts after the message.
_ENDING = re.compile(r" ; (?:GPU=.*)?$| ;$|\" (?:\}|UserInfo=).*| (?:when )?using [\[(]\(?'.*")
LONGEST_LINE = 4000


def has_error(line: str) -> bool:
    return bool(_WRAPPING.search(line) or _GIVES_UP.search(line))


def severity(line: str) -> str | None:
    """Return a log line's severity letter, or None if the line is not from the runtime's logger."""
    found = _SEVERITY.search(line)
    return found and (found[1] or found[2])


def is_fatal(line: str) -> bool:
    """Whether the error reached the program. The runtime also logs errors that it gets over."""
    level = severity(line)
    return has_error(line) if level is None else level in "EF" and bool(_GIVES_UP.search(line))


def failed_node(error: str) -> str | None:
    """Return the innermost node that an error names, since an If or a Loop repeats its subgraph's error."""
    found = _FAILED_NODE.findall(error)
    return (found[-1][1] or None) if found else None


def cause(error: str) -> str:
    """Return the error's own words, led by the op that failed if it names one."""
    text = " ".join(error[:LONGEST_LINE].split())
    if (found := _WRAPPING.search(text)) and not _GIVES_UP.search(text, 0, found.start()):
        text = text[found.end() :]
    lead = ""
    if nodes := list(_FAILED_NODE.finditer(text)):
        lead, text = f"{nodes[-1][1]} failed", text[nodes[-1].end() :]
    elif found := _GIVES_UP.search(text):
        is_heading = found[0].endswith(":")
        lead, text = (found[0][:-1], text[found.end() :]) if is_heading else ("", text[found.start() :])
    text = text.strip()
    while found := _PLACE.match(text) or _WRAPPING.match(text):
        text = text[found.end() :].lstrip()
    return ": ".join(filter(None, (lead, _ENDING.sub("", text).rstrip(". "))))
