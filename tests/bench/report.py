"""`report` and the history pages, on a year's database of 500,000 findings.

The findings are made of plain values, and are grouped and stored by the product's own code. Each
page is timed as the first request after a cycle, when nothing is cached.
"""

import argparse
import compileall
import gc
import os
import random
import subprocess
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlencode

from msgspec import structs

import reconciler
from reconciler.model.source import Source
from reconciler.model.subject import QueuedJob
from reconciler.store.seeding import seed
from tests.bench.measuring import show, spread
from tests.bench.store import timed
from tests.support import reports
from tests.support.databases import column, query
from tests.support.product import COMMAND
from tests.support.saving import standing

RUNS = 3
MACHINES, YEAR = 1000, 365 * 86_400
CHECKS = "phantom_job", "stuck_slot", "idle_claim", "orphan_job", "stale_ad", "ghost_ad"


def faults(findings):
    """Returns the machines and findings on each of every fault. Most are of a slot or a few."""
    chance, left = random.Random(1), findings
    # One of them takes a twentieth of all findings.
    sizes = [(findings // 2000, 100)]
    left -= 100 * sizes[0][0]
    while left > 0:
        kind = chance.random()
        machines, each = (20, 50) if kind < 0.002 else (1, 64) if kind < 0.05 else (1, 0)
        each = min(each or chance.randint(1, 8), max(1, left // machines))
        sizes.append((machines, each))
        left -= machines * each
    return sizes[::-1]


def year(findings, now):
    chance, model, sizes = random.Random(2), standing(0).finding, faults(findings)
    onsets = sorted((chance.uniform(86_400, YEAR) for _ in sizes), reverse=True)
    for cluster, ((machines, each), ago) in enumerate(zip(sizes, onsets, strict=True)):
        check, first = chance.choice(CHECKS), chance.randrange(MACHINES)
        for number in range(machines * each):
            machine = f"ep{(first + number // each) % MACHINES + 1}.example.org"
            job = f"ap1.example.org#{cluster}.{number}#1799000000"
            # Each has its own onset and end, so that few rows can be summed as one.
            began = now - timedelta(seconds=int(ago) - chance.randrange(60))
            finding = structs.replace(
                model,
                check=check,
                key=job,
                subject=QueuedJob(job),
                machine=machine,
                blame=Source("startd", machine),
                began=began,
                since=began + timedelta(seconds=90),
                evidence=model.evidence | {"owner": f"user{number % 50}"},
            )
            yield finding, began + timedelta(seconds=chance.randrange(300, 3000))


def command(path, *args):
    words = [COMMAND, "report", "--database", path, *args]
    subprocess.run(words, stdout=subprocess.DEVNULL, check=True)


def show_runs(what, action, *args):
    """Shows the wall time, and the least CPU time, which a busy machine does not stretch."""
    wall, cpu = [], []
    for _ in range(RUNS):
        before = sum(os.times()[:4])
        wall.append(timed(action, *args))
        cpu.append(sum(os.times()[:4]) - before)
    show(what, f"{spread(wall)}; CPU {min(cpu):.2f} s")


def pages(path):
    (largest,) = column(path, "SELECT id FROM incidents ORDER BY findings DESC LIMIT 1")
    ((check, key),) = query(path, "SELECT check_name, key FROM findings WHERE id = 1")
    return {
        "/": "/",
        **{f"/history, {days} days": f"/history?days={days}" for days in (7, 30, 90)},
        "/incident, the largest": f"/incident?id={largest}",
        "/machine, 90 days": "/machine?name=ep17.example.org&days=90",
        "/finding, closed": f"/finding?{urlencode({'check': check, 'key': key})}",
        "/checks/phantom_job": "/checks/phantom_job",
    }


def measure(path, now):
    for since in "7d", "365d":
        for form in [], ["--json"], ["--html"]:
            args = ["--since", since, *form]
            show_runs(" ".join(["report", *args]), command, path, *args)
    cycle = reports.report(machines=MACHINES, finished=now)
    with reports.Site(database=path) as site:

        def first_request(address):
            site.show(structs.replace(cycle))
            site.text(address)

        for name, address in pages(path).items():
            show_runs(name, first_request, address)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--findings", type=int, default=500_000)
    parser.add_argument("--database", type=Path, help="build it here, or use it if it is there")
    options = parser.parse_args()
    compileall.compile_dir(reconciler.__path__[0], quiet=1)
    with tempfile.TemporaryDirectory() as scratch:
        path = (options.database or Path(scratch, "year.db")).absolute()
        now = datetime.now(UTC).replace(microsecond=0)
        if not path.exists():
            end, started = int(now.timestamp()), time.perf_counter()
            hours = [(hour, hour + 3600) for hour in range(end - YEAR, end, 3600)]
            gc.disable()
            seed(path, year(options.findings, now), hours, cores=100 * MACHINES)
            show("built in", f"{time.perf_counter() - started:.0f} s")
            gc.enable()
        for table in "findings", "incidents":
            show(table, f"{column(path, f'SELECT count(*) FROM {table}')[0]:,}")
        show("file", f"{path.stat().st_size / 1e6:,.0f} MB")
        measure(path, now)


if __name__ == "__main__":
    main()
