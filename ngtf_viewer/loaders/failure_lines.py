"""The kinds of line that tell how a run ended."""

import re

# What a launcher or a CI service puts before every line.
PREFIX = re.compile(r"(?:[\d-]{10}T[\d:.]+Z |\[[\w ,:.-]+\](?:<\w+>:|: ?| ))*")
# What Xcode's console puts before a line.
XCODE = re.compile(r"[\d-]{10} [\d:.+-]+ [^\[]{1,80}\[\d+:\w+\] ")
NATIVE_LOG = re.compile(
    r"[\d-]{10} [\d:.]+(?:: [IWEF] | \[[VIWEF]:onnxruntime)|[IWEF]\d{4} [\d:.]+ +\d+ \S+\.(?:cc|h):\d+\]"
)
# What shows that a file is the log of a run, whatever its name.
IN_A_LOG = re.compile(
    rf"{NATIVE_LOG.pattern}|TensorFlow Lite |GPU delegate|\btflite *[:(]|Finished XLA compil"
    r"|:onnxruntime:| ort::"
)

KERNEL_ERROR = re.compile(r"OP_REQUIRES failed at (\S*(?:encapsulate|xla_ops)\S*?):\d+ ?: (.*)")
CRASH = re.compile(
    r"(?:\] |^)((?:Check failed: |Non-OK-status: |Fatal Python error: |terminate called ).*)"
    r"|(?:^[\d-]{10} [\d:.]+: F|^F\d{4} [\d:.]+ +\d+) \S+:\d+\] (.+)"
    r"|(?:^|ERROR: )(Benchmarking failed\.)$"  # LiteRT's benchmark_model.
    # As a shell reports it.
    r"|(?:^|: +\d+ )((?:Segmentation fault|Aborted|Bus error|Illegal instruction|Killed)"
    r"(?: +\(core dumped\))?)(?:$|: \d+$|  |(?<=\)) )"
)
# Substrings checked before running `CRASH`, for speed. A line that it matches has one, or starts with F.
CRASH_WORDS = (
    *("Check failed: ", "Non-OK-status", "Fatal Python", "terminate called", ": F ", "Benchmarking failed"),
    *("Segmentation fault", "Aborted", "Bus error", "Illegal instruction", "Killed"),
)

# The line before a traceback that does not end the process.
HARMLESS = re.compile(r"Exception ignored |Exception in thread |Error in atexit")
# A line of Python's `logging`, which goes to standard error and is never held back.
_LOGGING_START = r"(?:[\d-]{10}[ T][\d:,.]+[ |-]+(?:[\w.]+[ |-]+)?)?\[?"
LOGGED = re.compile(_LOGGING_START + r"(?:DEBUG|INFO|WARNING)\b")
LOGGED_ERROR = re.compile(_LOGGING_START + r"ERROR\b")
CHAINED = re.compile(r"During handling of the above exception|The above exception was the direct cause")
FRAME = re.compile(r'File "([^"]+)", line (\d+)(?:,? in (\S+))?')
LIBRARY = re.compile(
    r"(?:site|dist)-packages|[/\\][Ll]ib[/\\]python\d|^<|__autograph_generated|_ngtf_hook"
    r"|(?:keras|tensorflow)[/\\](?:src|python)[/\\]"
)
# The first line after a traceback's frames, whatever the class is called.
ANY_EXCEPTION = re.compile(r"(?:[\w<>]+\.)*([A-Z_]\w*(?:: .*|:?$))")
# The same, after an unknown prefix that ends in ], :, >, | or a time.
NAMED_EXCEPTION = re.compile(
    r"(?:^|[\]:>|\dZ] ?)(?:[A-Za-z_][\w.]*\.)?((?:[A-Z]\w*)?(?:Error|Exception): .*)"
)
FAILED_NODE = re.compile(r"\{\{node ([^}]+)\}\}")

# Work that a compiler logs on standard error, which is never held back, or the start of another run.
PROGRESS = re.compile(
    r"Dumping \w+ graph to |Dumped Graph|Compute starting for|Compiled cluster using"
    r"|mark_for_compilation_pass\.cc|cpu_feature_guard\.cc|Finished XLA compilation"
    r"|\] Initializing session|(?:Initialized|Created) TensorFlow Lite"
)
# The further lines of an error's message, and warnings. They do not show that the program went on.
NOT_OUTPUT = re.compile(
    r"\s|$|[-=#*\[}]|File \"|\S+:\d+|WARNING|ERROR|The op is created|Detected at|Errors may have|Input Source"
    r"|Original stack|Caused by|Node: |Function call stack|Stack trace|While validating"
    r"|\d+ (?:root error|successful operation|derived error)"
)
