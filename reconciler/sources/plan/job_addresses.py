"""Which of the addresses that jobs give may be contacted. A job's owner can write any."""

from contextlib import suppress
from functools import cached_property
from ipaddress import ip_address

from reconciler.config import Settings
from reconciler.model.names import hosts_in
from reconciler.model.snapshot import Snapshot


class JobAddresses:
    def __init__(self, pool: Snapshot, settings: Settings) -> None:
        self._pool = pool
        self._networks = settings.scope.networks

    def may_be_contacted(self, address: str) -> bool:
        """Returns whether each of its hosts is listed or allowed."""
        return all(self._is_allowed(host) or host in self._listed for host in hosts_in(address))

    def is_allowed(self, address: str) -> bool:
        """Returns whether the settings vouch for whatever answers there."""
        return all(map(self._is_allowed, hosts_in(address)))

    def _is_allowed(self, host: str) -> bool:
        with suppress(ValueError):
            return any(ip_address(host) in network for network in self._networks)
        return False

    @cached_property
    def _listed(self) -> set[str]:
        addresses = {each.address for each in self._pool.memory.daemons.values() if each.advertised}
        for view in self._pool.collectors.values():
            addresses.update(ad.address for ad in (*view.schedds.values(), *view.negotiators))
            addresses.update(slot.address for slots in view.slots.values() for slot in slots)
        return {*hosts_in(address) for address in addresses if address}
