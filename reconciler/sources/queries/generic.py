"""Queries that any daemon answers: for the ads of an AdQuery, and for HTCondor settings."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from classad2 import ClassAd
from msgspec import convert, defstruct, structs, to_builtins

from reconciler.model.ads import Ad, AdQuery
from reconciler.model.source import Failure, Source, Target, Unreadable
from reconciler.sources.client import AdType, PoolClient, PoolWorkers
from reconciler.sources.queries.decoding import decode, worked_out
from reconciler.workers.worker import Query

Replies = dict[AdQuery[Any], dict[Source, list[Any] | Failure]]


class SettingsQuery(Query, frozen=True):
    names: Sequence[str]

    def run(self, client: PoolClient) -> dict[str, str]:
        settings = client.configuration(self.target, self.names)
        return {name: worked_out(text) for name, text in settings.items()}


class _AdsQuery(Query, frozen=True):
    """Holds an ad class's fields and not the class, so that no worker has to import the checks."""

    ad_type: AdType
    constraint: str
    # Each attribute's name, type and default.
    fields: list[tuple[str, Any, Any]]

    def run(self, client: PoolClient) -> list[dict[str, Any]]:
        names = [field[0] for field in self.fields]
        if self.ad_type == "configuration":
            ads = [_settings_as_ad(client, self.target, names)]
        else:
            ads = client.ask(self.target, self.ad_type, names, self.constraint)
        into: Any = defstruct("Plain", self.fields, bases=(Ad,), frozen=True, kw_only=True)
        # Unlike `asdict`, this leaves out the many fields that have their default.
        return list(map(to_builtins, decode(ads, into)[0]))


def _settings_as_ad(client: PoolClient, target: Target, names: Sequence[str]) -> ClassAd:
    settings = client.configuration(target, names)
    if len(settings) < len(names):
        raise Unreadable(Failure.NOT_SAVED)
    return ClassAd({name: worked_out(text) for name, text in settings.items() if text})


def ask_for_ads(
    workers: PoolWorkers,
    wanted: Iterable[tuple[AdQuery[Any], Target]],
    deadline_of: Callable[[Target], float],
    start_within: float = math.inf,
) -> Replies:
    """Returns each daemon's ads or failure. A query for another kind of daemon is not asked."""
    queries = {
        (query, target): _AdsQuery(
            target,
            deadline_of(target),
            query.ad_type,
            query.constraint,
            [(f.encode_name, f.type, f.default) for f in structs.fields(query.into)],
        )
        for query, target in wanted
        if query.daemon == target.source.kind
    }
    replies: Replies = {}
    results = workers.run(list(queries.values()), start_within)
    for (query, target), result in zip(queries, results, strict=True):
        ads = None if result.value is None else [convert(ad, query.into) for ad in result.value]
        failure = result.failure or Failure.TIMED_OUT
        replies.setdefault(query, {})[target.source] = failure if ads is None else ads
    return replies
