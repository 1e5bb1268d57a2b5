"""Opens saved tool output, and refuses a file that is not what its option takes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, get_args

from reconciler.model.errors import UserError
from reconciler.model.views import SAVED_OUTPUT
from reconciler.sources.client import AdType
from reconciler.sources.saved import damage, dumps
from reconciler.sources.saved.client import SavedClient
from reconciler.sources.saved.dumps import MAX_ADS, BadDump
from reconciler.sources.saved.records import Record
from reconciler.sources.saved.sorting import Contents, by_daemon

Role = Literal["jobs", "slots", "direct"]

_COMMANDS = {
    "jobs": "condor_q -global -allusers -long",
    "slots": "condor_status -long",
    "direct": "condor_status -direct MACHINE -long",
}
_AD_TYPES: dict[str, AdType] = {
    "job": "job",
    "machine": "slot",
    "slot": "slot",
    "scheduler": "schedd",
    "negotiator": "negotiator",
    "collector": "collector",
}
# What two ads of a busy slot are compared by.
_RUN = ("GlobalJobId", "PublicClaimId", "EnteredCurrentActivity")


class _File(Contents):
    path: Path
    role: Role

    def refusal(self, problem: str) -> UserError:
        return UserError(
            f"{self.path} {problem}. For --{self.role}, save the whole output of: "
            f"{_COMMANDS[self.role]}"
        )


def open_files(jobs: Sequence[Path], slots: Sequence[Path], direct: Sequence[Path]) -> SavedClient:
    """Returns a client of the files. Raises UserError for one that its option does not take."""
    job_files, slot_files, direct_files = (
        [_read(path, role) for path in dict.fromkeys(paths)]
        for role, paths in zip(get_args(Role), (jobs, slots, direct), strict=True)
    )
    if not (slots or direct or any(file.ads for file in job_files)):
        raise job_files[0].refusal("holds no jobs, so there is nothing to check")
    if bool(jobs) + bool(slots) + bool(direct) > 1:
        _must_be_comparable(slot_files + direct_files, bool(slots and direct))

    return SavedClient([by_daemon(job_files, slot_files, direct_files)], SAVED_OUTPUT)


def _read(path: Path, role: Role) -> _File:
    file, count = _File(path, role), 0
    try:
        for count, (record, banner) in enumerate(dumps.read(path), 1):
            if count > MAX_ADS:
                raise BadDump(f"holds more than {MAX_ADS:,} ads, the limit for one file")
            # A collector shows absent ads only on request, and they are old by design.
            if (ad_type := _type_of(record)) and not record.is_true("Absent"):
                file.ads.setdefault(ad_type, []).append(record)
                if ad_type == "job":
                    file.banners.append(banner)
        _must_suit_its_role(file, count)
    except BadDump as error:
        raise file.refusal(str(error)) from None
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    return file


def _type_of(record: Record) -> AdType | None:
    if declared := record.text("MyType"):
        return _AD_TYPES.get(declared.lower())
    # Output made with -attributes, or the remains of an ad that was cut.
    if record.has("State") or record.has("Activity"):
        return "slot"
    return "job" if record.has("JobStatus") or record.has("ProcId") else None


def _must_suit_its_role(file: _File, count: int) -> None:
    ad_type: AdType = "job" if file.role == "jobs" else "slot"
    ads = file.ads.get(ad_type)
    if not ads:
        if "job" in file.ads:
            raise BadDump("holds jobs, not slots; give it as --jobs")
        if "slot" in file.ads:
            raise BadDump("holds slots, not jobs; give it as --slots or --direct")
        # condor_q prints nothing for an empty queue.
        if count or ad_type == "slot":
            raise BadDump(f"holds no {ad_type} ads")
        return
    if any(map(_is_of_one_run, ads)):
        raise BadDump(
            "is a history of runs that have ended, such as a startd's or one of job epochs, "
            "which does not say what became of the jobs"
        )
    if len(ads) > 1 and all(len(ad.values) == 1 for ad in ads):
        raise BadDump("has one attribute to an ad, or a blank line after every line")
    if all(_lacking(ad, ad_type) for ad in ads):
        raise BadDump(f"has no {ad_type} ad with {_lacking(ads[0], ad_type)}")
    for ad, end in ((ads[0], "first"), (ads[-1], "last")):
        if lacking := _lacking(ad, ad_type):
            raise BadDump(f"is cut off: its {end} {ad_type} ad has no {lacking}")
    if all(_unreadable(ad, ad_type) for ad in ads):
        name = _unreadable(ads[0], ad_type)
        cause = damage.changed_characters("\n".join(ads[0].values))
        raise BadDump(cause or f"has no {ad_type} ad whose {name} is written as HTCondor writes it")


def _is_of_one_run(ad: Record) -> bool:
    # A user can give a job either mark, so an ad from a queue or its history is never one.
    marked = ad.has("EpochWriteDate") or ad.has("StarterExitStatus")
    return marked and not (ad.has("ServerTime") or ad.has("JobFinishedHookDone"))


def _lacking(ad: Record, ad_type: AdType) -> str | None:
    """Returns a missing attribute that every ad has, and that every check needs."""
    needed = ["Name", "State", "Activity"]
    if ad_type == "job":
        numbered = ad.has("ClusterId", "ProcId")
        needed = ["JobStatus"] if numbered else ["GlobalJobId", "JobStatus"]
    return next((name for name in needed if not ad.has(name)), None)


def _unreadable(ad: Record, ad_type: AdType) -> str | None:
    """Returns an attribute that no check can do without, if its value is not of its type."""
    if ad_type == "job" and ad.number("JobStatus") is None:
        return "JobStatus"
    texts = ["GlobalJobId"] if ad_type == "job" else ["Name", "State", "Activity"]
    return next((name for name in texts if ad.has(name) and not ad.text(name)), None)


def _must_be_comparable(files: Sequence[_File], with_each_other: bool) -> None:
    # An attribute that was left out of a file must not pass for one that a slot lacks.
    held = [
        (file, {n for n in _RUN if any(ad.has(n) for ad in file.ads["slot"])}) for file in files
    ]
    compared = {"GlobalJobId"}.union(*(names for _, names in held if with_each_other))
    for file, names in held:
        busy = next((ad for ad in file.ads["slot"] if ad.text("Activity") == "Busy"), None)
        # Work that came from no schedd names no job, even in a whole ad.
        if busy and not busy.has("Requirements", "CondorVersion") and compared - names:
            lacking = min(compared - names)
            raise file.refusal(f"leaves out {lacking}, so it cannot be compared with other files")
