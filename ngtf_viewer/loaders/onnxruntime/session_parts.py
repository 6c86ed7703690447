"""The files that one session left, each read but not yet joined."""

from dataclasses import dataclass, field

from ngtf_viewer.loaders.onnxruntime.account import Placed
from ngtf_viewer.loaders.onnxruntime.graph import TensorGraph
from ngtf_viewer.loaders.onnxruntime.log import SessionLog
from ngtf_viewer.loaders.onnxruntime.providers import NO_ACCELERATORS, merged
from ngtf_viewer.model import (
    NotLoaded,
    Timing,
)


@dataclass
class Session:
    id: str
    name: str | None = None
    model: TensorGraph | None = None
    optimised: TensorGraph | None = None
    log: SessionLog | None = None
    assignment: list[list[Placed]] = field(default_factory=list)
    profile: list[Placed] = field(default_factory=list)
    timing: Timing | None = None
    # The providers that the session had, and those that the script asked for in vain.
    providers: list[str] = field(default_factory=list)
    not_loaded: list[NotLoaded] = field(default_factory=list)
    # How often the script made this same session.
    count: int = 1

    def add_log(self, log: SessionLog | None) -> "Session":
        self.log, self.not_loaded = log, merged(self.not_loaded + (log.not_loaded if log else []))
        return self

    @property
    def listed(self) -> list[Placed]:
        """The nodes that were left after all optimisation. The profile names those that have no name."""
        timed = {each.name for each in self.profile}
        logged = self.log.nodes if self.log else []
        return self.profile + [each for each in logged if each.name not in timed and (each.name or not timed)]

    @property
    def only_provider(self) -> str | None:
        return self.log.only_provider if self.log else None

    @property
    def is_placed(self) -> bool:
        return bool(self.listed or self.assignment or self.only_provider)

    @property
    def has_nodes(self) -> bool:
        """Whether any file lists the graph's nodes."""
        return bool(self.model or self.optimised or self.listed or self.assignment)

    @property
    def wants_acceleration(self) -> bool:
        placed = (each.provider for nodes in [self.listed, *self.assignment] for each in nodes)
        others = {*self.providers, *placed, self.only_provider} - {*NO_ACCELERATORS, None}
        return bool(others or self.not_loaded) or bool(self.log and self.log.tried_another)
