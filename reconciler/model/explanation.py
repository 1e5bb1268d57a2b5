"""All that `explain` has to say about one job, slot, machine or user."""

from collections.abc import Sequence
from typing import Any, Literal

import msgspec
from msgspec import Struct

from reconciler.model.finding import Finding
from reconciler.model.idle import Breakdown
from reconciler.model.incident import Costed
from reconciler.model.job_past import JobPast


class Comparison(Struct, frozen=True):
    """What the daemons say of one job, one slot, or a job on a slot."""

    slot: str | None
    job: str | None
    views: dict[str, dict[str, str]]
    # The rows of the views in which they disagree.
    differences: Sequence[str]


class JobsOfOneCause(Struct, frozen=True, kw_only=True):
    """A user's jobs on one schedd that are in one state for one reason."""

    state: str
    jobs: int
    schedd: str
    # Of the job that has been in this state longest: why, its id, and for how many seconds.
    reason: str
    oldest: str
    seconds: int
    members: Sequence[str]


class Explanation(Struct, frozen=True, kw_only=True):
    subject_type: Literal["job", "slot", "machine", "user"] = msgspec.field(name="kind")
    subject: str
    owner: str | None = None
    conclusion: str = msgspec.field(name="verdict")
    comparisons: Sequence[Comparison] = ()
    # For an idle job.
    matchmaking: Breakdown | None = None
    hold_reason: str | None = None
    # For a job, if its schedd has a record of it.
    past: JobPast | None = None
    # For a machine, newest first, if a database could be read.
    incidents: Sequence[Costed] | None = None
    # For a user.
    causes: Sequence[JobsOfOneCause] = ()
    findings: Sequence[Finding] = ()
    notes: Sequence[str] = ()

    def with_notes(self, *notes: str) -> Explanation:
        return msgspec.structs.replace(self, notes=[*self.notes, *notes])

    def as_json(self) -> dict[str, Any]:
        plain = msgspec.structs.replace(self, findings=(), incidents=None)
        document: dict[str, Any] = msgspec.to_builtins(plain)
        if self.incidents is not None:
            document["incidents"] = [incident.as_json() for incident in self.incidents]
        return document | {"findings": [finding.as_json() for finding in self.findings]}
