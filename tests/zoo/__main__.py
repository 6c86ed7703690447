"""Builds and judges the exhibits, and prints the table. Exits with 1 on a wrong claim or too few answers."""

import argparse
import shutil
from collections import Counter
from fnmatch import fnmatch
from importlib import import_module
from pathlib import Path

from ngtf_viewer.analysis.answers.main_graph import working_graphs
from ngtf_viewer.analysis.laws.answers import LAWS
from ngtf_viewer.api.inputs import open_dump
from tests.zoo.environments import CACHE
from tests.zoo.exhibit import LAWS_HOLD, Mark, claim
from tests.zoo.pictures import picture_judge

_LEAST_ANSWERED = 0.95
_MOST_SHOWN = 5


def families():
    """Each subfolder is a producer's, and its `exhibits.py` has EXHIBITS and FAULTS."""
    found = sorted(Path(__file__).parent.glob("*/exhibits.py"))
    return [import_module(f"tests.zoo.{path.parent.name}.exhibits") for path in found]


def built(exhibit, rebuild=False):
    folder = CACHE / "dumps" / exhibit.name
    if rebuild or not (folder / ".done").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        exhibit.build(folder)
        (folder / ".done").touch()
    return folder


def claims_of(exhibit, rebuild=False):
    folder = built(exhibit, rebuild)
    return [*exhibit.judge(folder), *(each for name in exhibit.dumps for each in law_claims(folder / name))]


def law_claims(path):
    for findings in working_graphs(open_dump(path).all_findings()):
        for law in LAWS:
            broken = list(law(findings))
            subject = f"{path.name}, graph {findings.compiled.id}, {law.__name__}"
            yield claim(LAWS_HOLD, subject, not broken, f"{len(broken):,}, such as {broken[:1]}")


def judge(exhibits, options, claims_on=claims_of):
    counts = Counter()
    for exhibit in exhibits:
        claims = claims_on(exhibit, options.rebuild)
        counts.update((exhibit.producer, each.kind, each.mark) for each in claims)
        marks = Counter(each.mark for each in claims)
        print(f"{exhibit.name}: " + ", ".join(f"{marks[mark]:,} {mark.value}" for mark in Mark), flush=True)
        for mark in (Mark.WRONG, Mark.UNKNOWN) if options.verbose else (Mark.WRONG,):
            for each in [each for each in claims if each.mark is mark][:_MOST_SHOWN]:
                print(f"    {mark.value}: {each.kind}: {each.subject}: {each.detail}"[:400])
    print(
        f"\n{len(exhibits)} exhibits\n\n| Producer | Claim | Right | Unknown | Wrong |\n|---|---|---|---|---|"
    )
    is_good = True
    for producer, kind in dict.fromkeys(key[:2] for key in counts):
        right, unknown, wrong = (counts[producer, kind, mark] for mark in Mark)
        print(f"| {producer} | {kind} | {right:,} | {unknown:,} | {wrong:,} |")
        is_good &= not wrong and right >= _LEAST_ANSWERED * (right + unknown)
    return is_good


def test_judges(exhibits):
    """Plant each fault, and check that a judge notices it."""
    by_name, is_good = {each.name: each for each in exhibits}, True
    for fault in (each for family in families() for each in family.FAULTS if each.exhibit in by_name):
        built(by_name[fault.exhibit])
        with fault.plant():
            claims = claims_of(by_name[fault.exhibit])
        wrong = sum(each.kind == fault.kind and each.mark is Mark.WRONG for each in claims)
        print(f"{'noticed' if wrong else 'MISSED'}: {fault.description} ({fault.kind}: {wrong:,} wrong)")
        is_good &= wrong > 0
    return is_good


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.zoo", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="exhibits, as in 'xla/*/scan'")
    parser.add_argument("--quick", action="store_true", help="only the part that CI runs")
    parser.add_argument("--faults", action="store_true", help="also test the judges with planted faults")
    parser.add_argument("--pictures", action="store_true", help="judge the first pictures instead")
    parser.add_argument("--rebuild", action="store_true", help="ignore the cached dumps")
    parser.add_argument("--verbose", action="store_true", help="show unanswered claims too")
    options = parser.parse_args()
    exhibits = [
        each
        for family in families()
        for each in family.EXHIBITS
        if any(fnmatch(each.name, pattern) for pattern in options.patterns)
        and (each.is_quick or not options.quick)
    ]
    if not exhibits:
        parser.error("no exhibit matches")
    if options.pictures:
        with picture_judge() as pictured:
            is_good = judge(
                exhibits, options, lambda each, rebuild: list(pictured(each, built(each, rebuild)))
            )
    else:
        is_good = judge(exhibits, options)
    if options.faults:
        is_good &= test_judges(exhibits)
    raise SystemExit(not is_good)


if __name__ == "__main__":
    main()
