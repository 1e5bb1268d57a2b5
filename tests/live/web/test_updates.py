"""An open page follows the pool, and takes nothing from whoever is using it."""

import re
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from tests.support.browser import (
    FINDINGS,
    PHONE,
    hurry_to_next_update,
    is_uncovered,
    search,
    tab_to,
)
from tests.support.reports import Site, finding, report

pytestmark = pytest.mark.no_pool

CRITICAL = finding(900, "ep900.example.org", severity="critical")


def one_each(numbers):
    return [finding(n, f"ep{n}.example.org") for n in numbers]


def finish_a_cycle(site, page, findings, machines=4, **status):
    """Returns once the page shows a later cycle, which found these."""
    finished = site.status.report.finished + timedelta(hours=1)
    site.show(report(findings, machines, finished=finished), **status)
    hurry_to_next_update(page)
    expect(page.locator("footer")).to_contain_text(f"{finished:%H:%M:%S}")


def search_and_go_back(page):
    search(page, "ep1")
    page.go_back()


def select_a_word(page):
    page.get_by_text("Sources and coverage").dblclick(position={"x": 9, "y": 9})
    assert page.evaluate("() => String(getSelection())") == "Sources"


def type_half_a_search(page):
    page.get_by_role("searchbox").press_sequentially("ep")


@pytest.mark.parametrize("use", [search_and_go_back, select_a_word, type_half_a_search])
def test_the_verdict_and_the_notices_update_whatever_is_in_use(site, page, use):
    in_use = "() => [String(getSelection()), document.activeElement.value]"
    site.show(report(one_each([1])))
    page.goto(site.url)
    use(page)
    before = page.evaluate(in_use)

    finish_a_cycle(site, page, [CRITICAL], store_error="disk full")

    expect(page.locator("h1")).to_have_text("1 critical finding")
    expect(page.get_by_text("disk full")).to_be_in_viewport()
    expect(page.locator("link[rel=icon]")).to_have_attribute("href", "static/critical.svg")
    assert page.title() == "1 critical finding · htcondor"
    assert page.evaluate(in_use) == before


def test_a_notice_appears_without_a_new_cycle(site, page):
    site.show(report())
    page.goto(f"{site.url}/machines")

    site.show(report(), reload_failed=True)
    hurry_to_next_update(page)

    expect(page.get_by_text("settings were refused")).to_be_in_viewport()


def test_back_and_forward_show_the_verdict_of_now(site, page):
    site.show(report(one_each([1])))
    page.goto(site.url)
    search(page, "ep1")

    site.show(report([CRITICAL]))
    page.go_back()
    assert page.inner_text("h1") == "1 critical finding"
    site.show(report(), stalled=True)
    page.go_forward()
    assert is_uncovered(page.get_by_text("Out of date", exact=True))


def test_a_half_chosen_filter_outlasts_an_update(site, page):
    site.show(report(one_each([1, 2])))
    page.goto(f"{site.url}/findings")
    page.get_by_label("Severity").select_option("critical")
    page.get_by_label("Check").select_option("phantom_job")

    finish_a_cycle(site, page, [*one_each([1, 2]), finding(check="a_new_rule"), CRITICAL])

    expect(page.get_by_label("Severity")).to_have_value("critical")
    expect(page.get_by_label("Check")).to_have_value("phantom_job")


@pytest.mark.parametrize("path", ["", "findings"])
def test_the_focus_stays_on_its_job_as_the_job_changes_rank(site, page, path):
    site.show(report(one_each([1, 2, 3])))
    page.goto(f"{site.url}/{path}")
    link = page.locator(FINDINGS, has_text="Job 2.0 is")
    tab_to(page, link)

    for numbers in [900, 1, 2, 3], [2, 3, 1], [3, 1, 900, 2]:
        finish_a_cycle(site, page, one_each(numbers))

        expect(link).to_be_focused()
        expect(page.locator(FINDINGS)).to_have_text([re.compile(f"Job {n}.0 is") for n in numbers])


