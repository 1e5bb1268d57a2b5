"""Sorts the ads of saved tool output by the daemon that they came from."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from reconciler.model.ads import JobStatus
from reconciler.model.groups import gather
from reconciler.model.names import address_in, endpoint, number_of, schedd_of, startd_of
from reconciler.model.source import Source, Target
from reconciler.model.text import classad_string
from reconciler.sources.client import AdType
from reconciler.sources.saved.client import Answer, Look
from reconciler.sources.saved.dumps import Banner
from reconciler.sources.saved.records import Record

# Times on the schedd's clock, for output that does not say when it was made.
_PAST = ("EnteredCurrentStatus", "QDate", "ShadowBday", "LastJobLeaseRenewal")


class Contents(Struct, kw_only=True):
    ads: dict[AdType, list[Record]] = {}
    # For each job, the banner that it stood under.
    banners: list[Banner] = []


def by_daemon(
    jobs: Sequence[Contents], slots: Sequence[Contents], direct: Sequence[Contents]
) -> Look:
    collectors = _collectors(slots)
    startds = _startds(direct, collectors)
    schedds = _schedds(jobs, collectors)
    if any(not job.has("GlobalJobId") for file in jobs for job in file.ads.get("job", ())):
        _join_by_number(schedds, [*collectors.values(), *startds.values()])
    return {**collectors, **schedds, **startds}


def _collectors(files: Sequence[Contents]) -> Look:
    # Each file is a view of its own, since nothing says that two are of one collector.
    look = {}
    for number, file in enumerate(files, 1):
        name = _stand_in_name(number, files)
        ads: dict[AdType, list[Record]]
        ads = {ad_type: records for ad_type, records in file.ads.items() if ad_type != "job"}
        ads["slot"] = _newest_of_each(ads["slot"])
        clock = _latest((*each for each in ads.values()), "LastHeardFrom")
        if len(own := ads.get("collector", [])) == 1:
            clock = max(clock, _latest(own, "StatsLastUpdateTime"))
        # A collector tells its clock in its own ad, whichever slots are asked for.
        told = (classad_string(name), str(clock))
        ads["collector"] = [Record.of(("Name", "StatsLastUpdateTime"), told)]
        moment = clock or _latest(ads["slot"], "MyCurrentTime")
        look[Target(Source("collector", name), name)] = Answer(ads, clock or moment, moment)
    return look


def _newest_of_each(slots: list[Record]) -> list[Record]:
    # One slot twice, as when output is appended to a file, is not two slots.
    newest: dict[tuple[str, str] | int, Record] = {}
    for place, slot in enumerate(slots):
        name = slot.text("Name").lower()
        key = (name, endpoint(slot.text("MyAddress"))) if name else place
        if key not in newest or _sent(slot) >= _sent(newest[key]):
            newest[key] = slot
    return list(newest.values())


def _startds(files: Sequence[Contents], collectors: Look) -> Look:
    # Where a startd is in several files, the latest speaks for it.
    answers: dict[tuple[str, str], tuple[Target, Answer]] = {}
    for file in files:
        by_process = gather(
            ((name, endpoint(slot.text("MyAddress"))), slot)
            for slot in _newest_of_each(file.ads["slot"])
            if (name := startd_of(slot.text("Name")))
        )
        for key, slots in by_process.items():
            clock = _latest(slots, "MyCurrentTime")
            if key not in answers or clock >= answers[key][1].clock:
                target = Target(Source("startd", key[0]), address_in(slots[0].text("MyAddress")))
                answers[key] = target, Answer({"slot": slots}, clock, clock)
    skews = _skews(collectors) if answers else {}
    for target, answer in answers.values():
        answer.moment -= skews.get(target.source.name, 0)
    return dict(answers.values())


def _skews(collectors: Look) -> dict[str, int]:
    return {
        startd_of(slot.text("Name")): sent - heard
        for answer in collectors.values()
        for slot in answer.ads["slot"]
        if (sent := _sent(slot)) and (heard := slot.number("LastHeardFrom"))
    }


def _schedds(files: Sequence[Contents], collectors: Look) -> Look:
    # A queue may be spread over several files. It is as old as the oldest of them.
    addresses = {
        ad.text("Name").lower(): address_in(ad.text("MyAddress"))
        for answer in collectors.values()
        for ad in answer.ads.get("schedd", ())
    }
    parts: dict[str, list[tuple[int, dict[str, Record]]]] = {}
    for number, file in enumerate(files, 1):
        queues: dict[str, dict[str, Record]] = {}
        for job, banner in zip(file.ads.get("job", ()), file.banners, strict=True):
            if not job.has("GlobalJobId") and job.has("ClusterId", "ProcId"):
                job_id = f"{job.number('ClusterId')}.{job.number('ProcId')}"
                job = job.replaced("GlobalJobId", classad_string(job_id))
            if _has_left(job) and job.number("JobStatus") == JobStatus.REMOVED:
                # This keeps it from being taken for a removed job that is stuck in the queue.
                job = job.replaced("LeaveJobInQueue", "true")
            job_id = job.text("GlobalJobId")
            name = schedd_of(job_id) or banner.name or _stand_in_name(number, files)
            queues.setdefault(name, {})[job_id] = job
            if banner.address and banner.name == name:
                addresses.setdefault(name.lower(), address_in(banner.address))
        for name, jobs in queues.items():
            clock = _latest(jobs.values(), "ServerTime") or _latest(jobs.values(), *_PAST)
            parts.setdefault(name, []).append((clock, jobs))
    look = {}
    for name, of_schedd in parts.items():
        of_schedd.sort(key=lambda part: part[0])
        latest = {**jobs for _, jobs in of_schedd}
        # A history's time is that of the last job to leave, which may be days ago.
        of_queue = (clock for clock, jobs in of_schedd if not all(map(_has_left, jobs.values())))
        clock = next(of_queue, of_schedd[-1][0])
        target = Target(Source("schedd", name), addresses.get(name.lower(), ""))
        look[target] = Answer({"job": list(latest.values())}, clock, clock)
    return look


def _has_left(job: Record) -> bool:
    # A history holds jobs whose clean-up is done, and has no ServerTime as condor_q gives.
    return job.has("JobFinishedHookDone") and not job.has("ServerTime")


def _join_by_number(schedds: Look, answers: Iterable[Answer]) -> None:
    # A job known only as `cluster.proc` is the job of that number on the slot that it names.
    runs = {
        (job.text("RemoteHost").lower(), job.text("GlobalJobId"))
        for answer in schedds.values()
        for job in answer.ads["job"]
    }
    for answer in answers:
        slots = answer.ads["slot"]
        for place, slot in enumerate(slots):
            number = number_of(slot.text("GlobalJobId"))
            if number and (slot.text("Name").lower(), number) in runs:
                slots[place] = slot.replaced("GlobalJobId", classad_string(number))


def _stand_in_name(number: int, files: Sequence[Contents]) -> str:
    return "(saved)" if len(files) == 1 else f"(saved {number})"


def _sent(slot: Record) -> int:
    return slot.number("MyCurrentTime") or 0


def _latest(ads: Iterable[Record], *times: str) -> int:
    return max((ad.number(name) or 0 for ad in ads for name in times), default=0)
