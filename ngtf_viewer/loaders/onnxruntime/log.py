"""Reads ONNX Runtime's log, of any severity, into what it says about each session."""

import re
from dataclasses import dataclass, field, replace

from ngtf_viewer.files.log_lines import lines_with
from ngtf_viewer.files.source import Source
from ngtf_viewer.loaders.onnxruntime import error_lines, providers
from ngtf_viewer.loaders.onnxruntime.account import Placed
from ngtf_viewer.loaders.onnxruntime.log_forms import KEYWORDS, Says, read_line
from ngtf_viewer.loaders.onnxruntime.verdicts import Verdicts
from ngtf_viewer.model import NotLoaded, StatedCount

CUT_SHORT = "stops before the session is initialised"
_QUOTED_PROVIDER = re.compile(r"'(\w+ExecutionProvider)'")
# They are asked again once the layout is changed, and never about a subgraph.
_ASKED_TWICE = ("NnapiExecutionProvider", "QNNExecutionProvider")
# Changing the layout adds at most two nodes for each one.
_MOST_GROWTH = 3
_OF_LOADING = (
    *(Says.NO_LIBRARY, Says.SOME_LIBRARY, Says.NOT_CREATED, Says.NOT_BUILT),
    *(Says.PYTHON_ERROR, Says.FALLBACK),
)
# Other programs write such lines too, or they add to the line before.
_NO_SIGN_OF_A_SESSION = (Says.NOTHING, Says.REASON_BEFORE, Says.REASON_AFTER, Says.MEMBER)


@dataclass
class SessionLog:
    nodes: list[Placed] = field(default_factory=list)
    # Set if one provider has all nodes. The log does not list them then.
    only_provider: str | None = None
    only_count: int = 0
    # How many nodes its lists should have.
    stated_count: int = 0
    removed_weights: list[str] = field(default_factory=list)
    verdicts: Verdicts = field(default_factory=Verdicts)
    # The main graph's comes after those of its subgraphs. Warnings alone do not tell sessions apart.
    counts: list[StatedCount] = field(default_factory=list)
    # Why a provider took no node at all.
    takes_nothing: dict[str, str] = field(default_factory=dict)
    # The copies between the host and a provider: its name, the graph's and their number.
    copies: list[tuple[str, str, int]] = field(default_factory=list)
    # Each copy's op, and the tensor that it carries.
    copied: list[tuple[str, str]] = field(default_factory=list)
    has_some_elsewhere: bool = False
    not_loaded: list[NotLoaded] = field(default_factory=list)
    # Whether the log has the start of the session's initialisation, and its end.
    is_begun: bool = False
    is_initialised: bool = False
    # Whether an error reached the program.
    has_failed: bool = False

    @property
    def tried_another(self) -> bool:
        """Whether a provider other than the CPU's looked at the graph."""
        has_verdicts = self.verdicts.found or self.verdicts.of_no_node
        return bool(has_verdicts or self.counts or self.copies or self.copied or self.has_some_elsewhere)

    @property
    def has_findings(self) -> bool:
        """Whether it tells more than that the session began, and what did not load."""
        is_placed = self.nodes or self.only_provider or self.stated_count
        return bool(is_placed or self.tried_another or self.is_initialised)


def read_log(source: Source) -> list[SessionLog]:
    """Return each session of a log."""
    reader = _Reader()
    for line in lines_with(source, KEYWORDS + error_lines.KEYWORDS):
        if read := read_line(line):
            reader.read(*read)
        elif error_lines.is_fatal(line[: error_lines.LONGEST_LINE]):
            reader.sessions[-1].has_failed = True
    return [each for each in reader.sessions if each.has_findings or each.not_loaded]


