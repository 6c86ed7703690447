"""Device names of the form /job:worker/task:0/device:GPU:1, in which any part may be left out."""

from collections.abc import Iterable
from functools import lru_cache


def _refines(later: str, earlier: str) -> bool:
    """Return whether `later` is the same device as `earlier`, or only says more about it."""
    parts = later.split("/")
    return all(
        any(f"{part}:".startswith(f"{wanted}:") for part in parts) for wanted in earlier.split("/") if wanted
    )


@lru_cache(maxsize=1024)
def may_be_same(first: str, second: str) -> bool:
    return _refines(first, second) or _refines(second, first)


def short_device_names(devices: Iterable[str]) -> dict[str, str]:
    """Return a name for each device, such as GPU:1, without the parts that all have in common.

    A device that only one other refines gets that one's name, since they are the same.
    """
    known = [device for device in dict.fromkeys(devices) if device]
    finer = {each: [other for other in known if other != each and _refines(other, each)] for each in known}
    finest = [device for device in known if not finer[device]]
    parts = {device: device.strip("/").split("/") for device in known}
    places = {tuple(parts[device][:-1]) for device in finest} - {()}
    shared = set.intersection(*map(set, places)) if places else set()

    def short(device: str) -> str:
        meant = [other for other in finer[device] if other in finest]
        own = parts[meant[0] if len(meant) == 1 else device]
        return "/".join([*(part for part in own[:-1] if part not in shared), own[-1].removeprefix("device:")])

    return {device: short(device) for device in known}
