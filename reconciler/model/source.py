"""The daemons that are read, and what came of reading one."""

from enum import StrEnum
from typing import Literal, NamedTuple

Kind = Literal["collector", "schedd", "startd", "negotiator"]


class Source(NamedTuple):
    """A daemon. It is known by its name, since its address changes when it restarts."""

    kind: Kind
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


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
    CRASHED = "the worker that read it crashed"
