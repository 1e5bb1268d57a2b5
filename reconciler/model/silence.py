"""What the `silence` command and the settings' ignore rules both make, and what that covers."""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from fnmatch import fnmatchcase, translate
from functools import lru_cache
from typing import NamedTuple, Self

from msgspec import Struct

from reconciler.model.finding import Finding
from reconciler.model.names import host_of, number_of, schedd_of, written_out
from reconciler.model.text import command

# 134, 134.67, either after a schedd and "#", or a GlobalJobId.
_JOB = re.compile(r"(?:([^#]+)#)?([0-9]{1,10})(?:\.([0-9]{1,10}))?(#[0-9]+)?")
_PLAIN_NAME = re.compile(r"\w[\w.@:+-]{0,250}(\?sock=\w{1,50})?", re.ASCII)
_MOST_IDS = 20
_REASON = "looking into it"


class About(NamedTuple):
    """The names by which a finding, or one machine's part in it, can be silenced."""

    check: str
    subject: str
    machine: str | None = None
    daemon: str | None = None
    owner: str | None = None
    id: str | None = None
    jobs: Sequence[str] = ()
    # For a group of jobs of the subject's schedd, as in ["1.0-2", "5.7"].
    members: Sequence[str] = ()
    # Whether its subject is the whole pool.
    is_pool: bool = False

    @classmethod
    def finding(cls, of: Finding) -> Self:
        where = of.subject.name, of.machine, of.blame.name
        members, is_pool = of.evidence.get("members", ()), of.blame.kind == "pool"
        return cls(of.check, *where, of.owner, of.id, of.subject.job_ids, members, is_pool)


class Silence(Struct, frozen=True, kw_only=True):
    """Covers the findings that match each of its patterns, and any one of its names."""

    reason: str
    until: datetime | None
    check: str | None = None
    # An ignore rule has these.
    subject: str | None = None
    machine: str | None = None
    # The command gives these.
    names: tuple[str, ...] = ()
    id: int = 0
    who: str = ""

    @property
    def label(self) -> str:
        """Says who made it and when it ends, as in "silenced by root until ..."."""
        until = f" until {self.until.astimezone(UTC):%Y-%m-%d %H:%M} UTC" if self.until else ""
        return (f"silenced by {self.who}" if self.names else "ignored by the settings") + until

    def holds(self, now: datetime) -> bool:
        return self.until is None or now < self.until

    def covers(self, about: About) -> bool:
        return (
            (not self.check or _matches(self.check, about.check))
            and (not self.subject or _matches(self.subject, about.subject))
            and (not self.machine or _matches(self.machine, about.machine or ""))
            and (not self.names or is_named(about, self.names))
        )


def covering(silences: Iterable[Silence], about: About) -> Silence | None:
    return next((each for each in silences if each.covers(about)), None)


def silence_command(name: str, findings: Sequence[Finding], only_their_check: bool = True) -> str:
    """Returns the line that silences findings of one check, by this name or else by their ids."""
    # A job can choose the name of its machine, and must not slip a pattern or an option in.
    if not _PLAIN_NAME.fullmatch(name) or NamedJob.parse(name):
        words = [each.id for each in findings[:_MOST_IDS]]
    else:
        words = [name, "--check", findings[0].check] if only_their_check else [name]
    return command("htcondor-reconciler", "silence", *words, "--for", "2h", "--reason", _REASON)


def is_named(about: About, names: tuple[str, ...]) -> bool:
    """Returns whether the names give its id, owner, machine, daemon or slot, or all of its jobs."""
    exact, jobs = _sorted_out(names)
    if about.id in exact or (about.owner and about.owner.lower() in exact):
        return True
    if about.is_pool:
        # A pattern for some machines may happen to match the pool's name.
        return "*" in exact or about.subject.lower() in exact
    places = about.machine, about.daemon, None if "#" in about.subject else about.subject
    if any(place and names_place(names, place) for place in places):
        return True
    if not about.members:
        return any(job.is_id(each) for job in jobs for each in about.jobs)
    # One job's silence must not hide the others of its group.
    schedd = schedd_of(about.subject)
    return all(any(job.has_all(schedd, each) for job in jobs) for each in about.members)


# Thousands of findings share their machines.
@lru_cache(maxsize=1 << 15)
def names_place(names: tuple[str, ...], place: str) -> bool:
    """Returns whether a name or pattern gives this daemon or slot, or its host."""
    whole = place.lower()
    host = re.sub(r":\d+(\?.*)?\Z", "", host_of(whole))
    forms = [whole, host]
    # "ap2" for the schedd ap2@example.org, but not "slot1" for a slot of every machine.
    if not whole.startswith("slot"):
        forms.append(whole.partition("@")[0])
    # An IP address has no short name, and its first number could be a job's.
    if not (short := host.partition(".")[0]).isdecimal():
        forms += [short, whole.removesuffix(host_of(whole)) + short]
    return whole in _sorted_out(names)[0] or any(map(_as_pattern(names).match, forms))


class NamedJob(NamedTuple):
    """A job or cluster as it was typed. A part that was left out is None."""

    schedd: str | None
    cluster: str
    process: str | None
    submitted: str | None

    @classmethod
    def parse(cls, name: str) -> Self | None:
        found = _JOB.fullmatch(name)
        return cls(*found.groups()) if found else None

    def is_id(self, job_id: str) -> bool:
        same_job = job_id.endswith(self.submitted or "")
        return same_job and self.has_all(schedd_of(job_id), number_of(job_id))

    def has_all(self, schedd: str, jobs: str) -> bool:
        """Returns whether it takes in "5.7", or a range such as "1.0-2", of this schedd."""
        cluster, _, processes = jobs.partition(".")
        if cluster != self.cluster or self.process not in (None, processes):
            return False
        return self.schedd is None or names_place((self.schedd,), schedd)


@lru_cache(maxsize=1 << 10)
def _sorted_out(names: tuple[str, ...]) -> tuple[frozenset[str], list[NamedJob]]:
    """Returns the names in lower case, and those that are jobs."""
    return frozenset(map(str.lower, names)), [*filter(None, map(NamedJob.parse, names))]


@lru_cache(maxsize=1 << 10)
def _as_pattern(names: tuple[str, ...]) -> re.Pattern[str]:
    patterns = (*written_out(name.lower()) for name in names)
    return re.compile("|".join(map(translate, patterns)))


@lru_cache(maxsize=1 << 12)
def _matches(pattern: str, name: str) -> bool:
    """Matches the name, a host's short name, or a job's number."""
    pattern, name = pattern.lower(), name.lower()
    if "#" in name:
        number = number_of(name)
        return fnmatchcase(name, pattern) or pattern in (number, number.partition(".")[0])
    return fnmatchcase(name, pattern) or fnmatchcase(name.partition(".")[0], pattern)
