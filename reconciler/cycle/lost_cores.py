"""Counts the cores that findings cost: each core once, and only while it does no useful work."""

import math
from collections import Counter
from collections.abc import Iterable

from msgspec import structs

from reconciler.model.ads import Slot
from reconciler.model.finding import ANY_JOB, Cost, Finding, FindingKey, WastedSlot
from reconciler.model.groups import gather
from reconciler.model.memory import OpenFinding
from reconciler.model.names import startd_of
from reconciler.model.snapshot import BestSlots, Snapshot


def count(findings: dict[FindingKey, OpenFinding], pool: Snapshot) -> None:
    """Sets each finding's cores."""
    cores = Counter[int]()
    for cost in costs((each.finding for each in findings.values()), pool):
        cores[id(cost.finding)] += cost.cores
    for key, standing in findings.items():
        finding, now = standing.finding, cores[id(standing.finding)]
        # A finding from a database of format 0001 has cores and no loss.
        if (finding.loss.slots or finding.loss.startds) and finding.cores != now:
            findings[key] = structs.replace(standing, finding=structs.replace(finding, cores=now))


def costs(findings: Iterable[Finding], pool: Snapshot) -> list[Cost]:
    """Returns what each finding costs on each startd. The weightiest finding gets a shared core."""
    losing = sorted((f for f in findings if f.loss.slots or f.loss.startds), key=_precedence)
    whole = gather((each.name, (f, each.cores)) for f in losing for each in f.loss.startds)
    in_part = gather((startd_of(slot.name), (f, slot)) for f in losing for slot in f.loss.slots)
    found = [Cost(first, name, cores) for name, [(first, cores), *_] in whole.items()]
    for name, wasted in in_part.items():
        if name not in whole:
            found += _of_slots(name, wasted, pool)
    return found


def _precedence(finding: Finding) -> tuple[bool, ...]:
    probable, of_one_daemon = finding.confidence == "probable", finding.blame.kind != "pool"
    return bool(finding.ignored), probable, of_one_daemon, finding.loss.may_be_meant


def _of_slots(startd: str, wasted: list[tuple[Finding, WastedSlot]], pool: Snapshot) -> list[Cost]:
    best = pool.slots.get(startd)
    slots = best.slots if best else ()
    running = {(slot.name.lower(), slot.job) for slot in slots if _runs_its_job(slot, pool)}
    if unfit := [(finding, lost) for finding, lost in wasted if lost.job == ANY_JOB]:
        # These are all of its cores but those whose job has lasted, which may yet be stuck.
        stuck = [pair for pair in wasted if (pair[1].name.lower(), pair[1].job) in running]
        return _each_once(startd, unfit + stuck, set(), math.inf)
    working = {name for name, _ in running - {(lost.name.lower(), lost.job) for _, lost in wasted}}
    # A lost dynamic slot's cores go on to other slots, so no more are lost than do no work.
    idle = (slot for slot in slots if slot.name.lower() not in working)
    most = sum(_cores_of(slot, best, pool) for slot in idle) if best else math.inf
    return _each_once(startd, wasted, working, most)


def _runs_its_job(slot: Slot, pool: Snapshot) -> bool:
    job = pool.job(slot.job) if slot.job else None
    return job is not None and job.running and job.slot == slot.name


def _each_once(
    startd: str, wasted: list[tuple[Finding, WastedSlot]], skipped: set[str], most: float
) -> list[Cost]:
    found = []
    for finding, lost in wasted:
        if lost.name.lower() not in skipped and (cores := int(min(lost.cores, most))) > 0:
            skipped.add(lost.name.lower())
            most -= cores
            found.append(Cost(finding, startd, cores))
    return found


def _cores_of(slot: Slot, best: BestSlots, pool: Snapshot) -> float:
    """Returns infinity if it is not known. A narrow read of a startd leaves the cores out."""
    if slot.cpus:
        return slot.cpus
    if best.startd.detailed or not best.startd.ok:
        return 0 if slot.partitionable else math.inf
    copy = pool.copy_of(slot.name)
    return copy[1].cpus if copy and (copy[1].cpus or slot.partitionable) else math.inf
