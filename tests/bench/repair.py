"""Times `repair` on real shadows and claims. docs/performance.md has the method."""

import time
from statistics import median

from tests.support.pool import Pool
from tests.support.waiting import wait_for

STARTDS, SLOTS, ORPHANS = 4, 100, 50


def timed(pool, expected, *args):
    started = time.monotonic()
    result = pool.cli("repair", "--yes", "--json", *args)
    seconds = time.monotonic() - started
    outcomes = [action["outcome"] for action in result.json["actions"]]
    assert outcomes == ["cured"] * expected, result
    windows = [1000 * action["window_seconds"] for action in result.json["actions"]]
    return (
        f"cured in {seconds:.1f} s, with the settle time. From guard to command: "
        f"{median(windows):.1f} ms ({min(windows):.1f} to {max(windows):.1f})"
    )


def run(pool, count):
    pool.submit(count)
    busy = 'Activity == "Busy"'
    wait_for(lambda: len(pool.ads("startd", busy)) == count, timeout=600, every=3)


def main():
    settings = {"MAX_CONCURRENT_UPLOADS_PER_USER": 0}
    with Pool(startds=STARTDS, slots=SLOTS, settings=settings) as pool:
        run(pool, STARTDS * SLOTS)
        for startd in pool.daemons_of("startd"):
            pool.crash_and_restart(startd, START=False)
        print(f"{STARTDS * SLOTS} phantoms {timed(pool, STARTDS * SLOTS)}")
    with Pool(startds=1, slots=ORPHANS, partitionable=True, settings=settings) as pool:
        run(pool, ORPHANS)
        pool.wipe_queue()
        print(f"{ORPHANS} orphans {timed(pool, ORPHANS, '--check', 'orphan_job')}")


if __name__ == "__main__":
    main()
