"""A night of five incidents, against what the test itself saw of their cost."""

import re
import time
from contextlib import contextmanager

import pytest

from tests.support.product import cli, subjects
from tests.support.waiting import wait_for
from tests.support.work import graces, run_stubborn_job, wait_for_slot

# Each end of a fault is known to within a cycle, so a loaded machine gets a longer night.
LEAST_SECONDS, LEAST_CYCLES, MOST_SECONDS = 60, 20, 120
# Two faults of one kind that begin closer than this would be taken for one rack's.
APART = 25


class Fault:
    """The cores that a fault costs, and between which moments it began and ended."""

    def __init__(self, cores, *hosts):
        self.cores, self.machines = cores, tuple(f"{host}.pool.test" for host in hosts)
        self.times = []

    @contextmanager
    def changing(self):
        self.times.append(time.time())
        yield
        self.times.append(time.time())

    def has_lasted(self, service):
        cycle = max(map(float, re.findall(r" seconds=([\d.]+)", service.log)))
        needed = min(max(LEAST_SECONDS, LEAST_CYCLES * cycle), MOST_SECONDS)
        return time.time() - self.times[1] >= needed

    @property
    def core_hours(self):
        """The least and the most that it can have cost."""
        causing, caused, curing, cured = self.times
        return self.cores * (curing - caused) / 3600, self.cores * (cured - causing) / 3600


@pytest.mark.timeout(450)
def test_a_night_of_five_incidents_with_a_restart_in_the_middle(make_pool):
    pool = make_pool(startds=0, schedds=2)
    sizes = {"rack1": 2, "rack2": 2, "stuck": 1, "kept1": 1, "kept2": 1, "rebooted": 3}
    for host, slots in sizes.items():
        pool.add_startd(host, slots=slots, wait=False)
    pool.wait_until_ready(*sizes)
    jobs = {host: pool.submit(sizes[host], on=host) for host in ("rack1", "rack2", "rebooted")}
    for host, schedd in ("kept1", "ap1"), ("kept2", "ap2"):
        jobs[host] = pool.submit(on=host, schedd=schedd, keep_claim_idle=3600)
    stubborn = run_stubborn_job(pool, on="stuck")
    pool.wait_until_running({*each for each in jobs.values()})
    shadows = {job: pool.shadow_of(job) for job in jobs["rack1"] | jobs["rack2"] | jobs["rebooted"]}
    (kept1,), (kept2,) = jobs["kept1"], jobs["kept2"]
    processes = {job: pool.processes_of(job) for job in (stubborn, kept1, kept2)}
    service = pool.run_daemon(graces(idle_claim=10, stuck_slot=10, lost_capacity=10))

    def leave_claim(fault, host, job):
        with fault.changing():
            processes[job][0].terminate()
            wait_for_slot(pool, f"slot1@{host}.pool.test", Activity="Idle")

    def cure(fault, action, *arguments):
        wait_for(lambda: fault.has_lasted(service), timeout=2 * MOST_SECONDS, every=0.5)
        with fault.changing():
            action(*arguments)

    def kill_shadows(*hosts):
        for job in (*jobs[host] for host in hosts):
            shadows[job].kill()

    def release_claim(host):
        pool.tool("condor_vacate", "-fast", "-addr", pool.daemon(host).address)
        wait_for(lambda: pool.direct(host)[f"slot1@{host}.pool.test"]["State"] != "Claimed")

    def end_stubborn_job():
        for process in processes[stubborn][::-1]:
            process.kill()
        wait_for(lambda: pool.direct("stuck")["slot1@stuck.pool.test"]["State"] != "Preempting")

    with (rack := Fault(4, "rack1", "rack2")).changing():
        pool.crash("rack1")
        pool.crash("rack2")
    with (stuck := Fault(1, "stuck")).changing():
        pool.tool("condor_vacate", "-addr", pool.daemon("stuck").address)
        wait_for_slot(pool, "slot1@stuck.pool.test", State="Preempting")
    leave_claim(first_claim := Fault(1, "kept1"), "kept1", kept1)
    service.wait_for(lambda: len(subjects(service, "unreachable_daemon")) == 2)
    service.wait_for(lambda: subjects(service, "lost_capacity"))
    pool.restart("rack1")
    pool.restart("rack2")

    back = time.time()
    wait_for(lambda: time.time() - back >= APART)
    assert service.stop() == 0
    stopped = time.time()
    with (reboot := Fault(3, "rebooted")).changing():
        pool.crash_and_restart("rebooted")
    leave_claim(second_claim := Fault(1, "kept2"), "kept2", kept2)
    unwatched = time.time() - stopped
    service.start()
    service.wait_cycles()
    service.wait_for(lambda: len(subjects(service, "phantom_job")) == 7)
    service.wait_for(lambda: len(subjects(service, "idle_claim")) == 2)

    cure(rack, kill_shadows, "rack1", "rack2")
    cure(stuck, end_stubborn_job)
    cure(first_claim, release_claim, "kept1")
    cure(reboot, kill_shadows, "rebooted")
    cure(second_claim, release_claim, "kept2")
    service.wait_for(lambda: not service.findings())

    night = cli("report", "--database", service.database, "--since", "1h", "--json").json
    faults = rack, stuck, first_claim, reboot, second_claim
    found = {tuple(each["machines"]): each for each in night["incidents"]}
    assert sorted(tuple(each["machines"]) for each in night["incidents"]) == sorted(
        each.machines for each in faults
    ), night
    for fault in faults:
        least, most = fault.core_hours
        assert 0.9 * least <= found[fault.machines]["core_hours"] <= 1.1 * most, night
        assert found[fault.machines]["ended"]
    assert {"unreachable_daemon", "phantom_job"} <= set(found[rack.machines]["checks"])
    assert found[rack.machines]["job_ids"]
    assert set(found[reboot.machines]["job_ids"]) == jobs["rebooted"]
    assert night["not_watching_seconds"] >= unwatched - 1
