"""Two live startds advertise one slot name."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from reconciler.checks.common.check import Check
from reconciler.model.action import Advice, Inspect
from reconciler.model.finding import Description, Suspicion
from reconciler.model.names import endpoint, host_of, parent_of
from reconciler.model.snapshot import Snapshot
from reconciler.model.subject import Subject
from reconciler.model.text import command
from reconciler.model.views import StartdView


def suspect(pool: Snapshot, grace: int) -> Iterator[Suspicion]:
    for startd in pool.startds.values():
        if len(startd.processes) < 2:
            continue
        for name, count in Counter(slot.name for slot in startd.slots).items():
            if count > 1 and parent_of(name) == name.lower():
                yield Suspicion(
                    subject=Subject(name),
                    fingerprint=count,
                    listed_by=startd.source,
                    must_read=frozenset({startd.source}),
                    blame=startd.source,
                    describe=partial(_describe, startd, name),
                )


def _describe(startd: StartdView, name: str) -> Description:
    addresses = sorted(startd.processes)
    ask = ("IP_ADDRESS", "LOCAL_DIR")
    hosts = (command("condor_config_val", "-address", address, *ask) for address in addresses)
    return Description(
        summary=f"The startds at {' and '.join(map(endpoint, addresses))} all advertise {name}, "
        "so their ads overwrite or shadow each other; a cloned host name is the usual cause.",
        actions=[
            Inspect("Find out which host each is", tuple(hosts)),
            Advice("Then give one its own host name or STARTD_NAME, and restart its HTCondor."),
            Advice("That evicts the jobs that it runs."),
        ],
        evidence={
            "views": {f"startd at {endpoint(address)}": {"slot": name} for address in addresses},
            "addresses": addresses,
        },
        machine=host_of(name),
    )


CHECK = Check(
    name="duplicate_name",
    title="Two startds share a name",
    suspect=suspect,
    reads=("startd",),
)
