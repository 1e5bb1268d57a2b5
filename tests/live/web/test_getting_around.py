"""Searching, filtering and following links, with a mouse and by keyboard alone."""

import re

import pytest
from playwright.sync_api import expect

from reconciler.model.source import Source
from tests.support.browser import FINDINGS, is_uncovered, search, tab_to
from tests.support.reports import finding, report

pytestmark = pytest.mark.no_pool


def listed_jobs(page):
    texts = page.locator(FINDINGS).all_inner_texts()
    return [int(re.match(r"Job (\d+)\.0", text)[1]) for text in texts]


def choose(page, label, option):
    page.get_by_label(label).select_option(option)
    with page.expect_navigation():
        page.get_by_role("button", name="Search").click()


def test_back_forward_and_reload_agree_with_the_controls(site, page, screen):
    warnings = [finding(n) for n in (1, 2, 3)]
    site.show(report([*warnings, finding(4, check="clock_skew", severity="critical")]))
    page.goto(f"{site.url}/findings")
    choose(page, "Check", "phantom_job")
    choose(page, "Severity", "critical")

    def shown():
        values = [page.get_by_label(label).input_value() for label in ("Check", "Severity")]
        return *values, listed_jobs(page)

    page.go_back()
    assert shown() == ("phantom_job", "", [1, 2, 3])
    page.go_back()
    assert shown() == ("", "", [4, 1, 2, 3])
    page.go_forward()
    page.get_by_label("Severity").select_option("ignored")
    page.reload()
    assert shown() == ("phantom_job", "", [1, 2, 3])
    search(page, "2.0")
    assert shown() == ("phantom_job", "", [2])


def test_the_job_or_machine_that_a_search_names_comes_first(site, page):
    collector = Source("collector", "127.0.0.1:9618")
    look_alikes = [
        finding(500, "ep10.example.org", severity="critical", blame=collector),
        finding(101, "ep10.example.org", severity="critical"),
    ]
    named = [finding(1, "ep5.example.org"), finding(7, "ep5.example.org"), finding(9)]
    site.show(report(look_alikes + named))
    page.goto(site.url)

    first = {}
    for typed in "7.0", "1.0", "ep1", "ep1.example.org", "Job 1.0?":
        search(page, typed)
        first[typed] = listed_jobs(page)[:1]

    assert first == {"7.0": [7], "1.0": [1], "ep1": [9], "ep1.example.org": [9], "Job 1.0?": [1]}


def test_the_machine_filter_has_a_control_and_takes_a_short_name(site, page, screen):
    site.show(report([finding(n, f"ep{n}.example.org") for n in (1, 2, 10)]))
    control = page.get_by_role("textbox", name="Machine")

    page.goto(f"{site.url}/findings?machine=ep1")
    assert listed_jobs(page) == [1]
    expect(control).to_have_value("ep1")

    control.fill("ep2")
    with page.expect_navigation():
        control.press("Enter")
    assert listed_jobs(page) == [2]


def test_each_count_opens_as_many_findings_although_some_are_ignored(site, page):
    ignored = [finding(n, ignored="known") for n in (2, 3, 4)]
    site.show(report([finding(1), *ignored]))
    followed = 0

    for path in "machines", "sources", "":
        page.goto(f"{site.url}/{path}")
        counts = page.locator("main a[href^=findings]", has_text=re.compile(r"^\s*\d"))
        for index in range(counts.count()):
            count = int(counts.nth(index).inner_text().split()[0])
            with page.expect_navigation():
                counts.nth(index).click()
            assert int(page.inner_text("h1").split()[0]) == len(listed_jobs(page)) == count
            page.go_back()
            followed += 1

    assert followed == 7
    page.locator(".tiles a", has_text="1 finding").click()
    expect(page.locator("h1")).to_have_text("1 finding and 3 ignored")


def test_the_arrow_of_a_row_opens_its_finding(site, page):
    site.show(report([finding(1)]))
    page.goto(site.url)
    box = page.locator(".cause .aside").bounding_box()

    page.mouse.click(box["x"] + box["width"] - 3, box["y"] + box["height"] / 2)

    expect(page).to_have_url(re.compile(r"/finding\?"))


def test_a_wrong_address_leads_to_the_manuals_index_and_to_the_overview(site, page):
    site.show(report())

    assert page.goto(f"{site.url}/no/such/page").status == 404
    pages = page.get_by_role("navigation", name="Pages")
    expect(pages).to_be_visible()
    pages.get_by_role("link", name="Manual").click()
    expect(page.get_by_role("link", name="phantom_job")).to_be_visible()
    page.get_by_role("link", name="Architecture").click()
    expect(page.locator("h1")).to_have_text("Architecture")
    pages.get_by_role("link", name="Overview").click()
    expect(page.locator("h1")).to_have_text("The pool's daemons agree")


def test_the_keyboard_alone_gets_from_the_overview_to_a_copied_remedy(site, page, screen):
    findings = [finding(n, f"ep{n}.example.org", severity="critical") for n in range(1, 9)]
    site.show(report([*findings, finding(9, "ep9.example.org")], machines=700))
    page.goto(site.url)

    def follow(target):
        tab_to(page, target)
        assert is_uncovered(target)
        with page.expect_navigation():
            page.keyboard.press("Enter")

    follow(page.get_by_role("link", name="Findings", exact=True))
    tab_to(page, page.get_by_role("searchbox"))
    page.keyboard.type("restarted")
    tab_to(page, page.get_by_label("Severity"))
    page.keyboard.type("crit")
    follow(page.get_by_role("button", name="Search"))
    assert listed_jobs(page) == list(range(1, 9))

    # Going backwards scrolls each link to the top, where the verdict must not hide it.
    tab_to(page, page.locator(FINDINGS).last)
    for _ in range(12):
        page.keyboard.press("Shift+Tab")
        assert is_uncovered(page.locator(":focus"))

    follow(page.locator(FINDINGS, has_text="Job 3.0 is"))
    tab_to(page, page.get_by_role("button", name="Copy", exact=True))
    page.keyboard.press("Enter")
    expect(page.locator("[data-copy=remedy]")).to_have_text("Copied")
    assert page.evaluate("() => navigator.clipboard.readText()") == findings[2].remedy


def test_the_line_that_silences_a_finding_can_be_copied(page, site, screen):
    phantom = finding()
    site.show(report([phantom]))
    page.goto(site.url)
    page.get_by_role("link", name="Job 0.0 is Running").click()
    page.get_by_role("button", name="Copy the line").click()

    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied == f"htcondor-reconciler silence {phantom.id} --for 2h --reason 'looking into it'"
