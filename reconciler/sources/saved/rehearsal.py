"""Learns what a capture must hold by noting what a real cycle asks for.

So no list of attributes has to be kept in step with the checks, Requirements and rules.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from classad2 import ClassAd

from reconciler.matchmaking.expressions import attributes_read, distinct
from reconciler.model.ads import is_secret
from reconciler.model.source import Source
from reconciler.sources import projections
from reconciler.sources.live import LiveWire
from reconciler.sources.wire import AdKind, Target

_Note = tuple[Target, AdKind | None, list[str]]
_ALWAYS: dict[AdKind, Iterable[str]] = {
    "slot": projections.SLOT_IN_DETAIL,
    "job": projections.JOB_IN_DETAIL,
    "schedd": projections.DAEMON,
    "negotiator": projections.DAEMON,
    "collector": projections.DAEMON,
}


@dataclass
class Plan:
    # Every daemon that was asked, and the HTCondor settings that it was asked for.
    targets: dict[Target, set[str]] = field(default_factory=dict)
    attributes: dict[AdKind, list[str]] = field(default_factory=dict)
    # The same for the ads that tell of limits, of which a cycle may ask for none.
    limits: dict[AdKind, list[str]] = field(default_factory=dict)
    # Collectors that have used up their deadline once, and are not waited for again.
    silent: frozenset[Source] = frozenset()


class NotingWire(LiveWire):
    """Its workers append their notes to one file, since they share no memory."""

    def __init__(self, notes: Path) -> None:
        self._notes = notes

    def ask(
        self, target: Target, kind: AdKind, attributes: Iterable[str], constraint: str = "true"
    ) -> list[ClassAd]:
        attributes = list(attributes)
        self._note((target, kind, [*attributes, *attributes_read(constraint)]))
        return super().ask(target, kind, attributes, constraint)

    def configuration(self, target: Target, names: Iterable[str]) -> dict[str, str]:
        names = list(names)
        self._note((target, None, names))
        return super().configuration(target, names)

    def plan(self, silent: Iterable[Source]) -> Plan:
        plan = Plan(silent=frozenset(silent))
        names = {kind: set(always) for kind, always in _ALWAYS.items()}
        for line in self._notes.read_bytes().splitlines():
            target, kind, asked = msgspec.json.decode(line, type=_Note)
            settings = plan.targets.setdefault(target, set())
            (names.setdefault(kind, set()) if kind else settings).update(asked)
        for kind, spellings in names.items():
            of_kind = plan.attributes if kind in _ALWAYS else plan.limits
            of_kind[kind] = [n for n in distinct(sorted(spellings)) if not is_secret(n)]
        return plan

    def _note(self, note: _Note) -> None:
        with self._notes.open("ab", buffering=0) as file:
            file.write(msgspec.json.encode(note) + b"\n")
