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


@pytest.fixture
def width():
    return 1440


@pytest.fixture(scope="session")
def window(browser):
    """One window for all tests' tabs, since Chromium takes half a second to open another."""
    context = browser.new_context()
    context.new_page()
    yield context
    context.close()


@pytest.fixture
def visit(window, written, width):
    """Open a command's page from its file. Afterwards, check that it logged nothing and made no request."""
    page, faults = window.new_page(), []
    page.set_viewport_size({"width": width, "height": 800})
    page.set_default_timeout(15_000)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.on("request", lambda request: request.url.endswith("page.html") or faults.append(request.url))

    def open_page(*arguments, fragment="", command="view"):
        page.goto("about:blank")
        page.goto(written(command, *arguments).as_uri() + fragment)
        page.locator(".box").first.wait_for()
        page.locator("#report > *").first.wait_for(state="attached")
        return page

    yield open_page
    if page.url.startswith("file:"):
        # The tabs share the theme that a page stores.
        page.evaluate("localStorage.clear()")
    page.close()
    assert not faults
