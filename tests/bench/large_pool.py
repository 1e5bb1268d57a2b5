"""A pool too large for real startds: a real collector and schedds, and stand-ins for the rest.

A collector answers the same query as a startd, so a small one holds each machine's ads and serves
them over the real protocol. The jobs are real jobs that are marked Running and have no shadow.
"""

import itertools
import multiprocessing
import os
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

from tests.support import account, condor_config, programs
from tests.support.jobs import SLEEPER, job_id
from tests.support.pool import Pool
from tests.support.ports import free_port
from tests.support.waiting import wait_for

SETTINGS = {
    "CLASSAD_LIFETIME": 86_400,
    "MAX_JOBS_PER_OWNER": 10**7,
    "MAX_JOBS_PER_SUBMISSION": 10**7,
    "CONDOR_FSYNC": False,
    "ENABLE_HISTORY_ROTATION": False,
    "HISTORY": "",
    # Otherwise each daemon reads the kernel's list of all UDP sockets every few minutes.
    "WANT_UDP_COMMAND_SOCKET": False,
}
STAND_IN = {
    "HANDLE_QUERY_IN_PROC_POLICY": "always",
    "COLLECTOR_HOST": "",
    # Each would hold a port that the kernel hands out, and slow every client's search for one.
    "COLLECTOR_SUPER_ADDRESS_FILE": "",
    "COLLECTOR_LOG": "/dev/null",
    "MAX_COLLECTOR_LOG": 0,
}
# The collector is new, and the checks would spare it. This makes them judge it in full.
CONFIG = "[checks.missing_ad]\ngrace = 0\n"
_CLAIM_ATTRIBUTES = ("GlobalJobId", "JobId", "PublicClaimId", "RemoteUser", "NumPids", "JobStart")


@dataclass
class Seat:
    """One slot, and the run that the schedd has on it."""

    name: str
    address: str
    claim: str = ""
    job: str = ""
    since: int = 0
    lost: bool = False

    @property
    def machine(self):
        return self.name.partition("@")[2]