def test_a_row_that_leaves_the_list_keeps_the_focus_and_says_that_it_has_left(site, page):
    site.show(report(one_each([1, 2, 3])))
    page.goto(f"{site.url}/findings")
    link = page.locator(FINDINGS, has_text="Job 2.0 is")
    tab_to(page, link)

    finish_a_cycle(site, page, one_each([1, 3]))
    expect(link).to_be_focused()
    assert "No longer in this list" in page.locator("main").aria_snapshot()

    tab_to(page, page.locator(FINDINGS, has_text="Job 3.0 is"))
    finish_a_cycle(site, page, one_each([1, 3]))
    expect(link).to_have_count(0)


def test_a_scrolled_table_stays_where_it_is(site, page):
    page.set_viewport_size(PHONE)
    site.show(report(machines=90))
    page.goto(f"{site.url}/machines")
    page.get_by_text("ep50.example.org").evaluate("cell => cell.scrollIntoView({block: 'center'})")
    page.locator(".scroll").evaluate("table => table.scrollLeft = 150")
    top = page.get_by_text("ep50.example.org").bounding_box()["y"]

    # Rows arrive above it, one of them from below, and a notice above the table.
    finish_a_cycle(site, page, one_each([88, 900, 901]), 90, store_error="disk full")

    assert page.locator(".scroll").evaluate("table => table.scrollLeft") == 150
    assert page.get_by_text("ep50.example.org").bounding_box()["y"] == pytest.approx(top, abs=2)


def test_a_scrolled_list_stays_where_it_is_when_the_first_cause_becomes_the_last(site, page):
    site.show(report(one_each(range(1, 20))))
    page.goto(f"{site.url}/findings")
    link = page.locator(FINDINGS, has_text="Job 10.0 is")
    link.evaluate("link => link.scrollIntoView({block: 'center'})")
    top = link.bounding_box()["y"]

    finish_a_cycle(site, page, one_each([*range(2, 20), 1]))

    assert link.bounding_box()["y"] == pytest.approx(top, abs=2)


def test_a_page_says_in_sight_when_the_reconciler_does_not_answer(page, screen):
    with Site() as site:
        page.goto(f"{site.url}/machines")
        expect(page.get_by_text("Reading the pool")).to_be_visible()
        site.show(report(machines=90))
        hurry_to_next_update(page)
        page.get_by_text("ep90.example.org").scroll_into_view_if_needed()

    hurry_to_next_update(page)
    expect(page.get_by_role("alert")).to_contain_text("The reconciler does not answer")
    assert is_uncovered(page.get_by_role("alert"))
    expect(page.get_by_text("The pool's daemons agree")).to_be_hidden()
    assert page.title() == "No answer from the reconciler"
    page.clock.fast_forward("10:00")
    expect(page.locator("[data-age]")).to_have_text("10 min")

    site.server.start()
    with site:
        hurry_to_next_update(page)
        expect(page.get_by_text("The pool's daemons agree")).to_be_in_viewport()
        expect(page.get_by_role("alert")).to_be_hidden()


@pytest.mark.parametrize(
    "proxy",
    [lambda route: None, lambda route: route.fulfill(status=200, body="<h1>Log in</h1>")],
    ids=["hangs", "asks to log in"],
)
def test_a_proxy_that_does_not_pass_the_request_on_is_no_answer(site, page, proxy):
    site.show(report())
    page.goto(site.url)
    page.route("**/*", proxy)

    hurry_to_next_update(page)
    page.clock.run_for(10_000)

    expect(page.get_by_role("alert")).to_be_in_viewport()
    expect(page.get_by_text("The pool's daemons agree")).to_be_hidden()


def test_a_finding_that_closes_while_it_is_shown_loses_its_remedy(site, page):
    site.show(report([finding(key="k")]))
    page.goto(f"{site.url}/finding?check=phantom_job&key=k")
    tab_to(page, page.get_by_role("button", name="Copy", exact=True))

    finish_a_cycle(site, page, [])

    expect(page.locator("h1")).to_have_text("This finding is not open")
    expect(page.locator("main")).not_to_contain_text("condor_vacate_job")
