"""Finds jobs that the negotiator never sees, because it rejects their autocluster for another."""

from collections.abc import Iterable, Sequence

from msgspec import structs

from reconciler.matchmaking.certainty import inputs
from reconciler.matchmaking.expressions import attributes_read, brief
from reconciler.matchmaking.policy import NO_MATCH
from reconciler.model.idle import Attributes, Hiding, Judgement, Rejection


def last_rejected(judgements: Iterable[Judgement]) -> dict[object, Judgement]:
    """Returns each autocluster's last rejected kind. The negotiator sees only its first job."""
    rejected = [j for j in judgements if j.kind.rejection and j.kind.autocluster is not None]
    rejected.sort(key=lambda each: each.kind.rejection.ago if each.kind.rejection else 0)
    return {each.kind.autocluster_key: each for each in reversed(rejected)}


def mark_hidden(judged: Sequence[tuple[Judgement, Attributes]]) -> list[Judgement]:
    attributes = {id(judgement): ad for judgement, ad in judged}
    rejected = last_rejected(judgement for judgement, _ in judged if _matched_nothing(judgement))
    marked = []
    for judgement, own in judged:
        ahead = rejected.get(judgement.kind.autocluster_key)
        if ahead and (rejection := ahead.kind.rejection) and _was_passed_over(judgement, rejection):
            differences = _differences(own, attributes[id(ahead)])
            hiding = Hiding(rejection, differences) if differences else None
            judgement = structs.replace(judgement, hiding=hiding)
        marked.append(judgement)
    return marked


def _matched_nothing(judgement: Judgement) -> bool:
    rejection = judgement.kind.rejection
    return bool(rejection and rejection.reason.startswith(NO_MATCH) and not judgement.free_slot)


def _was_passed_over(judgement: Judgement, other: Rejection) -> bool:
    """Returns whether the job could start when the other was rejected, but was not offered."""
    own = judgement.kind.rejection
    offered = own is not None and own.ago <= other.ago
    return bool(judgement.free_slot) and judgement.waited > other.ago and not offered


def _differences(mine: Attributes, theirs: Attributes) -> dict[str, tuple[str, str]]:
    """Returns how two jobs differ in Requirements, or in the attributes that it reads."""
    names, differences = {"requirements": "Requirements"}, {}
    pending = list(names)
    for name in pending:
        texts = mine.get(name, "undefined"), theirs.get(name, "undefined")
        if texts[0] != texts[1]:
            differences[names[name]] = brief(texts[0], 500), brief(texts[1], 500)
        if inputs(texts[0]):
            for spelt in attributes_read(texts[0]):
                if spelt.lower() not in names:
                    names[spelt.lower()] = spelt
                    pending.append(spelt.lower())
    return differences
