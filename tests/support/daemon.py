"""One HTCondor daemon on a pretend host of its own."""

import signal
import subprocess
import time

import psutil

from tests.support import account, condor_config, processes, programs
from tests.support.waiting import wait_for


class Daemon:
    """`host` is what tests call it, such as "ep1". `name` and `machine` are as in its ads."""

    def __init__(self, kind, host, directory, settings, port=None, clock_skew=None):
        self.kind = kind
        self.host = host
        self.directory = directory
        self.port = port
        self.machine = settings["NETWORK_HOSTNAME"]
        self.name = settings.get(f"{kind.upper()}_NAME", self.machine)
        self.address = None
        self.collectors = []
        self.relays = {}
        self.started = None
        self.clock_skew = 0
        self._child = None
        self._address_file = directory / "log" / "address"
        self._clock_file = None if clock_skew is None else directory / "clock"
        self.settings = {
            "LOCAL_DIR": directory,
            **{part.upper(): directory / part for part in ("log", "spool", "execute", "lock")},
            "RUN": directory / "lock",
            f"{kind.upper()}_ADDRESS_FILE": self._address_file,
            # Jobs do not inherit the daemon's environment.
            "STARTER_JOB_ENVIRONMENT": f'"{processes.MARK}={directory}"',
            **settings,
        }
        for part in (".", "log", "spool", "execute", "lock"):
            (directory / part).mkdir(mode=0o755)
            account.give(directory / part)
        self.env = condor_config.environment(directory / "condor_config")
        self.env[processes.MARK] = str(directory)
        if self._clock_file:
            self.set_clock(clock_skew)

    def start(self):
        condor_config.write(self.directory / "condor_config", self.settings)
        self._address_file.unlink(missing_ok=True)
        self.started = int(time.time()) + self.clock_skew
        program = "condor_master" if "DAEMON_LIST" in self.settings else f"condor_{self.kind}"
        with (self.directory / "log" / "output").open("ab") as output:
            self._child = subprocess.Popen(
                [program, "-f", *(["-p", str(self.port)] if self.port else [])],
                executable=programs.find(program),
                env=self.env | self._clock_environment(),
                cwd=self.directory,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                **account.AS_ACCOUNT,
            )
        self.address = wait_for(self._read_address, f"{self.host} to listen", every=0.02)

    def set_clock(self, skew):
        """Steps the clock of a daemon that was given a `clock_skew`, which may be 0."""
        self.clock_skew = skew
        draft = self._clock_file.with_suffix(".new")
        draft.write_text(f"{skew:+d}\n")
        account.give(draft).replace(self._clock_file)

    @property
    def process(self):
        """The daemon itself, also when a master started it."""
        child = psutil.Process(self._child.pid)
        if "DAEMON_LIST" not in self.settings:
            return child
        return next(each for each in child.children() if each.name() == f"condor_{self.kind}")

    @property
    def is_running(self):
        return self._child is not None and self._child.poll() is None

    @property
    def is_responsive(self):
        return self.is_running and self.process.status() != psutil.STATUS_STOPPED

    @property
    def log(self):
        logs = sorted((self.directory / "log").glob("*Log*"))
        return "".join(path.read_text(errors="replace") for path in logs)

    def family(self):
        """The daemon and all that it ever started and is still alive."""
        return processes.belonging_to(self.directory)

    def crash(self, children=True):
        if children:
            processes.kill_all(self.directory)
        else:
            processes.kill([self.process])
        if children or "DAEMON_LIST" not in self.settings:
            self._child.wait()

    def stop(self, fast=False):
        self._child.send_signal(signal.SIGQUIT if fast else signal.SIGTERM)
        wait_for(lambda: not self.is_running, f"{self.host} to shut down")

    def _read_address(self):
        if not self.is_running:
            output = (self.directory / "log" / "output").read_text(errors="replace")
            raise RuntimeError(f"{self.host} did not start:\n{output}{self.log[-3000:]}")
        return self._address_file.exists() and self._address_file.read_text().split("\n")[0]

    def _clock_environment(self):
        if not self._clock_file:
            return {}
        return {
            "LD_PRELOAD": str(programs.libfaketime()),
            "FAKETIME_TIMESTAMP_FILE": str(self._clock_file),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "FAKETIME_DISABLE_SHM": "1",
            "NO_FAKE_STAT": "1",
        }
