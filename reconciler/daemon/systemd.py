"""The sd_notify protocol. Without systemd it does nothing."""

import os
import socket
import time

import structlog

from reconciler.model.finding import timestamp
from reconciler.model.status import Status
from reconciler.model.text import counted, printable

log = structlog.get_logger(__name__)


def ready(patience: float) -> None:
    """`patience` is how long the watchdog must wait for a cycle, which follows the settings."""
    # Sent to a unit with no watchdog, this would switch one on.
    watchdog = [f"WATCHDOG_USEC={patience * 1e6:.0f}"] if "WATCHDOG_USEC" in os.environ else []
    _notify("READY=1", *watchdog)


def cycle_finished() -> None:
    _notify("WATCHDOG=1")


def show(line: str) -> None:
    _notify(f"STATUS={line}")


def status_line(status: Status) -> str:
    """Returns the verdict with a time, since an age would stay young if this process froze."""
    said = status.blind_spots[:3]
    if (report := status.report) and not status.out_of_date:
        said.insert(
            0, f"{counted(len(report.findings), 'finding')} at {timestamp(report.finished)}"
        )
        if status.incomplete_checks:
            said.append(f"not all was judged by {', '.join(status.incomplete_checks)}")
    if status.store_error:
        said.append("the database cannot be written")
    return printable(f"{status.verdict}: {'; '.join(said)}")


def reloading() -> None:
    _notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")


def stopping() -> None:
    _notify("STOPPING=1")


def _notify(*lines: str) -> None:
    if not (address := os.environ.get("NOTIFY_SOCKET")):
        return
    abstract = address.startswith("@")
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.settimeout(1)
            sender.sendto("\n".join(lines).encode(), "\0" + address[1:] if abstract else address)
    except OSError:
        log.exception("could not notify systemd")
