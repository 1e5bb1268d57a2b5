"""Wall time, the CPU time that it costs the pool, and memory."""

import contextlib
import re
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import psutil

from tests.support import processes
from tests.support.waiting import wait_for


@dataclass
class Timings:
    seconds: list = field(default_factory=list)
    collector_cpu: list = field(default_factory=list)
    schedd_cpu: list = field(default_factory=list)

    @property
    def median(self):
        return median(self.seconds)

    def time(self, pool, action):
        with self.load_on(pool):
            started = time.perf_counter()
            result = action()
            self.seconds.append(time.perf_counter() - started)
        return result

    @contextlib.contextmanager
    def load_on(self, pool):
        _wait_for_ports(len(getattr(pool, "stand_ins", ())))
        collector, schedds = _cpu(pool, "collector"), _cpu(pool, "schedd")
        yield
        self.collector_cpu.append(_cpu(pool, "collector") - collector)
        self.schedd_cpu.append(_cpu(pool, "schedd") - schedds)

    def show(self, what):
        load = f"collector {median(self.collector_cpu):.2f}, schedds {median(self.schedd_cpu):.2f}"
        show(what, f"{spread(self.seconds)}; CPU s: {load}")


def _wait_for_ports(needed):
    """A closed connection holds its port for 60 s, and the search for a free one then slows."""

    def closing():
        return int(re.search(r" tw (\d+)", Path("/proc/net/sockstat").read_text())[1])

    wait_for(
        lambda: closing() < max(1000, 12_000 - needed), "closed connections to end", timeout=120
    )


def _cpu(pool, kind):
    """Daemons fork to answer a query, so their children count, whether ended or not."""
    total = 0
    for daemon in pool.daemons_of(kind):
        for process in (*daemon.process.children(), daemon.process):
            with contextlib.suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
    return total


def spread(seconds):
    return f"{median(seconds):.2f} s ({min(seconds):.2f} to {max(seconds):.2f}, n={len(seconds)})"


def show(what, figure):
    print(f"  {what:<44} {figure}", flush=True)


class PeakMemory:
    """The highest total PSS of a process and its descendants. Sampling it slows them down."""

    def __init__(self, pid):
        self.megabytes = 0
        self._process = psutil.Process(pid)
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._sample)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._done.set()
        self._thread.join()

    def _sample(self):
        while processes.is_alive(self._process) and not self._done.wait(0.02):
            self.megabytes = max(self.megabytes, megabytes_of(self._process))


def megabytes_of(process):
    total = 0
    with contextlib.suppress(psutil.Error):
        for each in (process, *process.children(recursive=True)):
            with contextlib.suppress(psutil.Error):
                total += each.memory_full_info().pss
    return total / 1e6
