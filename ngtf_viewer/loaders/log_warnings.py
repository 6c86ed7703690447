"""Quotes the warnings and errors in a producer's log that nothing else in the report explains."""

import re
from collections.abc import Iterator, Sequence
from itertools import count, islice
from typing import NamedTuple

from ngtf_viewer.files.log_lines import Keyword, classified_lines
from ngtf_viewer.files.source import Source
from ngtf_viewer.loaders.warning_lines import PLACE, formats_of, is_known
from ngtf_viewer.model import DumpContents
from ngtf_viewer.privacy import public_message
from ngtf_viewer.words import plural

_MOST_QUOTES = 3
_QUOTE_LENGTH = 200
_COMPARED_LENGTH = 80
# Limits on the work and memory that a huge log can take.
_MOST_KINDS = 1000
_LONGEST_LINE = 2000
# Lines that differ only in numbers and quoted names count as one.
_VARYING = re.compile(r"0x[0-9a-f]+|\d+|'[^' ]*'|\"[^\" ]*\"")


class _Logged(NamedTuple):
    file: str
    is_error: bool
    # With its place in the producer's source.
    text: str

    @property
    def message(self) -> str:
        """The text without its place, unless the message only starts on the next line."""
        place = PLACE.match(self.text)
        return (place and self.text[place.end() :]) or self.text.rstrip("] ")


def quote_warnings(dump: DumpContents, logs: list[Source], errors: Sequence[tuple[str, str]] = ()) -> None:
    """Quote a few, errors first, and count the rest. The error that ended the run is reported already.

    `errors` are those that the loader found, each as its file and its words.
    """
    found = list(islice(_unknown_kinds(logs, dump.producer), _MOST_KINDS))
    left = [each for each in found if not (dump.failure and _is_repeated(each.message, dump.failure.message))]
    left[:0] = {_VARYING.sub("", words): _Logged(file, True, words) for file, words in errors}.values()
    left.sort(key=lambda each: not each.is_error)
    for each in left[:_MOST_QUOTES]:
        # Secrets are hidden first, since one that is cut short may no longer look like one.
        quote = public_message(each.message)
        quote = quote if len(quote) <= _QUOTE_LENGTH else f"{quote[: _QUOTE_LENGTH - 1]}…"
        dump.warn(f'{each.file} has {"an error" if each.is_error else "a warning"}: "{quote}"')
    if rest := left[_MOST_QUOTES:]:
        at_least = "at least " if len(found) == _MOST_KINDS else ""
        dump.warn(f"the log has {at_least}{plural(len(rest), 'more kind')} of warning or error")


def _unknown_kinds(logs: list[Source], producer: str) -> Iterator[_Logged]:
    """Yield the first line of each kind that is neither noise nor read by a loader."""
    formats, seen = formats_of(producer), {""}
    keywords = [keyword for each in formats for keyword in each.keywords]
    for log in logs:
        for line in _first_of_each_form(log, keywords):
            found = next(filter(None, (each.line.search(line, 0, _LONGEST_LINE) for each in formats)), None)
            if found and (kind := _VARYING.sub("", found["text"])) not in seen:
                seen.add(kind)
                if not is_known(found["text"], producer):
                    yield _Logged(log.name, found["level"] != "W", found["text"])


def _first_of_each_form(log: Source, keywords: Sequence[Keyword]) -> Iterator[str]:
    """Yield the first of the lines that differ only in digits, and each line that may have a hex number."""
    for line, (may_differ, numbers) in classified_lines(log, keywords, lambda form: ("0x" in form, count())):
        if not next(numbers) or may_differ:
            yield line


def _is_repeated(message: str, failure: str) -> bool:
    """Return whether a message repeats the failure, ignoring a prefix such as an exception's class."""
    causes = (text.split(": ", 1)[-1][:_COMPARED_LENGTH] for text in (message, failure))
    return any(cause and cause in other for cause, other in zip(causes, (failure, message), strict=True))
