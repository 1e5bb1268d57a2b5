"""Why a job was held or evicted: the codes of HTCondor's condor_holdcodes.h in plain words."""

import os
import re
from functools import lru_cache
from typing import NamedTuple

_HOLDS = {
    0: "HTCondor gave no code for it",
    1: "someone ran condor_hold",
    2: "a grid service reported an error",
    3: "the job's own periodic_hold or on_exit_hold became true",
    4: "the job's credential is invalid or has expired",
    5: "one of the job's own policy expressions is undefined",
    6: "the program could not be started",
    7: "the file for standard output could not be opened",
    8: "the file for standard input could not be opened",
    9: "standard output could not be streamed",
    10: "standard input could not be streamed",
    11: "a file transfer was not acknowledged",
    12: "output files could not be transferred",
    13: "input files could not be transferred",
    14: "the job's initial directory cannot be used",
    15: "the job was submitted on hold",
    16: "the job's input is being spooled",
    17: "the job and its shadow have incompatible versions",
    18: "a file transfer got no go-ahead",
    19: "the machine's hook that prepares jobs failed",
    20: "the job missed its deferral time",
    21: "the machine's WANT_HOLD policy became true",
    22: "the job's event log could not be opened",
    23: "the owner's account could not be used",
    24: "the submit host has no shadow for such a job",
    25: "the job's cron settings are invalid",
    26: "the site's SYSTEM_PERIODIC_HOLD policy became true",
    27: "one of the site's policy expressions is undefined",
    **dict.fromkeys(range(28, 32), "the sandbox could not be given to another account"),
    32: "the input is larger than the limit on transfers",
    33: "the output is larger than the limit on transfers",
    34: "the job used more memory or disk than it asked for",
    35: "the Docker image cannot be used",
    36: "a checkpoint failed",
    37: "the cloud service rejected the job's request",
    38: "the cloud service gave an answer that HTCondor did not expect",
    39: "the cloud service needs an administrator's attention",
    40: "the cloud service could not be reached",
    41: "the cloud service had an error of its own",
    42: "the cloud instance may be lost",
    43: "the job's PreCmd failed",
    44: "the job's PostCmd failed",
    45: "the Apptainer or Singularity container failed its test",
    46: "the job exceeded its allowed_job_duration",
    47: "the job exceeded its allowed_execute_duration",
    48: "the submit host's hook that prepares jobs failed",
    49: "the job's primary group could not be set",
    50: "the job's common input files differ from those of its cluster or DAG",
}
_OUT_OF_RESOURCES = 34
_RESOURCES = {102: "memory", 104: "disk"}
# The subcode of these is an errno, except where a transfer plugin failed.
_WITH_ERRNO = (6, 7, 8, 9, 10, 12, 13, 14)
# Up to here Linux, macOS and Windows agree on the numbers. The last is Linux's full quota.
_ERRNOS = {*range(1, 35), 122}
# One code stands for all of a site's policies, so only their messages tell them apart.
_SITE_POLICIES = (21, 26, 27)
# The cause is in the job or on the submit host, wherever the job ran.
_NEVER_THE_MACHINE = {3, 4, 5, 14, 22, 24, 25, 26, 27, 32, 33, 34, 46, 47, 48, 50}
_PLAIN_WORD = re.compile(r"(?<!\S)[('\"]?([A-Za-z_]+)[)'\",.:;]*(?!\S)")
_WORDS_OF_A_POLICY = 12


class HoldCause(NamedTuple):
    """What is equal for the holds of one cause, whatever file or slot each message names."""

    code: int
    subcode: int = 0
    policy: str = ""

    @property
    def may_be_the_machine(self) -> bool:
        return self.code not in _NEVER_THE_MACHINE

    def __str__(self) -> str:
        if self.code == _OUT_OF_RESOURCES and self.subcode:
            return f"the job used more {_RESOURCES[self.subcode]} than it asked for"
        words = _HOLDS.get(self.code, "HTCondor gave a code that this release does not know")
        has_errno = self.subcode and self.code in _WITH_ERRNO
        return f"{words} ({os.strerror(self.subcode).lower()})" if has_errno else words


def hold_cause(code: int, subcode: int, message: str) -> HoldCause:
    if code in _SITE_POLICIES:
        return HoldCause(code, policy=_wording(message))
    is_errno = code in _WITH_ERRNO and subcode in _ERRNOS and "://" not in message
    is_resource = code == _OUT_OF_RESOURCES and subcode in _RESOURCES
    return HoldCause(code if code in _HOLDS else -1, subcode if is_errno or is_resource else 0)


@lru_cache(maxsize=1 << 12)
def _wording(message: str) -> str:
    """Returns the message's first words, without numbers, paths and the names of slots."""
    return " ".join(_PLAIN_WORD.findall(message)[:_WORDS_OF_A_POLICY])


class Eviction(NamedTuple):
    # As NumVacatesByReason spells it.
    name: str
    words: str


EVICTIONS = {
    12: Eviction("TransferOutputError", _HOLDS[12]),
    1000: Eviction("JobPolicyVacate", "its own periodic_vacate became true"),
    1001: Eviction("SystemPolicyVacate", "the site's SYSTEM_PERIODIC_VACATE became true"),
    1002: Eviction("ShadowException", "its shadow failed"),
    1004: Eviction("UserVacateJob", "someone ran condor_vacate_job"),
    1007: Eviction("StarterError", "its starter failed"),
    1008: Eviction("ReconnectFailed", "its machine went out of reach, and did not come back"),
    1009: Eviction("ClaimDeactivated", "its claim was deactivated"),
    1010: Eviction("StartdVacateCommand", "someone ran condor_vacate"),
    1011: Eviction("StartdPreemptExpression", "the machine's PREEMPT policy became true"),
    1012: Eviction("StartdException", "the machine's startd failed"),
    1013: Eviction("StartdShutdown", "the startd shut down, as a pilot does when its time is up"),
    1014: Eviction("StartdDraining", "the machine was drained"),
    1015: Eviction("StartdCoalesce", "its slot was taken for condor_now"),
    1016: Eviction("StartdHibernate", "the machine went to sleep"),
    1017: Eviction("StartdReleaseCommand", "its claim was released"),
    1018: Eviction("StartdPreemptingClaimRank", "the machine's RANK preferred another job"),
    1019: Eviction("StartdPreemptingClaimUserPrio", "a user with a better priority took its slot"),
    1020: Eviction("VMError", "its virtual machine failed"),
    1021: Eviction("ContainerError", "its container failed"),
    1022: Eviction("ScheddVacate", "its schedd vacated it"),
    1037: Eviction("StartdRehoming", "the machine was moved to another schedd"),
}


def eviction_code(last: int, counts: dict[str, int]) -> int:
    """Returns the commonest reason if the schedd counts them, or else the last, or else 0."""
    known = {code: counts[each.name] for code, each in EVICTIONS.items() if each.name in counts}
    return max(known, key=known.__getitem__, default=last if last in EVICTIONS else 0)
