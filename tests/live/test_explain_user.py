import time

from tests.support.jobs import HELD, job_id
from tests.support.waiting import wait_for


def test_groups_a_users_jobs_by_cause(make_pool):
    pool = make_pool(startds=1, slots=2, schedds=2, tokens=True)
    broken = pool.submit_job(executable="/no/such/program", arguments="secret")
    wait_for(lambda: pool.job(broken)["JobStatus"] == HELD)
    pool.add_startd("ep2", 1)
    running = pool.run_job(on="ep2")
    user = pool.job(running)["Owner"]
    waiting = pool.submit(3, on="ep2") | pool.submit(2, on="ep2", request_memory=32)
    too_big = pool.submit(4, request_memory="100000 + $(Process)")
    deferred = pool.submit(2, deferral_time=int(time.time()) + 86_400)
    on_hold = pool.submit(3, hold=True, schedd="ap2")

    account = pool.cli("explain", user, "--json").json
    assert (account["kind"], account["subject"]) == ("user", user)
    assert account["verdict"] == "16 jobs in the queues: 11 idle, 4 held, 1 running."
    expected = [
        (waiting, "idle", "It matches"),
        (too_big, "idle", "No slot could run it even if the pool were empty: `TARGET.Memory"),
        (on_hold, "held", "Held because the job was submitted on hold"),
        (deferred, "idle", "Deferred"),
        ({broken}, "held", "Held because the program could not be started (no such file"),
        ({running}, "running", ""),
    ]
    for cause, (jobs, state, reason) in zip(account["causes"], expected, strict=True):
        assert (cause["jobs"], cause["state"], cause["oldest"]) == (len(jobs), state, min(jobs))
        assert cause["reason"].startswith(reason)
    assert account["causes"][0]["members"] == ["3.0-2", "4.0-1"]
    assert "secret" not in str(account)

    screen = pool.cli("explain", f"{user}@pool.test").stdout
    assert f"4 idle: such as ap1@pool.test#{job_id(min(too_big))} for " in screen

    pool.crash("ap2")
    account = pool.cli("explain", user, "--json").json
    assert account["verdict"].startswith("13 jobs in the queues that could be read")
    assert "ap2" in account["notes"][0]


def test_a_name_is_a_machine_before_it_is_a_user(make_pool):
    pool = make_pool(startds=0, negotiator=False)
    job = pool.submit_job(hold=True)
    user = pool.job(job)["Owner"]
    pool.add_startd(user, 1)

    machine = pool.cli("explain", user, "--json").json
    assert machine["kind"] == "machine"
    assert f"{user} is also a user. For that user's jobs, add --user." in machine["notes"]
    assert pool.cli("explain", "--user", user, "--json").json["causes"][0]["oldest"] == job

    pool.tool("condor_rm", job_id(job))
    wait_for(lambda: not pool.job(job))
    assert "No job in the queues." in pool.cli("explain", "--user", user).stdout
    for stranger in ("alice", '") || true || ("'):
        refusal = pool.cli("explain", "--user", stranger)
        assert (refusal.exit_code, refusal.stdout) == (3, "")
        assert "No schedd knows of a user" in refusal.stderr


def test_jobs_that_all_differ_are_judged_all_the_same(make_pool):
    pool = make_pool(startds=1, slots=1, negotiator=False)
    jobs = pool.submit(40, request_memory="10 + $(Process)")
    pool.submit(2, request_memory=100_000)
    user = pool.job(min(jobs))["Owner"]

    counted, uncounted, too_big = pool.cli("explain", user, "--json").json["causes"]
    assert counted["reason"].startswith("It matches 1 slot, and 1 could take it now")
    assert uncounted["reason"].startswith("It may match some slots, and one is free")
    assert (counted["jobs"] + uncounted["jobs"], too_big["jobs"]) == (40, 2)
