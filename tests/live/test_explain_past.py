import pytest

from tests.support import programs
from tests.support.jobs import HELD, IDLE, job_id
from tests.support.past import Past
from tests.support.unprivileged import unprivileged_cli
from tests.support.waiting import wait_for

EPOCHS = {"JOB_EPOCH_HISTORY": "$(SPOOL)/epoch_history"}
NO_EPOCHS = {"JOB_EPOCH_HISTORY": ""}


def explain(pool, subject, *args):
    result = pool.cli("explain", subject, "--json", *args)
    assert result.exit_code == 0, result
    return result.json


def runs(account):
    return [(run["slot"], run["outcome"]) for run in account["past"]["runs"]]


def move(pool, job, to, *command):
    """Ends the job's run with the command, and lets it start again on that machine."""
    pool.tool("condor_qedit", job_id(job), "Requirements", "false")
    shadow = pool.shadow_of(job)
    pool.tool(*command, job_id(job))
    wait_for(lambda: not shadow.is_running() and pool.job(job)["JobStatus"] in (IDLE, HELD))
    pool.tool("condor_qedit", job_id(job), "Requirements", f'Machine == "{to}.pool.test"')
    pool.tool("condor_release", job_id(job), check=False)
    pool.tool("condor_reschedule")
    pool.wait_until_running({job})


def test_tells_each_run_of_a_job_and_how_it_ended(make_pool):
    # From 23.10 that is the default.
    settings = EPOCHS if programs.htcondor_version() < (23, 10) else {}
    pool = make_pool(startds=3, slots=1, tokens=True, settings=settings | {"SCHEDD_INTERVAL": 2})
    transfers = {"should_transfer_files": "YES", "transfer_input_files": pool.script("true")}
    job = pool.run_job(on="ep1", **transfers)
    move(pool, job, "ep2", "condor_vacate_job")
    move(pool, job, "ep3", "condor_hold", "-reason", "wrong \x1b[2J input")

    before = [("slot1@ep1.pool.test", "evicted"), ("slot1@ep2.pool.test", "held")]
    account = explain(pool, job_id(job))
    assert runs(account) == [*before, ("slot1@ep3.pool.test", "running")]
    assert "wrong" in account["past"]["runs"][1]["reason"]
    assert (account["past"]["holds"], account["past"]["ended"]) == (1, None)

    pool.finish(job)
    wait_for(lambda: not pool.job(job))
    pool.stop("ep3")
    account = explain(pool, job_id(job))
    assert account["verdict"] == "It has left the queue, and ended with signal 15 (SIGTERM)."
    assert runs(account) == [*before, ("slot1@ep3.pool.test", "exited")]
    assert (account["subject"], account["past"]["exit_signal"], account["notes"]) == (job, 15, [])
    screen = pool.cli("explain", job).stdout
    assert "Started 3 times" in screen
    assert "\x1b" not in screen


def test_tells_what_it_can_without_a_record_of_each_run(make_pool):
    pool = make_pool(slots=1, schedds=2, tokens=True, settings=NO_EPOCHS | {"SCHEDD_INTERVAL": 2})
    failed = pool.submit_job(universe="local", executable=pool.script("exit 3"))
    namesake = pool.submit_job(schedd="ap2", hold=True)
    pool.tool("condor_rm", job_id(namesake), on="ap2")
    job = pool.run_job(on="ep1")
    move(pool, job, "ep2", "condor_vacate_job")
    assert runs(explain(pool, job)) == [
        ("slot1@ep1.pool.test", "unknown"),
        ("slot1@ep2.pool.test", "running"),
    ]
    pool.tool("condor_rm", job_id(job))
    wait_for(lambda: not (pool.job(job) or pool.job(failed) or pool.job(namesake)))
    pool.stop("ep2")

    account = explain(pool, job_id(job))
    assert account["verdict"].startswith("It was removed: via condor_rm")
    assert runs(account) == [("slot1@ep2.pool.test", "removed")]
    assert account["notes"][0].startswith("Not listed: 1 start")

    refusal = pool.cli("explain", "1.0")
    assert refusal.exit_code == 3
    assert failed in refusal.stderr
    assert namesake in refusal.stderr
    account = explain(pool, "ap1#1")
    assert (account["past"]["exit_code"], runs(account)) == (3, [(None, "exited")])
    assert explain(pool, namesake)["past"]["runs"] == []
    assert pool.cli("explain", f"{failed}0").exit_code == 3


def test_tells_a_machines_incidents_also_once_it_has_gone(make_pool, tmp_path):
    pool = make_pool(startds=1, slots=1, negotiator=False, domain="example.org")
    (folder := tmp_path / "var/lib/htcondor-reconciler").mkdir(parents=True)
    past = Past(folder / "reconciler.db")
    for host in "ep1", "gone", "twin.east", "twin.west":
        past.fault("stuck_slot", host, 1, 6, cores=6)
    past.fault("clock_skew", "ep1", 18, 19)
    past.watch(0, 20)
    database = "--database", past.path

    account = explain(pool, "ep1", *database)
    assert account["verdict"] == "The views agree."
    assert [each["checks"] for each in account["incidents"]] == [["clock_skew"], ["stuck_slot"]]
    gone = explain(pool, "GONE", *database)
    assert gone["subject"] == "gone.example.org"
    assert gone["verdict"].startswith("It is not in the pool")
    assert [each["core_hours"] for each in gone["incidents"]] == [pytest.approx(0.45)]
    assert "core-hours here" in pool.cli("explain", "gone", *database).stdout

    refusals = {"twin": "ambiguous", "never": "no incident", "slot9@ep1": "no slot or machine"}
    for typed, said in refusals.items():
        refusal = pool.cli("explain", typed, *database)
        assert (refusal.exit_code, said in refusal.stderr) == (3, True), refusal

    env = pool.env | {"HTCONDOR_RECONCILER_ROOT": str(tmp_path), "XDG_STATE_HOME": str(tmp_path)}
    assert len(unprivileged_cli("explain", "ep1", "--json", env=env).json["incidents"]) == 2
    past.path.chmod(0)
    for root in tmp_path, tmp_path / "with no service":
        there = env | {"HTCONDOR_RECONCILER_ROOT": str(root)}
        account = unprivileged_cli("explain", "ep1", "--json", env=there).json
        assert (account["verdict"], account["incidents"]) == ("The views agree.", None)
        assert account["notes"][-1].startswith("Its past incidents are not shown.")
