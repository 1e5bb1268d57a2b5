"""Real faults, made to order. Each call returns once its fault is there to be seen."""

import shutil
import signal
import time

import psutil

from tests.support import account, condor_config, processes
from tests.support.jobs import job_id
from tests.support.waiting import wait_for


class Faults:
    """The part of `Pool` that breaks things."""

    def crash(self, host, children=True):
        """`kill -9` of a daemon, and of its shadows, starters and jobs unless told otherwise."""
        self.daemon(host).crash(children)

    def stop(self, host, fast=False):
        """A clean shutdown, which is graceful unless `fast`."""
        self.daemon(host).stop(fast)

    def restart(self, host, same_address=False, **settings):
        """Starts a daemon again, after a clean shutdown if it is running.

        A startd or schedd comes back at a new address. A collector comes back fresh and empty.
        """
        daemon = self.daemon(host)
        if daemon.is_running:
            daemon.stop()
        if daemon.kind != "collector":
            daemon.port = int(daemon.address.split("?")[0].split(":")[1]) if same_address else None
        daemon.settings |= settings
        daemon.start()
        self.wait_until_ready(daemon)

    def crash_and_restart(self, host, children=True, same_address=False, **settings):
        self.crash(host, children)
        self.restart(host, same_address, **settings)

    def freeze(self, target):
        """SIGSTOP of a daemon, or of a process such as `pool.shadow_of(job)`."""
        process = self._process(target)
        process.suspend()
        wait_for(lambda: process.status() == psutil.STATUS_STOPPED, every=0.01)

    def freeze_machine(self, host):
        """SIGSTOP of a startd and all below it. Its kernel still takes connections."""
        for process in self.daemon(host).family():
            self.freeze(process)

    def thaw(self, target):
        self._process(target).resume()

    def reconfigure(self, host, **settings):
        """Has a running daemon take new settings and send its ads. It does so soon after."""
        daemon = self.daemon(host)
        daemon.settings |= settings
        condor_config.write(daemon.directory / "condor_config", daemon.settings)
        daemon.process.send_signal(signal.SIGHUP)

    def deny_read(self, host):
        """Makes a running daemon refuse queries. `reconfigure(host, DENY_READ="")` undoes it."""
        daemon = self.daemon(host)
        self.reconfigure(daemon, DENY_READ="*")
        ping = ["condor_ping", "-address", daemon.address, "READ"]
        wait_for(lambda: self.tool(*ping, check=False).returncode, f"{daemon.host} to deny READ")

    def kill_run(self, job):
        """`kill -9` of a job and its starter."""
        starter = self.starter_of(job)
        processes.kill([starter, *starter.children(recursive=True)])

    def kill_unnoticed(self, job):
        """A phantom with no mark on the job. Its slot stays Claimed/Idle under the job's claim."""
        self.freeze(self.shadow_of(job))
        slot = self.job(job)["RemoteHost"]
        self.kill_run(job)
        startd = self.startd_of(slot)
        wait_for(lambda: self.direct(startd).get(slot, {}).get("Activity") != "Busy")
        self.wait_until_listed(
            startd, lambda ads: all(ad["Activity"] != "Busy" for ad in ads if ad["Name"] == slot)
        )

    def finish_unnoticed(self, job):
        """A finished job that all three views call running.

        The starter hangs on the frozen shadow, so the slot's NumPids stays as last reported:
        0 before the starter's first report, some 8 s into the job, and 1 after it.
        """
        self.freeze(self.shadow_of(job))
        self.finish(job)
        wait_for(lambda: not self.processes_of(job))

    def wipe_queue(self, schedd="ap1"):
        """The schedd comes back with an empty queue, which orphans its running jobs."""
        self.crash(schedd)
        spool = self.daemon(schedd).directory / "spool"
        shutil.rmtree(spool)
        spool.mkdir(mode=0o755)
        account.give(spool)
        self.restart(schedd)

    def run_twice(self, schedd="ap1", wait=True, **options):
        """Returns a job that runs on two slots, because its schedd went back to an old queue."""
        queue = self.daemon(schedd).directory / "spool" / "job_queue.log"
        job = self.submit_job(schedd=schedd, hold=True, **options)
        before_it_ran = queue.read_bytes()
        self.tool("condor_release", job_id(job), on=schedd)
        self.wait_until_running({job})
        self.crash(schedd)
        queue.write_bytes(before_it_ran)
        self.restart(schedd)
        self.tool("condor_release", job_id(job), on=schedd)
        if wait:
            self.wait_until_running({job})
            its_slots = f'GlobalJobId == "{job}" && Activity == "Busy"'
            wait_for(lambda: len(self.ads("startd", its_slots)) > 1)
        return job

    def swallow_updates(self, startd, to=None):
        """Loses what a startd made with `relay=True` sends to all collectors, or to one."""
        relays = self.daemon(startd).relays
        assert relays, "The startd needs relay=True"
        for relay in [relays[to]] if to else relays.values():
            relay.swallow()

    def deliver_updates(self, startd):
        """Mends the path. The ads stay stale until the startd next sends them."""
        for relay in self.daemon(startd).relays.values():
            relay.deliver()

    def invalidate(self, name, kind="startd", collector="cm1", wait=True):
        """Removes one slot's or schedd's ad, by Name, while its daemon lives on."""
        target = {"startd": "Machine", "schedd": "Scheduler"}[kind]
        query = f'MyType = "Query"\nTargetType = "{target}"\nName = "{name}"\n'
        query += f'Requirements = TARGET.Name == "{name}"\n'
        self.advertise(f"INVALIDATE_{kind.upper()}_ADS", query, collector)
        if wait:
            wait_for(lambda: not self.ads(kind, f'Name == "{name}"', collector))

    def advertise(self, command, ads, collector="cm1"):
        """Sends ads in `-long` form, with blank lines between them, to a collector."""
        where = self.daemon(collector).address
        self.tool("condor_advertise", "-pool", where, "-multiple", command, stdin=ads)

    def leave_idle_claim(self, on, **options):
        """Returns the name of a slot that stays claimed after its job has ended."""
        job = self.run_job(on=on, keep_claim_idle=3600, **options)
        slot = self.job(job)["RemoteHost"]
        self.finish(job)
        wait_for(lambda: not self.job(job), f"{job} to leave the queue")
        self.wait_until_listed(
            on, lambda ads: any(ad["Name"] == slot and ad["Activity"] == "Idle" for ad in ads)
        )
        return slot

    def add_black_hole(self, host, exit_code=127, **options):
        """Adds a startd on which every job ends at once. Returns a function that mends it."""
        broken = self.new_path("broken")
        broken.touch()
        pause = f"while [ -e {self.work_directory}/{host}.paused ]; do sleep 0.2; done"
        wrapper = self.script(f'{pause}\n[ -e {broken} ] && exit {exit_code}\nexec "$@"')
        self.add_startd(host, USER_JOB_WRAPPER=wrapper, **options)
        return broken.unlink

    def feed_black_hole(self, host, **options):
        """Returns one cluster of sleeping jobs, once the black hole has eaten 12 of them.

        The rest take every free slot of the other startds, of which there must be at least two.
        """
        free = sum(ad["Cpus"] for ad in self.ads("startd", 'State == "Unclaimed"'))
        # Left to itself, it could eat them all before the others have started any.
        paused = self.work_directory / f"{host}.paused"
        paused.touch()
        jobs = self.submit(free + 12, **options)
        elsewhere = f'JobStatus == 2 && !regexp("@{self.daemon(host).machine}$", RemoteHost)'
        wait_for(lambda: len(jobs & self.jobs(elsewhere, self.schedd_of(min(jobs))).keys()) >= 2)
        paused.unlink()
        wait_for(lambda: max(ad["JobStarts"] for ad in self.direct(host).values()) >= 12)
        return jobs

    def stick_in_matched(self, host, **settings):
        """Adds a one-slot startd that is matched but never claimed. Returns the slot's name."""
        self.reconfigure("negotiator", NEGOTIATOR_INFORM_STARTD=True)
        self.add_startd(host, slots=1, **condor_config.REFUSES_CLAIMS | settings)
        self.submit(on=host, priority=1)  # On 25.14 it could wait behind other jobs.
        wait_for(lambda: [ad for ad in self.direct(host).values() if ad["State"] == "Matched"])
        return next(iter(self.direct(host)))

    def hide_in_autocluster(self, due_in=60, window=60):
        """Returns a deferred job that could start, and the later one that it is hidden behind.

        The pool needs `settings=CARELESS_AUTOCLUSTERS`.
        """
        assert self.settings.items() >= condor_config.CARELESS_AUTOCLUSTERS.items()
        now = int(time.time())
        later = self.submit_job(deferral_time=now + 86400, deferral_window=window)
        hidden = self.submit_job(deferral_time=now + due_in, deferral_window=window)
        self.wait_for_negotiation()
        return hidden, later

    def _process(self, target):
        return target if isinstance(target, psutil.Process) else self.daemon(target).process
