"""Records the capture that `demo` replays, from a real pool: `make demo-recording`."""

import shutil
import tempfile
import time
from pathlib import Path

from reconciler.checks import black_hole
from reconciler.cli.demo import RECORDING
from tests.support.pool import Pool
from tests.support.product import cli
from tests.support.waiting import wait_for

SHOWN = [
    ("black_hole", "critical"),
    ("clock_skew", "warning"),
    *[("ghost_ad", "warning")] * 2,
    ("held_job", "notice"),
    ("lost_capacity", "critical"),
    *[("phantom_job", "warning")] * 2,
    ("stale_ad", "warning"),
    ("unmatchable_job", "notice"),
]
# One account may submit for any owner, and no step of the collector's clock sweeps out its ads.
SETTINGS = {"QUEUE_ALL_USERS_TRUSTED": True, "CLASSAD_LIFETIME": 3600}
DARK_FOR = 1200
# The negotiator would go on matching jobs to the dead machines' ads.
NOT_THE_RACK = 'regexp("^ep", TARGET.Machine)'


def jobs_of(owner, **attributes):
    """Returns submit options that put no path into the jobs' ads."""
    return {"executable": "simulate", "attributes": {"Owner": f'"{owner}"'} | attributes}


def darken_rack(pool):
    """A single look takes a machine for dark by the age of its ad, so the rack dies in the past."""
    pool.daemon("cm1").set_clock(-DARK_FOR)
    for host in ("rack1", "rack2"):
        pool.add_startd(host, 6, partitionable=True, clock_skew=-DARK_FOR)
        pool.crash(host)
    pool.daemon("cm1").set_clock(0)


def make_faults(pool):
    pool.script('[ "$1" = fail ] && exit 1\nexec sleep 7200').rename(
        pool.work_directory / "simulate"
    )
    darken_rack(pool)
    for host in ("ep1", "ep2", "ep3", "ep4", "ep5"):
        pool.add_startd(host, 2)
    pool.add_startd("ep6", 2, relay=True)
    pool.add_startd("ep7", 2, clock_skew=-900)

    # condor_submit dates a job, and this one must be past the default grace.
    dated = jobs_of("carol", EnteredCurrentStatus=int(time.time()) - 2400)
    pool.submit(requirements="TARGET.HasWindowsRunAsOwner", request_memory=512, **dated)

    failing = {"arguments": "fail", "on_exit_hold": "ExitCode != 0", "requirements": NOT_THE_RACK}
    held = pool.submit(60, **failing, **jobs_of("bob"))
    wait_for(lambda: pool.jobs("JobStatus == 5").keys() == held, timeout=300)

    alice = jobs_of("alice")
    pool.add_black_hole("ep8", slots=2)
    first, _ = sorted(pool.run_jobs(2, on="ep6", **alice))
    pool.run_jobs(2, on="ep1", **alice)
    pool.crash_and_restart("ep1")
    pool.feed_black_hole("ep8", requirements=NOT_THE_RACK, **alice)
    pages_at = time.monotonic() + black_hole.CHECK.grace
    wait_for(lambda: len(pool.jobs("JobStatus == 1")) == 1 and len(pool.jobs()) == 60 + 16 + 1)

    # The next job takes over the claim of the first, and the collector never hears of it.
    pool.swallow_updates("ep6")
    following = pool.submit_job(on="ep6", **alice)
    pool.finish(first)
    wait_for(lambda: following in {ad.get("GlobalJobId") for ad in pool.direct("ep6").values()})
    wait_for(lambda: time.monotonic() > pages_at)
    pool.wait_for_negotiation()


def main():
    with Pool(startds=0, settings=SETTINGS) as pool, tempfile.TemporaryDirectory() as draft:
        make_faults(pool)
        made = pool.cli("capture", draft)
        assert made.exit_code == 0, made
        result = cli("check", draft, "--json")
        summaries = [finding["summary"] for finding in result.findings]
        assert sorted((f["check"], f["severity"]) for f in result.findings) == SHOWN, summaries
        assert (result.seen["running_jobs"], result.seen["slots"]) == (16, 18), result
        RECORDING.mkdir(exist_ok=True)
        for path in Path(draft).iterdir():
            shutil.copyfile(path, RECORDING / path.name)
    print(f"Recorded {RECORDING}")


if __name__ == "__main__":
    main()
