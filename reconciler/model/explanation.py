"""All that `explain` has to say about one job, slot or machine."""

from collections.abc import Sequence
from typing import Any, Literal

import msgspec
from msgspec import Struct

from reconciler.model.finding import Finding
from reconciler.model.idle import Breakdown


class Comparison(Struct, frozen=True):
    """What the daemons say of one job, one slot, or a job on a slot."""

    slot: str | None
    job: str | None
    views: dict[str, dict[str, str]]
    # The rows of the views in which they disagree.
    differences: Sequence[str]


class Explanation(Struct, frozen=True, kw_only=True):
    subject_type: Literal["job", "slot", "machine"] = msgspec.field(name="kind")
    subject: str
    owner: str | None
    conclusion: str = msgspec.field(name="verdict")
    comparisons: Sequence[Comparison]
    # For an idle job.
    matchmaking: Breakdown | None
    hold_reason: str | None
    findings: Sequence[Finding]
    notes: Sequence[str]

    def as_json(self) -> dict[str, Any]:
        document: dict[str, Any] = msgspec.to_builtins(msgspec.structs.replace(self, findings=()))
        return document | {"findings": [finding.as_json() for finding in self.findings]}
