"""Collects what providers say of single nodes. A node and its reason are often on different lines."""

import re
from dataclasses import dataclass, field

from ngtf_viewer.loaders.onnxruntime.log_forms import Says
from ngtf_viewer.loaders.onnxruntime.providers import TENSORRT, full_name, short_name

# These only say that the line before them was the reason.
_ECHO = re.compile(r"Operator \[\w+\] (?:is not supported by the impl|has unsupported|does not support this)")
_NOT_ADDED = "Failed to add node"
_NO_REASON = re.compile(r"\] was added|is not supported by the op builder factory|^Supported batch matmul")
# Reasons are grouped by their words, so the node's own name is taken out.
_OWN_NAME = re.compile(r"^Node \[.*?\] type \[\w+\] |\w+ node `.*` will not be assigned.*|^QNN EP: ")
_SOURCE_PLACE = re.compile(r"^\S+\.(?:cc|cpp|h):\d+ \S+ ")
_UNIT = re.compile(r"type: \[(\w+)\] index: \[(\d+)\]")
_LISTED = re.compile(r"\{ name: ([^{}]*), type: (\w+) \}")
NO_REASON_GIVEN = "refused, with no reason in this log"
_MOST_LINES = 3


@dataclass
class Verdict:
    """Whether a provider takes a node. `provider` is empty where the log does not name it."""

    provider: str
    op: str
    name: str
    is_taken: bool = False
    words: str = ""
    # Other ways in which the log tells the node: its place in the model, an output, or only its op.
    index: int | None = None
    tensor: str = ""
    is_of_every_node: bool = False
    # False if the provider may yet take the node in another form.
    is_final: bool = True

    @property
    def label(self) -> str:
        """What to call the node if there is no model."""
        return self.name or self.tensor or (self.op if self.index is None else f"{self.op}_{self.index}")


@dataclass
class Verdicts:
    found: list[Verdict] = field(default_factory=list)
    # The reasons whose node the log does not name.
    of_no_node: list[str] = field(default_factory=list)
    _reasons: list[str] = field(default_factory=list, compare=False)
    # The provider of the group whose members are being listed, and whether it takes them.
    _group: tuple[str, bool] | None = field(default=None, compare=False)
    # The refusals whose reason is still to come.
    _waiting: list[Verdict] = field(default_factory=list, compare=False)
    # A node and the quantisers around it are one unit, whose reason is given only once.
    _unit_reasons: dict[str, str] = field(default_factory=dict, compare=False)

    def read(self, says: Says, said: dict[str, str]) -> None:
        provider = full_name(said["provider"]) if "provider" in said else ""
        words = _OWN_NAME.sub("", _SOURCE_PLACE.sub("", said.get("words", ""))).rstrip(". ")
        verdict = Verdict(provider, said.get("op", ""), said.get("name", ""), "is_taken" in said, words)
        verdict.index = int(said["index"][:9]) if "index" in said else None
        verdict.tensor, verdict.is_of_every_node = said.get("tensor", ""), "every" in said
        if says is Says.REASON_BEFORE:
            if not _NO_REASON.search(words) and not (self._reasons and _ECHO.match(words)):
                self._reasons = [*self._reasons[1 - _MOST_LINES :], words]
        elif says is Says.REJECTED:
            verdict.words, verdict.is_final = f"its backend rejects {words}", False
            self._reasons = [verdict.words]
            self.found.append(verdict)
        elif says is Says.REASON_AFTER:
            words = self._reasons[-1] if self._reasons and words == _NOT_ADDED else words
            self._reasons = []
            if provider == TENSORRT and not self.found:
                self.of_no_node.append(f"{short_name(provider)}: {words}")
            for each in (each for each in self._waiting if each.provider == provider):
                each.words = each.words or words
        elif says is Says.GROUP:
            self._group, self._waiting = (provider, verdict.is_taken), []
            self._reasons = [] if verdict.is_taken else self._reasons
        elif says is Says.MEMBER and self._group:
            verdict.provider, verdict.is_taken = self._group
            self._waiting.append(verdict)
            self.found.append(verdict)
        elif says is Says.UNPARSED:
            verdict.provider, self._waiting = TENSORRT, [verdict]
            self.found.append(verdict)
        elif says is Says.REFUSED:
            self.found.append(verdict)
        elif says is Says.REFUSED_LIST:
            self._read_list(provider, said["nodes"])
        elif says is Says.VERDICT:
            verdict.words, self._reasons = "; ".join(dict.fromkeys(self._reasons)), []
            if unit := said.get("unit"):
                self._share_reason(verdict, unit)
            self.found.append(verdict)

    def _read_list(self, provider: str, nodes: str) -> None:
        """The list comes last, and settles the refusals whose reasons were logged before it."""
        refused = {each.name: each for each in self.found if each.provider == provider and not each.is_taken}
        for name, op in _LISTED.findall(nodes):
            if name in refused:
                refused[name].op, refused[name].is_final = op, True
            else:
                self.found.append(Verdict(provider, op, name, words=NO_REASON_GIVEN))

    def _share_reason(self, verdict: Verdict, unit: str) -> None:
        """A quantiser is refused for the op that it serves, even if the log gives no reason."""
        verdict.words = self._unit_reasons[unit] = self._unit_reasons.get(unit) or verdict.words
        main = _UNIT.search(unit)
        if main and not (verdict.words or verdict.is_taken) and main[2] != str(verdict.index):
            verdict.words = f"refused as part of a quantised {main[1]}"

    def end_with(self, provider: str) -> None:
        """Several providers word their verdicts alike, so only a later line says whose they are."""
        for each in reversed(self.found):
            if each.provider:
                break
            if each.index is not None:
                each.provider = provider
        self._reasons, self._unit_reasons = [], {}
