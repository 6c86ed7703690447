"""Chooses, among the logs in a folder, the one that belongs to its passes."""

from collections.abc import Callable

from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.files.log_lines import possible_logs
from ngtf_viewer.files.source import Source
from ngtf_viewer.loaders.bridge import names
from ngtf_viewer.loaders.bridge.log import BridgeLog, read_log
from ngtf_viewer.words import some


def choose_log(files: list[Source], keep_placements: bool, misfit: Callable[[BridgeLog], int]) -> BridgeLog:
    """Read the log with the least misfit, or the latest of equals, with any other part of the same run."""
    read = [(file, read_log([file], keep_placements)) for file in _candidates(files)]
    logs = [(file, log) for file, log in read if log.is_the_bridges]
    logs.sort(key=lambda each: each[1].time, reverse=True)
    logs.sort(key=lambda each: misfit(each[1]))
    if not logs:
        return read_log([file for file, _ in read], keep_placements) if len(read) != 1 else read[0][1]
    chosen = logs[:1]
    for file, log in logs[1:]:
        if all(_complement(log, other) for _, other in chosen):
            chosen.append((file, log))
    used = [file for file, _ in chosen]
    if not any(log.has_stderr for _, log in chosen):
        used += [file for file, log in read if not log.is_the_bridges and "err" in file.basename.lower()]
    log = read_log(used, keep_placements) if len(used) > 1 else logs[0][1]
    if others := [file.name for file, _ in logs if file not in used]:
        log.notes.append(
            f"using {some(file.name for file in used)} as the log, and not {some(others)}, "
            "which another run or process wrote"
        )
    return log


def _candidates(files: list[Source]) -> list[Source]:
    found = []
    for file in files:
        try:
            found += possible_logs([file])
        except NgtfViewerError:
            found.append(file)  # Reading it will say what is wrong.
    return sorted(found, key=lambda file: file.basename != "log.txt")


def _complement(one: BridgeLog, other: BridgeLog) -> bool:
    """Return whether the two are stdout and stderr of one run, or the logs of different ranks."""
    ranks, other_ranks = ({names.rank(graph) for _, graph in log.dumped} - {""} for log in (one, other))
    if ranks and other_ranks:
        return ranks.isdisjoint(other_ranks)
    return not (one.blocks and other.blocks) and not (one.has_stderr and other.has_stderr)
