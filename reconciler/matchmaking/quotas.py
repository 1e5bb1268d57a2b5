"""Tries the limits on users, groups and projects. It reads plain values, and evaluates nothing."""

import re
from collections.abc import Iterable, Mapping, Sequence

from reconciler.model.accounting import (
    AccountingAd,
    CycleAd,
    LimitedSlot,
    ProjectAd,
    SubmitterAd,
    UserAd,
)
from reconciler.model.idle import RECENT, Judgement, Limits, Rejection
from reconciler.model.text import counted, duration, shortened

TRANSFER_SETTINGS = (
    "SCHEDD_ENABLE_PER_USER_MATCH_LIMITS",
    "MAX_CONCURRENT_UPLOADS_PER_USER",
    "MAX_CONCURRENT_UPLOADS",
)
# These reasons for a rejection say only that the slots were taken.
_POOL_WAS_FULL = ("no match", "insufficient priority", "PREEMPTION_", "submitter limit")
_NO_GROUP = "<none>"
_CONCURRENCY_LIMIT = re.compile(r"([A-Za-z_][\w.]*)(?::(\d+\.?\d*))?", re.ASCII)


def of_rejection(judgement: Judgement, rejection: Rejection | None) -> Limits:
    """Returns the limit that the autocluster's last rejection names, if any."""
    if rejection is None or rejection.ago > RECENT:
        unknown = ("its concurrency limits, of which the negotiator has said nothing lately",)
        return Limits(open=() if judgement.demand.concurrency_limits is None else unknown)
    if rejection.reason.startswith(_POOL_WAS_FULL):
        return Limits()
    said = shortened(rejection.reason, 200)
    return Limits(reached=(f'the negotiator said "{said}" {duration(rejection.ago)} ago',))


def concurrency_settings(judgement: Judgement) -> list[str]:
    names = _amounts(judgement.demand.concurrency_limits or "")
    return [*_settings_of(name) for name in names]


def concurrency_in_use(slots: Iterable[LimitedSlot]) -> dict[str, float]:
    in_use: dict[str, float] = {}
    # Each collector lists every slot.
    for limits in {slot.name: slot.limits for slot in slots}.values():
        for name, amount in _amounts(limits).items():
            in_use[name] = in_use.get(name, 0) + amount
    return in_use


def of_concurrency(
    judgement: Judgement, negotiators: Sequence[Mapping[str, str]], in_use: Mapping[str, float]
) -> Limits:
    """Returns a limit that is reached. None is proved free: the negotiator counts more than ads."""
    for name, amount in _amounts(judgement.demand.concurrency_limits or "").items():
        values = (
            [each.get(setting, "unread") for setting in _settings_of(name)] for each in negotiators
        )
        caps = [next(filter(None, each), "") for each in values]
        used = in_use.get(name, 0)
        if caps and all(cap.isdecimal() and used + amount > float(cap) for cap in caps):
            uses = f"{used:g} of {caps[0]} are in use, and it needs {amount:g}"
            return Limits(reached=(f"of concurrency limit {name}, {uses}",))
    return Limits()


def submitter_of(judgement: Judgement, submitters: Sequence[SubmitterAd]) -> str | None:
    wanted = judgement.kind.schedd, judgement.demand.group or judgement.kind.owner
    return next(
        (s.name for s in submitters if (s.schedd, s.name.rpartition("@")[0]) == wanted), None
    )


def of_accounting(
    judgement: Judgement,
    submitter: str | None,
    ads: Sequence[AccountingAd],
    cycles: Sequence[CycleAd],
) -> Limits:
    limits = _of_last_cycle(judgement, submitter or "", cycles)
    own = [ad for ad in ads if ad.name == submitter and not ad.is_group]
    if not own:
        why = "which no accounting ad shows"
        quota = (f"the quota of its accounting group, {why}",) if judgement.demand.group else ()
        return limits + Limits(open=quota, unread=(f"its submitter's ceiling, {why}",))
    # Several negotiators keep separate accounts, and each collector has a copy.
    newest = max(own, key=lambda ad: ad.heard)
    groups = {ad.name: ad for ad in sorted(ads, key=lambda ad: ad.heard) if ad.is_group}
    limits += _of_ceiling(judgement, newest) + _of_quota(judgement, newest.group, groups)
    at_share = any(submitter in _names(cycle.at_share) for cycle in cycles)
    in_group = newest.group in groups.keys() - {_NO_GROUP}
    if judgement.free_slot and in_group and at_share and not (limits.reached or limits.neglect):
        limits += Limits(
            open=(f"its share of group {newest.group}, at which the last cycle stopped",)
        )
    return limits


def of_user(judgement: Judgement, users: Sequence[UserAd] | None) -> Limits:
    if users is None:
        return Limits(unread=("its owner's MaxJobsRunning, since its schedd would not say",))
    own = [user for user in users if user.owner == judgement.kind.owner]
    limits = sum((_of_record(judgement, "user", user) for user in own), Limits())
    # Users of several domains can share a name.
    return limits if len(own) == 1 else Limits(open=limits.reached)


def of_project(judgement: Judgement, projects: Sequence[ProjectAd] | None) -> Limits:
    if projects is None:
        return Limits(unread=("its project's MaxJobsRunning, since its schedd would not say",))
    own = (each for each in projects if each.name.lower() == judgement.demand.project.lower())
    return sum((_of_record(judgement, "project", project) for project in own), Limits())


