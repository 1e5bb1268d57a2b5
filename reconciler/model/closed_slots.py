"""The free slots that would take no job of any kind, and why."""

from collections.abc import Sequence

from msgspec import Struct

from reconciler.model.source import Source


class Refusal(Struct, frozen=True):
    """A clause of a slot's Requirements that fails whatever the job."""

    clause: str
    # The slot's attributes that it reads, as ClassAd text.
    values: dict[str, str] = {}
    # The clause is then the startd's reason for calling the slot broken.
    broken: bool = False
    # START is plainly false, as an administrator sets it to keep jobs away.
    switched_off: bool = False


class ClosedSlot(Struct, frozen=True):
    name: str
    refusals: Sequence[Refusal]
    # For how long it has started and ended no job.
    idle_for: int


class ClosedSlots(Struct, frozen=True):
    # By collector. One that was not asked is left out.
    listed: dict[Source, Sequence[ClosedSlot]] = {}
    # Collectors whose ads could not be tried. Findings that rest on one neither open nor resolve.
    failed: frozenset[Source] = frozenset()
