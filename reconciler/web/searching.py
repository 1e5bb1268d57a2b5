"""Finds what a typed search means, and how well each finding matches it. Pure."""

import re
from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from reconciler.model.finding import Finding
from reconciler.model.groups import gather
from reconciler.model.members import includes
from reconciler.model.names import host_of, number_of
from reconciler.model.report import Report
from reconciler.web import ranked
from reconciler.web.latest import once_per_report
from reconciler.web.wording import short_name

# People type "Job 1.0?", or paste a name with the punctuation of the sentence around it.
_PUNCTUATION = "?!,;:#\"'`()[]<>\u2018\u2019\u201c\u201d"
_LABELS = {"job", "jobs", "cluster", "machine", "host", "owner", "user"}
_GLOBAL_JOB_ID = re.compile(r"([^\s#]+)#(\d+\.\d+)(?:#\d+)?")
_JOB_OR_CLUSTER = re.compile(r"([0-9]{1,12})(?:\.([0-9]{1,12}))?")


class _Fit(IntEnum):
    PART_OF_A_WORD = 0
    MENTIONED = 1
    NAMED = 2


class _Index(NamedTuple):
    """What can be searched of each finding, by its position among the worst first."""

    # What the finding is about, with a space on both sides of each name.
    names: list[str]
    # The names again, and its sentences.
    texts: list[str]
    # For a group of jobs, their ids as ranges such as "1.0-2".
    members: dict[int, list[str]]
    # The positions of each owner's findings, by the name without a domain.
    owners: dict[str, list[int]]


def words_of(search: str) -> set[str]:
    typed = _GLOBAL_JOB_ID.sub(r"\1 \2", search.casefold()).split()
    words = {word.lstrip(_PUNCTUATION).rstrip(_PUNCTUATION + ".") for word in typed} - {""}
    return words - _LABELS or words or set(typed)


def is_name_of(machine: str, word: str) -> bool:
    return f"{machine}.".startswith(f"{word}.")


def search(report: Report, typed: str) -> list[list[Finding]]:
    """Returns the findings that have every word, in lists of equally good matches.

    The best matches come first, and within each list the worst findings.
    """
    findings, index = ranked.findings(report), _index(report)
    scores = dict.fromkeys(range(len(findings)), 0)
    for word in words_of(typed):
        scores = {at: scores[at] + fit for at, fit in _fits(word, list(scores), index)}
    by_score = gather((score, findings[at]) for at, score in scores.items())
    return [by_score[score] for score in sorted(by_score, reverse=True)]


def _fits(word: str, positions: list[int], index: _Index) -> Iterator[tuple[int, _Fit]]:
    names, texts, members, owners = index
    # HTCondor's tools print an owner with a domain, which the job's own attribute lacks.
    named = set(owners.get(word.partition("@")[0], ()))
    is_job_id = False
    if number := _JOB_OR_CLUSTER.fullmatch(word):
        named |= {at for at, ranges in members.items() if includes(ranges, *number.groups())}
        is_job_id = number[2] is not None
    # Job 7.0 is not in job 17.0, in the address 127.0.0.1, or in "7.0 h ago".
    name, literal = f" {word} ", re.escape(f"job {word}" if is_job_id else word)
    # The word comes before the look behind it, since a pattern is quickest with a literal start.
    whole_word = re.compile(rf"{literal}(?<![\w.-]{literal})(?![\w-]|\.\d)")
    for at in positions:
        if at in named:
            yield at, _Fit.NAMED
        elif word not in texts[at]:
            continue
        elif name in names[at]:
            yield at, _Fit.NAMED
        elif whole_word.search(texts[at]):
            yield at, _Fit.MENTIONED
        elif not is_job_id:
            yield at, _Fit.PART_OF_A_WORD


@once_per_report
def _index(report: Report) -> _Index:
    findings = ranked.findings(report)
    names = [_names(finding) for finding in findings]
    texts = [
        f"{its_names}{finding.summary} {finding.ignored or ''}".casefold()
        for finding, its_names in zip(findings, names, strict=True)
    ]
    members = {
        at: f.evidence["members"] for at, f in enumerate(findings) if "members" in f.evidence
    }
    owners = enumerate(map(_owner, findings))
    by_owner = gather((owner.casefold().partition("@")[0], at) for at, owner in owners if owner)
    return _Index(names, texts, members, by_owner)


def _owner(finding: Finding) -> str:
    return finding.owner or finding.evidence.get("user") or ""


def _names(finding: Finding) -> str:
    subject = finding.subject.name
    daemons = _names_of_daemons(finding.machine, finding.schedd, finding.blame.name)
    names = [finding.check, subject, daemons, _owner(finding)]
    if "#" not in subject:
        names.append(short_name(subject))
    for job in subject, finding.evidence.get("job"):
        if job and "#" in job:
            names += [number := number_of(job), number.partition(".")[0]]
    return f" {' '.join(names)} ".casefold()


# Thousands of findings share their daemons.
@lru_cache(maxsize=1 << 14)
def _names_of_daemons(*daemons: str | None) -> str:
    forms = (
        form
        for daemon in filter(None, daemons)
        for form in (daemon, daemon.partition("@")[0], short_name(host_of(daemon)))
    )
    return " ".join(dict.fromkeys(forms))
