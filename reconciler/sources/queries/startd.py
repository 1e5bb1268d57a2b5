"""What a worker asks a startd, and the view that it makes of the answer."""

from msgspec import structs

from reconciler.model.ads import Slot
from reconciler.model.names import address_in, parent_of, startd_of
from reconciler.model.signals import without_data_jobs
from reconciler.model.source import Failure, Unreadable
from reconciler.model.views import StartdView
from reconciler.sources.client import PoolClient
from reconciler.sources.queries import projections
from reconciler.sources.queries.decoding import decode
from reconciler.workers.worker import Query


class ConnectionQuery(Query, frozen=True):
    """Tests whether a daemon accepts connections, as a hung one does and a firewall does not."""

    def run(self, client: PoolClient) -> bool:
        return client.takes_connections(self.target)


class StartdQuery(Query, frozen=True):
    """Reads a startd's slots in a single query, since each query makes it rebuild its ads."""

    detailed: bool = False
    # The top-level slots that collectors list. If given, the startd is asked why it has more.
    listed: frozenset[str] | None = None
    # A startd with none of these slots is out of scope, and its view is empty.
    scope: str | None = None

    def run(self, client: PoolClient) -> StartdView:
        projection = projections.SLOT_IN_DETAIL if self.detailed else projections.SLOT_IN_STARTD
        slots, skipped = decode(client.ask(self.target, "slot", projection), Slot)
        name = self.target.source.name
        if not slots or startd_of(slots[0].name) != name or startd_of(slots[-1].name) != name:
            slots = [slot for slot in slots if startd_of(slot.name) == name]
            if not slots:
                raise Unreadable(Failure.REPLACED)
        view = client.new_view(StartdView, self.target, skipped_ads=skipped, detailed=self.detailed)
        if self.scope and not client.ask(self.target, "slot", ["Name"], self.scope):
            slots.clear()
        return structs.replace(
            view,
            clock=slots[0].sent if slots else 0,
            slots=without_data_jobs(slots),
            processes=[(address_in(slots[0].address) if slots else "") or self.target.address],
            unadvertised=self._unadvertised(client, slots),
        )

    def _unadvertised(self, client: PoolClient, slots: list[Slot]) -> frozenset[str] | None:
        """Returns the slots that are HIDDEN or attached to a schedd, which only settings tell."""
        if self.listed is None:
            return None
        unlisted = [slot for slot in slots if parent_of(slot.name) not in self.listed]
        if not unlisted:
            return frozenset()
        hidden = {slot.slot_type: f"SLOT_TYPE_{slot.slot_type}_HIDDEN" for slot in unlisted}
        attached = "STARTD_DIRECT_ATTACH_SCHEDD_NAME"
        try:
            settings = client.configuration(self.target, [attached, *hidden.values()])
        except Unreadable:
            return None
        if not settings.keys() >= {attached, *hidden.values()}:
            return None
        return frozenset(
            parent_of(slot.name)
            for slot in unlisted
            if settings.get(attached)
            or settings.get(hidden[slot.slot_type], "").lower() in ("true", "t", "yes", "1")
        )
