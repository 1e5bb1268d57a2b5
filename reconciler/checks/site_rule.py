"""Makes a check of one of the site's own rules. The workers have already tried it on the ads."""

from collections.abc import Iterator
from functools import partial

from reconciler.checks import evidence
from reconciler.checks.check import Check
from reconciler.config.settings import Rule
from reconciler.model.finding import Explanation, Suspicion
from reconciler.model.names import startd_of
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Source
from reconciler.model.text import comment
from reconciler.model.verdicts import RuleMatch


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
        needs = frozenset({source})
        for match in matches:
            blame = source
            if rule.ad == "slot":
                blame = Source("startd", startd_of(match.subject))
                if _freshest_tried(pool, blame.name) != source:
                    continue
            yield Suspicion(
                subject=match.subject,
                same=None,
                listed_by=source,
                needs=needs,
                blame=blame,
                wait=grace,
                explain=partial(_explain, rule, match, source),
            )


def _freshest_tried(pool: Snapshot, startd: str) -> Source | None:
    """The collector whose copy counts. A startd that is out of scope or offline has none."""
    sources = (listing.collector.source for listing in pool.listings.get(startd, ()))
    return next((source for source in sources if source not in pool.rules.failed), None)


def _explain(rule: Rule, match: RuleMatch, source: Source) -> Explanation:
    who = match.subject if rule.ad == "slot" else f"Job {evidence.job_label(match.subject)}"
    what = (rule.summary or f"it matches {' '.join(rule.when.split())}").rstrip(".")
    values = ", ".join(f"{name} = {value}" for name, value in match.values.items())
    remedy = rule.remedy or f"This is the site's own rule {rule.name}, and it gives no remedy."
    return Explanation(
        summary=f"{who}: {what}" + (f" ({values})." if values else "."),
        # It is prose, and whatever is not a comment in a remedy gets pasted into a shell.
        remedy="\n".join(map(comment, remedy.strip().splitlines())),
        evidence={"when": rule.when, "values": match.values}
        | ({"owner": match.owner} if match.owner else {}),
        machine=match.machine,
        schedd=source.name if rule.ad == "job" else None,
    )
