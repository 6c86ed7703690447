"""Judges the first picture of each exhibit's dumps, and keeps the pictures to be looked at."""

from contextlib import contextmanager

from benchmarks.browsers import chromium
from tests.first_picture import SCREEN, verdicts
from tests.zoo.environments import CACHE
from tests.zoo.exhibit import claim


@contextmanager
def picture_judge():
    """Give a function from an exhibit and its folder to claims."""
    with chromium() as browser:
        page = browser.new_page(viewport=SCREEN)

        def claims_of(exhibit, folder):
            for name in exhibit.dumps:
                (kept := CACHE / "pictures" / exhibit.name / name).mkdir(parents=True, exist_ok=True)
                for kind, faults in verdicts(page, folder / name, kept):
                    yield claim(kind, name, not faults, str(faults[:2]))

        yield claims_of
