import pytest

from tests.support.manual import by_hand
from tests.support.waiting import wait_for

EAGER = "checks.phantom_job.grace = 0\nchecks.ghost_ad.grace = 600"


def test_wrong_clocks_are_found_and_taken_for_nothing_else(make_pool):
    pool = make_pool(startds=1, slots=1)
    for host, skew in {"slow": -900, "fast": 900, "nearly": -30}.items():
        pool.add_startd(host, slots=1, clock_skew=skew)
    pool.run_jobs(4)

    result = pool.check(EAGER)

    assert result.exit_code == 1
    assert {f["check"] for f in result.findings} == {"clock_skew"}
    assert {f["subject"]: f["evidence"]["skew_seconds"] for f in result.findings} == {
        "slow.pool.test": pytest.approx(-900, abs=20),
        "fast.pool.test": pytest.approx(900, abs=20),
    }
    assert all("preemption" in finding["summary"] for finding in result.findings)

    # A pretend host's clock is a file, so its timedatectl is a function that writes that file.
    for finding in result.findings:
        host = finding["machine"].partition(".")[0]
        timedatectl = 'timedatectl() { [ "$*" = "set-ntp true" ] && echo +0 > "$clock"; }'
        clock = pool.daemon(host).directory / "clock"
        pool.shell(f"clock={clock}\n{timedatectl}\n{by_hand('clock_skew')}", on=host)
    assert [f for f in pool.check().findings if f["check"] == "clock_skew"] == []


def test_the_old_time_in_an_ad_that_a_reconfig_sends_is_no_skew(make_pool):
    pool = make_pool(startds=0)
    # The ad that it sends once its clock is put right still carries the wrong time.
    startd = pool.add_startd("ep1", slots=1, clock_skew=-200, deny_read=True)
    startd.set_clock(0)
    pool.reconfigure(startd)
    wait_for(lambda: pool.ads("startd", "DaemonLastReconfigTime > DaemonStartTime + 100"))
    assert pool.ads("startd", "MyCurrentTime - LastHeardFrom < -100")

    assert pool.check().findings == []


def test_a_skew_that_most_machines_share_is_blamed_on_the_collector_once(make_pool):
    pool = make_pool(startds=4, slots=1)
    pool.daemon("cm1").set_clock(300)
    pool.add_startd("equally-fast", slots=1, clock_skew=300)
    for startd in pool.daemons_of("startd"):
        pool.reconfigure(startd)
    wait_for(lambda: len(pool.ads("startd", "LastHeardFrom - MyCurrentTime > 200")) == 4)

    [finding] = pool.check().findings
    assert (finding["check"], finding["subject"]) == ("clock_skew", pool.address())
    assert finding["evidence"]["skew_seconds"] == pytest.approx(300, abs=20)
    assert finding["evidence"]["machines"] == 4


def test_a_skew_that_the_startd_cannot_bear_out_is_only_to_be_verified(make_pool):
    pool = make_pool(startds=1, slots=1)
    pool.add_startd("slow", slots=1, clock_skew=-900, deny_read=True)

    [finding] = pool.check().findings

    assert (finding["check"], finding["confidence"]) == ("clock_skew", "probable")
    commands = [line for line in finding["remedy"].split("\n") if not line.startswith("#")]
    assert commands == ["date -u"]
