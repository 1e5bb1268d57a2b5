"""A database's life, from creation through an upgrade, with ten kills at seeded random moments."""

import collections
import contextlib
import random
import time
from pathlib import Path
from signal import SIGKILL

import psutil
import urllib3

from reconciler.store.tables import FORMAT
from tests.support import altered, ghosts, processes
from tests.support.databases import column, query, recovered_copy
from tests.support.preloaded import PreloadedService
from tests.support.product import COMMAND
from tests.support.receiver import Receiver
from tests.support.waiting import wait_for


def kill_ten_times(pool, directory, seed):
    with Receiver() as receiver, contextlib.ExitStack() as cleanup:
        life = _Life(pool, directory, random.Random(seed), receiver, cleanup)
        for _ in range(2):
            life.kill_while_creating()
        for _ in range(5):
            life.kill_while_running()
        life.command = altered.next_release(directory)
        for _ in range(2):
            life.kill_while_upgrading()
        life.kill_while_running()
        life.finish()


class _Life:
    def __init__(self, pool, directory, rng, receiver, cleanup):
        self.pool, self.directory, self.rng, self.receiver = pool, directory, rng, receiver
        self.database = directory / "reconciler.db"
        self.cleanup, self.command = cleanup, COMMAND
        self.listed, self.made = [], []
        self.served = set()
        self.orphans = []

    def kill_while_creating(self):
        # Each attempt needs a database that is still to be made.
        for path in self.directory.glob("reconciler.db*") if self._has_tables() else ():
            path.unlink()
        began = time.time()
        service = self._start()
        journal, wal = Path(f"{self.database}-journal"), Path(f"{self.database}-wal")

        def writing():
            with contextlib.suppress(FileNotFoundError):
                return wal.exists() or journal.stat().st_mtime > began

        service.wait_for(writing, every=0.001)
        time.sleep(self.rng.uniform(0, 0.02))
        self._kill(service)

    def kill_while_upgrading(self):
        service = self._start()
        service.wait_for(
            lambda: "upgrading" in service.log or "started" in service.log, every=0.005
        )
        time.sleep(self.rng.uniform(0, 0.3))
        self._kill(service)

    def kill_while_running(self):
        # Some kills find messages waiting in the outbox.
        self.receiver.status = self.rng.choice([200, 200, 503])
        service = self._start()
        service.wait_for(lambda: self._note_served(service), every=0.05)
        for _ in range(self.rng.randint(1, 3)):
            self._change_the_pool()
            until = time.monotonic() + self.rng.uniform(0, 0.5)
            while time.monotonic() < until:
                self._note_served(service)
                time.sleep(self.rng.uniform(0, 0.05))
        self._kill(service)

    def finish(self):
        self.receiver.status = 200
        service = self._start()
        service.wait_for(lambda: self._note_served(service))
        ghosts.wait_for_exactly(service, *self.listed)
        self._note_served(service)
        while self.listed:
            ghosts.remove(self.pool, self.listed.pop())
        ghosts.wait_for_exactly(service)

        history = query(self.database, "SELECT subject, since, daemon FROM findings")
        assert self.served
        assert self.served <= {(subject, since) for subject, since, _ in history}
        assert len(history) == len({subject for subject, _, _ in history}), "opened twice"
        for _, _, daemon in history:
            self.receiver.wait_for_alerts("resolved", daemon=daemon)
            assert self.receiver.alerts("firing", daemon=daemon)
        # A message may be sent again under its id, but nothing is announced afresh.
        ids = collections.defaultdict(set)
        for request in list(self.receiver.requests):
            for alert in request.json["alerts"]:
                ids[alert["labels"]["daemon"], alert["status"]].add(request.headers["webhook-id"])
        assert {len(each) for each in ids.values()} == {1}
        assert {daemon for daemon, _ in ids} == {daemon for _, _, daemon in history}

        assert service.stop() == 0
        assert column(self.database, "SELECT count(*) FROM added") == [400_000]
        copy = recovered_copy(Path(f"{self.database}.format-{FORMAT}"), self.directory / "scratch")
        assert column(copy, "SELECT version_num FROM alembic_version") == [FORMAT]
        assert column(copy, "SELECT id FROM findings")
        wait_for(lambda: not any(map(processes.is_alive, self.orphans)), "the workers to end")

    def _start(self):
        config = ghosts.SETTINGS + f'[[alerts.webhooks]]\nurl = "{self.receiver.url}"\n'
        config += 'secret = "whsec_c2VjcmV0c2VjcmV0c2VjcmV0c2VjcmV0"\n'
        # So that some kills fall between the messages of one cycle.
        config += "max_alerts = 1\n"
        (config_file := self.directory / "settings.toml").write_text(config)
        args = ["run", "--config", config_file, "--database", self.database]
        args += ["--interval", 0.2, "--settle", 0]
        log = self.pool.new_path("reconciler.log")
        service = PreloadedService(args, log, self.pool.env, command=self.command)
        self.cleanup.callback(service.close)
        service.start(wait=False)
        return service

    def _change_the_pool(self):
        if len(self.listed) > 1 and self.rng.random() < 0.5:
            ghosts.remove(self.pool, self.listed.pop(0))
        self.made.append(f"ghost{len(self.made)}")
        self.listed.append(ghosts.add(self.pool, self.made[-1]))

    def _note_served(self, service):
        try:
            reply = service.get("/api/findings")
        except urllib3.exceptions.HTTPError:
            return False
        if reply.status == 200:
            self.served |= {(each["subject"], each["since"]) for each in reply.json()["findings"]}
        return reply.status == 200

    def _kill(self, service):
        process = psutil.Process(service.process.pid)
        process.suspend()
        self.orphans += process.children(recursive=True)
        service.stop(SIGKILL)
        copy = recovered_copy(self.database, self.directory / "scratch")
        if self.served:
            assert self.served <= set(query(copy, "SELECT subject, since FROM findings"))

    def _has_tables(self):
        copy = recovered_copy(self.database, self.directory / "scratch")
        return bool(column(copy, "SELECT name FROM sqlite_master"))
