"""Has the workers try ads against the site's rules: one query for each collector and schedd."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from classad2 import ClassAd, ExprTree

from reconciler.config import Settings
from reconciler.config.settings import Rule
from reconciler.matchmaking.expressions import at_time, attributes_read
from reconciler.matchmaking.rules import condition, values_read
from reconciler.matchmaking.untrusted import evaluate, harmless_part
from reconciler.model.names import host_of
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Source
from reconciler.model.verdicts import RuleMatch, RuleVerdicts
from reconciler.sources.decoding import MAX_TEXT, value_of
from reconciler.sources.wire import AdKind, Target, Wire
from reconciler.sources.workers import Workers

# What names an ad, what names its machine, its clocks, and a job's owner.
_IDENTITY = {
    "slot": ("Name", "Machine", "MyCurrentTime", "LastHeardFrom"),
    "job": ("GlobalJobId", "RemoteHost", "ServerTime", "Owner"),
}


@dataclass(frozen=True)
class RulesQuery:
    """The daemon picks the ads that break any rule, and the worker finds out which."""

    returns: ClassVar[Any] = dict[str, list[RuleMatch]]
    target: Target
    deadline: float
    kind: AdKind
    # The `when` of each rule, by name.
    rules: dict[str, str]
    # The daemon's clock. A schedd tells it only with a job, so it may be unknown.
    clock: int

    def run(self, wire: Wire) -> dict[str, list[RuleMatch]]:
        conditions = {name: self._pinned(condition(when)) for name, when in self.rules.items()}
        read = [name for when in self.rules.values() for name in attributes_read(when)]
        attributes = {name.lower(): name for name in (*read, *_IDENTITY[self.kind])}
        any_rule = " || ".join(conditions.values())
        # ServerTime is added to a reply, so the schedd cannot pick by it.
        constraint = "true" if "servertime" in any_rule.lower() else any_rule
        ads = wire.ask(self.target, self.kind, attributes.values(), constraint)

        tests = {name: ExprTree(text) for name, text in conditions.items()}
        matches: dict[str, list[RuleMatch]] = {name: [] for name in tests}
        for reply in ads:
            ad = harmless_part(reply, attributes, self._pinned)
            subject, place = (_text(ad, name) for name in _IDENTITY[self.kind][:2])
            for name, test in tests.items():
                if subject and evaluate(test, ad) is True:
                    values = values_read(self.rules[name], ad)
                    owner = _text(ad, "Owner") if self.kind == "job" else ""
                    matches[name].append(RuleMatch(subject, host_of(place) or None, values, owner))
        return matches

    def _pinned(self, expression: str) -> str:
        """Sets `time()` to now on the clock that the ad's times were taken from."""
        if self.kind == "job":
            return at_time(expression, self.clock or "ServerTime")
        if "lastheardfrom" in expression.lower():
            return at_time(expression, self.clock)
        return at_time(expression, f"({self.clock} + ((MyCurrentTime - LastHeardFrom) ?: 0))")


def apply(workers: Workers, pool: Snapshot, settings: Settings) -> RuleVerdicts:
    queries = []
    for view in (*pool.collectors.values(), *pool.schedds.values()):
        of_jobs = view.source.kind == "schedd"
        kind: AdKind = "job" if of_jobs else "slot"
        deadline = settings.deadlines.schedd if of_jobs else settings.deadlines.collector
        if view.answered and (rules := _over(kind, settings.rules)):
            target = Target(view.source, view.address)
            queries.append(RulesQuery(target, deadline, kind, rules, view.clock))

    matches: dict[str, dict[Source, Sequence[RuleMatch]]] = {}
    failed = set()
    for query, result in zip(queries, workers.run(queries), strict=True):
        if result.value is None:
            failed.add(query.target.source)
        for name, found in (result.value or {}).items():
            matches.setdefault(name, {})[query.target.source] = found
    return RuleVerdicts(matches, frozenset(failed))


def _over(kind: AdKind, rules: Sequence[Rule]) -> dict[str, str]:
    return {rule.name: rule.when for rule in rules if rule.enabled and rule.ad == kind}


def _text(ad: ClassAd, attribute: str) -> str:
    value = value_of(ad, attribute)
    return value[:MAX_TEXT] if isinstance(value, str) else ""