class _Reader:
    def __init__(self) -> None:
        self.sessions = [SessionLog()]
        self._listing = providers.CPU
        # What the Python binding has said so far of its fallback.
        self._python_error: dict[str, str] = {}
        # The error of the library that all providers share, which does not name the one that needed it.
        self._shared_error = ""
        # The error of a library whose provider the next line names.
        self._library_error = ""
        # The count of a provider that will be asked again.
        self._first_count: StatedCount | None = None

    def read(self, says: Says, said: dict[str, str]) -> None:
        if self._starts_session(says, said):
            self.sessions.append(SessionLog())
        session = self.sessions[-1]
        provider = providers.full_name(said.get("provider", "CPU"))
        if says in _OF_LOADING:
            session.not_loaded = providers.merged(session.not_loaded + self._not_loaded(says, said, provider))
        elif says is Says.BEGUN:
            self.sessions[-1] = SessionLog(not_loaded=session.not_loaded, is_begun=True)
        elif says is Says.INITIALISED:
            session.is_initialised = True
        elif says is Says.REMOVED_WEIGHT:
            session.removed_weights.append(said["name"])
        elif says is Says.HEADING and "all" in said:
            session.only_provider, session.only_count = provider, int(said.get("count", 0))
        elif says is Says.HEADING:
            self._listing = provider
            if provider != providers.CPU:
                session.verdicts.end_with(provider)
            session.stated_count += int(said.get("count", 0))
        elif says is Says.PLACED:
            session.nodes.append(Placed(said.get("name", ""), said["op"], self._listing))
        elif says is Says.PLACED_LIST:
            entries = (each.partition(" (") for each in said.get("nodes", "").split("), ") if each)
            session.nodes += [Placed(name, op, provider) for op, _, name in entries]
        elif says is Says.SOME_ELSEWHERE:
            session.has_some_elsewhere = True
        elif says is Says.COPIES:
            session.copies.append((provider, said.get("graph", ""), int(said["count"])))
        elif says is Says.COPY:
            session.copied.append((f"Memcpy{said['op']}Host", said.get("tensor", "")))
        elif says is Says.TAKES_NOTHING:
            session.takes_nothing[provider] = said.get("words", "")
            self._add_count(session, provider, {"partitions": "0"})
        elif says is Says.COUNT:
            self._add_count(session, provider, said)
        else:
            session.verdicts.read(says, said)

    def _starts_session(self, says: Says, said: dict[str, str]) -> bool:
        """Without INFO lines, a session ends with its warning of other providers' nodes, or a repeat."""
        session = self.sessions[-1]
        if says in _NO_SIGN_OF_A_SESSION:
            return False
        if says is Says.BEGUN:
            # A program may try again if a provider fails, and only that attempt counts.
            has_failed = session.not_loaded or session.has_failed
            return session.has_findings and not (
                has_failed and session.is_begun and not session.is_initialised
            )
        if session.is_begun:
            return session.is_initialised and says is not Says.REMOVED_WEIGHT
        if session.has_failed and session.has_findings and says not in _OF_LOADING:
            return True
        if says is Says.COPIES and session.copies:
            first = session.copies[0][:2]
            return session.has_some_elsewhere or first == (said["provider"], said.get("graph", ""))
        return session.has_some_elsewhere and says is not Says.INITIALISED

    def _not_loaded(self, says: Says, said: dict[str, str], provider: str) -> list[NotLoaded]:
        words = said.get("words", "")
        if says is Says.PYTHON_ERROR:
            self._python_error |= said
            return []
        if says is Says.FALLBACK:
            error, self._python_error = self._python_error, {}
            asked, left = (
                _QUOTED_PROVIDER.findall(e) for e in (error.get("asked", ""), said.get("left", ""))
            )
            words = self._shared_error or error.get("words", "")
            return providers.lost_in_fallback(asked, left, words, "in_run" in error)
        if says is Says.SOME_LIBRARY:
            self._library_error = words
            return []
        words, self._library_error = self._library_error or words, ""
        if said["provider"] == "shared":
            self._shared_error = words
            return []
        if provider in providers.NO_ACCELERATORS:
            return []
        words = providers.NOT_BUILT if says is Says.NOT_BUILT else self._shared_error or words
        return [providers.not_loaded(provider, words)]

    def _add_count(self, session: SessionLog, provider: str, said: dict[str, str]) -> None:
        partitions, nodes, total = (
            int(said[key]) if key in said else None for key in ("partitions", "nodes", "total")
        )
        nodes = 0 if partitions == 0 else nodes
        count = StatedCount(
            provider, nodes, total, partitions, "all" in said or bool(total and nodes == total)
        )
        if provider in _ASKED_TWICE:
            first, self._first_count = self._first_count, count
            if first and first in session.counts and (session.is_begun or _is_same_graph(first, count)):
                session.counts.remove(first)
                self._first_count = count if session.is_begun else None
        session.counts.append(count)
        session.verdicts.end_with(provider)


def _is_same_graph(first: StatedCount, second: StatedCount) -> bool:
    small, large = sorted((first.total or 0, second.total or 0))
    return first.backend == second.backend and (not small or large <= _MOST_GROWTH * small)


def without_repeats(logs: list[tuple[Source, SessionLog]]) -> list[tuple[Source, SessionLog]]:
    """Drop repeated warnings, and give a lone failure to load to the session that it most likely is of.

    Python prints its fallback on standard output, which may come late or in another file.
    """
    kept: list[tuple[Source, SessionLog]] = []
    for file, log in logs:
        if log.has_findings and (log.is_begun or all(log != other for _, other in kept)):
            kept.append((file, log))
    kept = kept or logs[-1:]
    known = {each.backend for _, log in kept for each in log.not_loaded}
    lone = [each for _, log in logs if not log.has_findings for each in log.not_loaded]
    for number, (file, log) in enumerate(kept, 1):
        own = {each.backend for each in log.not_loaded}
        fitting = [e for e in lone if e.backend in own or (number == len(kept) and e.backend not in known)]
        kept[number - 1] = file, replace(log, not_loaded=providers.merged(log.not_loaded + fitting))
    return kept
