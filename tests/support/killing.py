"""A database's life, from creation through an upgrade, with kills at seeded random moments."""

import contextlib
import random
import time
from pathlib import Path
from signal import SIGKILL

import psutil
import urllib3

from tests.support import altered, ghosts
from tests.support.databases import column, recovered_copy
from tests.support.preloaded import PreloadedService
from tests.support.product import COMMAND
from tests.support.receiver import Receiver


class Life(contextlib.ExitStack):
    """Starts and kills `run` on one database, while ghost ads come and go in the pool.

    Each `kill_` method returns a copy of the database as the next start will find it.
    """

    def __init__(self, pool, directory, seed):
        super().__init__()
        self.pool, self.directory, self.rng = pool, directory, random.Random(seed)
        self.receiver = self.enter_context(Receiver())
        self.database = directory / "reconciler.db"
        self.command = COMMAND
        self.listed, self.made = [], []
        # The subject and `since` of every finding that the API has shown.
        self.served = set()
        # The processes that each killed `run` had started.
        self.children = []

    def install_next_release(self):
        self.command = altered.next_release(self.directory)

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
        return self._kill(service)

    def kill_while_upgrading(self):
        service = self._start()
        service.wait_for(
            lambda: "upgrading" in service.log or "started" in service.log, every=0.005
        )
        time.sleep(self.rng.uniform(0, 0.3))
        return self._kill(service)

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
        return self._kill(service)

    def run_until_all_resolve(self):
        """Returns `run`, still running, once the last ghost ad has come and gone."""
        self.receiver.status = 200
        service = self._start()
        service.wait_for(lambda: self._note_served(service))
        ghosts.wait_for_exactly(service, *self.listed)
        self._note_served(service)
        while self.listed:
            ghosts.remove(self.pool, self.listed.pop())
        ghosts.wait_for_exactly(service)
        return service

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
        self.callback(service.close)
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
        self.children += process.children(recursive=True)
        service.stop(SIGKILL)
        return recovered_copy(self.database, self.directory / "scratch")

    def _has_tables(self):
        copy = recovered_copy(self.database, self.directory / "scratch")
        return bool(column(copy, "SELECT name FROM sqlite_master"))
