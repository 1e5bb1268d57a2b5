"""Where ads come from. Everything above this is the same for a live pool and for saved output."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, Self

from classad2 import ClassAd

from reconciler.model.snapshot import Snapshot
from reconciler.model.source import DaemonKind, Failure, State, Target, Unreadable
from reconciler.model.views import LIVE, StartdView, View, Vouches
from reconciler.workers.batches import Workers

# "job", "slot", "user", "project", "history", or another AdType of HTCondor in lower case.
AdType = str
# A schedd records each job as it leaves the queue, and may record each run, or epoch.
HistoryFile = Literal["jobs", "runs"]
# The ads that a view is made of. A daemon may withhold others, and a capture may lack them.
VIEW_ADS: dict[DaemonKind, tuple[AdType, ...]] = {
    "collector": ("schedd", "negotiator", "slot", "collector"),
    "schedd": ("schedd", "job"),
    "startd": ("slot",),
    "negotiator": (),
}
# These import every query of a cycle, and neither pydantic nor the checks, which load slowly.
_QUERIES = ("collector", "schedd", "startd", "generic")
_ANALYSES = ("idle.judging", "rules", "closed_slots")
_PRELOADED = ("live.client", *_ANALYSES, *(f"queries.{name}" for name in _QUERIES))


@dataclass(frozen=True)
class StartdDirectory:
    # The addresses of each startd in scope, likeliest first.
    addresses: dict[str, list[str]]
    # Each startd's view until it is asked.
    unasked: dict[str, StartdView]
    # Addresses that only a job gave, and that the settings do not vouch for.
    untrusted: frozenset[str] = frozenset()


class PoolClient(Protocol):
    """A source of ads. The first four methods run in the main process, and the rest in workers."""

    vouches: Vouches = LIVE
    # Modules for the fork server to import. Every worker has to import any other anew.
    preloaded: tuple[str, ...] = ("htcondor2", *(f"reconciler.sources.{m}" for m in _PRELOADED))

    def collectors_to_ask(self, configured: Sequence[str]) -> Sequence[str] | None:
        """Returns the collectors to ask, or None for `default_collectors`."""
        return configured or None

    def schedds_to_ask(self, located: list[Target], pool: Snapshot) -> list[Target]:
        return located

    def startds_to_ask(
        self, located: StartdDirectory, pool: Snapshot, direct: bool
    ) -> StartdDirectory:
        """Returns the startds to ask. `direct` is whether the settings let any be asked."""
        return located

    def after(self, seconds: float) -> tuple[Self, float]:
        """Returns the client for a look this much later, and how long to sleep before using it."""
        return self, seconds

    def default_collectors(self) -> list[str]:
        return []

    def ask(
        self, target: Target, ad_type: AdType, attributes: Iterable[str], constraint: str = "true"
    ) -> list[ClassAd]:
        """Returns the ads that meet the constraint, with these attributes and all they refer to.

        Raises Unreadable. Attribute names come back spelt as they were asked for.
        """

    def history(
        self,
        target: Target,
        file: HistoryFile,
        attributes: Sequence[str],
        constraint: str,
        until: str,
        most: int,
    ) -> list[ClassAd]:
        """Returns a schedd's newest records that meet the constraint, back to one meeting `until`.

        Raises Unreadable.
        """
        raise Unreadable(Failure.NOT_SAVED)

    def configuration(self, target: Target, names: Iterable[str]) -> dict[str, str]:
        """Returns a daemon's HTCondor settings, with "" for an unset one. Raises Unreadable.

        A setting whose value is not known is left out.
        """

    def takes_connections(self, target: Target) -> bool:
        """Returns whether the daemon's own host accepts a connection for it."""

    def moment(self, target: Target) -> float:
        """Returns when the daemon gave its last answer, on one clock for all daemons."""

    def new_view[V: View](self, view_type: type[V], target: Target, **fields: Any) -> V:
        fields |= {"vouches": self.vouches, "read_at": self.moment(target)}
        return view_type(source=target.source, address=target.address, state=State.OK, **fields)


type PoolWorkers = Workers[PoolClient]
