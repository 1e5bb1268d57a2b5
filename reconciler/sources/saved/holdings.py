"""Whom to ask when the ads were saved. A daemon that was not saved is unknown, not failed."""

from collections.abc import Mapping, Sequence

from msgspec import structs

from reconciler.config import Settings
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Source, State
from reconciler.model.views import StartdView
from reconciler.sources.startds import Directory
from reconciler.sources.wire import Target

Saved = Mapping[Source, Sequence[str]]


def schedds(saved: Saved, pool: Snapshot) -> list[Target]:
    left_out = pool.out_of_scope()
    return [
        Target(source, addresses[0])
        for source, addresses in saved.items()
        if source.kind == "schedd" and source not in left_out
    ]


def startds(saved: Saved, located: Directory, pool: Snapshot, settings: Settings) -> Directory:
    addresses, left_out = dict(located.addresses), pool.out_of_scope()
    unasked = {
        name: structs.replace(view, state=State.EXCUSED) for name, view in located.unasked.items()
    }
    for source, held in saved.items():
        if source.kind != "startd" or source in left_out:
            continue
        likeliest = [each for each in addresses.get(source.name, ()) if each in held]
        addresses[source.name] = list(dict.fromkeys([*likeliest, *held]))
        view = located.unasked.get(source.name)
        # The settings that spare a startd from being asked have no bearing on a file of it.
        spared = view.state is State.EXCUSED if view else not settings.scope.direct
        if pool.from_files or not spared:
            address = addresses[source.name][0]
            unasked[source.name] = StartdView(source=source, state=State.NOT_ASKED, address=address)
    return Directory(addresses, unasked, frozenset() if pool.from_files else located.untrusted)
