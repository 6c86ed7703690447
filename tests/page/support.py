import pytest

# For a test whose result depends on the room: a phone's, a tablet's and a desktop's.
every_width = pytest.mark.parametrize("width", [390, 1024, 1440])


def box(page, name, side="#canvas"):
    return page.locator(f'{side} .box[data-name="{name}"]')


def press(found):
    """Click a box as a reader would, who first has to bring it into sight in a narrow window."""
    found.wait_for()
    if (show_all := found.page.locator("#out-of-sight")).is_visible():
        show_all.click()
    found.click()


def arrangement(page):
    return page.locator(".box, .frame").evaluate_all("all => all.map(each => each.getAttribute('transform'))")
