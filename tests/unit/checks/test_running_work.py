"""States that real daemons take minutes or hours to reach, or that 23.9 does not have."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest
from msgspec import structs, to_builtins

from reconciler.checks import (
    duplicate_run,
    idle_claim,
    orphan_job,
    restart_loop,
    stuck_job,
    stuck_slot,
)
from reconciler.checks.common.interrupted_jobs import INTERRUPTED, InterruptedJob
from reconciler.model.action import KillShadow
from reconciler.model.ads import Job, JobStatus, Slot
from reconciler.model.finding import Finding
from reconciler.model.memory import KnownDaemon, Memory, OpenFinding, Watch
from reconciler.model.signals import StartdSignals
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Source, State
from reconciler.model.views import ScheddView, StartdView
from tests.support import snapshots

NOW = 1_800_000_000
HOUR = 3600
ID = "ap#1.0#1"
SCHEDD = Source("schedd", "ap")


def slot(name="slot1@ep", seconds=HOUR, **changes):
    """Busy with the job for this long."""
    since = NOW - seconds
    busy = Slot(name, "Claimed", "Busy", ID, name, since, NOW, processes=1, entered_state=since)
    return structs.replace(busy, **{"memory_in_use": 100} | changes)


def job(seconds=HOUR, **changes):
    """Executing on the slot for this long."""
    since = NOW - seconds
    dates = ("shadow_started", "entered_status", "started", "executing_since")
    running = Job(ID, JobStatus.RUNNING, "slot1@ep", "slot1@ep", 1, **dict.fromkeys(dates, since))
    return structs.replace(running, **{"universe": 5} | changes)


def pool(*ads):
    """Its startds have counted processes before."""
    answered = {"state": State.OK, "clock": NOW, "address": "<127.0.0.1:1>"}
    jobs = {ad.id: ad for ad in ads if isinstance(ad, Job)}
    slots = {}
    for ad in ads:
        if isinstance(ad, Slot):
            slots.setdefault(ad.machine, []).append(ad)
    counts = StartdSignals(counts_outside_cgroup=True)
    known = KnownDaemon(address=answered["address"], last_seen=0, signals=counts)
    return Snapshot(
        memory=Memory(daemons={Source("startd", name): known for name in slots}),
        replies={INTERRUPTED: {SCHEDD: [ad for ad in ads if isinstance(ad, InterruptedJob)]}},
        schedds={"ap": ScheddView(source=SCHEDD, jobs=jobs, **answered)},
        startds={
            name: StartdView(source=Source("startd", name), slots=own, detailed=True, **answered)
            for name, own in slots.items()
        },
    )


def suspicions(check, snapshot):
    return list(check.CHECK.suspect(snapshot, check.CHECK.grace or 0))


def kills_shadow(suspicion):
    return any(isinstance(action, KillShadow) for action in suspicion.describe().actions)


def waits(check, *ads):
    """With the default grace: [] for no suspicion, [0] for a finding, [900] for a watch."""
    return [each.wait for each in suspicions(check, pool(*ads))]


@pytest.mark.parametrize(
    ("ads", "expected"),
    [
        ([slot(seconds=5, processes=0)], [0]),
        ([slot(processes=0)], [900]),
        ([slot(activity="Cleaning")], []),
        ([slot(seconds=5, state="Preempting", activity="Vacating")], [0]),
        ([slot(seconds=5, state="Preempting", activity="Vacating", processes=0)], []),
        ([slot(), job(899, status=JobStatus.HELD)], []),
        ([slot(), job(900, status=JobStatus.HELD)], [0]),
        ([slot(max_vacate_time=HOUR), job(HOUR, status=JobStatus.REMOVED)], []),
        ([slot(), job(5, status=JobStatus.IDLE)], [0]),
        ([slot(), job(5, status=JobStatus.IDLE, last_status=JobStatus.HELD)], []),
        ([slot(), job(slot="slot1@other", claim="new")], [0]),
        ([slot(job="unread#1.0#1")], []),
        ([slot(claimed_by="another")], []),
    ],
)
def test_orphan_job(ads, expected):
    assert waits(orphan_job, *ads) == expected


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        ({}, [0]),
        ({"activity": "Suspended"}, [0]),
        ({"processes": 0}, []),
        # It may have ended before its starter's first report.
        ({"processes": 0, "seconds": 10}, []),
        ({"activity": "Cleaning"}, []),
        ({"job_number": "7.0"}, []),
        ({"claimed_by": "another"}, []),
    ],
)
def test_duplicate_run(other, expected):
    ads = job(), slot(), slot("slot1@other", **other)

    assert waits(duplicate_run, *ads) == expected
    assert waits(orphan_job, *ads) == []


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"seconds": 900}, [0]),
        ({"seconds": 899}, []),
        ({"reserved": True}, []),
        ({"holds_data": True}, []),
        ({"partitionable": True}, []),
        ({"user": "DedicatedScheduler@ap"}, []),
    ],
)
def test_idle_claim(changes, expected):
    assert waits(idle_claim, slot(activity="Idle", job="", **changes)) == expected


@pytest.mark.parametrize(("claim_in_copy", "suspected"), [("this", 0), ("an earlier one", 1)])
def test_a_collectors_copy_marks_only_its_own_claim_as_reserved(claim_in_copy, suspected):
    own = snapshots.slot(state="Claimed", claim="this")
    copy = snapshots.slot(state="Claimed", claim=claim_in_copy, reserved=True)

    found = snapshots.suspicions(idle_claim, snapshots.startd(own), snapshots.collector(copy))

    assert len(found) == suspected


@pytest.mark.parametrize(
    ("ads", "expected"),
    [
        ([slot(seconds=900, activity="Cleaning")], [0]),
        ([slot(seconds=899, activity="Cleaning")], []),
        ([slot(seconds=30 * 24 * HOUR, activity="Retiring")], []),
        ([slot(processes=0), job()], [900]),
        ([slot(processes=0), job(transferring_output=True)], []),
        ([slot(processes=0), job(in_docker=True)], []),
        ([slot(processes=0, memory_in_use=0), job()], [0]),
        # An hour of input transfer, and the first report is not yet due.
        ([slot(processes=0, memory_in_use=0), job(executing_since=NOW - 5)], []),
        ([slot(state="Matched", activity="Idle", partitionable=True, job_starts=9)], []),
        ([slot(state="Matched", activity="Idle", partitionable=True)], [0]),
        ([slot(seconds=5, state="Unclaimed", activity="Idle", seconds_matched=HOUR)], [0]),
        ([slot(state="Unclaimed", activity="Idle", seconds_matched=HOUR)], []),
        # Other slots of its startd run jobs.
        (
            [slot(seconds=5, state="Matched", activity="Idle", seconds_matched=900, job_starts=9)],
            [0],
        ),
        (
            [
                slot(
                    seconds=5, state="Matched", activity="Idle", seconds_matched=900, seconds_busy=9
                )
            ],
            [24 * HOUR],
        ),
    ],
)
def test_stuck_slot(ads, expected):
    assert waits(stuck_slot, *ads) == expected


@pytest.mark.parametrize(("seconds", "kills"), [(600, False), (900, True)])
def test_a_size_from_an_earlier_run_does_not_show_that_a_job_has_ended(seconds, kills):
    [suspicion] = suspicions(stuck_slot, pool(slot(processes=0), job(seconds, shadow_starts=2)))

    assert (kills_shadow(suspicion)) == kills


@pytest.mark.parametrize(
    ("queue", "expected"),
    [
        ([job()], [("no process", "schedd", True)]),
        ([], [("winding down", "startd", False)]),
        ([job(claim="another")], [("winding down", "startd", False)]),
        ([job(seconds=5)], [("winding down", "startd", False)]),
        ([job(disconnected_at=NOW - 1000)], []),
        ([job(termination_pending=True)], []),
    ],
)
def test_a_slot_that_stays_cleaning_is_blamed_on_whoever_holds_it_up(queue, expected):
    cleaning = slot(seconds=900, activity="Cleaning", processes=0)

    assert [
        (each.fingerprint[0], each.blame.kind, kills_shadow(each))
        for each in suspicions(stuck_slot, pool(cleaning, *queue))
    ] == expected


def test_a_job_that_ended_while_its_shadow_reconnects_is_left_to_finish():
    assert waits(stuck_slot, slot(processes=0), job()) == [900]
    assert waits(stuck_slot, slot(processes=0), job(disconnected_at=NOW - 1000)) == []


def test_a_job_between_two_looks_restarts_the_watch_of_matches_and_ends_their_finding():
    def seen(memory, seconds_busy):
        matched = slot(seconds=5, state="Matched", activity="Idle", seconds_busy=seconds_busy)
        return suspicions(stuck_slot, replace(pool(matched), memory=memory))

    key, nobody = ("stuck_slot", "slot1@ep"), frozenset()
    watching = Memory(watches={key: Watch(signature="", since=0, must_read=nobody)})
    [before], [after] = seen(watching, 10), seen(watching, 11)
    assert before.fingerprint != after.fingerprint
    assert before.wait == 900

    finding = Finding(
        summary="",
        remedy="",
        machine=None,
        schedd=None,
        evidence=before.describe().evidence,
        **dict(zip(("check", "key"), key, strict=True)),
        subject=before.subject,
        severity="warning",
        confidence="confirmed",
        since=datetime.now(UTC),
        began=datetime.now(UTC),
        blame=before.blame,
    )
    standing = OpenFinding(
        finding=finding, signature="", listed_by=SCHEDD, entry="", must_read=nobody, verified=0
    )
    assert seen(Memory(findings={key: standing}), 10)
    assert not seen(Memory(findings={key: standing}), 11)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, []),
        ({"executing_since": 0}, [0]),
        ({"executing_since": 0, "seconds": 5 * HOUR}, []),
        ({"executing_since": NOW - 99 * HOUR}, [0]),
        ({"executing_since": 0, "deferred_until": NOW - HOUR}, []),
        ({"executing_since": 0, "disconnected_at": NOW}, []),
        ({"transferring_output": True, "output_since": NOW - 6 * HOUR}, [0]),
        ({"transferring_output": True, "output_since": NOW - 60}, []),
        ({"transferring_output": True, "output_since": NOW - 99 * HOUR}, []),
        ({"status": JobStatus.TRANSFERRING_OUTPUT}, [0]),
    ],
)
def test_stuck_job(changes, expected):
    assert waits(stuck_job, slot(), job(**{"seconds": 7 * HOUR} | changes)) == expected


def looping(**changes):
    failing = {"shadow_starts": 10, "executing_since": 0, "last_slot": "slot2@ep"}
    return InterruptedJob(**structs.asdict(job(2, server_time=NOW)) | failing | changes)


ANNOUNCED = {"executions": 10, "executing_since": NOW - 2, "last_vacated": NOW - 5}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, [0]),
        ({"shadow_starts": 9}, []),
        ({"holds": 10}, []),
        (ANNOUNCED, [0]),
        (ANNOUNCED | {"executions": 0}, []),
        (ANNOUNCED | {"memory_in_use": 100}, []),
        (ANNOUNCED | {"seconds_on_slots": 10 * HOUR}, []),
        (ANNOUNCED | {"started": NOW - 99, "executing_since": NOW - 99}, []),
    ],
)
def test_restart_loop(changes, expected):
    assert waits(restart_loop, looping(**changes)) == expected


def test_a_job_whose_ad_cannot_be_parsed_is_in_no_restart_loop():
    assert waits(restart_loop, InterruptedJob(ID, JobStatus.IDLE, withheld=True)) == []


@pytest.mark.parametrize(
    ("ads", "blamed"),
    [
        ([looping(), slot(state="Unclaimed", job="")], "ep"),
        # Nothing is known of that machine, whose name the job's owner may have written.
        ([looping()], "ap"),
        ([looping(last_slot="slot1@other")], "ap"),
        ([looping(), slot("slot3@ep", job="ap#2.0#1")], "ap"),
    ],
)
def test_a_machine_is_blamed_only_if_the_failures_share_it_and_nothing_runs_there(ads, blamed):
    assert [each.blame.name for each in suspicions(restart_loop, pool(*ads))] == [blamed]


def test_a_job_that_has_failed_on_another_machine_before_blames_none():
    here = [looping(), slot(state="Unclaimed", job="")]
    earlier = restart_loop.CHECK.remember(pool(looping(last_slot="slot1@other")))
    after_a_restart = Memory(states={"restart_loop": to_builtins(earlier)})

    [found] = suspicions(restart_loop, replace(pool(*here), memory=after_a_restart))

    assert found.blame == SCHEDD


def test_a_vanilla_job_that_wants_parallel_scheduling_is_no_duplicate_run():
    nodes = slot(), slot("slot1@other")
    assert waits(duplicate_run, job(), *nodes) == [0]
    assert waits(duplicate_run, job(wants_parallel=True), *nodes) == []


@pytest.mark.parametrize("as_the_schedd_has_it", [{"slot": "ep.example.org"}, {"claim": ""}])
def test_the_schedds_own_run_is_never_the_one_to_vacate(as_the_schedd_has_it):
    views = pool(job(**as_the_schedd_has_it), slot(), slot("slot1@other"))

    [found] = duplicate_run.suspect(views, 0)

    assert [cure.slot for cure in found.describe().actions] == ["slot1@other"]
