"""Turns a site's own rule into a check. The workers have already evaluated it on the ads."""

from collections.abc import Iterator
from functools import partial

from reconciler.checks.common import evidence
from reconciler.checks.common.check import Check
from reconciler.config.settings import Rule
from reconciler.model.action import Advice
from reconciler.model.finding import Description, Suspicion
from reconciler.model.names import startd_of
from reconciler.model.rule_matches import RuleMatch
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Source
from reconciler.model.subject import Subject


def check_of(rule: Rule) -> Check:
    return Check(
        name=rule.name,
        title=rule.summary or f"A {rule.ad} breaks the site's rule",
        suspect=partial(_suspect, rule),
        reads=("collector",) if rule.ad == "slot" else ("schedd",),
        grace=rule.grace or 0,
        analysis="rules",
        severity=rule.severity,
    )


def _suspect(rule: Rule, pool: Snapshot, grace: int) -> Iterator[Suspicion]:
    for source, matches in pool.rules.matches.get(rule.name, {}).items():
        must_read = frozenset({source})
        for match in matches:
            blame = source
            if rule.ad == "slot":
                blame = Source("startd", startd_of(match.subject))
                if _freshest_tried(pool, blame.name) != source:
                    continue
            yield Suspicion(
                subject=Subject(match.subject),
                listed_by=source,
                must_read=must_read,
                blame=blame,
                wait=grace,
                describe=partial(_describe, rule, match, source),
            )


def _freshest_tried(pool: Snapshot, startd: str) -> Source | None:
    """Returns the collector whose copy counts. An offline or out-of-scope startd has none."""
    sources = (listing.collector.source for listing in pool.listings.get(startd, ()))
    return next((source for source in sources if source not in pool.rules.failed), None)


def _describe(rule: Rule, match: RuleMatch, source: Source) -> Description:
    who = match.subject if rule.ad == "slot" else f"Job {evidence.job_label(match.subject)}"
    what = (rule.summary or f"it matches {' '.join(rule.when.split())}").rstrip(".")
    values = ", ".join(f"{name} = {value}" for name, value in match.values.items())
    remedy = rule.remedy or f"This is the site's own rule {rule.name}, and it gives no remedy."
    return Description(
        summary=f"{who}: {what}" + (f" ({values})." if values else "."),
        actions=[Advice(remedy.strip())],
        evidence={"when": rule.when, "values": match.values}
        | ({"owner": match.owner} if match.owner else {}),
        machine=match.machine,
        schedd=source.name if rule.ad == "job" else None,
    )
