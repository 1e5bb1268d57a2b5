"""The pages of the past, when they are asked for what is not there."""

import pytest

from reconciler.web import server
from reconciler.web.app import application
from tests.support.past import Past, at
from tests.support.reports import Site, finding, report


@pytest.fixture
def past(tmp_path):
    past = Past(tmp_path / "db")
    for opens in 1, 20:
        past.fault("stuck_slot", "gone", opens, opens + 2, key="slot1", summary=f"At {opens}.")
    past.watch(0, 25)
    return past


@pytest.fixture
def served(past):
    with Site(database=past.path) as site:
        site.show(report(finished=at(25)))
        yield site


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("/incident", 404),
        ("/incident?id=77", 404),
        (f"/incident?id={'9' * 30}", 404),
        ("/machine", 404),
        ("/machine?name=%00'", 404),
        ("/machine?name=GONE.example.org", 200),
        ("/machine?name=ep1.example.org", 200),
        ("/history?days=-1&page=99", 200),
        ("/finding?check=stuck_slot&key=slot2", 404),
    ],
)
def test_any_address_gets_a_page(served, path, code):
    response = served.get(path)

    assert response.status == code
    assert b"<h1>" in response.data


def test_each_time_that_a_finding_opened_has_its_page(served):
    address = "/finding?check=stuck_slot&key=slot1"
    assert "At 20." in served.text(address)
    assert "At 1." in served.text(f"{address}&row=1")

    served.show(report([finding(check="stuck_slot", key="slot1")], finished=at(25)))
    assert 'id="remedy"' in served.text(address)
    assert "It has opened again" in served.text(f"{address}&row=1")


def test_without_the_database_only_the_past_is_missing(site):
    site.show(report([open_one := finding()]))

    assert site.get("/incident?id=1").status == 503
    assert "Cannot read the database" in site.text("/history")
    machine = site.text("/machine?name=ep1.example.org")
    assert "Its past is unknown" in machine
    assert "Job 0.0 is Running" in machine
    key = open_one.key.replace("#", "%23")
    for path in "/", "/checks/phantom_job", f"/finding?check=phantom_job&key={key}":
        assert site.get(path).status == 200


def test_the_manual_shows_no_incident_beyond_loopback(past, monkeypatch):
    monkeypatch.setattr(server, "application", lambda *given: application(*given[:2], False))
    with Site(database=past.path, docs_url="https://ops.example.org") as site:
        site.show(report(finished=at(25)), checks={"stuck_slot": "Slots are stuck"})

        assert "gone.example.org" not in site.text("/checks/stuck_slot")
        assert site.get("/history").status == 403
