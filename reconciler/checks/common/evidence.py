"""Sets what the three views say of a job or slot side by side."""

from typing import Any

from reconciler.model.ads import Slot
from reconciler.model.finding import Confidence
from reconciler.model.names import number_of, parent_of, schedd_of
from reconciler.model.snapshot import Snapshot
from reconciler.model.text import counted, duration
from reconciler.model.views import CollectorView, ScheddView, StartdView, View

Cells = dict[str, str]


def views(
    pool: Snapshot, slot_name: str, job_id: str = "", collector: CollectorView | None = None
) -> dict[str, Any]:
    """Returns the evidence's `views`, and a job's `owner`. Ages are on each daemon's own clock."""
    said = {}
    if job_id:
        said["schedd"] = _of_schedd(pool.schedd_of(job_id), job_id)
    if slot_name:
        said["collector"] = _of_collector(pool, slot_name, collector)
        said["startd"] = _of_startd(pool, slot_name)
    owner = _owner(pool, slot_name, job_id) if job_id else ""
    return {"views": said} | ({"owner": owner} if owner else {})


def confidence(startd: StartdView) -> Confidence:
    return "confirmed" if startd.ok else "probable"


def job_label(job_id: str) -> str:
    schedd = schedd_of(job_id)
    return f"{number_of(job_id)} of {schedd}" if schedd else job_id


def group_label(job_id: str, owner: str, count: int) -> str:
    """Returns the start of a sentence about one job and those like it, `count` in all."""
    others = f", with {counted(count - 1, 'job')} like it" if count > 1 else ""
    whose = f"owner {owner}" if owner else "no known owner"
    return f"Job {job_label(job_id)} ({whose}{others})"


def startd_uptime(pool: Snapshot, slot_name: str) -> int | None:
    """Returns how long the slot's startd has been up, which only a collector's ad tells."""
    if copy := pool.copy_of(parent_of(slot_name)):
        collector, ad = copy
        if ad.startd_started and ad.sent:
            return ad.dispatched - ad.startd_started + collector.age(ad.heard)
    return None


def _owner(pool: Snapshot, slot_name: str, job_id: str) -> str:
    """Returns the job's owner. Once the job has left its queue, only its slot tells."""
    if (job := pool.job(job_id)) and job.owner:
        return job.owner
    copy = pool.copy_of(slot_name)
    ads = pool.own_ad(slot_name), copy and copy[1]
    users = (ad.user for ad in ads if ad and ad.job == job_id and ad.user)
    return next(users, "").partition("@")[0]


def _unread(view: View | None) -> Cells:
    reason = f": {view.failure}" if view and view.failure else ""
    return {"state": f"not read{reason}"}


def _of_schedd(schedd: ScheddView | None, job_id: str) -> Cells:
    if not (schedd and schedd.ok):
        return _unread(schedd)
    if (job := schedd.jobs.get(job_id)) is None:
        return {"state": "no such job", "job": number_of(job_id)}
    cells = {
        "state": job.status_name + (", disconnected" if job.running and job.disconnected else ""),
        "job": number_of(job.id),
        "slot": job.slot,
    }
    if since := job.shadow_started if job.running else job.entered_status:
        cells["for"] = duration(schedd.age(since))
    return cells


def _of_collector(pool: Snapshot, slot_name: str, collector: CollectorView | None) -> Cells:
    if (copy := pool.copy_of(slot_name, collector)) is None:
        return {"state": "no such ad"} if pool.answering_collectors() else _unread(None)
    collector, ad = copy
    age = collector.age(ad.heard)
    return _of_slot(ad, age) | ({"ad age": duration(age)} if ad.heard else {})


def _of_startd(pool: Snapshot, slot_name: str) -> Cells:
    startd = pool.startd_of(slot_name)
    if not (startd and startd.ok):
        return _unread(startd)
    slot = pool.own_ad(slot_name)
    return _of_slot(slot, 0) if slot else {"state": "no such slot"}


def _of_slot(slot: Slot, ad_age: int) -> Cells:
    cells = {
        "state": f"{slot.state}/{slot.activity}",
        "job": number_of(slot.job) or _no_job(slot),
        "slot": slot.name,
    }
    if slot.sent and slot.entered_activity:
        cells["for"] = duration(max(0, slot.dispatched - slot.entered_activity) + ad_age)
    return cells


def _no_job(slot: Slot) -> str:
    if slot.holds_data:
        return "none: it holds data"
    return "not in the ad" if slot.hides_its_job else "none"
