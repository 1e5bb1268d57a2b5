"""Finds jobs that the negotiator never sees, because it rejects their autocluster for another."""

from collections.abc import Sequence

from msgspec import structs

from reconciler.matchmaking.certainty import inputs
from reconciler.matchmaking.expressions import attributes_read, readable
from reconciler.matchmaking.policy import NO_MATCH
from reconciler.model.idle import Attributes, Hiding, Judgement, Rejection
from reconciler.model.text import shortened

Judged = tuple[Judgement, Attributes]


def mark_hidden(judged: Sequence[Judged]) -> list[Judgement]:
    rejected: dict[tuple[str, str, int | None], tuple[Rejection, Attributes]] = {}
    for judgement, attributes in judged:
        rejection, key = judgement.kind.rejection, judgement.kind.autocluster_key
        if rejection and rejection.reason.startswith(NO_MATCH) and not judgement.free_slot:
            latest = rejected.get(key)
            if judgement.kind.autocluster is not None and not (
                latest and latest[0].ago <= rejection.ago
            ):
                rejected[key] = rejection, attributes

    marked = []
    for judgement, attributes in judged:
        ahead = rejected.get(judgement.kind.autocluster_key)
        if ahead and _was_passed_over(judgement, ahead[0]):
            differences = _differences(attributes, ahead[1])
            hiding = Hiding(ahead[0], differences) if differences else None
            judgement = structs.replace(judgement, hiding=hiding)
        marked.append(judgement)
    return marked


def _was_passed_over(judgement: Judgement, other: Rejection) -> bool:
    """It could have started when the other was rejected, and was not offered itself."""
    own = judgement.kind.rejection
    offered = own is not None and own.ago <= other.ago
    return bool(judgement.free_slot) and judgement.waited > other.ago and not offered


def _differences(mine: Attributes, theirs: Attributes) -> dict[str, tuple[str, str]]:
    """In Requirements, or in what it reads."""
    names, differences = {"requirements": "Requirements"}, {}
    pending = list(names)
    for name in pending:
        texts = mine.get(name, "undefined"), theirs.get(name, "undefined")
        if texts[0] != texts[1]:
            differences[names[name]] = _shown(texts[0]), _shown(texts[1])
        if inputs(texts[0]):
            for spelt in attributes_read(texts[0]):
                if spelt.lower() not in names:
                    names[spelt.lower()] = spelt
                    pending.append(spelt.lower())
    return differences


def _shown(text: str) -> str:
    return shortened(readable(text), 500)
