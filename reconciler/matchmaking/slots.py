"""The two forms of a slot that a job is tried against: as it is now, and as in an empty pool."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from classad2 import ClassAd

from reconciler.matchmaking.certainty import inputs
from reconciler.matchmaking.clauses import TooComplex, clauses_of
from reconciler.matchmaking.kinds import Kind, Member, sort_into_kinds, whole_number
from reconciler.model.idle import Attributes
from reconciler.model.names import host_of, parent_of

# Stands for a value that the ad does not reveal. No expression is empty.
UNKNOWN = ""

_SINCE = ("EnteredCurrentState", "NumDynamicSlotsTime", "DaemonLastReconfigTime")
OWN = ("Name", "Machine", "MyCurrentTime", "LastHeardFrom", *_SINCE)
# These vary from slot to slot, and a number is much cheaper to read from an ad than its text.
_AMOUNTS = ("Memory", "Disk", "TotalSlotDisk")
ATTRIBUTES = (
    *OWN,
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
# Every startd sends these. COLLECTOR_FORWARD_PROJECTION drops them from claimed slots.
_IN_A_WHOLE_AD = ("totalslotcpus", "totalslotmemory", "totalslotdisk", "machineresources")
# Its Requirements is false for the moment, and its START still holds.
_BETWEEN_JOBS = ('"Matched"', '"Preempting"')


@dataclass
class SlotKind:
    attributes: Attributes
    # The clauses by which it accepts a job.
    clauses: tuple[str, ...]
    # Each slot's name, and for how long it has been as it is.
    slots: dict[str, int]
    # Why it would take no job now even if it were empty, as the end of a sentence about slots.
    closed: str = ""
    # A forwarding collector dropped attributes from its ad, so one that it lacks is not known.
    cut_down: bool = False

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
    """Sorts slots into kinds, given each collector's ads and clock."""
    slots, read = Slots([], []), {*read_by_jobs, *map(str.lower, _AMOUNTS)}
    for ads, clock in replies:
        policies: dict[int, tuple[str, ...] | None] = {}
        kinds = sort_into_kinds(ads, (*OWN, *_AMOUNTS), read)
        slots.emptied += _cut_down(list(filter(_is_cut_down, kinds)))
        for kind in kinds:
            if _is_cut_down(kind) or not (age_of := dict(ages(kind, clock))):
                continue
            if id(kind.shared) not in policies:
                policies[id(kind.shared)] = _policy(kind.shared)
            clauses = policies[id(kind.shared)]
            closed = _why_closed(kind.attributes, clauses, age_of)
            slots.emptied.append(SlotKind(_emptied(kind.attributes), clauses or (), age_of, closed))
            if clauses is not None and _is_free(kind.attributes):
                fresh = {name: age for name, age in age_of.items() if age >= 0}
                slots.free += [SlotKind(kind.attributes, clauses, fresh)] if fresh else []
    return slots


def every_device(resource: str) -> str:
    """Returns the name of our own attribute that lists a slot's devices, busy or not."""
    return f"reconcilerevery{resource.lower()}"


def resources(slot: Attributes) -> list[str]:
    return slot.get("machineresources", "Cpus Memory Disk").strip('"').replace(",", " ").split()


def _is_cut_down(kind: Kind) -> bool:
    if kind.attributes.get("state", '"Claimed"') != '"Claimed"':
        return False
    undated = kind.members[0]["MyCurrentTime"] is None
    return undated or any(name not in kind.attributes for name in _IN_A_WHOLE_AD)


def _cut_down(kinds: list[Kind]) -> Iterator[SlotKind]:
    """Yields the slots of these kinds that are not dynamic, which only their names tell."""
    names = [[name for name, _ in ages(kind, 0)] for kind in kinds]
    dynamic = {name for each in names for name in each if parent_of(name) != name.lower()}
    parents = set(map(parent_of, dynamic))
    for kind, each in zip(kinds, names, strict=True):
        if own := [name for name in each if name not in dynamic]:
            slot = kind.attributes
            if _is_partitionable(slot) or not parents.isdisjoint(map(str.lower, own)):
                slot = _emptied(slot | {"partitionableslot": "true"})
            yield SlotKind(slot, _policy(slot) or (), dict.fromkeys(own, 0), cut_down=True)


def _why_closed(slot: Attributes, clauses: tuple[str, ...] | None, age_of: dict[str, int]) -> str:
    if slot.get("offline") == "true":
        return "are offline"
    if slot.get("draining") == "true" or slot.get("state") == '"Drained"':
        return "are draining"
    if clauses is None:
        return "take no jobs at present"
    return "have not been heard from lately" if max(age_of.values()) < 0 else ""


def ages(kind: Kind, clock: int) -> Iterator[tuple[str, int]]:
    """Yields each slot's name, and for how long it has been as it is: -1 if its ad is too old."""
    for member in kind.members:
        if isinstance(name := member["Name"], str):
            yield name, _unchanged_for(member, kind.attributes, clock)


def _unchanged_for(member: Member, attributes: Attributes, clock: int) -> int:
    """Returns for how long a slot has been as it is, or -1 if its ad is too old to tell."""
    heard, sent = whole_number(member["LastHeardFrom"]), whole_number(member["MyCurrentTime"])
    ad_age = max(0, clock - heard) if heard else 0
    if ad_age > _OLDEST_FREE_AD:
        return -1
    since = max(whole_number(member[name]) for name in _SINCE)
    # A partitionable slot is Unclaimed for life, so its state does not date what it has left.
    undated = _is_partitionable(attributes) and member["NumDynamicSlotsTime"] is None
    return 0 if undated or not (since and sent) else max(0, sent - since) + ad_age


def _policy(slot: Attributes) -> tuple[str, ...] | None:
    """Returns a slot's clauses, or None if it takes no jobs and hides what it would take."""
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
    # A partitionable slot advertises only what it has left.
    if not _is_partitionable(slot):
        return slot
    emptied = dict(slot)
    for name in map(str.lower, resources(slot)):
        total = slot.get(f"totalslot{name}", UNKNOWN)
        if total != slot.get(name):
            emptied[name] = total
            # Devices that are in use are missing from this list, and may be from the other.
            if name not in _WITHOUT_DEVICES:
                emptied[f"available{name}"] = slot.get(every_device(name), UNKNOWN)
                if str(slot.get(f"assigned{name}", "").count(",") + 1) != total:
                    emptied[f"assigned{name}"] = UNKNOWN
    return emptied
