"""Jobs that are Suspended with nothing behind them, never leave the queue, or use no CPU."""

import msgspec
import pytest

from reconciler.checks import stuck_job
from reconciler.checks.common import queue_survey
from reconciler.checks.common.queue_survey import QUERY, SurveyedJob, Surveys
from reconciler.model.ads import DaemonAd
from reconciler.model.memory import Memory
from tests.support import snapshots
from tests.support.dumps import NOW, Expr, job, slot, text_of
from tests.support.product import cli, findings_of

HOUR = 3600
DAY = 24 * HOUR


@pytest.fixture
def stuck(tmp_path):
    """Returns the findings for a saved queue, by the number of their subject's cluster."""

    def run(jobs):
        on_slots = [each for each in jobs if "RemoteHost" in each]
        slots = [slot(each["RemoteHost"], each) for each in on_slots] or [slot()]
        for name, ads in {"jobs": jobs, "slots": slots}.items():
            (tmp_path / name).write_text(text_of(ads, "long"))
        result = cli("check", "--json", "--jobs", tmp_path / "jobs", "--slots", tmp_path / "slots")
        assert result.json["failed_checks"] == {}
        found = findings_of(result, "stuck_job")
        return {int(each["subject"].split("#")[1].partition(".")[0]): each for each in found}

    return run


def brief(found):
    return {
        number: (each["evidence"]["stuck"], each["severity"], each["evidence"].get("jobs"))
        for number, each in found.items()
    }


def finished(number, age=7 * HOUR, **attributes):
    ended = {"JobStatus": 4, "CompletionDate": NOW - age, "JobFinishedHookDone": NOW - age}
    return job(number, None, age, **ended | {"LeaveJobInQueue": True} | attributes)


def sleeping(number, machine="ep1", proc=0, age=7 * HOUR, **attributes):
    usual = {
        "GlobalJobId": f"ap1#{number}.{proc}#1",
        "ProcId": proc,
        "RemoteUserCpu": 2.0,
        "RemoteSysCpu": 0.0,
        "ResidentSetSize": 1500,
        "StatsLifetimeStarter": age - 300,
    }
    return job(number, f"slot{number}{proc}@{machine}", age, **usual | attributes)


def test_a_suspended_job_is_stuck_only_with_no_run_behind_it(stuck):
    jobs = [
        job(1, None, 7 * HOUR, JobStatus=7),
        job(2, None, HOUR, JobStatus=7),
        job(3, age=7 * HOUR, JobStatus=7),
        job(4, None, 7 * HOUR, JobStatus=7, JobUniverse=9),
        job(5, None, 7 * HOUR, JobStatus=7, JobUniverse=12),
    ]
    assert brief(stuck(jobs)) == {1: ("suspended", "warning", None)}


def test_finished_jobs_that_never_leave_are_grouped_by_owner(stuck):
    found = stuck(
        [
            *(finished(number) for number in range(1, 201)),
            finished(201, age=HOUR),
            finished(301, Owner="bob", LeaveJobInQueue=Expr("JobStatus == 4")),
            finished(302, Owner="spooled long ago", age=11 * DAY, StageInFinish=1),
            finished(303, Owner="routed", LeaveJobInQueue=False, Managed="External"),
            finished(401, Owner="spooled", age=9 * DAY, StageInFinish=1),
            finished(
                402, Owner="for a day", LeaveJobInQueue=Expr(f"time() - CompletionDate < {DAY}")
            ),
            finished(403, Owner="about to leave", LeaveJobInQueue=False),
        ]
    )
    assert brief(found) == {
        1: ("kept", "notice", 200),
        301: ("kept", "notice", 1),
        302: ("kept", "notice", 1),
        303: ("completed", "warning", 1),
    }
    assert found[301]["owner"] == "bob"


def test_no_cpu_counts_only_where_a_starter_has_measured_it_for_long(stuck):
    look_alikes = [
        {"RemoteUserCpu": 100.0},
        {"RemoteUserCpu": None},
        {"ResidentSetSize": None},
        {"StatsLifetimeStarter": 8},
        {"InteractiveJob": True},
        {"JobUniverse": 7},
        {"JobStatus": 7},
        {"WantDocker": True, "RemoteUserCpu": 0.0},
        {"JobDisconnectedDate": NOW - 60},
        {"age": 60, "StatsLifetimeStarter": DAY},
    ]
    jobs = [sleeping(n, Owner=f"user{n}", **each) for n, each in enumerate(look_alikes, 2)]
    assert brief(stuck([sleeping(1), *jobs])) == {1: ("no CPU", "notice", 1)}


THREE = [sleeping(1, proc=proc) for proc in range(3)]
BUSY = {"RemoteUserCpu": 20_000.0}


@pytest.mark.parametrize(
    ("others", "severity"),
    [
        ([], "notice"),
        ([sleeping(1, "ep2", 3)], "notice"),
        ([sleeping(1, "ep2", 3, age=600, ResidentSetSize=None)], "notice"),
        ([sleeping(2, "ep2", **BUSY)], "notice"),
        ([sleeping(1, "ep2", 3, **BUSY)], "warning"),
        ([sleeping(2, Owner="bob")], "warning"),
        ([sleeping(2, Owner="bob"), *(sleeping(3, proc=n, **BUSY) for n in range(5))], "notice"),
    ],
)
def test_a_machine_is_at_fault_if_its_jobs_stop_and_no_one_owner_explains_it(
    stuck, others, severity
):
    found = stuck([*THREE, *others])[1]
    blamed = ("ep1", "ep1") if severity == "warning" else (None, "ap1")
    assert (found["severity"], found["machine"], found["daemon"]) == (severity, *blamed)
    assert found["cores"] == (found["evidence"]["jobs"] if severity == "warning" else 0)


def test_a_job_that_worked_and_then_stopped_is_found_by_comparing_scans():
    queue, memory = snapshots.schedd(snapshots.job(running_for=30 * HOUR)), Memory()

    def scan(hours, cpu):
        nonlocal memory
        ad = SurveyedJob(
            snapshots.JOB,
            status=2,
            server_time=snapshots.NOW,
            shadow_started=snapshots.ago(30 * HOUR),
            user_cpu=cpu,
            measured_after=hours * HOUR,
        )
        given = {"memory": memory, "replies": {QUERY: {queue.source: [ad]}}}
        state = stuck_job.CHECK.remember(snapshots.snapshot(queue, **given))
        # As if it were restarted after every cycle.
        memory = Memory(states={"stuck_job": msgspec.json.decode(msgspec.json.encode(state))})
        return [
            each.describe().age // HOUR for each in snapshots.suspicions(stuck_job, queue, **given)
        ]

    assert [scan(hours, 3000) for hours in (1, 6, 7, 8)] == [[], [], [6], [7]]
    assert len(snapshots.suspicions(stuck_job, queue, memory=memory)) == 1
    next_run = snapshots.schedd(snapshots.job(running_for=60))
    assert snapshots.suspicions(stuck_job, next_run, memory=memory) == []
    assert scan(9, 3001) == []


@pytest.mark.parametrize(
    ("queued", "waited", "is_due"),
    [(3000, 60, True), (300_000, 899, False), (300_000, 900, True)],
)
def test_a_large_queue_is_scanned_rarely(queued, waited, is_due):
    listed = snapshots.collector(schedds={"ap1": DaemonAd("ap1", queued_jobs=queued)})
    pool = snapshots.snapshot(listed, snapshots.schedd(), began=waited)
    assert bool(queue_survey.due(pool, Surveys({"ap1": queue_survey.Survey(0)}))) == is_due
