"""The two forms of a slot that a job is tried against: as it is now, and as in an empty pool."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from classad2 import ClassAd

from reconciler.matchmaking.certainty import inputs
from reconciler.matchmaking.clauses import TooComplex, clauses_of
from reconciler.matchmaking.kinds import Kind, Member, sort_into_kinds, whole_number
from reconciler.model.idle import Attributes
from reconciler.model.names import host_of

# Stands for a value that the ad does not reveal. No expression is empty.
UNKNOWN = ""

_SINCE = ("EnteredCurrentState", "NumDynamicSlotsTime", "DaemonLastReconfigTime")
_OWN = ("Name", "Machine", "MyCurrentTime", "LastHeardFrom", *_SINCE)
# Few slots agree in these, and a number is much cheaper to take out of an ad than its text.
_AMOUNTS = ("Memory", "Disk", "TotalSlotDisk")
ATTRIBUTES = (
    *_OWN,
    *_AMOUNTS,
    *("Requirements", "NegotiatorRequirements", "Start", "State", "Offline", "Draining"),
    *("PartitionableSlot", "MachineResources", "Cpus", "GPUs", "DedicatedScheduler"),
    *("TotalSlotCpus", "TotalSlotMemory", "TotalSlotGPUs"),
)
# An empty pool has no dynamic slots.
CONSTRAINT = "DynamicSlot =!= true"
# Large sites send their ads every 740 s. An older one may be of a machine that is gone.
_OLDEST_FREE_AD = 750
_WITHOUT_DEVICES = ("cpus", "memory", "disk", "swap")
# Its Requirements is false for the moment, and its START still holds.
_BETWEEN_JOBS = ('"Matched"', '"Preempting"')


@dataclass
class SlotKind:
    attributes: Attributes
    # The clauses by which it accepts a job.
    clauses: tuple[str, ...]
    # Each slot's name, and for how long it has been as it is.
    slots: dict[str, int]

    @property
    def machine(self) -> str:
        return host_of(min(self.slots))


@dataclass
class Slots:
    emptied: list[SlotKind]
    free: list[SlotKind]


def sort_slots(
    replies: Iterable[tuple[list[ClassAd], int]], read_by_jobs: Collection[str]
) -> Slots:
    """From each collector's ads and clock."""
    slots, read = Slots([], []), {*read_by_jobs, *map(str.lower, _AMOUNTS)}
    for ads, clock in replies:
        policies: dict[int, tuple[str, ...] | None] = {}
        for kind in sort_into_kinds(ads, (*_OWN, *_AMOUNTS), read):
            if not (ages := dict(_ages(kind, clock))):
                continue
            if id(kind.shared) not in policies:
                policies[id(kind.shared)] = _policy(kind.shared)
            clauses = policies[id(kind.shared)]
            slots.emptied.append(SlotKind(_emptied(kind.attributes), clauses or (), ages))
            if clauses is not None and _is_free(kind.attributes):
                fresh = {name: age for name, age in ages.items() if age >= 0}
                slots.free += [SlotKind(kind.attributes, clauses, fresh)] if fresh else []
    return slots


def resources(slot: Attributes) -> list[str]:
    return slot.get("machineresources", "Cpus Memory Disk").strip('"').replace(",", " ").split()


def _ages(kind: Kind, clock: int) -> Iterator[tuple[str, int]]:
    for member in kind.members:
        if isinstance(name := member["Name"], str):
            yield name, _unchanged_for(member, kind.attributes, clock)


def _unchanged_for(member: Member, attributes: Attributes, clock: int) -> int:
    """-1 if the ad is too old to tell."""
    heard, sent = whole_number(member["LastHeardFrom"]), whole_number(member["MyCurrentTime"])
    ad_age = max(0, clock - heard) if heard else 0
    if ad_age > _OLDEST_FREE_AD:
        return -1
    since = max(whole_number(member[name]) for name in _SINCE)
    # A partitionable slot is Unclaimed for life, so its state does not date what it has left.
    undated = _is_partitionable(attributes) and member["NumDynamicSlotsTime"] is None
    return 0 if undated or not (since and sent) else max(0, sent - since) + ad_age


def _policy(slot: Attributes) -> tuple[str, ...] | None:
    """None while the slot takes no jobs, and its ad does not show what it would take."""
    name = "negotiatorrequirements" if "negotiatorrequirements" in slot else "requirements"
    text = slot.get(name, "false")
    closed = text != "true" and (text.startswith("false") or not inputs(text))
    if closed and slot.get("state") in _BETWEEN_JOBS and inputs(slot.get("start", "")):
        name, closed = "start", False
    if closed or slot.get("draining") == "true" or slot.get("state") in ('"Owner"', '"Drained"'):
        return None
    try:
        return clauses_of(name, slot)
    except TooComplex:
        return None


def _is_free(slot: Attributes) -> bool:
    unclaimed = slot.get("state") in ('"Unclaimed"', '"Backfill"')
    return unclaimed and slot.get("offline") != "true" and slot.get("cpus") != "0"


def _is_partitionable(slot: Attributes) -> bool:
    return slot.get("partitionableslot") == "true"


def _emptied(slot: Attributes) -> Attributes:
    """A partitionable slot advertises only what it has left."""
    if not _is_partitionable(slot):
        return slot
    emptied = dict(slot)
    for name in map(str.lower, resources(slot)):
        total = slot.get(f"totalslot{name}", UNKNOWN)
        if total != slot.get(name):
            emptied[name] = total
            # Devices that are in use are missing from these lists.
            if name not in _WITHOUT_DEVICES:
                emptied[f"available{name}"] = emptied[f"assigned{name}"] = UNKNOWN
    return emptied
