"""Submitting jobs, and finding the processes behind them. A job is its GlobalJobId."""

import contextlib
from pathlib import Path

import psutil

from tests.support import processes, programs
from tests.support.waiting import wait_for

IDLE, RUNNING, REMOVED, COMPLETED, HELD = 1, 2, 3, 4, 5

SLEEPER = {
    "executable": "/bin/sleep",
    "arguments": 7200,
    "transfer_executable": False,
    "should_transfer_files": "NO",
}


def job_id(job):
    """The "cluster.proc" of a GlobalJobId."""
    return job.split("#")[1]


def deeply_nested():
    """Returns an expression too deep for the library, or the deepest that a 25.14 schedd takes."""
    depth = 250 if programs.htcondor_version() < (25,) else 165
    return "(" * depth + "false" + ")" * depth


class Jobs:
    """The part of `Pool` that handles jobs."""

    def submit(self, count=1, on=None, schedd="ap1", attributes=None, **commands):
        """Queues jobs that sleep, and returns the set of them.

        `on` pins them to a startd, `attributes` are ClassAd expressions by name, and `commands`
        are submit commands, such as `arguments=1` for a job of one second.
        """
        commands = SLEEPER | commands
        if on:
            pin = f'TARGET.Machine == "{self.daemon(on).machine}"'
            wanted = commands.get("requirements")
            commands["requirements"] = f"{pin} && ({wanted})" if wanted else pin
        if commands.get("universe") == "scheduler":
            commands.setdefault("getenv", processes.MARK)  # It has no starter to mark it.
        commands |= {f"MY.{name}": value for name, value in (attributes or {}).items()}
        text = "".join(f"{name} = {value}\n" for name, value in commands.items())
        done = self.tool("condor_submit", "-terse", on=schedd, stdin=f"{text}queue {count}\n")
        cluster = done.stdout.split(".")[0]

        def listed():
            # A short job may have left the queue already.
            ask = ["-constraint", f"ClusterId == {cluster}", "-af", "GlobalJobId"]
            jobs = set(self.tool("condor_q", "-allusers", *ask, on=schedd).stdout.split())
            if len(jobs) < count:
                jobs |= set(self.tool("condor_history", *ask, on=schedd).stdout.split())
            return len(jobs) >= count and jobs

        return wait_for(listed, f"cluster {cluster} to be listed")

    def submit_job(self, **options):
        (job,) = self.submit(1, **options)
        return job

    def run_jobs(self, count, **options):
        """As `submit`, but returns once schedd, startd and collectors all have them running."""
        jobs = self.submit(count, **options)
        self.wait_until_running(jobs)
        return jobs

    def run_job(self, **options):
        (job,) = self.run_jobs(1, **options)
        return job

    def wait_until_running(self, jobs):
        schedds = {self.schedd_of(job) for job in jobs}
        executing = f"JobStatus == {RUNNING} && JobCurrentStartExecutingDate >= JobCurrentStartDate"

        def all_executing():
            ads = {job: ad for each in schedds for job, ad in self.jobs(executing, each).items()}
            return ads.keys() >= set(jobs) and [ads[job] for job in jobs]

        ads = wait_for(all_executing, f"{sorted(jobs)} to start", every=0.2)
        for startd in self.daemons_of("startd"):
            here = {
                ad["GlobalJobId"]
                for ad in ads
                if ad.get("RemoteHost", "").endswith(f"@{startd.machine}")
            }
            if here:
                self.wait_until_listed(startd, lambda slots, here=here: here <= _busy_with(slots))

    def wait_until_disconnected(self, *jobs):
        """Until their shadows have noticed that their starters are gone."""
        wait_for(lambda: all(self.job(job).get("JobDisconnectedDate") for job in jobs))

    def finish(self, job):
        """Ends the job's own process, as if its work were done."""
        wait_for(lambda: self.processes_of(job), f"{job} to have a process")[0].terminate()

    def script(self, text):
        """An executable shell script for a job: `executable=pool.script("exit 1")`."""
        path = self.new_path("job.sh")
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)
        return path

    def schedd_of(self, job):
        return next(each for each in self.daemons_of("schedd") if job.startswith(f"{each.name}#"))

    def shadow_of(self, job):
        """The job's condor_shadow, as a `psutil.Process`."""

        def search():
            for process in self.schedd_of(job).family():
                with contextlib.suppress(psutil.Error):
                    if process.name() == "condor_shadow" and job_id(job) in process.cmdline():
                        return process
            return None

        return wait_for(search, f"the shadow of {job}")

    def starter_of(self, job):
        process = wait_for(lambda: self.processes_of(job), f"{job} to have a process")[0]
        return next(parent for parent in process.parents() if parent.name() == "condor_starter")

    def processes_of(self, job):
        """The job's own processes, oldest first."""
        found = []
        for process in self.processes():
            with contextlib.suppress(psutil.Error, KeyError, OSError):
                if f'"{job}"'.encode() in Path(process.environ()["_CONDOR_JOB_AD"]).read_bytes():
                    found.append(process)
        return sorted(found, key=psutil.Process.create_time)


def _busy_with(slots):
    return {slot.get("GlobalJobId") for slot in slots if slot["Activity"] == "Busy"}
