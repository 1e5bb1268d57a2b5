"""What HTCondor's names, job ids and addresses reveal."""

import re
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import unquote

# "slot1@" and "slot1_4@", but not the "glidein_1234@" of a startd that has a name of its own.
_is_slot_prefix = lru_cache(maxsize=4096)(re.compile(r"[a-z]\d+(?:_\d+)*\Z").search)
_DYNAMIC_SUFFIX = re.compile(r"^([^@]*?\d)(?:_\d+)+@")
_ADDRESS = re.compile(r"<(\[[0-9a-fA-F:.]+\]|[\w.-]+):(\d{1,5})(?:\?[!-+\--;=?-~]*)?>")
_SOCKET = re.compile(r"[?&]sock=([^&>]*)")
_BROKER = re.compile(r"[?&]CCBID=([^&>]*)")


def startd_of(slot_name: str) -> str:
    """Returns the startd's name in lower case."""
    name = slot_name.lower()
    prefix, at, rest = name.partition("@")
    return rest if at and ("@" in rest or _is_slot_prefix(prefix)) else name


def parent_of(slot_name: str) -> str:
    """Returns a dynamic slot's partitionable slot, or any other slot itself, in lower case."""
    name = slot_name.lower()
    return _DYNAMIC_SUFFIX.sub(r"\1@", name) if "_" in name else name


@lru_cache(maxsize=1 << 15)
def in_natural_order(name: str) -> tuple[str, str]:
    return re.sub(r"\d+", lambda number: number[0].zfill(12), name.lower()), name


def host_of(name: str) -> str:
    return name.rpartition("@")[2]


def names_of_host(name: str) -> tuple[str, str]:
    """Returns the host of a daemon or slot, with its domain and without."""
    return host_of(name), host_of(name).partition(".")[0]


def written_out(name: str) -> list[str]:
    """Returns each name of a range such as node[01-40], or any other name as it is."""
    found = re.fullmatch(r"([^\[]*)\[(\d{1,5})-(\d{1,5})\](.*)", name)
    if not found:
        return [name]
    start, first, last, end = found.groups()
    return [f"{start}{n:0{len(first)}}{end}" for n in range(int(first), int(last) + 1)] or [name]


def schedd_of(job_id: str) -> str:
    return job_id.partition("#")[0] if "#" in job_id else ""


def number_of(job_id: str) -> str:
    return job_id.split("#")[1] if "#" in job_id else job_id


def is_forged(job_id: str, number: str, schedd: str = "") -> bool:
    """Returns whether a GlobalJobId contradicts the job's number or schedd, if those are known."""
    named = schedd_of(job_id).lower()
    return number not in ("", number_of(job_id)) or bool(
        named and schedd.lower() not in ("", named)
    )


def issuer_of(claim: str) -> str:
    """Returns the part of a claim id that gives the address and start time of its startd."""
    address, _, rest = claim.partition(">#")
    return f"{address}>#{rest.partition('#')[0]}"


def address_in(text: str) -> str:
    """Returns the address that a text, such as a claim, starts with."""
    found = _ADDRESS.match(text)
    return found[0] if found else ""


def bracketed(address: str) -> str:
    """Returns HOST or HOST:PORT, with any ?sock=NAME, as a daemon writes its address."""
    place, mark, options = address.strip("<>").partition("?")
    port = "" if ":" in place.rpartition("]")[2] else ":9618"
    return f"<{place}{port}{mark}{options}>"


def is_same_pool(collectors: Iterable[str], others: Iterable[str]) -> bool:
    """Returns whether two lists of collectors share one. An empty list rules out no pool."""
    ours, theirs = ({bracketed(each).lower() for each in of} for of in (collectors, others))
    return not (ours and theirs and ours.isdisjoint(theirs))


def is_numeric(address: str) -> bool:
    """Returns whether an address gives its host as a number. Most tools refuse a host name."""
    return bool(re.match(r"<(\[|[\d.]+:)", address))


def host_and_port(address: str) -> tuple[str, int] | None:
    found = _ADDRESS.match(address)
    return (found[1].strip("[]"), int(found[2])) if found else None


def listens_at(address: str) -> str:
    """Returns the host, port and shared-port socket of an address, as HOST:PORT[/SOCKET]."""
    found, socket = _ADDRESS.match(address), _SOCKET.search(address)
    if not found:
        return address
    return f"{found[1]}:{found[2]}" + (f"/{socket[1]}" if socket else "")


@lru_cache(maxsize=1 << 16)
def endpoint(address: str) -> str:
    """Returns the part of an address that tells one running daemon from another.

    Behind a broker the host and port are private, and clones share them.
    """
    broker = _BROKER.search(address)
    ids = re.findall(r"(?:#|%23)(\d+)", broker[1]) if broker else ()
    return listens_at(address) + "".join(f"#{each}" for each in ids)


def hosts_in(address: str) -> set[str]:
    """Returns every host that a client may connect to for this address, in lower case.

    Its options can name more than the first: other interfaces, a private address and brokers.
    """
    place, _, options = address.strip("<>").partition("?")
    hosts = {_without_port(place, ":")}
    for option in re.split("[&;]", options):
        name, _, value = (unquote(part) for part in option.partition("="))
        if name.lower() == "addrs":
            # An IPv6 address is written with dashes here.
            listed = (_without_port(each, "-") for each in re.split("[+ ]", value))
            hosts.update(host.replace("-", ":") for host in listed)
        elif name.lower() in ("ccbid", "privaddr"):
            for other in value.split():
                hosts |= hosts_in(re.sub(r"#\d+\Z", "", other))
    return hosts


def _without_port(place: str, separator: str) -> str:
    return re.sub(rf"{separator}\d+\Z", "", place).strip("[]").lower()


def behind_broker(address: str) -> bool:
    return "CCBID=" in address


def behind_shared_port(address: str) -> bool:
    return "sock=" in address
