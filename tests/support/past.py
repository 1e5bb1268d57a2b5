"""Plays a pool's past into a database, a cycle a minute, from plain values."""

from contextlib import closing
from datetime import timedelta

from msgspec import structs

from reconciler.model.finding import Loss
from reconciler.model.source import Source
from reconciler.model.subject import Daemon, JobGroup, Subject
from reconciler.store.writer import Store
from tests.support.saving import NOON, SCHEDD, save, standing


def at(minute, start=NOON):
    return start + timedelta(minutes=minute)


class Past:
    """A pool of 100 cores. Times are minutes after `start`."""

    def __init__(self, path, start=NOON):
        self.path, self.start = path, start
        self._faults = []

    def fault(self, check, host, opens, closes=None, began=None, cores=0, key=None, **changes):
        """One finding that blames a startd. `cores` may be a function of the minute."""
        machine = host and f"{host}.example.org"
        key = key or f"{check}-{len(self._faults)}"
        values = {"check": check, "key": key, "subject": Subject(key), "machine": machine}
        values |= {"blame": Source("startd", machine), "loss": Loss(), "evidence": {}}
        values |= {"began": at(opens if began is None else began, self.start)}
        each = standing(0, at(opens, self.start), **values | changes)
        self._faults.append((each, opens, closes, cores if callable(cores) else lambda _: cores))
        return each.finding

    def phantoms(self, host, count, opens, closes=None, **options):
        first = 100 * len(self._faults)
        for number in range(first, first + count):
            of = standing(number).finding
            facts = {"subject": of.subject, "loss": of.loss, "evidence": {"owner": "alice"}}
            facts |= {"cores": 1, "key": of.key}
            self.fault("phantom_job", host, opens, closes, **facts | options)

    def schedd_down(self, opens, closes, **options):
        facts = {"blame": SCHEDD, "subject": Daemon("ap1", "schedd")}
        self.fault("unreachable_daemon", None, opens, closes, **facts | options)

    def notice(self, owner, jobs, opens, closes=None, **options):
        facts = {"subject": JobGroup(f"ap1#{len(self._faults)}.0#1", owner), "blame": SCHEDD}
        facts |= {"severity": "notice", "evidence": {"owner": owner}, "loss": Loss(jobs=jobs)}
        self.fault("unmatchable_job", None, opens, closes, **facts | options)

    def watch(self, first, last):
        """One life of `run`, with a cycle at each of these minutes."""
        with closing(Store(self.path)) as store:
            before = store.load()[0].findings
            for minute in range(first, last + 1):
                now = {
                    (each.finding.check, each.finding.key): structs.replace(
                        each, finding=structs.replace(each.finding, cores=cores(minute))
                    )
                    for each, opens, closes, cores in self._faults
                    if opens <= minute and (closes is None or minute < closes)
                }
                closed = [each for key, each in before.items() if key not in now]
                save(store, at(minute, self.start), list(now.values()), closed)
                before = now
