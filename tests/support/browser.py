"""Headless Chromium, for pages on loopback, and what a visitor of the status page does in it."""

import contextlib

from playwright.sync_api import expect, sync_playwright

from tests.support import programs
from tests.support.waiting import TIMEOUT, wait_for

DESK = {"width": 1280, "height": 720}
PHONE = {"width": 360, "height": 640}
# The link of each finding that a page lists.
FINDINGS = ".cause li a"
expect.set_options(timeout=1000 * TIMEOUT)

# Chromium would otherwise call its maker's hosts.
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextlib.contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=programs.find("chromium"), args=FLAGS)
        try:
            yield browser
        finally:
            browser.close()


def search(page, typed):
    page.get_by_role("searchbox").fill(typed)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def hurry_to_next_update(page):
    """Runs the page's clock forward until the page asks the server again."""
    asked = []

    def note(request):
        if request.resource_type == "fetch":
            asked.append(request)

    page.on("request", note)
    wait_for(lambda: page.clock.run_for(1000) or asked, "the page to ask again", every=0.01)
    page.remove_listener("request", note)


def tab_to(page, target):
    """Presses Tab until the target has the focus."""
    for _ in range(60):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            return
    raise AssertionError(f"The keyboard does not reach {target}")


def is_uncovered(locator):
    """Tells whether the element's middle is on the screen, with nothing on top of it."""
    return locator.evaluate(
        """element => {
            const box = element.getClientRects()[0];
            const [x, y] = [box.x + box.width / 2, box.y + box.height / 2];
            return element.contains(document.elementFromPoint(x, y));
        }"""
    )


def is_too_wide(page):
    return page.evaluate("() => document.documentElement.scrollWidth > innerWidth")
