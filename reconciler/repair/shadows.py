"""Finds the process of a job's shadow on this host, and kills it and no other."""

import ctypes
import glob
import os
import re
import signal
import socket
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from reconciler.model.groups import gather
from reconciler.model.names import listens_at

# A shadow's process starts within this many seconds of its job's ShadowBday.
_AT_BIRTH = 5
_ARGUMENTS = re.compile(rb"[^\0]*condor_shadow\0(?:-\w+\0)*(\d+\.\d+)\0.*?--schedd=([^\0]+)", re.S)
# The end of a log line's header, whatever D_PID, D_CAT or DEBUG_TIME_FORMAT put before it.
_JOB_AND_PID = re.compile(rb"\((\d+\.\d+)\) \((\d+)\): .*")
# Its number on every architecture that has HTCondor. Many builds of Python lack the function.
_PIDFD_SEND_SIGNAL = 424
_libc = ctypes.CDLL(None, use_errno=True)


class Shadow(NamedTuple):
    pid: int
    # When it started, in clock ticks since boot. No later process has both this and the pid.
    ticks: int
    # Its schedd, as `listens_at` gives it.
    schedd: str
    # The number of the job in its arguments. A reused shadow has gone on to another.
    first_job: str
    # The pid and ticks of each process that it has forked to transfer files.
    forks: Sequence[tuple[int, int]] = ()

    @property
    def started(self) -> float:
        booted = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
        return booted + self.ticks / os.sysconf("SC_CLK_TCK")


def on_this_host() -> list[Shadow]:
    """Returns each shadow that is a schedd's child, and so none that a dead schedd left behind."""
    of_schedds, forks = [], []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if found := _ARGUMENTS.match((process / "cmdline").read_bytes()):
                parent, ticks = _parent_and_ticks((process / "stat").read_bytes())
                program = Path(f"/proc/{parent}/cmdline").read_bytes().partition(b"\0")[0]
                if program.endswith(b"condor_schedd"):
                    schedd = listens_at(os.fsdecode(found[2]))
                    of_schedds.append(Shadow(int(process.name), ticks, schedd, found[1].decode()))
                else:
                    forks.append((parent, (int(process.name), ticks)))
    by_parent = gather(forks)
    return [shadow._replace(forks=by_parent.get(shadow.pid, ())) for shadow in of_schedds]


def their_schedds() -> set[str]:
    """Returns each schedd that has a shadow on this host, as `listens_at` gives it."""
    return {shadow.schedd for shadow in on_this_host()}


def hidden() -> bool:
    """Returns whether /proc keeps other accounts' processes from this one."""
    return not os.access("/proc/1/cmdline", os.R_OK)


@cache
def spellings(schedd_address: str) -> frozenset[str]:
    """Returns what `Shadow.schedd` may be for this schedd, whose address may name its host."""
    place = listens_at(schedd_address)
    host, _, rest = place.rpartition(":")
    numbers = []
    with suppress(OSError, UnicodeError):
        numbers = [str(each[4][0]) for each in socket.getaddrinfo(host.strip("[]"), None)]
    return frozenset({place, *(f"[{n}]:{rest}" if ":" in n else f"{n}:{rest}" for n in numbers)})


def jobs_in_log(shadow_log: str) -> dict[int, str]:
    """Returns the job that each pid last wrote about, in the log or in its rotated files."""
    jobs: dict[int, str] = {}
    with suppress(OSError):
        newest = Path(shadow_log)
        paths = [newest, *newest.parent.glob(f"{glob.escape(newest.name)}.*")]
        for log in sorted(filter(Path.is_file, paths), key=lambda path: path.stat().st_mtime):
            jobs |= {int(m[2]): m[1].decode() for m in _JOB_AND_PID.finditer(log.read_bytes())}
    return jobs


def by_job(
    shadows: list[Shadow], logged: Mapping[int, str], birthdays: Mapping[str, int]
) -> Iterator[tuple[str, Shadow]]:
    """Yields each shadow whose present job is beyond doubt, after that job's number.

    `birthdays` has the ShadowBday of jobs. Users' text reaches the log, so it cannot overrule
    a shadow that was born for the present run of the job in its arguments.
    """
    for shadow in shadows:
        born_for_it = abs(shadow.started - birthdays.get(shadow.first_job, 0)) <= _AT_BIRTH
        job = logged.get(shadow.pid)
        if born_for_it:
            if job in (None, shadow.first_job):
                yield shadow.first_job, shadow
        elif job and shadow.started <= birthdays.get(job, 0) + _AT_BIRTH:
            yield job, shadow


def kill(shadow: Shadow) -> None:
    """Raises ProcessLookupError if it has ended, though another process may have its pid."""
    _kill_process(shadow.pid, shadow.ticks)
    # A transfer that hangs would outlive its shadow, and keep its place in the transfer queue.
    for fork in shadow.forks:
        with suppress(OSError):
            _kill_process(*fork)


def _kill_process(pid: int, ticks: int) -> None:
    try:
        # This descriptor goes on naming one process, whatever becomes of the pid.
        process = os.open(f"/proc/{pid}", os.O_RDONLY | os.O_DIRECTORY)
        try:
            stat = Path(f"/proc/self/fd/{process}/stat").read_bytes()
            if _parent_and_ticks(stat)[1] != ticks:
                raise ProcessLookupError
            if _libc.syscall(_PIDFD_SEND_SIGNAL, process, signal.SIGKILL, None, 0):
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        finally:
            os.close(process)
    except FileNotFoundError:
        raise ProcessLookupError from None


def _parent_and_ticks(stat: bytes) -> tuple[int, int]:
    after_name = stat.rpartition(b")")[2].split()
    return int(after_name[1]), int(after_name[19])
