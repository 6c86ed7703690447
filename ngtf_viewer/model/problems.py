"""The warnings and gaps of a dump, which are collected while it is loaded and after."""

from ngtf_viewer.privacy import public_message


class CollectsProblems:
    warnings: list[str]
    gaps: list[str]

    def warn(self, message: str) -> None:
        if (message := public_message(message)) not in self.warnings:
            self.warnings.append(message)

    def leave_out(self, message: str) -> None:
        """Warn of a damaged file, whose loss is also a gap."""
        self.warn(message)
        self.add_gap(message)

    def add_gap(self, message: str) -> None:
        if (message := public_message(message)) not in self.gaps:
            self.gaps.append(message)
