"""Where ads come from. Everything above this is the same for a live pool and for saved output."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple, Protocol

from classad2 import ClassAd

from reconciler.model.source import Failure, Kind, Source

AdKind = Literal[
    "slot", "job", "schedd", "negotiator", "collector", "accounting", "submitter", "user", "project"
]
# These tell only of limits. A daemon may withhold them, and saved output may lack them.
OF_LIMITS: dict[Kind, tuple[AdKind, ...]] = {
    "collector": ("accounting", "submitter"),
    "schedd": ("user", "project"),
}


class Target(NamedTuple):
    source: Source
    address: str


class Unreadable(Exception):
    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class Wire(Protocol):
    """Its methods run in worker processes, except `after`."""

    @property
    def from_files(self) -> bool:
        """Saved tool output: any part of a pool, with no second look."""

    @property
    def saved(self) -> Mapping[Source, Sequence[str]] | None:
        """Unless it is live: the only daemons that it can answer for, and their addresses."""

    def default_collectors(self) -> list[str]: ...

    def ask(
        self, target: Target, kind: AdKind, attributes: Iterable[str], constraint: str = "true"
    ) -> list[ClassAd]:
        """The ads that meet the constraint, with these attributes and whatever they refer to.

        Raises Unreadable. Attribute names come back spelt as they were asked for.
        """

    def configuration(self, target: Target, names: Iterable[str]) -> dict[str, str]:
        """A daemon's HTCondor settings, with "" for one that is not set. Raises Unreadable.

        One that a capture does not hold is left out.
        """

    def takes_connections(self, target: Target) -> bool:
        """Whether the daemon's own host accepts a connection for it."""

    def moment(self, target: Target) -> float:
        """When the daemon gave its last answer, on one clock for all daemons."""

    def after(self, seconds: float) -> tuple["Wire", float]:
        """The wire for a look this much later, and how long to sleep before using it."""
