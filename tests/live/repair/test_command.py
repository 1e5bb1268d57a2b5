import shlex
import signal
import time

import pytest

from tests.support.jobs import job_id
from tests.support.product import findings_of, subjects
from tests.support.repairing import PausedRepair
from tests.support.waiting import wait_for
from tests.support.work import slot_of


def lose(pool, count):
    lost = pool.run_jobs(count, on="ep1")
    shadows = [pool.shadow_of(job) for job in lost]
    pool.crash_and_restart("ep1", START=False)
    pool.wait_until_disconnected(*lost)
    return lost, shadows


def test_nothing_is_changed_unless_it_is_asked_for(pool):
    lost, shadows = lose(pool, 2)

    no_terminal = pool.cli("repair")
    assert (no_terminal.exit_code, "--yes" in no_terminal.stderr) == (3, True)

    dry = pool.cli("repair", "--dry-run", "--settle", 0)
    assert dry.exit_code == 0
    assert "phantom_job, 2 actions: kill the shadow, which" in dry.stdout
    assert dry.stdout.endswith("2 planned. Nothing was changed.\n")

    too_many = pool.repair("--limit", 1, settle=0)
    assert (too_many.exit_code, too_many.outcomes) == (1, dict.fromkeys(lost, "skipped"))
    assert "more than --limit 1" in too_many.json["actions"][0]["reason"]

    declined = PausedRepair(pool).answer("")
    assert (declined.exit_code, declined.outcomes) == (1, dict.fromkeys(lost, "skipped"))

    ignoring = '[[ignore]]\nmachine = "ep1*"\nreason = "new disks"'
    for config, why in ((ignoring, "new disks"), ("scope.direct = false", "only probable")):
        left = pool.repair("--check", "phantom_job", config=config, settle=0)
        assert (left.exit_code, left.outcomes) == (0, {})
        assert all(why in each["reason"] for each in left.json["left_alone"])
    assert pool.repair("ep2", settle=0).outcomes == {}
    assert pool.repair("--check", "clock_skew").exit_code == 3
    assert all(shadow.is_running() for shadow in shadows)

    agreed = PausedRepair(pool, job_id(min(lost))).answer("y")
    assert (agreed.exit_code, agreed.outcomes) == (0, {min(lost): "cured"})

    pool.crash("cm1")
    assert pool.repair().exit_code == 3


def test_two_repairs_at_once_do_each_thing_once_and_the_history_has_it(pool):
    lost, _ = lose(pool, 3)
    service = pool.run_daemon()
    service.wait_for(lambda: subjects(service, "phantom_job") == lost)
    ids = {finding["id"] for finding in findings_of(service, "phantom_job")}
    repairs = [PausedRepair(pool, "--database", service.database) for _ in range(2)]

    for repair in repairs:
        repair.type("y")
    outcomes = sorted([*repair.result().outcomes.values()] for repair in repairs)

    assert outcomes == [["cured"] * 3, ["skipped"] * 3]
    kept = pool.cli("history", "--database", service.database, "--json").json["repairs"]
    assert sorted((each["id"], each["action"], each["outcome"]) for each in kept) == [
        (each, "kill_shadow", "cured") for each in sorted(ids)
    ]
    assert all(each["who"] and "startd restarted" in each["summary"] for each in kept)
    assert "kill_shadow" in pool.cli("history", "--database", service.database).stdout
    service.wait_for(lambda: not service.findings())


def test_a_command_that_has_no_effect_is_not_called_a_cure_and_a_signal_ends_the_wait(make_pool):
    pool = make_pool(startds=1, slots=1, partitionable=True, settings={"IGNORE_INVALIDATE": True})
    ghost = slot_of(pool, pool.run_job())
    pool.crash_and_restart("ep1", START=False)
    repair = PausedRepair(pool, "--check", "ghost_ad")

    repair.type("y")
    wait_for(lambda: "Ignoring invalidate" in pool.daemon("cm1").log)
    repair.process.send_signal(signal.SIGINT)
    result = repair.result()

    assert (result.exit_code, result.outcomes) == (1, {ghost: "unknown"})
    assert ghost in pool.slots()


def test_a_lacking_permission_is_named_with_its_setting(make_pool):
    pool = make_pool(startds=0)
    pool.add_startd("ep1", slots=1, DENY_ADMINISTRATOR="*")
    slot = slot_of(pool, pool.run_job())
    pool.wipe_queue()

    result = pool.repair("--check", "orphan_job")

    assert (result.exit_code, result.outcomes) == (1, {slot: "failed"})
    assert "ALLOW_ADMINISTRATOR" in result.json["actions"][0]["reason"]


