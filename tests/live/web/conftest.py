import pytest

from tests.support.browser import DESK, PHONE, chromium
from tests.support.reports import Site
from tests.support.waiting import TIMEOUT


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    """A tab the size of a desk's screen, whose clock a test can run forward."""
    permissions = ["clipboard-read", "clipboard-write"]
    with browser.new_context(permissions=permissions, viewport=DESK) as context:
        context.set_default_timeout(1000 * TIMEOUT)
        context.clock.install()
        yield context.new_page()


@pytest.fixture(params=[DESK, PHONE], ids=["desk", "phone"])
def screen(request, page):
    page.set_viewport_size(request.param)
    return request.param


@pytest.fixture
def site():
    with Site() as serving:
        yield serving
