"""ClassAd constraints that pick exactly the jobs of a finding, for a command in its remedy."""

from collections.abc import Iterable

from reconciler.model.groups import gather
from reconciler.model.idle import Span, joined, spans_of
from reconciler.model.members import merged


def of_job(job_id: str) -> str:
    return of_spans(spans_of([(job_id, 0)]))


def of_spans(spans: Iterable[Span]) -> str:
    """Clusters with the same ProcIds share a term, since a workflow makes one for each job."""
    clusters = gather(((each.first, each.last), each.cluster) for each in merged(spans))
    terms = (f"{_among(ids)} && {_between('ProcId', *procs)}" for procs, ids in clusters.items())
    return " || ".join(terms) or "false"


def _among(clusters: list[int]) -> str:
    runs = joined((0, cluster, cluster, 0) for cluster in clusters)
    if len(runs) == 1:
        return _between("ClusterId", runs[0].first, runs[0].last)
    return f"member(ClusterId, {{{','.join(map(str, clusters))}}})"


def _between(attribute: str, first: int, last: int) -> str:
    if first == last:
        return f"{attribute} == {first}"
    return f"{attribute} >= {first} && {attribute} <= {last}"
