"""What to ask for. Cost follows attributes times ads, so the healthy majority is read narrowly.

An attribute that ordinary ads lack costs little, so the narrow lists hold those that mark
an ad as unusual by design.
"""

import re
from collections.abc import Iterable

from msgspec import structs

from reconciler.model.ads import JOB_NEEDS_NO_SLOT, Ad, DaemonAd, Job, Slot


def every_attribute(of: type[Ad]) -> tuple[str, ...]:
    return tuple(field.encode_name for field in structs.fields(of))


_SLOT = (
    *("Name", "State", "Activity", "GlobalJobId", "PublicClaimId", "EnteredCurrentActivity"),
    *("MyCurrentTime", "PartitionableSlot"),
)
SLOT_IN_COLLECTOR = (
    *_SLOT,
    *("MyAddress", "LastHeardFrom", "Cpus", "Offline", "LastForwarded", "OCU", "IsDataSlot"),
    "GLIDEIN_Site",
)
SLOT_IN_STARTD = (*_SLOT, "NumPids", "CgroupEnforced", "ResidentSetSize", "IsDataSlot")
SLOT_IN_DETAIL = every_attribute(Slot)

JOB = (
    *("GlobalJobId", "JobStatus", "RemoteHost", "PublicClaimId", "NumShadowStarts", "ShadowBday"),
    *("JobDisconnectedDate", "RemotePool", "Managed", "RemoteHosts", "PublicClaimIds"),
)
JOB_IN_DETAIL = every_attribute(Job)
# Such a job never has a slot, so its owner wrote that one. Only a detailed read shows its universe.
JOB_ON_A_MADE_UP_SLOT = f"JobUniverse > 5 && {JOB_NEEDS_NO_SLOT} && RemoteHost isnt undefined"

DAEMON = every_attribute(DaemonAd)

_SPELT_OUT = re.compile(r"\\x[89a-f][0-9a-f]")
_ODD_BYTE = re.compile(rb"[^A-Za-z0-9@#_-]")


def one_of(attribute: str, values: Iterable[str]) -> str:
    """Returns a constraint that costs a daemon one hash lookup per ad, however many the values.

    They become the attribute names of a record, which also makes it ignore letter case. No escape
    survives the way to a daemon, so a value that needs one is a pattern, and may match a few more.
    """
    names, patterns = [], []
    for value in filter(None, values):
        if value.isprintable() and not ("\\" in value or '"' in value or "'" in value):
            names.append(f"'{value}'=1")
        else:
            # A byte that is not UTF-8 was spelt out when it was read, and the daemon has the byte.
            for form in dict.fromkeys((value, _SPELT_OUT.sub(".", value))):
                pattern = _ODD_BYTE.sub(b".", form.encode(errors="replace")).decode()
                patterns.append(f'regexp("^{pattern}$", {attribute}, "is")')
    lookup = f"[{';'.join(names)}][{attribute}] =?= 1"
    return f"{lookup} || identicalMember(true, {{{','.join(patterns)}}})" if patterns else lookup
