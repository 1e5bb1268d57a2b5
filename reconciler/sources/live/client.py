"""The client of real daemons. It only ever reads."""

import errno
import re
import socket
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from classad2 import ClassAd, ExprTree

# Loading it reads HTCondor's configuration, and ends the process if that is malformed.
lazy import htcondor2

from reconciler.model.names import (
    behind_broker,
    behind_shared_port,
    bracketed,
    host_and_port,
    is_numeric,
)
from reconciler.model.source import Failure, Target, Unreadable
from reconciler.sources.client import AdType, HistoryFile, PoolClient, PoolWorkers
from reconciler.sources.live.bisect_queue import read_in_parts
from reconciler.sources.redaction import redact
from reconciler.workers.batches import Workers

# What a daemon answers for a setting that it knows of and that has no value.
_NOT_SET = "Not defined"
# A refusal comes at once, and the library's shortest timeout is 10 s.
_SLOW_FAILURE = 8
_PROBE_TIMEOUT = 2
# A schedd's helper process parses each of these records whole.
_MOST_HISTORY = 2000
_SCHEDD_METHODS = {"job": "query", "user": "queryUserAds", "project": "queryProjectAds"}


class LiveClient(PoolClient):
    def default_collectors(self) -> list[str]:
        return re.findall(r"[^\s,]+", str(htcondor2.param.get("COLLECTOR_HOST", "")))

    def ask(
        self, target: Target, ad_type: AdType, attributes: Iterable[str], constraint: str = "true"
    ) -> list[ClassAd]:
        ask, projection = partial(_ask, target, ad_type), list(attributes)
        try:
            ads = ask(projection, constraint)
        except Unreadable as error:
            if ad_type != "job" or error.failure is not Failure.CUT_OFF:
                raise
            ads = read_in_parts(ask, projection, constraint + "\n")
        redact(ads, projection)
        if ad_type == target.source.kind == "schedd":
            # A schedd ignores the projection for its own ad, which can hold a secret.
            ads = [ClassAd({name: ad[name] for name in projection if name in ad}) for ad in ads]
        # Freeing a large reply is slow, and a worker that ends after this query never has to.
        self._last_reply = ads
        return ads

    def history(
        self,
        target: Target,
        file: HistoryFile,
        attributes: Sequence[str],
        constraint: str,
        until: str,
        most: int,
    ) -> list[ClassAd]:
        ads = _attempt(target, partial(_history, target, file, attributes, constraint, until, most))
        redact(ads, attributes)
        return ads

    def configuration(self, target: Target, names: Iterable[str]) -> dict[str, str]:
        def query() -> dict[str, str]:
            settings = htcondor2.RemoteParam(location(target))
            # The library minds the letter case of a name, and a configuration file does not.
            spelt = {name.upper(): name for name in settings}
            values = {name: settings[spelt[name]] if name in spelt else "" for name in names}
            return {name: "" if text == _NOT_SET else text.strip() for name, text in values.items()}

        return _attempt(target, query)

    def takes_connections(self, target: Target) -> bool:
        # Behind a broker the address is private, and here it may be another machine's.
        if behind_broker(target.address):
            return False
        try:
            _connected_to(bracketed(target.address))
        except OSError, UnicodeError:
            return False
        return True

    def moment(self, target: Target) -> float:
        return time.monotonic()


def live_workers() -> PoolWorkers:
    """Starts the fork server. Call it first, so that HTCondor loads there while we load here."""
    return Workers(LiveClient())


