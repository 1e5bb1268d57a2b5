"""Has the workers try ads against the site's rules: one query for each collector and schedd."""

from collections.abc import Sequence

from classad2 import ClassAd, ExprTree

from reconciler.matchmaking.expressions import at_time, attributes_read
from reconciler.matchmaking.rules import condition, values_read
from reconciler.matchmaking.untrusted import evaluate, harmless_part
from reconciler.model.names import host_of
from reconciler.model.rule_matches import RuleMatch, RuleMatches
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Source
from reconciler.sources.client import AdType, PoolClient, PoolWorkers
from reconciler.sources.queries.decoding import MAX_TEXT, value_of
from reconciler.workers.worker import Query
lazy from reconciler.config import Settings

# First the attributes that name an ad and its machine, then its clocks and a job's owner.
_IDENTITY = {
    "slot": ("Name", "Machine", "MyCurrentTime", "LastHeardFrom"),
    "job": ("GlobalJobId", "RemoteHost", "ServerTime", "Owner"),
}


class RulesQuery(Query, frozen=True):
    ad_type: AdType
    # The `when` of each rule, by name.
    rules: dict[str, str]
    # The daemon's clock. A schedd tells it only with a job, so it may be unknown.
    clock: int

    def run(self, client: PoolClient) -> dict[str, list[RuleMatch]]:
        conditions = {name: self._pinned(condition(when)) for name, when in self.rules.items()}
        read = [*attributes_read(when) for when in self.rules.values()]
        attributes = {name.lower(): name for name in (*read, *_IDENTITY[self.ad_type])}
        any_rule = " || ".join(conditions.values())
        # ServerTime is added to a reply, so the schedd cannot pick by it.
        constraint = "true" if "servertime" in any_rule.lower() else any_rule
        ads = client.ask(self.target, self.ad_type, attributes.values(), constraint)

        tests = {name: ExprTree(text) for name, text in conditions.items()}
        matches: dict[str, list[RuleMatch]] = {name: [] for name in tests}
        for reply in ads:
            ad = harmless_part(reply, attributes, self._pinned)
            subject, place = (_text(ad, name) for name in _IDENTITY[self.ad_type][:2])
            for name, test in tests.items():
                if subject and evaluate(test, ad) is True:
                    values = values_read(self.rules[name], ad)
                    owner = _text(ad, "Owner") if self.ad_type == "job" else ""
                    matches[name].append(RuleMatch(subject, host_of(place) or None, values, owner))
        return matches

    def _pinned(self, expression: str) -> str:
        """Pins `time()` to the clock that the ad's times are from."""
        if self.ad_type == "job":
            return at_time(expression, self.clock or "ServerTime")
        if "lastheardfrom" in expression.lower():
            return at_time(expression, self.clock)
        return at_time(expression, f"({self.clock} + ((MyCurrentTime - LastHeardFrom) ?: 0))")


def apply(workers: PoolWorkers, pool: Snapshot, settings: Settings) -> RuleMatches:
    queries = []
    for view in pool.collectors_and_schedds():
        ad_type = "job" if view.source.kind == "schedd" else "slot"
        deadline = settings.deadlines.of(view.target)
        rules = {r.name: r.when for r in settings.rules if r.enabled and r.ad == ad_type}
        if view.answered and rules:
            queries.append(RulesQuery(view.target, deadline, ad_type, rules, view.clock))

    results = workers.run(queries)
    matches: dict[str, dict[Source, Sequence[RuleMatch]]] = {}
    for result in results:
        for name, found in (result.value or {}).items():
            matches.setdefault(name, {})[result.target.source] = found
    return RuleMatches(matches, frozenset(r.target.source for r in results if r.value is None))


def _text(ad: ClassAd, attribute: str) -> str:
    value = value_of(ad, attribute)
    return value[:MAX_TEXT] if isinstance(value, str) else ""
