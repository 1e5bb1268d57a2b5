"""Judges what a job requires of each GPU, or other device, such as `Capability >= 9.0`.

A slot has a record for each of its devices, and a partitionable slot lists only the free ones.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from classad2 import ClassAd, ExprTree

from reconciler.matchmaking.clauses import join, split
from reconciler.matchmaking.evaluation import Test, Trial, is_true
from reconciler.matchmaking.expressions import at_time, brief, distinct, readable, references
from reconciler.matchmaking.kinds import whole_number
from reconciler.matchmaking.slots import every_device
from reconciler.model.idle import Attributes, Blocker

# As condor_submit writes it.
_CLAUSE = re.compile(
    r"countMatches\(MY\.Require(\w+), ?TARGET\.Available\1\) >= Request\1", re.IGNORECASE
)
_PROPERTY = re.compile(r"[A-Za-z]\w{0,99}", re.ASCII)
_COMPARISON = re.compile(r"(?P<name>[A-Za-z]\w*) (?P<operator>>=|>|<=|<) (?P<operand>[\w.+*/ -]+)")
_MAX_PROPERTIES, _MAX_DEVICES, _SHOWN = 50, 1000, 4


def properties_read(jobs: Iterable[Attributes]) -> dict[str, list[str]]:
    """Returns the properties that jobs read, by kind of device."""
    found: dict[str, list[str]] = {}
    for job in jobs:
        for resource in _CLAUSE.findall(job.get("requirements", "")):
            names = found.setdefault(resource.lower(), [])
            names += _properties(job, f"require{resource.lower()}")
    return {resource: distinct(names) for resource, names in list(found.items())[:_MAX_PROPERTIES]}


def attributes_for(resource: str, properties: Sequence[str]) -> list[str]:
    """Returns what to fetch of a slot. It has GPUs_X for each X that all its GPUs share."""
    shared = [f"{resource}_{name}" for name in properties[:_MAX_PROPERTIES]]
    return [f"Assigned{resource}", f"TotalSlot{resource}", *shared]


def has_busy_devices(slot: ClassAd, resource: str) -> bool:
    total = whole_number(slot.get(f"TotalSlot{resource}"))
    return total > whole_number(slot.get(resource)) and f"Available{resource}" in slot


def list_alike_devices(slot: ClassAd, resource: str, properties: Sequence[str]) -> bool:
    """Lists all of a slot's devices, if they share the properties."""
    if not all(f"{resource}_{name}" in slot for name in properties):
        return False
    record = ClassAd({name: slot[f"{resource}_{name}"] for name in properties})
    count = min(whole_number(slot[f"TotalSlot{resource}"]), _MAX_DEVICES)
    slot[every_device(resource)] = ExprTree(f"{{{','.join([repr(record)] * count)}}}")
    return True


def record_names(slot: ClassAd, resource: str) -> list[str]:
    assigned = slot.get(f"Assigned{resource}")
    ids = re.findall(r"[^\s,]+", assigned) if isinstance(assigned, str) else []
    return [f"{resource}_{re.sub(r'[^A-Za-z0-9]+', '_', each)}" for each in ids]


def list_devices(slot: ClassAd, resource: str, records: ClassAd) -> None:
    """Lists all of a slot's devices, if `records` has every one."""
    names = record_names(slot, resource)
    complete = len(names) == whole_number(slot[f"TotalSlot{resource}"])
    if complete and all(isinstance(records.get(name), ClassAd) for name in names):
        listed = ",".join(repr(records.lookup(name)) for name in names)
        slot[every_device(resource)] = ExprTree(f"{{{listed}}}")


def blocker(trial: Trial, test: Test, among: Sequence[int], place: str) -> Blocker | None:
    """Returns why no slot has enough such devices, or None for a clause about something else."""
    if not (found := _CLAUSE.fullmatch(test.clause)):
        return None
    resource, clause = found[1], readable(test.clause)
    groups = {test.grouping.group_of[slot] for slot in among}
    by_slot = [_devices(test.grouping.ad(group), resource) for group in groups]
    devices = list({repr(device): device for each in by_slot for device in each}.values())
    if not devices:
        reason = f"no slot{place} lists any {resource}"
        return Blocker(clause, "job", reason, lower=(f"Request{resource}", "0"))

    def meets(device: ClassAd, clauses: Iterable[str]) -> bool:
        return is_true(ExprTree(at_time(join(clauses), trial.now)).eval(device, test.job))

    wanted, kept = split(trial.job.get(f"require{resource.lower()}", "undefined")), list[str]()
    for each in wanted:
        if any(meets(device, [*kept, each]) for device in devices):
            kept.append(each)
    if len(kept) == len(wanted):
        most = max(len([d for d in each if meets(d, wanted)]) for each in by_slot)
        asked = ExprTree(f"Request{resource}").eval(test.job)
        reason = f"asks {asked} such {resource}, the most in one slot{place} is {most}"
        return Blocker(clause, "job", reason, lower=(f"Request{resource}", str(most)))
    reasons = [
        f"no one of the {resource}{place} also has {brief(each)}"
        if any(meets(device, [each]) for device in devices)
        else _offer(each, resource, devices, test.job, place)
        for each in wanted
        if each not in kept
    ]
    # Without this clause the job would match, and the startd would then find it no device.
    lower = f"Require{resource}", readable(join(kept))
    return Blocker(clause, "job", "; ".join(reasons[:_SHOWN]), lower=lower)


def _properties(job: Attributes, attribute: str) -> Iterator[str]:
    pending = [attribute]
    for name in pending:
        for reference in references(job.get(name, "")):
            if reference.name.lower() not in job:
                yield from _PROPERTY.findall(reference.name)
            elif reference.name.lower() not in pending:
                pending.append(reference.name.lower())


def _devices(slot: ClassAd, resource: str) -> list[ClassAd]:
    count = whole_number(ExprTree(f"size(Available{resource})").eval(slot))
    listed = (ExprTree(f"Available{resource}[{n}]").eval(slot) for n in range(count))
    return [device for device in listed if isinstance(device, ClassAd)]


def _offer(clause: str, resource: str, devices: list[ClassAd], job: ClassAd, place: str) -> str:
    compared = _COMPARISON.fullmatch(clause)
    if compared and (values := [d[compared["name"]] for d in devices if compared["name"] in d]):
        asked = ExprTree(compared["operand"]).eval(job)
        if all(type(value) in (int, float) for value in (asked, *values)):
            best = max(values) if compared["operator"][0] == ">" else min(values)
            wants = f"{compared['name']} {compared['operator']} {asked}"
            return f"wants {resource} with {wants}, and the best{place} is {best}"
    facts = []
    for name in distinct(r.name for r in references(clause) if r.name not in job):
        texts = sorted({brief(repr(d.lookup(name))) for d in devices if name in d})
        facts.append(f"{name} is {' or '.join(texts[:_SHOWN])}" if texts else f"none has {name}")
    return ", and ".join([f"wants {resource} with {brief(clause)}", *facts[:_SHOWN]])