def test_a_reused_shadow_is_found_in_any_log_and_never_guessed(make_pool):
    odd_log = {"SHADOW_DEBUG": "D_PID D_CAT D_FDS", "DEBUG_TIME_FORMAT": '"(%H.%M) "'}
    pool = make_pool(startds=1, slots=1, settings=odd_log)
    first, second = sorted(pool.submit(2))
    pool.wait_until_running({first})
    shadow = pool.shadow_of(first)
    pool.finish(first)
    pool.wait_until_running({second})
    pool.freeze(shadow)
    pool.crash_and_restart("ep1", START=False)
    log = pool.daemon("ap1").directory / "log" / "ShadowLog"

    hidden = log.rename(log.with_name("elsewhere"))
    in_doubt = pool.repair()
    assert (in_doubt.exit_code, in_doubt.outcomes) == (1, {second: "skipped"})
    assert shadow.is_running()

    hidden.rename(log.with_name("ShadowLog.20270104T101500"))
    assert pool.repair().outcomes == {second: "cured"}


def test_local_reads_only_its_schedds_and_the_startds_of_their_jobs(make_pool):
    pool = make_pool(startds=3, slots=1, partitionable=True, schedds=2)
    lost, _ = lose(pool, 1)
    pool.run_job(on="ep2")
    for bystander in ("ap2", "ep3"):
        pool.freeze(bystander)

    # Were either of them asked, this would outlast the test.
    result = pool.repair("--local", config="deadlines = {schedd = 600, startd = 600}")

    assert (result.exit_code, result.outcomes) == (0, dict.fromkeys(lost, "cured"))
    assert result.json["left_alone"] == []


def test_local_still_finds_its_schedd_once_the_last_shadow_has_ended(pool):
    [lost], _ = lose(pool, 1)
    late = PausedRepair(pool, "--local")
    assert pool.repair().outcomes == {lost: "cured"}
    wait_for(lambda: pool.job(lost)["JobStatus"] == 1)

    result = late.answer("y")

    assert (result.exit_code, result.outcomes) == (1, {lost: "skipped"})


def test_check_prints_a_line_that_repairs_the_same_pool(pool):
    lost, _ = lose(pool, 2)

    printed = pool.cli("check", "--pool", pool.address(), config="settle = 1").stdout

    [line] = [line for line in printed.splitlines() if "htcondor-reconciler repair" in line]
    assert shlex.split(line)[2:5] == ["--pool", pool.address(), "--config"]
    assert pool.paste_repair(line).outcomes == dict.fromkeys(lost, "cured")


@pytest.mark.parametrize("busy", [False, True], ids=["empty", "with a healthy job"])
def test_a_black_hole_is_closed_and_no_job_is_evicted(make_pool, busy):
    pool = make_pool(startds=2, slots=1)
    mend = pool.add_black_hole("hole", slots=2)
    if busy:
        broken = mend.__self__
        mend()
        healthy = pool.run_job(on="hole")
        started = pool.job(healthy)["JobCurrentStartDate"]
        broken.touch()
        wait_for(lambda: time.time() > started + 12)
    pool.feed_black_hole("hole")
    wait_for(lambda: subjects(pool.check(), "black_hole"))
    assert pool.repair().outcomes == {}

    assert pool.repair("--check", "black_hole").outcomes == {"hole.pool.test": "cured"}

    waiting = pool.submit_job(on="hole")
    pool.wait_for_negotiation()
    assert pool.job(waiting).get("NumShadowStarts", 0) == 0
    if busy:
        assert pool.processes_of(healthy)
        assert pool.job(healthy)["NumShadowStarts"] == 1


def test_the_services_silences_hold_whatever_the_options_and_however_late(pool):
    lost, shadows = lose(pool, 1)
    root = pool.new_path("root")
    pool.run_daemon(database=root / "var/lib/htcondor-reconciler/reconciler.db")
    pool.env = pool.env | {"HTCONDOR_RECONCILER_ROOT": str(root)}
    asking = PausedRepair(pool)

    assert pool.cli("silence", "ep1", "--for", "1h", "--reason", "new disks").exit_code == 0

    assert asking.answer().outcomes == dict.fromkeys(lost, "skipped")
    spelt_otherwise = pool.daemon("cm1").address
    left = pool.repair("--pool", spelt_otherwise, config="")
    assert left.outcomes == {}
    assert "new disks" in left.json["left_alone"][0]["reason"]
    assert shadows[0].is_running()
