"""The daemons that are read, and what came of reading one."""

from enum import StrEnum
from typing import Literal, NamedTuple

# The pool is blamed for what no one daemon is at fault for.
DaemonKind = Literal["collector", "schedd", "startd", "negotiator", "pool"]


class Source(NamedTuple):
    """A daemon. It is known by its name, since its address changes when it restarts."""

    kind: DaemonKind
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


class Target(NamedTuple):
    source: Source
    address: str


class State(StrEnum):
    OK = "ok"
    # A collector that answered, but started so recently that what it lacks proves nothing.
    REFILLING = "refilling"
    FAILED = "failed"
    # Left alone on purpose: the settings forbid asking it, or it keeps failing.
    EXCUSED = "excused"
    NOT_ASKED = "not_asked"


class Failure(StrEnum):
    REFUSED = "connection refused"
    TIMED_OUT = "timed out"
    DENIED = "denied"
    # Shared port and CCB accept the connection for the daemon, so the two look the same.
    DENIED_OR_GONE = "denied, or no longer behind its shared port or broker"
    CUT_OFF = "its reply broke off"
    NO_ROUTE = "no route to host"
    UNKNOWN_HOST = "unknown host name"
    NO_ADDRESS = "no known address"
    UNTRUSTED_ADDRESS = "only a job gives its address"
    REPLACED = "another daemon answers at its address"
    NOT_SAVED = "what was saved of it has no such ads"
    CRASHED = "the worker that read it crashed"


class Unreadable(Exception):
    def __init__(self, failure: Failure) -> None:
        self.failure = failure


_DENIED = "ALLOW_READ on that daemon, and the token or other credential of this account"
WHAT_TO_CHECK = {
    Failure.REFUSED: "whether the daemon is running, and its log for why it stopped",
    Failure.TIMED_OUT: "whether the host is up, the daemon hung, or a firewall is in the way",
    Failure.DENIED: _DENIED,
    Failure.DENIED_OR_GONE: f"whether the daemon is running, then {_DENIED}",
    Failure.CUT_OFF: "the daemon's log, and any proxy or firewall between here and there",
    Failure.NO_ROUTE: "whether the host is up, and the network between here and there",
    Failure.UNKNOWN_HOST: "the spelling of the host name, and DNS",
    Failure.NO_ADDRESS: "its log for why it stopped, and the name in scope.expected_schedds",
    Failure.REPLACED: "whether the daemon is running, or was renamed",
}
