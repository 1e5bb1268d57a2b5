"""Reports made of plain values, and a web server to show them, for what needs no pool."""

import contextlib
from datetime import UTC, datetime, timedelta

import urllib3
from prometheus_client.parser import text_string_to_metric_families

from reconciler.config import Settings
from reconciler.model.finding import WORST_FIRST, Finding
from reconciler.model.report import CheckRun, Coverage, Machine, Report, Seen, SourceStatus
from reconciler.model.source import Source, State
from reconciler.model.status import Status
from reconciler.model.subject import Subject
from reconciler.web.server import WebServer
from tests.support.ports import free_port
from tests.support.product import METRIC_PREFIX

NOW = datetime(2027, 1, 2, 17, tzinfo=UTC)
TITLES = {"phantom_job": "The schedd calls dead jobs Running", "clock_skew": "A clock is wrong"}


def finding(number=0, machine="ep1.example.org", **changes):
    job, slot = f"{number}.0", f"slot{number % 100 + 1}@{machine}"
    subject = f"ap1.example.org#{job}#1798908916"
    on_slot = {"state": "Unclaimed/Idle", "job": "none", "slot": slot, "for": "12 min"}
    values = {
        "check": "phantom_job",
        "key": subject,
        "subject": subject,
        "machine": machine,
        "schedd": "ap1.example.org",
        "severity": "warning",
        "confidence": "confirmed",
        "since": NOW - timedelta(minutes=11),
        "summary": f"Job {job} is Running on {slot}, says ap1.example.org, but its startd "
        "restarted 12 min ago; its lease will clear it within 28 min.",
        "evidence": {
            "views": {
                "schedd": {"state": "Running", "job": job, "slot": slot, "for": "3.1 h"},
                "collector": on_slot,
                "startd": on_slot,
            },
            "running_seconds": 11_160,
        },
        "remedy": f"# The run is already dead; the job starts anew.\ncondor_vacate_job {job}",
        "blame": Source("startd", machine),
        "cores": 1,
    }
    values |= changes
    values.setdefault("began", values["since"])
    if isinstance(values["subject"], str):
        values["subject"] = Subject(values["subject"])
    return Finding(**values)


def report(findings=(), machines=4, **changes):
    """A pool of machines ep1, ep2 and so on, of 10 one-core slots each."""
    names = [f"ep{number}.example.org" for number in range(1, machines + 1)]
    worst_first = sorted(findings, key=lambda f: (bool(f.ignored), WORST_FIRST.index(f.severity)))
    slots = 10 * machines
    values = {
        "finished": NOW,
        "seconds": 16.5,
        "settle_seconds": 15.0,
        "findings": tuple(worst_first),
        "closed": (),
        "sources": (
            SourceStatus("collector", "cm.example.org", State.OK, seconds=0.25),
            SourceStatus("schedd", "ap1.example.org", State.OK, seconds=0.5),
        ),
        "checks": tuple(
            CheckRun(name, 0.125) for name in TITLES | {f.check: None for f in worst_first}
        ),
        "seen": Seen(schedds=1, startds=machines, slots=slots, running_jobs=slots),
        "coverage": Coverage(
            startds=machines, answered=machines, failed=0, not_asked=0, slots_verified=slots
        ),
        "machines": tuple(Machine(name, 10, 30, 0, True) for name in names),
        "cores": slots,
        "startd_query_seconds": (0.0625,) * machines,
    }
    return Report(**values | changes)


def half_lost(machines):
    """Every slot of every second machine has a phantom."""
    lost = range(2, machines + 1, 2)
    findings = [finding(10 * n + i, f"ep{n}.example.org") for n in lost for i in range(10)]
    return report(findings, machines)


def status(of=None, **changes):
    return Status(**{"report": of, "cycles": 1 if of else 0, "checks": TITLES} | changes)


def samples(exposition):
    """Each series' value, by its name without the prefix and then its label values."""
    return {
        (sample.name.removeprefix(METRIC_PREFIX), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(exposition.decode())
        for sample in family.samples
    }


class Site(contextlib.AbstractContextManager):
    """A real server. Assign to `status` and `settings` to change what it shows."""

    def __init__(self, host="127.0.0.1", **settings):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        settings.setdefault("database", "/nonexistent/reconciler.db")
        self.settings = Settings(listen=f"{host}:{self.port}", **settings)
        self.status = Status()
        self.server = WebServer(lambda: self.settings, lambda: self.status)
        self.server.start()

    def __exit__(self, *_):
        self.server.stop()

    def show(self, of, **changes):
        self.status = status(of, **changes)

    def get(self, path, method="GET", **options):
        return urllib3.request(method, self.url + path, retries=False, timeout=60, **options)

    def text(self, path):
        response = self.get(path)
        assert response.status == 200, response.data
        return response.data.decode()
