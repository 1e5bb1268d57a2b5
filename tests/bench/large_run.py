"""Cycles of `run` on the large pool. Each is timed by the line that it logs."""

import itertools
import math
import random
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import median, quantiles

import psutil

from tests.bench import baselines
from tests.bench.large_check import assert_finds_the_planted_faults
from tests.bench.large_pool import CONFIG
from tests.bench.measuring import PeakMemory, Timings, megabytes_of, show, spread
from tests.support.product import Service, subjects


class Run(Service):
    """`run` with default settings, whose next cycle begins when it is asked for."""

    def __init__(self, pool):
        config, database = pool.new_path("bench.toml"), pool.new_path("bench.db")
        config.write_text(CONFIG)
        args = ["run", "--config", config, "--database", database]
        super().__init__(args, pool.new_path("bench.log"), pool.env, database, config)
        self._intervals = itertools.cycle([59.99, 60])

    def first_cycle(self):
        return self._seconds_of_cycle(0)

    def next_cycle(self):
        """A reload with another interval starts one at once."""
        finished = len(self._logged())
        self.config_file.write_text(f"interval = {next(self._intervals)}\n{CONFIG}")
        self.signal(signal.SIGHUP)
        return self._seconds_of_cycle(finished)

    def _seconds_of_cycle(self, index):
        """With the save, and without the settle wait."""
        line = self.wait_for(lambda: self._logged()[index:], timeout=600)[0]
        seconds = {name: float(value) for name, value in re.findall(r"(\w*seconds)=(\S+)", line)}
        self._wait_until_idle()
        return seconds["seconds"] - seconds["settle_seconds"] + seconds["save_seconds"]

    def _logged(self):
        return [line for line in self.log.splitlines() if "cycle finished" in line]

    def _wait_until_idle(self):
        process = psutil.Process(self.process.pid)
        self.wait_for(lambda: process.cpu_percent(0.2) < 20)


def steady_cycles(pool, runs):
    """Cycles of `run`, with 1% of the jobs replaced before each"""
    cycles, bare, choose = Timings(), Timings(), random.Random(1)
    healthy = [seat for seat in pool.seats if not seat.lost]

    def replace_some_jobs():
        chosen = choose.sample(healthy, math.ceil(len(pool.seats) / 100))
        pool.replace_jobs(sorted(chosen, key=lambda seat: seat.address))

    with Run(pool) as run:
        show("the first cycle, into a new database", f"{run.first_cycle():.2f} s")
        for _ in range(runs):
            replace_some_jobs()
            bare.time(pool, partial(baselines.bare_queries, pool))
            with cycles.load_on(pool):
                cycles.seconds.append(run.next_cycle())
            assert_finds_the_planted_faults(pool, run.findings())
        bare.show("the bare queries")
        cycles.show("a steady cycle")
        show("as a share of the bare queries", f"{cycles.median / bare.median:.2f}")

        replace_some_jobs()
        with PeakMemory(run.process.pid) as peak:
            run.next_cycle()
        show("peak memory of run", f"{peak.megabytes:.0f} MB")
        show("between cycles", f"{megabytes_of(psutil.Process(run.process.pid)):.0f} MB")
        _show_latency(run, cycles=2)
        run.stop()
        show("size of the database", f"{run.database.stat().st_size / 1e6:.0f} MB")


def _show_latency(run, cycles):
    latencies = {"/metrics": [], "/healthz": []}
    with ThreadPoolExecutor(1) as thread:
        for _ in range(cycles):
            cycle = thread.submit(run.next_cycle)
            while not cycle.done():
                for path, seconds in latencies.items():
                    started = time.perf_counter()
                    assert run.get(path).status == 200
                    seconds.append(time.perf_counter() - started)
                time.sleep(0.02)
    for path, seconds in latencies.items():
        p99 = quantiles(seconds, n=100, method="inclusive")[-1]
        figure = f"99% within {p99 * 1000:.0f} ms, worst {max(seconds) * 1000:.0f} ms"
        show(f"{path} during a cycle", f"{figure} (n={len(seconds)})")


def frozen_startds(pool, runs):
    """One startd in 20 is frozen"""
    frozen = [psutil.Process(process.pid) for process in list(pool.stand_ins.values())[5::20]]
    healthy, hindered = Timings(), Timings()
    healthy.time(pool, partial(pool.check, CONFIG, settle=0))
    for process in frozen:
        process.suspend()
    try:
        result = hindered.time(pool, partial(pool.check, CONFIG, settle=0))
        assert result.json["coverage"]["failed"] == len(frozen)
        assert result.json["coverage"]["not_asked"] == 0
        assert subjects(result, "phantom_job") <= pool.phantoms
        show("check: longer by", f"{hindered.median - healthy.median:.1f} s")
        with Run(pool) as run:
            seconds = [run.first_cycle()] + [run.next_cycle() for _ in range(3 * runs)]
        show("cycles of run, in order", " ".join(f"{each:.1f}" for each in seconds) + " s")
    finally:
        for process in frozen:
            process.resume()


def memory_over_many_cycles(pool, _):
    """Memory over 500 cycles"""
    service = pool.run_daemon(CONFIG, interval=0.01, settle=0)
    process, megabytes = psutil.Process(service.process.pid), {}
    for target in (20, 100, 200, 300, 400, 500):
        service.wait_for(lambda n=target: service.metric("cycles_total") >= n, timeout=3600)
        samples = []
        for _ in range(20):
            samples.append(process.memory_full_info().pss / 1e6)
            time.sleep(0.1)
        megabytes[target] = median(samples)
    service.stop()
    show("main process", ", ".join(f"{mb:.0f} MB at {n}" for n, mb in megabytes.items()))


def half_the_pool_lost(pool, runs):
    """Every other startd loses all its jobs at once"""
    startds = set(list(pool.stand_ins)[::2])
    doomed = [seat for seat in pool.seats if seat.address in startds and not seat.lost]
    before, opening, later, closing = [], [], [], []
    with Run(pool) as run:
        run.first_cycle()
        for _ in range(runs):
            before.append(run.next_cycle())
            pool.lose(doomed)
            opening.append(run.next_cycle())
            assert_finds_the_planted_faults(pool, run.findings())
            later.append(run.next_cycle())
            pool.recover(doomed)
            closing.append(run.next_cycle())
            assert_finds_the_planted_faults(pool, run.findings())
        show("a cycle before", spread(before))
        show(f"the cycle that opens {len(doomed):,} findings", spread(opening))
        show("the next", spread(later))
        show("the cycle that resolves them", spread(closing))

        pool.lose(doomed)
        with PeakMemory(run.process.pid) as peak:
            run.next_cycle()
        show("peak memory while they open", f"{peak.megabytes:.0f} MB")
        _show_latency(run, cycles=1)
