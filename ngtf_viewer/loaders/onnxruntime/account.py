"""Reads what the runtime says about a session: its log and its assignment."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from ngtf_viewer.files.json_file import read_json, well_formed
from ngtf_viewer.files.log_lines import lines_with
from ngtf_viewer.files.source import Source
from ngtf_viewer.model import HostReason, Reason

CPU = "CPUExecutionProvider"
CONTROL_FLOW = ("If", "Loop", "Scan", "BeamSearch", "WhisperBeamSearch", "GreedySearch", "Sampling")
_KEYWORDS = [b"VerifyEachNode", b"Initializing session", b"Op type: ", b"Force fallback to"]
_KEYWORDS += [b"Session successfully", b"No graph will run", b" Provider: [", b"been placed on"]
_KEYWORDS += [b"Removing initializer"]
_REMOVED = re.compile(r"Removing initializer '(.+)'\. It is no longer used")
_HEADING = re.compile(r"(?:Node\(s\)|(All) nodes) placed on \[(\w+)\]\. Number of nodes: (\d{1,9})")
# Early versions have one line for each provider.
_EARLY_ALL = re.compile(r"All nodes have been placed on \[(\w+)\]")
_EARLY_LIST = re.compile(r" Provider: \[(\w+)\]: \[(.*)\]")
_PLACED = re.compile(r"VerifyEachNodeIsAssignedToAnEp\] {2,}(\S+) \((.*)\)$")
_REASONS = {
    r"kernel not found in registries for Op type: \S+ node name: (.*)": HostReason(
        Reason.UNSUPPORTED_OP, detail="no kernel for this op, opset and type"
    ),
    r"kernel not supported\. Fallback to CPU .* Op type: \S+ node name: (.*)": HostReason(
        Reason.FAILED_CONFIRMATION
    ),
    r"Force fallback to CPU execution for node: (.*?)(?: because .*)?$": HostReason(
        Reason.SLOW_OP, detail="kept on the CPU on purpose, as faster there"
    ),
}


class Placed(NamedTuple):
    """A node as the runtime knows it. `time_us` is its mean per run."""

    name: str
    op: str
    provider: str
    time_us: float | None = None
    # Its place among the main graph's nodes, where a profile gives that.
    position: int | None = None

    @property
    def is_partition(self) -> bool:
        """Whether a compiling provider made this node out of several."""
        return self.name.startswith(f"{self.provider}_")


@dataclass
class SessionLog:
    nodes: list[Placed] = field(default_factory=list)
    # Set if one provider has all nodes. The log does not list them then.
    only_provider: str | None = None
    only_count: int = 0
    # How many nodes its lists should have.
    stated_count: int = 0
    removed_weights: list[str] = field(default_factory=list)
    reasons: dict[str, HostReason] = field(default_factory=dict)
    # Whether a provider other than the CPU's looked at the graph.
    tried_another: bool = False
    # Whether the log has the start of the session's initialisation, and its end.
    is_begun: bool = False
    is_initialised: bool = False


def read_log(source: Source) -> list[SessionLog]:
    """Return each session of a log."""
    sessions, provider = [SessionLog()], CPU
    for line in lines_with(source, _KEYWORDS):
        session = sessions[-1]
        if "Initializing session" in line:
            sessions.append(SessionLog(is_begun=True))
        elif "Session successfully" in line:
            session.is_initialised = True
        elif "No graph will run" in line:
            session.tried_another = True
        elif removed := _REMOVED.search(line):
            session.removed_weights.append(removed[1])
        elif heading := _HEADING.search(line):
            provider = heading[2]
            session.only_provider = provider if heading[1] else None
            session.only_count = int(heading[3]) if heading[1] else 0
            session.stated_count += 0 if heading[1] else int(heading[3])
        elif early := _EARLY_ALL.search(line):
            session.only_provider = early[1]
        elif early := _EARLY_LIST.search(line):
            entries = (each.partition(" (") for each in early[2].split("), ") if each)
            session.nodes += [Placed(name, op, early[1]) for op, _, name in entries]
        elif placed := _PLACED.search(line):
            session.nodes.append(Placed(placed[2], placed[1], provider))
        else:
            for pattern, reason in _REASONS.items():
                if found := re.search(pattern, line):
                    session.reasons[found[1]], session.tried_another = reason, True
    return [
        each
        for each in sessions
        if each != SessionLog(removed_weights=each.removed_weights, is_begun=each.is_begun)
    ]


def read_assignment(source: Source) -> list[list[Placed]]:
    """Return the nodes of each partition."""
    content = read_json(source)
    with well_formed(source, "an ONNX Runtime assignment"):
        return [
            [Placed(str(name), str(op), str(each["provider"])) for name, op in each["nodes"]]
            for each in content["assignment"]
        ]
