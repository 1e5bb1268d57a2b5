from tests.support.product import findings_of
from tests.support.waiting import wait_for
from tests.support.work import found, graces

AT_ONCE = graces(black_hole=0)


def finished(pool, constraint="true"):
    listed = pool.tool("condor_history", "-constraint", constraint, "-af", "ProcId", on="ap1")
    return len(listed.stdout.split())


def test_a_machine_that_fails_every_job_pages_until_it_is_mended(make_pool):
    pool = make_pool(startds=1, slots=2)
    mend = pool.add_black_hole("hole", slots=2, partitionable=True)
    service = pool.run_daemon(AT_ONCE)
    pool.feed_black_hole("hole")
    wait_for(lambda: finished(pool) == 14)

    result = found(pool, "black_hole", AT_ONCE)

    [finding] = findings_of(result, "black_hole")
    assert finding["subject"] == finding["machine"] == "hole.pool.test"
    assert (finding["severity"], finding["cores"], result.exit_code) == ("critical", 2, 2)
    assert list(finding["evidence"]["outcomes"]) == ["exited with code 127"]
    assert f"jobs of {next(iter(pool.jobs().values()))['Owner']} " in finding["summary"]
    assert findings_of(
        pool.cli("explain", "hole", "--json", "--config", service.config_file), "black_hole"
    )

    capture = pool.new_path("capture")
    assert pool.cli("capture", capture, "--settle", 0).exit_code == 0
    assert findings_of(pool.cli("check", capture, "--json"), "black_hole")

    # It has read the history piece by piece, and counted each job once.
    [standing] = service.wait_for(lambda: findings_of(service, "black_hole"))
    assert 10 <= standing["evidence"]["eaten"] <= 14

    mend()
    pool.run_job(on="hole")
    service.wait_for(lambda: not findings_of(service, "black_hole"))


def test_a_machine_that_holds_every_job_is_found_until_it_is_drained(make_pool):
    pool = make_pool(startds=1, slots=2)
    pool.add_black_hole("hole", slots=2)
    pool.feed_black_hole("hole", on_exit_hold="ExitCode =!= 0")

    [finding] = findings_of(found(pool, "black_hole"), "black_hole")

    assert list(finding["evidence"]["outcomes"]) == ["went on hold with code 3"]
    assert "OnExitHold" in finding["summary"]
    assert finding["cores"] == 2

    pool.tool("condor_drain", "hole.pool.test")
    found(pool, "black_hole", count=0)


def test_short_jobs_and_a_users_own_failures_blame_no_machine(make_pool):
    pool = make_pool(startds=2, slots=3)
    program = pool.script('[ "$1" -lt 2 ] && exec sleep 7200; exit 1')
    # One cluster: two jobs do well on ep1, and the rest are pinned to ep2 and fail.
    pinned = 'TARGET.Machine == "ep$CHOICE(failing, 1, 2).pool.test"'
    pool.submit(
        14,
        executable=program,
        arguments="$(Process)",
        failing="ifThenElse($(Process) < 2, 0, 1)",
        requirements=pinned,
    )
    wait_for(lambda: finished(pool) == 12)
    wait_for(lambda: len(pool.jobs("JobStatus == 2 && time() - JobCurrentStartDate > 16")) == 2)
    pool.wait_until_listed("ep2", lambda ads: max(ad["RecentJobStarts"] for ad in ads) == 12)
    assert not findings_of(pool.check(AT_ONCE), "black_hole")

    for count, options in (36, {"executable": "/bin/false"}), (60, {"arguments": 0}):
        pool.submit(24, **options)
        wait_for(lambda count=count: finished(pool) == count)
        assert not findings_of(pool.check(AT_ONCE), "black_hole")
