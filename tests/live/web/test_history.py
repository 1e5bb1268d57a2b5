"""The history pages and the mailed report, walked in Chromium."""

import pytest
from playwright.sync_api import expect

from reconciler.model.finding import timestamp
from tests.support.browser import hurry_to_next_update, is_too_wide
from tests.support.past import Past, at
from tests.support.product import cli
from tests.support.reports import Site, report

pytestmark = pytest.mark.no_pool

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    past = Past(tmp_path_factory.mktemp("past") / "db")
    for host in "ep1", "ep2":
        past.fault("unreachable_daemon", host, 6, 35, began=4.5, cores=8, severity="critical")
        past.phantoms(host, 2, 35, 50, began=4.5, ignored=MARKUP)
    past.fault("stuck_slot", "ep2", 70, 80, began=59.5, cores=3)
    past.notice(MARKUP, 250, 10, 20)
    past.watch(0, 55)
    past.watch(65, 90)
    return past.path


@pytest.fixture
def site(database):
    with Site(database=database) as serving:
        serving.show(report(finished=at(90)))
        yield serving


def figure(page, label):
    return page.locator(".totals div", has_text=label).first.locator("dd")


def test_from_the_timeline_to_an_incident_its_finding_and_its_machine(site, page, screen):
    problems = []
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda sent: sent.url.startswith(site.url) or problems.append(sent.url))
    page.goto(site.url)
    page.get_by_label("Pages").get_by_role("link", name="History").click()
    page.get_by_role("link", name="24 hours").click()

    expect(figure(page, "Core-hours lost")).to_contain_text("10.0")
    expect(figure(page, "Not watching")).to_contain_text("10 min")
    expect(page.locator("#incidents .cost")).to_have_text(["9.0 core-hours", "1.0 core-hours"])
    expect(page.locator("#owners")).to_contain_text(MARKUP)
    assert not is_too_wide(page)

    page.locator(".mark.critical").click()
    expect(page.locator("h1")).to_contain_text("not answer: ep1.example.org, ep2.example.org")
    expect(page.locator("#done")).to_contain_text(f"Silenced: {MARKUP}")
    expect(page.locator("#recorded li")).to_have_count(6)
    assert not is_too_wide(page)

    page.locator("#recorded li a").last.click()
    expect(page.locator("main .banner").first).to_contain_text("resolved at 2027-01-04 12:50:00")
    expect(page.locator("#views")).to_have_count(0)
    expect(page.locator("#remedy")).to_have_count(0)
    expect(page.locator("#incidents a")).to_have_count(1)

    page.locator(".facts").get_by_role("link", name="ep2.example.org").click()
    expect(page.locator("#incidents .cost")).to_have_text(["4.5 core-hours", "1.0 core-hours"])
    assert not is_too_wide(page)
    assert problems == []


def test_an_alerts_link_leads_to_the_incident_after_it_has_ended(site, page):
    page.goto(site.settings.check_url("phantom_job"))
    page.locator("#latest a").click()

    expect(figure(page, "Core-hours lost")).to_have_text("9.0")


def test_an_update_redraws_the_timeline(site, page):
    site.show(report(finished=at(30)))
    page.goto(f"{site.url}/history?days=1")
    expect(page.locator(".mark")).to_have_count(1)

    site.show(report(finished=at(90)))
    hurry_to_next_update(page)

    expect(page.locator(".mark.warning")).to_be_visible()


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_mailed_report_stands_alone(database, page, screen, scheme, tmp_path):
    bounds = "--since", timestamp(at(0)), "--until", timestamp(at(90))
    (file := tmp_path / "report.html").write_text(
        cli("report", "--database", database, *bounds, "--html").stdout
    )
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.emulate_media(color_scheme=scheme)
    page.goto(file.as_uri())

    expect(figure(page, "Core-hours lost")).to_contain_text("10.0")
    heights = page.locator(".chart .lost").evaluate_all("all => all.map(e => e.getBBox().height)")
    # 16 cores, then 4, and later 3.
    assert (max(heights) / heights[-2]) == pytest.approx(16 / 3, rel=0.02)
    bar, card = page.locator(".chart .lost").first, page.locator("#timeline")
    contrast = brightness(bar, "fill") - brightness(card, "backgroundColor")
    assert (contrast if scheme == "dark" else -contrast) > 100
    assert page.locator("script, img, a:not([href^='#'])").count() == 0
    assert asked == [file.as_uri()]
    assert not is_too_wide(page)


def brightness(element, style):
    channels = element.evaluate(f"e => getComputedStyle(e).{style}.match(/\\d+/g).map(Number)")
    return sum(channels) / 3
