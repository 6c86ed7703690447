"""What the library is doing right now, for whoever wants to show it."""

_current = "Working"


def announce(activity: str) -> None:
    global _current
    _current = activity


def current() -> str:
    return _current
