"""The error that ended a run, from the lines of its log."""

import re

from ngtf_viewer.files.log_lines import log_lines_with
from ngtf_viewer.files.source import Source
from ngtf_viewer.model import Failure

KEYWORDS = (b"OP_REQUIRES failed", b"Traceback (most", b"Error", b"Exception", b"{{node ", b"Check failed: ")

_KERNEL_ERROR = re.compile(r"OP_REQUIRES failed at (\S+?):\d+ ?: (.*)")
# An exception's last line starts with its class, or follows a prefix that ends in ], : or a time.
_EXCEPTION = re.compile(r"(?:^|[\]:>|\dZ] ?)(?:[A-Za-z_][\w.]*\.)?((?:[A-Z]\w*)?(?:Error|Exception): .*)")
_FAILED_NODE = re.compile(r"\{\{node ([^}]+)\}\}")
_FATAL = re.compile(r"\] (Check failed: .*)")
_CLUSTER_NODE = re.compile(r"\w+_cluster_(\d+)")
_COMPILER_FILE = re.compile(r"encapsulate|xla_ops")


class FailureWatch:
    """Other kernels' errors count only if Python reports them: the end of a data set is one."""

    def __init__(self) -> None:
        self.failure: Failure | None = None
        # The source file of the compiler's kernel, if it was that which failed.
        self.in_compiler = ""
        self._in_traceback = False

    def read(self, line: str) -> None:
        if kernel := _KERNEL_ERROR.search(line):
            if _COMPILER_FILE.search(kernel[1]) and not self.in_compiler:
                self.failure, self.in_compiler = Failure(kernel[2]), kernel[1]
        elif "Traceback (most" in line:
            self._in_traceback = True
        elif found := _FATAL.search(line) or (self._in_traceback and _EXCEPTION.search(line)):
            self._in_traceback = False
            if not self.in_compiler:
                self.failure = Failure(found[1])
        if self.failure and (named := _FAILED_NODE.search(line)):
            if cluster := _CLUSTER_NODE.fullmatch(named[1]):
                self.failure = self.failure._replace(cluster=cluster[1])
            elif not self.failure.node:
                self.failure = self.failure._replace(node=named[1])


def failure_in(files: list[Source]) -> Failure | None:
    watch = FailureWatch()
    for line in log_lines_with(files, KEYWORDS):
        watch.read(line)
    return watch.failure
