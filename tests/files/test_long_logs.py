"""A long log is searched by its forms of line, which must find just what a plain search does."""

import io
import random
import re

import pytest

from ngtf_viewer.files.log_lines import classified_lines, lines_around, lines_with
from ngtf_viewer.files.source import CHUNK, Source, from_bytes


def steps(count):
    return [f"I{n % 9999:04} step {n} took {n * 7 % 1000} ms {'.' * 200}" for n in range(count)]


def counted_source(lines):
    """Return a source, and a list with the size of each read."""
    data, reads = "\n".join(lines).encode(), []

    class File(io.BytesIO):
        def read(self, size):
            reads.append(size)
            return super().read(size)

    return Source("log", "log", len(data), lambda: File(data)), reads


@pytest.mark.parametrize("is_repetitive", [True, False])
def test_every_search_finds_what_a_plain_one_does(is_repetitive):
    lines = steps(12_000)
    if not is_repetitive:
        lines = [f"{each} {random.Random(each).randbytes(8).hex()}" for each in lines]
    lines[6000:6000] = ["F0000 fatal", "F1225 other", "W0102 late"]
    lines.append("Killed")
    source = from_bytes("log", "\n".join(lines).encode())
    for keywords in ([b"took 7 "], [b"F0000 "], [b"Killed", re.compile(rb"W\d{4} ")], [b"took"], [b"none"]):
        pattern = re.compile(b"|".join(getattr(each, "pattern", each) for each in keywords).decode())
        assert list(lines_with(source, keywords)) == list(filter(pattern.search, lines))


def test_a_later_search_reads_only_as_far_as_it_must():
    source, reads = counted_source(["early", *steps(12_000)])
    assert source.size > 2 * CHUNK
    assert not list(lines_with(source, [b"absent"]))
    reads.clear()
    assert not list(lines_with(source, [b"missing"])) and not reads
    assert list(lines_with(source, [b"early"])) == ["early"] and len(reads) == 1
    seen = []
    for line in lines_around(source, [b"early"], lambda: bool(seen)):
        seen.append(line)
    assert len(seen) == 12_000  # Without the last, which has no line end.


def test_a_search_that_stopped_early_hides_nothing():
    source, _ = counted_source(["early", *steps(12_000), "late"])
    assert next(lines_with(source, [b"early"])) == "early"
    assert list(lines_with(source, [b"late"])) == ["late"]


def test_each_form_is_classified_once():
    forms = []
    source = from_bytes("log", b"call 12\n\x1b[1mcall 34\x00\nother\ncall 5\ncall 67\n")
    found = list(classified_lines(source, [b"call"], lambda form: forms.append(form) or len(form)))
    assert found == [("call 12", 7), ("call 34", 7), ("call 5", 6), ("call 67", 7)]
    assert forms == ["call 00", "call 00", "call 0"]  # A stray byte makes a form of its own.
