import re
from urllib.parse import urljoin

import pytest

from reconciler.checks import CHECKS
from reconciler.config import Settings
from reconciler.web import manual


def test_every_check_has_a_page_at_the_link_that_alerts_give(site):
    for check in CHECKS:
        page = site.text(site.settings.check_url(check.name).removeprefix(site.url))
        assert f'<h1 id="{check.name}">' in page
        assert '<h2 id="remedy">' in page


def test_links_between_pages_lead_to_served_pages(site):
    pages = {f"/{at}": site.text(f"/{at}") for at in manual.addresses().values()}
    links = {
        urljoin(path, link)
        for path, page in pages.items()
        for link in re.findall(r'<a href="(?!https?:)([^"]*)"', page.partition("<main")[2])
    }

    assert "/manual/status-page#who-sees-what" in links
    for link in links:
        path, _, anchor = link.partition("#")
        assert not anchor or f'id="{anchor}"' in pages[path], link
        assert path in pages


@pytest.mark.parametrize("path", ["/manual", "/manual/", "/checks/"])
def test_the_index_leads_to_every_page_and_site_rule_also_behind_a_proxy(site, path):
    site.settings = Settings(rules=[{"name": "gpus", "ad": "slot", "when": "true"}])

    index = site.text(path).partition("<main")[2].partition("</main")[0]
    links = {urljoin(f"/proxy{path}", link) for link in re.findall(r'href="([^"#]*)', index)}

    assert '<h2 id="i-have-been-paged">' in index
    assert "/proxy/manual/architecture" in links
    pages = {*manual.addresses().values(), "checks/gpus"}
    assert links == {f"/proxy/{address}" for address in pages}


def test_a_site_rule_gets_a_page_from_its_settings(site):
    rule = {"name": "gpus", "ad": "slot", "when": "GPUs <b\n&& true", "remedy": "reseat the card"}
    site.settings = Settings(rules=[rule])

    page = site.text("/checks/gpus")

    assert "GPUs &lt;b&#10;&amp;&amp; true" in page
    assert "reseat the card" in page


def test_only_pages_of_the_manual_are_served(site):
    for path in (
        "/checks/nothing",
        "/checks/..%2Fmetrics",
        "/manual/metrics.md",
        "/static/..%2Fapp.py",
    ):
        assert site.get(path).status == 404, path