class LargePool(Pool):
    def __init__(self, startds, slots, schedds=4):
        super().__init__(
            startds=1, slots=1, schedds=schedds, fresh_collector=True, settings=SETTINGS
        )
        try:
            self._claims = itertools.count(1)
            self._template = self._real_busy_slot()
            self._advertisers = ProcessPoolExecutor(
                2, multiprocessing.get_context("spawn"), _become_admin, [self.admin_env]
            )
            self._cleanup.callback(self._advertisers.shutdown)
            self.stand_ins = self._start_stand_ins(startds)
            self.seats = [
                Seat(f"slot{slot}@node{node}.{self.domain}", address)
                for node, address in enumerate(self.stand_ins, 1)
                for slot in range(1, slots + 1)
            ]
            self._start_jobs(self.seats)
        except BaseException:
            self.close()
            raise

    @property
    def phantoms(self):
        return {seat.job for seat in self.seats if seat.lost}

    def lose(self, seats):
        """Their slots turn Unclaimed while the schedd goes on calling their jobs Running."""
        for seat in seats:
            seat.lost, seat.since = True, int(time.time())
        self._advertise(seats)

    def recover(self, seats):
        """Lost seats run their jobs again."""
        for seat in seats:
            seat.lost = False
        self._advertise(seats)

    def replace_jobs(self, seats):
        """Their jobs end, and new ones take the slots."""
        for schedd in self.daemons_of("schedd"):
            if ids := [job_id(s.job) for s in seats if s.job.startswith(f"{schedd.name}#")]:
                self.tool("condor_rm", *ids, on=schedd)
        self._start_jobs(seats)

    def send_periodic_updates(self):
        """As real startds do every 300 s. Without it the ads look abandoned after 900 s."""
        self._advertise(self.seats)

    def _real_busy_slot(self):
        job = self.run_job()
        ad = self.tool("condor_status", "-long").stdout
        self.tool("condor_rm", job_id(job))
        wait_for(lambda: not self.job(job))
        self.stop("negotiator")
        self.stop("ep1")
        wait_for(lambda: not self.slots())
        return ad

    def _start_stand_ins(self, count):
        """Each one's process, by its address."""
        directory = self.directory / "stand-ins"
        directory.mkdir()
        account.give(directory)
        places = dict.fromkeys(("LOCAL_DIR", "LOG", "LOCK", "SPOOL", "RUN"), directory)
        config = condor_config.write(directory / "config", self.settings | places | STAND_IN)
        env = self.admin_env | {"CONDOR_CONFIG": str(config)}
        stand_ins = {}
        for first in range(0, count, 20):
            starting = {}
            for number in range(first, min(first + 20, count)):
                address_file = directory / f"address-{number}"
                starting[address_file] = subprocess.Popen(
                    [programs.find("condor_collector"), "-f", "-p", str(free_port())],
                    env=env | {"_CONDOR_COLLECTOR_ADDRESS_FILE": str(address_file)},
                    cwd=directory,
                    stdin=subprocess.DEVNULL,
                    start_new_session=True,
                    **account.AS_ACCOUNT,
                )
            for address_file, process in starting.items():
                wait_for(address_file.exists, every=0.01)
                stand_ins[address_file.read_text().split("\n")[0]] = process
        return stand_ins

    def _start_jobs(self, seats):
        now, schedds = int(time.time()), self.daemons_of("schedd")
        for seat in seats:
            seat.claim = f"{seat.address}#{self.daemon('cm1').started}#{next(self._claims)}#..."
            seat.since, seat.lost = now, False
        for number, schedd in enumerate(schedds):
            share = seats[number :: len(schedds)]
            for first in range(0, len(share), 10_000):
                self._submit_running(schedd, share[first : first + 10_000], now)
        self._advertise(seats)

    def _submit_running(self, schedd, seats, now):
        dates = ("ShadowBday", "JobCurrentStartDate", "JobCurrentStartExecutingDate")
        commands = SLEEPER | {f"MY.{date}": now for date in dates}
        commands |= {
            "MY.RemoteHost": '"$(slot)"',
            "MY.StartdIpAddr": '"$(address)"',
            "MY.PublicClaimId": '"$(claim)"',
            "MY.NumShadowStarts": 1,
            "MY.NumJobStarts": 1,
        }
        table = self.new_path("jobs.txt")
        table.write_text("".join(f"{s.name} {s.address} {s.claim}\n" for s in seats))
        text = "".join(f"{name} = {value}\n" for name, value in commands.items())
        text += f"queue slot, address, claim from {table}\n"
        cluster = self.tool("condor_submit", "-terse", on=schedd, stdin=text).stdout.split(".")[0]
        self.tool("condor_qedit", cluster, "JobStatus", 2, on=schedd)
        listed = self.tool("condor_q", cluster, "-af", "RemoteHost", "GlobalJobId", on=schedd)
        job_on = dict(line.split() for line in listed.stdout.splitlines())
        for seat in seats:
            seat.job = job_on[seat.name]

    def _advertise(self, seats):
        by_machine = [list(each) for _, each in itertools.groupby(seats, lambda s: s.address)]
        constant = map(itertools.repeat, (self._template, self.address()))
        list(self._advertisers.map(_advertise_machine, by_machine, *constant, chunksize=10))


def _become_admin(env):
    os.environ.clear()
    os.environ.update(env)


def _advertise_machine(seats, template, collector):
    import classad2
    import htcondor2

    now, ads, model = int(time.time()), [], classad2.parseOne(template)
    for seat in seats:
        ad = classad2.ClassAd(repr(model))
        ad.update({"Name": seat.name, "Machine": seat.machine, "NumPids": 1})
        ad.update(dict.fromkeys(("MyAddress", "StartdIpAddr"), seat.address))
        ad.update(dict.fromkeys(("MyCurrentTime", "LastHeardFrom"), now))
        ad.update(dict.fromkeys(("EnteredCurrentActivity", "EnteredCurrentState"), seat.since))
        ad.update({"GlobalJobId": seat.job, "JobId": job_id(seat.job), "PublicClaimId": seat.claim})
        ad["RemoteScheddName"] = seat.job.partition("#")[0]
        if seat.lost:
            ad.update({"State": "Unclaimed", "Activity": "Idle"})
            for name in _CLAIM_ATTRIBUTES:
                ad.pop(name, None)
        ads.append(ad)
    for address in (seats[0].address, collector):
        htcondor2.Collector(address).advertise(ads, "UPDATE_STARTD_AD")
