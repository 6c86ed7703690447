"""Compares the report's recompiles with what the script planted."""

import json

from tests.support import answer
from tests.zoo.exhibit import claim

COUNTS = "A function's recompiles"
NAMED = "A planted cause is named"
NOT_WRONG = "A named cause was planted"


def judge(folder, has_hook):
    """Without the hook, a cause may stay unknown, but must not be wrong."""
    planted = json.loads((folder / "planted.json").read_text())
    reported = {each["name"]: each for each in answer("report", folder / "dump")["recompiles"]}
    for name in reported.keys() - planted.keys():
        yield claim(COUNTS, name, False, "no recompile was planted")
    for name, truth in planted.items():
        found = reported.get(name, {"count": 1, "causes": []})
        detail = f"planted {truth}, reported {found['count']} and {found['causes']}"
        if has_hook or truth["count"] == 1 or name in reported:
            yield claim(COUNTS, name, found["count"] == truth["count"], detail)
        for cause in (each for each in found["causes"] if each["kind"] != "unknown"):
            yield claim(NOT_WRONG, name, _is_planted(cause, truth["causes"], has_hook), detail)
        for kind, part in truth["causes"].items() if has_hook else ():
            is_named = any(_is_planted(each, {kind: part}, has_hook) for each in found["causes"])
            yield claim(NAMED, f"{name}, {kind}", is_named, detail)


def _is_planted(cause, planted, has_hook):
    if cause["kind"] not in planted:
        return False
    # A module has the framework's names for its inputs, and none for a static one.
    return not has_hook or (planted[cause["kind"]] or "") in (cause["input"] or "")
