"""The ads that match the site's rules, as the workers found them."""

from collections.abc import Sequence

from msgspec import Struct

from reconciler.model.source import Source


class RuleMatch(Struct, frozen=True):
    # The slot's name or the job's id.
    subject: str
    machine: str | None
    # The attributes that the rule reads, as ClassAd text.
    values: dict[str, str]
    # Empty for a slot.
    owner: str = ""


class RuleMatches(Struct, frozen=True):
    # By the rule's name, and then by the collector or schedd that has the ads.
    matches: dict[str, dict[Source, Sequence[RuleMatch]]] = {}
    # Daemons whose ads could not be tried against the rules.
    failed: frozenset[Source] = frozenset()
