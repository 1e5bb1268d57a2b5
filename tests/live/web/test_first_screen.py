"""What each state of a pool looks like before anyone scrolls, on a desk and on a phone."""

import re

import pytest
from playwright.sync_api import expect

from reconciler.model.report import CheckRun, SourceStatus
from reconciler.model.source import State
from tests.support.browser import FINDINGS, PHONE, is_too_wide, is_uncovered
from tests.support.reports import finding, half_lost, report

pytestmark = pytest.mark.no_pool

LISTS = "", "findings", "machines", "sources"
AGE = "[data-age]"
GREEN = "rgb(228, 244, 235)"


def one_machine_is_worst(machines):
    """Machines ep1 to ep25 have one phantom each, and ep40 has 64."""
    few = [finding(n, f"ep{n}.example.org") for n in range(1, 26)]
    return report(few + [finding(n, "ep40.example.org") for n in range(100, 164)], machines)


def has_green(page):
    return page.evaluate(
        "green => [...document.querySelectorAll('body *')]"
        ".some(element => getComputedStyle(element).backgroundColor === green)",
        GREEN,
    )


def test_the_verdict_and_its_age_stay_in_sight_on_every_page(site, page, screen):
    findings = [finding(n, f"ep{n}.example.org", key=str(n)) for n in range(1, 30)]
    site.show(report([finding(severity="critical"), *findings], 700), report_age=1200)

    for path in *LISTS, "finding?check=phantom_job&key=1", "checks/phantom_job", "no/such/page":
        page.goto(f"{site.url}/{path}")
        page.evaluate("() => scrollTo(0, document.body.scrollHeight)")

        assert is_uncovered(page.get_by_text("1 critical finding and 29 warnings")), path
        assert is_uncovered(page.locator(AGE, has_text="20 min")), path


def test_with_no_collector_no_page_says_that_nothing_is_wrong(site, page, screen):
    refused = SourceStatus("collector", "cm.example.org", State.FAILED, "connection refused")
    site.show(report(machines=0, sources=(refused,)))

    for path in "findings", "findings?q=1.0", "", "machines", "sources":
        page.goto(f"{site.url}/{path}")

        text = page.inner_text("body")
        assert not re.search("No open finding|othing to report|0 findings|0 machines", text), path
        assert is_uncovered(page.get_by_text("Cannot tell").first), path
        assert is_uncovered(page.get_by_text("no collector answered").first), path
        assert not has_green(page), path


def test_when_cycles_have_stalled_nothing_is_green(site, page, screen):
    site.show(report())
    page.goto(site.url)
    assert has_green(page)
    site.show(report(), stalled=True, report_age=1800)

    for path in LISTS:
        page.goto(f"{site.url}/{path}")

        assert not has_green(page), path
        assert not re.search("No open finding|othing to report", page.inner_text("body")), path
        assert is_uncovered(page.get_by_text("Out of date", exact=True)), path
        assert is_uncovered(page.locator(AGE, has_text="30 min")), path


def test_what_went_unjudged_is_said_with_the_verdict(site, page, screen):
    gaps = "3 startds report no process counts" + ", and so on" * 40, "2 kinds of job"
    checks = CheckRun("phantom_job", 0, None, gaps[0]), CheckRun("clock_skew", 0, None, gaps[1])
    site.show(report(checks=checks))
    page.goto(f"{site.url}/findings")
    verdict = page.get_by_role("region", name="Verdict")

    expect(verdict).to_contain_text("The pool's daemons agree")
    expect(verdict).to_contain_text("Not judged: 3 startds report no process counts")
    assert verdict.bounding_box()["height"] < screen["height"] / 5
    verdict.get_by_role("link", name="1 more").click()
    assert is_uncovered(page.get_by_text("2 kinds of job (clock_skew)"))


def test_the_costliest_machine_leads_everywhere(site, page):
    site.show(one_machine_is_worst(machines=40))

    for path, listed in ("", ".cause"), ("findings", ".cause"), ("machines", "tbody tr"):
        page.goto(f"{site.url}/{path}")
        expect(page.locator(listed).first, path).to_contain_text("ep40")
    page.goto(site.url)
    expect(page.locator(".tiles > *").first).to_contain_text("ep40")


def test_of_700_machines_the_worst_shows_at_once_and_the_healthy_are_a_count(site, page, screen):
    site.show(one_machine_is_worst(machines=700))
    page.goto(site.url)

    assert is_uncovered(page.locator(".cause h3").first)
    assert is_uncovered(page.get_by_text("ep40.example.org", exact=True))
    assert is_uncovered(page.locator(FINDINGS).first)
    expect(page.locator("main")).to_contain_text("674 with no finding")
    labels = page.locator(".tiles > *").all_inner_texts()
    assert len(labels) == 24
    assert all(label.startswith("ep") for label in labels)


def test_of_50000_findings_the_one_that_is_critical_shows_at_once(site, page, screen):
    lost = half_lost(10_000).findings
    site.show(report([*lost, finding(7, "ep9999.example.org", severity="critical")], 10_000))

    for path in "", "findings":
        page.goto(f"{site.url}/{path}")

        assert is_uncovered(page.get_by_text("ep9999.example.org", exact=True)), path
        assert is_uncovered(page.get_by_text("1 critical finding and 50,000 warnings")), path
        assert not is_too_wide(page), path
        assert page.locator("body *").count() < 1000, path


def test_every_page_fits_a_phone_and_follows_the_colour_scheme(site, page):
    long_name = "glidein_1234567_89012345@" + "a-very-long-name-" * 6 + ".example.org"
    findings = [finding(1, long_name, key="k"), finding(2, severity="critical")]
    page.set_viewport_size(PHONE)

    for machines in 4, 3000:
        site.show(report(findings, machines))
        for path in *LISTS, "finding?check=phantom_job&key=k", "manual/metrics":
            assert page.goto(f"{site.url}/{path}").ok
            assert not is_too_wide(page), path

    expect(page.locator("body")).to_have_css("background-color", "rgb(245, 246, 248)")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(18, 22, 28)")


def test_backticks_become_code_and_seconds_a_duration(site, page):
    summary = "Job 1.0 cannot match: no slot meets `TARGET.HasTape`."
    site.show(report([finding(key="k", summary=summary, evidence={"idle_for": 2447})]))

    for path in "", "finding?check=phantom_job&key=k":
        page.goto(f"{site.url}/{path}")
        expect(page.locator("main")).to_contain_text("no slot meets TARGET.HasTape.")
        expect(page.locator("main code").first).to_have_text("TARGET.HasTape")
    expect(page.locator(".facts")).to_contain_text(re.compile(r"idle for\s*41 min"))


def test_on_a_phone_the_manuals_diagram_and_tables_stay_whole(site, page):
    page.set_viewport_size(PHONE)
    page.goto(f"{site.url}/manual/architecture")
    lines_drawn = """element => {
        const range = new Range();
        range.selectNodeContents(element);
        return new Set([...range.getClientRects()].map(box => Math.round(box.bottom))).size;
    }"""

    diagram = page.locator("pre code").first
    assert diagram.evaluate(lines_drawn) == len(diagram.text_content().splitlines())
    cell = page.get_by_text("Unread is unknown", exact=True)
    assert cell.evaluate(lines_drawn) == 1
