"""A job that a limit holds back is not starved, and `explain` names the limit."""

import time

from tests.support import programs
from tests.support.jobs import job_id
from tests.support.product import subjects
from tests.support.waiting import wait_for
from tests.support.work import COUNTS_OFTEN

AT_ONCE = "[checks.starved_job]\ngrace = 0\n[checks.unmatchable_job]\ngrace = 0\n"


def verdict(pool, job):
    return pool.cli("explain", job, "--json").json["verdict"]


def test_the_negotiators_limits(make_pool, tmp_path):
    groups = {"GROUP_NAMES": "physics", "GROUP_QUOTA_physics": 1, "LICENCE_LIMIT": 1}
    pool = make_pool(startds=1, slots=4, partitionable=True, settings=groups | COUNTS_OFTEN)
    user = pool.job(pool.run_job(concurrency_limits="licence"))["User"]
    pool.run_job(accounting_group="physics")
    pool.tool("condor_userprio", "-setceil", user, 1)
    at_ceiling = pool.submit_job()
    at_quota = pool.submit_job(accounting_group="physics")
    unlicensed = pool.submit_job(concurrency_limits="licence", accounting_group="guests")
    wait_for(lambda: "concurrency" in pool.job(unlicensed).get("LastRejMatchReason", ""))
    pool.wait_for_negotiation()

    result = pool.check(AT_ONCE, settle=0)

    assert (result.findings, result.json["unjudged"]) == ([], {})
    assert f"{user} uses 1 of a ceiling of 1" in verdict(pool, at_ceiling)
    assert "group physics uses 1 of a quota of 1" in verdict(pool, at_quota)
    assert "concurrency limit licence reached" in verdict(pool, unlicensed)

    assert pool.cli("capture", tmp_path / "capture", "--settle", 0, config=AT_ONCE).exit_code == 0
    replayed = pool.cli("check", tmp_path / "capture", "--json", config=AT_ONCE)
    assert (replayed.findings, replayed.json["unjudged"]) == ([], {})


def test_the_schedds_limits(make_pool):
    vanilla = 'JOB.Team =!= "red" && (OWNER.JobsRunning < 1 || SLOT.Machine != "ep1.pool.test")'
    pool = make_pool(startds=1, slots=3, settings={"MAX_RUNNING_SCHEDULER_JOBS_PER_OWNER": 1})
    pool.add_schedd(
        "picky", START_VANILLA_UNIVERSE=vanilla, START_LOCAL_UNIVERSE="TotalLocalJobsRunning < 0"
    )
    pool.add_schedd("capped", MAX_JOBS_RUNNING=0)
    pool.add_schedd("curbed", CURB_MATCHMAKING=True)
    pool.run_job(schedd="picky")
    dag = pool.submit_job(universe="scheduler")
    wait_for(lambda: pool.job(dag)["JobStatus"] == 2)
    cooling = {"JobCoolDownExpiration": int(time.time()) + 3600}
    limits = {
        pool.submit_job(schedd="picky"): "START_VANILLA_UNIVERSE = JOB.Team",
        pool.submit_job(schedd="picky", universe="local"): "`TotalLocalJobsRunning < 0` is not met",
        pool.submit_job(schedd="capped"): "MAX_JOBS_RUNNING is 0",
        pool.submit_job(schedd="curbed"): "CURB_MATCHMAKING = true",
        pool.submit_job(attributes=cooling): "cooling down for another",
        pool.submit_job(universe="scheduler"): "MAX_RUNNING_SCHEDULER_JOBS_PER_OWNER is 1",
    }
    pool.wait_for_negotiation()

    result = pool.check(AT_ONCE, settle=0)

    assert (result.findings, result.json["unjudged"]) == ([], {})
    for job, limit in limits.items():
        assert pool.job(job)["JobStatus"] == 1
        assert limit in verdict(pool, job)


def test_a_users_max_jobs_running_counts_where_the_schedd_has_one(make_pool):
    pool = make_pool(startds=1, slots=2)
    user = pool.job(pool.run_job())["User"]
    pool.tool("condor_qusers", "-edit", user, "MaxJobsRunning=1")
    second = pool.submit_job()
    pool.wait_for_negotiation()

    if programs.htcondor_version() < (25, 4):
        pool.wait_until_running({second})
        pool.submit_job()
        assert "waiting its turn" in verdict(pool, "3.0")
    else:
        assert "runs 1 job, and has a MaxJobsRunning of 1" in verdict(pool, second)
    assert not subjects(pool.check(AT_ONCE, settle=0), "starved_job")


def test_a_job_waits_its_turn_only_if_everything_was_tried(make_pool):
    pool = make_pool(startds=1, slots=1, settings={"LICENCE_LIMIT": 5})
    pool.add_startd("desktop", 1, START="KeyboardIdle > 1000000000")
    pool.add_startd("draining", 1)
    pool.tool("condor_drain", pool.daemon("draining").address)
    pool.wait_until_listed("draining", lambda ads: ads[0]["State"] == "Drained")
    pool.run_job(on="ep1")
    next_in_line = pool.submit_job(on="ep1", concurrency_limits="licence")
    grid = {"universe": "grid", "grid_resource": f"condor ap9@pool.test {pool.address()}"}
    others = {
        pool.submit_job(on="desktop"): "`KeyboardIdle > 1000000000` is not met at present",
        pool.submit_job(on="draining"): "the slots that could run it are draining",
        pool.submit_job(on="ep1", requirements="SubmitterUserPrio < 0"): "could not be tried",
        pool.submit_job(universe="java", arguments="Main"): "no slot defines HasJava",
        pool.submit_job(container_image="/nonexistent/", transfer_container=False): "HasS",
        pool.submit_job(**grid, attributes={"Managed": '"ScheddDone"'}): "it is a grid job",
    }
    wait_for(lambda: pool.job(next_in_line).get("LastRejMatchReason"))
    pool.wait_for_negotiation()

    assert verdict(pool, next_in_line).startswith("It matches, waiting its turn")
    for job, reason in others.items():
        said = verdict(pool, job)
        assert (reason in said, "its turn" in said) == (True, False), said

    pool.freeze("negotiator")
    said = verdict(pool, job_id(next_in_line))
    assert "Not tried: the negotiator's constraints" in said
    assert "its turn" not in said