def _ask(target: Target, ad_type: AdType, names: Sequence[str], constraint: str) -> list[ClassAd]:
    projection = list(names)
    if not projection:
        raise ValueError("An empty projection would fetch whole ads, secrets included.")
    # The library puts text after it, which a // comment in the settings would swallow.
    constraint += "\n"

    def query() -> Any:
        if ad_type == "history":
            # As a filter, the constraint would let the helper scan the whole file.
            until = f"({constraint}) =!= true"
            return _history(target, "jobs", projection, "true", until, _MOST_HISTORY)
        if method := _SCHEDD_METHODS.get(ad_type):
            return getattr(htcondor2.Schedd(location(target)), method)(constraint, projection)
        # A startd answers the same query as a collector, and directQuery gives only one slot.
        ad_types = {each.name.lower(): each for each in htcondor2.AdType}
        wanted = ad_types["startd" if ad_type == "slot" else ad_type]
        ask = partial(htcondor2.Collector(target.address).query, wanted, projection=projection)
        return _with_its_time(ask, constraint) if ad_type == "collector" else ask(constraint)

    ads: list[ClassAd] = _attempt(target, query)
    return ads


def _history(
    target: Target, file: HistoryFile, names: Sequence[str], constraint: str, until: str, most: int
) -> list[ClassAd]:
    schedd = htcondor2.Schedd(location(target))
    search = schedd.history if file == "jobs" else schedd.jobEpochHistory
    ads: list[ClassAd] = search(constraint, list(names), most, ExprTree(until))
    return ads


def _with_its_time(ask: Callable[[str], list[ClassAd]], constraint: str) -> list[ClassAd]:
    # A collector tells only when it last got an ad, but it can say whether its time is ours.
    now = int(time.time())
    ads = ask(f"({constraint}) && time() >= {now - 1} && time() <= {now + 2}")
    for ad in ads:
        ad["ServerTime"] = now
    return ads or ask(constraint)


def location(target: Target) -> ClassAd:
    ad = {"MyType": "Machine", "MyAddress": target.address, "CondorVersion": htcondor2.version()}
    return ClassAd(ad)


def is_allowed(target: Target, level: str) -> bool:
    """Returns whether the daemon answers, and grants this account a level of authorization."""
    address = bracketed(target.address)
    try:
        htcondor2.ping(address if is_numeric(address) else _connected_to(address), level)
    except htcondor2.HTCondorException, OSError, UnicodeError:
        return False
    return True


def _attempt[T](target: Target, query: Callable[[], T]) -> T:
    # To the library an empty address means the default collector.
    if not target.address:
        raise Unreadable(Failure.NO_ADDRESS)
    started = time.monotonic()
    try:
        return query()
    except htcondor2.HTCondorException, OSError, UnicodeDecodeError:
        raise Unreadable(_diagnose(target.address, time.monotonic() - started)) from None


def _diagnose(address: str, elapsed: float) -> Failure:
    """Returns why a query failed, by a connection and a ping: the library words all alike."""
    address = bracketed(address)
    try:
        # Behind a broker the address is private, and here it may be another machine's.
        if not behind_broker(address):
            address = _connected_to(address)
    except ConnectionRefusedError:
        return Failure.REFUSED
    except socket.gaierror, UnicodeError:
        return Failure.UNKNOWN_HOST
    except OSError as error:
        no_route = error.errno in (errno.EHOSTUNREACH, errno.ENETUNREACH)
        return Failure.NO_ROUTE if no_route else Failure.TIMED_OUT
    if elapsed >= _SLOW_FAILURE:
        return Failure.TIMED_OUT
    try:
        htcondor2.ping(address, "READ")
    except htcondor2.HTCondorException, OSError:
        indirect = behind_broker(address) or behind_shared_port(address)
        return Failure.DENIED_OR_GONE if indirect else Failure.DENIED
    return Failure.CUT_OFF


def _connected_to(address: str) -> str:
    """Connects, and returns the address with a number for its host, as a ping needs it."""
    place = host_and_port(address)
    if place is None:
        raise socket.gaierror
    with socket.create_connection(place, _PROBE_TIMEOUT) as connection:
        number: str = connection.getpeername()[0]
    if is_numeric(address):
        return address
    return address.replace(place[0], f"[{number}]" if ":" in number else number, 1)
