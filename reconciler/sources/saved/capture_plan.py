"""Learns what a capture must hold by noting what a real cycle asks for.

So no list of attributes has to be kept in step with the checks, Requirements and rules.
"""

from collections.abc import Iterable
from pathlib import Path

import msgspec
from classad2 import ClassAd
from msgspec import Struct

from reconciler.matchmaking.expressions import attributes_read, distinct
from reconciler.model.ads import is_secret
from reconciler.model.source import DaemonKind, Source, Target
from reconciler.sources.client import AdType
from reconciler.sources.live.client import LiveClient
from reconciler.sources.queries import projections

_Note = tuple[Target, AdType | None, list[str]]
_ALWAYS: dict[AdType, Iterable[str]] = {
    "slot": projections.SLOT_IN_DETAIL,
    "job": projections.JOB_IN_DETAIL,
    "schedd": projections.DAEMON,
    "negotiator": projections.DAEMON,
    "collector": projections.DAEMON,
}


class Plan(Struct):
    # Every daemon that was asked, and the HTCondor settings that it was asked for.
    targets: dict[Target, set[str]] = {}
    attributes: dict[AdType, list[str]] = {}
    # The types of ad that no view is made of, by the kind of daemon that was asked for them.
    other_ads: dict[DaemonKind, set[AdType]] = {}
    # Collectors that have used up their deadline once, and are not waited for again.
    silent: frozenset[Source] = frozenset()


class NotingClient(LiveClient):
    """Notes every query in one file, since the workers share no memory."""

    def __init__(self, notes: Path) -> None:
        self._notes = notes

    def ask(
        self, target: Target, ad_type: AdType, attributes: Iterable[str], constraint: str = "true"
    ) -> list[ClassAd]:
        attributes = list(attributes)
        self._note((target, ad_type, [*attributes, *attributes_read(constraint)]))
        return super().ask(target, ad_type, attributes, constraint)

    def configuration(self, target: Target, names: Iterable[str]) -> dict[str, str]:
        names = list(names)
        self._note((target, None, names))
        return super().configuration(target, names)

    def plan(self, silent: Iterable[Source]) -> Plan:
        plan = Plan(silent=frozenset(silent))
        names = {ad_type: set(always) for ad_type, always in _ALWAYS.items()}
        for line in self._notes.read_bytes().splitlines():
            target, ad_type, asked = msgspec.json.decode(line, type=_Note)
            settings = plan.targets.setdefault(target, set())
            (names.setdefault(ad_type, set()) if ad_type else settings).update(asked)
            if ad_type and ad_type not in _ALWAYS:
                plan.other_ads.setdefault(target.source.kind, set()).add(ad_type)
        for ad_type, spellings in names.items():
            plan.attributes[ad_type] = [n for n in distinct(sorted(spellings)) if not is_secret(n)]
        return plan

    def _note(self, note: _Note) -> None:
        with self._notes.open("ab", buffering=0) as file:
            file.write(msgspec.json.encode(note) + b"\n")
