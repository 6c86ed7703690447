"""Counters, such as a session's runs, that are kept in a JSON file."""

import json
import os
import threading
import time
from collections import Counter

from . import dump

# A process may end abruptly, so the first counts are saved at once, and later ones once a second.
_SAVED_AT_ONCE = 100


class Counts:
    def __init__(self, path: str) -> None:
        self._path = path
        self.totals: "Counter[str]" = Counter()
        self._start_in_this_process()

    def _start_in_this_process(self) -> None:
        """Reset the state for this process. A forked child counts from zero, and adds to the same file."""
        self._process, self._lock, self._saved_at = os.getpid(), threading.RLock(), 0.0
        self._unsaved: "Counter[str]" = Counter()
        dump.call_at_exit(self._save)

    def add(self, name: str) -> None:
        if self._process != os.getpid():
            self._start_in_this_process()
        with self._lock:
            self.totals[name] += 1
            self._unsaved[name] += 1
            if self.totals[name] <= _SAVED_AT_ONCE or time.monotonic() > self._saved_at + 1:
                self._save()

    def set_once(self, name: str, text: str) -> None:
        """Keep a text beside the counts, unless one of that name is there."""
        if self._process != os.getpid():
            self._start_in_this_process()
        with self._lock:
            with open(self._path) as file:
                saved = json.load(file)
            if name not in saved:
                dump.write_json(self._path, {**saved, name: text})

    def _save(self) -> None:
        if self._process != os.getpid() or not self._unsaved:
            return
        with self._lock, dump.recording("the number of runs"):
            added, self._unsaved, self._saved_at = self._unsaved, Counter(), time.monotonic()
            with open(self._path) as file:
                saved = json.load(file)
            saved.update({name: saved.get(name, 0) + count for name, count in added.items()})
            dump.write_json(self._path, saved)
