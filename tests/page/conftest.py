import pytest

from tests.support import run


@pytest.fixture(scope="session")
def written(tmp_path_factory):
    """Return the page that a command writes. Each is written once."""
    pages = {}

    def write(command, *arguments):
        if (key := (command, *arguments)) not in pages:
            pages[key] = tmp_path_factory.mktemp("page") / "page.html"
            run(*key, "-o", pages[key], *["--no-open"] * (command == "view"))
        return pages[key]

    return write
