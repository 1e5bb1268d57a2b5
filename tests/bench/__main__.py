"""Times the product on a large pool, beside the stock tools. docs/performance.md has the method."""

import argparse
import compileall
import time

import reconciler
from tests.bench import large_check, large_run
from tests.bench.large_pool import LargePool

PARTS = {
    "check": large_check.beside_the_baselines,
    "commands": large_check.other_commands,
    "run": large_run.steady_cycles,
    "frozen": large_run.frozen_startds,
    "memory": large_run.memory_over_many_cycles,
    # It leaves the pool half dead.
    "lost": large_run.half_the_pool_lost,
}
ONE_PHANTOM_IN = 1000


def main():
    parser = argparse.ArgumentParser(prog="make bench BENCH_ARGS=...", description=__doc__)
    parser.add_argument("--startds", type=int, default=20)
    parser.add_argument("--slots", type=int, default=100, help="on each startd")
    parser.add_argument("--schedds", type=int, default=4)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--part", action="append", choices=PARTS, help="default: check")
    options = parser.parse_args()

    # As pip does when it installs a package. An editable one may be compiled at every start.
    compileall.compile_dir(reconciler.__path__[0], quiet=1)
    started = time.monotonic()
    with LargePool(options.startds, options.slots, options.schedds) as pool:
        pool.lose(pool.seats[::ONE_PHANTOM_IN])
        print(
            f"{len(pool.seats):,} running jobs in {options.schedds} schedds, on "
            f"{options.startds:,} startds; {len(pool.phantoms):,} phantoms. "
            f"Built in {time.monotonic() - started:.0f} s."
        )
        for name, part in PARTS.items():
            if name in (options.part or ["check"]):
                print(f"\n{part.__doc__}", flush=True)
                pool.send_periodic_updates()
                part(pool, options.runs)


if __name__ == "__main__":
    main()
