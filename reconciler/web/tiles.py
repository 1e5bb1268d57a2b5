"""Makes one tile for each machine, coloured by its worst finding. Pure."""

from collections import Counter
from typing import NamedTuple

from reconciler.model.groups import gather
from reconciler.model.names import in_natural_order
from reconciler.model.ranking import Harm, harm_of
from reconciler.model.report import Machine, Report
from reconciler.web.latest import once_per_report
from reconciler.web.wording import short_name

# Worst first, with what each colour means.
STATES = {
    "critical": "critical",
    "warning": "with warnings",
    "notice": "with notices only",
    "ignored": "with ignored findings only",
    "verified": "with no finding",
    "unverified": "with no finding, known from the collector only",
}
# As many tiles with names as fit a phone's screen.
MAX_TILES = 24


class Tile(NamedTuple):
    name: str
    harm: Harm
    # None for a machine that findings name and nobody lists any more.
    machine: Machine | None

    @property
    def state(self) -> str:
        if self.machine and not any(self.harm):
            return "verified" if self.machine.verified else "unverified"
        return self.harm.level


@once_per_report
def tiles(report: Report) -> list[Tile]:
    found = gather((each.machine.lower(), each) for each in report.findings if each.machine)
    listed = {machine.name.lower(): machine for machine in report.machines}
    every = [
        Tile(name, harm_of(found.get(name, ())), listed.get(name))
        for name in sorted(listed.keys() | found.keys(), key=in_natural_order)
    ]
    return sorted(every, key=lambda tile: tile.harm.rank)


@once_per_report
def states(report: Report) -> Counter[str]:
    return Counter([tile.state for tile in tiles(report)])


def labelled(report: Report) -> dict[str, Tile]:
    """Returns the tiles of the overview by their labels. A large pool shows only its worst."""
    shown = tiles(report)
    if len(shown) > MAX_TILES:
        shown = [tile for tile in shown[:MAX_TILES] if tile.harm.findings]
    short = [short_name(tile.name) for tile in shown]
    return {
        tile.name if short.count(label) > 1 else label: tile
        for label, tile in zip(short, shown, strict=True)
    }
