"""When the verdict is out of date, when that is a stall, and that each interface says the same."""

import contextlib
import time
from types import SimpleNamespace

import pytest

from reconciler.config import Settings
from reconciler.daemon import freshness, service, systemd
from reconciler.model.report import CheckRun
from reconciler.sources.live.client import LiveClient
from reconciler.store.writer import Store
from reconciler.workers.batches import Workers
from tests.support.ports import free_port
from tests.support.reports import Site, finding, report, samples


@pytest.mark.parametrize(
    ("interval", "settle", "reading", "limit"),
    [(60, 15, 1.5, 180), (60, 15, 40, 180), (1, 15, 0.5, 17), (10, 0, 25, 60), (0.1, 0, 0.1, 5)],
)
def test_a_report_lasts_three_intervals_or_an_ordinary_cycle(interval, settle, reading, limit):
    last = report(seconds=reading, settle_seconds=0)
    assert freshness.max_age(Settings(interval=interval, settle=settle), last) == limit


@pytest.mark.parametrize("last", [None, report()], ids=["first cycle", "later cycle"])
@pytest.mark.parametrize(
    ("age", "crashes", "silence", "stalled"),
    [
        (170, 2, 50, False),
        (190, 2, 10, True),
        (190, 1, 0, False),
        (900, 0, 0, False),
        (190, 0, 130, False),
        (250, 0, 190, True),
        (3600, 0, 0, True),
    ],
)
def test_waiting_for_daemons_within_their_deadlines_is_no_stall(
    last, age, crashes, silence, stalled
):
    assert freshness.has_stalled(Settings(), last, age, crashes, silence) is stalled


@pytest.mark.parametrize(
    ("shown", "state", "verdict", "health"),
    [
        (None, {"report_age": 500}, ("unknown", None), "200 unknown: no cycle has finished yet"),
        (None, {"stalled": True}, ("unknown", 3), "503 unknown: cycles have stalled"),
        (report(), {"report_age": 179}, ("clean", 0), "200 ok"),
        (report([finding()]), {}, ("warning", 1), "200 ok"),
        (report(sources=()), {}, ("unknown", 3), "200 unknown: the pool was not read in full"),
        (report(), {"report_age": 181}, ("unknown", 3), "503 unknown: the cycle is overdue"),
        (report(), {"stalled": True}, ("unknown", 3), "503 unknown: cycles have stalled"),
    ],
)
def test_the_api_the_metrics_healthz_and_systemd_agree(shown, state, verdict, health):
    with Site() as site:
        site.show(shown, max_age=180, **state)
        metric = samples(site.get("/metrics").data).get(("verdict",))
        assert (site.get("/api/findings").json()["verdict"], metric) == verdict
        reply = site.get("/healthz")
        first, second = reply.data.decode().splitlines()
        assert f"{reply.status} {first}" == health
        assert second.startswith(f"verdict={verdict[0]} age_seconds={site.status.report_age:.0f} ")
        assert systemd.status_line(site.status).startswith(f"{verdict[0]}: ")


def test_what_went_unjudged_is_said_beside_a_clean_verdict():
    with Site() as site:
        site.show(report(checks=(CheckRun("stuck_slot", 0, unjudged="2 slots give no count"),)))
        document, metrics = site.get("/api/findings").json(), samples(site.get("/metrics").data)
        assert document["verdict"] == "clean"
        assert document["unjudged"] == {"stuck_slot": "2 slots give no count"}
        assert metrics["check_incomplete", "stuck_slot"] == 1
        assert site.get("/healthz").data.endswith(b" incomplete_checks=1\n")
        assert systemd.status_line(site.status).endswith("not all was judged by stuck_slot")


def test_a_reload_that_shortens_a_long_interval_is_no_stall(tmp_path, monkeypatch):
    def stalled_after(seconds):
        monkeypatch.setattr(service, "time", SimpleNamespace(monotonic=lambda: began + seconds))
        return running.status().stalled

    closed = f"127.0.0.1:{free_port()}"
    slow, quick = (Settings(interval=each, collectors=[closed]) for each in (7200, 60))
    with contextlib.closing(Store(tmp_path / "reconciler.db")) as store:
        running = service.Service(Workers(LiveClient(), "fork"), slow, store, lambda: None)
        began = time.monotonic()
        assert not stalled_after(7000)
        running.reload(lambda: quick)
        assert not stalled_after(7020)
        assert stalled_after(7200)