def of_scheduler_jobs(judgement: Judgement, limit: int, users: Sequence[UserAd] | None) -> Limits:
    name = "MAX_RUNNING_SCHEDULER_JOBS_PER_OWNER"
    own = [user for user in users or () if user.owner == judgement.kind.owner]
    if limit and len(own) != 1:
        return Limits(unread=(f"{name}, since its schedd does not count its owner's jobs",))
    running = own[0].in_scheduler_universe if own else 0
    reason = f"its owner runs {counted(running, 'such job')}, and {name} is {limit:,}"
    return Limits(reached=(reason,) if running >= limit else ())


def of_transfers(uploads: int, settings: Mapping[str, str]) -> Limits:
    """Tries MAX_CONCURRENT_UPLOADS_PER_USER on the schedd's total, since no ad has a user's."""
    enabled, per_user, in_all = (settings.get(name, "") for name in TRANSFER_SETTINGS)
    if per_user.isdecimal():
        limit = int(per_user)
    elif in_all.isdecimal() and per_user in ("", "-1"):
        limit = int(in_all) // 5
    else:
        unknown = ("MAX_CONCURRENT_UPLOADS_PER_USER, which could not be read",)
        return Limits(open=unknown) if uploads else Limits(unread=unknown)
    if enabled.lower() == "false" or not limit:
        return Limits()
    if uploads < limit:
        return Limits(offers=((limit, "MAX_CONCURRENT_UPLOADS_PER_USER"),))
    queued = f"its schedd has {counted(uploads, 'input transfer')}, and does not say whose"
    return Limits(open=(f"MAX_CONCURRENT_UPLOADS_PER_USER, since {queued}",))


def _amounts(limits: str) -> dict[str, float]:
    """Returns how much of each limit a list such as "licence, disk:2.5" takes."""
    return {n.lower(): float(amount or 1) for n, amount in _CONCURRENCY_LIMIT.findall(limits)}


def _settings_of(limit: str) -> list[str]:
    """Returns the settings that can cap a concurrency limit. The first that is set counts."""
    scope = limit.upper().rpartition(".")[0]
    of_scope = [f"CONCURRENCY_LIMIT_DEFAULT_{scope}"] if scope else []
    return [f"{limit.upper()}_LIMIT", *of_scope, "CONCURRENCY_LIMIT_DEFAULT"]


def _of_record(judgement: Judgement, noun: str, record: UserAd | ProjectAd) -> Limits:
    running = record.running + record.suspended
    if judgement.demand.scheduler_universe:
        running = record.in_scheduler_universe
    if record.max_running is None or running < record.max_running:
        return Limits()
    runs = f"{noun} {record.name} runs {counted(running, 'job')}"
    return Limits(reached=(f"{runs}, and has a MaxJobsRunning of {record.max_running:,}",))


def _of_ceiling(judgement: Judgement, ad: AccountingAd) -> Limits:
    left, ceiling = ad.ceiling - int(ad.in_use), f"{ad.in_use:g} of a ceiling of {ad.ceiling:,}"
    if ad.ceiling >= 0 and left < 1:
        return Limits(reached=(f"submitter {ad.name} uses {ceiling}",))
    # The negotiator skips a submitter with less left than the smallest slot weighs.
    if ad.ceiling >= 0 and judgement.free_slot and left < judgement.free_slot.cpus:
        return Limits(open=(f"whether a slot fits the ceiling of {ad.name}, who uses {ceiling}",))
    return Limits()


def _of_quota(judgement: Judgement, name: str, groups: Mapping[str, AccountingAd]) -> Limits:
    # A group that takes no surplus limits itself and every group below it.
    for group in groups.values():
        below = f"{group.name}."
        if group.surplus == "no" and group.quota is not None and f"{name}.".startswith(below):
            in_use = sum(g.in_use for g in groups.values() if f"{g.name}.".startswith(below))
            if group.name != _NO_GROUP and in_use + judgement.demand.cpus > group.quota:
                uses = f"group {group.name} uses {in_use:g} of a quota of {group.quota:g}"
                return Limits(reached=(f"{uses}, and takes no surplus",))
    return Limits()


def _of_last_cycle(judgement: Judgement, submitter: str, cycles: Sequence[CycleAd]) -> Limits:
    schedd, last = judgement.kind.schedd, "in its last cycle the negotiator"
    signs = {
        f"{last} ran out of time for {submitter} (NEGOTIATOR_MAX_TIME_PER_SUBMITTER)": any(
            submitter in _names(cycle.out_of_time) for cycle in cycles
        ),
        f"{last} ran out of time for {schedd} (NEGOTIATOR_MAX_TIME_PER_SCHEDD)": any(
            schedd in _names(cycle.schedds_out_of_time) for cycle in cycles
        ),
        f"{last} failed to negotiate with its schedd for {submitter}": any(
            submitter in _names(cycle.failed) for cycle in cycles
        ),
    }
    return Limits(neglect=tuple(sign for sign, seen in signs.items() if seen))


def _names(listed: str) -> list[str]:
    return re.findall(r"[^\s,]+", listed)
