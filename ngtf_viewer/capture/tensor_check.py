"""Says so if `--tensors` recorded nothing, as with a framework that has no recorder."""

from collections.abc import Collection, Sequence
from pathlib import Path

from ngtf_viewer.capture.destination import listing


def missing_tensors(folder: Path, names: Collection[str], warnings: Sequence[str]) -> list[str]:
    """Return a warning if no tensors were recorded, unless one of `warnings` already mentions them.

    `names` are the entries that `capture` put in the folder.
    """
    ours = (file.name for file in listing(folder).files if file.name.partition("/")[0] in names)
    if any(name.endswith((".npz", ".npy")) for name in ours) or any("tensors" in each for each in warnings):
        return []
    from ngtf_viewer.loaders.recordings import WHAT_IS_RECORDED

    return [f"no tensors were recorded: {WHAT_IS_RECORDED}"]
