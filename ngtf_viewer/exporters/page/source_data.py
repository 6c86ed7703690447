"""The text of the user's lines. A page is shared, so it has only what the dump quotes or the user adds."""

from collections.abc import Callable, Collection, Iterable
from os.path import commonprefix

from ngtf_viewer.analysis.answers.line_figures import LineFigures
from ngtf_viewer.exporters.page.columns import Json
from ngtf_viewer.files.code_folder import CodeFolder, NotShown
from ngtf_viewer.model import CodeLine
from ngtf_viewer.privacy import public_code, public_message
from ngtf_viewer.words import first_sentence, plural, some


def split_line(line: str) -> tuple[str, int]:
    """Split "model.py:23". The number is 0 if there is none."""
    file, _, number = line.rpartition(":")
    return (file, int(number)) if number.isdecimal() and len(number) < 10 else (line, 0)


def line_rows(figures: dict[str, LineFigures]) -> list[Json]:
    """Return the Source view's row for each line. web/source_view.js describes the rows."""
    rows = []
    for line in sorted(figures, key=split_line):
        own, (file, number) = figures[line], split_line(line)
        remarks = [("break", first_sentence(each.reason)) for each in own.breaks]
        for each, count in own.recompiles:
            remarks.append(
                (plural(count, "recompile"), ": ".join(filter(None, [each.name, each.cause_text])))
            )
        rows.append(
            {
                "file": file,
                "number": number,
                "time": own.time_us,
                "flops": own.flops,
                "kernels": own.kernels,
                "nodes": [each.node for each in own.breaks if each.node] + own.ops,
                "remarks": [(kind, public_message(text)) for kind, text in remarks],
            }
        )
    return rows


def files_data(
    used: Collection[str], known: Iterable[CodeLine], folder: CodeFolder | None, warn: Callable[[str], None]
) -> list[Json]:
    """Return the text for the `used` lines, by file. `known` has their paths and quotes."""
    files: dict[str, dict[int, list[CodeLine]]] = {}
    for file, number in sorted(map(split_line, used)):
        files.setdefault(file, {})[number] = []
    for each in known:
        if each.path and each.number in (lines := files.get(each.parts[-1], {})):
            lines[each.number].append(each)
    found = [_file(name, lines, folder) for name, lines in files.items()]
    by_problem: dict[str, list[str]] = {}
    for entry in found if folder else ():
        if entry["problem"]:
            by_problem.setdefault(entry["problem"], []).append(entry["name"])
    for problem, names in by_problem.items():
        warn(f"--source leaves out {some(names)}: {problem}")
    if folder and not found:
        warn("--source adds nothing, since the dump names no source line")
    return found


def _file(name: str, lines: dict[int, list[CodeLine]], folder: CodeFolder | None) -> Json:
    quotes = {number: _quote(own) for number, own in lines.items()}
    texts = [(number, public_code(quote)) for number, quote in quotes.items() if quote]
    paths = {each.parts for own in lines.values() for each in own} or {(name,)}
    longest, origin, problem = max(paths, key=len), None, None
    if any(longest[-len(each) :] != each for each in paths):
        problem = f"the dump has {len(paths)} files of this name, whose lines are counted together"
    elif folder:
        try:
            origin, whole = folder.read(longest, quotes)
            texts = list(enumerate(public_code("\n".join(whole)).split("\n"), 1))
        except NotShown as reason:
            problem = str(reason)
    return {
        "name": name,
        "origin": origin,
        "problem": problem,
        "isQuoted": any(quotes.values()),
        "texts": texts,
    }


def _quote(own: list[CodeLine]) -> str:
    """Return the longest quote of a line, or nothing if two disagree."""
    texts = sorted({each.text.strip() for each in own} - {""}, key=len)
    return texts[-1] if texts and commonprefix(texts) == texts[0] else ""
